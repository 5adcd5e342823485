;;; Loading this module makes Guile's own arithmetic accept morphisms.  Guile
;;; looks for a method only once an argument has proved not to be a number, so
;;; arithmetic on numbers is no slower.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph operators)
  #:use-module (morph core dtypes)
  #:use-module (morph graph node)
  #:use-module (morph graph weak)
  #:use-module (morph ops elementwise)
  #:use-module (oop goops))

(define <array-morphism> (class-of (morph+)))

;; Where a transform has put weak morphisms for numbers, Guile's arithmetic
;; would have given a number, so the result is weak too.
(define-syntax-rule (operate operation operand ...)
  (let ((result (operation operand ...)))
    (if (and (number? (promoted-as operand)) ...) (weaken result) result)))

(define-syntax-rule (extend-unary (primitive operation) ...)
  (begin
    (define-method (primitive (x <array-morphism>)) (operate operation x))
    ...))

(define-syntax-rule (extend-binary (primitive operation) ...)
  (begin
    (begin
      (define-method (primitive (a <array-morphism>) b)
        (operate operation a b))
      (define-method (primitive a (b <array-morphism>))
        (operate operation a b)))
    ...))

(define (inexact x)
  (morph-cast x (inexact-dtype (dtype-of x))))

(extend-binary (+ morph+) (- morph-) (* morph*) (/ morph/)
               (min morph-minimum) (max morph-maximum) (expt morph-pow))

(extend-unary (+ morph+) (- morph-) (* morph*) (/ morph/)
              (min morph-minimum) (max morph-maximum) (abs morph-abs)
              (sqrt morph-sqrt) (exp morph-exp) (log morph-log)
              (sin morph-sin) (cos morph-cos) (tan morph-tan) (tanh morph-tanh)
              ;; For an exponent such as 2.0, Guile's expt calls this on the
              ;; base, and then multiplies.
              (exact->inexact inexact))
