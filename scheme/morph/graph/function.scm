;;; Functions: closed graphs, made by tracing a procedure.  A function can be
;;; applied, differentiated, transposed, batched and planned.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph function)
  #:use-module (ice-9 threads)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core trace)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph results)
  #:use-module (morph graph stand-in)
  #:use-module (srfi srfi-1)
  #:export (function-inputs function-draws function-steps function-outputs
            function-variables function-guards
            function-captures
            release-function!
            trace-function
            draw-key
            propagate
            reapply
            rebuilder
            apply-function
            composed-function
            operation-name
            check-rule))

;; STEPS are the entries that lead from INPUTS to OUTPUTS, the earliest first.
;; An output may be #f, for a tangent of zero.  The last inputs stand for random
;; keys or shared memory, and DRAWS has the thunk that gives each.  VARIABLES is
;; an alist from extents to their sizes, whose values must keep the GUARDS.
(define-record-type <function>
  (make-function inputs draws variables guards steps outputs)
  function?
  (inputs function-inputs)
  (draws function-draws)
  (variables function-variables)
  (guards function-guards)
  (steps function-steps)
  (outputs function-outputs))

(define (needed-steps entries outputs follow?)
  "Return those of ENTRIES, the latest first, that OUTPUTS depend on through
nodes that satisfy FOLLOW?; the earliest first."
  (let ((needed (make-hash-table (length entries))))
    (define (need! x) (hashq-set! needed x #t))
    (for-each need! outputs)
    (fold (lambda (entry steps)
            (let ((node (entry-node entry)))
              (cond ((and (hashq-ref needed node) (follow? node))
                     (for-each need! (entry-operands entry))
                     (cons entry steps))
                    (else steps))))
          '() entries)))

(define (function-captures function)
  "Return the morphisms that FUNCTION reads beside its inputs."
  (let ((seen (make-hash-table))
        (steps (function-steps function)))
    (for-each (lambda (x) (hashq-set! seen x #t))
              (append (function-inputs function) (map entry-node steps)))
    (filter (lambda (x) (and (not (hashq-ref seen x)) (hashq-set! seen x #t)))
            (append (append-map entry-operands steps)
                    (function-outputs function)))))

(define (release-function! function)
  "Note that FUNCTION will not read its steps' operands again."
  (for-each (lambda (entry) (add-readers! (entry-operands entry) -1))
            (function-steps function)))

;;; Random keys, which a function draws again each time that it runs

(define (takes-draws? trace)
  (memq (trace-kind trace) '(jit vmap loop)))

;; For each running trace that takes draws, a box with the keys that have
;; been drawn outside any such trace since it began.
(define watchers '())
(define watchers-mutex (make-recursive-mutex))

(define (draw-key thunk)
  "Return the key that THUNK draws; but a stand-in in jit, vmap or a loop."
  (let ((trace (enclosing-trace takes-draws?)))
    (if trace
        (let ((key (with-origin (case (trace-kind trace)
                                  ((jit) 'morph-jit)
                                  ((vmap) 'morph-vmap)
                                  (else 'morph-for))
                     (make-stand-in 'u32 #(2) #f))))
          (set-traces! key (list trace))
          (add-draw! trace key thunk)
          key)
        (let ((key (thunk)))
          (for-each (lambda (keys) (%atomic-push! keys 0 key)) watchers)
          key))))

(define (check-strays function keys)
  "Raise an error if FUNCTION has captured one of the list KEYS."
  (fold-graph (lambda (node _)
                (when (memq node keys)
                  (raise-morph-error
                   'value "the procedure had another thread draw random \
numbers, which would be the same every time"
                   #:hint "pass that thread a key, for #:key")))
              (function-captures function)))

;;; Tracing

(define (forget! trace inputs)
  "Close TRACE, and let its nodes be ordinary ones."
  (define (untrace! x)
    (let ((traces (traces-of x)))
      (set-traces! x (if (and (pair? traces) (eq? (car traces) trace))
                         (cdr traces)
                         (delq trace traces)))))
  (for-each untrace! (append inputs (map car (trace-draws trace))))
  (for-each (lambda (entry) (untrace! (entry-node entry)))
            (trace-entries trace))
  (close-trace! trace))

(define (call-in-trace trace inputs strays thunk)
  "Return the list of THUNK's values.  An error closes TRACE; but while THUNK is
only suspended, as a coroutine is, work on its values is still recorded.  An
escape looks the same, so TRACE is abandoned once such a value is computed."
  (define outer (fluid-ref %current-trace))
  (define origin (current-origin))
  (define failing? #f)
  (define returned? #f)
  (define (watch! change)
    (when (takes-draws? trace)
      (with-mutex watchers-mutex (set! watchers (change strays watchers)))))
  (define (count-branch! change)
    (when (eq? (trace-kind trace) 'branch)
      (%count-branches! change)))
  (define (pass-on exception)
    (set! failing? #t)
    ;; Handlers, and the REPL's nested prompt, are outside the trace.
    (let ((value (with-fluids ((%current-trace outer))
                   (raise-exception exception #:continuable? #t))))
      (set! failing? #f)
      value))
  (dynamic-wind
    (lambda ()
      (unless (trace-open? trace)
        (with-origin origin
          (raise-morph-error 'unsupported "a traced procedure cannot be \
resumed after it has ended")))
      (set-trace-abandon! trace #f)
      (count-branch! 1)
      (watch! cons))
    (lambda ()
      (with-exception-handler pass-on
        (lambda ()
          (with-fluids ((%current-trace trace))
            (call-with-values thunk
              (lambda results (set! returned? #t) results))))))
    (lambda ()
      (count-branch! -1)
      (watch! delq)
      (cond (failing? (forget! trace inputs))
            ((not returned?)
             (set-trace-abandon! trace (lambda () (forget! trace inputs))))))))

(define (trace-function trace inputs procedure)
  "Call PROCEDURE on INPUTS, a list of morphisms that were made for the purpose,
in the new TRACE.  It returns a list of outputs, and any other values.  Return
the function from one list to the other, and those values."
  (define strays (vector '()))
  (for-each (lambda (x) (set-traces! x (lset-adjoin eq? (traces-of x) trace)))
            inputs)
  (let* ((results (call-in-trace trace inputs strays
                                 (lambda () (procedure inputs))))
         (draws (reverse (trace-draws trace)))
         (function (make-function (append inputs (map car draws))
                                  (map cdr draws) (trace-variables trace)
                                  (trace-guards trace)
                                  (needed-steps (trace-entries trace)
                                                (car results) identity)
                                  (car results))))
    (forget! trace inputs)
    (unless (null? (vector-ref strays 0))
      (check-strays function (vector-ref strays 0)))
    (apply values function (cdr results))))

(define (composed-function node operands chosen make-input)
  "Return NODE's composed form on OPERANDS, as a function of (MAKE-INPUT x) for
each operand x whose entry of the list CHOSEN is true."
  (let ((operands (map (lambda (x chosen?) (if chosen? (make-input x) x))
                       operands chosen)))
    (trace-function (make-trace 'rule)
                    (filter-map (lambda (x chosen?) (and chosen? x))
                                operands chosen)
                    (lambda (inputs)
                      (->list (results-or-node
                               ((primitive-composed (primitive-of node))
                                operands (params-of node))))))))

;;; Going through a function from its inputs to its outputs

(define* (propagate step function images #:key follow? (captures '()))
  "Return the images of FUNCTION's outputs, given the IMAGES of its inputs, and
then of the list CAPTURES.  That of a node is (STEP entry images-of-operands);
or #f if those all are, or if it does not satisfy FOLLOW?."
  (let ((table (make-hash-table))
        (outputs (function-outputs function))
        (steps (function-steps function)))
    (define (image x) (hashq-ref table x))
    (for-each (lambda (x image) (hashq-set! table x image))
              (append (function-inputs function) captures) images)
    (for-each (lambda (entry)
                (let ((images (map image (entry-operands entry))))
                  (when (any identity images)
                    (hashq-set! table (entry-node entry) (step entry images)))))
              (if (and follow? (not (every follow? (map entry-node steps))))
                  (needed-steps (reverse steps) outputs follow?)
                  steps))
    (map image outputs)))

(define (reapply entry images)
  "Return ENTRY's step again, on those IMAGES of its operands that are not #f."
  (let* ((node (entry-node entry))
         (operands (map (lambda (image x) (or image x))
                        images (entry-operands entry)))
         (rule (primitive-rebuild (primitive-of node))))
    (with-origin (origin-of node)
      (if rule
          (rule operands (params-of node) (entry-argument entry))
          (results-or-node (node-like node operands (entry-argument entry)))))))

(define (rebuilder steps nodes images)
  "Return the procedure that gives the image of a node.  The list NODES have the
IMAGES, the nodes of the entries STEPS are built again when they are first
needed, and any other is its own."
  (define entries (make-hash-table))
  (define known (make-hash-table))
  (for-each (lambda (entry) (hashq-set! entries (entry-node entry) entry))
            steps)
  (for-each (lambda (x image) (hashq-set! known x image)) nodes images)
  (letrec ((image
            (lambda (x)
              (cond ((hashq-ref known x))
                    ((hashq-ref entries x)
                     => (lambda (entry)
                          (let ((images (map-in-order image
                                                      (entry-operands entry))))
                            (hashq-set! known x (reapply entry images)))))
                    (else (results-or-node x))))))
    image))

(define (apply-function function arguments)
  "Return FUNCTION's outputs for the list ARGUMENTS, with new random keys."
  (map (lambda (image output) (or image output))
       (propagate reapply function
                  (append arguments
                          (map-in-order draw-key (function-draws function))))
       (function-outputs function)))

;;; For transforms' errors

(define (operation-name node)
  "Return what a user would call the operation that made NODE."
  (let ((origin (origin-of node)))
    (if (and origin (not (eq? origin (current-origin))))
        origin
        (primitive-name (primitive-of node)))))

(define (check-rule rule node x dtype shape)
  "Return X, which NODE's RULE gave, unless it is a morphism of another type
than DTYPE and SHAPE.  That is a fault of the library."
  (when (and (morphism? x)
             (not (and (eq? (dtype-of x) dtype) (shape=? (shape-of x) shape))))
    (error "a rule gave the wrong type:" rule
           (primitive-name (primitive-of node))
           (list (dtype-of x) (shape-of x)) 'for (list dtype shape)))
  x)
