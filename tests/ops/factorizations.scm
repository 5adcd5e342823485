;;; Factorizations, spectra and determinants: their defining identities, values
;;; from NumPy, and what they refuse.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 match)
             (morph)
             (srfi srfi-1)
             (support harness)
             (support matrices))

(define square-shapes
  '((1 1) (4 4) (2 3 5 5) (16 16) (2 17 17) (70 70) (0 0) (2 0 0) (0 3 3)))

(define shapes
  (append square-shapes '((7 3) (3 7) (2 40 9) (9 40) (1 5) (5 1) (3 0) (0 3))))

(define (for-each-case make shapes check)
  (for-each (lambda (dtype)
              (for-each (lambda (shape) (check (make dtype shape))) shapes))
            lapack-dtypes))

(define (scale-columns a scales)
  (morph* a (morph-unsqueeze scales -2)))

(define (rows a) (second (reverse (shape-list a))))
(define (columns a) (last (shape-list a)))

(define (assert-sorted x descending?)
  (assert-true (morph-equal? x (morph-sort x #:descending? descending?))))

(define (with-nans-above a)
  (morph-where (morph-triu (morph-ones-like a #:dtype 'bool) 1) +nan.0 a))

;;; Identities

(test "a Cholesky factor is triangular, and gives the matrix back"
  (for-each-case positive-definite square-shapes
    (lambda (a)
      (let ((l (morph-cholesky a)))
        (assert-true (morph-equal? l (morph-tril l)))
        (assert-near a (morph-matmul l (conjugate-transpose l)))
        (assert-near (conjugate-transpose l) (morph-cholesky a #:upper? #t))))))

(define (check-lu a)
  (define-values (p l u) (morph-lu a))
  (assert-true (morph-equal? l (morph-tril l)))
  (assert-true (morph-equal? u (morph-triu u)))
  (assert-true (morph-all? (morph= (morph-diagonal l #:axes '(-2 -1)) 1)))
  (assert-true (morph-all? (morph<= (morph-abs l) 1.4143)))
  (assert-near (morph-take-along a (morph-unsqueeze p -1) #:axis -2)
               (morph-matmul l u)))

(test "l times u is the permuted rows, and no multiplier is large"
  (for-each-case random-matrices shapes check-lu))

(test "so it is where threads share a large square, tall or wide matrix"
  (parameterize ((morph-threads 3))
    (for-each (lambda (dtype shape) (check-lu (random-matrices dtype shape)))
              '(f32 f64 c32 c64 c64)
              '((481 481) (700 384) (250 523) (320 320) (9 70000)))))

(test "q is orthonormal, r triangular, and their product the matrix"
  (for-each-case random-matrices shapes
    (lambda (a)
      (for-each
       (lambda (complete?)
         (define-values (q r) (morph-qr a #:complete? complete?))
         (assert-equal (if complete? (rows a) (min (rows a) (columns a)))
                       (columns q))
         (assert-orthonormal-columns q)
         (assert-true (morph-equal? r (morph-triu r)))
         (assert-near a (morph-matmul q r)))
       '(#f #t)))))

(define (check-svd a)
  (define-values (u s vh) (morph-svd a))
  (assert-orthonormal-columns u)
  (assert-orthonormal-columns (conjugate-transpose vh))
  (assert-sorted s #t)
  (assert-near s (morph-svdvals a))
  (assert-near a (morph-matmul (scale-columns u s) vh)))

(test "the SVD's vectors are orthonormal, and give the matrix back"
  (for-each-case random-matrices shapes check-svd))

(test "the full SVD's vectors are square, and make the matrix diagonal"
  (for-each-case random-matrices shapes
    (lambda (a)
      (define-values (u s vh) (morph-svd a #:full? #t))
      (assert-equal (list (rows a) (columns a)) (list (columns u) (rows vh)))
      (assert-orthonormal-columns u)
      (assert-orthonormal-columns vh)
      (assert-near (morph-cast s (morph-dtype a))
                   (morph-diagonal
                    (reduce morph-matmul #f
                            (list (conjugate-transpose vh) a
                                  (conjugate-transpose u)))
                    #:axes '(-2 -1))))))

(define (check-eigh a)
  (define-values (w v) (morph-eigh a))
  (assert-orthonormal-columns v)
  (assert-sorted w #f)
  (assert-near w (morph-eigvalsh a))
  (assert-near (morph-matmul a v) (scale-columns v w)))

(test "a Hermitian matrix scales its orthonormal eigenvectors"
  (for-each-case positive-definite square-shapes check-eigh))

(test "any square matrix scales its unit eigenvectors"
  (for-each-case random-matrices square-shapes
    (lambda (a)
      (define-values (w v) (morph-eig a))
      (assert-near (morph-matmul a v) (scale-columns v w))
      (assert-near (morph-ones-like (morph-real w)) (morph-norm v #:axis -2))
      (assert-near (morph-sort (morph-abs w))
                   (morph-sort (morph-abs (morph-eigvals a)))))))

(test "a determinant is the product of the eigenvalues"
  (for-each
   (lambda (dtype shape)
     (let* ((a (random-matrices dtype shape))
            (product (morph-prod (morph-eigvals a) #:axis -1)))
       (define-values (sign size) (morph-slogdet a))
       (assert-true (morph-close? product (morph-det a) #:rtol 1e-3))
       (assert-true (morph-close? product (morph* sign (morph-exp size))
                                  #:rtol 1e-3))))
   '(f32 f64 f64 c32 c64 c64)
   '((9 4 4) (9 5 5) (3 30 30) (9 3 3) (9 6 6) (3 20 20))))

(test "large matrices, alone or in a batch, factor on any number of threads"
  (for-each (lambda (threads)
              (parameterize ((morph-threads threads))
                (check-svd (random-matrices 'f64 '(300 160)))
                (check-eigh (positive-definite 'c32 '(3 190 190)))))
            '(1 2 7)))

(test "views factor as their copies do"
  (let ((x (random-matrices 'c64 '(6 3 12))))
    (for-each
     (lambda (view)
       (let ((copy (morph (morph->list view))))
         (assert-true (every morph-equal? (all-values (morph-qr copy))
                             (all-values (morph-qr view))))))
     (list (morph-transpose x)
           (morph-reverse x)
           (morph-index x (slice 1 #f 2) #t (slice #f #f -3))
           (morph-broadcast-to (morph-index x 0 0) '(2 4 12))))))

(test "only one triangle of a Hermitian matrix is read"
  (let ((a (positive-definite 'c64 '(2 5 5))))
    (assert-near (morph-eigvalsh a) (morph-eigvalsh (with-nans-above a)))
    (assert-near (morph-cholesky a) (morph-cholesky (with-nans-above a)))
    (assert-near (morph-cholesky a #:upper? #t)
                 (morph-cholesky (conjugate-transpose (with-nans-above a))
                                 #:upper? #t))))

;;; Values

(test "the factors of small matrices are the known ones"
  (assert-close '((2 0 0) (6 1 0) (-8 5 3))
                (morph->list
                 (morph-cholesky '((4 12 -16) (12 37 -43) (-16 -43 98)))))
  (assert-close '((1 0) ((1 0) (1/3 1)) ((3 4) (0 2/3)))
                (map morph->list (all-values (morph-lu '((1 2) (3 4))))))
  (assert-close '(((-0.6 -0.8) (-0.8 0.6)) ((-5 -2.2) (0 0.4)))
                (map morph->list (all-values (morph-qr '((3 1) (4 2))))))
  (assert-close '(5 3) (morph->list (morph-svdvals '((3 2 2) (2 3 -2)))))
  (assert-close '(1 3) (morph->list (morph-eigvalsh '((2 -i) (+i 2)))))
  (assert-close '(+i -i) (morph->list (morph-eigvals '((0 -1) (1 0))))))

(test "a singular matrix has an LU factorization and the determinant 0"
  (for-each
   (lambda (n)
     (let ((a (morph-ones (list n n))))
       (define-values (p l u) (morph-lu a))
       (assert-near a (morph-matmul l u))
       (assert-equal 0.0 (morph->scalar (morph-det a)))
       (assert-equal '(0.0 -inf.0)
                     (map morph->scalar (all-values (morph-slogdet a))))))
   '(3 20)))

(test "a determinant overflows only if it is itself too large"
  (let ((a (morph-diag '(1e200 -1e200 1e-200 1e-200)))
        (huge (morph* 1e300 (morph-eye 3))))
    (assert-close -1 (morph->scalar (morph-det a)))
    (assert-equal +inf.0 (morph->scalar (morph-det huge)))
    (assert-close (list 1 (* 900 (log 10)))
                  (map morph->scalar (all-values (morph-slogdet huge))))))

(test "the determinant of no rows is 1"
  (assert-equal '(1.0 1.0) (morph->list (morph-det (morph-zeros '(2 0 0)))))
  (assert-equal '(1.0 0.0)
                (map morph->scalar
                     (all-values (morph-slogdet (morph-zeros '(0 0)))))))

(test "integers and bool give f64, and halves their own dtype"
  (for-each
   (match-lambda
     ((given real complex)
      (let ((a (morph-eye 2 #:dtype given)))
        (assert-equal (list real real real complex complex 's64 real real)
                      (map morph-dtype
                           (append (all-values (morph-svd a))
                                   (all-values (morph-eig a))
                                   (all-values (morph-lu a)))))
        (assert-equal '(1.0 1.0) (morph->list (morph-eigvalsh a))))))
   '((bool f64 c64) (u8 f64 c64) (s64 f64 c64) (f16 f16 c32) (bf16 bf16 c32))))

;;; Errors

(define routines
  (list morph-cholesky morph-lu morph-qr morph-svd morph-svdvals morph-eigh
        morph-eigvalsh morph-eig morph-eigvals morph-det morph-slogdet morph-inv
        morph-pinv morph-matrix-rank))

(define (compute routine a)
  (realize (all-values (routine a))))

(test "an infinity or a NaN is an error that names the call"
  (for-each
   (lambda (routine)
     (for-each
      (lambda (dtype bad)
        (let ((a (morph-set (morph-ones '(3 3) #:dtype dtype) bad 2 0)))
          (assert-error 'value (procedure-name routine) (compute routine a)
                        "infinite or NaN")))
      '(f64 f32 c32 c64 c64)
      '(+inf.0 +nan.0 0+inf.0i -inf.0 1.7e308+1.7e308i)))
   routines))

(test "a NaN is found anywhere in a large matrix"
  (for-each (match-lambda
              ((i j)
               (assert-error 'value 'morph-det
                             (compute morph-det
                                      (morph-set (morph-eye 601 #:dtype 'f32)
                                                 +nan.0 i j))
                             "NaN")))
            '((0 0) (600 600) (255 128) (256 127) (3 600))))

(test "the largest finite numbers are taken, and LAPACK prints nothing"
  (assert-equal
   '(0 "1.7e308")
   (all-values
    (run-guile
     '(begin
        (use-modules (morph) (srfi srfi-1))
        (for-each
         (lambda (n)
           (let ((a (morph-reshape (morph* 1.7e308
                                           (morph-sin (morph-iota (* n n))))
                                   (list n n))))
             (for-each (lambda (routine)
                         (catch 'morph-error
                           (lambda ()
                             (call-with-values (lambda () (routine a))
                               (lambda results (realize results))))
                           list))
                       (list morph-svd morph-eigh morph-eig morph-qr morph-inv
                             morph-cholesky (lambda (a) (morph-lstsq a a))))))
         '(3 40))
        (display (morph-ref (morph-svdvals '((1.7e308))) 0)))))))

(test "an error names the first matrix of the batch that fails"
  (let ((eyes (morph-broadcast-to (morph-eye 2) '(50 400 2 2))))
    (assert-error 'value 'morph-cholesky
                  (compute morph-cholesky
                           (morph-set eyes -1 (slice 31 #f) (slice 7 #f) 1 1))
                  "matrix (31 7) of the batch is not positive definite"))
  (assert-error 'value 'morph-cholesky
                (compute morph-cholesky
                         (morph-set (morph-broadcast-to (morph-eye 600)
                                                        '(3 600 600))
                                    0 2 599 599))
                "matrix (2) of the batch"))

(test "a pivot that overflows is not taken for a positive one"
  (assert-error 'value 'morph-cholesky
                (compute morph-cholesky '((1e-300 0 0) (0 1 0) (1e300 0 1)))
                "the matrix is not positive definite"))

(test "a vector, or a matrix that must be square and is not, is an error"
  (assert-error 'shape 'morph-svd (morph-svd '(1 2)) "two axes")
  (for-each (lambda (routine)
              (assert-error 'shape (procedure-name routine) (routine '((1 2)))
                            "square"))
            (list morph-cholesky morph-eigh morph-eigvalsh morph-eig
                  morph-eigvals morph-det morph-slogdet morph-inv)))

(test "what passes LAPACK's integers is refused before it is allocated"
  (for-each (lambda (routine shape)
              (assert-error 'shape (procedure-name routine)
                            (compute routine
                                     (morph-broadcast-to (morph 1.0) shape))
                            "too large for LAPACK"))
            (list morph-det morph-svdvals morph-svd morph-eigh)
            '((50000 50000) (3000000000 1) (24000 24000) (33000 33000))))
