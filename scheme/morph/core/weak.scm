;;; Weak morphisms.  A transform passes one where it was given an inexact
;;; number, and it promotes as that number would.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core weak)
  #:use-module (morph core dtypes)
  #:use-module (morph core morphism)
  #:export (weak?
            promoted-as))

(define (weak? x)
  (eq? (params-of x) 'weak))

(define (promoted-as operand)
  "Return OPERAND, a morphism or a scalar; but a number for a weak morphism."
  (if (and (morphism? operand) (weak? operand))
      (if (dtype-complex? (dtype-of operand)) +i 1.0)
      operand))
