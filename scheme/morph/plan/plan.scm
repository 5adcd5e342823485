;;; Plans: making one from a graph, and running it on a frame.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan plan)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core records)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph plan attach)
  #:use-module (morph plan buffers)
  #:use-module (morph plan describe)
  #:use-module (morph plan fuse)
  #:use-module (morph plan groups)
  #:use-module (morph plan order)
  #:use-module (morph plan overwrite)
  #:use-module (morph plan results)
  #:use-module (morph plan steps)
  #:use-module (morph plan template)
  #:use-module (morph plan values)
  #:use-module (morph plan waits)
  #:use-module (morph primitives declined)
  #:use-module (morph primitives map)
  #:use-module (srfi srfi-1)
  #:autoload (morph plan states) (update-in-place!)
  #:export (make-plan
            plan-template plan-size
            plan-steps plan-buffers plan-scratch-bytes plan-results plan-dropped
            plan-overwrites plan-pointer plan-host plan-inputs
            frame-values
            plan-valid?
            raise-plan-failure
            set-nested-planner!
            step-observer
            run-plan))

(define-record-type <plan>
  (new-plan template dependencies size variables steps buffers scratch-bytes
            results dropped overwrites pointer host inputs controls)
  plan?
  (template plan-template)
  ;; An alist of variables and the values that they must have.
  (dependencies plan-dependencies)
  (results plan-results)
  (dropped plan-dropped)
  (overwrites plan-overwrites)
  (pointer plan-pointer)
  (host plan-host)
  (size plan-size)
  ;; An alist from its run-time integers to their slots.
  (variables plan-variables)
  (steps plan-steps)
  (buffers plan-buffers)
  (scratch-bytes plan-scratch-bytes)
  ;; The slots of the storage of a block's inputs.
  (inputs plan-inputs)
  (controls plan-controls))

(%declare-record! <plan>)

(define (values-in variables frame)
  (map (lambda (pair) (cons (car pair) (vector-ref frame (cdr pair))))
       variables))

(define (frame-values plan frame)
  "Return the alist of the values that PLAN's run-time integers have in FRAME."
  (values-in (plan-variables plan) frame))

