;;; Users' operands, turned into morphisms.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core coerce)
  #:use-module (morph core data)
  #:use-module (morph core dtypes)
  #:use-module (morph core morphism)
  #:use-module (morph core weak)
  #:use-module (srfi srfi-1)
  #:export (->morphism
            ->operand
            result-dtype))

(define (->morphism object)
  "Return OBJECT, anything that `morph' accepts, as a morphism."
  (if (morphism? object) (check-usable object) (data->morphism object #f)))

(define (->operand object)
  "Like ->morphism, but leave a Scheme number or boolean as it is, weak."
  (if (or (morphism? object) (scalar? object))
      object
      (data->morphism object #f)))

(define (result-dtype operands)
  "Return the dtype that OPERANDS, morphisms and weak scalars, promote to."
  (define (promote-arrays wanted? dtype)
    (fold (lambda (operand dtype)
            (if (and (morphism? (promoted-as operand))
                     (wanted? (dtype-of operand)))
                (promote-dtypes dtype (dtype-of operand))
                dtype))
          dtype operands))
  (fold (lambda (operand dtype)
          (let ((operand (promoted-as operand)))
            (if (morphism? operand) dtype (promote-weak dtype operand))))
        ;; Floats go first: u16 and s8 each fit in f32, though s32 does not.
        (promote-arrays identity (promote-arrays dtype-inexact? 'bool))
        operands))
