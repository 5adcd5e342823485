;;; The primitive that runs a body: again and again, or if it is chosen, or with
;;; integers that it reads from arrays.
;;;
;;; A body is traced once.  What it computes without its inputs stays outside,
;;; and becomes an operand.  The FORMs are:
;;;
;;;   for reverse  a turn for each integer between two bounds, up or down
;;;   while        turns for as long as the first state is true
;;;   if           one of two bodies, by the first operand
;;;   scope        one body, whose run-time integers are the first operands
;;;
;;; (morph transforms control) adds the rules for transforms.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives control)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core hashes)
  #:use-module (morph core positions)
  #:use-module (morph core records)
  #:use-module (morph core size)
  #:use-module (morph core trace)
  #:use-module (morph graph block)
  #:use-module (morph graph build)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph results)
  #:use-module (morph graph stand-in)
  #:use-module ((morph primitives alias) #:select (alias))
  #:use-module ((morph primitives blas backend) #:select (blas-settings))
  #:use-module (morph primitives gather)
  #:use-module ((morph primitives map) #:select (cast widened))
  #:use-module ((morph primitives place) #:select (make-place))
  #:use-module (srfi srfi-1)
  #:export (control-primitive
            control-form control-bounds control-types
            control-like
            result-placements
            construct-variables construct-bodies construct-captures
            body-function body-checks body-entry body-operands body-varies?
            trace-body
            body-images
            apply-body
            loop-over
            make-loop
            branch-between
            make-branch
            make-scope
            read-integer
            close-integers))

;; NODES is a table from all that was traced to its entry, and CHECKS is as in a
;; trace.
(define-record-type <body>
  (make-body function nodes checks)
  body?
  (function body-function)
  (nodes body-nodes)
  (checks body-checks))

;; What transforms need of a node.  Its last operands stand for the CAPTURES of
;; its BODIES, and it gives values to the dynamic VARIABLES.
(define-record-type <construct>
  (make-construct number variables bodies captures)
  construct?
  (number construct-number)
  (variables construct-variables)
  (bodies construct-bodies)
  (captures construct-captures))

;; Operands: the states' seeds, or what is read; then the captures.
;; Params: (form blocks read seeds types . integers), where READ counts the
;; operands that no block takes, SEEDS has #f or the number of a block's input
;; for each result, and the INTEGERS are a loop's bounds and then the values of
;; the blocks' other variables.  Argument: the construct.
(define-primitive (control-primitive control)
  #:lower (match-lambda*
            ((operands (form blocks read seeds _ . integers))
             ;; The blocks are planned later, under these same settings.
             (blas-settings)
             (control-call (if (eq? form 'reverse) 'for form)
                           (list form blocks read seeds) integers
                           (filter-map (lambda (x number)
                                         (and (positive? (rank-of x)) number))
                                       operands (iota (length operands)))))))

(define control-form first)

(define control-types fifth)

(define (control-bounds params)
  (take (drop params 5) 2))

(define (control-like operands params construct)
  "Return the results of the node with these OPERANDS, PARAMS and CONSTRUCT."
  ;; A state is copied in whole bytes, and a view may start inside one.
  (define (aligned x position)
    (if (and (dtype-packed? (dtype-of x))
             (memv (- position (third params)) (fourth params)))
        (cast (widened x) (dtype-of x))
        x))
  (results-of (make-node control-primitive params
                         (map aligned operands (iota (length operands)))
                         construct
                         (control-types params) #()
                         (datum-hash (map block-hash (second params)) 0))))

;;; Bodies

(define (body-entry body x)
  (hashq-ref (body-nodes body) x))

