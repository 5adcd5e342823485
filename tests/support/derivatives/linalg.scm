;;; The table of derivatives: linear algebra.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives linalg)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define (adjoint a)
  (morph-conj (morph-swap-axes a -1 -2)))

(define (hermitian a)
  (morph+ a (adjoint a)))

(define (dominant a)
  "Return A, made well conditioned by a large diagonal with distinct entries."
  (let ((rows (vector-ref (morph-shape a) (- (morph-rank a) 2)))
        (columns (vector-ref (morph-shape a) (1- (morph-rank a)))))
    (realize (morph+ (morph/ a 4)
                     (morph* (morph-eye rows columns)
                             (morph+ (morph-iota columns) 2))))))

(define (outer-products u vh)
  "Return each column of U times its row of VH, in which their phases cancel."
  (morph* (morph-unsqueeze u -1) (morph-unsqueeze vh -3)))

(define (eigenspaces decompose a)
  (define-values (w v) (decompose a))
  (list w (outer-products v (adjoint v))))

(define (singular-spaces a)
  (define-values (u s vh) (morph-svd a))
  (list s (outer-products u vh)))

(define-syntax-rule (rows-of-each names procedure argument ...)
  (list (row names procedure argument) ...))

(define rows
  (append
   (rows-of-each morph-cholesky (lambda (a) (morph-cholesky (hermitian a)))
                 (dominant (reals 2 3 3)) (dominant (complexes 3 3)))
   (rows-of-each morph-lu morph-lu
                 (reals 2 3 3) (complexes 4 2) (reals 2 4))
   (rows-of-each morph-qr morph-qr
                 (dominant (reals 2 2 2)) (complexes 4 3) (complexes 2 3))
   (rows-of-each morph-svd singular-spaces
                 (dominant (reals 2 2 2)) (dominant (complexes 4 3))
                 (dominant (complexes 2 3)))
   (rows-of-each morph-eigh (lambda (a) (eigenspaces morph-eigh (hermitian a)))
                 (dominant (reals 2 2 2)) (dominant (complexes 3 3)))
   (rows-of-each morph-eig (lambda (a) (eigenspaces morph-eig a))
                 (dominant (complexes 3 3)))
   (rows-of-each morph-det morph-det
                 (reals 2 3 3) (complexes 2 2) (morph-eye 3)
                 (morph '((0.0 1.0 2.0) (0.0 0.0 3.0) (0.0 0.0 0.0))))
   (rows-of-each morph-slogdet morph-slogdet (reals 2 3 3) (complexes 2 2))
   (rows-of-each morph-pinv morph-pinv
                 (reals 2 3 2) (complexes 2 3) (morph-eye 3 2))
   (list
    (row morph-cholesky (lambda (a) (morph-cholesky (hermitian a) #:upper? #t))
         (dominant (complexes 2 2)))
    (row morph-svdvals morph-svdvals (complexes 2 3))
    (row morph-eigvalsh (lambda (a) (morph-eigvalsh (hermitian a)))
         (complexes 3 3))
    (row morph-eigvals morph-eigvals
         (morph+ (morph/ (reals 2 2) 4) '((0 2) (-2 0))))
    (row morph-solve morph-solve (dominant (reals 3 3)) (reals 2 3 2))
    (row morph-solve morph-solve (dominant (complexes 2 3 3)) (complexes 3))
    (row morph-solve-triangular
         (lambda (a b)
           (list (morph-solve-triangular a b)
                 (morph-solve-triangular a b #:upper? #t #:unit-diagonal? #t)
                 (morph-solve-triangular a b #:adjoint? #t)))
         (dominant (complexes 3 3)) (complexes 3 2))
    (row morph-inv morph-inv (dominant (reals 2 2 2)))
    (row morph-lstsq morph-lstsq (complexes 4 2) (complexes 4 2))
    (row morph-lstsq morph-lstsq (reals 2 3) (reals 2))
    (row morph-pinv
         (lambda (u v) (morph-pinv (morph-matmul u v) #:rcond 1e-4))
         (dominant (reals 4 2)) (dominant (reals 2 3)))
    (row morph-matrix-rank morph-matrix-rank (reals 2 3))
    (row morph-trace morph-trace (reals 2 3 3))
    (row morph-matrix-power
         (lambda (a) (list (morph-matrix-power a 3) (morph-matrix-power a -2)))
         (dominant (reals 2 2)))
    (row morph-kron morph-kron (reals 2 2) (reals 1 3))
    (row morph-vecdot morph-vecdot (complexes 2 3) (complexes 3))
    (row morph-tensordot morph-tensordot (reals 2 2 3) (reals 2 3))
    (row morph-cross morph-cross (reals 2 3) (reals 3))
    (row morph-norm
         (lambda (x)
           (map (lambda (ord) (morph-norm x #:ord ord #:axis 1))
                '(1 2 3 +inf.0)))
         (complexes 2 3))
    (row morph-norm
         (lambda (x)
           (map (lambda (ord) (morph-norm x #:ord ord)) '(fro nuc 1 2 -2)))
         (reals 2 3)))))

(define exceptions '())
