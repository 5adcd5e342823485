;;; Public procedures: differentiating, batching and replaying procedures.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops transforms)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module ((morph core placement) #:select (sharding?))
  #:use-module (morph core trace)
  #:use-module (morph graph coerce)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph trees)
  #:use-module (morph primitives alias)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives place)
  #:use-module ((morph run realize) #:select (call-for-gradient))
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:autoload (morph transforms arguments)
             (array-leaf? flatten-tree rebuild-tree call-with-rebuilt
                          leaf->morphism
              within-trace?)
  #:autoload (morph transforms checkpoint) (checkpointed)
  #:autoload (morph transforms conformance)
             (call-for-tree call-for-values flatten-value flatten-variables
              gradient-structure ->tangents)
  #:autoload (morph transforms custom) (with-backward)
  #:autoload (morph ops transforms differences) (check-pullback)
  #:autoload (morph transforms jacobian) (jacobian-blocks)
  #:autoload (morph transforms jit) (jit)
  #:autoload (morph transforms jvp) (differentiable push-tangents)
  #:autoload (morph transforms transpose) (make-pullback)
  #:autoload (morph transforms vmap) (->axis-tree map-over-axes)
  #:export (morph-grad
            morph-value-and-grad
            morph-jvp
            morph-vjp
            morph-jacobian
            morph-hessian
            morph-vmap
            morph-jit
            morph-stop-gradient
            morph-custom-vjp
            morph-checkpoint
            morph-check-grad))

(define-syntax-rule (transformed f arguments body ...)
  "Return a procedure of ARGUMENTS, made from a user's F, whose errors name the
operation now in progress."
  (let ((origin (current-origin)))
    (check-procedure f)
    (lambda arguments
      (with-origin origin (let () body ...)))))

(define (call-on call f structure leaves)
  (call-with-rebuilt structure leaves (lambda (arguments) (call f arguments))))

(define (trace-trees f structure primals flatten)
  "Trace F on the arguments that have STRUCTURE and the arrays PRIMALS.  Return
the function, and the structure into which FLATTEN takes F's value apart."
  (differentiable (lambda (inputs)
                    (flatten (call-on call-for-tree f structure inputs)))
                  primals))

