;;; Nonlinear least squares by Levenberg and Marquardt's method, with Moré's
;;; scaling and trust region (1978).
;;;
;;; The normal equations are formed and solved in f64.  Their rounding can slow
;;; the descent, but does not move the solution.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph solve levenberg-marquardt)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module ((morph primitives lapack matrices) #:select (on-diagonal))
  #:use-module (morph solve iteration)
  #:export (levenberg-marquardt
            covariance))

(define (rescaling r jacobian)
  "Return 1, or a factor that keeps the squares of R and JACOBIAN in range."
  (let ((largest (morph-cast (morph-maximum (morph-max (morph-abs r))
                                            (morph-max (morph-abs jacobian)))
                             'f64)))
    (morph-where (morph< 0 largest 1e-100)
                 (morph/ (morph-maximum largest 1e-300))
                 1)))

(define (linearize x r jacobian factor)
  "Return the list of X, r'r, J'r and J'J, for the residuals R there times
FACTOR."
  (define (scaled y) (morph* (morph-cast y 'f64) factor))
  (let* ((n (morph-size x))
         (rows (morph-concat (list (scaled (morph-transpose jacobian))
                                   (scaled (morph-unsqueeze r 0)))))
         (products (morph-matmul rows (morph-transpose rows))))
    (list x (morph-index products n n) (morph-index products n (slice 0 n))
          (morph-index products (slice 0 n) (slice 0 n)))))

(define (sound? point)
  (match-let (((_ cost _ normal) point))
    (morph-isfinite (morph+ cost (morph-trace normal)))))

(define (bounded-step gradient normal weights radius damping)
  "Return the best step whose length, with its squares times WEIGHTS, is at most
RADIUS; that length; and its damping, by Newton's method from DAMPING."
  (define diagonal? (on-diagonal normal))
  ;; The least damping serves unknowns that the data don't decide.
  (define (damped damping)
    (morph-where diagonal?
                 (morph+ (morph* normal (+ 1 (* 4 (epsilon normal))))
                         (morph* (morph+ damping 1e-100) weights))
                 normal))
  (define (attempt damping)
    (let* ((inverse (inverse-or-nan (damped damping)))
           (ascent (inner inverse gradient)))
      (list damping inverse ascent
            (morph-sqrt (inner (morph* weights ascent) ascent)))))
  (define better-damping
    (match-lambda
      ((damping inverse ascent size)
       (let* ((direction (morph/ (morph* weights ascent) size))
              (better (morph+ damping
                              (morph/ (morph- (morph/ size radius) 1)
                                      (inner direction
                                             (inner inverse direction))))))
         (morph-where (morph> better 0) better 0)))))
  (define (outcome damping ascent size)
    (values (morph* ascent (morph- (morph-minimum (morph/ radius size) 1)))
            (morph-where (morph< size radius) size radius)
            damping))
  (match-let (((and first (_ _ ascent size)) (attempt damping)))
    (morph-if (morph-and (morph= damping 0) (morph<= size radius))
              (outcome damping ascent size)
              (match-let (((and third (_ _ ascent size))
                           (attempt (better-damping
                                     (attempt (better-damping first))))))
                (outcome (better-damping third) ascent size)))))

(define (levenberg-marquardt residuals start tolerance limit)
  "Return the x near START for which the squares of RESIDUALS have the least
sum, and the count of steps."
  (define-values (first-r first-jacobian) (value-and-jacobians residuals start))
  (define factor (rescaling first-r first-jacobian))
  (define first-point (linearize start first-r first-jacobian factor))
  (define (point-at x)
    (define-values (r jacobian) (value-and-jacobians residuals x))
    (linearize x r jacobian factor))
  (define precision (epsilon start))
  (define count (morph-size first-r))
  (define (bounds x)
    (morph* tolerance (morph+ (morph-abs x) (least-sizes start tolerance))))
  (define (scaled-square x normal) (inner (morph-diagonal normal) (morph* x x)))
  (define (going? point weights radius damping done? steps)
    (morph-and (morph-not done?) (morph< steps limit)))
  (define (turn point weights radius damping done? steps)
    (define-values (x cost gradient normal) (apply values point))
    (define-values (step size next-damping)
      (bounded-step gradient normal weights radius damping))
    (match-let* (((and trial (_ new-cost new-gradient new-normal))
                  (point-at (morph-cast (morph+ x step) (morph-dtype x))))
                 (slope (morph* 2 (inner gradient step)))
                 (expected (morph+ slope (inner step (inner normal step))))
                 (change (refined-change cost new-cost slope
                                         (morph* 2 (inner new-gradient step))
                                         precision))
                 (gain (morph-where (morph-and (morph< expected 0)
                                               (sound? trial))
                                    (morph/ change expected) 0))
                 (taken? (morph> gain 1e-4)))
      (values (choose taken? trial point)
              (morph-where taken?
                           (morph-maximum weights (morph-diagonal new-normal))
                           weights)
              (morph-where (morph> gain 0.75)
                           (morph-maximum radius (morph* 2 size))
                           (morph-where (morph> gain 0.25) radius
                                        (morph* 0.5 size)))
              next-damping
              ;; The step is small beside the unknowns, or their deviations.
              (morph-or (morph= cost 0)
                        (morph-all (morph<= (morph-abs step) (bounds x)))
                        (morph<= (morph-abs expected)
                                 (morph+ (morph* tolerance tolerance (/ count)
                                                 cost)
                                         (morph* precision precision
                                                 (scaled-square x normal)))))
              (morph+ steps 1))))
  (define-values (point weights radius damping done? steps)
    (match-let* (((_ cost _ normal) first-point)
                 (diagonal (morph-diagonal normal)))
      (morph-while going? turn first-point
                   (morph-where (morph> diagonal 0) diagonal 1)
                   (morph-sqrt (morph-maximum (scaled-square start normal)
                                              (morph* 0.01 cost)))
                   (floating-zeros 'f64)
                   (morph-not (sound? first-point)) (counter))))
  (match-let (((x cost gradient normal) point))
    (checked (list x steps) "after ~a steps, the sum of squares is ~a"
             (list steps (morph/ cost factor factor))
             (list (morph-not (sound? point))
                   "a residual or its slope is infinite or NaN at the start"
                   "leave out the data that are missing")
             (out-of-steps (morph-not done?))
             ;; At a minimum, the residuals are orthogonal to each column of J.
             (list (morph-any
                    (morph> (morph-square gradient)
                            (morph* 100 (morph-diagonal normal)
                                    (morph+ (morph* tolerance cost)
                                            (scaled-square (bounds x)
                                                           normal)))))
                   "the step has shrunk to nothing"
                   "a residual may have a kink there, or be NaN just beyond"))))

(define (triangular-factor a)
  (define-values (q r) (morph-qr a))
  r)

(define (covariance residuals x)
  "Return the covariance of the fitted X, with the variance of RESIDUALS taken
from their size; or infinities, if they don't decide it."
  (define-values (r jacobian) (value-and-jacobians residuals x))
  (define n (morph-size x))
  (define freedom (- (morph-size r) n))
  (if (positive? freedom)
      (let* ((triangle (by-way-of-host triangular-factor jacobian))
             ;; The squares of either factor alone may be out of range.
             (root (morph* (inverse-or-nan triangle)
                           (morph/ (morph-norm r) (sqrt freedom)))))
        ;; A column that only rounding tells from the others decides nothing.
        (morph-where (morph-all (morph> (morph-abs (morph-diagonal triangle))
                                        (morph* 16 (epsilon x)
                                                (morph-norm triangle
                                                            #:axis 0))))
                     (morph-matmul root (morph-transpose root))
                     +inf.0))
      (morph-full (list n n) +inf.0 #:dtype (morph-dtype x)
                  #:placement (morph-placement x))))
