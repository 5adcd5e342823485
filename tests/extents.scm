;;; Bounded extents, against plain slices.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 exceptions)
             (morph)
             ((morph core morphism) #:select (buffer-of peek-storage))
             ((morph engine cache) #:select (plans-made))
             (srfi srfi-1)
             (support counting)
             (support harness))

(define capacity 70)
(define n (make-extent 'n #:capacity capacity))

(define (noise seed . shape)
  (realize (morph-normal shape #:key (morph-key seed))))

(define (prefix x count)
  (morph-index x #t (slice 0 count)))

(define (poisoned x count)
  (realize (morph-set x +nan.0 #t (slice count #f))))

(define (check-same expected x)
  (assert-equal (morph-size expected) (morph-size x))
  (assert-true (morph-close? x expected #:rtol 1e-10 #:atol 1e-12
                             #:equal-nan? #t)))

(define table (noise 1 4 capacity 6))
(define queries (noise 2 4 3 6))

(define* (check-against-slices f #:optional (expected-traces 1))
  "Check F of axis 1 of a table, bounded, eagerly and under morph-jit."
  (define traces 0)
  (define (bounded x) (f (morph-bound x 1 n)))
  (define jitted (morph-jit (lambda (x) (set! traces (1+ traces)) (bounded x))))
  (for-each (lambda (count)
              (let ((expected (f (prefix table count)))
                    (x (poisoned table count)))
                (with-extents ((n count))
                  (check-same expected (bounded x))
                  (check-same expected (jitted x)))))
            (list 5 1 2 6 33 capacity))
  (assert-equal expected-traces traces))

(define-syntax-rule (test-against-slices name (x) expression ...)
  (test name
    (check-against-slices (lambda (x) expression))
    ...))

(test-against-slices "elementwise operations and views take a bounded axis" (x)
  x
  (morph* (morph-tanh x) (morph+ x (morph-index queries 0 0)))
  (morph-where (morph> x 0) x 0.0)
  (morph-map 1+ x)
  (morph-transpose (morph-exp x) '(2 0 1))
  (morph-index (morph-softmax x) 2 #t (slice 1 4))
  (morph-flatten (morph-swap-axes x 0 1))
  (morph-reshape x '(2 2 -1 6))
  (morph-unsqueeze x 1)
  (morph-concat (list x (morph-negate x)) 2)
  (morph-take x '(3 0)))

(test "a new array of a bounded length takes a second trace, once"
  (check-against-slices
   (lambda (x) (morph-where (morph> x 0) x (morph-zeros-like x)))
   2))

(test-against-slices "reductions take a bounded axis" (x)
  (morph-sum x)
  (morph-mean x)
  (morph-mean x #:axis 1)
  (morph-mean x #:axis '(0 2) #:keepdims? #t)
  (morph-var x #:axis 1 #:ddof 1)
  (morph-prod x #:axis 1)
  (morph-max x #:axis 1)
  (morph-argmin x)
  (morph-logsumexp x #:axis 1)
  (morph-cumsum x #:axis 1)
  (morph-softmax x #:axis 1)
  (morph-log-softmax (morph-swap-axes x 1 2))
  (morph-layer-norm x #:axis 1))

(test-against-slices "contractions and attention take a bounded axis" (x)
  (morph-matmul queries (morph-swap-axes x 1 2))
  (morph-matmul (morph-swap-axes x 1 2) x)
  (morph-relu (morph-matmul x (morph-swap-axes x 1 2)))
  (morph-matmul (morph-softmax (morph-einsum "hqd,hkd->hqk" queries x)) x)
  (morph-dot (morph-index x 0 #t 0) (morph-index x 1 #t 2))
  (morph-contract x x #:contracting '((0 1) (0 1)))
  (attention-morphism queries x x)
  (attention-morphism queries x (morph-sin x) #:causal? #t)
  (attention-morphism x x x #:causal? #t)
  (attention-morphism (morph-concat (list queries queries)) x x)
  (attention-morphism queries x x #:mask (morph> (morph-index x 0 #t 0) 0)))

(test "gradients are those of slices, with zeros past the value"
  (for-each
   (lambda (f)
     (define gradient
       (morph-grad (lambda (x) (morph-sum (f (morph-bound x 1 n))))))
     (define jitted (morph-jit gradient))
     (for-each
      (lambda (count)
        (let ((expected ((morph-grad
                          (lambda (x) (morph-sum (f (prefix x count)))))
                         table))
              (x (poisoned table count)))
          (with-extents ((n count))
            (check-same expected (gradient x))
            (check-same expected (jitted x)))))
      (list 9 1 capacity)))
   (list identity
         (lambda (x) (morph-mean (morph-square x) #:axis 1))
         (lambda (x) (morph-var x #:axis 1))
         (lambda (x) (morph-max (morph-index x 1) #:axis 0))
         (lambda (x) (morph* x (morph-softmax x #:axis 1)))
         (lambda (x) (morph-tanh (morph-einsum "hqd,hkd->hqk" queries x)))
         (lambda (x) (attention-morphism queries x x #:causal? #t)))))

(test-against-slices "forward mode and vmap take a bounded axis" (x)
  (call-with-values
      (lambda ()
        (morph-jvp (lambda (x) (attention-morphism queries x x #:causal? #t))
                   (list x) (list (morph-cos x))))
    (lambda (value tangent) tangent))
  ((morph-vmap (lambda (row) (morph-mean row #:axis 0))) x))

(test "the shape holds the extent, through operations and realization"
  (define (shapes x)
    (let ((b (morph-bound x 1 n)))
      (map morph-shape
           (list b (morph-transpose b) (morph-sum (morph-exp b) #:axis 0)
                 (realize (morph-matmul queries (morph-swap-axes b 1 2)))
                 (morph-mean b #:axis 1)))))
  (define expected
    (list (vector 4 n 6) (vector 6 n 4) (vector n 6) (vector 4 3 n) #(4 6)))
  (with-extents ((n 4))
    (assert-equal expected (shapes table))
    ((morph-jit (lambda (x) (assert-equal expected (shapes x)) x)) table)
    (let ((y ((morph-jit (lambda (x) (morph-exp (morph-bound x 1 n)))) table)))
      (assert-equal (vector 4 n 6) (morph-shape y))
      (assert-equal 96 (morph-size y))
      (assert-shape (4 4 6) (morph-zeros (morph-shape y))))))

(test "an array keeps the value that was in force"
  (let* ((x (counting capacity))
         (sums (map (lambda (count)
                      (with-extents ((n count))
                        (morph-sum (morph-bound x 0 n))))
                    '(3 5 3 0))))
    (assert-equal '(3 10 3 0) (map morph->scalar (realize sums)))
    (with-extents ((n 2))
      (assert-equal 7 (with-extents ((n 7)) (extent-value n)))
      (assert-equal 2 (extent-value n)))))

(test "without morph-jit, one plan serves every value"
  (define (run count)
    (with-extents ((n count))
      (let ((x (morph-bound table 1 n)))
        (realize (list (attention-morphism queries x x)
                       (morph-mean (morph-softmax x #:axis 1) #:axis 1)
                       (morph-matmul queries (morph-swap-axes x 1 2)))))))
  (run 2)
  (let ((before (plans-made)))
    (for-each run (iota (- capacity 2) 3))
    (assert-equal before (plans-made))))

(test "a bounded argument, or two extents, are traced once"
  (define m (make-extent "m" #:min 1 #:capacity 4))
  (define traces 0)
  (define f
    (morph-jit (lambda (x)
                 (set! traces (1+ traces))
                 (morph* (morph-softmax (morph-bound x 0 m) #:axis 1)
                         (extent-value n)))))
  (for-each (lambda (rows count)
              (with-extents ((m rows) (n count))
                (check-same (morph* (morph-softmax
                                     (morph-index table (slice 0 rows)
                                                  (slice 0 count))
                                     #:axis 1)
                                    count)
                            (f (morph-bound table 1 n)))))
            '(2 3 4 1) '(2 9 70 1))
  (assert-equal 1 traces))

(test "a value of 0 is an empty axis"
  (let ((sum (morph-jit (lambda (x) (morph-sum (morph-bound x 0 n)))))
        (most (morph-jit (lambda (x) (morph-max (morph-bound x 0 n)))))
        (x (counting capacity)))
    (assert-equal '(0 3 0 6)
                  (map (lambda (count)
                         (with-extents ((n count)) (morph->scalar (sum x))))
                       '(0 3 0 4)))
    (with-extents ((n 3)) (assert-elements 2 (most x)))
    (with-extents ((n 0)) (assert-error 'shape 'morph-max (most x)))))

(test "a cache grows in place"
  (define step
    (morph-jit
     (lambda (cache row)
       (let* ((cache (morph-dynamic-update-slice
                      (morph-donate cache) row
                      (list 0 (morph- (extent-value n) 1) 0)))
              (keys (morph-bound cache 1 n)))
         (values cache (attention-morphism queries keys keys))))))
  (define start (realize (morph-full (morph-shape table) +nan.0)))
  (define storage (peek-storage (buffer-of start)))
  (fold (lambda (count cache)
          (define-values (next result)
            (with-extents ((n count))
              (step cache (morph-index table #t (slice (1- count) count)))))
          (check-same (attention-morphism queries (prefix table count)
                                          (prefix table count))
                      result)
          (assert-true (eq? storage (peek-storage (buffer-of next))))
          next)
        start (iota capacity 1)))

(test "work follows the value, whatever the capacity"
  (let* ((long (make-extent 'long #:capacity (expt 2 32)))
         (f (morph-jit
             (lambda (x)
               (morph-softmax
                (morph-bound (morph-broadcast-to x (expt 2 32)) 0 long))))))
    (with-extents ((long 4))
      (assert-elements (0.25 0.25 0.25 0.25) (f (morph 1.0))))))

(test "under morph-jit, what depends on the length is refused by name"
  (define (refuse origin f)
    (with-extents ((n 8))
      (realize (f (morph-bound table 1 n)))
      (assert-error 'unsupported origin
                    ((morph-jit (lambda (x) (f (morph-bound x 1 n)))) table))))
  (refuse 'morph-reverse morph-reverse)
  (refuse 'morph-index (lambda (x) (morph-index x 0 -1)))
  (refuse 'morph-index (lambda (x) (prefix x 2)))
  (refuse 'morph-concat (lambda (x) (morph-concat (list x x) 1)))
  (refuse 'morph-pad (lambda (x) (morph-pad x '((0 0) (0 1) (0 0)))))
  (refuse 'morph-roll (lambda (x) (morph-roll x 1 #:axis 1)))
  (refuse 'morph-fft (lambda (x) (morph-fft x #:axis 1)))
  (refuse 'morph-median (lambda (x) (morph-median x #:axis 1)))
  (refuse 'morph-cov (lambda (x) (morph-cov (morph-index x 0))))
  (refuse 'morph-rfft
          (morph-grad (lambda (x)
                        (morph-sum (morph-real (morph-rfft x #:axis 1))))))
  (refuse 'morph-unstack (lambda (x) (morph-unstack x 1)))
  (refuse 'morph-size morph-size)
  (refuse 'morph-nbytes morph-nbytes))

;; The first two of the primes that stand for extents while morph-jit traces.
(define prime 118147)
(define next-prime 118163)

(test "a plain length, step or stride is never taken for an extent"
  (define long (realize (pending (counting (* 3 prime)))))
  (define (check f x)
    (define (total head) (morph+ (morph-sum head) (morph-sum (f x))))
    (define (bounded x)
      (morph+ (morph-sum (morph-bound (counting capacity) 0 n))
              (morph-sum (f x))))
    (with-extents ((n 4))
      (let ((expected (morph->scalar (total (counting 4)))))
        (assert-equal expected (morph->scalar ((morph-jit bounded) x)))
        (assert-equal expected
                      (morph->scalar ((morph-jit (lambda () (bounded x))))))
        (assert-equal expected (morph->scalar (bounded (pending x)))))))
  (for-each
   (lambda (f) (check f (counting (* 4 118146))))
   (list (lambda (x) (morph-ones prime #:dtype 's64))
         (lambda (x)
           (morph+ (morph-sum (morph-iota (* 2 prime) #:dtype 's64))
                   (morph-sum (morph-iota next-prime #:dtype 's64))))
         (lambda (x) (morph-zeros-like long))
         (lambda (x) (morph-index x (slice 0 prime)))
         (lambda (x) (morph-index x (slice 0 #f prime)))
         (lambda (x) (morph-set x 1 (slice 0 #f prime)))
         (lambda (x)
           (morph-concat (list (morph-index x (slice 0 (- prime 5)))
                               (morph-index x (slice 0 5)))))
         (lambda (x)
           (morph-cast ((morph-grad morph-sum) (morph-zeros prime)) 's64))))
  (for-each (lambda (x) (check identity x))
            (list long
                  (morph-reshape long (list 3 prime))
                  (morph-index long (slice 0 #f prime)))))

(test "a diagonal's stride is not taken for an extent"
  (define wide (realize (pending (counting 3 (1- prime)))))
  (define (total x)
    (morph+ (morph-sum (morph-bound (counting capacity) 0 n))
            (morph-sum (morph-diagonal x))))
  (with-extents ((n 4))
    (assert-equal (+ 6 (* 3 prime)) (morph->scalar (total (pending wide))))
    (assert-equal (+ 6 (* 3 prime))
                  (morph->scalar ((morph-jit total) wide)))))

(test "a mismatch under morph-jit names the extent"
  (with-extents ((n capacity))
    (assert-true
     (string-contains
      (with-exception-handler exception-message
        (lambda ()
          ((morph-jit (lambda (x) (morph+ x (morph-bound x 1 n)))) table))
        #:unwind? #t)
      "(4 70 6) with (4 n 6)"))))

(test "a profile shows a bounded length as a star"
  (with-extents ((n 4))
    (assert-true
     (string-contains
      (call-with-output-string
       (lambda (port)
         (morph-profile
          (lambda () (realize (morph-exp (morph-bound table 1 n))))
          port)))
      "*"))))

(test "bad extents and values are errors"
  (let ((m (make-extent 'm #:min 2 #:capacity capacity))
        (f (morph-jit (lambda (x) (morph-sum (morph-bound x 1 n))))))
    (assert-error 'shape 'make-extent (make-extent 'k))
    (assert-error 'shape 'make-extent (make-extent 'k #:min 3 #:capacity 2))
    (assert-error 'value 'make-extent (make-extent 1 #:capacity 2))
    (assert-error 'shape 'extent-value (extent-value m))
    (assert-error 'shape 'morph-bound (morph-bound table 1 m))
    (assert-error 'shape 'with-extents (with-extents ((m 1)) #t))
    (assert-error 'shape 'with-extents (with-extents ((m 71)) #t))
    (assert-error 'shape 'with-extents (with-extents ((m 2.0)) #t))
    (assert-error 'value 'with-extents (with-extents (('m 2)) #t))
    (with-extents ((n capacity))
      (f table)
      (assert-error 'shape 'morph-bound (morph-bound table 0 n))
      (assert-error 'shape 'morph-bound
                    (morph-bound (morph-bound table 1 n) 1 n))
      (assert-error 'value 'morph-bound (morph-bound table 1 5)))
    (assert-error 'shape 'morph-bound (f table))))

(test "extent? tells an extent from a number"
  (assert-true (extent? n))
  (assert-false (extent? capacity)))
