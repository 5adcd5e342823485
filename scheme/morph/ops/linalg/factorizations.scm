;;; Public procedures: factorizations of matrices, spectra and determinants.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops linalg factorizations)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops assembly)
  #:use-module (morph ops elementwise)
  #:use-module (morph ops linalg matrices)
  #:use-module ((morph primitives view) #:select (transposed))
  #:use-module (srfi srfi-1)
  #:export (morph-cholesky
            morph-lu
            morph-qr
            morph-svd
            morph-svdvals
            morph-eigh
            morph-eigvalsh
            morph-eig
            morph-eigvals
            morph-det
            morph-slogdet))

(define-operation (morph-cholesky a #:key upper?)
  "Return the lower triangular matrix whose product with its own adjoint is the
positive definite @var{a}, or with @var{upper?} that adjoint.  Only the same
triangle of @var{a} is read."
  (let ((orient (if upper? transposed identity)))
    (orient (first (call-lapack-on (orient (->square-matrices a)) 'cholesky)))))

(define-operation (morph-lu a)
  "Return three values: the s64 row numbers @var{p}, a lower triangular @var{l}
with ones on its diagonal, and an upper triangular @var{u}.  Rows @var{p} of
@var{a}, which may be singular, equal the product of @var{l} and @var{u}."
  (match (call-lapack-on (->matrices a) 'lu)
    ((both order)
     (let* ((least (min (rows-of both) (columns-of both)))
            (left (narrow both (- (rank-of both) 1) 0 least)))
       (values order
               (morph+ (morph-tril left -1) (identity-like left))
               (morph-triu (narrow both (- (rank-of both) 2) 0 least)))))))

(define-operation (morph-qr a #:key complete?)
  "Return two values whose product is @var{a}: @var{q}, with orthonormal
columns, and the upper triangular @var{r}.  With @var{complete?}, @var{q} is
square even if @var{a} is tall."
  (apply values (call-lapack-on (->matrices a) 'qr (and complete? 'full))))

(define-operation (morph-svd a #:key full?)
  "Return three values: @var{u}, with orthonormal columns, the singular values
@var{s}, descending, and @var{vh}, with orthonormal rows.  @var{a} is @var{u},
its columns scaled by @var{s}, times @var{vh}.  With @var{full?}, both are
square."
  (match (call-lapack-on (->matrices a) 'svd 'vectors (and full? 'full))
    ((s u vh) (values u s vh))))

(define-operation (morph-svdvals a)
  "Return the singular values of @var{a}, descending."
  (first (call-lapack-on (->matrices a) 'svd)))

(define-operation (morph-eigh a)
  "Return two values: the real eigenvalues of the symmetric or Hermitian
@var{a}, ascending, and a matrix whose columns are their orthonormal
eigenvectors.  Only the lower triangle of @var{a} is read."
  (apply values (call-lapack-on (->square-matrices a) 'eigh 'vectors)))

(define-operation (morph-eigvalsh a)
  "Return the eigenvalues that @code{morph-eigh} does, without the vectors."
  (first (call-lapack-on (->square-matrices a) 'eigh)))

(define-operation (morph-eig a)
  "Return two values, both complex: the eigenvalues of the square @var{a}, in no
order, and a matrix whose columns are their eigenvectors, of length 1."
  (apply values (call-lapack-on (->square-matrices a) 'eig 'vectors)))

(define-operation (morph-eigvals a)
  "Return the complex eigenvalues of the square @var{a}, in no order."
  (first (call-lapack-on (->square-matrices a) 'eig)))

(define-operation (morph-det a)
  "Return the determinant of the square @var{a}."
  (first (call-lapack-on (->square-matrices a) 'determinant)))

(define-operation (morph-slogdet a)
  "Return two values: the sign of the determinant of @var{a}, and the logarithm
of its magnitude.  For a singular matrix they are 0 and minus infinity."
  (apply values (call-lapack-on (->square-matrices a) 'determinant 'log)))
