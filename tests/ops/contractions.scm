;;; Products and contractions: values, dtypes, accuracy, fusion and errors.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph blas)
             (support harness)
             (support products)
             (support stablehlo)
             (srfi srfi-1))

(define a (morph '((1 2 3) (4 5 6))))
(define b (morph '((1 0) (0 1) (2 -1))))

(define (typed x)
  (list (morph-dtype x) (morph->list x)))

(define (full shape value dtype)
  (morph-full shape value #:dtype dtype))

(define (kernels x)
  (assq-ref (morph-plan-stats x) 'kernels))

;;; Values

(test "matmul takes vectors on either side, and broadcasts batches"
  (assert-equal '((7 -1) (16 -1)) (morph->list (morph-matmul a b)))
  (assert-equal '(14 32) (morph->list (morph-matmul a '(1 2 3))))
  (assert-equal '(9 12 15) (morph->list (morph-matmul '(1 2) a)))
  (assert-equal 11 (morph->list (morph-matmul '(1 2) '(3 4))))
  (assert-equal '((7 -1) (-7 1))
                (morph->list (morph-matmul '(1 2 3)
                                           (morph-stack (list b (morph- b))))))
  (assert-equal #(5 4 2 7) (morph-shape (morph-matmul (morph-ones '(5 1 2 3))
                                                      (morph-ones '(4 3 7))))))

(test "matvec, dot, outer and axpy give their textbook values"
  (assert-equal '(-2 -2) (morph->list (morph-matvec a '(1 0 -1))))
  (assert-equal -1.0+0.0i (morph->list (morph-dot '(+i) '(+i))))
  (assert-equal '((3 4) (6 8) (9 12))
                (morph->list (morph-outer '(1 2 3) '((3) (4)))))
  (assert-equal '((-0.0)) (morph->list (morph-outer '(0.0) '(-1.0))))
  (assert-equal '(f32 (10.5 21.0))
                (typed (morph-axpy 1/2 #f32(1 2) #f32(10 20))))
  (assert-equal '(s64 (13 26)) (typed (morph-axpy 3 '(1 2) '(10 20)))))

(test "views serve as operands, with negative strides too"
  (for-each-backend
   (lambda ()
     (assert-equal '(12.0 0.0)
                   (morph->list (morph-matmul '((2.0 3.0) (0.0 0.0))
                                              (morph-index '(1.0 2.0 3.0)
                                                           (slice 2 0 -1)))))
     (assert-equal '(9 12 15)
                   (morph->list (morph-matvec (morph-transpose a) '(1 2))))
     (assert-equal 23.0
                   (morph->list (morph-dot (morph-index #f64(9 2 9 3)
                                                        (slice 1 #f 2))
                                           #f64(4 5)))))))

(test "dtypes promote, integers wrap, and bool is or of and"
  (assert-equal '(f64 ((6.0)))
                (typed (morph-matmul (full '(1 1) 2 'f32) '((3.0)))))
  (assert-equal '(s8 44) (typed (morph-dot #s8(100 100) #s8(1 2))))
  (assert-equal '(s16 -200) (typed (morph-dot #s8(-1) #u8(200))))
  (assert-equal '(s64 9007199254740993)
                (typed (morph-dot '(9007199254740992 1) '(1 1))))
  (assert-equal '(bool #t)
                (typed (morph-dot (full '(256) #t 'bool)
                                  (full '(256) #t 'bool)))))

(test "empty sums are zeros, even in memory that was just used"
  (for-each (lambda (dtype)
              (realize (morph-matmul (full '(300 1) 7 dtype)
                                     (full '(1 300) 7 dtype)))
              (gc)
              (assert-false
               (morph-any? (morph-matmul (full '(300 0) 1 dtype)
                                         (full '(0 300) 1 dtype)))))
            '(f32 c64 s8))
  (assert-equal #(0 2) (morph-shape (realize (morph-matmul (morph-ones '(0 3))
                                                           b)))))

(test "NaN and infinity reach only the sums that they are in"
  (assert-close '((+nan.0 +nan.0) (+inf.0 +nan.0) (1.0 1.0))
                (morph->list (morph-matmul '((+nan.0 1.0) (+inf.0 1.0)
                                             (1.0 1.0))
                                           '((1.0 0.0) (0.0 1.0))))))

(test-stablehlo "dot-general"
  (lambda (inputs param)
    (define (paired a-name b-name)
      (list (param a-name) (param b-name)))
    (morph-contract (first inputs) (second inputs)
                    #:contracting (paired 'lhs-contracting-dimensions
                                          'rhs-contracting-dimensions)
                    #:batch (paired 'lhs-batching-dimensions
                                    'rhs-batching-dimensions)
                    #:dtype (param 'result-dtype))))

(test "random contractions agree with the definition"
  (do ((i 0 (1+ i)))
      ((= i 120))
    (let* ((group (lambda (first) (iota (random-below 3) first)))
           (batch (group 0))
           (rows (group 2))
           (columns (group 4))
           (terms (group 6))
           (extents (map (lambda (_) (pick '(1 2 2 3 3))) (iota 8)))
           (dtype (pick '(f32 f64 c32 s32 s64)))
           (labels (list (shuffle (append batch rows terms))
                         (shuffle (append batch columns terms))))
           (operands (map (lambda (labels)
                            (random-view (map (lambda (label)
                                                (list-ref extents label))
                                              labels)
                                         dtype))
                          labels))
           (axes (lambda (group)
                   (map (lambda (own)
                          (map (lambda (label) (list-index (lambda (other)
                                                             (= other label))
                                                           own))
                               group))
                        labels)))
           (expected (reference-einsum
                      labels
                      (append batch
                              (lset-intersection = (first labels) rows)
                              (lset-intersection = (second labels) columns))
                      operands)))
      (for-each-backend
       (lambda ()
         (assert-close expected
                       (morph->list (morph-contract (first operands)
                                                    (second operands)
                                                    #:contracting (axes terms)
                                                    #:batch (axes batch)))
                       #:rtol 0))))))

;;; Accumulators, initial values and scales

(define (inner u v . options)
  (typed (apply morph-contract u v #:contracting '((0) (0)) options)))

(test "the accumulator is as wide as the operands, the result, and f32"
  (let ((bytes (full '(1000) -128 's8))
        (halves (full '(5000) 1 'f16)))
    (assert-equal '(s32 16384000) (inner bytes bytes #:dtype 's32))
    (assert-equal '(s32 16384000) (inner bytes bytes #:accumulate 's32))
    (assert-equal '(f32 16384000.0) (inner bytes bytes #:dtype 'f32))
    (assert-equal '(s32 0) (inner bytes bytes #:accumulate 's8 #:dtype 's32))
    (assert-equal '(f16 5000.0) (inner halves halves))
    (assert-equal '(s32 2) (inner #f32(0.5 0.5 1.5) #f32(1 1 1) #:dtype 's32))
    (assert-equal '(f32 1.0) (inner #f32(1e10 1 -1e10) #f32(1 1 1)
                                    #:accumulate 'f64 #:dtype 'f32))))

(test "an initial value broadcasts, and is added before the result is rounded"
  (assert-equal '((17 19) (26 19))
                (morph->list (morph-contract a b #:contracting '((1) (0))
                                             #:init '(10 20))))
  (assert-equal '(f16 1.0)
                (inner (morph '(2048 1) #:dtype 'f16) (full '(2) 1 'f16)
                       #:init -2048)))

(test "a scale multiplies each block of its operand"
  (assert-equal '(f32 ((73.0) (79.0)))
                (typed (morph-contract
                        (morph '((1 2 3 4) (5 6 7 8)) #:dtype 's8)
                        (full '(4 1) 2 's8)
                        #:contracting '((1) (0))
                        #:a-scale (morph '((1 10) (-1 6)) #:dtype 'f32)
                        #:b-scale #2f32((0.5))))))

;;; Accuracy

(test "f32 dots and matvecs stay accurate at any length"
  (let* ((n 20000000)
         (tenth (morph->scalar (full '() 0.1 'f32)))
         (x (realize (full (list n) 0.1 'f32)))
         (ones (realize (morph+ (morph* x 0) 1)))
         (x (realize (morph* ones x)))
         (half (morph-index ones (slice 0 (/ n 2)))))
    (define (check count product)
      (assert-close (* count tenth) (morph->scalar (morph-max product))
                    #:rtol 1e-5))
    (check n (morph-dot x ones))
    (check n (morph-dot (morph-reverse x 0) ones))
    (check (/ n 2) (morph-matvec (morph-reshape x '(2 -1)) half))
    (check (/ n 2) (morph-matvec (morph-transpose (morph-reshape x '(-1 2)))
                                 half))))

(test "the fallback's bits do not depend on the number of threads"
  (for-each
   (lambda (m n k)
     (let ((a (realize (morph-sin (random-array (list m k) 'f32))))
           (b (realize (morph-sin (random-array (list k n) 'f32)))))
       (define (product threads)
         (parameterize ((morph-threads threads))
           (realize (morph-matmul a b))))
       (with-backend (make-fallback-backend)
         (lambda () (assert-true (morph-equal? (product 1) (product 3)))))))
   '(200 2 1) '(150 3 500) '(600 90000 2000)))

;;; Fusion

(test "a bias and an activation run in the product's kernel, on each element"
  (for-each
   (lambda (m n k)
     (let* ((x (random-array (list m k) 'f32))
            (w (random-array (list k n) 'f32))
            (bias (random-array (list n) 'f32))
            (layer (lambda (product) (morph-relu (morph+ product bias)))))
       (assert-equal 1 (kernels (layer (morph-matmul x w))))
       (assert-true (morph-equal? (realize (layer (summed-products x w 'f32)))
                                  (realize (layer (morph-matmul x w)))))))
   '(3 130 2) '(5 300 7) '(4 100 70000)))

(test "axpy and outer fuse with their neighbours"
  (let ((x (random-array '(9) 'f32)))
    (assert-equal 1 (kernels (morph-exp (morph-axpy 2 (morph-sin x) x))))
    (assert-equal 1 (kernels (morph-sum (morph-outer x x))))))

(test "a transposed operand is not copied"
  (let* ((x (random-array '(200 300) 'f32))
         (product (morph-matmul x (morph-transpose x))))
    (assert-equal 1 (kernels product))
    (assert-equal 0 (assq-ref (morph-plan-stats product) 'scratch-bytes))))

;;; Ragged products

(test "ragged rows use their segment's weights, and others give zeros"
  (for-each
   (lambda (dtype)
     (let ((x (random-view '(40 9) dtype))
           (weights (random-view '(3 9 70) dtype)))
       (define (part start end e)
         (summed-products (morph-index x (slice start end))
                          (morph-index weights e) dtype))
       (assert-true
        (morph-equal? (morph+ 1 (morph-concat
                                 (list (full '(2 70) 0 dtype) (part 2 9 0)
                                       (part 9 37 2) (full '(3 70) 0 dtype))))
                      (morph+ 1 (morph-ragged-matmul x weights
                                                     #u8(2 9 9 37)))))))
   '(f32 f16 c64 s32)))

(test "ragged terms give a product for each segment"
  (assert-equal '(((1 0) (4 0)) ((0 0) (0 0)) ((6 -1) (12 -1)))
                (morph->list (morph-ragged-matmul a b '(0 1 1 3)
                                                  #:along 'contracting))))

;;; Bad input

(test "extents that do not match are errors that say what to do"
  (assert-error 'shape 'morph-matmul (morph-matmul a a) "(morph-transpose b)")
  (assert-error 'shape 'morph-matmul (morph-matmul a 2) "morph*")
  (assert-error 'dtype 'morph-matmul (morph-matmul a #f) "look-up")
  (assert-error 'shape 'morph-matmul
                (morph-matmul (morph-ones '(2 3 3)) (morph-ones '(4 3 3)))
                "do not broadcast")
  (assert-error 'shape 'morph-matmul
                (morph-matmul (morph-ones '(4294967296 1))
                              (morph-ones '(1 4294967296)))
                "too large")
  (assert-error 'shape 'morph-matvec (morph-matvec a '(1 2)) "3 and 2")
  (assert-error 'shape 'morph-matvec (morph-matvec a b) "a matrix and a vector")
  (assert-error 'shape 'morph-dot (morph-dot a a) "two vectors")
  (assert-error 'shape 'morph-axpy (morph-axpy 1 a b) "one shape")
  (assert-error 'shape 'morph-axpy (morph-axpy a a a) "one number"))

(test "bad options of a contraction are errors"
  (define (check kind text . options)
    (assert-error kind 'morph-contract (apply morph-contract a b options) text))
  (check 'shape "pairs the extents (2)" #:contracting '((0) (0)))
  (check 'shape "pairs the extents (3)" #:contracting '((1) ()))
  (check 'shape "no axis 2" #:batch '((2) (0)))
  (check 'shape "repeated" #:contracting '((1 1) (0 0)))
  (check 'shape "in both" #:contracting '((1) (0)) #:batch '((1) (0)))
  (check 'shape "for each operand" #:contracting 1)
  (check 'shape "#:init" #:init '(1 2 3))
  (check 'shape "#:a-scale" #:a-scale '((1 1)))
  (check 'dtype "cannot accumulate" #:accumulate 's32 #:init 0.5)
  (check 'dtype "not a dtype" #:dtype 'int))

(test "offsets that decrease, overrun or are no integers are errors"
  (define (check kind text offsets . options)
    (assert-error kind 'morph-ragged-matmul
                  (realize (apply morph-ragged-matmul a (morph-stack (list b b))
                                  offsets options))
                  text))
  (check 'value "decrease from 2 to 1" '(0 2 1))
  (check 'index "from 0 to 2" '(0 1 3))
  (check 'index "is -1" '(-1 1 2))
  (check 'shape "need 3 offsets" '(0 2))
  (check 'dtype "integers" '(0.0 1.0 2.0))
  (check 'shape "(K N), (N M)" '(0 1 2) #:along 'contracting)
  (check 'value "rows or contracting" '(0 1 2) #:along 'columns))

(test "a result so wide that a tile spans many huge pages is right throughout"
  (let* ((rows (morph-iota 1100 #:dtype 'f64))
         (columns (morph-iota 4100 #:dtype 'f64))
         (a (morph-stack (list rows (morph-full-like rows 0.1)) 1))
         (b (morph-stack (list (morph-ones-like columns) columns))))
    (assert-true (morph-close? (realize (morph-matmul a b))
                               (morph+ (morph-unsqueeze rows 1)
                                       (morph* 0.1 columns))
                               #:rtol 1e-15 #:atol 0))))
