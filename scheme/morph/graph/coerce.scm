;;; Users' operands, turned into morphisms.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph coerce)
  #:use-module (morph core dtypes)
  #:use-module (morph graph build)
  #:use-module (morph graph data)
  #:use-module (morph graph node)
  #:use-module (morph graph weak)
  #:use-module (srfi srfi-1)
  #:export (->morphism
            ->fixed
            ->truths
            ->operand
            result-dtype))

(define (->morphism object)
  "Return OBJECT as a morphism that is not weak.  It is anything that `morph'
accepts but a bare boolean, which is most often what a failed look-up gave."
  (cond ((weak? object) (lazy-copy object))
        ((morphism? object) (check-usable object))
        ((boolean? object) (refuse-boolean object))
        (else (data->morphism object #f))))

(define (->fixed object)
  "Like ->morphism, for code that needs the shape in integers."
  (with-fixed-shape (->morphism object)))

(define (->truths object)
  "Like ->morphism, where a bool is meant: a bare boolean is accepted."
  (if (boolean? object) (data->morphism object #f) (->morphism object)))

(define (->operand object)
  "Like ->morphism, but leave a Scheme number or boolean as it is, weak.  A
boolean is refused when it is cast to another dtype than bool."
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