;; These follow the enumerations of kernel-set.h and exec/plan.h.
(define codes '(load index constant apply cast bitcast reduce store))
(define reducers
  '(sum prod max min argmax argmin deviation mean rms variance std))
(define buffer-kinds '(input result scratch))

(define (number-of name names)
  (list-index (lambda (each) (eq? each name)) names))

(define (program->list program first-operand)
  (list (vector->list (program-shape program))
        (program-reduced program)
        (program-serial program)
        (map (lambda (each)
               (let ((detail (instruction-detail each)))
                 (cons* (number-of (instruction-code each) codes)
                        (instruction-dtype each)
                        (case (instruction-code each)
                          ((load index store) (+ first-operand detail))
                          ((apply) (op-number detail))
                          ((reduce) (number-of detail reducers))
                          (else (or detail 0)))
                        (instruction-arguments each))))
             (program-instructions program))))

(define (step->list step control buffer-number devices)
  "Return STEP as src/guile/graph/plan.c reads it."
  (let ((call (step-call step))
        (program (step-program step))
        (inputs (length (step-inputs step)))
        (outputs (length (step-outputs step))))
    (define (operand access)
      (list (buffer-number (access-buffer access)) (access-dtype access)
            (vector->list (access-shape access))
            (vector->list (access-strides access))
            (access-offset access) (access-terms access)))
    (if (step-on-host? step)
        (cons #f (if (eq? (kernel-call-name call) 'check)
                     (list (operand (car (step-inputs step))))
                     '()))
        (list (number-of (step-device step) devices)
              (if call (kernel-call-name call) 'fused) inputs outputs
              (map (if control (compose operand access-forwards) operand)
                   (step-accesses step))
              (if call (kernel-call-integers call) '())
              (if call (kernel-call-reals call) '())
              (if program (program-scalars program) '())
              (and program (program->list program (+ inputs outputs)))
              control))))

(define (access->morphism access frame values)
  (define (actual datum)
    (map-sizes (lambda (size) (evaluate-size size values)) datum))
  (make-concrete (access-dtype access) (actual (access-shape access))
                 (vector-ref frame
                             (buffer-place
                              (real-buffer (access-buffer access))))
                 (fold (lambda (term offset)
                         (+ offset (* (actual (cdr term))
                                      (vector-ref frame (car term)))))
                       (actual (access-offset access)) (access-terms access))
                 (actual (access-strides access))))

(define-syntax-rule (blaming frame slot body ...)
  (with-origin (or (origin-of (vector-ref frame slot)) (current-origin))
    body ...))

;; (morph plan nested), which loads with the first loop, gives the procedure
;; from a loop's or a branch's step to what C needs in order to run it.
(define nested-planner (make-variable #f))

(define (set-nested-planner! procedure)
  (variable-set! nested-planner procedure))

(define (call-directly procedure . arguments)
  (apply procedure arguments))

(define (host-procedure steps variables controls)
  (let ((steps (list->vector steps)))
    (lambda* (frame index #:optional (through call-directly))
      (let ((step (vector-ref steps index)))
        (define (morphisms accesses)
          (map (lambda (access)
                 (access->morphism access frame (values-in variables frame)))
               accesses))
        (blaming frame (step-blame step)
          (through (kernel-call-procedure (step-call step))
                   (and=> (step-argument-slot step)
                          (lambda (slot) (vector-ref frame slot)))
                   (morphisms (step-inputs step))
                   (morphisms (step-outputs step))))
        ;; C has these, and this procedure, for as long as a run lasts.
        controls))))

(define (expose-to-host! graph steps)
  "Let the collector own what Scheme procedures see, since they may keep it."
  (for-each (lambda (buffer) (collected-slot! graph buffer))
            (append-map step-buffers (filter step-on-host? steps))))

(define (raise-no-room buffer frame values)
  (blaming frame (buffer-blame buffer)
    (raise-morph-error 'memory "cannot allocate ~a bytes~a for an array of ~a"
                       (evaluate-size (buffer-bytes buffer) values)
                       (if (eq? (buffer-device buffer) cpu-device)
                           ""
                           (string-append " on the device "
                                          (device-title
                                           (buffer-device buffer))))
                       (let ((node (vector-ref frame (buffer-blame buffer))))
                         (simple-format #f "shape ~a and dtype ~a"
                                        (vector->list (shape-of node))
                                        (buffer-dtype buffer)))
                       #:hint "work in batches, or reduce it before it is \
stored")))

(define (devices-of buffers steps)
  "Return the devices of BUFFERS and STEPS, after the CPU."
  (delete-duplicates (cons cpu-device (append (map buffer-device buffers)
                                              (map step-device steps)))
                     eq?))

(define (step-dtypes step)
  (append (map access-dtype (step-accesses step))
          (if (step-program step)
              (map instruction-dtype (program-instructions (step-program step)))
              '())))

(define (refuse-step step frame)
  (blaming frame (step-blame step)
    (raise-declined (if (step-call step)
                        (kernel-call-name (step-call step))
                        (cons 'fused
                              (delete-duplicates (step-operations step) eq?)))
                    (step-dtypes step) (step-device step))))

(define (raise-failure failure steps buffers frame values)
  (match failure
    ((? integer? number)
     (let ((buffer (list-ref buffers number)))
       (raise-no-room buffer frame values)))
    (((? negative? index) . _)
     (let* ((device (list-ref (devices-of buffers steps) (- -1 index)))
            (buffer (reduce (lambda (a b)
                              (if (> (buffer-bytes a) (buffer-bytes b)) a b))
                            #f
                            (filter (lambda (buffer)
                                      (and (eq? (buffer-kind buffer) 'scratch)
                                           (eq? (buffer-device buffer) device)))
                                    buffers))))
       (raise-no-room buffer frame values)))
    ((index) (refuse-step (list-ref steps index) frame))
    ((index instruction kind reason)
     (let ((step (list-ref steps index)))
       (blaming frame (if (not (and (step-program step)
                                    (< -1 instruction
                                       (length (program-instructions
                                                (step-program step))))))
                          (step-blame step)
                          (instruction-blame
                           (list-ref (program-instructions (step-program step))
                                     instruction)))
         (raise-morph-error kind "~a" reason))))))

(define (result-buffers graph)
  (append-map (lambda (value)
                (filter (lambda (buffer) (eq? (buffer-kind buffer) 'result))
                        (match (value-buffer value)
                          (#f '())
                          ((? pair? buffers) buffers)
                          (buffer (list buffer)))))
              (graph-values graph)))

(define (number-buffers buffers)
  "Return BUFFERS without repeats, and a procedure that numbers each one."
  (let ((numbers (make-hash-table)))
    (let next ((buffers buffers) (distinct '()) (count 0))
      (cond ((null? buffers)
             (values (reverse distinct)
                     (lambda (buffer)
                       (if buffer (hashq-ref numbers (real-buffer buffer))
                           -1))))
            ((hashq-ref numbers (car buffers))
             (next (cdr buffers) distinct count))
            (else (hashq-set! numbers (car buffers) count)
                  (next (cdr buffers) (cons (car buffers) distinct)
                        (1+ count)))))))

;; What a device has declined is noted as (device . use), with a node-use, and a
;; fused program as (device #f).  A key also stands for all that it begins.
(define (step-key step)
  (cons (step-device step) (step-use step)))

(define (without-shapes key)
  (take key 3))

(define (noted? key keys)
  (any (lambda (other)
         (and (eq? (car other) (car key))
              (eq? (cadr other) (cadr key))
              (every equal? (cddr other) (cddr key))))
       keys))

;; A GPU declines products of some shapes only.  Each decline costs a new plan,
;; so after this many, one is taken to hold for every shape.
(define most-declined-shapes 32)

(define (note-declined key keys)
  (cons (if (< (length keys) most-declined-shapes) key (without-shapes key))
        keys))

(define* (make-plan roots #:key bindings (values '()) seeds (checks '()))
  "Return a plan for the list of morphisms ROOTS, and their frame.  With
BINDINGS, as import-graph takes them, and the alist of the VALUES of its
run-time integers, the plan is a function's, and keeps only the roots.  A
block's has SEEDS: for each root, #f or the number of the input whose memory it
may take.  It serves only values that keep the list of guards CHECKS."
  (call-with-guards values
    (lambda (guards)
      (plan-graph roots bindings seeds (map car values)
                  (lambda () (append checks (guards))) '() '() '()))))

(define (prepare steps controls buffers buffer-number frame warm?)
  "Return the pointer to a plan in C, or a failure; and its bytes of scratch."
  (define devices (devices-of buffers steps))
  (define arenas (map (lambda (device) (place-scratch! steps device)) devices))
  (define read-again? (cached-test steps))
  (define (cold? buffer)
    (and (eq? (buffer-kind buffer) 'result)
         (not (warm? buffer)) (not (read-again? buffer))))
  (define (in-slots datum)
    (map-sizes (lambda (size)
                 (cons (size-slot frame size) (present-value size)))
               datum))
  (values
   (cond ((list-index (lambda (bytes) (>= bytes (expt 2 60))) arenas)
          => (lambda (index) (list (- -1 index))))
         (else
          (apply %make-plan
                 (in-slots
                  (list (map cons (map device-pointer devices) arenas)
                        (map (lambda (buffer)
                               (list (number-of (buffer-kind buffer)
                                                buffer-kinds)
                                     (number-of (buffer-device buffer) devices)
                                     (cold? buffer)
                                     (buffer-dtype buffer)
                                     (if (eq? (buffer-kind buffer) 'input)
                                         0
                                         (buffer-count buffer))
                                     (buffer-place buffer)))
                             buffers)
                        (map (lambda (step control)
                               (step->list step control buffer-number devices))
                             steps controls))))))
   (apply + arenas)))

(define (plan-graph roots bindings seeds variables guards declined alone single)
  "Do the work of make-plan.  The kernels in DECLINED get their composed form,
and those in ALONE no prologue or epilogue.  The devices in SINGLE may lack
f64."
  (define-values (graph dependencies)
    (call-with-plan-dependencies
     (lambda ()
       (import-graph roots
                     (lambda (device node operands)
                       (and (pair? declined)
                            (noted? (cons device
                                          (if node
                                              (node-use node operands)
                                              '(#f)))
                                    declined)))
                     single bindings variables))))
  (define frame (graph-frame graph))
  (define results (choose-results! graph (not bindings)))
  (define inputs
    (if seeds (map 1+ (take (graph-keys graph) (length bindings))) '()))
  (define ordered
    (let* ((groups (fuse! graph seeds))
           (contents (slot-contents frame)))
      (avoid-waits
       (order-by-memory
        (attach-programs
         (map (lambda (group) (group->step graph contents group)) groups)
         (lambda (step) (noted? (step-key step) alone)))))))
  (define steps
    (if seeds
        (update-in-place! ordered
                          (map (lambda (seed) (and seed (list-ref inputs seed)))
                               seeds)
                          (map result-storage-slot results))
        ordered))
  (define controls
    (map (lambda (step)
           (and (and=> (step-call step) kernel-call-control)
                ((variable-ref nested-planner) step)))
         steps))
  (define overwrites (choose-overwrites! graph steps bindings))
  (define-values (buffers buffer-number)
    (begin (expose-to-host! graph steps)
           (number-buffers (append (map real-buffer (result-buffers graph))
                                   (append-map step-buffers steps)))))
  (define-values (prepared scratch-bytes)
    (prepare steps controls buffers buffer-number frame
             (if seeds (const #t) (target-test overwrites))))
  (define dropped (if bindings '() (omissions graph results)))
  (define-values (template present)
    (make-template frame (drop (graph-keys graph) (length inputs)) (guards)
                   #:constants? bindings))
  (define slots
    (filter (lambda (pair) (variable-size? (car pair)))
            (size-slots frame)))

  (define* (again #:key (declined declined) (alone alone) (single single))
    (plan-graph roots bindings seeds variables guards declined alone single))

  (let* ((step (match prepared
                 (((? (negate negative?) index)) (list-ref steps index))
                 (_ #f)))
         (call? (and step (step-call step)))
         (fused-key (and step (not call?) (list (step-device step) #f))))
    (cond ((and step (not (memq (step-device step) (cons cpu-device single)))
                (any double? (step-dtypes step)))
           (again #:single (cons (step-device step) single)))
          ((and call? (step-program step))
           (again #:alone (cons (without-shapes (step-key step)) alone)))
          ((and call? (primitive-composed (car (step-use step))))
           (again #:declined (note-declined (step-key step) declined)))
          ((and fused-key (not (noted? fused-key declined)))
           (again #:declined (cons fused-key declined)))
          ((pair? prepared)
           (raise-failure prepared steps buffers present
                          (values-in slots present)))
          (else
           (values (new-plan template dependencies (vector-length present) slots
                             steps buffers scratch-bytes results
                             dropped
                             overwrites prepared
                             (host-procedure steps slots controls) inputs
                             controls)
                   present)))))

(define (plan-valid? plan)
  "Return true if what PLAN depends on, such as the BLAS backend, is unchanged."
  (let next ((dependencies (plan-dependencies plan)))
    (or (null? dependencies)
        (and (eq? (variable-ref (caar dependencies)) (cdar dependencies))
             (next (cdr dependencies))))))

(define (raise-plan-failure plan frame failure)
  "Raise the error for the FAILURE of a run of PLAN on FRAME."
  (raise-failure failure (plan-steps plan) (plan-buffers plan) frame
                 (frame-values plan frame)))

;; #f, or a procedure to call after each run with the plan, its steps' times and
;; the alist of the values of its run-time integers.  For a nested plan, it is
;; called with the times and the number of several runs.
(define step-observer (make-thread-local-fluid #f))

(define (run-plan plan frame threads seconds)
  "Run PLAN on FRAME, which then holds the results' storage.  SECONDS is #f, or
an f64vector for the time of each step."
  (let ((failure (%run-plan (plan-pointer plan) frame threads (plan-host plan)
                            seconds)))
    (when failure
      (raise-plan-failure plan frame failure))))
