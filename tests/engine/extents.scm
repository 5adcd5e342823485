;;; Bounded extents, against plain slices.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 exceptions)
             (morph)
             ((morph graph node) #:select (buffer-of peek-storage))
             ((morph run cache) #:select (plans-made))
             (srfi srfi-1)
             (support counting)
             (support files)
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

(define (check-against-slices f)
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
  (assert-equal 1 traces))

(define-syntax-rule (test-against-slices name (x) expression ...)
  (test name
    (check-against-slices (lambda (x) expression))
    ...))

(test-against-slices "elementwise operations and views take a bounded axis" (x)
  x
  (morph* (morph-tanh x) (morph+ x (morph-index queries 0 0)))
  (morph-where (morph> x 0) x 0.0)
  (morph-where (morph> x 0) x (morph-zeros-like x))
  (morph-map 1+ x)
  (morph-transpose (morph-exp x) '(2 0 1))
  (morph-index (morph-softmax x) 2 #t (slice 1 4))
  (morph-flatten (morph-swap-axes x 0 1))
  (morph-reshape x '(2 2 -1 6))
  (morph-unsqueeze x 1)
  (morph-concat (list x (morph-negate x)) 2)
  (morph-take x '(3 0)))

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
  (morph-fft x #:axis 1)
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
         (lambda (x) (apply morph* (morph-unstack x)))
         (lambda (x) (morph* (morph-index x #t 0) (morph-index x #t -1)))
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
      (assert-equal 96 (morph-size (morph-zeros (morph-shape y)))))))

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

(define (check-one-plan f)
  "Check F against slices, with one trace and one plan for the longer values."
  (define traces 0)
  (define jitted
    (morph-jit (lambda (x) (set! traces (1+ traces)) (f (morph-bound x 1 n)))))
  (define (run count)
    (let ((expected (realize (f (prefix table count))))
          (x (poisoned table count)))
      (with-extents ((n count))
        (let* ((before (plans-made))
               (results (list (realize (f (morph-bound x 1 n))) (jitted x)))
               (plans (- (plans-made) before)))
          (for-each (lambda (y) (check-same expected y)) results)
          plans))))
  (for-each run '(20 21))
  (assert-equal '(0 0 0) (map run '(22 33 58)))
  (assert-equal 1 traces)
  (for-each run '(2 3 70)))

(define-syntax-rule (test-one-plan name (x) expression ...)
  (begin
    (test (format #f "~a: ~s" name 'expression)
      (let ((f (lambda (x) expression)))
        (check-one-plan f)
        (check-one-plan
         (morph-grad (lambda (x) (morph-sum (morph-abs (morph-sin (f x)))))))))
    ...))

(test-one-plan "one plan serves" (x)
  (morph-reverse x)
  (morph-index x 0 -1)
  (morph-index x #t (slice 1 -1))
  (morph-index x #t (slice #f #f -2))
  (morph-set x 0 #t -1)
  (morph-concat (list x (morph-index queries #t (slice 0 2)) x) 1)
  (morph-pad x '((0 0) (2 1) (0 0)))
  (morph-pad x '((0 0) (2 1) (0 0)) 'reflect)
  (morph-roll x 1 #:axis 1)
  (morph-tile x '(2 1))
  (morph-diff x #:axis 1)
  (morph-sort x #:axis 1)
  (morph-median x #:axis 1)
  (morph-norm (morph-index x 0))
  (morph-tril (morph-matmul x (morph-swap-axes x 1 2)))
  (morph-cov (morph-transpose (morph-index x 0)))
  (morph-windows x 2 #:axis 1)
  (morph-quantile x 0.3 #:axis 1)
  (morph-dynamic-update-slice table x '(0 0 0))
  (morph* (morph-index x 0 #t 0) (morph-iota (vector-ref (morph-shape x) 1))))

(test "what needs a length as a number is traced for each value"
  (define traces 0)
  (define (parts x)
    (set! traces (1+ traces))
    (list (morph-full '() (morph-size x))
          (morph-sum (morph-stack (morph-unstack x)))
          (morph-full '() (morph->scalar (morph-sum (morph-ones (list n)))))))
  (define jitted (morph-jit (lambda (x) (parts (morph-bound x 0 n)))))
  (assert-equal '((3 3 3.) (5 10 5.) (3 3 3.))
                (map (lambda (count)
                       (with-extents ((n count))
                         (map morph->scalar (jitted (counting capacity)))))
                     '(3 5 3)))
  (assert-equal 2 traces))

(test "a run-time length acts like any other"
  (define (at-3 f)
    (with-extents ((n 3))
      ((morph-jit (lambda (x) (f (morph-bound x 0 n))))
       (morph-pad '(3. 0. 4.) (list 0 (- capacity 3)) 'constant 9))))
  (assert-error 'shape 'morph-reshape
                (at-3 (lambda (x) (morph-reshape x '(118147)))))
  (assert-elements (4. 3. 0.)
                   (at-3 (lambda (x) (morph-roll x 118147 #:axis 0))))
  (assert-elements 5. (at-3 morph-norm))
  (assert-elements 4. (at-3 (lambda (x) (morph-index x -1))))
  (assert-elements (-3. 4.) (at-3 morph-diff))
  (assert-elements (0 1 2) (at-3 (lambda (x) (morph-iota n))))
  (assert-elements (0. 3. 0. 4. 0.)
                   (at-3 (lambda (x)
                           (morph-dynamic-update-slice (morph-zeros 5) x
                                                       '(1))))))

(test "a bounded array goes on a mesh, and into a file"
  (define mesh (make-mesh (make-list 2 (morph-device 'cpu)) '(2) '(x)))
  (define (total x)
    (morph-sum (morph* (morph-place (morph-bound x 0 n) (sharded mesh '(x)))
                       (morph-iota n #:placement (replicated mesh)))))
  (define jitted (morph-jit total))
  (for-each (lambda (count expected)
              (with-extents ((n count))
                (for-each (lambda (f)
                            (assert-equal
                             expected (morph->scalar (f (counting capacity)))))
                          (list total jitted))
                (call-in-scratch-folder
                 (lambda ()
                   (define x (morph* 2 (morph-bound (counting capacity) 0 n)))
                   (for-each (lambda (file) (morph-save file `((x . ,x))))
                             '("x.npz" "x.safetensors" "x.gguf"))
                   (morph-save "x.npy" x)
                   (morph-write-csv "x.csv" x)
                   (assert-equal (iota count 0 2)
                                 (morph->list (morph-load "x.npy")))))))
            '(3 4) '(5 14)))

(test "a mismatch under morph-jit names the extent"
  (with-extents ((n 5))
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
