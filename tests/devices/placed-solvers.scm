;;; The solvers work where their data are, from a start that is a number.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (morph operators) (morph solve)
             (support gpu) (support harness) (support problems))

(define (balance y)
  (solution-of (find-root (lambda (x) (morph-sum (- x y))) 0)))

(test "on a mesh"
  (define cpu (morph-device 'cpu))
  (define y
    (morph-place #f64(1 3) (sharded (make-mesh (list cpu cpu) '(2) '(x)) '(x))))
  (define (residuals x) (- x y))
  (define-values (fit info) (least-squares residuals 0))
  (assert-close `(2 ((1)) 2 2 (1/2 3/2) (0 ,(- 2 (* 2 (exp -1/8)))))
                (plain
                 (list fit (assq-ref info 'covariance) (balance y)
                       (solution-of (minimize (compose morph-sum cosh residuals)
                                              0))
                       (solution-of (solve-cg (lambda (x) (* 2 x)) y))
                       (integrate-ode (lambda (t x) (- (morph-mean y) x)) 0
                                      '(0 0.125) #:stiff? #t)))
                #:rtol 1e-7))

(test "on a GPU, which has no LAPACK"
  (assert-agrees 1e-12 (lambda (y) (list (balance y) ((morph-grad balance) y)))
                 (noise 'f64 3)))
