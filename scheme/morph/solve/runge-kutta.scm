;;; Single steps of y' = (f t y).  Each takes F, T, Y, the SLOPE there and a
;;; length H, and returns the list of the next y, the slope for the next step,
;;; and an estimate of the error.  The methods are in Hairer and Wanner's
;;; "Solving Ordinary Differential Equations".
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph solve runge-kutta)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module ((morph primitives lapack matrices) #:select (identity-like))
  #:use-module (morph solve iteration)
  #:use-module (srfi srfi-1)
  #:export (dormand-prince
            rodas))

(define (combination weights stages)
  (apply morph+ (filter-map (lambda (weight stage)
                              (and (not (zero? weight))
                                   (morph* (exact->inexact weight) stage)))
                            weights stages)))

(define (time-at share t h)
  (morph+ t (morph* (exact->inexact share) h)))

;; For each stage but the first, its time and the weights of the earlier ones.
(define explicit-stages
  '((1/5 1/5)
    (3/10 3/40 9/40)
    (4/5 44/45 -56/15 32/9)
    (8/9 19372/6561 -25360/2187 64448/6561 -212/729)
    (1 9017/3168 -355/33 46732/5247 49/176 -5103/18656)
    (1 35/384 0 500/1113 125/192 -2187/6784 11/84)))

(define explicit-errors
  '(71/57600 0 -71/16695 71/1920 -17253/339200 22/525 -1/40))

(define (dormand-prince f t y slope h)
  "The explicit method of order 5, with an estimate of order 4."
  (define span (morph-cast h (morph-dtype y)))
  (let next ((rows explicit-stages) (slopes (list slope)) (end y))
    (match rows
      (() (list end (last slopes)
                (morph* span (combination explicit-errors slopes))))
      (((share . weights) . rows)
       (let ((end (morph+ y (morph* span (combination weights slopes)))))
         (next rows (append slopes (list (f (time-at share t h) end))) end))))))

(define diagonal 0.25)

;; For each stage but the first: its time, the weight of df/dt, and the weights
;; of the earlier stages in the state and in the right-hand side.
(define implicit-stages
  '((0.386 -0.1043 (1.544) (-5.6688))
    (0.21 0.1035
          (0.9466785280815826 0.2557011698983284)
          (-2.430093356833875 -0.2063599157091915))
    (0.63 -0.0362
          (3.314825187068521 2.896124015972201 0.9986419139977817)
          (-0.1073529058151375 -9.594562251023355 -20.47028614809616))
    (1 0
       (1.221224509226641 6.019134481288629 12.53708332932087
                          -0.6878860361058950)
       (7.496443313967647 -10.24680431464352 -33.99990352819905
                          11.70890893206160))
    (1 0
       (1.221224509226641 6.019134481288629 12.53708332932087
                          -0.6878860361058950 1)
       (8.083246795921522 -7.981132988064893 -31.52159432874371
                          16.31930543123136 -6.058818238834054))))

(define (rodas f t y slope h)
  "Rosenbrock's method RODAS, which is L-stable and of order 4, with an estimate
of order 3.  It has no use for SLOPE."
  (define dtype (morph-dtype y))
  (define span (morph-cast h dtype))
  (define-values (value by-time by-state) (value-and-jacobians f t y))
  ;; A short step gets past an infinite derivative, as of a root at 0.
  (define (finite x) (morph-cast (morph-where (morph-isfinite x) x 0) dtype))
  (define inverse
    (inverse-or-nan (morph- (morph/ (identity-like (finite by-state)) diagonal)
                            (morph* span (finite by-state)))))
  (define (stage value weight . others)
    (inner inverse
           (apply morph+
                  (morph* span
                          (morph+ value (morph* weight span (finite by-time))))
                  others)))
  (let next
    ((rows implicit-stages) (stages (list (stage value diagonal))) (end y))
    (match rows
      (() (list (morph+ end (last stages)) slope (last stages)))
      (((share weight in-state in-side) . rows)
       (let ((end (morph+ y (combination in-state stages))))
         (next rows
               (append stages
                       (list (stage (f (time-at share t h) end) weight
                                    (combination in-side stages))))
               end))))))
