;;; Guile's arithmetic, extended to sizes.  A module that computes with lengths
;;; imports this, and is then right for those that are known only at run time.
;;;
;;; Each comparison notes a guard, and a jitted procedure is traced again where
;;; one fails.  So a test that only looks for a shortcut uses eqv?, which is
;;; false of every size but that very one, and notes nothing.  In a loop a guard
;;; that fails is an error, so there a test for a shortcut uses known=, known<=
;;; or known-zero?, and one that matters uses (morph primitives empty).
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core size-arithmetic)
  #:use-module ((guile)
                #:select (+ - * / abs min max = < > <= >= quotient remainder
                          modulo floor-quotient ceiling-quotient even?
                          exact-integer? integer?)
                #:prefix guile:)
  #:use-module (morph core size)
  #:use-module ((srfi srfi-1) #:select (every fold list=))
  #:replace (+ - * / 1+ 1- abs min max
             = < > <= >= zero? positive? negative?
             quotient remainder modulo floor-quotient ceiling-quotient
             even? odd? exact-integer? integer?)
  #:re-export (known= known<=)
  #:export (known-zero?
            may-exceed-1?
            same-length?
            same-sizes?))

;; These are macros so that integers cost no call.
(define-syntax-rule (define-inline (name x) body)
  (define-syntax name
    (lambda (form)
      (syntax-case form ()
        ((_ operand) #'(let ((x operand)) body))
        (_ #'(lambda (x) body))))))

(define-inline (exact-integer? object)
  (or (guile:exact-integer? object) (size? object)))

(define (integer? object)
  (or (guile:integer? object) (size? object)))

(define (extended plain general)
  "Return the procedure of two operands that is GENERAL where both are sizes.
Beside another number, a size stands for its value."
  (lambda (a b)
    (cond ((not (or (size? a) (size? b))) (plain a b))
          ((and (exact-integer? a) (exact-integer? b)) (general a b))
          (else (plain (size->number a) (size->number b))))))

(define (size->number x)
  (if (size? x) (size->integer x) x))

(define-syntax-rule (define-extended (name binary procedure) plain general
                      variadic)
  "Define NAME, whose calls on two numbers are compiled as those of PLAIN."
  (begin
    (define binary (extended plain general))
    (define procedure (variadic plain binary))
    (define-syntax name
      (lambda (form)
        (syntax-case form ()
          ((_ a b) #'(let ((x a) (y b))
                       (if (or (struct? x) (struct? y))
                           (binary x y)
                           (plain x y))))
          ((_ . operands) #'(procedure . operands))
          (_ #'procedure))))))

(define (folding unit)
  (lambda (plain binary)
    (case-lambda
      ((a b) (binary a b))
      ((a) (if unit (binary unit a) a))
      (() (plain))
      ((a . rest) (fold (lambda (b a) (binary a b)) a rest)))))

(define (chaining plain binary)
  (case-lambda
    ((a b) (binary a b))
    ((a b c) (and (binary a b) (binary b c)))
    (operands (every binary operands (cdr operands)))))

(define-extended (+ add sum) guile:+ add-sizes (folding #f))
(define-extended (- subtract difference) guile:-
  (lambda (a b) (add-sizes a b -1)) (folding 0))
(define-extended (* multiply product) guile:* multiply-sizes (folding #f))

(define-extended (= same all-same) guile:= size=? chaining)
(define-extended (<= at-most rising) guile:<= size<=? chaining)
(define-extended (>= at-least falling) guile:>=
  (lambda (a b) (size<=? b a)) chaining)
(define-extended (< less increasing) guile:<
  (lambda (a b) (not (size<=? b a))) chaining)
(define-extended (> greater decreasing) guile:>
  (lambda (a b) (not (size<=? a b))) chaining)

;; At a tie these prefer a size to an integer, since its guard holds more often.
(define-extended (min lesser least) guile:min
  (lambda (a b)
    (cond ((traced-once? a b) (size-min a b))
          ((size? a) (if (<= a b) a b))
          (else (if (<= b a) b a))))
  (folding #f))
(define-extended (max larger greatest) guile:max
  (lambda (a b)
    (cond ((traced-once? a b) (size-max a b))
          ((size? a) (if (>= a b) a b))
          (else (if (>= b a) b a))))
  (folding #f))

(define-inline (1+ x) (+ x 1))
(define-inline (1- x) (- x 1))
(define-inline (zero? x) (= x 0))
(define-inline (known-zero? x) (if (struct? x) (known= x 0) (guile:= x 0)))
(define-inline (positive? x) (> x 0))
(define-inline (negative? x) (< x 0))
(define (abs x) (if (size? x) (if (< x 0) (- x) x) (guile:abs x)))

(define (may-exceed-1? size)
  "Return true unless SIZE is the integer 0 or 1."
  (or (size? size) (> size 1)))

(define (same-length? a b)
  "Return true unless one of A and B is 1, and broadcasts to the other.  An
integer 1 does that to any size, whatever its value."
  (or (eqv? a b) (and (not (eqv? a 1)) (not (eqv? b 1)) (= a b))))

(define (same-sizes? a b)
  "Return true if the two lists, or two vectors, have equal sizes."
  (if (vector? a) (list= = (vector->list a) (vector->list b)) (list= = a b)))

(define floor-quotient
  (extended guile:floor-quotient
            (lambda (a b)
              (cond ((> b 0) (divide-sizes a b))
                    ((< b 0) (divide-sizes (- a) (- b)))
                    (else (guile:floor-quotient (present-value a) 0))))))

(define ceiling-quotient
  (extended guile:ceiling-quotient
            (lambda (a b)
              (or (and (> b 0) (divide-exactly a b))
                  (- (floor-quotient (- a) b))))))

(define-extended (quotient divide ratio) guile:quotient
  (lambda (a b)
    (if (eq? (< a 0) (< b 0)) (floor-quotient a b) (ceiling-quotient a b)))
  (folding #f))
(define-extended (remainder rest-of rests-of) guile:remainder
  (lambda (a b) (- a (* b (quotient a b)))) (folding #f))
(define-extended (modulo residue residues) guile:modulo
  (lambda (a b) (- a (* b (floor-quotient a b)))) (folding #f))
(define-extended (/ fraction fractions) guile:/
  (lambda (a b)
    (if (zero? (modulo a b))
        (floor-quotient a b)
        (guile:/ (size->number a) (size->number b))))
  (folding 1))

(define (even? x) (if (size? x) (zero? (modulo x 2)) (guile:even? x)))
(define (odd? x) (not (even? x)))
