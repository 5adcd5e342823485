;;; Solvers: minima, fits, roots, linear systems and differential equations.
;;; They are compositions of loops, so every transform goes through them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph solve)
  #:use-module (morph)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module ((morph graph coerce) #:select (->morphism))
  #:use-module ((morph graph weak) #:select (weaken))
  #:use-module (morph solve closures)
  #:use-module (morph solve conjugate-gradients)
  #:use-module (morph solve implicit)
  #:use-module (morph solve iteration)
  #:use-module (morph solve lbfgs)
  #:use-module (morph solve levenberg-marquardt)
  #:use-module (morph solve newton)
  #:use-module (morph solve ode)
  #:use-module (morph solve vectors)
  #:use-module ((morph transforms arguments)
                #:select (true-array? within-trace?))
  #:use-module ((morph transforms transpose) #:select (make-pullback))
  #:export (minimize
            least-squares
            find-root
            solve-cg
            integrate-ode))

;;; Options.  One that is an array may be traced, so its range is not checked.

(define (scalar-of? kinds object)
  (and (array-morphism? object) (zero? (morph-rank object))
       (memq (dtype-kind (morph-dtype object)) kinds)))

(define* (->tolerance given x #:optional (keyword #:tolerance))
  "Return a user's tolerance for the vector X, or the default, in X's dtype."
  (unless (or (not given) (scalar-of? '(float) given)
              (and (real? given) (< 0 given +inf.0)))
    (raise-morph-error 'value "~a must be a positive real, not ~a" keyword
                       (brief given)))
  (morph-cast (morph-stop-gradient
               (or given (if (eq? (morph-dtype x) 'f32) 1e-5 1e-8)))
              (morph-dtype x)))

(define (->limit given default)
  (cond ((not given) (->morphism default))
        ((scalar-of? '(signed unsigned) given) given)
        ((and (exact-integer? given) (<= 0 given (expt 2 62)))
         (->morphism given))
        (else (raise-morph-error
               'value "#:max-steps must be an exact integer from 0 to 2^62, \
not ~a" (brief given)))))

(define (cg-limit b)
  (+ 100 (* 10 (morph-size b))))

;;; Results

(define (at-once tree)
  "Return TREE, realized unless it is being traced, so that a failure is raised
by the call itself."
  (if (within-trace? tree) tree (realize tree)))

(define (solution x packing steps value . others)
  (at-once (list x steps))
  (values (vector->tree x packing)
          `((steps . ,steps) (value . ,value) ,@others)))

;;; The linear systems of derivatives

(define (adjoint-by-elimination function cotangent . _)
  (by-way-of-host morph-solve (morph-transpose (car (jacobians function)))
                  cotangent))

(define (adjoint-by-products function cotangent . _)
  "Solve by the Hessian's products alone, since it may be too large to hold."
  (define pullback (make-pullback function))
  (define (multiply v)
    (or (car (pullback (list v))) (morph-zeros-like v)))
  (define-values (x steps)
    (conjugate-gradients (close-over multiply cotangent)
                         (close-over identity cotangent) cotangent
                         (->tolerance (expt (epsilon cotangent) 2/3) cotangent)
                         (->limit #f (cg-limit cotangent))
                         "the Hessian, which the derivative needs,"))
  x)

;;; The solvers

(define (->objective value x)
  (unless (and (or (number? value) (true-array? value))
               (zero? (morph-rank (->morphism value))))
    (raise-morph-error 'shape "the procedure must return one number, not ~a"
                       (brief value)
                       #:hint "reduce it with morph-sum, or use least-squares"))
  (unless (memq (dtype-kind (morph-dtype (->morphism value)))
                '(float signed unsigned))
    (raise-morph-error 'dtype "the procedure must return a real, not ~a"
                       (morph-dtype (->morphism value))))
  (morph-cast value (morph-dtype x)))

(define-operation (minimize f x0 #:key tolerance max-steps)
  "Return a tree like @var{x0} at which the real @var{f} has a local minimum, by
L-BFGS; and an alist of the @code{steps} taken and the @code{value} there."
  (check-procedure f)
  (define-values (start packing) (tree->vector x0 "the start"))
  (define objective
    (close-over (lambda (x) (->objective (call-on-vector f packing x) x))
                start))
  (define-values (x steps)
    (implicit-solution (list objective)
                       (lambda (f)
                         (lbfgs f (morph-stop-gradient start)
                                (->tolerance tolerance start)
                                (->limit max-steps 15000)))
                       (lambda (x f) ((morph-grad f) x))
                       adjoint-by-products))
  (solution x packing steps
            (stationary-value (lambda (x f) (f x)) objective x)))

(define (vector-closure f start packing)
  (check-procedure f)
  (close-over (lambda (x) (->vector (call-on-vector f packing x) packing))
              start))

(define (sum-of-squares x residuals)
  (let ((r (residuals x)))
    (inner r r)))

(define-operation (least-squares residuals x0 #:key tolerance max-steps)
  "Return a tree like @var{x0} at which the squares of @var{residuals} have the
least sum, by Levenberg and Marquardt's method; and an alist of the @code{steps}
taken, that sum as @code{value}, and the unknowns' @code{covariance}."
  (define-values (start packing) (tree->vector x0 "the start"))
  (define closure (vector-closure residuals start packing))
  (define-values (x steps)
    (implicit-solution (list closure)
                       (lambda (residuals)
                         (levenberg-marquardt residuals
                                              (morph-stop-gradient start)
                                              (->tolerance tolerance start)
                                              (->limit max-steps 2000)))
                       (morph-grad sum-of-squares)
                       adjoint-by-elimination))
  (solution x packing steps (stationary-value sum-of-squares closure x)
            `(covariance . ,(covariance (closure-procedure closure) x))))

(define-operation (find-root f x0 #:key tolerance max-steps)
  "Return a tree like @var{x0} at which @var{f} is zero, by Newton's method; and
an alist of the @code{steps} taken, and the norm of @var{f} as @code{value}."
  (define-values (start packing) (tree->vector x0 "the start"))
  (define closure (vector-closure f start packing))
  (let ((count (morph-size ((closure-procedure closure) start))))
    (unless (= count (morph-size start))
      (raise-morph-error 'shape "there are ~a equations for ~a unknowns" count
                         (morph-size start)
                         #:hint "least-squares accepts that")))
  (define-values (x steps)
    (implicit-solution (list closure)
                       (lambda (f)
                         (newton f (morph-stop-gradient start)
                                 (->tolerance tolerance start)
                                 (->limit max-steps 500)))
                       (lambda (x f) (f x))
                       adjoint-by-elimination))
  (solution x packing steps (morph-norm ((closure-procedure closure) x))))

(define-operation (solve-cg multiply b #:key preconditioner tolerance max-steps)
  "Return the tree that the procedure @var{multiply}, which is symmetric and
positive definite, takes to @var{b}, by conjugate gradients; and an alist of the
@code{steps} taken, and the residual's norm as @code{value}.  The procedure
@var{preconditioner} is roughly the inverse of @var{multiply}."
  (define-values (side packing) (tree->vector b "the right-hand side"))
  (define (closure-of f)
    (check-procedure f)
    (close-over (lambda (x)
                  (->vector-like (call-on-vector f packing x) packing))
                side))
  (define product (closure-of multiply))
  (define-values (x steps)
    (conjugate-gradients product (closure-of (or preconditioner identity)) side
                         (->tolerance tolerance side)
                         (->limit max-steps (cg-limit side))
                         "the matrix"))
  (solution x packing steps
            (morph-norm (morph- side ((closure-procedure product) x)))))

(define (->times object)
  (let ((times (->morphism object)))
    (unless (and (= (morph-rank times) 1) (positive? (morph-size times)))
      (raise-morph-error 'shape "the times must be a vector that begins with \
that of the first state, not of the shape ~a"
                         (vector->list (morph-shape times))))
    (when (memq (dtype-kind (morph-dtype times)) '(bool complex))
      (raise-morph-error 'dtype "the times must be real, not ~a"
                         (morph-dtype times)))
    (morph-cast times 'f64)))

(define-operation (integrate-ode f y0 times #:key stiff? tolerance
                                 absolute-tolerance max-steps)
  "Return the states at @var{times}, stacked, of y' = @code{(@var{f} t y)}, from
the tree @var{y0} at the first of them.  A step's error is within
@var{tolerance} times the state, plus @var{absolute-tolerance}.  @var{stiff?}
chooses an implicit method."
  (check-procedure f)
  (define-values (start packing) (tree->vector y0 "the first state"))
  (define all-times (->times times))
  (define slope
    (close-over (lambda (t y)
                  (->vector-like (call-on-vector f packing y (weaken t))
                                 packing))
                (morph-index all-times 0) start))
  (vector->tree
   (at-once (integrate slope start all-times stiff?
                       (->tolerance tolerance start)
                       (->tolerance (or absolute-tolerance tolerance) start
                                    #:absolute-tolerance)
                       (->limit max-steps 1000000)))
   packing))
