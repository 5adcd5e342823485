;;; Weak morphisms.  A transform passes one where it was given a
;;; number, and it promotes as that number would.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph weak)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:export (weaken
            weak?
            promoted-as))

(define weak-primitive (identity-primitive 'weak))

(define (weaken x)
  "Return X, of rank 0 and s64, f64 or c64, as a weak morphism."
  (apply-primitive weak-primitive (list x) #f))

(define (weak? object)
  (and (morphism? object) (eq? (primitive-of object) weak-primitive)))

(define (promoted-as operand)
  "Return OPERAND, a morphism or a scalar; but a number for a weak morphism."
  (if (weak? operand)
      (case (dtype-of operand) ((c64) +i) ((s64) 1) (else 1.0))
      operand))
