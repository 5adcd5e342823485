;;; The gradients of attention.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 match)
             (morph)
             (srfi srfi-1)
             (support harness)
             (support layer-gradients)
             (support layers)
             (support variants))

(morph-seed! 1)

(define (extent x axis)
  (let ((shape (morph-shape x)))
    (vector-ref shape (+ (vector-length shape) axis))))

(define* (by-parts q k v #:optional scale #:key causal? mask)
  "Return attention as matrix products and a softmax, with their gradients."
  (define (for-each-head x)
    (if (and (> (min (morph-rank q) (morph-rank x)) 2)
             (< 1 (extent x -3) (extent q -3)))
        (morph-repeat x (/ (extent q -3) (extent x -3)) #:axis -3)
        x))
  (let* ((m (extent q -2))
         (n (extent k -2))
         (adds? (and mask (not (eq? (morph-dtype mask) 'bool))))
         (shown (morph-and (if adds? (morph> mask -inf.0) (or mask #t))
                           (morph<= (morph-iota n)
                                    (morph+ (morph-unsqueeze (morph-iota m) 1)
                                            (if causal? (- n m) n)))))
         (scores (morph* (morph-matmul q (morph-swap-axes (for-each-head k)
                                                          -1 -2))
                         (or scale (/ (sqrt (extent q -1)))))))
    (morph-matmul (morph* shown
                          (morph-softmax
                           (morph-where shown
                                        (if adds? (morph+ scores mask) scores)
                                        -1e30)))
                  (for-each-head v))))

(define (with-options attend options)
  (lambda (q k v) (apply attend q k v options)))

(define (as-by-parts? q k v . options)
  (let* ((f (with-options attention-morphism options))
         (cotangent (random-array (vector->list (morph-shape (f q k v)))
                                  (morph-dtype q)))
         (gradients (pull-back f (list q k v) cotangent)))
    (and (every (lambda (x) (eq? (morph-dtype x) (morph-dtype q))) gradients)
         (every near?
                (pull-back (with-options by-parts options)
                           (map widened (list q k v)) (widened cotangent))
                gradients))))

(define (squares attend)
  (lambda arguments (morph-sum (morph-square (apply attend arguments)))))

(define (gradients-of attend . argnums)
  (morph-grad (squares attend) #:argnums argnums))

(define (tangent-of f primals tangents)
  (call-with-values (lambda () (morph-jvp f primals tangents))
    (lambda (value tangent) tangent)))

(define (causal attend)
  (lambda arguments (apply attend `(,@arguments #:causal? #t))))

(test "two keys have the gradients that the logistic function gives"
  ;; The weights are 1/4 and 3/4, so the result moves by 3/16 of the values'
  ;; difference for each unit by which the second score gains on the first.
  (assert-close `(((,(* 3/4 (log 3)))) ((-3/4) (3/4)) ((1/4) (3/4)))
                (map morph->list
                     (pull-back attention-morphism
                                (map morph `(((1.)) ((0.) (,(log 3)))
                                             ((4.) (8.))))
                                (morph '((1.)))))))

(test "random shapes, layouts, dtypes and masks agree with attention by parts"
  (assert-equal '() (remove (lambda (seed)
                              (seed-cases! seed)
                              (apply as-by-parts? (random-attention)))
                            (iota 80))))

(test "many queries and keys agree with attention by parts"
  (for-each (match-lambda
              ((queries keys width)
               (for-each (lambda (options)
                           (assert-true
                            (apply as-by-parts? (normal 'f32 2 queries width)
                                   (normal 'f32 keys width)
                                   (normal 'f32 keys 5) #f options)))
                         `((#:causal? #t)
                           (#:mask ,(morph> (morph-iota keys) (* 0.6 keys)))))))
            '((600 500 8) (270 1300 3) (1 2000 16) (70 400 900))))

(test "keys that some batch axes share get the sum of their gradients"
  (assert-true (as-by-parts? (normal 'f64 3 2 4 1 5) (normal 'f64 2 1 6 5)
                             (normal 'f64 1 1 6 2)))
  (assert-true (as-by-parts? (normal 'f64 4 5) (normal 'f64 3 1 6 5)
                             (normal 'f64 2 6 2))))

(test "queries of no width give the values equal shares"
  (assert-equal '((() ()) (() ()) ((1.5) (1.5)))
                (map morph->list
                     (pull-back attention-morphism
                                (list (normal 'f64 2 0) (normal 'f64 2 0)
                                      (normal 'f64 2 1))
                                (morph '((1.) (2.)))))))

(test "NaN in a hidden key, or in a query that sees none, spreads nowhere"
  (assert-equal
   '(((0.) (0.)) ((0.) (0.)) ((3.) (0.)))
   (map morph->list
        (pull-back (with-options attention-morphism '(#:mask ((#t #f) (#f #f))))
                   (make-list 3 (morph '((1.) (+nan.0))))
                   (morph '((3.) (+nan.0)))))))

(test "hidden NaN and infinity change no derivative that stores the scores"
  (define (derivatives k v)
    (let ((q (morph '((0.5) (-1.))))
          (mask (morph '(0. 0.3 -inf.0))))
      (define (attend q k v mask) (attention-morphism q k v #:mask mask))
      (cons* (tangent-of attend (list q k v mask) (list q k v (morph-exp mask)))
             ((morph-hessian (squares attend)) q k v mask)
             ((morph-hessian (squares (lambda (k) (attend q k v mask)))) k)
             ((gradients-of attend 0 1 2 3) q k v mask))))
  (define (padded x) (morph `((1.) (2.) (,x))))
  (for-each (lambda (x)
              (assert-close
               (map morph->list (derivatives (padded 0.) (padded 0.)))
               (map morph->list (derivatives (padded x) (padded x)))))
            '(+nan.0 +inf.0)))

(test "NaN reaches the tangents of just the queries that see it"
  (let ((good (morph '((1.) (2.)))) (bad (morph '((1.) (+nan.0)))))
    (for-each (lambda (arguments)
                (assert-equal '((1.) (+nan.0))
                              (morph->list
                               (tangent-of (causal attention-morphism)
                                           arguments arguments))))
              `((,good ,bad ,good) (,good ,good ,bad)))))

(test "a mask that lowers a whole row far leaves its weights summing to one"
  (assert-close '((0.5) (0.5))
                (morph->list
                 (last (pull-back (with-options attention-morphism
                                                '(#:mask (-1e30 -1e30)))
                                  (list (normal 'f32 1 3) (normal 'f32 2 3)
                                        (normal 'f32 2 1))
                                  (morph-ones '(1 1) #:dtype 'f32))))))

(test "the scale has a gradient, even at zero, and so has an added mask"
  (define (masked attend)
    (lambda (q k v scale mask) (attend q k v scale #:mask mask #:causal? #t)))
  (for-each (lambda (scale argnums)
              (let ((arguments (list (normal 'f64 4 5 3) (normal 'f64 2 4 3)
                                     (normal 'f64 2 4 2) (morph scale)
                                     (normal 'f64 5 4))))
                (assert-true
                 (apply every near?
                        (map (lambda (attend)
                               (apply (apply gradients-of (masked attend)
                                             argnums)
                                      arguments))
                             (list by-parts attention-morphism))))))
            '(0. 0.7 0.7 0.7) '((3) (0 1 2 3) (4) (0 1 2 3 4))))

(test "second derivatives agree with attention by parts"
  (let ((x (normal 'f64 3 2)))
    (define (hessian attend)
      ((morph-hessian (squares (lambda (x) ((causal attend) x x x)))) x))
    (assert-true (near? (hessian by-parts) (hessian attention-morphism)))))

(test "mapped gradients agree with a loop, whichever operand is mapped"
  (let ((gradients (gradients-of (causal attention-morphism) 0 1 2))
        (members (list-tabulate 2 (lambda (_)
                                    (list (normal 'f32 2 5 3) (normal 'f32 6 3)
                                          (normal 'f32 6 2) (normal 'f32))))))
    (for-each
     (lambda (axes)
       (define (arguments mapped)
         (map (lambda (axis x shared) (if axis x shared))
              axes mapped (first members)))
       (assert-true
        (every near?
               (apply map (lambda parts (morph-stack parts))
                      (map (lambda (one) (apply gradients (arguments one)))
                           members))
               (apply (morph-vmap gradients #:in-axes axes)
                      (arguments (map morph-stack (apply zip members)))))))
     '((0 #f #f #f) (#f 0 #f #f) (#f #f 0 #f) (#f #f #f 0) (0 0 0 0)))))

(test "a mapped gradient of no members is empty"
  (assert-equal #(0 4 3)
                (morph-shape
                 (realize ((morph-vmap (morph-grad (squares attention-morphism))
                                       #:in-axes '(0 #f #f))
                           (normal 'f32 0 4 3) (normal 'f32 5 3)
                           (normal 'f32 5 2))))))

(test "no bit depends on the number of threads"
  (for-each (lambda (queries keys)
              (let ((q (normal 'f32 3 queries 16)) (k (normal 'f32 keys 16)))
                (assert-true
                 (same-on-any-threads?
                  (lambda ()
                    ((gradients-of (causal attention-morphism) 0 1 2)
                     q k k))))))
            '(600 40) '(900 4000)))

(test "gradients at 16384 positions plan no scratch for the scores"
  (let ((x (realize (morph-ones '(16384 64) #:dtype 'f32)))
        (gradients (gradients-of (causal attention-morphism) 0 1 2 3)))
    (define (assert-lean tree)
      ;; The scores would take 256 times the room of X.
      (assert-true (< (scratch-bytes tree) (* 8 4 (morph-size x)))))
    (assert-lean (gradients x x x 0.125))
    (assert-lean ((morph-vmap gradients #:in-axes '(0 #f #f #f))
                  (morph-unsqueeze x 0) x x 0.125))))

(test-on-other-variants "tests/transforms/attention-gradients.scm")
