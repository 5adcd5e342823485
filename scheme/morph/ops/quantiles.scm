;;; Public procedures: medians and quantiles.  Only the ranks from the lowest
;;; wanted to the highest are sorted, so one quantile takes linear time.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops quantiles)
  #:use-module (morph core coerce)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core shapes)
  #:use-module (morph ops assembly)
  #:use-module (morph ops conversion)
  #:use-module (morph ops support axes)
  #:use-module (morph ops views)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives sort)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (morph-median
            morph-quantile))

(define (scalar name . operands)
  (apply make-map (scalar-op name) operands))

(define (order-statistic x axis keepdims? leading dtype statistic)
  "Return STATISTIC of X over a user's AXIS, in DTYPE, with the list of extents
LEADING as its first axes.  STATISTIC gets a matrix with a row for each sample,
and returns one with a row of results for each.  A sample that is empty, or has
a NaN, gives NaN."
  (let* ((rank (rank-of x))
         (axes (if axis (->axes axis rank) (iota rank)))
         (others (other-axes axes rank))
         (count (shape-size (shape-select (shape-of x) axes)))
         (shape (->shape
                 (append leading
                         (filter-map (lambda (axis extent)
                                       (if (memv axis axes)
                                           (and keepdims? 1)
                                           extent))
                                     (iota rank) (shape-list x)))))
         (nan (cast +nan.0 dtype)))
    (if (or (zero? count) (zero? (shape-size shape)))
        (broadcast nan shape)
        (let* ((rows (quotient (size-of x) count))
               (samples (reshape (permute x (append others (sort axes <)))
                                 (vector rows count)))
               (results (permute (cast (statistic samples) dtype) '(1 0))))
          (reshape (if (dtype-inexact? (dtype-of x))
                       (scalar 'where
                               (make-reduce 'max (scalar 'isnan samples) '(1))
                               nan results)
                       results)
                   shape)))))

(define (neighbours samples positions dtype)
  "Return, in DTYPE, the elements of each row of SAMPLES whose ranks are the
list of POSITIONS rounded down; and those for the same rounded up."
  (define (ranks round)
    (map (lambda (position) (inexact->exact (round position))) positions))
  (let* ((start (reduce min 0 (ranks floor)))
         (end (1+ (reduce max 0 (ranks ceiling))))
         (sorted (make-sort samples 'elements #:start start
                            #:count (- end start))))
    (define (pick ranks)
      (cast (morph-concat (map (lambda (rank)
                                 (narrow sorted 1 (- rank start) 1))
                               ranks)
                          1)
            dtype))
    (values (pick (ranks floor)) (pick (ranks ceiling)))))

(define (midpoint a b)
  (let ((sum (scalar 'add a b))
        (half (lambda (x) (scalar 'multiply x (cast 1/2 (dtype-of x))))))
    (scalar 'where (scalar 'isfinite sum)
            (half sum)
            (scalar 'add (half a) (half b)))))

(define-operation (morph-median x #:key axis keepdims?)
  "Return the middle element of @var{x} in order, or the mean of the middle two,
over @var{axis}: an integer, a list, or by default all axes.  The median of
elements that include NaN, or of none, is NaN."
  (let* ((x (->morphism x))
         (dtype (inexact-dtype (dtype-of x))))
    (order-statistic
     x axis keepdims? '() dtype
     (lambda (samples)
       (let ((middle (/ (1- (extent-of samples 1)) 2)))
         (call-with-values
             (lambda ()
               (neighbours samples (list middle) (compute-dtype dtype)))
           (lambda (a b) (if (integer? middle) a (midpoint a b)))))))))

(define (interpolate a b fractions)
  "Return the points that lie the list of FRACTIONS of the way from A to B."
  (define (weights procedure dtype)
    (morph (map procedure fractions) #:dtype dtype))
  (let* ((dtype (dtype-of a))
         (gap (scalar 'subtract b a)))
    (scalar 'where (scalar 'isfinite gap)
            ;; Going from the nearer end keeps the result between the two.
            (scalar 'add
                    (scalar 'where (weights (lambda (t) (< t 1/2)) 'bool) a b)
                    (scalar 'multiply gap
                            (weights (lambda (t) (if (< t 1/2) t (- t 1)))
                                     dtype)))
            (scalar 'add
                    (scalar 'multiply a (weights (lambda (t) (- 1 t)) dtype))
                    (scalar 'multiply b (weights identity dtype))))))

(define (fraction-of position)
  ;; At a whole position both neighbours are one element, so any fraction will
  ;; do; but 0 times an infinite one would be NaN.
  (if (integer? position) 1/2 (- position (floor position))))

(define (check-probability q)
  (unless (and (real? q) (<= 0 q 1))
    (raise-morph-error 'value "a quantile is a number from 0 to 1, not ~a"
                       (brief q)
                       #:hint (and (real? q) (< 1 q 101)
                                   "divide a percentage by 100")))
  q)

(define-operation (morph-quantile x q #:key axis keepdims?)
  "Return the value below which the fraction @var{q} of the elements of @var{x}
lie, interpolated linearly, over @var{axis} as in @code{morph-median}.  If
@var{q} is an array, its axes come first in the result."
  (let* ((x (->morphism x))
         (q (->operand q))
         (qs (map check-probability
                  (if (scalar? q) (list q) (morph->list (morph-flatten q)))))
         (own (inexact-dtype (dtype-of x)))
         (dtype (if (scalar? q) own (promote-dtypes own (dtype-of q)))))
    (when (dtype-complex? dtype)
      (raise-morph-error 'dtype "quantiles are not defined on ~a" dtype
                         #:hint "take morph-real or morph-abs first"))
    (order-statistic
     x axis keepdims? (if (scalar? q) '() (shape-list q)) dtype
     (lambda (samples)
       (let ((positions (map (lambda (q) (* q (1- (extent-of samples 1)))) qs)))
         (call-with-values
             (lambda () (neighbours samples positions (compute-dtype dtype)))
           (lambda (a b) (interpolate a b (map fraction-of positions)))))))))
