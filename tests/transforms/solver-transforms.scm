;;; The solvers under gradients, morph-vmap, morph-jit, loops and one another.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support problems)
             (ice-9 match)
             (morph)
             (morph operators)
             (morph solve)
             (srfi srfi-1))

(define xs (morph-linspace 0 2 5))

;; Each takes three positive numbers to an array.

(define (lowest p)
  (solution-of (minimize (lambda (x)
                           (+ (morph-sum (- (exp x) (* p x)))
                              (morph-square (morph-sum (* p x)))))
                         (morph-zeros '(3)) #:tolerance 1e-13)))

(define (fit p)
  (define data (morph-interp xs '(0 1 2) p))
  (least-squares (match-lambda ((a b) (- (* a (exp (* b xs))) data))) '(1 0)
                 #:tolerance 1e-13))

(define (fitted p)
  (define-values (x info) (fit p))
  (morph-concat (list (morph-stack (cons (assq-ref info 'value) x))
                      (morph-flatten (assq-ref info 'covariance)))))

(define (root p)
  (solution-of (find-root (lambda (x) (+ (* x x x) (morph-cumsum (* p x)) -1))
                          (morph-ones '(3)))))

(define (solved p)
  (solution-of (solve-cg (lambda (u) (+ (laplacian u) (* p u))) (sin p)
                         #:preconditioner (lambda (u) (/ u (+ p 2)))
                         #:tolerance 1e-13)))

(define (path stiff?)
  (lambda (p)
    (match-let (((damping start end) (morph-unstack p)))
      (car (integrate-ode (lambda (t state)
                            (match-let (((x v) state))
                              (list v (- (cos t) (sin x) (* damping v)))))
                          (list start 0)
                          (morph-stack (list (/ damping 9) (/ end 2) end))
                          #:stiff? stiff? #:tolerance 1e-10)))))

(define point (morph '(0.7 1.1 2.3)))
(define points (morph '((0.7 1.1 2.3) (3. 0.2 0.5) (1. 1. 1.5))))

(define (differences f x direction)
  (/ (- (f (+ x (* 1e-5 direction))) (f (- x (* 1e-5 direction)))) 2e-5))

(for-each
 (match-lambda
   ((name f second-order?)
    (define jitted (morph-jit f))
    (define direction (morph '(1. -2. 0.5)))
    (define (total p) (morph-sum (sin (f p))))
    (define gradient (morph-jit (morph-grad total)))
    (define (each f) (map (compose plain f) (morph-unstack points)))

    (test (format #f "~a gives the same under morph-jit and morph-vmap" name)
      (assert-equal (plain (f point)) (plain (jitted point)))
      (assert-close (each jitted) (plain ((morph-vmap f) points)) #:rtol 1e-8))

    (test (format #f "both modes through ~a agree with differences" name)
      (define-values (value tangent)
        (morph-jvp f (list point) (list direction)))
      (assert-close (plain (differences jitted point direction)) (plain tangent)
                    #:rtol 1e-6)
      (assert-close (plain (differences (lambda (p)
                                          (morph-sum (sin (jitted p))))
                                        point direction))
                    (plain (morph-dot (gradient point) direction))
                    #:rtol 1e-6))

    (test (format #f "gradients through ~a batch, in either order" name)
      (assert-close (each gradient) (plain ((morph-vmap gradient) points))
                    #:rtol 1e-7)
      (assert-close (each gradient)
                    (plain ((morph-grad (compose morph-sum (morph-vmap total)))
                            points))
                    #:rtol 1e-7))

    (when second-order?
      (test (format #f "second derivatives through ~a agree with differences"
                    name)
        (assert-close (plain (differences gradient point direction))
                      (plain ((morph-grad (lambda (p)
                                            (morph-dot (gradient p) direction)))
                              point))
                      #:rtol 1e-5)))))
 `((minimize ,lowest #t) (least-squares ,fitted #t) (find-root ,root #t)
   (solve-cg ,solved #t) (integrate-ode ,(path #f) #t)
   ("stiff integrate-ode" ,(path #t) #f)))

(test "a batch of fits takes its turns together"
  (define plan
    (call-with-output-string
      (lambda (port)
        (morph-explain (solution-of ((morph-vmap fit) points)) port))))
  (assert-true (string-contains plan "solve f64 (3 2 2)"))
  (assert-false (string-contains plan "solve f64 (2 2)")))

(define (square-root a)
  (solution-of (find-root (lambda (x) (- (* x x) a)) 1)))

(test "a solution's derivative holds to any order, and is 0 by the start"
  (assert-close 3/256
                (plain ((morph-grad (morph-grad (morph-grad square-root))) 4.)))
  (assert-equal 0. (plain ((morph-grad (lambda (start)
                                         (solution-of (find-root sin start))))
                           3.))))

(test "a derivative is right where the start is already the solution"
  (assert-close 1/2 (plain ((morph-grad square-root) 1.))))

(test "the least value has derivatives, the first even at a singular Hessian"
  (define (least a)
    (info-of value (minimize (lambda (x)
                               (- (exp (morph-sum x)) (* a (morph-sum x))))
                             #f64(0 0))))
  (define (strict a)
    (info-of value (minimize (lambda (x) (- (exp x) (* a x))) 0)))
  (assert-close (- (log 3)) (plain ((morph-grad least) 3.)) #:rtol 1e-7)
  (assert-close -1/3 (plain ((morph-hessian strict) 3.)) #:rtol 1e-7))

(test "a solver works in a loop's body, and in another's procedure"
  (define (thrice a) (morph-for 0 3 (lambda (i x) (square-root (+ x i))) a))
  (define (written a) (sqrt (+ 2 (sqrt (+ 1 (sqrt a))))))
  (assert-close (plain ((morph-grad written) 9.))
                (plain ((morph-grad thrice) 9.)))
  (assert-close 9 (plain (solution-of
                          (minimize (lambda (a)
                                      (morph-square (- (square-root a) 3)))
                                    2)))
                #:rtol 1e-6)
  (assert-close 0.8
                (plain (solution-of
                        (least-squares
                         (lambda (k)
                           (- (integrate-ode (lambda (t y) (* -1 k y)) 1 xs)
                              (exp (* -0.8 xs))))
                         2)))
                #:rtol 1e-6))

(test "a derivative is accurate where the solution is at rest"
  (for-each
   (lambda (stiff?)
     (define (end slope start)
       (morph-index (integrate-ode slope start '(0 10) #:stiff? stiff?) 1))
     (define (decayed start) (end (lambda (t y) (- y)) start))
     (define (driven force) (end (lambda (t y) (* force (cos (* 5 t)))) 0))
     (assert-close (list (exp -10) (exp -10))
                   (plain ((morph-vmap (morph-grad decayed)) #f64(0 1e-12)))
                   #:atol 1e-7)
     (assert-close (/ (sin 50) 5) (plain ((morph-jacobian driven) 0.))
                   #:atol 1e-6))
   '(#f #t)))

(test "a trial's NaN does not reach a gradient"
  (define (level k)
    (morph-index (integrate-ode (lambda (t y) (* -2 k (sqrt y))) 1 '(0 0.9)
                                #:tolerance 1e-4)
                 1))
  (assert-close -0.18 (plain ((morph-grad level) 1.)) #:rtol 0.02))

(test "nor does it through a matrix product, which would spread it"
  (define (level k)
    (morph-index (integrate-ode (lambda (t y) (* -2 (morph-matmul k (sqrt y))))
                                #f64(1 1) '(0 0.99) #:tolerance 1e-2)
                 1 0))
  (assert-close '((-0.0198 -0.0198) (0 0))
                (plain ((morph-grad level) (morph-eye 2))) #:atol 0.01))

(test "a failure is raised under every transform, and names its example"
  (assert-error 'value 'find-root ((morph-jit square-root) -1.) "after")
  (assert-error 'value 'find-root (realize ((morph-grad square-root) -2.))
                "after")
  (assert-error 'value 'find-root
                (realize ((morph-vmap square-root) #f64(4 9 -2)))
                "in example (2) of the batch")
  (assert-error 'value 'find-root
                (realize ((morph-vmap (morph-vmap square-root))
                          (morph '((1. 2. 3.) (4. 5. -7.)))))
                "in example (1 2) of the batch")
  (assert-error 'value 'integrate-ode
                (realize ((morph-vmap (lambda (y)
                                        (integrate-ode (lambda (t y) (* y y)) y
                                                       '(0 1))))
                          #f64(0.5 2)))
                "in example (1) of the batch, the step has shrunk"))

(test "the tolerance and the limit may be traced"
  (define steps
    (morph-jit (lambda (tolerance limit)
                 (info-of steps (minimize rosenbrock #f64(-1.2 1)
                                          #:tolerance tolerance
                                          #:max-steps limit)))))
  (assert-true (< (steps 0.1 (morph 99)) (steps 1e-9 (morph 99))))
  (assert-error 'value 'minimize (steps 1e-9 (morph 7)) "after 7 steps"))
