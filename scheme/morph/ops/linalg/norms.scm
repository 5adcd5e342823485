;;; Public procedures: the norms of vectors and matrices.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops linalg norms)
  #:use-module (ice-9 match)
  #:use-module (morph core coerce)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core shapes)
  #:use-module (morph ops elementwise)
  #:use-module (morph ops linalg factorizations)
  #:use-module (morph ops reductions)
  #:use-module (morph ops support axes)
  #:use-module (morph ops support matrices)
  #:use-module (morph ops support reduce)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:export (morph-norm))

(define (root-of sum root)
  "Return the ROOT of SUM.  The root is not taken of a zero, where its slope is
infinite and would turn a gradient to NaN."
  (let ((zero (morph= sum 0)))
    (morph-where zero 0 (root (morph-where zero 1 sum)))))

(define (euclidean-norm x axes)
  (root-of (morph-sum (squared-magnitude x) #:axis axes) morph-sqrt))

(define (extreme sizes axis ord)
  "Return the greatest of SIZES along AXIS, or for a negative ORD the least."
  (if (positive? ord)
      (reduce-from 0 'max sizes (list axis))
      (morph-min sizes #:axis axis)))

(define (vector-norm x axis ord)
  (define (sum terms) (morph-sum terms #:axis axis))
  (unless (and (real? ord) (not (nan? ord)))
    (raise-morph-error
     'value "the order of a vector's norm is a real number, not ~a" (brief ord)
     #:hint "the infinities are +inf.0 and -inf.0"))
  (let ((sizes (morph-abs x)))
    (cond ((= ord 2) (euclidean-norm x axis))
          ((= ord 1) (sum sizes))
          ((= ord 0)
           (cast (morph-count-nonzero x #:axis axis) (dtype-of sizes)))
          ((inf? ord) (extreme sizes axis ord))
          (else (let ((total (sum (morph-pow sizes ord)))
                      (root (lambda (total) (morph-pow total (/ 1 ord)))))
                  (if (positive? ord) (root-of total root) (root total)))))))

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
    (round-like (if keepdims? (keep-axes norm x axes) norm) (dtype-of given))))
