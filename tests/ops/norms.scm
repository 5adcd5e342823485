;;; Norms, traces, matrix powers, and the Kronecker and cross products.  Values
;;; that are not plain are NumPy's.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 match)
             (morph)
             (support harness)
             (support matrices))

(define (norm . arguments)
  (morph->list (apply morph-norm arguments)))

(define matrix '((1 -2 3) (-4 5 7)))

(define matrix-norms
  '((#f 10.198039027185569) (fro 10.198039027185569) (nuc 13.175691654149364)
    (1 10) (-1 5) (2 9.520470480639245) (-2 3.6552211735101183)
    (+inf.0 16) (-inf.0 6)))

(test "a vector has a norm of every real order"
  (for-each (match-lambda
              ((ord expected)
               (assert-close expected (norm '(3 -4 0 12) #:ord ord))
               (assert-close expected (norm '(+3i -4 0 7.2-9.6i) #:ord ord))))
            '((#f 13) (2 13) (2.0 13) (1 19) (0 3) (+inf.0 12) (-inf.0 0) (-1 0)
              (3 12.207054953820636) (1/2 51.78460969082653)))
  (assert-close 4/7 (norm '(1 -2 4) #:ord -1))
  (assert-close 0.9271913842630647 (norm '(1 -2 4) #:ord -2.5)))

(test "a matrix has NumPy's norms, along any two axes"
  (let ((stacked (morph-stack (list (morph-transpose matrix)
                                    (morph* +2i (morph-transpose matrix)))
                              1)))
    (for-each (match-lambda
                ((ord expected)
                 (assert-close expected (norm matrix #:ord ord))
                 (assert-close `(((,expected) (,(* 2 expected))))
                               (norm stacked #:ord ord #:axis '(2 0)
                                     #:keepdims? #t))))
              matrix-norms)))

(test "the default norm is over any axes"
  (assert-equal 4.0 (norm (morph-ones '(2 2 2 2))))
  (assert-equal 3.0 (norm -3))
  (assert-equal '(5.0 0.0) (norm '((3 4) (0 0)) #:axis -1))
  (assert-equal '((3.0 4.0)) (norm '((3 4) (0 0)) #:axis 0 #:keepdims? #t)))

(test "the norm of nothing is zero, unless it is a least value"
  (for-each (lambda (ord)
              (assert-equal 0.0 (norm (morph-zeros '(0 3)) #:ord ord)))
            '(fro nuc 1 2 +inf.0))
  (assert-equal 0.0 (norm (morph-zeros '(0)) #:ord +inf.0))
  (assert-error 'shape 'morph-norm
                (morph-norm (morph-zeros '(0)) #:ord -inf.0)))

(test "a norm is real, and does not overflow in a narrow dtype"
  (for-each (match-lambda
              ((dtype scale result)
               (let ((n (morph-norm
                         (morph* scale (morph '(3 4) #:dtype dtype)))))
                 (assert-equal (list result (* 5.0 scale))
                               (list (morph-dtype n) (morph->scalar n))))))
            '((s8 30 f64) (f16 1000 f16) (f32 1 f32) (c32 1 f32) (c64 1 f64))))

(test "norms without squares take the largest numbers, and NaN stays"
  (assert-close 5e307 (norm '(3e307+4e307i) #:ord 1))
  (assert-close 4e307 (norm '((3e307 0) (0 4e307)) #:ord 2))
  (assert-close '(+nan.0 +inf.0) (norm '((1 +nan.0) (1 -inf.0)) #:axis 1)))

(test "the distances between rows take one pass, and no scratch memory"
  (let* ((x (realize (random-matrices 'f32 '(20 30))))
         (stats (morph-plan-stats (morph-norm (morph- x 1) #:axis 1))))
    (assert-equal '(1 0) (map (lambda (key) (assq-ref stats key))
                              '(kernels scratch-bytes)))))

(test "a bad order or axis is an error"
  (for-each (lambda (x ord)
              (assert-error 'value 'morph-norm (morph-norm x #:ord ord)
                            "order"))
            (list '(1 2) '(1 2) matrix matrix)
            '(fro +nan.0 3 "fro"))
  (assert-error 'shape 'morph-norm (morph-norm (morph-ones '(2 2 2)) #:ord 1))
  (assert-error 'shape 'morph-norm (morph-norm matrix #:axis '(0 0))))

(test "a trace is taken of each matrix of a batch"
  (assert-equal '(6 12) (morph->list
                         (morph-trace (morph-stack (list matrix
                                                         (morph* 2 matrix))))))
  (assert-equal '(5 -4 0)
                (map (lambda (offset)
                       (morph->scalar (morph-trace matrix #:offset offset)))
                     '(1 -1 7)))
  (assert-error 'shape 'morph-trace (morph-trace '(1 2))))

(test "the powers of a matrix are Fibonacci's numbers, in both directions"
  (define (power n) (morph->list (morph-matrix-power '((1 1) (1 0)) n)))
  (assert-equal '((1 0) (0 1)) (power 0))
  (assert-equal '((1 1) (1 0)) (power 1))
  (assert-equal 2880067194370816120 (cadar (power 90)))
  (assert-close '((-3 5) (5 -8)) (power -5))
  (assert-error 'value 'morph-matrix-power (power 1.5) "integer")
  (assert-error 'value 'morph-matrix-power
                (realize (morph-matrix-power '((0)) -1)) "singular"))

(test "the Kronecker product takes any ranks, and keeps a number weak"
  (assert-equal '((1 10 2 20) (100 1000 200 2000))
                (morph->list (morph-kron '(1 2) '((1 10) (100 1000)))))
  (assert-equal '((0 1 0 2) (0 3 0 4))
                (morph->list (morph-kron '((1 2) (3 4)) '((0 1)))))
  (assert-equal #(0 6) (morph-shape (morph-kron (morph-ones '(0 2)) matrix)))
  (assert-equal 'f32 (morph-dtype (morph-kron 2.0 (morph-eye 2 #:dtype 'f32)))))

(test "cross products lie along any axis, and broadcast"
  (assert-equal '(-3 6 -3) (morph->list (morph-cross '(1 2 3) '(4 5 6))))
  (assert-equal '((6 8) (3 2) (-3 -4))
                (morph->list
                 (morph-cross '((1 2) (3 4) (5 6)) '(1 0 2) #:axis 0)))
  (assert-error 'shape 'morph-cross (morph-cross '(1 2) '(3 4)) "3 elements"))

(test "vecdot conjugates its first operand, and broadcasts only the batch"
  (assert-close 5 (morph->scalar (morph-vecdot '(+i 2) '(+i 2))))
  (assert-equal '(13 24)
                (morph->list (morph-vecdot '((1 2) (3 4)) '(10 1) #:axis 0)))
  (assert-error 'shape 'morph-vecdot (morph-vecdot '(1 2) '(1)) "differ")
  (assert-error 'shape 'morph-vecdot (morph-vecdot 1 2)))

(test "tensordot sums over a count of axes, or over those named"
  (define a '((1 2) (3 4)))
  (assert-equal 30 (morph->list (morph-tensordot a a)))
  (assert-equal '((7 10) (15 22)) (morph->list (morph-tensordot a a #:axes 1)))
  (assert-equal #(2 2 2 2) (morph-shape (morph-tensordot a a #:axes 0)))
  (assert-equal 29 (morph->list (morph-tensordot a a #:axes '((0 1) (1 0)))))
  (assert-error 'shape 'morph-tensordot (morph-tensordot a a #:axes 3))
  (assert-error 'value 'morph-tensordot (morph-tensordot a a #:axes '(0))))
