;;; Public procedures: polynomials, with the highest power first.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops polynomials)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module ((morph graph build) #:select (lazy-copy))
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops arguments fill)
  #:use-module ((morph ops control) #:select (morph-fold-map))
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops linalg solves) #:select (morph-lstsq))
  #:use-module ((morph ops realization) #:select (morph-check))
  #:use-module ((morph ops scans) #:select (morph-cumprod))
  #:use-module ((morph ops views) #:select (morph-unstack))
  #:use-module ((morph primitives arithmetic) #:select (restore-axes))
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (morph-polyfit
            morph-polyval))

;; Up to this many coefficients are written out, and so fuse into one pass.
(define few-coefficients 64)

(define-operation (morph-polyval coefficients x)
  "Return the values at @var{x} of the polynomial with @var{coefficients} along
their first axis, that of the highest power first."
  (let* ((p (->morphism coefficients))
         (count (extent-of p (->axis 0 (rank-of p))))
         (x (->operand x))
         (dtype (widened-dtype (result-dtype (list p x))))
         (wide (compute-dtype dtype))
         (p (cast p wide))
         (x (cast x wide))
         (shape (broadcast-shapes (vector-copy (shape-of p) 1) (shape-of x))))
    (define (horner coefficient sum)
      (morph+ (morph* sum x) coefficient))
    (define (in-a-loop)
      (define-values (sum outputs)
        (morph-fold-map (lambda (next sum) (values (horner next sum) '()))
                        (filled-beside x 0 wide shape) p))
      sum)
    (cast (if (and (number? count) (<= 1 count few-coefficients))
              (broadcast (lazy-copy (reduce horner #f (morph-unstack p))) shape)
              (in-a-loop))
          dtype)))

(define (check-points x y weights count)
  (unless (and (= (rank-of x) 1) (<= 1 (rank-of y) 2)
               (= (extent-of y 0) (size-of x))
               (or (not weights) (shape=? (shape-of weights) (shape-of x))))
    (raise-morph-error
     'shape "expected a vector of positions, with a height or a row of them~a \
for each, not the shapes ~a"
     (if weights ", and a weight" "")
     (map shape-list (filter identity (list x y weights)))))
  (when (< (size-of x) count)
    (raise-morph-error 'value "the degree ~a needs at least ~a points, not ~a"
                       (1- count) count (size-of x))))

(define-operation (morph-polyfit x y degree #:key weights)
  "Return the coefficients, highest power first, of the polynomial of
@var{degree} that comes nearest to the heights @var{y} at @var{x}, by least
squares.  Each column of a matrix @var{y} has its own.  The residuals are
multiplied by @var{weights}."
  (let ((x (->morphism x))
        (y (->morphism y))
        (weights (and weights (->morphism weights)))
        (count (1+ (check-integer degree "the degree" 0))))
    (define (weighted rows)
      (if weights
          (morph* rows (restore-axes weights (iota (1- (rank-of rows)) 1)))
          rows))
    (check-points x y weights count)
    (let ((powers (morph-cumprod
                   (broadcast (restore-axes
                               (cast x (promote-dtypes (dtype-of x) 'f64)) '(1))
                              (check-shape (vector (size-of x) count)))
                   #:reverse? #t #:exclusive? #t)))
      (define-values (coefficients squares rank)
        (morph-lstsq (weighted powers) (weighted y)))
      (morph-check coefficients (morph= rank count)
                   "the points do not determine a polynomial of this degree: \
lower it, or move the positions to around 0"))))
