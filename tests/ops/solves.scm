;;; Systems of equations, least squares, inverses and rank.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 match)
             (morph)
             (srfi srfi-1)
             (support harness)
             (support matrices)
             (support stablehlo))

(define (transposed a) (morph-swap-axes a -1 -2))

(define (for-each-dtype cases check)
  (for-each (lambda (dtype)
              (for-each (lambda (case) (apply check dtype case)) cases))
            lapack-dtypes))

;; The shapes of a matrix and of its right-hand side.
(define systems
  '(((1 1) (1)) ((4 4) (4)) ((4 4) (4 40)) ((16 16) (16 2)) ((17 17) (17))
    ((60 60) (60 5)) ((700 3 3) (700 3 1)) ((5 3 3) (3)) ((3 3) (2 4 3 2))
    ((2 1 3 3) (4 3 2)) ((0 0) (0)) ((0 0) (2 0 3)) ((3 3) (3 0))
    ((0 3 3) (3 2)) ((3 3) (0 3 2))))

(define (assert-solves a x b)
  (let* ((column (if (= (morph-rank b) 1)
                     (lambda (x) (morph-unsqueeze x -1))
                     identity))
         (product (morph-matmul a (column x))))
    (assert-near (morph-broadcast-to (column b) (morph-shape product))
                 product)))

;;; Square systems

(test "a solution satisfies its system, over broadcast batches"
  (for-each-dtype systems
    (lambda (dtype a-shape b-shape)
      ;; Reversing the rows calls for pivoting.
      (let ((a (morph-reverse (positive-definite dtype a-shape) -2))
            (b (random-matrices dtype b-shape)))
        (assert-solves a (morph-solve a b) b)))))

