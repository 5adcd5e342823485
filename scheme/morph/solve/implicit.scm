;;; The derivative of a solution, from the equation that it satisfies.
;;;
;;; If F(x, p) = 0, then dx = -(dF/dx)^-1 (dF/dp) dp, however x was found.  The
;;; rule is built from x and p themselves, and so holds to any order.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph solve implicit)
  #:use-module (morph)
  #:use-module (morph core errors)
  #:use-module (morph core flags)
  #:use-module ((morph primitives alias) #:select (stop-gradient))
  #:use-module ((morph primitives arithmetic) #:select (inexact-array?))
  #:use-module (morph solve closures)
  #:use-module ((morph transforms custom) #:select (with-backward))
  #:use-module ((morph transforms jvp) #:select (differentiable))
  #:use-module ((morph transforms transpose) #:select (make-pullback))
  #:use-module (srfi srfi-1)
  #:export (implicit-solution
            stationary-value))

(define (pull-to-arrays procedure arrays cotangent)
  "Return the cotangents of ARRAYS, given that of PROCEDURE of their list."
  (define flags (map inexact-array? arrays))
  (define (of-chosen inputs) (list (procedure (replaced flags arrays inputs))))
  (unchosen flags ((make-pullback (differentiable of-chosen
                                                  (chosen flags arrays)))
                   (list cotangent))))

(define (implicit-solution givens solve condition solve-adjoint)
  "Return the two values of (SOLVE given ...): an x for which (CONDITION x given
...) is zero, and a count of steps.  (SOLVE-ADJOINT function cotangent given
...) returns what the pullback of FUNCTION, the condition at x, takes to
COTANGENT."
  (define origin (current-origin))
  (define arrays (append-map given-arrays givens))
  (define (backward arrays results cotangents)
    (define (condition-at x arrays)
      (apply condition x (open-all givens arrays)))
    (with-origin origin
      (pull-to-arrays
       (lambda (arrays) (condition-at (car results) arrays)) arrays
       (morph-negate
        (apply solve-adjoint
               (differentiable (lambda (xs)
                                 (list (condition-at (car xs) arrays)))
                               results)
               (car cotangents) (open-all givens arrays))))))
  (define-values (x steps)
    (apply solve (open-all givens (map stop-gradient arrays))))
  (values (car (with-backward arrays (list (stop-gradient x)) backward)) steps))

(define (stationary-value objective closure x)
  "Return (OBJECTIVE x procedure), for CLOSURE's procedure and an X at which it
is stationary.  Its first derivative then needs none of X."
  (define (value x arrays) (objective x ((closure-open closure) arrays)))
  (define (backward arguments results cotangents)
    (cons #f (pull-to-arrays (lambda (arrays) (value (car arguments) arrays))
                             (cdr arguments) (car cotangents))))
  (let ((arrays (closure-arrays closure)))
    (car (with-backward (cons x arrays)
                        (list (value (stop-gradient x)
                                     (map stop-gradient arrays)))
                        backward))))
