;;; Stand-ins: morphisms that have a type but no value.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph stand-in)
  #:use-module (morph core errors)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:export (make-stand-in
            stand-in-for
            stand-in-strides
            refuse-value
            refuse-run-time-value))

(define (refuse-value x)
  "Raise the error for a plan that needs the stand-in X."
  (with-origin (origin-of x)
    (if (traced? x)
        (raise-morph-error
         'value "a value is needed that depends on a traced argument, ~a ~a, \
of which only the shape and dtype are known"
         (vector->list (shape-of x)) (dtype-of x)
         #:hint "return the array and read it outside the traced procedure; \
choose with morph-where instead of `if' or a boolean mask")
        (raise-morph-error
         'value "an array escaped from a traced procedure, and has no value: \
it depends on an argument, ~a ~a" (vector->list (shape-of x)) (dtype-of x)
         #:hint "return it instead of keeping it with set! or in a closure"))))

(define (refuse-run-time-value x)
  (with-origin (or (current-origin) (origin-of x))
    (raise-morph-error
     'value "a value is needed that depends on a loop's counter, or on a \
length that is known only at run time"
     #:hint "return the array and read it outside the traced procedure; choose \
with morph-if or morph-where instead of `if'")))

;; Params: (dtype . shape).  Argument: its strides, or #f.
(define-primitive (stand-in-primitive stand-in)
  #:type (lambda (operands params) (values (car params) (cdr params))))

(define* (make-stand-in dtype shape placement #:optional strides)
  "Return a new morphism of DTYPE, SHAPE and PLACEMENT.  Realizing what depends
on it is an error, which names the operation now in progress.  An input of
a block that is not contiguous has STRIDES."
  (let ((x (apply-primitive stand-in-primitive '() (cons dtype shape) strides)))
    (set-placement! x placement)
    x))

(define (stand-in-strides x)
  (argument-of x))

(define (stand-in-for x)
  (make-stand-in (dtype-of x) (shape-of x) (placement-of x)))
