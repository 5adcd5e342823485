;;; Optimizers: pure steps over trees of parameters, whose state is a tree too.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph optim)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core records)
  #:use-module ((morph ops constructors) #:select (morph-zeros))
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops support matrices) #:select (squared-magnitude))
  #:use-module ((morph primitives map) #:select (cast))
  #:use-module (morph transforms arguments)
  #:use-module (srfi srfi-1)
  #:export (sgd
            adam
            optimizer-init
            optimizer-step))

;; An optimizer keeps MOMENTS arrays for each parameter.  (RULE count), given
;; the step's number from 1, returns a procedure of a parameter, its gradient
;; and its moments, which returns the list of the new parameter and moments.
(define-record-type <optimizer>
  (make-optimizer name moments rule)
  optimizer?
  (name optimizer-name)
  (moments optimizer-moments)
  (rule optimizer-rule))

(set-record-type-printer!
 <optimizer>
 (lambda (optimizer port)
   (simple-format port "#<optimizer ~a>" (optimizer-name optimizer))))

;;; Settings

(define (check-setting value what below)
  "Raise an error unless VALUE is a real from 0 up to BELOW, or an array of one
real.  That may be traced, so its range is the caller's business."
  (unless (if (morphism? value)
              (and (zero? (rank-of value))
                   (eq? (dtype-kind (dtype-of value)) 'float))
              (and (real? value) (<= 0 value) (< value below)))
    (raise-morph-error 'value
                       "~a must be a ~a, or a float array of rank 0, not ~a"
                       what
                       (if (finite? below)
                           (simple-format #f "real from 0 to below ~a" below)
                           "finite real, 0 or more")
                       (brief value))))

(define (unused? setting)
  (and (number? setting) (zero? setting)))

(define (like x setting)
  "Return SETTING in the precision of X, whatever its own."
  (cast setting (real-dtype (dtype-of x))))

(define (scale setting x)
  (morph* (like x setting) x))

;;; The rules

(define-operation (sgd rate #:key (momentum 0))
  "Return the optimizer that steps down the gradient, times @var{rate}.  With
@var{momentum}, the last step's direction times that is added to the gradient."
  (check-setting rate "the rate" +inf.0)
  (check-setting momentum "#:momentum" 1)
  (make-optimizer
   'sgd (if (unused? momentum) 0 1)
   (const (case-lambda
            ((x gradient) (list (morph- x (scale rate gradient))))
            ((x gradient velocity)
             (let ((velocity (morph+ (scale momentum velocity) gradient)))
               (list (morph- x (scale rate velocity)) velocity)))))))

(define-operation (adam rate #:key (beta1 0.9) (beta2 0.999) (eps 1e-8)
                        (weight-decay 0))
  "Return the Adam optimizer, whose averages of the gradient and its square
decay by @var{beta1} and @var{beta2}.  As in AdamW, each step also shrinks the
parameters by @var{rate} times @var{weight-decay}, apart from the gradient."
  (define (complement x) (morph- 1.0 (cast x 'f64)))
  (define (blend beta old new)
    (morph+ (scale beta old) (scale (complement beta) new)))
  (define (rule count)
    ;; The averages start at 0, and these two undo that bias.
    (define (bias beta) (complement (morph-pow (cast beta 'f64) count)))
    (define step-size (morph/ rate (bias beta1)))
    (define widening (morph-rsqrt (bias beta2)))
    (lambda (x gradient mean square)
      (let* ((mean (blend beta1 mean gradient))
             (square (blend beta2 square (squared-magnitude gradient)))
             (root (morph+ (scale widening (morph-sqrt (morph-real square)))
                           (like x eps))))
        (list (morph- (if (unused? weight-decay)
                          x
                          (scale (complement (morph* rate weight-decay)) x))
                      (morph/ (scale step-size mean) root))
              mean square))))
  (check-setting rate "the rate" +inf.0)
  (check-setting beta1 "#:beta1" 1)
  (check-setting beta2 "#:beta2" 1)
  (check-setting eps "#:eps" +inf.0)
  (check-setting weight-decay "#:weight-decay" +inf.0)
  (make-optimizer 'adam 2 rule))

;;; Trees

(define (check-optimizer object)
  (unless (optimizer? object)
    (raise-morph-error 'value "expected an optimizer, got ~a" (brief object)
                       #:hint "make one with sgd or adam")))

(define (parameters-of tree)
  "Return the list of the arrays in TREE, and its structure."
  (define-values (leaves structure) (flatten-tree tree))
  (define arrays (map leaf->morphism leaves))
  (when (null? arrays)
    (raise-morph-error 'value "there are no arrays among the parameters ~a"
                       (brief tree)))
  (for-each (lambda (x)
              (unless (dtype-inexact? (dtype-of x))
                (raise-morph-error 'dtype "cannot optimize a parameter of ~a"
                                   (dtype-of x)
                                   #:hint "convert it with morph-cast")))
            arrays)
  (values arrays structure))

(define (working-dtype parameter)
  ;; In 16 bits, a squared gradient and Adam's eps would vanish.
  (compute-dtype (dtype-of parameter)))

(define (arrays-beside parameters structure tree what)
  "Return the arrays of TREE, named WHAT, which must be like the PARAMETERS in
STRUCTURE, in the dtypes that those are worked on in."
  (define-values (leaves own) (flatten-tree tree))
  (define (outline structure arrays)
    (brief (rebuild-tree structure (map (const '_) arrays))))
  (unless (equal? own structure)
    (raise-morph-error 'shape "the ~a and the parameters differ in structure: \
~a and ~a" what (outline own leaves) (outline structure parameters)))
  (map (lambda (x parameter)
         (unless (equal? (shape-of x) (shape-of parameter))
           (raise-morph-error 'shape "the ~a have the shape ~a where the \
parameters have ~a"
                              what (vector->list (shape-of x))
                              (vector->list (shape-of parameter))))
         (when (and (dtype-complex? (dtype-of x))
                    (not (dtype-complex? (dtype-of parameter))))
           (raise-morph-error 'dtype "the ~a are ~a where the parameters are ~a"
                              what (dtype-of x) (dtype-of parameter)))
         (cast x (working-dtype parameter)))
       (map leaf->morphism leaves) parameters))

(define-operation (optimizer-init optimizer params)
  "Return the state in which @var{optimizer} starts on the tree @var{params}: a
list of the count of steps, and a tree like @var{params} for each average."
  (check-optimizer optimizer)
  (let ()
    (define-values (parameters structure) (parameters-of params))
    (define (zeros _)
      (rebuild-tree structure
                    (map (lambda (x)
                           (morph-zeros (shape-of x) #:dtype (working-dtype x)
                                        #:placement (placement-of x)))
                         parameters)))
    (cons (morph-zeros '() #:dtype 's64)
          (list-tabulate (optimizer-moments optimizer) zeros))))

(define (check-state optimizer state)
  (unless (match state
            (((? morphism? count) moments ...)
             (and (zero? (rank-of count))
                  (dtype-integer? (dtype-of count))
                  (= (length moments) (optimizer-moments optimizer))))
            (_ #f))
    (raise-morph-error 'value "~a is not a state of this ~a optimizer"
                       (brief state) (optimizer-name optimizer)
                       #:hint "start with that of optimizer-init; the \
arguments are the optimizer, the state, the parameters and the gradients")))

(define-operation (optimizer-step optimizer state params grads)
  "Return the parameters and the state after one step of @var{optimizer} from
@var{state} and the tree @var{params}, whose gradients are @var{grads}."
  (check-optimizer optimizer)
  (check-state optimizer state)
  (let ()
    (define-values (parameters structure) (parameters-of params))
    (define (beside tree what) (arrays-beside parameters structure tree what))
    (define count (morph+ (car state) 1))
    (define updates
      (apply map ((optimizer-rule optimizer) count)
             (map (lambda (x) (cast x (working-dtype x))) parameters)
             ;; A complex gradient is the conjugate of the steepest direction.
             (map morph-conj (beside grads "gradients"))
             (map (lambda (tree) (beside tree "state's averages"))
                  (cdr state))))
    (values (rebuild-tree structure
                          (map (lambda (update x)
                                 (cast (car update) (dtype-of x)))
                               updates parameters))
            (cons count
                  (map (lambda (arrays) (rebuild-tree structure arrays))
                       (cdr (apply map list updates)))))))
