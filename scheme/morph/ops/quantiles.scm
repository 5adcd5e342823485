;;; Public procedures: medians and quantiles.  Only the ranks from the lowest
;;; wanted to the highest are sorted, so one quantile takes linear time.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops quantiles)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph weak)
  #:use-module (morph ops arguments axes)
  #:use-module ((morph ops arguments fill) #:select (filled-beside))
  #:use-module (morph ops conversion)
  #:use-module (morph ops gather)
  #:use-module (morph ops reductions common)
  #:use-module (morph ops views)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives check)
  #:use-module (morph primitives empty)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives sort)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (morph-median
            morph-nanmedian
            morph-quantile
            morph-nanquantile))

(define (order-statistic x axis keepdims? leading dtype statistic)
  "Return STATISTIC of X over a user's AXIS, in DTYPE, with the list of extents
LEADING as its first axes.  STATISTIC gets a matrix with a row for each sample,
and returns one with a row of results for each.  An empty sample gives NaN."
  (let* ((rank (rank-of x))
         (axes (reduced-axes x axis))
         (others (other-axes axes rank))
         (count (reduced-count x axes))
         (shape (->shape
                 (append leading
                         (filter-map (lambda (axis extent)
                                       (if (memv axis axes)
                                           (and keepdims? 1)
                                           extent))
                                     (iota rank) (shape-list x))))))
    (if-zero (* count (shape-size shape))
        (filled-beside x +nan.0 dtype shape)
        (let* ((rows (quotient (size-of x) count))
               (samples (reshape (permute x (append others (sort axes <)))
                                 (vector rows count))))
          (reshape (permute (cast (statistic samples) dtype) '(1 0)) shape)))))

(define (unless-nan samples results)
  "Return RESULTS, but NaN in the rows whose SAMPLES have one."
  (if (dtype-inexact? (dtype-of samples))
      (where (restore-axes (make-reduce 'max (elementwise 'isnan samples) '(1))
                           '(1))
             +nan.0 results)
      results))

(define (ranks-without-nan samples dtype)
  "Return the column of the rows' last ranks that are not NaN, in f64; and the
procedure from f64 ranks to the elements, in DTYPE.  A row of NaN has only NaN."
  (let ((sorted (make-sort samples 'elements))
        (counts (make-reduce 'sum (cast (same samples samples) 's64) '(1))))
    (values (restore-axes (subtract (cast counts 'f64) 1) '(1))
            (lambda (ranks)
              (cast (morph-take-along sorted (cast ranks 's64)
                                      #:out-of-range 'clamp)
                    dtype)))))

(define-operation (morph-median x #:key axis keepdims?)
  "Return the middle element of @var{x} in order, or the mean of the middle two,
over @var{axis}: an integer, a list, or by default all axes.  The median of
elements that include NaN, or of none, is NaN."
  (let* ((x (->morphism x))
         (dtype (inexact-dtype (dtype-of x))))
    (order-statistic
     x axis keepdims? '() dtype
     (lambda (samples)
       (let* ((count (extent-of samples 1))
              (start (quotient (1- count) 2))
              (last (- (quotient count 2) start))
              (middle (cast (make-sort samples 'elements #:start start
                                       #:count (1+ last))
                            (compute-dtype dtype))))
         (unless-nan samples
                     (if (eqv? last 0)
                         middle
                         (midpoint (narrow middle 1 0 1)
                                   (narrow middle 1 last 1)))))))))

(define-operation (morph-nanmedian x #:key axis keepdims?)
  "Like @code{morph-median}, for the elements that are not NaN."
  (let* ((x (widened (->morphism x)))
         (dtype (inexact-dtype (dtype-of x))))
    (order-statistic
     x axis keepdims? '() dtype
     (lambda (samples)
       (define-values (last at)
         (ranks-without-nan samples (compute-dtype dtype)))
       (let ((middle (multiply last 1/2)))
         (midpoint (at (elementwise 'floor middle))
                   (at (elementwise 'ceiling middle))))))))

(define (interpolate a b fraction)
  "Return the points that lie the f64 FRACTION of the way from A to B."
  (define (weighted weight x)
    (multiply (cast weight (dtype-of x)) x))
  (let ((gap (subtract b a))
        (remaining (subtract 1 fraction)))
    (where (elementwise 'isfinite gap)
           ;; Going from the nearer end keeps the result between the two.
           (where (less fraction remaining)
                  (add a (weighted fraction gap))
                  (subtract b (weighted remaining gap)))
           (add (weighted remaining a) (weighted fraction b)))))

(define (at-position at position)
  "Return the value at the f64 POSITION among the elements that AT gives."
  (let ((below (elementwise 'floor position))
        (above (elementwise 'ceiling position)))
    ;; At a whole position both neighbours are one element, so any fraction will
    ;; do; but 0 times an infinite one would be NaN.
    (interpolate (at below) (at above)
                 (where (same below above) 1/2 (subtract position below)))))

(define (row-quantiles samples q least greatest dtype)
  "Return, in DTYPE, the quantiles of each row of SAMPLES at the f64 vector Q,
whose elements are from LEAST to GREATEST."
  (let* ((last-rank (1- (extent-of samples 1)))
         ;; Rows of a run-time length are sorted whole.
         (bound (lambda (round fraction whole)
                  (if (size? last-rank)
                      whole
                      (inexact->exact (round (* fraction last-rank))))))
         (start (bound floor least 0))
         (end (1+ (bound ceiling greatest last-rank)))
         (sorted (make-sort samples 'elements #:start start
                            #:count (- end start))))
    (define (at rank)
      (cast (morph-take sorted (add (- start) (cast rank 's64))
                        #:axis 1 #:out-of-range 'clamp)
            dtype))
    (unless-nan samples (at-position at (multiply last-rank q)))))

(define (row-quantiles-without-nan samples q least greatest dtype)
  (define-values (last at) (ranks-without-nan (widened samples) dtype))
  (at-position at (multiply last q)))

(define (check-probability q)
  (unless (and (real? q) (<= 0 q 1))
    (raise-morph-error 'value "a quantile is a number from 0 to 1, not ~a"
                       (brief q)
                       #:hint (and (real? q) (< 1 q 101)
                                   "divide a percentage by 100")))
  (exact->inexact q))

(define (->probabilities q)
  "Return a user's Q as a checked f64 vector, and bounds on its elements."
  (cond
   ((scalar? q)
    (let ((q (check-probability q)))
      (values (reshape (cast q 'f64) #(1)) q q)))
   ((zero? (size-of q)) (values (cast (morph-flatten q) 'f64) 1 0))
   ((and (concrete? q) (not (variable-array? q)))
    (let ((qs (map check-probability (morph->list (morph-flatten q)))))
      (values (cast (morph-flatten q) 'f64) (fold min 1 qs) (fold max 0 qs))))
   (else
    (let* ((q (cast (morph-flatten q) 'f64))
           (valid (elementwise 'and (elementwise 'less-equal 0 q)
                               (elementwise 'less-equal 0 (subtract 1 q)))))
      (values (make-check q (make-reduce 'min valid '(0))
                          'value "a quantile is a number from 0 to 1")
              0 1)))))

(define (quantiles of-rows x q axis keepdims?)
  (let* ((x (->morphism x))
         (q (->operand q))
         (own (inexact-dtype (dtype-of x)))
         (dtype (if (scalar? (promoted-as q))
                    own
                    (promote-dtypes own (dtype-of q)))))
    (when (dtype-complex? dtype)
      (raise-morph-error 'dtype "quantiles are not defined on ~a" dtype
                         #:hint "take morph-real or morph-abs first"))
    (call-with-values (lambda () (->probabilities q))
      (lambda (probabilities least greatest)
        (order-statistic x axis keepdims? (if (scalar? q) '() (shape-list q))
                         dtype
                         (lambda (samples)
                           (of-rows samples probabilities least greatest
                                    (compute-dtype dtype))))))))

(define-operation (morph-quantile x q #:key axis keepdims?)
  "Return the value below which the fraction @var{q} of the elements of @var{x}
lie, interpolated linearly, over @var{axis} as in @code{morph-median}.  If
@var{q} is an array, its axes come first in the result."
  (quantiles row-quantiles x q axis keepdims?))

(define-operation (morph-nanquantile x q #:key axis keepdims?)
  "Like @code{morph-quantile}, for the elements that are not NaN."
  (quantiles row-quantiles-without-nan x q axis keepdims?))
