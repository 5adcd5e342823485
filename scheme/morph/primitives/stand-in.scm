;;; The stand-in primitive: an input of a trace that has a type but no value.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives stand-in)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core trace)
  #:export (stand-in-primitive
            make-stand-in
            stand-in-for))

(define (refuse-value operands params)
  (let ((shape (vector->list (cdr params)))
        (dtype (car params)))
    (if (tracing-without-values?)
        (raise-morph-error
         'value "a value is needed that depends on a traced argument, ~a ~a, \
of which only the shape and dtype are known" shape dtype
         #:hint "return the array and read it outside the traced procedure; \
choose with morph-where instead of `if' or a boolean mask")
        (raise-morph-error
         'value "an array escaped from a traced procedure, and has no value: \
it depends on an argument, ~a ~a" shape dtype
         #:hint "return it, in a list or vector, instead of keeping it with \
set!, in a record or in a closure"))))

;; Params: (dtype . shape).
(define-primitive (stand-in-primitive stand-in)
  #:type (lambda (operands params) (values (car params) (cdr params)))
  #:lower refuse-value)

(define (make-stand-in dtype shape placement)
  "Return a new morphism of DTYPE, SHAPE and PLACEMENT.  Realizing what depends
on it is an error, which names the operation now in progress."
  (with-placement (apply-primitive stand-in-primitive '() (cons dtype shape))
                  placement))

(define (stand-in-for x)
  (make-stand-in (dtype-of x) (shape-of x) (placement-of x)))