(define (body-operands body x)
  "Return what BODY makes X from, which is nothing for an input or a capture."
  (or (and=> (body-entry body x) entry-operands) '()))

(define (body-varies? body x)
  (or (body-entry body x) (memq x (function-inputs (body-function body)))))

(define (require-all! checks)
  (for-each (match-lambda
              (((size . relation) origin . complaint)
               (with-origin origin (apply require! size relation complaint))))
            checks))

(define (trace-body kind variables seeds procedure)
  "Return the body that PROCEDURE is, from a list like SEEDS to that of its
outputs, in a trace of KIND that takes the dynamic VARIABLES.  Any other values
of PROCEDURE follow.  The inputs are stand-ins, unless KIND has values."
  (define trace (make-trace kind))
  (define nodes (make-hash-table))
  (define checks '())
  (define (call inputs)
    (call-with-values (lambda () (procedure inputs))
      (lambda (outputs . others)
        (let ((outputs (close-integers trace outputs)))
          (for-each (lambda (entry) (hashq-set! nodes (entry-node entry) entry))
                    (trace-entries trace))
          (set! checks (remove (lambda (check) (reads-integers? check trace))
                               (delete-duplicates
                                (reverse (trace-checks trace)))))
          (apply values outputs others)))))
  (for-each (lambda (variable) (add-integer! trace variable #f)) variables)
  (call-with-values
      (lambda ()
        (trace-function trace
                        (map (if (trace-values? trace) alias stand-in-for)
                             seeds)
                        call))
    (lambda (function . others)
      (apply values (make-body function nodes checks) others))))

(define (body-images body nodes images)
  "Return the procedure that builds a node of BODY again, with the list IMAGES
for the list NODES."
  (require-all! (body-checks body))
  (rebuilder (function-steps (body-function body)) nodes images))

(define* (apply-body body inputs #:optional (captures '()) (images '()))
  "Return BODY's outputs, built again on INPUTS, with IMAGES for CAPTURES."
  (let ((function (body-function body)))
    (map-in-order (body-images body (append (function-inputs function) captures)
                               (append inputs images))
                  (function-outputs function))))

(define (updated-array x)
  "Return the array that X is, but for some updates."
  (let ((operands (operands-of x)))
    (cond ((null? operands) x)
          ((or (and (memq (kind-of x) '(assemble fold)) (second (params-of x)))
               (eq? (primitive-of x) scatter-primitive)
               (and (eq? (kind-of x) 'reshape)
                    (equal? (shape-of x) (shape-of (car operands)))))
           (updated-array (car operands)))
          ((and (eq? (kind-of x) 'result)
                (eq? (kind-of (car operands)) 'control))
           (match (params-of (car operands))
             ((_ _ read seeds . _)
              (match (list-ref seeds (params-of x))
                (#f x)
                (seed (updated-array (list-ref (operands-of (car operands))
                                               (+ read seed))))))))
          (else x))))

(define (choose-seeds bodies captures)
  "Return, for each output of BODIES, #f or the number of the one of CAPTURES
that it updates."
  (define capture-number (position-finder captures))
  (define (updated x)
    (let next ((x x))
      (or (capture-number x)
          (let ((below (updated-array x)))
            (and (not (eq? below x)) (next below))))))
  (reverse (apply fold
                  (lambda arguments
                    (let* ((seeds (last arguments))
                           (seed (any updated (drop-right arguments 1))))
                      (cons (and (not (memv seed seeds)) seed) seeds)))
                  '() (map (compose function-outputs body-function) bodies))))

(define (result-placements bodies)
  (apply map (lambda outputs (any placement-of outputs))
         (map (compose function-outputs body-function) bodies)))

(define (control form variables bounds firsts bodies)
  "Return the results of a node of FORM, whose first operands are FIRSTS."
  (define loop? (pair? bounds))
  (define functions (map body-function bodies))
  (define outlines
    (map (lambda (body function)
           (call-with-values
               (lambda ()
                 (outline (function-outputs function) (function-inputs function)
                          (lambda (x) (body-entry body x))))
             cons))
         bodies functions))
  ;; A derivative may need more than the value does.
  (define captures
    (without-repeats
     (append (append-map cdr outlines)
             (filter traced? (append-map function-captures functions)))))
  (define others
    (lset-difference
     eq?
     (datum-variables
      (list (map body-checks bodies) (map shape-of (append firsts captures))
            (map (lambda (x) (list (shape-of x) (params-of x) (argument-of x)))
                 (append-map car outlines))))
     variables))
  ;; The node is on one device, but its parts stay where they were traced.
  (define spread?
    (< 1 (length (delete-duplicates
                  (filter-map placement-of
                              (append firsts captures
                                      (append-map car outlines)))
                  eq?))))
  (define (input-places)
    (append (if loop?
                (map (lambda (seed next) (or (placement-of seed) next))
                     firsts (result-placements bodies))
                '())
            (map placement-of captures)))
  (define (put-back results)
    (if spread? (map make-place results (result-placements bodies)) results))
  (define blocks
    (map (lambda (body function outline)
           (make-block (append (function-inputs function) captures)
                       (and spread? (input-places))
                       (car outline) (function-outputs function)
                       (append variables others) (body-checks body)))
         bodies functions outlines))
  (define types
    (map (lambda (x) (cons (dtype-of x) (shape-of x)))
         (if loop? firsts (function-outputs (car functions)))))
  (if (null? types)
      '()
      (put-back
       (control-like (append firsts captures)
                     (cons* form blocks (if loop? 0 (length firsts))
                            (if loop?
                                (iota (length firsts))
                                (choose-seeds bodies captures))
                            types (append bounds others))
                     (make-construct (%next-serial) variables bodies
                                     captures)))))

(define (loop-over form counter bounds seeds body)
  "Return the last states of a loop of BODY, which takes COUNTER."
  (control form (list counter) bounds seeds (list body)))

(define (make-loop form counter bounds seeds procedure)
  "Like loop-over, for a PROCEDURE from the list of the states to the next."
  (loop-over form counter bounds seeds
             (trace-body 'loop (list counter) seeds procedure)))

(define (branch-between test consequent alternative)
  (control 'if '() '() (list test) (list consequent alternative)))

(define (make-branch test consequent alternative)
  "Return the list that the thunk CONSEQUENT returns if the bool TEST is true,
and else that of ALTERNATIVE."
  (define (body thunk) (trace-body 'branch '() '() (lambda (_) (thunk))))
  (let ((consequent (body consequent)))
    (branch-between test consequent (body alternative))))

;;; Integers that are read from arrays

(define (make-scope variables sources thunk)
  "Return the list that THUNK returns while the dynamic VARIABLES have the
values of SOURCES, which are s64."
  (control 'scope variables '() sources
           (list (trace-body 'scope variables '() (lambda (_) (thunk))))))

(define* (read-integer source #:optional variable)
  "Return a dynamic VARIABLE that has the value of the s64 SOURCE, which is
known only at run time."
  (define trace
    (or (enclosing-trace (lambda (trace)
                           (not (or (trace-values? trace)
                                    (eq? (trace-kind trace) 'rule)))))
        (refuse-value source)))
  (match (and (not variable)
              (find (lambda (pair) (eq? (cdr pair) source))
                    (trace-integers trace)))
    ((known . _) known)
    (#f (let ((variable (or variable (make-dynamic-size (- (expt 2 57))
                                                        (expt 2 57)))))
          (add-integer! trace variable source)
          variable))))

(define (reads-integers? datum trace)
  (any (lambda (variable) (assq-ref (trace-integers trace) variable))
       (datum-variables datum)))

(define (close-integers trace outputs)
  "Return OUTPUTS, with those that depend on integers that TRACE has read made
the results of a scope."
  (define integers (filter cdr (reverse (trace-integers trace))))
  (define inside (make-hash-table))
  (define (inside? x) (hashq-ref inside x))
  (define (enter! entry)
    (let ((node (entry-node entry)))
      (and (or (any inside? (entry-operands entry))
               (reads-integers? (list (shape-of node) (params-of node)
                                      (entry-argument entry))
                                trace))
           (hashq-set! inside node #t))))
  (define steps
    (if (null? integers) '() (filter enter! (reverse (trace-entries trace)))))
  (define-values (later first) (partition (compose inside? cdr) integers))
  (define checks
    (filter (lambda (check) (reads-integers? check trace))
            (reverse (trace-checks trace))))
  (define leaving
    (match (without-repeats (filter inside? outputs))
      ;; The outputs may still rest on what is checked.
      (() (if (null? checks) '() (filter identity outputs)))
      (some some)))
  (define (scoped)
    (define image (rebuilder steps '() '()))
    (for-each (lambda (pair) (read-integer (image (cdr pair)) (car pair)))
              later)
    (require-all! checks)
    (map-in-order image leaving))
  (when (reads-integers? (map shape-of leaving) trace)
    (raise-morph-error
     'shape "a result has a length that is known only at run time"
     #:hint "reduce it, or write it into an array of a fixed shape"))
  (if (null? leaving)
      outputs
      (let ((images (map cons leaving
                         (make-scope (map car first) (map cdr first) scoped))))
        (map (lambda (x) (or (assq-ref images x) x)) outputs))))
