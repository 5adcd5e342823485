;;; What holds on any mesh with an axis x, of devices or of ranks.  Each
;;; operation must give what it gives on the CPU, and lie where its rule says.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support sharding-checks)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (morph optim)
  #:use-module (srfi srfi-1)
  #:use-module (support derivative-rows)
  #:use-module (support harness)
  #:export (test-sharding))

(define-syntax-rule (cases (axes procedure (operand-axes operand) ...) ...)
  (list (list '(procedure (operand-axes operand) ...) 'axes procedure
              '(operand-axes ...) (lambda () (list operand ...)))
        ...))

(define (stencil u)
  (let ((padded (morph-pad u '((1 1) (0 0)))))
    (morph+ (morph-index padded (slice #f -2)) (morph-index padded (slice 2 #f))
            (morph* -2 u))))

(define (along axis procedure . arguments)
  (lambda (x) (apply procedure x #:axis axis arguments)))

(define rows '(4 -1 0 4 2))

;; The axes of the result, the procedure, and its operands with their axes.  The
;; extents seldom divide, and some are less than the number of devices.
(define operations
  (cases
   ((x) morph* ((x) (reals 7 3)) ((x) (reals 7 3)))
   ((x) morph* ((x) (reals 7 3)) (() (reals 7 3)))
   ((#f x) morph* (() (reals 7 1)) ((x) (reals 5)))
   ((#f x) morph* ((#f x) (reals 2 5)) ((x) (reals 1 5)))
   ((x) morph-exp ((x) (reals 1)))
   ((x) morph-exp ((x) (reals 0 2)))
   ((#f x) morph-transpose ((x) (reals 7 3)))
   (() (lambda (x) (morph-index x 5)) ((x) (reals 7 3)))
   ((x) (lambda (x) (morph-index x (slice 1 #f 3))) ((x) (reals 11 2)))
   ((x) (lambda (x) (morph-reverse x '(0))) ((x) (reals 7 2)))
   ((x) morph-diagonal ((x) (reals 5 5)))
   ((x) (lambda (x) (morph-windows x 4 #:step 2 #:axis 0)) ((x) (reals 13)))
   ((x) morph-flatten ((x) (reals 7 3)))
   ((x) (lambda (x) (morph-reshape x '(5 3 2))) ((x) (reals 10 3)))
   ((#f x) (lambda (x) (morph-reshape x '(2 5 2))) ((#f x) (reals 2 10)))
   ((x) (lambda (a b) (morph-concat (list a b) 0))
    ((x) (reals 5 2)) (() (reals 2 2)))
   ((x) (along 0 (lambda (x . more) (apply morph-roll x 3 more)))
    ((x) (reals 7 2)))
   ((x) (lambda (x) (morph-pad x '((2 3 1)))) ((x) (reals 5)))
   ((x) stencil ((x) (reals 8 3)))
   ((x) (lambda (u)
          (morph-for 0 3 (lambda (i u) (morph- (stencil u) (morph-mean u) i))
                     u))
    ((x) (reals 8 3)))
   ((x) (lambda (u)
          (morph-for 0 3 (lambda (i u)
                           (morph-set u (morph-sum (morph-index u (slice 0 i)))
                                      i))
                     u))
    ((x) (reals 7)))
   (() (lambda (u)
         (morph-for 0 3 (lambda (i s) (morph+ s (morph-index u i))) 0))
    ((x) (reals 7)))
   ((#f x) (lambda (xs h)
             (define (step x h) (values (morph+ h x (morph-sum h)) h))
             (call-with-values (lambda () (morph-fold-map step h xs)) morph+))
    ((#f x) (reals 3 7)) ((x) (reals 7)))
   ((x) (lambda (u) (morph-if (morph> (morph-sum u) 0) (stencil u) (morph- u)))
    ((x) (reals 8 3)))
   (() morph-sum ((x) (reals 7 3)))
   (() morph-sum ((x) (complexes 2)))
   ((x) (along 1 morph-sum) ((x) (reals 7 3)))
   (() (along 0 morph-prod) ((x) (reals 2 3)))
   (() (along 0 morph-max) ((x) (reals 7 3)))
   (() morph-argmax ((#f x) (integers 3 4 7)))
   (() (along 0 morph-argmin) ((x) (integers 3 2 9)))
   (() (along 0 morph-var) ((x) (reals 7 3)))
   ((#f x) morph-softmax ((#f x) (reals 2 7)))
   ((x) (along 0 morph-cumsum) ((x) (reals 7 3)))
   ((x) (along 0 morph-cumsum #:reverse? #t #:exclusive? #t) ((x) (reals 2 3)))
   ((x) (lambda (x) (morph-scan 'logsumexp x #:axis 0)) ((x) (reals 7)))
   ((x) morph-matmul ((x) (reals 7 4)) (() (reals 4 3)))
   ((#f x) morph-matmul (() (reals 7 4)) ((#f x) (reals 4 5)))
   (() morph-matmul ((#f x) (reals 3 7)) ((x) (reals 7 4)))
   (() morph-matmul ((#f x) (integers 9 3 2)) (() (integers 9 2 4)))
   ((x) morph-matmul ((x) (reals 5 2 3)) ((x) (reals 5 3 2)))
   ((x) morph-take (() (reals 5 3)) ((x) (integers 5 7)))
   (() (lambda (x) (morph-take x rows)) ((x) (reals 5 3)))
   (() (lambda (x) (morph-take x rows)) ((x) (complexes 5)))
   (() (lambda (x) (morph-take x rows)) ((x) (booleans 5)))
   ((#f x) (lambda (x) (morph-take x rows)) ((#f x) (reals 5 3)))
   ((x) (lambda (x i y) (morph-put-along x i y #:axis 0))
    ((x) (reals 7 2)) (() (integers 7 1 2)) (() (reals 1 2)))
   ((x) morph-cross-entropy ((x) (reals 7 4)) ((x) (integers 4 7)))
   ((x) morph-sort ((x) (reals 5 4)))
   ((x) morph-conv ((x) (reals 4 2 6)) (() (reals 3 2 3)))
   (() morph-conv ((#f x) (reals 2 4 6)) ((#f x) (reals 3 4 3)))
   ((x) attention-morphism ((x) (reals 5 3 4)) ((x) (reals 5 2 4))
    ((x) (reals 5 2 3)))
   ((x) attention-morphism ((x) (reals 5 3 4)) (() (reals 1 2 4))
    (() (reals 1 2 3)))))

(define (inexact-array? x)
  (memq (morph-dtype x) '(f64 c64)))

(define (gradients procedure operands)
  "Return the gradients of PROCEDURE's sum of squares by inexact OPERANDS."
  (apply (morph-grad (lambda operands
                       (let ((y (apply procedure operands)))
                         (morph-sum (morph-real (morph* y y)))))
                     #:argnums (filter (lambda (position)
                                         (inexact-array?
                                          (list-ref operands position)))
                                       (iota (length operands))))
         operands))

(define (assert-same expected x)
  (assert-equal (list (morph-dtype expected) (morph-shape expected))
                (list (morph-dtype x) (morph-shape x)))
  (assert-close (morph->list expected) (morph->list x)
                #:rtol 1e-11 #:atol 1e-12))

(define (check-operation mesh axes procedure operand-axes make-operands)
  (let* ((operands (parameterize ((sample-state (seed->random-state 1)))
                     (make-operands)))
         (placed (map (lambda (x axes) (morph-place x (sharded mesh axes)))
                      operands operand-axes))
         (expected (apply procedure operands)))
    (for-each (lambda (procedure)
                (let ((result (apply procedure placed)))
                  (assert-equal (sharded mesh axes) (morph-placement result))
                  (assert-same expected result)))
              (list procedure (morph-jit procedure)))
    (when (inexact-array? expected)
      (for-each (lambda (expected gradient x)
                  (assert-equal (morph-placement x) (morph-placement gradient))
                  (assert-same expected gradient))
                (gradients procedure operands) (gradients procedure placed)
                (filter inexact-array? placed)))))

(define (test-operations title mesh)
  (for-each (match-lambda
              ((form . case)
               (test (simple-format #f "on ~a, ~s and its gradient" title form)
                 (apply check-operation mesh case))))
            operations))

(define (train place-rows place-weights)
  "Return the weights after a few steps of a small network."
  (parameterize ((sample-state (seed->random-state 2)))
    (define x (place-rows (reals 11 4)))
    (define labels (place-rows (integers 3 11)))
    (define (loss weights x labels)
      (match-let* (((w1 b w2) weights)
                   (hidden (morph-tanh (morph+ (morph-matmul x w1) b))))
        (morph-mean (morph-cross-entropy (morph-matmul hidden w2) labels))))
    (define step
      (morph-jit (lambda (weights state x labels)
                   (optimizer-step (adam 0.1) state weights
                                   ((morph-grad loss) weights x labels)))))
    (let ((weights (map place-weights
                        (list (reals 4 5) (reals 5) (reals 5 3)))))
      (let loop ((left 4) (weights weights)
                 (state (optimizer-init (adam 0.1) weights)))
        (if (zero? left)
            weights
            (call-with-values (lambda () (step weights state x labels))
              (lambda (weights state) (loop (1- left) weights state))))))))

(define (test-extremes title mesh)
  (define (name text) (string-append "on " title ", " text))
  (define (shards numbers dtype)
    (morph numbers #:dtype dtype #:placement (sharded mesh '(x))))
  (define (spread numbers)
    (append-map (lambda (x) (cons x (make-list 4999 0))) numbers))
  (define (check expected procedure numbers dtype)
    (assert-close expected (morph->list (procedure (shards numbers dtype)))
                  #:rtol (if (memq dtype '(f32 c32)) 1e-6 1e-12)))

  (test (name "a product is in range even if those of its shards are not")
    (check 1 morph-prod '(1e200 1e200 1e200 1e-200 1e-200 1e-200) 'f64)
    (check -8 morph-prod '(-2e-30 2e-30 2e-30 1e30 1e30 1e30) 'f32)
    (check 0+1i morph-prod '(1e-300 1 0+1e200i 1e200 1e-100 1) 'c64)
    (check 1 morph-prod (append (make-list 3000 4) (make-list 3000 1/4)) 'f32)
    (check (exact->inexact (expt 15/16 3000)) morph-prod
           (append (make-list 3000 3/2) (make-list 3000 5/8)) 'f64)
    (check 0 morph-prod '(1e300 1e300 1e300 0 1 1) 'f64)
    (check -inf.0 morph-prod '(1e-300 1e-300 1e-300 -inf.0 1 1) 'f64)
    (check '(1e-300 1e-300 1e-300 1e-100 1e100 1e100 2e100 2e100 2e100)
           morph-cumprod '(1e-300 1 1 1e200 1e200 1 2 1 1) 'f64))

  (test (name "a sum is in range even if those of its shards are not")
    (check 3e38 morph-sum (spread '(3e38 3e38 0 -3e38 0 0)) 'f32)
    (check 1e308 morph-sum (spread '(-1e308 0 0 0 1e308 1e308)) 'f64)
    (check +inf.0 morph-sum '(1 2 -1e300 +inf.0 5 6) 'f64)
    (check +nan.0 morph-sum '(1 2 3 +nan.0 5 6) 'f64)
    (check 1e-320 morph-sum '(0 0 0 0 1e-320 0) 'f64)
    (check '(-1e308 -1e308 -1e308 0 1e308 1e308 1e308 1e308 1e308)
           morph-cumsum '(-1e308 0 0 1e308 1e308 0 0 0 0) 'f64)
    (check '(3e38) (lambda (x) (morph-segment-sum x '(0 0 0 0 0 0) 1))
           '(-3e38 0 0 0 3e38 3e38) 'f32)
    (check 0 morph-var (make-list 6 3e38) 'f32)
    (check 0 morph-var (make-list 6 1e308) 'f64))

  (test (name "shards whose sums cancel keep their digits")
    (check 2 morph-sum (spread '(1e8 1 0 0 -1e8 1)) 'f32)
    (check 2 morph-sum (spread '(1e16 1 0 0 -1e16 1)) 'f64)
    (check 0+2i morph-sum (spread '(0+1e16i 0+1i 0 0 0-1e16i 0+1i)) 'c64)
    (check '(1e8 1e8 1e8 1e8 1 2) morph-cumsum '(1e8 1 0 0 -1e8 1) 'f32)))

(define (test-sharding title mesh)
  (define by-rows (sharded mesh '(x)))
  (define by-columns (sharded mesh '(#f x)))
  (define (rows x) (morph-place x by-rows))
  (define (columns x) (morph-place x by-columns))
  (define (everywhere x) (morph-place x (replicated mesh)))

  (test (string-append "on " title ", morph-while stops by a sum over shards")
    (define (halved x)
      (morph-while (lambda (x) (morph> (morph-sum x) 2))
                   (lambda (x) (morph/ x 2)) x))
    (let ((x (rows #f64(1 2 3 4 6))))
      (assert-equal by-rows (morph-placement (halved x)))
      (assert-equal '(0.125 0.25 0.375 0.5 0.75) (morph->list (halved x)))
      (assert-equal (make-list 5 0.125)
                    (morph->list ((morph-grad (compose morph-sum halved)) x)))))
  (test (string-append "on " title ", loops nest in loops and in branches")
    (define (halved x)
      (morph-while (lambda (x) (morph> (morph-sum x) 2))
                   (lambda (x) (morph/ x 2)) x))
    (define (nest x)
      (morph-while
       (lambda (k x) (morph< k 3))
       (lambda (k x)
         (values (morph+ k 1)
                 (morph-for 0 k
                            (lambda (i x)
                              (morph+ (morph-if (morph> i 0) (halved x) x)
                                      (morph-sum (morph-index x (slice 0 k)))))
                            x)))
       0 x))
    ;; The turns give (2 3 4), (7 8 9), and a sixteenth of that plus 15.
    (assert-equal '(15.4375 15.5 15.5625)
                  (call-with-values (lambda () (nest (rows #f64(1 2 3))))
                    (lambda (k x) (morph->list x))))
    (assert-error 'unsupported 'morph-while
                  ((morph-jit halved) (rows #f64(1 2 3))) "on a mesh"))

  (test (string-append "on " title ", a jitted loop may have many turns")
    (define (run x) (morph-for 0 600 (lambda (i x) (morph+ x 1)) x))
    (assert-equal '(601. 602. 603.)
                  (morph->list ((morph-jit run) (rows #f64(1 2 3))))))
  (define matrix (realize (morph-reshape (morph-iota 35 #:dtype 'f64) '(7 5))))
  (define-syntax-rule (holds name body ...)
    (test (simple-format #f "on ~a, ~a" title name) body ...))

  (test-operations title mesh)
  (test-extremes title mesh)

  (holds "morph-place moves between any two placements"
    (let ((movers (list rows columns everywhere
                        (lambda (x) (morph-place x (morph-device 'cpu))))))
      (for-each (lambda (from)
                  (for-each (lambda (to)
                              (assert-same matrix (to (from matrix)))
                              (assert-same (morph* 2 matrix)
                                           (to (morph* 2 (from matrix)))))
                            movers))
                movers)))

  (holds "a misfit names the morph-place that mends it"
    (assert-error 'device 'morph+ (morph+ (rows matrix) (columns matrix))
                  "(morph-place x (sharded mesh '(x #f)))")
    (assert-error 'device 'morph-matmul
                  (morph-matmul (rows matrix) (columns (morph-ones '(5 4))))
                  "(morph-place x (replicated mesh))")
    (assert-error 'device 'morph-sort (morph-sort (columns matrix))
                  "would have to be redistributed")
    (assert-error 'device 'morph-flatten (morph-flatten (columns matrix))
                  "(morph-place x (replicated mesh))")
    (assert-error 'device 'morph+ (morph+ (rows matrix) matrix) "morph-place"))

  (holds "numbers and lists go where the others are"
    (assert-equal '((1. 3.) (3. 5.) (5. 7.))
                  (morph->list (morph+ (rows (morph '((0. 1.) (2. 3.) (4. 5.))))
                                       '(0 1) 1))))

  (holds "constructors give what they give on the CPU"
    (define key (morph-key 7))
    (for-each
     (lambda (make)
       (for-each (lambda (placement)
                   (let ((x (make placement)))
                     (assert-equal placement (morph-placement x))
                     (assert-equal (morph->list (make (morph-device 'cpu)))
                                   (morph->list x))))
                 (list by-rows by-columns (replicated mesh))))
     (list (lambda (p) (morph-eye 5 7 #:placement p))
           (lambda (p) (morph-full '(2 3) 4 #:placement p))
           (lambda (p) (morph-normal '(7 45) #:key key #:placement p))
           (lambda (p) (morph-uniform '(5 7 3) #:key key #:dtype 'f32 #:low 2
                                      #:high 3 #:placement p))
           (lambda (p) (morph-bernoulli '(4 9) 1/3 #:key key #:placement p))
           (lambda (p) (morph-randint '(5 3) 0 (list 2 (ash 3 61) 9) #:key key
                                      #:placement p)))))

  (holds "the maximum of shards with a NaN is NaN, at its first position"
    (let ((x (rows (morph '(1 9 3 +nan.0 2 +nan.0)))))
      (assert-true (nan? (morph->scalar (morph-max x))))
      (assert-equal 3 (morph->scalar (morph-argmax x)))))

  (holds "a variance far from zero is accurate"
    (assert-close 8.25 (morph->scalar
                        (morph-var (rows (morph (iota 10 8000000)
                                                #:dtype 'f32))))
                  #:rtol 1e-6))

  (holds "rows taken from a sharded table keep their bits"
    (assert-equal '(-0. +inf.0)
                  (morph->list (morph-take (rows (morph '(+inf.0 1. -0.)))
                                           '(2 0)))))

  (holds "an error in one shard is raised wherever the result is read"
    (assert-error 'index 'morph-take
                  (morph->list (morph-take (everywhere matrix)
                                           (rows (morph '(0 1 2 7)))))
                  "7")
    (assert-error 'index 'morph-take
                  (morph->list (morph-take (rows matrix) '(7))))
    (assert-error 'value 'morph-check
                  (morph->list (morph-check (rows matrix)
                                            (morph< (rows matrix) 34)
                                            "too hot"))
                  "too hot")
    (assert-equal 595. (morph->scalar (morph-sum (rows matrix)))))

  (holds "a loop that never realizes is right"
    (assert-same (morph+ matrix 600)
                 (fold (lambda (_ x) (morph+ x 1)) (rows matrix) (iota 600))))

  (holds "the state of a loop is kept once it is built on again"
    (let ((state (morph* 2 (rows matrix))))
      (morph->scalar (morph-sum state))
      (assert-equal 1225. (morph->scalar (morph-sum (morph+ state 1))))
      (assert-true (concrete-array? state))))

  (holds "morph-vmap maps over a sharded axis, and beside one"
    (define (centred x) (morph- x (morph-mean x)))
    (for-each (lambda (place)
                (let ((y ((morph-vmap centred) (place matrix))))
                  (assert-equal (morph-placement (place matrix))
                                (morph-placement y))
                  (assert-same (morph-broadcast-to '(-2. -1. 0. 1. 2.) '(7 5))
                               y)))
              (list rows columns)))

  (holds "a gradient comes back through morph-place"
    (define (loss x) (morph-sum (morph-square (rows x))))
    (let ((gradient ((morph-grad loss) matrix)))
      (assert-equal (morph-device 'cpu) (morph-placement gradient))
      (assert-same (morph* 2 matrix) gradient)))

  (holds "a jitted procedure draws new numbers at each call"
    (define (draws placement)
      (let ((noisy (morph-jit
                    (lambda (x)
                      (morph+ x (morph-normal '(7 5) #:placement placement)))))
            (x (morph-place matrix placement)))
        (morph-seed! 3)
        (map-in-order (lambda (_) (morph->list (noisy x))) '(1 2))))
    (assert-equal (draws (morph-device 'cpu)) (draws by-rows)))

  (holds "data-parallel training gives the same weights"
    (for-each assert-same (train identity identity) (train rows everywhere))))
