;;; Plans: making one from a graph, and running it on a frame.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine plan)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core morphism)
  #:use-module (morph core placement)
  #:use-module (morph core primitive)
  #:use-module (morph engine attach)
  #:use-module (morph engine buffers)
  #:use-module (morph engine fuse)
  #:use-module (morph engine graph)
  #:use-module (morph engine groups)
  #:use-module (morph engine results)
  #:use-module (morph engine steps)
  #:use-module (morph primitives map)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-9)
  #:export (make-plan
            plan-template plan-size
            plan-steps plan-homes plan-scratch-bytes plan-results plan-dropped
            plan-valid? plan-infallible?
            run-plan))

(define-record-type <plan>
  (new-plan template dependencies size steps homes scratch-bytes results
              dropped pointer host)
  plan?
  (template plan-template)
  ;; An alist of thunks and the values that they must return.
  (dependencies plan-dependencies)
  (size plan-size)
  (steps plan-steps)
  (homes plan-homes)
  (scratch-bytes plan-scratch-bytes)
  (results plan-results)
  (dropped plan-dropped)
  (pointer plan-pointer)
  (host plan-host))

;; These follow the enumerations of kernel-set.h and exec/plan.h.
(define codes '(load index constant apply cast bitcast reduce store))
(define reducers '(sum prod max min argmax argmin deviation))
(define home-kinds '(input result scratch))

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

(define (step->list step home-number)
  "Return STEP as src/guile/plan.c reads it."
  (let ((call (step-call step))
        (program (step-program step))
        (inputs (length (step-inputs step)))
        (outputs (length (step-outputs step))))
    (and (not (step-on-host? step))
         (list (if call (kernel-call-name call) 'fused) inputs outputs
               (map (lambda (access)
                      (list (home-number (access-home access))
                            (access-dtype access)
                            (vector->list (access-shape access))
                            (vector->list (access-strides access))
                            (access-offset access)
                            (access-terms access)))
                    (step-accesses step))
               (if call (kernel-call-integers call) '())
               (if call (kernel-call-reals call) '())
               (if program (program-scalars program) '())
               (and program (program->list program (+ inputs outputs)))))))

(define (access->morphism access frame)
  (make-concrete (access-dtype access) (access-shape access)
                 (vector-ref frame
                             (home-place (real-home (access-home access))))
                 (fold (lambda (term offset)
                         (+ offset
                            (* (cdr term) (vector-ref frame (car term)))))
                       (access-offset access) (access-terms access))
                 (access-strides access)))

(define-syntax-rule (blaming frame slot body ...)
  (with-origin (or (origin-of (vector-ref frame slot)) (current-origin))
    body ...))

(define (host-procedure steps)
  (let ((steps (list->vector steps)))
    (lambda (frame index)
      (let ((step (vector-ref steps index)))
        (define (morphisms accesses)
          (map (lambda (access) (access->morphism access frame)) accesses))
        (blaming frame (step-blame step)
          ((kernel-call-procedure (step-call step))
           (and=> (step-argument-slot step)
                  (lambda (slot) (vector-ref frame slot)))
           (morphisms (step-inputs step))
           (morphisms (step-outputs step))))))))

(define (expose-to-host! graph steps)
  "Let the collector own what Scheme procedures see, since they may keep it."
  (for-each (lambda (home)
              (when (eq? (home-kind home) 'scratch)
                (set-home-kind! home 'result)
                (set-home-place! home (graph-literal! graph #f))))
            (append-map step-homes (filter step-on-host? steps))))

(define (raise-no-room home bytes frame)
  (blaming frame (home-blame home)
    (raise-morph-error 'memory "cannot allocate ~a bytes for an array of ~a"
                       bytes
                       (let ((node (vector-ref frame (home-blame home))))
                         (simple-format #f "shape ~a and dtype ~a"
                                        (vector->list (shape-of node))
                                        (home-dtype home)))
                       #:hint "work in batches, or reduce it before it is \
stored")))

(define (raise-failure failure steps homes frame)
  (match failure
    ((? integer? number)
     (let ((home (list-ref homes number)))
       (raise-no-room home (home-bytes home) frame)))
    ((-1 . _)
     (let ((home (reduce (lambda (a b)
                           (if (> (home-bytes a) (home-bytes b)) a b))
                         #f
                         (filter (lambda (home) (eq? (home-kind home) 'scratch))
                                 homes))))
       (raise-no-room home (home-bytes home) frame)))
    ((index)
     (let ((step (list-ref steps index)))
       (blaming frame (step-blame step)
         (raise-morph-error 'device "the device ~a has no ~a kernel for ~a"
                            (device-kind cpu-device)
                            (primitive-name (car (step-primitive step)))
                            (map access-dtype (step-accesses step))
                            #:hint "convert the operands with morph-cast, \
or move them with morph-place"))))
    ((index instruction kind reason)
     (let ((step (list-ref steps index)))
       (blaming frame (if (negative? instruction)
                          (step-blame step)
                          (instruction-blame
                           (list-ref (program-instructions (step-program step))
                                     instruction)))
         (raise-morph-error kind "~a" reason))))))

(define (result-homes graph)
  (append-map (lambda (value)
                (filter (lambda (home) (eq? (home-kind home) 'result))
                        (match (value-home value)
                          (#f '())
                          ((? pair? homes) homes)
                          (home (list home)))))
              (graph-values graph)))

(define (number-homes homes)
  "Return HOMES without repeats, and a procedure that gives each one's number."
  (let ((numbers (make-hash-table)))
    (let next ((homes homes) (distinct '()) (count 0))
      (cond ((null? homes)
             (values (reverse distinct)
                     (lambda (home)
                       (if home (hashq-ref numbers (real-home home)) -1))))
            ((hashq-ref numbers (car homes)) (next (cdr homes) distinct count))
            (else (hashq-set! numbers (car homes) count)
                  (next (cdr homes) (cons (car homes) distinct) (1+ count)))))))

(define* (make-plan roots #:key bindings (declined '()))
  "Return a plan for the list of morphisms ROOTS, and their frame.  With
BINDINGS, as import-graph takes them, the plan is for replays, and keeps only
the roots."
  (define-values (graph dependencies)
    (call-with-plan-dependencies
     (lambda () (import-graph roots declined (or bindings '())))))
  (define results (choose-results! graph (not bindings)))
  (define steps
    (let* ((groups (fuse! graph))
           (frame (graph-frame graph)))
      (attach-programs
       (map (lambda (group) (group->step graph frame group)) groups))))
  (define scratch-bytes
    (begin (expose-to-host! graph steps) (place-scratch! steps)))
  (define frame (graph-frame graph))
  (define-values (homes home-number)
    (number-homes (append (result-homes graph) (append-map step-homes steps))))
  (define prepared
    (if (>= scratch-bytes (expt 2 62))
        '(-1)
        (%make-plan (device-index cpu-device)
                    (map (lambda (home)
                           (list (number-of (home-kind home) home-kinds)
                                 (home-dtype home) (home-count home)
                                 (home-place home)))
                         homes)
                    scratch-bytes
                    (map (lambda (step) (step->list step home-number)) steps))))

  (let ((primitive (match prepared
                     (((? (negate negative?) index))
                      (let ((step (list-ref steps index)))
                        (and (step-call step) (step-primitive step))))
                     (_ #f))))
    (cond ((and primitive (primitive-composed (car primitive)))
           (make-plan roots #:bindings bindings
                      #:declined (cons primitive declined)))
          ((pair? prepared) (raise-failure prepared steps homes frame))
          (else
           (values (new-plan (graph-template graph frame) dependencies
                             (vector-length frame) steps homes scratch-bytes
                             results (dropped-slots graph results) prepared
                             (host-procedure steps))
                   frame)))))

(define-inlinable (plan-valid? plan)
  "Return true if what PLAN depends on, such as the BLAS backend, is unchanged."
  (let next ((dependencies (plan-dependencies plan)))
    (or (null? dependencies)
        (and (eqv? ((caar dependencies)) (cdar dependencies))
             (next (cdr dependencies))))))

(define (plan-infallible? plan)
  "Return true if no values can make PLAN fail once it has begun to write."
  (define (fallible? instruction)
    (and (eq? (instruction-code instruction) 'apply)
         (dtype-integer? (instruction-dtype instruction))
         (memq (op-name (instruction-detail instruction))
               '(floor-quotient modulo remainder pow))))
  (every (lambda (step)
           (and (or (not (step-call step))
                    (kernel-call-attach (step-call step)))
                (not (and (step-program step)
                          (any fallible?
                               (program-instructions (step-program step)))))))
         (plan-steps plan)))

(define-inlinable (run-plan plan frame threads seconds)
  "Run PLAN on FRAME, which then holds the results' storage.  SECONDS is #f, or
an f64vector for the time of each step."
  (let ((failure (%run-plan (plan-pointer plan) frame threads (plan-host plan)
                            seconds)))
    (when failure
      (raise-failure failure (plan-steps plan) (plan-homes plan) frame))))
