;;; Values that fill an array or are written into one, which keeps its dtype.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops arguments fill)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph data)
  #:use-module (morph graph node)
  #:use-module (morph graph weak)
  #:use-module (morph ops arguments axes)
  #:use-module ((morph primitives arithmetic) #:select (elementwise less))
  #:use-module (morph primitives check)
  #:use-module (morph primitives map)
  #:use-module ((morph primitives place) #:select (beside))
  #:use-module (morph primitives view)
  #:export (cast-operand
            ->fill
            ->values
            filled
            filled-beside))

(define (cast-operand x dtype)
  "Like cast.  A weak X must fit an integer DTYPE, as a Scheme number must."
  (define (fits? whole)
    (define-values (least greatest) (integer-range dtype))
    (elementwise 'and (elementwise 'less-equal least whole)
                 (less whole (1+ greatest))))
  (cast (if (and (weak? x) (dtype-integer? dtype)
                 (not (eq? dtype (dtype-of x))))
            (make-check x (fits? (elementwise 'truncate (cast x 'f64)))
                        'dtype
                        (simple-format #f "a number does not fit in ~a" dtype))
            x)
        dtype))

(define (->values value dtype)
  "Return a user's VALUE as a morphism of DTYPE.  Numbers must fit; arrays are
cast, unless that would drop imaginary parts."
  (cond ((scalar? value) (cast value dtype))
        ((or (pair? value) (vector? value)) (data->morphism value dtype))
        (else
         (let ((value (->operand value)))
           (when (and (dtype-complex? (dtype-of value))
                      (not (dtype-complex? dtype)))
             (raise-morph-error 'dtype "cannot write ~a values into ~a"
                                (dtype-of value) dtype
                                #:hint "take morph-real of the values, or \
convert the array with morph-cast"))
           (cast-operand value dtype)))))

(define (->fill value dtype shape)
  "Return a user's VALUE in DTYPE, broadcast to SHAPE.  It may have more axes
than that, if the leading ones have the extent 1."
  (let* ((value (->values value dtype))
         (trimmed (let loop ((extents (shape-list value)))
                    (if (and (> (length extents) (vector-length shape))
                             (= (car extents) 1))
                        (loop (cdr extents))
                        (list->vector extents)))))
    (unless (broadcastable? trimmed shape)
      (raise-morph-error 'shape "cannot broadcast a value of shape ~a to ~a"
                         (shape-list value) (vector->list shape)))
    (broadcast (reshape value trimmed) shape)))

(define (filled value dtype shape)
  (broadcast (cast value dtype) (check-shape shape)))

(define (filled-beside model value dtype shape)
  "Like filled, for a result that needs no element of the operand MODEL, and is
on its device all the same."
  (beside model (filled value dtype shape)))
