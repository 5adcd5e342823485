;;; The solvers' answers, against mathematics and SciPy, and their failures.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support problems)
             (support python)
             (ice-9 match)
             (morph)
             (morph operators)
             (morph solve)
             (srfi srfi-1)
             (srfi srfi-9))

(define pi (acos -1))

(define-syntax-rule (assert-solution expected call tolerance ...)
  (assert-close expected (plain (solution-of call)) tolerance ...))

(define (norm-squared x) (morph-sum (morph-square (abs x))))

;;; minimize

(test "minimize descends Rosenbrock's valley in about as many steps as is usual"
  (define-values (x info) (minimize rosenbrock #f64(-1.2 1)))
  (assert-close '(1 1) (plain x) #:rtol 1e-8)
  (assert-close 0 (plain (assq-ref info 'value)) #:atol 1e-16)
  (assert-true (< 20 (plain (assq-ref info 'steps)) 70))
  (assert-solution (make-list 100 1) (minimize rosenbrock (morph-zeros '(100)))
                   #:rtol 1e-7))

(test "a minimum does not depend on the value's scale or offset"
  (for-each (match-lambda
              ((scale offset)
               (assert-solution '(1 1)
                                (minimize (lambda (x)
                                            (+ offset (* scale (rosenbrock x))))
                                          #f64(-1.2 1))
                                #:rtol 1e-5)))
            '((1e-30 0.) (1e30 0.) (1. 1e12) (1e9 -1e9))))

(test "minimize goes far, backs away from NaN, and stays at a minimum"
  (assert-solution 1e9 (minimize (lambda (x) (morph-square (- x 1e9))) 0))
  (assert-solution 1e25 (minimize (lambda (x) (morph-square (- x 1e25))) 0))
  (assert-solution 1e-12 (minimize (lambda (x) (- x (* 1e-12 (log x)))) 3)
                   #:rtol 1e-7)
  (assert-solution 1e-3 (minimize (lambda (x) (- (* 1000 x) (log x))) 0.5))
  (assert-solution '(1 1) (minimize rosenbrock #f64(1.000000000001 1)))
  (assert-equal 0 (plain (info-of steps (minimize rosenbrock #f64(1 1))))))

(test "minimize says why it fails, and how far it got"
  (assert-error 'value 'minimize
                (minimize rosenbrock #f64(-1.2 1) #:max-steps 3)
                "not converged: after 3 steps, the value is 4.")
  (assert-error 'value 'minimize (minimize log -1) "NaN at the start")
  (assert-error 'value 'minimize (minimize identity 0) "without end")
  (assert-error 'value 'minimize (minimize (lambda (x) (- (* x x))) 1)
                "without end")
  (assert-error 'value 'minimize
                (minimize (lambda (x) (morph-where (morph< x 1) +nan.0 x)) 3)
                "shrunk to nothing")
  (assert-error 'shape 'minimize (minimize identity #f64(1 2)) "one number")
  (assert-error 'dtype 'minimize (minimize (lambda (x) (* x +i)) 1) "a real"))

;;; least-squares

(define xs (morph-linspace 0 4 9))
(define ys #f64(2.9 2.2 1.8 1.3 1.1 0.9 0.8 0.65 0.6))

(define decay-residuals
  (match-lambda ((a b c) (- (+ (* a (exp (* -1 b xs))) c) ys))))

(test "a line's fit and covariance are those of the formulas"
  (define-values (line info)
    (least-squares (match-lambda
                     ((a b) (- (+ a (* b (morph '(-1 0 1)))) #f64(1 2 6))))
                   '(0 0)))
  (assert-close '(3 5/2) (plain line))
  (assert-close 3/2 (plain (assq-ref info 'value)))
  (assert-close '((1/2 0) (0 3/4)) (plain (assq-ref info 'covariance))
                #:atol 1e-12))

(test "the covariance holds in f32 for residuals whose squares it cannot hold"
  (for-each
   (lambda (unit)
     (define (residuals a) (* unit (- (morph-broadcast-to a 3) #f32(1 2 6))))
     (assert-close '((7/3))
                   (plain (info-of covariance
                                   (least-squares residuals #f32(0))))
                   #:rtol 1e-5))
   '(1e-25 1e25)))

(test "residuals whose squares f64 cannot hold are fitted all the same"
  (assert-solution '(3)
                   (least-squares (lambda (a)
                                    (* 1e-200 (- (morph-broadcast-to a 3)
                                                 #f64(1 2 6))))
                                  #f64(0))
                   #:rtol 1e-7))

(test "an error gives the sum of squares of tiny residuals in their own unit"
  ;; After a step from 5 down to about 4, it is some thousands times 1e-240.
  (assert-error 'value 'least-squares
                (realize (solution-of
                          (least-squares
                           (lambda (a) (* 1e-120 (- (exp a) #f64(1 2 6))))
                           #f64(5) #:max-steps 1)))
                "e-23"))

(test "a fit does not depend on the units of unknowns or residuals"
  (define expected
    (plain (solution-of (least-squares decay-residuals '(1 1 0)))))
  (define units '(1e-25 1e20 1.))
  (assert-solution (map * expected units)
                   (least-squares (lambda (p)
                                    (* 1e-30 (decay-residuals (map / p units))))
                                  '(1e-25 1e20 0))
                   #:rtol 1e-7))

(test "exact fits end, at 0 and at a singular Jacobian too"
  (assert-solution '(2 0)
                   (least-squares (match-lambda
                                    ((a b) (- (* a (exp (* b xs))) 2)))
                                  '(1 1))
                   #:atol 1e-12)
  (assert-solution 0 (least-squares morph-square 1) #:atol 1e-12)
  (assert-solution 0 (least-squares morph-square 0)))

(test "unknowns that the data don't decide have an infinite covariance"
  (define-values (p info)
    (least-squares (match-lambda ((a b unused) (- (* (+ a b) xs) ys)))
                   '(1 2 3)))
  (assert-close (plain (/ (morph-dot xs ys) (morph-dot xs xs)))
                (plain (+ (first p) (second p))) #:rtol 1e-7)
  (assert-equal 3. (plain (third p)))
  (assert-true (morph-all? (morph-isinf (assq-ref info 'covariance))))
  (assert-equal '((+inf.0 +inf.0) (+inf.0 +inf.0))
                (plain (info-of covariance
                                (least-squares (lambda (p) (- (morph-sum p) 1))
                                               #f64(3 4))))))

(test "least-squares backs away from NaN, and says when it cannot"
  (assert-solution 1e-4 (least-squares (lambda (x) (- (log x) (log 1e-4))) 1))
  (assert-error 'value 'least-squares
                (least-squares (lambda (x) (- x #f64(1 +nan.0))) 0)
                "NaN at the start")
  (assert-error 'value 'least-squares
                (least-squares (lambda (x) (morph-where (morph< x 1) +nan.0 x))
                               3)
                "shrunk to nothing")
  (assert-error 'value 'least-squares
                (least-squares decay-residuals '(1 1 0) #:max-steps 2)
                "not converged: after 2 steps, the sum of squares is"))

;;; find-root

(test "find-root gets every digit, where plain Newton steps would diverge too"
  (assert-solution (sqrt 2) (find-root (lambda (x) (- (* x x) 2)) 1)
                   #:rtol 1e-15)
  (assert-solution 0 (find-root atan 20) #:atol 1e-15)
  (assert-solution 0 (find-root (lambda (x) (- (exp x) 1)) -50) #:atol 1e-15)
  (assert-solution 0 (find-root (lambda (x) (cos (+ x (/ pi 2)))) 0)
                   #:atol 1e-15)
  (assert-solution 1e-20 (find-root (lambda (x) (log (* x 1e20))) 1e-18))
  (assert-solution 0 (find-root (lambda (x) (* x x x)) 1) #:atol 1e-14))

(test "find-root solves hard systems of Moré, Garbow and Hillstrom"
  (assert-solution '(1 1)
                   (find-root (match-lambda
                                ((a b) (list (* 10 (- b (* a a))) (- 1 a))))
                              '(-1.2 1)))
  (assert-solution '(1.098159e-5 9.106146)
                   (find-root (match-lambda
                                ((a b) (list (- (* 1e4 a b) 1)
                                             (+ (exp (- a)) (exp (- b))
                                                -1.0001))))
                              '(0 1))
                   #:rtol 1e-6)
  (assert-solution '(0 0 0 0)
                   (find-root (match-lambda
                                ((a b c d) (list (+ a (* 10 b)) (- c d)
                                                 (morph-square (- b (* 2 c)))
                                                 (morph-square (- a d)))))
                              '(3 -1 0 1))
                   #:atol 1e-8))

(test "find-root leaves a start at which the Jacobian is singular"
  (assert-solution '(2 3)
                   (find-root (match-lambda ((a b)
                                             (list (- a 2) (- (* a b) 6))))
                              '(0 0))))

(test "so it does with a matrix that is factored in the background"
  (define (chain x) (- (* x (morph-set (morph-roll x 1) 1 0)) 1))
  (define start (morph-set (morph-ones '(500)) 0 0))
  (assert-solution (make-list 500 1) (find-root chain start)))

(test "find-root says why it fails, and how far it got"
  (define (no-root x) (+ (* x x) 1))
  (assert-error 'value 'find-root (find-root no-root 0.7)
                "the value's norm is 1.")
  (assert-error 'value 'find-root (find-root no-root 0) "singular")
  (assert-error 'value 'find-root (find-root exp 0)
                "not converged: after 500 steps")
  (assert-error 'value 'find-root (find-root sqrt -1) "NaN at the start")
  (assert-error 'shape 'find-root (find-root morph-sum #f64(1 2))
                "1 equations for 2 unknowns"))

;;; solve-cg

(test "conjugate gradients solve Poisson's equation, at any scale"
  (for-each (lambda (scale)
              (assert-solution (map (lambda (i) (* scale i (- 51 i) 1/2))
                                    (iota 50 1))
                               (solve-cg laplacian (morph-full '(50) scale))
                               #:rtol 1e-8))
            '(1. 1e-200 1e200 0.)))

(test "a preconditioner saves steps"
  (define weights (morph-pow 10 (morph-linspace 0 6 40)))
  (define (multiply u) (+ (laplacian u) (* weights u)))
  (define (steps . options)
    (define-values (x info)
      (apply solve-cg multiply (morph-ones '(40)) options))
    (assert-close (make-list 40 1) (plain (multiply x)) #:atol 1e-7)
    (assert-close 0 (plain (assq-ref info 'value)) #:atol 1e-7)
    (plain (assq-ref info 'steps)))
  (assert-true (< (* 4
                     (steps #:preconditioner (lambda (u) (/ u (+ weights 2)))))
                  (steps))))

(test "solve-cg says why it fails, and how far it got"
  (define ones (morph-ones '(50)))
  (assert-error 'value 'solve-cg (solve-cg laplacian ones #:max-steps 5)
                "after 5 steps, the residual is")
  (assert-error 'value 'solve-cg (solve-cg - ones) "not positive definite")
  (assert-error 'value 'solve-cg (solve-cg identity #f64(1 +inf.0)) "NaN")
  (assert-error 'value 'solve-cg (solve-cg (lambda (x) (* x +nan.0)) ones)
                "NaN")
  (assert-error 'shape 'solve-cg (solve-cg morph-sum ones) "but returns #()"))

;;; integrate-ode

(define (both-methods check)
  (for-each (lambda (stiff?)
              (check (lambda arguments
                       (apply integrate-ode
                              (append arguments (list #:stiff? stiff?))))))
            '(#f #t)))

(define (spring t state)
  (list (second state) (- (first state))))

(test "the times may go either way, repeat, or be far from 0"
  (both-methods
   (lambda (integrate)
     (for-each (lambda (times)
                 (assert-close (map (lambda (t) (cos (- t (car times)))) times)
                               (plain (car (integrate spring '(1 0) times)))
                               #:atol 1e-6))
               '((0 1 2 30) (5 2 -3) (0 1 1 0) (7) (1700000000 1700000003))))))

(test "the error follows the tolerance, and the steps the method's order"
  (define (slope t y) (* (cos t) y))
  (for-each (match-lambda
              ((stiff? tolerance limit)
               (assert-close (list 1 (exp (sin 10)))
                             (plain (integrate-ode slope 1 '(0 10)
                                                   #:stiff? stiff?
                                                   #:tolerance tolerance
                                                   #:max-steps limit))
                             #:rtol (* 20 tolerance))))
            '((#f 1e-4 30) (#f 1e-12 700) (#t 1e-4 70) (#t 1e-12 4000))))

(test "a tiny state is followed with an absolute tolerance to match"
  (assert-close (list 1e-20 (* 1e-20 (exp -10)))
                (plain (integrate-ode (lambda (t y) (- y)) 1e-20 '(0 10)
                                      #:absolute-tolerance 1e-35))
                #:rtol 1e-6))

(test "steps get past a jump, an infinite derivative and a trial's NaN"
  (both-methods
   (lambda (integrate)
     (assert-close '(0 1)
                   (plain (integrate (lambda (t y)
                                       (morph-where (morph< t 1) 1 0))
                                     0 '(0 3)))
                   #:rtol 1e-5)
     (assert-close '(0 18) (plain (integrate (lambda (t y) (sqrt t)) 0 '(0 9)))
                   #:rtol 1e-6)
     (assert-close '(1 1e-4)
                   (plain (integrate (lambda (t y) (* -2 (sqrt y))) 1 '(0 0.99)
                                     #:tolerance 1e-3))
                   #:atol 1e-3))))

(test "a stiff equation takes few steps, and is named in a hint"
  (define (slope t y) (- (* -1e6 (- y (cos t))) (sin t)))
  (assert-close (list 1 (cos 10))
                (plain (integrate-ode slope 1 '(0 10) #:stiff? #t
                                      #:max-steps 2000))
                #:rtol 1e-7)
  (assert-error 'value 'integrate-ode
                (integrate-ode slope 1 '(0 10) #:max-steps 2000)
                "#:stiff? #t"))

(test "integrate-ode says why it fails, and how far it got"
  (both-methods
   (lambda (integrate)
     (assert-error 'value 'integrate-ode
                   (integrate (lambda (t y) (sqrt (- 1 t))) 0 '(0 0.5 2 3))
                   "shrunk to nothing")
     (assert-error 'value 'integrate-ode
                   (integrate (lambda (t y) (* y y)) 0.4 '(0 2 3))
                   "the time is 2.")
     (assert-error 'value 'integrate-ode (integrate spring '(1 +nan.0) '(0 1))
                   "NaN at the start")
     (assert-error 'value 'integrate-ode (integrate spring '(1 0) '(0 1 +inf.0))
                   "a time is infinite")))
  (assert-error 'shape 'integrate-ode (integrate-ode spring '(1 0) 5)
                "a vector")
  (assert-error 'dtype 'integrate-ode (integrate-ode spring '(1 0) '(0 +i))
                "real")
  (assert-error 'shape 'integrate-ode
                (integrate-ode (lambda (t y) (morph-unstack y)) #f64(1 0)
                               '(0 1))
                "morph-stack")
  (assert-error 'dtype 'integrate-ode
                (integrate-ode (lambda (t y) (* y +i)) 1 '(0 1))
                "complex"))

;;; What they share

(define-record-type <box> (box content label) box? (content content)
                    (label label))

(test "unknowns are trees, which come back with their structure"
  (define (misfits tree)
    (list (- (assq-ref tree 'matrix) (morph '((1 2) (3 4))))
          (- (content (assq-ref tree 'box)) 5)))
  (define start `((matrix . ,(morph-zeros '(2 2))) (box . ,(box 0 "kept"))))
  (for-each (lambda (x)
              (assert-close '((1 2) (3 4)) (plain (assq-ref x 'matrix))
                            #:rtol 1e-7)
              (assert-close 5 (plain (content (assq-ref x 'box))) #:rtol 1e-7)
              (assert-equal "kept" (label (assq-ref x 'box))))
            (list (solution-of (least-squares misfits start))
                  (solution-of (find-root misfits start))
                  (solution-of (minimize (lambda (x)
                                           (apply + (map norm-squared
                                                         (misfits x))))
                                         start))))
  (assert-equal '((a . #(3 2 2)) (b . #(3)))
                (morph-tree-map morph-shape
                                (integrate-ode (lambda (t y) y)
                                               `((a . ,(morph-eye 2)) (b . 1))
                                               '(0 1 2)))))

(test "unknowns may be complex"
  (assert-solution +i (find-root (lambda (z) (+ (* z z) 1)) 1+i))
  (assert-solution 2-3i (minimize (lambda (z) (norm-squared (- z 2-3i))) +i))
  (assert-solution '(1 +i)
                   (solve-cg (lambda (x) (morph-matmul '((2 +i) (-i 2)) x))
                             (morph '(1 +i))))
  (assert-close (list 1 (exp +2i))
                (plain (integrate-ode (lambda (t y) (* +i y))
                                      (morph 1 #:dtype 'c64) '(0 2)))
                #:rtol 1e-7))

(test "f32 stays f32, with a tolerance that it can reach"
  (define (check expected x)
    (assert-equal 'f32 (morph-dtype x))
    (assert-close expected (plain x) #:rtol 1e-4))
  (check '(1 1) (solution-of (minimize rosenbrock #f32(-1.2 1))))
  (check (list (sqrt 2))
         (solution-of (find-root (lambda (x) (- (* x x) 2)) #f32(1))))
  (check (list (log 2))
         (solution-of (least-squares (lambda (x) (- (exp x) #f32(1 3)))
                                     #f32(3))))
  (check '(3/2 2 3/2) (solution-of (solve-cg laplacian #f32(1 1 1))))
  (both-methods
   (lambda (integrate)
     (check `((1) (,(exp -2)))
            (integrate (lambda (t y) (* -1 t y)) #f32(1) '(0 2))))))

(test "a procedure is called once, so its random numbers stay the same"
  (define calls 0)
  (define-values (x info)
    (minimize (lambda (x)
                (set! calls (1+ calls))
                (norm-squared (- x (morph-uniform '(3)))))
              #f64(5 5 5)))
  (assert-equal 1 calls)
  (assert-true (every (lambda (x) (< 0 x 1)) (plain x)))
  (assert-close 0 (plain (assq-ref info 'value)) #:atol 1e-15))

(test "bad arguments are refused"
  (assert-error 'value 'minimize (minimize 1 1) "a procedure")
  (assert-error 'value 'find-root (find-root sin '()) "no numbers")
  (assert-error 'value 'find-root (find-root (const "text") 1) "no numbers")
  (assert-error 'value 'solve-cg (solve-cg identity 1 #:preconditioner 2)
                "procedure")
  (for-each (lambda (bad)
              (assert-error 'value 'least-squares
                            (least-squares sin 1 #:tolerance bad)
                            "#:tolerance"))
            (list 0 -1 +nan.0 +inf.0 "1" #f64(1 2)))
  (for-each (lambda (bad)
              (assert-error 'value 'integrate-ode
                            (integrate-ode spring '(1 0) '(0 1) #:max-steps bad)
                            "#:max-steps"))
            (list -1 1.5 (expt 10 30))))

;;; SciPy

(define (scipy . lines)
  "Return the lists that LINES show."
  (call-with-input-string
      (format #f "(~a)"
              (apply run-python "import numpy as np"
                     "from scipy import integrate, optimize, sparse"
                     "def show(x): print(str(np.asarray(x).tolist()).translate(\
str.maketrans('[],', '() ')))"
                     lines))
    read))

(test "the solvers agree with SciPy's"
  (define-values (fit covariance minimum root solution path concentrations)
    (apply
     values
     (scipy
      "xs = np.linspace(0, 4, 9)"
      "ys = [2.9, 2.2, 1.8, 1.3, 1.1, 0.9, 0.8, 0.65, 0.6]"
      "f = lambda x, a, b, c: a * np.exp(-b * x) + c"
      "for x in optimize.curve_fit(f, xs, ys, [1, 1, 0], ftol=1e-15): show(x)"
      "f = lambda x: optimize.rosen(x) + np.cosh(x).sum()"
      "g = lambda x: optimize.rosen_der(x) + np.sinh(x)"
      "show(optimize.minimize(f, np.zeros(6), jac=g, method='L-BFGS-B',"
      "                       tol=1e-15).x)"
      "a = sparse.diags([-1., 2., -1.], [-1, 0, 1], (9, 9))"
      "f = lambda u: a @ u - np.exp(u) / 50"
      "show(optimize.root(f, np.zeros(9), tol=1e-13).x)"
      "show(sparse.linalg.cg(a, ys, rtol=1e-13)[0])"
      "def run(f, y, times, method):"
      "    show(integrate.solve_ivp(lambda t, y: f(*y), (0, times[-1]),"
      "         y, method, times, rtol=1e-11, atol=1e-18).y.T)"
      "run(lambda x, y, z: [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z],"
      "    [1, 1, 1], xs, 'DOP853')"
      "run(lambda a, b, c: [1e4 * b * c - 0.04 * a,"
      "                     0.04 * a - 1e4 * b * c - 3e7 * b * b, 3e7 * b * b],"
      "    [1, 0, 0], [0, 1, 1e3, 1e6, 1e9], 'LSODA')")))
  (define-values (p info) (least-squares decay-residuals '(1 1 0)))
  (assert-close fit (plain p) #:rtol 1e-6)
  (assert-close covariance (plain (assq-ref info 'covariance)) #:rtol 1e-5)
  (assert-solution minimum
                   (minimize (lambda (x)
                               (+ (rosenbrock x) (morph-sum (cosh x))))
                             (morph-zeros '(6)))
                   #:rtol 1e-6)
  (assert-solution root (find-root (lambda (u) (- (laplacian u) (/ (exp u) 50)))
                                   (morph-zeros '(9))))
  (assert-solution solution (solve-cg laplacian ys))
  (assert-close path (plain (integrate-ode lorenz #f64(1 1 1) xs)) #:rtol 1e-6)
  (assert-close concentrations
                (plain (integrate-ode robertson #f64(1 0 0) '(0 1 1e3 1e6 1e9)
                                      #:stiff? #t #:absolute-tolerance 1e-18
                                      #:max-steps 3000))
                #:rtol 1e-6))
