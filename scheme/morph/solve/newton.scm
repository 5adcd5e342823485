;;; Roots by Newton's method, damped.
;;;
;;; A step is halved until the correction from its end, by the old Jacobian, is
;;; the shorter (Deuflhard, 1974).  Unlike a test of the residual, that does not
;;; depend on how the equations are scaled.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph solve newton)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (morph solve iteration)
  #:use-module (srfi srfi-1)
  #:export (newton))

(define (steepest-correction value jacobian)
  "Return the best correction along the gradient of VALUE's norm."
  (let ((gradient (inner (morph-transpose jacobian) value)))
    (morph* gradient
            (morph-square (morph/ (morph-norm gradient)
                                  (morph-norm (inner jacobian gradient)))))))

(define (linearize f x)
  "Return the list of X, F there, the Jacobian's inverse, a correction, and
whether that is Newton's, which it is unless the Jacobian is singular."
  (define-values (value jacobian) (value-and-jacobians f x))
  (let* ((inverse (inverse-or-nan jacobian))
         (regular? (all-finite inverse)))
    (list x value inverse
          (morph-where (morph= (largest value) 0) 0
                       (morph-if regular?
                                 (inner inverse value)
                                 (steepest-correction value jacobian)))
          regular?)))

(define (newton f start tolerance limit)
  "Return a root of F near START, and the count of steps."
  (define (within? point bounds)
    (match-let (((_ value _ correction regular?) point))
      (morph-or (morph= (largest value) 0)
                (morph-and regular?
                           (morph-all (morph<= (morph-abs correction)
                                               (morph* tolerance bounds)))))))
  (define (converged? point share)
    (let ((x (car point)))
      ;; If a short step was refused, only rounding is left in the unknowns
      ;; that are near 0.
      (within? point (morph+ (morph-where (morph< share 1) (largest x)
                                          (morph-abs x))
                             (least-sizes start tolerance)))))
  (define (moving? point share)
    (let ((size (largest (fourth point))))
      (morph> (morph* share size)
              (morph* (epsilon start)
                      (morph-maximum (largest (car point))
                                     (morph-minimum size 1))))))
  (define (going? point share steps)
    (morph-and (morph-not (converged? point share)) (moving? point share)
               (morph< steps limit)))
  (define (turn point share steps)
    (match-let* (((x value inverse correction regular?) point)
                 ((and trial (_ new-value _ next _))
                  (linearize f (morph- x (morph* share correction))))
                 (better? (morph-where
                           regular?
                           (morph< (morph-norm (inner inverse new-value))
                                   (morph* (morph- 1 (morph/ share 8))
                                           (morph-norm correction)))
                           (morph< (morph-norm new-value) (morph-norm value))))
                 (taken? (morph-and better? (all-finite next))))
      (values (choose taken? trial point)
              (morph-where taken? 1 (morph/ share 2))
              (morph+ steps 1))))
  (define-values (point share steps)
    (morph-while going? turn (linearize f start)
                 (morph-cast 1 (morph-dtype start)) (counter)))
  (match-let* (((x value _ correction regular?) point)
               (failed? (morph-not (converged? point share))))
    (checked (list (morph- x correction) steps)
             "after ~a steps, the value's norm is ~a"
             (list steps (morph-norm value))
             (list (morph-not (all-finite value))
                   "the value is infinite or NaN at the start" #f)
             (out-of-steps (morph-and failed? (moving? point share)))
             (list (morph-and failed? (morph-not regular?))
                   "the Jacobian is singular or not finite"
                   "start elsewhere, or use least-squares")
             (list (morph-and failed? (morph-not (within? point 1)))
                   "the step has shrunk to nothing"
                   "there may be no root near; start elsewhere"))))
