;;; Public procedures: the norms of vectors and matrices.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops linalg norms)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops elementwise)
  #:use-module (morph ops linalg factorizations)
  #:use-module (morph ops linalg matrices)
  #:use-module (morph ops reductions)
  #:use-module (morph ops reductions common)
  #:use-module ((morph primitives alias) #:select (stop-gradient))
  #:use-module (morph primitives empty)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:export (morph-norm))

(define (euclidean-norm x axes)
  (root-of-parts (lambda (x) (reduce-dividing 'rms x axes 1)) x))

(define (extreme sizes axis ord)
  "Return the greatest of SIZES along AXIS, or for a negative ORD the least."
  (if (positive? ord)
      (reduce-from 0 'max sizes (list axis))
      (morph-min sizes #:axis axis)))

(define (power-norm sizes axis ord)
  (define (plain sizes)
    (let* ((total (morph-sum (morph-pow sizes ord) #:axis axis))
           (root (morph-pow total (/ 1 ord))))
      ;; A root has no slope at 0.
      (if (positive? ord) (morph-where (morph= total 0) 0 root) root)))
  ;; Small powers stay in range.  Others are taken of ratios up to 1.
  (if-zero (if (<= -1/2 ord 1) 0 (size-of sizes))
      (plain sizes)
      (let* ((unit (stop-gradient (extreme sizes axis ord)))
             (unit (morph-where (morph-or (morph= unit 0) (morph-isinf unit))
                                1 unit)))
        (morph* (plain (morph/ sizes (restore-axes unit (list axis)))) unit))))

(define (vector-norm x axis ord)
  (unless (and (real? ord) (not (nan? ord)))
    (raise-morph-error
     'value "the order of a vector's norm is a real number, not ~a" (brief ord)
     #:hint "the infinities are +inf.0 and -inf.0"))
  (let ((sizes (morph-abs x)))
    (cond ((= ord 2) (euclidean-norm x (list axis)))
          ((= ord 1) (morph-sum sizes #:axis axis))
          ((= ord 0)
           (cast (morph-count-nonzero x #:axis axis) (dtype-of sizes)))
          ((inf? ord) (extreme sizes axis ord))
          (else (power-norm sizes axis ord)))))

(define (matrix-norm x rows columns ord)
  (define (order-is? size)
    (and (real? ord) (= (abs ord) size)))
  (define (singular-values)
    (let ((axes (list rows columns)))
      (morph-svdvals (permute x (append (other-axes axes (rank-of x)) axes)))))
  (define (extreme-sum along across)
    (extreme (morph-sum (morph-abs x) #:axis along)
             (if (> across along) (1- across) across)
             ord))
  (cond ((eq? ord 'fro) (euclidean-norm x (list rows columns)))
        ((eq? ord 'nuc) (morph-sum (singular-values) #:axis -1))
        ((order-is? 2) (extreme (singular-values) (- (rank-of x) 2) ord))
        ((order-is? 1) (extreme-sum rows columns))
        ((order-is? +inf.0) (extreme-sum columns rows))
        (else (raise-morph-error
               'value "~a is not the order of a matrix norm" (brief ord)
               #:hint "the orders are fro nuc 1 -1 2 -2 +inf.0 -inf.0; \
give #:axis for the norms of rows or columns"))))

(define-operation (morph-norm x #:key ord axis keepdims?)
  "Return the norm of order @var{ord} of the vectors along one @var{axis} of
@var{x}, or of the matrices in two; by default, of all of it.  The default order
is the root of the sum of squares.  A vector's may be any real number, and a
matrix's @code{fro}, @code{nuc}, or 1, 2 or infinity with either sign."
  (make-plain! ord)
  (let* ((given (->morphism x))
         (x (->working given))
         (axes (reduced-axes x axis))
         (norm (match (and ord axes)
                 (#f (euclidean-norm x axes))
                 ((axis) (vector-norm x axis ord))
                 ((rows columns) (matrix-norm x rows columns ord))
                 (_ (raise-morph-error
                     'shape "a norm with #:ord is over one axis or two, \
not ~a of the shape ~a" (length axes) (shape-list x)
                     #:hint "give #:axis, or use morph-flatten")))))
    (round-like (if keepdims? (restore-axes norm axes) norm) (dtype-of given))))
