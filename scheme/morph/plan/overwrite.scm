;;; Writing results over donated storage.
;;;
;;; The last step that reads a donation may write its result in the same memory,
;;; if that is an update: a map that reads each element where it writes it, or a
;;; scatter.  Kernels skip a copy onto itself, and keep an undo log of the parts
;;; that they change, so that an error undoes them; see src/cpu/undo-log.h.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan overwrite)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph donation)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph plan buffers)
  #:use-module (morph plan groups)
  #:use-module (morph plan steps)
  #:use-module (morph plan template)
  #:use-module (morph plan values)
  #:use-module (morph primitives map)
  #:use-module (srfi srfi-1)
  #:export (step-infallible?
            accesses-to
            update?
            copy?
            collected-slot!
            target-test
            overwriting-predicate
            choose-overwrites!
            call-overwriting))

;; The donation in SLOT of the frame, which has READERS in the plan's graph, may
;; be the storage in each of the slots TARGETS.
(define-record-type <overwrite>
  (make-overwrite slot readers targets)
  overwrite?
  (slot overwrite-slot)
  (readers overwrite-readers)
  (targets overwrite-targets))

(define (program-fallible? program)
  "Return true if some elements make PROGRAM fail."
  (any (lambda (instruction)
         (and (eq? (instruction-code instruction) 'apply)
              (op-fallible? (instruction-detail instruction)
                            (instruction-dtype instruction))))
       (program-instructions program)))

(define (step-infallible? step)
  "Return true if no values can make STEP fail."
  (and (not (step-on-host? step))
       (or (not (step-call step)) (kernel-call-infallible? (step-call step)))
       (not (and=> (step-program step) program-fallible?))))

(define (plan-buffer-of access)
  (and=> (access-buffer access) real-buffer))

(define (accesses-to buffer step written?)
  (filter (lambda (access)
            (and (eq? (plan-buffer-of access) buffer)
                 (eq? (access-written? access) written?)))
          (step-accesses step)))

(define (same-elements? load store)
  "Return true if LOAD and STORE address the same positions of their storages."
  (define (terms access)
    ;; The slot after an input's storage has its offset: 0, for a donation.
    (let ((buffer (plan-buffer-of access)))
      (if (eq? (buffer-kind buffer) 'input)
          (delete (cons (1+ (buffer-place buffer)) 1) (access-terms access))
          (access-terms access))))
  (and (eq? (access-dtype load) (access-dtype store))
       (equal? (access-shape load) (access-shape store))
       (every (lambda (extent a b) (or (= extent 1) (= a b)))
              (vector->list (access-shape load))
              (vector->list (access-strides load))
              (vector->list (access-strides store)))
       (= (access-offset load) (access-offset store))
       (equal? (terms load) (terms store))))

(define (reads-before-writing? program source target)
  "Return true if PROGRAM is a map in which every instruction that uses a load
of SOURCE leads to the store to TARGET, and so runs before that."
  (define code (list->vector (program-instructions program)))
  (define needed (make-vector (vector-length code) #f))
  (define (touches? index kind buffer)
    (let ((each (vector-ref code index)))
      (and (eq? (instruction-code each) kind)
           (eq? buffer (plan-buffer-of (list-ref (program-accesses program)
                                                 (instruction-detail each)))))))
  (and (zero? (program-serial program))
       (zero? (program-reduced program))
       (every (lambda (index)
                (let* ((each (vector-ref code index))
                       (arguments (instruction-arguments each)))
                  (when (or (vector-ref needed index)
                            (touches? index 'store target))
                    (for-each (lambda (i) (vector-set! needed i #t))
                              (cons index arguments)))
                  (or (not (any (lambda (i) (touches? i 'load source))
                                arguments))
                      (and (vector-ref needed index)
                           (not (eq? (instruction-code each) 'bitcast))))))
              (reverse (iota (vector-length code))))))

(define (update? step source target)
  "Return true if STEP is still right when SOURCE and TARGET share storage."
  (let ((loads (accesses-to source step #f))
        (stores (accesses-to target step #t)))
    (and (pair? loads) (= (length stores) 1)
         (every (lambda (load) (same-elements? load (car stores))) loads)
         (if (step-call step)
             (and (eq? (kernel-call-table (step-call step)) 'updated)
                  (not (step-program step))
                  (null? (cdr loads))
                  (eq? (car loads) (car (step-inputs step))))
             (reads-before-writing? (step-program step) source target)))))

(define (copy? step)
  (and (not (step-call step))
       (equal? (map instruction-code (program-instructions (step-program step)))
               '(load store))))

(define (undoable? step target)
  "Return true if the undo log covers STEP's writing of TARGET."
  (or (step-call step)
      (copy? step)
      (< (shape-size (access-shape (car (accesses-to target step #t))))
         (buffer-count target))))

(define (users-of-buffers steps)
  "Return a table from each buffer to the STEPS that use it, the last first."
  (define users (make-hash-table))
  (for-each (lambda (step)
              (for-each (lambda (buffer)
                          (let ((others (hashq-ref users buffer '())))
                            (unless (and (pair? others) (eq? (car others) step))
                              (hashq-set! users buffer (cons step others)))))
                        (step-buffers step)))
            steps)
  users)

(define (successor-finder steps)
  "Return a procedure of the slot of an input's storage, and its size in bytes.
That returns the buffers of STEPS that can take its memory one after another, up
to one that is a result, and that no earlier call has returned."
  (define users (users-of-buffers steps))
  (define inputs (make-hash-table))
  (define taken (make-hash-table))
  ;; The steps from which on nothing can fail.
  (define safe (make-hash-table))

  (define (successor? step source target size)
    (and (not (eq? target source))
         (not (hashq-ref taken target))
         (eq? (buffer-dtype target) (buffer-dtype source))
         (= (buffer-bytes target) size)
         (update? step source target)
         (every (lambda (earlier)
                  (or (null? (accesses-to target earlier #t))
                      (and (copy? earlier) (update? earlier source target))))
                (cdr (memq step (hashq-ref users target))))
         (or (undoable? step target) (hashq-ref safe step))))

  (define (successors source size)
    (let ((step (find (lambda (step) (pair? (accesses-to source step #f)))
                      (hashq-ref users source))))
      (and step
           (any (lambda (target)
                  (and (successor? step source target size)
                       (if (eq? (buffer-kind target) 'result)
                           (list target)
                           (and=> (successors target size)
                                  (lambda (rest) (cons target rest))))))
                (map plan-buffer-of
                     (filter access-written? (step-accesses step)))))))

  (hash-for-each (lambda (buffer _)
                   (when (eq? (buffer-kind buffer) 'input)
                     (hashv-set! inputs (buffer-place buffer) buffer)))
                 users)
  (for-each (lambda (step) (hashq-set! safe step #t))
            (take-while step-infallible? (reverse steps)))
  (lambda (slot size)
    (let* ((source (hashv-ref inputs slot))
           (buffers (or (and source (successors source size)) '())))
      (for-each (lambda (buffer) (hashq-set! taken buffer #t)) buffers)
      buffers)))

(define (collected-slot! graph buffer)
  "Let the collector own BUFFER, even if it is scratch, and return its slot."
  (when (eq? (buffer-kind buffer) 'scratch)
    (set-buffer-kind! buffer 'result)
    (set-buffer-place! buffer (add-literal! (graph-frame graph) #f)))
  (buffer-place buffer))

(define (choose-overwrites! graph steps replay?)
  "Return an overwrite for each donation among the leaves of GRAPH, with no
targets if STEPS cannot use it.  Scratch that may share its memory gets slots."
  (define take-successors! (delay (successor-finder steps)))
  (define (slot! buffer) (collected-slot! graph buffer))
  (map-in-order
   (lambda (value)
     (let* ((donation (value-node value))
            (buffers (if (and (on-host? donation) (contiguous? donation))
                         ((force take-successors!)
                          (1- (value-argument-slot value)) (bytes-of donation))
                         '())))
       (make-overwrite (value-slot value) (if replay? 0 (value-uses value))
                       (map slot! buffers))))
   (filter (lambda (value)
             (and (eq? (value-kind value) 'leaf) (donation? (value-node value))
                  (pair? (value-slots value))))
           (graph-values graph))))

(define (target-test overwrites)
  "Return the test of whether a buffer may be a donation of OVERWRITES."
  (define targets (make-hash-table))
  (for-each (lambda (slot) (hashv-set! targets slot #t))
            (append-map overwrite-targets overwrites))
  (lambda (buffer)
    (and (eq? (buffer-kind buffer) 'result)
         (hashv-ref targets (buffer-place buffer)))))

(define (overwriting-predicate overwrites)
  "Return the test of whether a step writes in the storage of a donation of
OVERWRITES."
  (define target? (target-test overwrites))
  (define (overwrites? access)
    (and (access-written? access) (and=> (plan-buffer-of access) target?)))
  (lambda (step) (any overwrites? (step-accesses step))))

(define (call-overwriting overwrites frame run)
  "Call the thunk RUN, with those of OVERWRITES that FRAME's donations allow."
  (define (donation-of overwrite)
    (vector-ref frame (overwrite-slot overwrite)))
  (define (storage-of overwrite)
    (vector-ref frame (1+ (overwrite-slot overwrite))))
  (define (allowed? overwrite)
    (let ((donation (donation-of overwrite))
          (targets (overwrite-targets overwrite)))
      (and (pair? targets)
           (donation? donation)
           (overwritable? donation (overwrite-readers overwrite))
           (not (any (lambda (slot) (vector-ref frame slot)) targets)))))
  (let* ((allowed (filter allowed? overwrites))
         (storages (list->vector (map storage-of allowed)))
         (states (map (lambda (each) (retire! (donation-of each))) allowed))
         (ended? #f))
    (define (restore!)
      (unless ended?
        (set! ended? #t)
        ;; The undo log has cleared the storages that it has not restored.
        (for-each (lambda (each state storage)
                    (when storage
                      (reinstate! (donation-of each) state)))
                  allowed states (vector->list storages))
        (withdraw-donations!)))
    (for-each (lambda (each)
                (for-each (lambda (slot)
                            (vector-set! frame slot (storage-of each)))
                          (overwrite-targets each)))
              allowed)
    (dynamic-wind
      (const #t)
      (lambda ()
        ;; Handlers, and the nested REPL, must find the arrays intact.
        (with-exception-handler
            (lambda (exception) (restore!) (raise-exception exception))
          (lambda () (%call-with-undo-log storages run) (set! ended? #t))
          #:unwind? #t))
      restore!)
    (for-each (lambda (each) (settle-donation! (donation-of each)))
              overwrites)))
