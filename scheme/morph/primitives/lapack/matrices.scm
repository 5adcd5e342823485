;;; The algebra of matrices that the lapack primitive's rules are written in.
;;; Matrices are the last two axes.  Operands have one batch and one dtype.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives lapack matrices)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives contract)
  #:use-module (morph primitives lapack)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives lines)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (row-axis column-axis height width
            adjoint hermitian-part imaginary-part product
            as-row as-column for-each-matrix
            on-diagonal diagonal lower upper strictly-lower strictly-upper
            identity-like top-left
            solve solve-lower divide-by-upper))

(define (row-axis a) (- (rank-of a) 2))
(define (column-axis a) (- (rank-of a) 1))
(define (height a) (extent-of a (row-axis a)))
(define (width a) (extent-of a (column-axis a)))

(define (adjoint a)
  (conjugate (transposed a)))

(define (hermitian-part a)
  (multiply (add a (adjoint a)) 1/2))

(define (imaginary-part x)
  "Return X less its real part."
  (multiply (subtract x (conjugate x)) 1/2))

(define (product . factors)
  "Return the matrix product of FACTORS, multiplied from the right."
  (reduce-right (lambda (a b)
                  (let ((batch (iota (row-axis a))))
                    (make-contract a b (dtype-of a)
                                   `((,(column-axis a)) (,(row-axis b)))
                                   (list batch batch))))
                #f factors))

;;; Vectors and numbers, one for each matrix, that broadcast with the matrices

(define (as-row v)
  (restore-axes v (list (1- (rank-of v)))))

(define (as-column v)
  (restore-axes v (list (rank-of v))))

(define (for-each-matrix x)
  (as-column (as-column x)))

;;; Parts

(define (positions comparison a)
  "Return the mask of where A's row number has COMPARISON with its column's."
  (elementwise comparison (as-column (make-iota (height a)))
               (make-iota (width a))))

(define (on-diagonal a) (positions 'equal a))
(define (lower a) (where (positions 'less a) 0 a))
(define (upper a) (where (positions 'less-equal a) a 0))
(define (strictly-lower a) (where (positions 'less-equal a) 0 a))
(define (strictly-upper a) (where (positions 'less a) a 0))

(define (diagonal a)
  "Return the vectors on the diagonals of the square A."
  (make-view a (shape-select (shape-of a) (iota (column-axis a)))
             `(,@(identity-walks (iota (row-axis a)))
               ((,(row-axis a) . 1) (,(column-axis a) . 1)))
             (make-list (rank-of a) 0)))

(define (identity-like a)
  (broadcast (cast (on-diagonal a) (dtype-of a)) (shape-of a)))

(define (top-left a)
  "Return the largest square at the top left of A."
  (let ((size (min (height a) (width a))))
    (line-part (line-part a (row-axis a) 0 size) (column-axis a) 0 size)))

;;; Solving

(define (solve a b)
  (car (make-lapack (list a b) '(solve))))

(define (solve-lower l b)
  (car (make-lapack (list l b) '(solve-triangular))))

(define (divide-by-upper b u)
  "Return B times the inverse of the upper triangle of U."
  (transposed (solve-lower (transposed u) (transposed b))))
