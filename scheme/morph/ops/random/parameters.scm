;;; The parameters of distributions: numbers, or arrays that broadcast.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops random parameters)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops realization) #:select (morph-check))
  #:use-module ((morph primitives map) #:select (cast))
  #:export (->parameter
            ->parameter-within
            ->positive
            ->probability
            greatest-float))

(define greatest-float 1.7976931348623157e308)

(define (->parameter object shape what)
  "Return a user's real number, or array that broadcasts to SHAPE, named WHAT."
  (let ((x (if (number? object) object (->morphism object))))
    (unless (if (morphism? x) (not (dtype-complex? (dtype-of x))) (real? x))
      (raise-morph-error 'dtype "~a must be real, not ~a" what
                         (if (morphism? x) (dtype-of x) x)))
    (when (and (morphism? x) (not (broadcastable? (shape-of x) shape)))
      (raise-morph-error 'shape "~a, of shape ~a, does not broadcast to ~a"
                         what (shape-list x) (vector->list shape)))
    x))

(define (->parameter-within object shape what least greatest range)
  "Like ->parameter, for values from LEAST to GREATEST, which the text RANGE
describes.  An array is checked when it is realized, and comes back in f64."
  (let ((x (->parameter object shape what))
        (complaint (string-append what " must be " range)))
    (cond ((morphism? x)
           (let ((x (cast x 'f64)))
             (morph-check x (morph<= least x greatest) complaint)))
          ((<= least x greatest) x)
          (else (raise-morph-error 'value "~a, not ~a" complaint (brief x))))))

(define (->positive object shape what)
  (->parameter-within object shape what 5e-324 greatest-float
                      "finite and above 0"))

(define (->probability object shape)
  (->parameter-within object shape "a probability" 0 1 "from 0 to 1"))
