;;; Notation: syntax for indexing, and Guile's own arithmetic on morphisms.
;;; Guile looks for a method only once an argument has proved not to be a
;;; number, so arithmetic on numbers is no slower.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph operators)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph graph node)
  #:use-module (morph graph weak)
  #:use-module ((morph ops conversion) #:select (morph->scalar))
  #:use-module (morph ops elementwise)
  #:use-module (morph ops indexing notation)
  #:use-module (oop goops)
  #:re-export (at at-set at-update))

(define <array-morphism> (class-of (morph+)))

;; Where a transform has put weak morphisms for numbers, Guile's arithmetic
;; would have given a number, so the result is weak too.
(define-syntax-rule (operate operation operand ...)
  (let ((result (operation operand ...)))
    (if (and (number? (promoted-as operand)) ...) (weaken result) result)))

(define-syntax-rule (extend-unary apply-to (primitive operation) ...)
  (begin
    (define-method (primitive (x <array-morphism>)) (apply-to operation x))
    ...))

(define-syntax-rule (extend-binary apply-to (primitive operation) ...)
  (begin
    (begin
      (define-method (primitive (a <array-morphism>) b)
        (apply-to operation a b))
      (define-method (primitive a (b <array-morphism>))
        (apply-to operation a b)))
    ...))

;;; Arithmetic

(define (inexact x)
  (morph-cast x (inexact-dtype (dtype-of x))))

(define (truncated-quotient a b)
  (morph-floor-quotient (morph- a (morph-remainder a b)) b))

(extend-binary operate
               (+ morph+) (- morph-) (* morph*) (/ morph/)
               (min morph-minimum) (max morph-maximum) (expt morph-pow)
               (atan morph-atan2) (floor-quotient morph-floor-quotient)
               (modulo morph-modulo) (floor-remainder morph-modulo)
               (remainder morph-remainder) (truncate-remainder morph-remainder)
               (quotient truncated-quotient)
               (truncate-quotient truncated-quotient))

(extend-unary operate
              (+ morph+) (- morph-) (* morph*) (/ morph/)
              (min morph-minimum) (max morph-maximum) (abs morph-abs)
              (sqrt morph-sqrt) (exp morph-exp) (log morph-log)
              (log10 morph-log10)
              (sin morph-sin) (cos morph-cos) (tan morph-tan)
              (asin morph-asin) (acos morph-acos) (atan morph-atan)
              (sinh morph-sinh) (cosh morph-cosh) (tanh morph-tanh)
              (asinh morph-asinh) (acosh morph-acosh) (atanh morph-atanh)
              (floor morph-floor) (ceiling morph-ceiling) (round morph-round)
              (truncate morph-truncate)
              (real-part morph-real) (imag-part morph-imag)
              (magnitude morph-abs) (angle morph-angle)
              ;; For an exponent such as 2.0, Guile's expt calls this on the
              ;; base, and then multiplies.
              (exact->inexact inexact))

;;; Predicates

(define (decide test . operands)
  "Return the Scheme boolean that the operation TEST gives for OPERANDS."
  (define answer (apply test operands))
  (define (refuse what)
    (with-origin (or (current-origin) (procedure-name test))
      (raise-morph-error
       'value "Guile's own predicates cannot make one boolean of ~a" what
       #:hint "compare with morph< and its kin, and choose with morph-if or \
morph-where")))
  (cond ((positive? (rank-of answer))
         (refuse (simple-format #f "the shape ~a"
                                (vector->list (shape-of answer)))))
        ((without-value? answer) (refuse "a traced array"))
        (else (morph->scalar answer))))

(define (decide-order test a b)
  "Like decide, but refuse a NaN.  Compiled code takes (<= a b) for the opposite
of (< b a), so any answer would be wrong for one of them."
  (or (decide test a b)
      (begin
        (when (or (decide morph-isnan a) (decide morph-isnan b))
          (with-origin (or (current-origin) (procedure-name test))
            (raise-morph-error
             'value "Guile's own comparisons cannot order an array that is NaN"
             #:hint "ask nan? first, or compare with morph< and its kin")))
        #f)))

(define (compare-with-zero test x)
  ((if (eq? test morph=) decide decide-order) test x 0))

(extend-binary decide (= morph=))
(extend-binary decide-order (< morph<) (> morph>) (<= morph<=) (>= morph>=))
(extend-unary decide (nan? morph-isnan) (inf? morph-isinf)
              (finite? morph-isfinite))
(extend-unary compare-with-zero
              (zero? morph=) (positive? morph>) (negative? morph<))
