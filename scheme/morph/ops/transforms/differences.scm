;;; Checking a pullback against central differences.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops transforms differences)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module ((morph core extension) #:select (%make-storage))
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module ((morph ops queries) #:select (morph-size))
  #:use-module (morph ops conversion)
  #:use-module (morph ops elementwise)
  #:use-module (morph ops reductions)
  #:use-module (morph transforms jvp)
  #:use-module (morph transforms transpose)
  #:export (check-pullback))

(define trials 3)

(define (in-f64 x)
  "Return X in f64, or if it is complex in c64."
  (morph-cast x (promote-dtypes (dtype-of x) 'f64)))

(define (noise x state)
  "Return normal random numbers, of X's shape and dtype."
  (define (reals)
    (let ((elements (%make-storage 'f64 (morph-size x))))
      (random:normal-vector! elements state)
      (make-concrete 'f64 (shape-of x) elements)))
  (morph-cast (if (dtype-complex? (dtype-of x))
                  (morph-complex (reals) (reals))
                  (reals))
              (dtype-of x)))

(define (sum-of-products measure as bs)
  (apply + (map (lambda (a b)
                  (morph->scalar (morph-sum (measure (morph* (in-f64 a) b)))))
                as bs)))

(define (precision outputs)
  (apply max (map (lambda (x)
                    (case (real-dtype (dtype-of x))
                      ((f64) 2.2e-16)
                      ((f32) 1.2e-7)
                      (else 7.8e-3)))
                  outputs)))

(define (check-pullback procedure primals)
  "Raise an error unless the pullback of PROCEDURE, from a list of inexact
morphisms to another, agrees with its differences about PRIMALS, in f64."
  (define state (seed->random-state 0))
  (define function (differentiable procedure (map in-f64 primals)))
  (define inputs (function-inputs function))
  (define outputs (function-outputs function))
  (define pullback (make-pullback function))

  (define (check-along x position gradient weights)
    (let* ((epsilon (precision outputs))
           (step (expt epsilon 0.4))
           (direction (morph* (noise x state)
                              (morph-maximum (morph-abs x) 0.1)))
           (at (lambda (distance)
                 (let ((moved (morph+ x (morph* direction distance))))
                   (procedure (map (lambda (y) (if (eq? y x) moved y))
                                   inputs)))))
           (slopes (map (lambda (above below)
                          (morph/ (morph- (in-f64 above) below) (* 2 step)))
                        (at step) (at (- step))))
           (expected (sum-of-products morph-real weights slopes))
           (found (if gradient
                      (sum-of-products morph-real (list gradient)
                                       (list direction))
                      0.0))
           (tolerance (+ (* 10 step (sum-of-products morph-abs weights slopes))
                         (* 100 (/ epsilon step)
                            (sum-of-products morph-abs weights outputs)))))
      (unless (and (<= (abs (- found expected)) tolerance) (finite? expected))
        (raise-morph-error
         'value "along a direction in array ~a of the arguments, of shape ~a, \
the gradient gives a slope of ~a, but differences give ~a"
         position (vector->list (shape-of x)) found expected
         #:hint "they also differ at a kink, a jump or a stopped gradient"))))

  (do ((trial 0 (1+ trial)))
      ((= trial trials) #t)
    (let ((weights (map (lambda (x) (noise x state)) outputs)))
      (for-each (lambda (x position gradient)
                  (check-along x position gradient weights))
                inputs (iota (length inputs)) (pullback weights)))))
