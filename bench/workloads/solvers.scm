;;; Our side of the problems in solvers.py, under morph-jit.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads solvers)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (morph solve)
  #:use-module (timing row))

(define (fit y x)
  (define (residuals p)
    (match-let* (((height middle width floor) (morph-unstack p))
                 (z (morph/ (morph- x middle) width)))
      (morph- (morph+ (morph* height (morph-exp (morph- (morph* z z)))) floor)
              y)))
  (define-values (p info) (least-squares residuals (morph '(1. 0. 1. 0.))))
  (morph-set p (morph-abs (morph-index p 2)) 2))

(define (descend start)
  (define (rosenbrock x)
    (let ((a (morph-index x (slice #f -1)))
          (b (morph-index x (slice 1 #f))))
      (morph-sum (morph+ (morph* 100 (morph-square (morph- b (morph* a a))))
                         (morph-square (morph- 1 a))))))
  (define-values (x info) (minimize rosenbrock start))
  x)

(define (lorenz start times)
  (define (slope t state)
    (match-let (((x y z) (morph-unstack state)))
      (morph-stack (list (morph* 10 (morph- y x))
                         (morph- (morph* x (morph- 28 z)) y)
                         (morph- (morph* x y) (morph* 8/3 z))))))
  (integrate-ode slope start times))

(define (for-rows solve)
  (lambda (rows . others)
    ((morph-vmap (lambda (row) (apply solve row others))) rows)))

(define-syntax-rule (define-jitted-rows (name procedure) ...)
  (begin (define-prepared-rows (name) inputs
           (let ((jitted (morph-jit procedure)))
             (lambda () (apply jitted inputs))))
         ...))

(define-jitted-rows
  ("fit" fit) ("fit-1000" (for-rows fit))
  ("minimize" descend) ("minimize-1000" (for-rows descend))
  ("lorenz" lorenz) ("lorenz-1000" (for-rows lorenz)))