(define (flatten-all arguments)
  (flatten-variables arguments (iota (length arguments)) #f))

(define (fill structure tangents models)
  (rebuild-tree structure
                (map (lambda (tangent model)
                       ((if (sharding? (placement-of model)) make-place settle)
                        (or-zeros tangent model) (placement-of model)))
                     tangents models)))

(define (morphism-leaves tree)
  (flatten-tree tree morphism? morphism?))

;;; Forward and reverse mode

(define-operation (morph-jvp f primals tangents)
  "Return two values: that of @var{f} on the list of arguments @var{primals},
and its derivative there in the direction of @var{tangents}, a list like it."
  (check-procedure f)
  (unless (and (list? primals) (list? tangents))
    (raise-morph-error
     'value "expected a list of arguments and a list of tangents, got ~a and ~a"
     (brief primals) (brief tangents)))
  (let*-values (((variables structure) (flatten-all primals))
                ((tangents) (->tangents tangents structure variables
                                        "the tangent"))
                ((function layout)
                 (trace-trees f structure variables flatten-value))
                ((outputs) (function-outputs function)))
    (values (rebuild-tree layout outputs)
            (fill layout (push-tangents function tangents) outputs))))

(define-operation (morph-vjp f . primals)
  "Return two values: that of @var{f} on @var{primals}, and the procedure that
takes a cotangent like that value to the list of those of @var{primals}."
  (check-procedure f)
  (let*-values (((variables structure) (flatten-all primals))
                ((function layout)
                 (trace-trees f structure variables flatten-value))
                ((outputs) (function-outputs function))
                ((pullback) (make-pullback function)))
    (values (rebuild-tree layout outputs)
            (lambda (cotangent)
              (with-origin 'morph-vjp
                (fill structure
                      (pullback (->tangents cotangent layout outputs
                                            "the cotangent"))
                      variables))))))

;;; Derivatives by some of the arguments

(define (->argnums argnums)
  "Return a copy of a user's ARGNUMS, checked."
  (make-plain! argnums)
  (let ((positions (if (list? argnums) argnums (list argnums))))
    (unless (and (every exact-integer? positions) (pair? positions))
      (raise-morph-error
       'value "#:argnums is an argument's position or a list of them, not ~a"
       (brief argnums)))
    (list-copy argnums)))

(define (argument-positions argnums count)
  (let ((positions
         (map (lambda (position)
                (unless (< (- -1 count) position count)
                  (raise-morph-error
                   'value "#:argnums has ~a, but the call has ~a arguments"
                   position count))
                (modulo position count))
              (if (list? argnums) argnums (list argnums)))))
    (unless (equal? positions (delete-duplicates positions))
      (raise-morph-error 'value "#:argnums ~a repeats an argument" argnums))
    positions))

(define (trace-chosen f arguments argnums skip-integers? flatten)
  "Like trace-trees, by those of F's ARGUMENTS that ARGNUMS picks.  The third
value is the structure of a gradient."
  (define positions (argument-positions argnums (length arguments)))
  (define (of-chosen . chosen)
    (let ((all (list-copy arguments)))
      (for-each (lambda (position x) (list-set! all position x))
                positions chosen)
      (apply f all)))
  (let*-values (((variables structure)
                 (flatten-variables
                  (map (lambda (position) (list-ref arguments position))
                       positions)
                  positions skip-integers?))
                ((function layout)
                 (trace-trees of-chosen structure variables flatten)))
    (values function layout
            ((if skip-integers? gradient-structure identity)
             (if (list? argnums) structure (car structure))))))

(define (->loss value)
  (unless (or (number? value) (array-leaf? value))
    (raise-morph-error 'shape "a gradient needs one number, but the procedure \
returned ~a" (brief value) #:hint "morph-vjp and morph-jacobian take any tree"))
  (let ((loss (->morphism (if (number? value) (exact->inexact value) value))))
    (unless (zero? (rank-of loss))
      (raise-morph-error 'shape "a gradient needs a scalar, but the procedure \
returned the shape ~a" (vector->list (shape-of loss))
                         #:hint "reduce it with morph-sum, or use \
morph-jacobian"))
    (unless (eq? (dtype-kind (dtype-of loss)) 'float)
      (raise-morph-error 'dtype "a gradient needs a real float, but the \
procedure returned ~a" (dtype-of loss)
                         #:hint (and (dtype-complex? (dtype-of loss))
                                     "take morph-real or morph-abs of it")))
    loss))

(define (value-and-gradient f arguments argnums skip-integers? aux?)
  "Return the list of F's value and its gradient, and if AUX? its second value."
  ;; Nothing is differentiated on the way to the second value, so it needs no
  ;; place among the outputs.
  (define (flatten results)
    (unless (= (length results) (if aux? 2 1))
      (raise-morph-error
       'value "the procedure returned ~a value~a, not ~a" (length results)
       (if (= (length results) 1) "" "s") (if aux? "two" "one")
       #:hint "with #:aux? #t, it returns the loss and a tree, by `values'"))
    (values (list (->loss (car results))) (cdr results)))
  (define-values (function others structure)
    (trace-chosen (lambda arguments (call-with-values
                                        (lambda () (apply f arguments))
                                      list))
                  arguments argnums skip-integers? flatten))
  (let* ((loss (car (function-outputs function)))
         (cotangents ((make-pullback function)
                      (list (cast 1 (dtype-of loss))))))
    (release-function! function)
    (cons* loss (fill structure cotangents (function-inputs function)) others)))

(define-operation (morph-value-and-grad f #:key (argnums 0) skip-integers? aux?)
  "Like @code{morph-grad}, but the procedure returns the value of @var{f} before
the gradient."
  (define chosen (->argnums argnums))
  (transformed f arguments
    (apply values
           (call-for-gradient
            (lambda ()
              (value-and-gradient f arguments chosen skip-integers? aux?))))))

(define-operation (morph-grad f #:key (argnums 0) skip-integers? aux?)
  "Return the procedure that gives the gradient of @var{f}, whose value is a
real scalar, by the argument at position @var{argnums}: a tree like that
argument.  With a list of positions, it gives a list.  Exact numbers and arrays
of integers there are an error; with @var{skip-integers?}, they get @code{#f}.
With @var{aux?}, @var{f} returns a second value, which follows the gradient."
  (define chosen (->argnums argnums))
  (transformed f arguments
    (apply values
           (call-for-gradient
            (lambda ()
              (cdr (value-and-gradient f arguments chosen skip-integers?
                                       aux?)))))))

(define-operation (morph-jacobian f #:key (argnums 0) skip-integers?)
  "Return the procedure that gives the Jacobian of @var{f} by the argument at
position @var{argnums}: an array with the value's axes, then the argument's.
Over trees, it has a tree like the argument in place of each array of the
value."
  (define chosen (->argnums argnums))
  (transformed f arguments
    (define-values (function layout structure)
      (trace-chosen f arguments chosen skip-integers? flatten-value))
    (rebuild-tree layout
                  (map (lambda (blocks) (rebuild-tree structure blocks))
                       (jacobian-blocks function)))))

(define-operation (morph-hessian f #:key (argnums 0) skip-integers?)
  "Return the procedure that gives the second derivatives of @var{f} by the
argument at position @var{argnums}: the Jacobian of its Jacobian."
  (define (jacobian f)
    (morph-jacobian f #:argnums argnums #:skip-integers? skip-integers?))
  (jacobian (jacobian f)))

;;; Batching

(define-operation (morph-vmap f #:key (in-axes 0) (out-axes 0))
  "Return the procedure that maps @var{f} over the axis @var{in-axes} of its
arguments, and stacks the results along @var{out-axes}, without a loop.
@var{in-axes} may be a list, with an axis for each argument, or @code{#f} for
one that is not mapped."
  (make-plain! in-axes out-axes)
  (let ((in-axes (->axis-tree in-axes #:in-axes))
        (out-axes (->axis-tree out-axes #:out-axes)))
    (transformed f arguments (map-over-axes f arguments in-axes out-axes))))

;;; Replaying

(define-operation (morph-jit f)
  "Return a procedure that gives the values of @var{f}, concrete.  It calls
@var{f} once for each structure, shapes and dtypes of the arguments, and from
then on runs the plan without building a graph.  Arrays and inexact numbers are
run-time arguments; other leaves are part of the key."
  (check-procedure f)
  (jit f))

;;; Changing a derivative

(define-operation (morph-stop-gradient x)
  "Return @var{x}, an array or a tree, as a constant to every derivative."
  (define-values (leaves structure) (morphism-leaves x))
  (if (or (pair? x) (null? x) (branch? x morphism?))
      (rebuild-tree structure (map stop-gradient leaves))
      (stop-gradient (if (array-leaf? x) (leaf->morphism x) (->morphism x)))))

(define (call-with-backward f backward arguments)
  (define-values (leaves structure) (morphism-leaves arguments))
  (define-values (outputs layout)
    (flatten-value
     (call-on call-for-tree f structure (map stop-gradient leaves))))
  (define (flat-backward primals results cotangents)
    (with-origin 'morph-custom-vjp
      (let ((found (call-for-tree backward
                                  (list (rebuild-tree structure primals)
                                        (rebuild-tree layout results)
                                        (rebuild-tree layout cotangents)))))
        (unless (and (list? found) (= (length found) (length structure)))
          (raise-morph-error
           'value "the backward procedure must return a list of ~a cotangents, \
one for each argument, not ~a" (length structure) (brief found)))
        (->tangents found structure primals "the backward procedure's value"))))
  (rebuild-tree layout (with-backward leaves outputs flat-backward)))

(define-operation (morph-custom-vjp f backward)
  "Return a procedure like @var{f}, whose derivative @var{backward} gives.  That
takes the list of arguments, the value and its cotangent, and returns the list
of the arguments' cotangents, in which @code{#f} stands for zeros."
  (check-procedure backward)
  (transformed f arguments
    (if (within-trace? arguments)
        (call-with-backward f backward arguments)
        (with-origin #f (apply f arguments)))))

(define (call-with-checkpoint f arguments)
  (let*-values (((leaves structure) (morphism-leaves arguments))
                ((function layout)
                 (trace-function (make-trace 'checkpoint) (map alias leaves)
                                 (lambda (inputs)
                                   (morphism-leaves
                                    (call-on call-for-values f structure
                                             inputs))))))
    (apply values (rebuild-tree layout (checkpointed function)))))

(define-operation (morph-checkpoint f)
  "Return a procedure like @var{f}, whose intermediate values a gradient
computes again instead of keeping them."
  (transformed f arguments
    (if (within-trace? arguments)
        (call-with-checkpoint f arguments)
        (with-origin #f (apply f arguments)))))

(define-operation (morph-check-grad f . arguments)
  "Return @code{#t} if the gradient of @var{f} by the inexact arrays among
@var{arguments} agrees with finite differences in f64, and raise a @code{value}
error if not.  @var{f} may return any tree."
  (define (inexact-array? leaf)
    (and (array-leaf? leaf) (dtype-inexact? (dtype-of (->morphism leaf)))))
  (define (some-inexact tree what)
    (define-values (leaves structure)
      (flatten-tree tree inexact-array? inexact-array?))
    (when (null? leaves)
      (raise-morph-error 'dtype "there is no inexact number in ~a, ~a" what
                         (brief tree)))
    (values (map leaf->morphism leaves) structure))
  (check-procedure f)
  (let*-values (((primals structure) (some-inexact arguments "the arguments")))
    (check-pullback
     (lambda (inputs)
       (define-values (outputs layout)
         (some-inexact (call-for-tree f (rebuild-tree structure inputs))
                       "the procedure's value"))
       outputs)
     primals)))
