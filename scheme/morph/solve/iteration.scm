;;; What the solvers' loops share.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph solve iteration)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module ((morph graph function) #:select (function-outputs))
  #:use-module ((morph graph node) #:select (mesh-of placement-of))
  #:use-module ((morph primitives arithmetic) #:select (zeros))
  #:use-module ((morph primitives check) #:select (make-status-check))
  #:use-module ((morph primitives derivatives lapack) #:select (make-lapack))
  #:use-module ((morph primitives lapack matrices) #:select (identity-like))
  #:use-module ((morph primitives place) #:select (beside))
  #:use-module ((morph transforms jacobian) #:select (jacobian-blocks))
  #:use-module ((morph transforms jvp) #:select (differentiable))
  #:use-module (srfi srfi-1)
  #:export (floating-zeros
            counter
            epsilon
            inner
            largest
            all-finite
            choose
            least-sizes
            jacobians
            value-and-jacobians
            by-way-of-host
            inverse-or-nan
            refined-change
            out-of-steps
            checked))

;; The solvers' own arrays have no placement, so they go where the user's are.
(define (floating-zeros dtype . shape)
  (zeros dtype (list->vector shape)))

(define (counter)
  (floating-zeros 's64))

(define (epsilon x)
  (if (eq? (morph-dtype x) 'f32) (expt 2. -23) (expt 2. -52)))

(define (inner a b)
  "Return the sums of the products of A and B along the last axis."
  (morph-sum (morph* a b) #:axis -1))

(define (largest x)
  (morph-max (morph-abs x)))

(define (all-finite x)
  (morph-all (morph-isfinite x)))

(define (choose test a b)
  "Return the tree A if TEST is true, and else B.  Unlike a branch, this lets a
batch of problems take their turns together."
  (morph-tree-map (lambda (a b) (morph-where test a b)) a b))

(define (least-sizes start tolerance)
  "Return the sizes below which unknowns that began at START count as 0."
  (morph* tolerance
          (morph-where (morph= start 0) (largest start) (morph-abs start))))

(define (jacobians function)
  "Return the Jacobians of FUNCTION's only output.  They are on its device even
if they are constant, for by-way-of-host to see."
  (map (lambda (jacobian) (beside (car (function-outputs function)) jacobian))
       (car (jacobian-blocks function))))

(define (value-and-jacobians f . arguments)
  "Return F of ARGUMENTS, and then its Jacobian by each."
  (let ((function (differentiable (lambda (inputs) (list (apply f inputs)))
                                  arguments)))
    (apply values (car (function-outputs function)) (jacobians function))))

(define (by-way-of-host procedure . arrays)
  "Return PROCEDURE of ARRAYS, computed where LAPACK is, and brought back."
  (define host (morph-device 'cpu))
  (match (any placement-of arrays)
    ((or #f (? (lambda (placement) (eq? placement host))))
     (apply procedure arrays))
    (placement
     (morph-place (apply procedure
                         (map (lambda (x) (morph-place x host)) arrays))
                  (match (any mesh-of arrays)
                    (#f placement)
                    (mesh (replicated mesh)))))))

(define (inverse-or-nan a)
  "Return the inverse of A; or NaNs, if it is singular or not finite."
  (by-way-of-host
   (lambda (a) (car (make-lapack (list a (identity-like a)) '(solve lenient))))
   a))

(define (refined-change old new slope-before slope-after precision)
  "Return NEW less OLD, values of that PRECISION at the ends of a step.  Where
rounding may hide it, the slopes tell it better (Hager and Zhang, 2005)."
  (let ((change (morph- new old)))
    (morph-where (morph<= (morph-abs change)
                          (morph* (expt precision 2/3) (morph-abs old)))
                 (morph* 0.5 (morph+ slope-before slope-after))
                 change)))

;;; Failures

(define (out-of-steps test)
  (list test "it has not converged"
        "raise #:max-steps or #:tolerance, or start nearer"))

(define (checked arrays progress figures . failures)
  "Return ARRAYS as values, which are errors if any of FAILURES holds.  Each is
(test cause hint).  The first is told, with FIGURES in the places of PROGRESS."
  (define status
    (fold-right (lambda (failure number otherwise)
                  (morph-where (car failure) number otherwise))
                0 failures (iota (length failures) 1)))
  (define templates
    (map (match-lambda
           ((_ cause hint)
            (string-append cause ": " progress
                           (if hint (string-append "\nhint: " hint) ""))))
         failures))
  (apply values
         (map (lambda (x)
                (make-status-check x status templates
                                   (morph-stop-gradient figures)))
              arrays)))
