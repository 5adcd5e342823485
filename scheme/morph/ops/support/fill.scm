;;; Values that fill an array or are written into one, which keeps its dtype.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops support fill)
  #:use-module (morph core coerce)
  #:use-module (morph core data)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core shapes)
  #:use-module (morph ops support axes)
  #:use-module (morph primitives map)
  #:use-module ((morph primitives place) #:select (beside))
  #:use-module (morph primitives view)
  #:export (->fill
            ->values
            filled
            filled-beside))

(define (convert value dtype)
  "Return VALUE as a morphism of DTYPE.  Scheme numbers must fit; arrays are
cast, unless that would drop imaginary parts."
  (cond ((scalar? value) (cast value dtype))
        ((or (pair? value) (vector? value)) (data->morphism value dtype))
        (else
         (let ((value (->morphism value)))
           (when (and (dtype-complex? (dtype-of value))
                      (not (dtype-complex? dtype)))
             (raise-morph-error 'dtype "cannot write ~a values into ~a"
                                (dtype-of value) dtype
                                #:hint "take morph-real of the values, or \
convert the array with morph-cast"))
           (cast value dtype)))))

(define (->fill value dtype shape)
  "Return a user's VALUE in DTYPE, broadcast to SHAPE.  It may have more axes
than that, if the leading ones have the extent 1."
  (let* ((value (convert value dtype))
         (trimmed (let loop ((extents (shape-list value)))
                    (if (and (> (length extents) (vector-length shape))
                             (= (car extents) 1))
                        (loop (cdr extents))
                        (list->vector extents)))))
    (unless (broadcastable? trimmed shape)
      (raise-morph-error 'shape "cannot broadcast a value of shape ~a to ~a"
                         (shape-list value) (vector->list shape)))
    (broadcast (reshape value trimmed) shape)))

(define (->values object dtype)
  "Return a user's OBJECT, in its own shape, as values to write into DTYPE."
  (if (or (pair? object) (vector? object))
      (data->morphism object dtype)
      (->fill object dtype
              (if (scalar? object) #() (shape-of (->morphism object))))))

(define (filled value dtype shape)
  (broadcast (cast value dtype) (check-shape shape)))

(define (filled-beside model value dtype shape)
  "Like filled, for a result that needs no element of the operand MODEL, and is
on its device all the same."
  (beside model (filled value dtype shape)))
