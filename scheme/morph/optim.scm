;;; Optimizers: pure steps over trees of parameters, whose state is a tree too.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph optim)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core records)
  #:use-module ((morph core shapes) #:select (shape=?))
  #:use-module ((morph core trace) #:select (current-trace))
  #:use-module ((morph graph donation) #:select (donation?))
  #:use-module (morph graph node)
  #:use-module ((morph ops arguments axes) #:select (check-integer flatten))
  #:use-module ((morph ops constructors) #:select (morph-zeros))
  #:use-module ((morph ops conversion) #:select (morph->scalar))
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops linalg matrices) #:select (squared-magnitude))
  #:use-module ((morph ops linalg norms) #:select (morph-norm))
  #:use-module ((morph primitives map) #:select (cast))
  #:use-module ((morph run realize) #:select (realize-all!))
  #:use-module (morph transforms arguments)
  #:use-module ((morph transforms conformance) #:select (call-for-tree))
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (sgd
            rmsprop
            adam
            cosine-schedule
            clip-by-norm
            optimizer-init
            optimizer-step))

;; An optimizer keeps MOMENTS arrays for each parameter.  (RULE rate count),
;; given the step's rate and its number from 1, returns a procedure of a
;; parameter, its gradient and its moments, which returns the list of the new
;; parameter and moments.  RATE is a setting, or a schedule.
(define-record-type <optimizer>
  (make-optimizer name rate moments rule)
  optimizer?
  (name optimizer-name)
  (rate optimizer-rate)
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

(define (combiner operation setting)
  "Return the procedure that applies OPERATION to SETTING and an array, in the
precision of that.  All the parameters of a step share one cast."
  (define casts '())
  (lambda (x)
    (let ((dtype (real-dtype (dtype-of x))))
      (unless (assq dtype casts)
        (set! casts (acons dtype (cast setting dtype) casts)))
      (operation (assq-ref casts dtype) x))))

(define (scaler setting)
  (combiner morph* setting))

(define (complement x)
  (morph- 1.0 (cast x 'f64)))

(define (blender beta)
  "Return the procedure that moves an average, which decays by BETA."
  (let ((kept (scaler beta))
        (added (scaler (complement beta))))
    (lambda (old new) (morph+ (kept old) (added new)))))

;;; Rates

(define (check-rate rate)
  (unless (procedure? rate)
    (check-setting rate "the rate" +inf.0))
  rate)

(define (rate-after rate steps)
  "Return the setting that RATE gives after the array STEPS of steps."
  (if (procedure? rate)
      (let ((value (call-for-tree rate (list steps))))
        (check-setting value "the schedule's rate" +inf.0)
        value)
      rate))

(define-operation (cosine-schedule peak steps #:key (warmup 0))
  "Return the procedure from the count of steps taken to a rate, which rises
evenly from 0 to @var{peak} over the first @var{warmup} steps, falls along half
a cosine to 0 at @var{steps}, and stays there."
  (check-setting peak "the peak" +inf.0)
  (let ((steps (check-integer steps "the number of steps" 1))
        (warmup (check-integer warmup "#:warmup" 0)))
    (define (rate-at step)
      (let* ((step (morph-cast step 'f64))
             (fallen (morph-clip (morph/ (morph- step warmup) (- steps warmup))
                                 0 1)))
        (morph* peak
                (morph-where (morph< step warmup)
                             (morph/ step warmup)
                             (morph/ (morph+ 1 (morph-cos (morph* morph-pi
                                                                  fallen)))
                                     2)))))
    (unless (< warmup steps)
      (raise-morph-error 'value "#:warmup ~a is not below the ~a steps, which \
include it" (brief warmup) (brief steps)))
    (lambda (step)
      (with-origin 'cosine-schedule
        (if (and (number? step) (number? peak))
            (morph->scalar (rate-at step))
            (rate-at step))))))

;;; The rules

(define (descender rate momentum)
  "Return the procedure of X, a DIRECTION and VELOCITIES, of which there is one
if MOMENTUM is in use.  It gives the list of the next X and velocities."
  (define step (scaler rate))
  (define carried (scaler momentum))
  (lambda (x direction velocities)
    (match velocities
      (() (list (morph- x (step direction))))
      ((velocity)
       (let ((velocity (morph+ (carried velocity) direction)))
         (list (morph- x (step velocity)) velocity))))))

(define (decayer weight-decay)
  (define decay (scaler weight-decay))
  (lambda (x gradient)
    (if (unused? weight-decay) gradient (morph+ gradient (decay x)))))

(define-operation (sgd rate #:key (momentum 0) (weight-decay 0))
  "Return the optimizer that steps down the gradient, times @var{rate}.  The
parameters times @var{weight-decay} are added to the gradient, and so is the
last step's direction times @var{momentum}."
  (check-setting momentum "#:momentum" 1)
  (check-setting weight-decay "#:weight-decay" +inf.0)
  (make-optimizer
   'sgd (check-rate rate) (if (unused? momentum) 0 1)
   (lambda (rate count)
     (define descend (descender rate momentum))
     (define with-decay (decayer weight-decay))
     (lambda (x gradient . velocities)
       (descend x (with-decay x gradient) velocities)))))

(define-operation (rmsprop rate #:key (alpha 0.99) (eps 1e-8) (momentum 0)
                           (weight-decay 0))
  "Return the optimizer that is like @code{sgd}, but divides the gradient by
@var{eps} plus the root of its average square, which decays by @var{alpha}."
  (define (rule rate count)
    (define blend (blender alpha))
    (define descend (descender rate momentum))
    (define with-decay (decayer weight-decay))
    (define plus-eps (combiner morph+ eps))
    (lambda (x gradient square . velocities)
      (let* ((gradient (with-decay x gradient))
             (square (blend square (squared-magnitude gradient)))
             (root (plus-eps (morph-sqrt (morph-real square)))))
        (match (descend x (morph/ gradient root) velocities)
          ((x . velocities) (cons* x square velocities))))))
  (check-setting alpha "#:alpha" 1)
  (check-setting eps "#:eps" +inf.0)
  (check-setting momentum "#:momentum" 1)
  (check-setting weight-decay "#:weight-decay" +inf.0)
  (make-optimizer 'rmsprop (check-rate rate) (if (unused? momentum) 1 2) rule))

(define-operation (adam rate #:key (beta1 0.9) (beta2 0.999) (eps 1e-8)
                        (weight-decay 0))
  "Return the Adam optimizer, whose averages of the gradient and its square
decay by @var{beta1} and @var{beta2}.  As in AdamW, each step also shrinks the
parameters by @var{rate} times @var{weight-decay}, apart from the gradient."
  (define (rule rate count)
    ;; The averages start at 0, and these two undo that bias.
    (define (bias beta) (complement (morph-pow (cast beta 'f64) count)))
    (define step (scaler (morph/ rate (bias beta1))))
    (define widen (scaler (morph-rsqrt (bias beta2))))
    (define plus-eps (combiner morph+ eps))
    (define blend-mean (blender beta1))
    (define blend-square (blender beta2))
    (define shrink
      (if (unused? weight-decay)
          identity
          (scaler (complement (morph* rate weight-decay)))))
    (lambda (x gradient mean square)
      (let* ((mean (blend-mean mean gradient))
             (square (blend-square square (squared-magnitude gradient)))
             (root (plus-eps (widen (morph-sqrt (morph-real square))))))
        (list (morph- (shrink x) (morph/ (step mean) root)) mean square))))
  (check-setting beta1 "#:beta1" 1)
  (check-setting beta2 "#:beta2" 1)
  (check-setting eps "#:eps" +inf.0)
  (check-setting weight-decay "#:weight-decay" +inf.0)
  (make-optimizer 'adam (check-rate rate) 2 rule))

;;; Trees

(define (check-optimizer object)
  (unless (optimizer? object)
    (raise-morph-error 'value "expected an optimizer, got ~a" (brief object)
                       #:hint "make one with sgd, rmsprop or adam")))

(define (place? leaf)
  "Return true if LEAF of a tree is where a parameter or its gradient may be."
  (or (not leaf) (number? leaf) (array-leaf? leaf)))

(define (->parameter leaf)
  "Return LEAF as a morphism if it is an inexact array, and else #f."
  (let ((x (and (array-leaf? leaf) (leaf->morphism leaf))))
    (and x (dtype-inexact? (dtype-of x)) x)))

(define (parameters-of tree)
  "Return the list of TREE's places, that of each one's parameter or #f, and the
tree's structure."
  (define-values (leaves structure) (flatten-tree tree place? place?))
  (define parameters (map ->parameter leaves))
  (unless (any array-leaf? leaves)
    (raise-morph-error 'value "there are no arrays among the parameters ~a"
                       (brief tree)))
  (unless (any identity parameters)
    (raise-morph-error 'dtype "cannot optimize a parameter of ~a"
                       (dtype-of (leaf->morphism (find array-leaf? leaves)))
                       #:hint "convert it with morph-cast"))
  (values leaves parameters structure))

(define (working-dtype parameter)
  ;; In 16 bits, a squared gradient and Adam's eps would vanish.
  (compute-dtype (dtype-of parameter)))

(define (narrow? parameter)
  (and parameter (not (eq? (dtype-of parameter) (working-dtype parameter)))))

(define (zeros-for parameter)
  (and parameter
       (morph-zeros (shape-of parameter) #:dtype (working-dtype parameter)
                    #:placement (placement-of parameter))))

(define (array-beside parameter leaf what)
  "Return LEAF, one of WHAT, in the dtype that PARAMETER is worked on in.  It
must be an array like that, or else stands for none and gives #f."
  (let ((x (and (array-leaf? leaf) (leaf->morphism leaf))))
    (when (and x (not parameter))
      (raise-morph-error 'dtype "the ~a have an array where the parameters \
have no floats"
                         what
                         #:hint "convert the parameter with morph-cast, or \
give it the gradient #f, as morph-grad does with #:skip-integers?"))
    (when (and x (not (shape=? (shape-of x) (shape-of parameter))))
      (raise-morph-error 'shape "the ~a have the shape ~a where the \
parameters have ~a"
                         what (vector->list (shape-of x))
                         (vector->list (shape-of parameter))))
    (when (and x (dtype-complex? (dtype-of x))
               (not (dtype-complex? (dtype-of parameter))))
      (raise-morph-error 'dtype "the ~a are ~a where the parameters are ~a"
                         what (dtype-of x) (dtype-of parameter)))
    (when (and parameter leaf (not x))
      (raise-morph-error 'dtype "the ~a have the exact number ~a where the \
parameters have floats" what leaf))
    (and x (cast x (working-dtype parameter)))))

(define (arrays-beside parameters structure tree what)
  "Return the array or #f that TREE, named WHAT, has for each of the PARAMETERS
in STRUCTURE."
  (define-values (leaves own) (flatten-tree tree place? place?))
  (define (outline structure arrays)
    (brief (rebuild-tree structure (map (const '_) arrays))))
  (unless (same-structure? own structure)
    (raise-morph-error 'shape "the ~a and the parameters differ in structure: \
~a and ~a" what (outline own leaves) (outline structure parameters)))
  (map (lambda (parameter leaf) (array-beside parameter leaf what))
       parameters leaves))

(define-operation (clip-by-norm grads limit)
  "Return the tree @var{grads}, scaled down if need be so that the Euclidean
norm of all its elements together is at most @var{limit}."
  (define-values (leaves structure) (flatten-tree grads))
  (define gradients (map ->parameter leaves))
  (define (wide x) (cast x (working-dtype x)))
  (check-setting limit "the limit" +inf.0)
  (unless (and (pair? gradients) (every identity gradients))
    (raise-morph-error 'dtype "expected a tree of gradients, got ~a"
                       (brief grads) #:hint "its arrays must be of floats"))
  (let* ((norm (reduce morph-hypot #f
                       (map (lambda (x)
                              (cast (morph-norm (flatten (wide x))) 'f64))
                            gradients)))
         (scale (scaler (morph-where (morph<= norm limit) 1
                                     (morph/ limit norm)))))
    (rebuild-tree structure
                  (map (lambda (x) (cast (scale (wide x)) (dtype-of x)))
                       gradients))))

;;; Steps

(define-operation (optimizer-init optimizer params)
  "Return the state in which @var{optimizer} starts on the tree @var{params}: a
list of the count of steps, and a tree like @var{params} for each average.  If
some parameters are narrower than f32, a last tree has what rounding them lost."
  (check-optimizer optimizer)
  (let ()
    (define-values (leaves parameters structure) (parameters-of params))
    (define (zeros wanted?)
      (rebuild-tree structure (map (lambda (x) (and (wanted? x) (zeros-for x)))
                                   parameters)))
    `(,(morph-zeros '() #:dtype 's64)
      ,@(list-tabulate (optimizer-moments optimizer)
                       (lambda (_) (zeros identity)))
      ,@(if (any narrow? parameters) (list (zeros narrow?)) '()))))

(define (check-state optimizer state rounds?)
  (unless (match state
            (((? morphism? count) trees ...)
             (and (zero? (rank-of count))
                  (dtype-integer? (dtype-of count))
                  (<= 0 (- (length trees) (optimizer-moments optimizer))
                      (if rounds? 1 0))))
            (_ #f))
    (raise-morph-error 'value "~a is not a state of this ~a optimizer"
                       (brief state) (optimizer-name optimizer)
                       #:hint "start with that of optimizer-init; the \
arguments are the optimizer, the state, the parameters and the gradients")))

(define (update rule leaf parameter gradient lost . moments)
  "Return the list of the next LEAF, what rounding it LOST, and its MOMENTS."
  (if gradient
      (match-let* ((x (cast parameter (working-dtype parameter)))
                   ;; A complex gradient is the conjugate of the steepest
                   ;; direction.
                   ((x . moments)
                    (apply rule (if lost (morph+ x lost) x)
                           (morph-conj gradient)
                           (map (lambda (moment)
                                  (or moment (zeros-for parameter)))
                                moments)))
                   (rounded (cast x (dtype-of parameter))))
        (cons* rounded
               (and (narrow? parameter)
                    (let ((lost (morph- x (cast rounded (dtype-of x)))))
                      (morph-where (morph-isfinite lost) lost 0)))
               moments))
      (cons* leaf lost moments)))

;; The expression of a step over more parameters than the first would not stay
;; in the cache, so it is realized for the second number of them at a time.
(define many-parameters 256)
(define parameters-at-once 64)

(define (update-all rule rows)
  "Return what `update' makes of each of ROWS, lists of its other arguments."
  (define (updated rows)
    (map (lambda (row) (apply update rule row)) rows))
  (define (arrays lists)
    (append-map (lambda (items) (filter morphism? items)) lists))
  ;; An error must give back every donation.
  (define (must-wait? x)
    (and (morphism? x) (or (traced? x) (donation? x))))
  (cond ((or (<= (length rows) many-parameters) (current-trace)
             (any (lambda (row) (any must-wait? row)) rows))
         (updated rows))
        (else
         (realize-all! (filter-map third rows))
         (let next ((rows rows) (left (length rows)) (done '()))
           (if (zero? left)
               (reverse! done)
               (let* ((size (min left parameters-at-once))
                      (batch (updated (take rows size))))
                 (realize-all! (remove without-value? (arrays batch)))
                 (next (drop rows size) (- left size)
                       (append-reverse! batch done))))))))

(define-operation (optimizer-step optimizer state params grads)
  "Return the parameters and the state after one step of @var{optimizer} from
@var{state} and the tree @var{params}, whose gradients are @var{grads}.  A
parameter whose gradient is @code{#f} stays as it is."
  (check-optimizer optimizer)
  (let ()
    (define-values (leaves parameters structure) (parameters-of params))
    (define (beside tree what) (arrays-beside parameters structure tree what))
    (define rounds? (any narrow? parameters))
    (check-state optimizer state rounds?)
    (let*-values (((count) (morph+ (car state) 1))
                  ((rule) ((optimizer-rule optimizer)
                           (rate-after (optimizer-rate optimizer) (car state))
                           count))
                  ((gradients) (beside grads "gradients"))
                  ((moments lost)
                   (split-at (map (lambda (tree)
                                    (beside tree "state's averages"))
                                  (cdr state))
                             (optimizer-moments optimizer))))
      (match (map (lambda (leaves) (rebuild-tree structure leaves))
                  (apply map list
                         (update-all rule
                                     (apply map list leaves parameters gradients
                                            (if (null? lost)
                                                (map (const #f) leaves)
                                                (car lost))
                                            moments))))
        ((params lost . moments)
         (values params
                 `(,count ,@moments ,@(if rounds? (list lost) '()))))))))