(test "a large system is solved on any number of threads"
  (let ((a (morph-reverse (positive-definite 'f64 '(600 600)) 0))
        (b (random-matrices 'f64 '(600 70))))
    (for-each (lambda (threads)
                (parameterize ((morph-threads threads))
                  (assert-solves a (morph-solve a b) b)
                  (assert-error 'value 'morph-solve
                                (realize (morph-solve (morph-set a 0 #t 411) b))
                                "singular")))
              '(1 2 3))))

(test "a triangular solve reads only its triangle, under every option"
  (for-each-dtype '(((5 5) (5)) ((2 20 20) (20 3)) ((4 4) (3 4 2))
                    ((0 0) (0 2)))
    (lambda (dtype a-shape b-shape)
      (let* ((n (last a-shape))
             (eye (morph-eye n #:dtype dtype))
             (a (morph/ (positive-definite dtype a-shape) (* 4 n)))
             (b (random-matrices dtype b-shape)))
        (for-each
         (lambda (options)
           (let* ((upper? (logbit? 0 options))
                  (adjoint? (logbit? 1 options))
                  (unit? (logbit? 2 options))
                  (part (lambda (x)
                          (if upper?
                              (morph-triu x (if unit? 1 0))
                              (morph-tril x (if unit? -1 0)))))
                  (meant (if unit? (morph+ (part a) eye) (part a))))
             (assert-solves
              (if adjoint? (conjugate-transpose meant) meant)
              (morph-solve-triangular
               (morph-where (part (morph-ones-like a #:dtype 'bool)) a +nan.0) b
               #:upper? upper? #:adjoint? adjoint? #:unit-diagonal? unit?)
              b)))
         (iota 8))))))

(test-stablehlo "triangular-solve"
  (match-lambda*
    (((a b) param)
     ;; x a = b is the transpose of a system with the matrix on the left.
     (let ((orient (if (param 'left-side) identity transposed))
           (how (param 'transpose-a)))
       (orient (morph-solve-triangular
                (orient (if (eq? how 'transpose) (morph-conj a) a))
                (orient b)
                #:upper? (not (eq? (param 'lower) (param 'left-side)))
                #:adjoint? (not (eq? how 'no-transpose))
                #:unit-diagonal? (param 'unit-diagonal)))))))

(test "a matrix times its inverse is the identity"
  (for-each-dtype '(((3 3)) ((2 30 30)) ((0 0)) ((0 2 2)))
    (lambda (dtype shape)
      (let ((a (positive-definite dtype shape)))
        (assert-solves a (morph-inv a)
                       (morph-eye (last shape) #:dtype dtype)))))
  (assert-close '((-2 1) (1.5 -0.5)) (morph->list (morph-inv '((1 2) (3 4))))))

(test "a solution has the dtype that its operands promote to"
  (for-each (match-lambda
              ((a b result)
               (let ((a (morph-eye 2 #:dtype a))
                     (b (morph-ones '(2) #:dtype b)))
                 (assert-equal (list result result)
                               (map morph-dtype
                                    (list (morph-solve a b)
                                          (first (all-values
                                                  (morph-lstsq a b)))))))))
            '((s32 bool f64) (f32 f64 f64) (f32 c32 c32) (c32 f64 c64)
              (f16 f16 f16) (f16 bf16 f32) (f32 u8 f32))))

(test "a singular system is an error that names the matrix"
  (assert-error 'value 'morph-solve
                (realize (morph-solve '((1 2) (2 4)) '(1 1)))
                "the matrix is singular")
  (assert-error 'value 'morph-inv
                (realize (morph-inv (morph-stack (list (morph-eye 20)
                                                       (morph-ones '(20 20))))))
                "matrix (1) of the batch is singular")
  (assert-error 'value 'morph-solve-triangular
                (realize (morph-solve-triangular '((1 0) (2 0)) '(1 1)))
                "singular"))

(test "a bad right-hand side is an error"
  (for-each
   (lambda (solve)
     (let ((name (procedure-name solve))
           (a (morph-eye 2)))
       (assert-error 'value name (realize (all-values (solve a '(1 +nan.0))))
                     "right-hand side")
       (assert-error 'shape name (solve a '(1 2 3)) "2 rows")
       (assert-error 'shape name (solve a 1) "2 rows")
       (assert-error 'shape name (solve a (morph-ones '(5 2)))
                     "morph-unsqueeze")
       (assert-error 'shape name
                     (solve (morph-ones '(3 2 2)) (morph-ones '(4 2 1)))
                     "broadcast")))
   (list morph-solve morph-solve-triangular morph-lstsq)))

;;; Least squares

(define (fit . arguments)
  (map morph->list (all-values (apply morph-lstsq arguments))))

(test "a line through four points is the known one"
  (assert-close '((1 -0.95) 0.05 2)
                (fit '((0 1) (1 1) (2 1) (3 1)) '(-1 0.2 0.9 2.1))))

(test "least squares agrees with the pseudo-inverse, at every shape and rank"
  (for-each-dtype '(((9 3) 3 (9 2)) ((3 9) 3 (3 2)) ((2 60 30) 30 (60 20))
                    ((8 5) 2 (3 8 1)) ((5 8) 2 (5 5)) ((40 30) 7 (40 6))
                    ((4 2) 2 (4 0)) ((0 3) 0 (0 2)) ((3 0) 0 (3 2)))
    (lambda (dtype shape rank b-shape)
      ;; Repeating lines keeps the rank exact in every dtype.
      (let* ((axis (if (apply < (take-right shape 2)) -2 -1))
             (extent (list-ref shape (+ (length shape) axis)))
             (a (morph-take (random-matrices dtype shape)
                            (morph-modulo (morph-iota extent) (max rank 1))
                            #:axis axis))
             (b (random-matrices dtype b-shape)))
        (define-values (x residuals ranks) (morph-lstsq a b))
        (assert-true (morph-all? (morph= ranks rank)))
        (assert-true (morph-all? (morph= (morph-matrix-rank a) rank)))
        (assert-near (morph-matmul (morph-pinv a) b) x)
        (assert-true
         (morph-close? residuals
                       (morph-square (morph-norm (morph- b (morph-matmul a x))
                                                 #:axis -2))
                       #:rtol 1e-4))))))

(test "a column's scale does not cost it its rank"
  (match (fit '((1 1e-30) (1 2e-30) (1 3e-30)) '(3 5 7))
    ((x _ rank) (assert-close '((1 2e30) 2) (list x rank)))))

(test "columns are not scaled where that would change the shortest solution"
  (assert-close '((1/101 10/101) 2 1) (fit '((1 10) (1 10)) '(0 2)))
  (assert-close '(1/101 10/101) (first (fit '((1 10)) '(1))))
  (assert-close '((0 0) 5 0) (fit '((0 0) (0 0)) '(1 2))))

(test "a given rcond applies to the matrix as it is"
  (let ((a '((1 0) (0 1e-10))))
    (assert-close '((1 0) 1 1) (fit a '(1 1) #:rcond 1e-5))
    (assert-close '((1 1e10) 0 2) (fit a '(1 1) #:rcond 1e-12) #:atol 1e-30)
    (assert-close '((1 0) (0 0)) (morph->list (morph-pinv a #:rcond 1e-5)))
    (assert-equal '(2 1 1)
                  (map morph->scalar (list (morph-matrix-rank a)
                                           (morph-matrix-rank a #:rcond 1e-5)
                                           (morph-matrix-rank a #:tol 0.5))))))

(test "refinement recovers a complex solution beside a large residual"
  ;; Ninth differences are orthogonal to polynomials of degree 8 and less.
  (let* ((a (morph* 1+2i (morph-pow (morph-reshape (morph-iota 10) '(10 1))
                                    (morph-iota 8))))
         (x (morph* 3-i (morph+ 1 (morph-iota 8))))
         (b (morph+ (morph-matmul a x)
                    (morph* 1000+500i '(1 -9 36 -84 126 -126 84 -36 9 -1)))))
    (assert-close (morph->list x) (first (fit a b)) #:rtol 1e-9)))

(test "many rows of f32 do not lose a rank"
  (let* ((t (morph-linspace 10 11 200000 #:dtype 'f32))
         (a (morph-stack (list (morph-ones-like t) t) 1)))
    (match (fit a (morph+ 3 (morph* 2 t)))
      ((x _ rank) (assert-close '((3 2) 2) (list x rank) #:rtol 1e-5)))))

(test "the pseudo-inverse meets Penrose's conditions"
  (for-each-dtype '(((6 3)) ((2 3 6)) ((0 2)))
    (lambda (dtype shape)
      (let* ((a (random-matrices dtype shape))
             (p (morph-pinv a))
             (ap (morph-matmul a p))
             (pa (morph-matmul p a)))
        (assert-near a (morph-matmul ap a))
        (assert-near p (morph-matmul pa p))
        (assert-near ap (conjugate-transpose ap))
        (assert-near pa (conjugate-transpose pa))))))

(test "a vector has rank 1 unless it is zero"
  (assert-equal '(1 0 1)
                (map (lambda (x) (morph->scalar (morph-matrix-rank x)))
                     '((0 2) (0 0) 3))))

(test "a bad tolerance is an error"
  (assert-error 'value 'morph-lstsq (morph-lstsq '((1)) '(1) #:rcond -1)
                "rcond")
  (assert-error 'value 'morph-pinv (morph-pinv '((1)) #:rcond +nan.0) "rcond")
  (assert-error 'value 'morph-matrix-rank (morph-matrix-rank '((1)) #:tol 'x))
  (assert-error 'value 'morph-matrix-rank
                (morph-matrix-rank '((1)) #:tol 1 #:rcond 1) "not both"))
