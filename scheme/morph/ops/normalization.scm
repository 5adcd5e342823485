;;; Public procedures: softmax, and the normalizations of rows and batches.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops normalization)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops elementwise)
  #:use-module (morph ops reductions)
  #:use-module (morph ops reductions common)
  #:use-module (morph primitives alias)
  #:use-module (morph primitives map)
  #:use-module (morph primitives moments)
  #:use-module ((morph primitives view) #:select (reshape))
  #:export (morph-softmax
            morph-log-softmax
            morph-layer-norm
            morph-rms-norm
            morph-batch-norm))

(define (less-maximum x axis)
  "Return X shifted to a maximum of 0 along AXIS, so that exp cannot overflow."
  (let ((axes (reduced-axes x axis)))
    (morph- x (restore-axes (stop-gradient (reduce-from -inf.0 'max x axes))
                            axes))))

(define-pure-operation (morph-softmax x #:key (axis -1))
  "Return the exponentials of @var{x}, scaled to sum to one along @var{axis}."
  (call-in-floats
   (->real-morphism x)
   (lambda (x)
     (let ((e (morph-exp (less-maximum x axis))))
       (morph* e (morph/ 1 (morph-sum e #:axis axis #:keepdims? #t)))))))

(define-pure-operation (morph-log-softmax x #:key (axis -1))
  "Return the logarithm of the softmax of @var{x} along @var{axis}.  It stays
finite where the softmax itself underflows to zero."
  (call-in-floats
   (->real-morphism x)
   (lambda (x)
     (let* ((shifted (less-maximum x axis))
            (axes (reduced-axes x axis))
            (total (log-of-weights (morph-exp shifted) axes)))
       (morph- shifted (restore-axes total axes))))))

(define (->parameter object name x)
  "Return a user's weight or bias for X as an operand, or #f if there is none."
  (let ((parameter (and object (->operand object))))
    (when (and (morphism? parameter)
               (not (broadcastable? (shape-of parameter) (shape-of x))))
      (raise-morph-error 'shape "cannot broadcast a ~a of shape ~a to ~a"
                         name (shape-list parameter) (shape-list x)))
    parameter))

(define (standardize x axes eps centre?)
  (cond ((known-zero? (size-of x)) x)
        ((null? axes)
         (reshape (standardize (reshape x (vector (size-of x) 1)) '(1) eps
                               centre?)
                  (shape-of x)))
        (centre? (normalize-rows (half-deviations x axes) axes (/ eps 4)))
        (else (normalize-rows x axes eps))))

(define (->eps eps)
  (make-plain! eps)
  (unless (and (real? eps) (finite? eps) (>= eps 0))
    (raise-morph-error 'value "#:eps must be a finite number from 0 up, not ~a"
                       (brief eps)))
  eps)

(define (normalize centre? object axis weight bias eps)
  "Return a user's array, less its mean if CENTRE?, scaled to a mean square of
one along AXIS, times WEIGHT and plus BIAS."
  (let* ((eps (->eps eps))
         (x (->real-morphism object))
         (x (cast x (inexact-dtype (dtype-of x))))
         (weight (->parameter weight 'weight x))
         (bias (->parameter bias 'bias x))
         (dtype (result-dtype (filter identity (list x weight bias))))
         (y (standardize (cast x (compute-dtype (real-dtype dtype)))
                         (reduced-axes x axis) eps centre?))
         (y (if weight (morph* y weight) y)))
    (cast (if bias (morph+ y bias) y) dtype)))

(define-pure-operation (morph-layer-norm x
                                         #:key weight bias (eps 1e-5) (axis -1))
  "Return @var{x} less its mean along @var{axis}, divided by the root of its
variance plus @var{eps}; then times @var{weight} and plus @var{bias}, if given."
  (normalize #t x axis weight bias eps))

(define-pure-operation (morph-rms-norm x #:key weight bias (eps 1e-5) (axis -1))
  "Return @var{x} divided by the root of its mean square along @var{axis} plus
@var{eps}; then times @var{weight} and plus @var{bias}, if given."
  (normalize #f x axis weight bias eps))

;;; Batches

(define (->channel-vector object what x)
  "Return a user's vector with an entry for each channel of X, in its dtype, or
#f if there is none.  WHAT names it."
  (and object
       (let ((v (->real-morphism object)))
         (unless (and (= (rank-of v) 1) (= (extent-of v 0) (extent-of x 1)))
           (raise-morph-error
            'shape "~a has the shape ~a, but images of shape ~a have ~a \
channels" what (shape-list v) (shape-list x) (extent-of x 1)
            #:hint "give a vector; the channels are the second axis"))
         (cast v (dtype-of x)))))

(define (batch-axes x)
  (other-axes '(1) (rank-of x)))

(define-pure-operation (normalize-channels x weight bias mean variance eps)
  "Return the first value of morph-batch-norm, whose arguments are checked."
  (define (spread v) (restore-axes v (batch-axes x)))
  (let* ((centred (if mean
                      (morph- x (spread mean))
                      (standardize x (batch-axes x) eps #t)))
         (scale (if mean
                    (morph/ (or weight 1) (morph-sqrt (morph+ variance eps)))
                    weight))
         (y (if scale (morph* centred (spread scale)) centred)))
    (if bias (morph+ y (spread bias)) y)))

(define-operation (morph-batch-norm x #:key weight bias mean variance
                                    (eps 1e-5))
  "Return three values: @var{x}, which is @code{(N C @dots{})}, less @var{mean},
over the root of @var{variance} plus @var{eps}, times @var{weight} and plus
@var{bias}; and that mean and variance.  Each has an entry for each channel.
Unless both are given, they are those of the batch."
  (let ((x (->real-morphism x)))
    (when (< (rank-of x) 2)
      (raise-morph-error 'shape "a batch is (N C ...), not ~a" (shape-list x)))
    (unless (eq? (not mean) (not variance))
      (raise-morph-error 'value "give both #:mean and #:variance, or neither"))
    (let* ((dtype (inexact-dtype (dtype-of x)))
           (x (cast x (compute-dtype dtype)))
           (mean (->channel-vector mean #:mean x))
           (variance (->channel-vector variance #:variance x)))
      (values (cast (normalize-channels x (->channel-vector weight #:weight x)
                                        (->channel-vector bias #:bias x)
                                        mean variance (->eps eps))
                    dtype)
              (if mean (alias mean) (morph-mean x #:axis (batch-axes x)))
              (if variance
                  (alias variance)
                  (morph-var x #:axis (batch-axes x)))))))
