;;; Public procedures: reductions along axes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops reductions)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph ops arguments axes)
  #:use-module ((morph ops arguments fill) #:select (->fill filled-beside))
  #:use-module (morph ops elementwise)
  #:use-module (morph ops reductions common)
  #:use-module (morph primitives alias)
  #:use-module (morph primitives empty)
  #:use-module (morph primitives map)
  #:use-module ((morph primitives place) #:select (beside))
  #:export (morph-reduce
            morph-sum
            morph-prod
            morph-mean
            morph-max
            morph-min
            morph-any
            morph-all
            morph-argmax
            morph-argmin
            morph-logsumexp
            morph-count-nonzero
            morph-nansum
            morph-nanmean
            morph-nanmax
            morph-nanmin
            morph-nanvar
            morph-nanstd
            morph-var
            morph-std
            morph-moments))

;;; Each reduction, of a morphism over a checked list of axes

(define (accumulate identity reducer x axes)
  (define (reduce x)
    (reduce-from identity reducer x axes))
  (case (dtype-kind (dtype-of x))
    ((bool signed) (reduce (cast x 's64)))
    ((unsigned) (reduce (cast x 'u64)))
    (else (call-in-floats x reduce))))

(define (sum-over x axes) (accumulate 0 'sum x axes))
(define (prod-over x axes) (accumulate 1 'prod x axes))

(define (in-dtype dtype over)
  "Return the reduction OVER, of elements and with totals of a user's DTYPE."
  (if dtype
      (lambda (x axes) (cast (over (morph-cast x dtype) axes) dtype))
      over))

(define (count-over x axes)
  (cast (reduced-count x axes) (real-dtype (dtype-of x))))

(define (mean-over x axes)
  (call-in-floats x (lambda (x)
                      (reduce-dividing 'mean x axes (count-over x axes)))))

(define (extreme reducer x axes)
  (let ((dtype (dtype-of x)))
    (if (null? axes)
        x
        (cast (reduce-elements reducer (cast x (compute-dtype dtype)) axes)
              dtype))))

(define (max-over x axes) (extreme 'max x axes))
(define (min-over x axes) (extreme 'min x axes))

(define (starting-from initial combine over)
  "Return the reduction OVER, in which a user's INITIAL takes part by COMBINE."
  (if initial
      (lambda (x axes)
        (let ((start (beside x (->fill initial (dtype-of x)
                                       (reduced-shape x axes)))))
          (if-zero (reduced-count x axes)
              start
              (cast (combine (over x axes) start) (dtype-of x)))))
      over))

(define (any-over x axes) (reduce-from #f 'max (cast x 'bool) axes))
(define (all-over x axes) (reduce-from #t 'min (cast x 'bool) axes))

(define (extreme-position reducer x axes)
  (let ((dtype (dtype-of x)))
    (if (null? axes)
        (filled-beside x 0 's64 (shape-of x))
        (reduce-elements
         reducer (cast x (if (eq? dtype 'bool) 'u8 (compute-dtype dtype)))
         axes))))

(define (argmax-over x axes) (extreme-position 'argmax x axes))
(define (argmin-over x axes) (extreme-position 'argmin x axes))

(define (logsumexp-over x axes)
  (call-in-floats
   x
   (lambda (x)
     ;; Taking out the maximum keeps exp in range, but an infinite one would
     ;; make NaN of itself.
     (let* ((peak (stop-gradient (reduce-from -inf.0 'max (morph-real x) axes)))
            (shift (morph-where (morph-isfinite peak) peak 0))
            (terms (morph-exp (morph- x (restore-axes shift axes)))))
       (if (dtype-complex? (dtype-of x))
           (morph+ (morph-log (sum-over terms axes)) shift)
           (morph-where (morph= peak +inf.0) peak
                        (morph+ (log-of-weights terms axes) shift)))))))

(define (count-nonzero-over x axes)
  (sum-over (cast x 'bool) axes))

(define (nansum-over x axes)
  (sum-over (if (dtype-inexact? (dtype-of x))
                (morph-where (morph-isnan x) 0 (widened x))
                x)
            axes))

(define (nanmean-over x axes)
  (call-in-floats
   x
   (lambda (x)
     (let ((missing (morph-isnan x)))
       (reduce-dividing 'mean (morph-where missing 0 x) axes
                        (cast (sum-over (morph-not missing) axes)
                              (real-dtype (dtype-of x))))))))

(define (nan-extreme over worst)
  "Return the extreme OVER, for which a NaN is WORST, unless all are NaN."
  (lambda (x axes)
    (if (dtype-inexact? (dtype-of x))
        (let* ((x (widened x))
               (missing (morph-isnan x)))
          (morph-where (all-over missing axes) +nan.0
                       (over (morph-where missing worst x) axes)))
        (over x axes))))

(define (variance x axes divisor)
  (define (of-reals x) (reduce-dividing 'variance x axes divisor))
  (if (dtype-complex? (dtype-of x))
      (morph+ (of-reals (morph-real x)) (of-reals (morph-imag x)))
      (of-reals x)))

(define (deviation x axes divisor)
  (root-of-parts (lambda (x) (reduce-dividing 'std x axes divisor)) x))

(define (spread-over spread ddof)
  "Return the reduction by SPREAD, which is variance or deviation."
  (lambda (x axes)
    (call-in-floats
     x
     (lambda (x)
       (let ((count (reduced-count x axes))
             (ddof (check-ddof ddof)))
         (spread x axes
                 (if (number? count)
                     (max 0 (- count ddof))
                     (morph-maximum 0 (morph- (count-over x axes) ddof)))))))))

(define (nan-spread-over spread ddof)
  (lambda (x axes)
    (call-in-floats
     x
     (lambda (x)
       (let* ((missing (morph-isnan x))
              (freedom (morph- (cast (sum-over (morph-not missing) axes)
                                     (real-dtype (dtype-of x)))
                               (check-ddof ddof)))
              ;; Elements at the mean add nothing to the squares.
              (filled (morph-where missing
                                   (restore-axes (nanmean-over x axes) axes)
                                   x)))
         (morph-where (morph> freedom 0)
                      (spread filled axes (morph-maximum freedom 0))
                      +nan.0))))))

;;; The public procedures

(define (apply-reduction over object axis keepdims?)
  "Return the reduction OVER, one of the above, of a user's arguments."
  (let* ((x ((if (or (eq? over all-over) (eq? over any-over))
                 ->truths
                 ->morphism)
             object))
         (axes (reduced-axes x axis))
         (result (over x axes)))
    (if keepdims? (restore-axes result axes) result)))

(define-syntax-rule (define-reduction (name x axis keepdims? key ...) over
                      docstring)
  (define-pure-operation (name x #:key axis keepdims? key ...)
    docstring
    (apply-reduction over x axis keepdims?)))

(define-reduction (morph-sum x axis keepdims? dtype) (in-dtype dtype sum-over)
  "Return the sum of @var{x} along @var{axis}: an integer, a list, or by default
all axes.  With @var{keepdims?}, those stay, with the extent 1.  Booleans and
signed integers are summed in s64, and unsigned ones in u64, unless @var{dtype}
is given.")

(define-reduction (morph-prod x axis keepdims? dtype)
  (in-dtype dtype prod-over)
  "Return the product of @var{x} along @var{axis}, in the dtype of its sum.")

(define-reduction (morph-mean x axis keepdims?) mean-over
  "Return the mean of @var{x} along @var{axis}.  That of integers is f64.")

(define-reduction (morph-max x axis keepdims? initial)
  (starting-from initial morph-maximum max-over)
  "Return the greatest element of @var{x} along @var{axis}, or NaN where there
is one.  An empty axis is an error, unless @var{initial} takes part.")

(define-reduction (morph-min x axis keepdims? initial)
  (starting-from initial morph-minimum min-over)
  "Return the least element of @var{x} along @var{axis}, or NaN where there is
one.  An empty axis is an error, unless @var{initial} takes part.")

(define-reduction (morph-any x axis keepdims?) any-over
  "Return a bool array: whether any element of @var{x} along @var{axis} is not
zero.  For a Scheme boolean, use @code{morph-any?}.")

(define-reduction (morph-all x axis keepdims?) all-over
  "Return a bool array: whether no element of @var{x} along @var{axis} is zero.
For a Scheme boolean, use @code{morph-all?}.")

(define-reduction (morph-argmax x axis keepdims?) argmax-over
  "Return the s64 position of the first NaN of @var{x} along @var{axis}, or else
of the first greatest element.  Several axes are counted in row-major order.")

(define-reduction (morph-argmin x axis keepdims?) argmin-over
  "Return the s64 position of the first NaN of @var{x} along @var{axis}, or else
of the first least element.  Several axes are counted in row-major order.")

(define-reduction (morph-logsumexp x axis keepdims?) logsumexp-over
  "Return the logarithm of the sum of the exponentials of @var{x} along
@var{axis}, with no overflow on the way.")

(define-reduction (morph-count-nonzero x axis keepdims?) count-nonzero-over
  "Return the s64 count of @var{x}'s elements along @var{axis} that are not
zero.")

(define-reduction (morph-nansum x axis keepdims?) nansum-over
  "Return the sum of @var{x}'s elements along @var{axis} that are not NaN.")

(define-reduction (morph-nanmean x axis keepdims?) nanmean-over
  "Return the mean of @var{x}'s elements along @var{axis} that are not NaN.")

(define-reduction (morph-nanmax x axis keepdims?)
  (nan-extreme max-over -inf.0)
  "Return the greatest of @var{x}'s elements along @var{axis} that are not
NaN.")

(define-reduction (morph-nanmin x axis keepdims?)
  (nan-extreme min-over +inf.0)
  "Return the least of @var{x}'s elements along @var{axis} that are not NaN.")

(define-reduction (morph-var x axis keepdims? (ddof 0))
  (spread-over variance ddof)
  "Return the variance of @var{x} along @var{axis}: the sum of the squared
distances from the mean, divided by their count less @var{ddof}.")

(define-reduction (morph-std x axis keepdims? (ddof 0))
  (spread-over deviation ddof)
  "Return the standard deviation of @var{x} along @var{axis}: the square root of
@code{morph-var} with the same arguments.")

(define-reduction (morph-nanvar x axis keepdims? (ddof 0))
  (nan-spread-over variance ddof)
  "Like @code{morph-var}, for the elements that are not NaN.")

(define-reduction (morph-nanstd x axis keepdims? (ddof 0))
  (nan-spread-over deviation ddof)
  "Like @code{morph-std}, for the elements that are not NaN.")

(define-operation (morph-moments x #:key axis keepdims? (ddof 0))
  "Return two values: the mean and the variance of @var{x} along @var{axis}.
Realized together, they take one pass over @var{x}."
  (let ((x (->morphism x)))
    (values (morph-mean x #:axis axis #:keepdims? keepdims?)
            (morph-var x #:axis axis #:keepdims? keepdims? #:ddof ddof))))

(define-pure-operation (morph-reduce op x #:optional axes keep?
                                     #:key axis (keepdims? keep?))
  "Reduce @var{x} by @var{op}, one of the symbols @code{sum}, @code{prod},
@code{mean}, @code{max}, @code{min}, @code{any} and @code{all}.  If the list
@var{axes} is missing or empty, all axes are reduced.  The keywords of
@code{morph-sum} may stand for @var{axes} and @var{keep?}."
  (apply-reduction
   (case op
     ((sum) sum-over)
     ((prod) prod-over)
     ((mean) mean-over)
     ((max) max-over)
     ((min) min-over)
     ((any) any-over)
     ((all) all-over)
     (else (raise-morph-error
            'value "~a is not a reduction" (brief op)
            #:hint "give one of the symbols sum prod mean max min any all")))
   x (given-axis (and (not (null? axes)) axes) axis #f) keepdims?))
