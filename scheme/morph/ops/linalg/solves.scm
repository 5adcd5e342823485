;;; Public procedures: systems of equations, least squares, inverses and rank.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops linalg solves)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops contractions)
  #:use-module (morph ops elementwise)
  #:use-module (morph ops linalg factorizations)
  #:use-module (morph ops linalg matrices)
  #:use-module (morph ops reductions)
  #:use-module (morph ops views)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:autoload (morph primitives lapack inverses) (as-pseudo-inverse)
  #:export (morph-solve
            morph-solve-triangular
            morph-lstsq
            morph-inv
            morph-pinv
            morph-matrix-rank))

;;; Right-hand sides

(define (->columns a b)
  "Return B as matrices with as many rows as those of A.  A vector is a column."
  (let ((columns (if (= (rank-of b) 1) (morph-unsqueeze b 1) b)))
    (unless (and (>= (rank-of columns) 2) (= (rows-of columns) (rows-of a)))
      (raise-morph-error
       'shape "the matrix ~a has ~a rows, but the right-hand side's shape is ~a"
       (shape-list a) (rows-of a) (shape-list b)
       #:hint (and (> (rank-of b) 1)
                   (= (columns-of b) (rows-of a))
                   "for a batch of vectors, give (morph-unsqueeze b -1)")))
    columns))

(define (like-sides x b)
  "Return X, which has a last axis for the columns of B, without it if B is a
vector."
  (if (= (rank-of b) 1) (morph-squeeze x -1) x))

(define (common-batch a b)
  (vector->list (broadcast-shapes (list->vector (batch-of a))
                                  (list->vector (batch-of b)))))

(define (with-batch batch x)
  (morph-broadcast-to x (append batch (list (rows-of x) (columns-of x)))))

(define (broadcast-batches a b)
  (let ((batch (common-batch a b)))
    (list (with-batch batch a) (with-batch batch b))))

(define (solve-square a b . params)
  "Return the solution for a user's B by the routine that PARAMS describe."
  (define (solve a b)
    (first (apply call-lapack (broadcast-batches a b) params)))
  (define (solve-side-by-side a b)
    (let* ((columns (morph-move-axis b -2 0))
           (n (rows-of a))
           (x (solve a (reshape columns (vector n (/ (size-of b) n))))))
      (morph-move-axis (reshape x (shape-of columns)) 0 -2)))
  (let* ((b (->morphism b))
         (dtype (result-dtype (list a b)))
         (a (->working (cast a dtype)))
         (columns (->working (cast (->columns a b) dtype))))
    ;; One matrix is factored once for a whole batch of right-hand sides.
    (round-like (like-sides (if (and (= (rank-of a) 2)
                                     (> (rank-of columns) 2)
                                     (known<= 1 (size-of columns))
                                     (known<= (size-of columns) #x7fffffff))
                                (solve-side-by-side a columns)
                                (solve a columns))
                            b)
                dtype)))

;;; Solving

(define-operation (morph-solve a b)
  "Return the @var{x} for which the square @var{a} times @var{x} is @var{b}: a
vector, or matrices whose batch broadcasts with that of @var{a}.  A singular
matrix is an error."
  (solve-square (->square-matrices a) b 'solve))

(define-operation (morph-solve-triangular a b
                                          #:key upper? adjoint? unit-diagonal?)
  "Like @code{morph-solve}, for the lower triangle of @var{a}, or with
@var{upper?} the upper.  With @var{adjoint?}, solve for that triangle's
adjoint.  With @var{unit-diagonal?}, the diagonal is taken to hold ones."
  (let ((a (->square-matrices a)))
    (solve-square (if adjoint? (adjoint a) a) b 'solve-triangular
                  (and (if adjoint? (not upper?) upper?) 'upper)
                  (and unit-diagonal? 'unit-diagonal))))

(define-operation (morph-inv a)
  "Return the inverse of the square @var{a}.  A singular matrix is an error."
  (let ((a (->square-matrices a)))
    (solve-square a (identity-like a) 'solve)))

(define-operation (morph-lstsq a b #:key rcond)
  "Return three values: the shortest @var{x} that brings @var{a} times @var{x}
nearest to @var{b}, the sum of the squared residuals for each column of @var{b},
and the rank of @var{a}.  Singular values up to @var{rcond} times the largest
count as zero.  By default, the scale of a column does not cost it its rank."
  (let* ((a (->matrices a))
         (b (->morphism b))
         (dtype (result-dtype (list a b)))
         (wide (promote-dtypes dtype 'f64))
         (a (cast a wide))
         (columns (cast (->columns a b) wide)))
    (match (call-lapack (broadcast-batches a columns) 'least-squares
                        (check-tolerance rcond "#:rcond"))
      ((x rank)
       (let ((misfit (morph- columns (morph-matmul a x))))
         (values (round-like (like-sides x b) dtype)
                 (round-like (like-sides (morph-sum (squared-magnitude misfit)
                                                    #:axis -2)
                                         b)
                             dtype)
                 rank))))))

;;; By singular values

(define (significant? s a rcond)
  "Return the mask of A's singular values S that are above RCOND times the
largest.  By default, that is what rounding errors could make of a zero."
  (let ((axis (1- (rank-of s)))
        (epsilon (expt 2.0 (if (eq? (dtype-of s) 'f32) -23 -52))))
    (morph> s (morph* (narrow s axis 0 (min 1 (extent-of s axis)))
                      (or rcond
                          (* epsilon (max (rows-of a) (columns-of a))))))))

(define-operation (morph-pinv a #:key rcond)
  "Return the Moore-Penrose pseudo-inverse of @var{a}.  Singular values up to
@var{rcond} times the largest count as zero; by default it is the precision of
the dtype times the greater extent."
  (let ((a (->matrices a)))
    (define-values (u s vh) (morph-svd (->working a)))
    (let* ((kept? (significant? s a (check-tolerance rcond "#:rcond")))
           ;; Dividing by infinity drops a row.
           (divisors (morph-unsqueeze (morph-where kept? s +inf.0) -1)))
      (round-like (as-pseudo-inverse
                   (morph-matmul (adjoint vh) (morph/ (adjoint u) divisors))
                   (->working a))
                  (dtype-of a)))))

(define-operation (morph-matrix-rank a #:key tol rcond)
  "Return the s64 count of the singular values of @var{a} that are above
@var{tol}, or else above @var{rcond} times the largest, as in @code{morph-pinv}.
A vector is one row."
  (when (and tol rcond)
    (raise-morph-error 'value "give #:tol or #:rcond, not both"))
  (let* ((a (->morphism a))
         (a (if (< (rank-of a) 2) (reshape a (vector 1 (size-of a))) a))
         (s (morph-svdvals (->working a))))
    (morph-sum (if tol
                   (morph> s (check-tolerance tol "#:tol"))
                   (significant? s a (check-tolerance rcond "#:rcond")))
               #:axis -1)))
