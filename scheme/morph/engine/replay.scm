;;; Replays: a graph over stand-ins, run on one list of arrays after another
;;; without being built or matched again.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine replay)
  #:use-module (morph core donation)
  #:use-module (morph core errors)
  #:use-module (morph core extents)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module ((morph engine growth) #:select (modest-bytes))
  #:use-module (morph engine plan)
  #:use-module (morph engine realize)
  #:use-module (morph engine results)
  #:use-module (morph engine sizes)
  #:use-module (morph primitives map)
  #:use-module (srfi srfi-1)
  #:export (make-replay
            replay-size
            run-replay))

;; VARIANTS, the latest first, is replaced whole, so threads need no lock: an
;; update that is lost only costs planning again.
(define-record-type <replay>
  (new-replay inputs roots extents size runner variants)
  replay?
  (inputs replay-inputs)
  (roots replay-roots)
  ;; An alist of extents, and the witnesses that the shapes have for them.
  (extents replay-extents)
  ;; The number of nodes.
  (size replay-size)
  ;; #f; or for a graph on meshes, the procedure that does run-replay's work.
  (runner replay-runner)
  (variants replay-variants set-replay-variants!))

;; The plan for inputs with the list STRIDES, each in a pair that says whether
;; it is an offer.  FRAME lacks only the inputs' storage and offsets.  OUTPUTS
;; pairs each root's result with a model for it.
(define-record-type <variant>
  (new-variant strides plan frame outputs)
  variant?
  (strides variant-strides)
  (plan variant-plan)
  (frame variant-frame)
  (outputs variant-outputs))

(define most-variants 8)

;;; Computing once what is the same in every run

;; In the costs of ops.def: less work than reading a stored value would be.
(define cheap 3)

(define (survey roots inputs)
  "Return a table from the nodes below ROOTS to the cost of an element, or to #t
for those that depend on INPUTS."
  (define costs (make-hash-table))
  (define (own-cost node)
    (case (primitive-name (primitive-of node))
      ((constant iota view reshape) 0)
      ((map) (op-cost (params-of node)))
      (else (1+ cheap))))
  (define (cost node)
    (or (hashq-ref costs node)
        (hashq-set! costs node
                    (let ((below (map cost (operands-of node))))
                      (cond ((concrete? node) 0)
                            ((or (memq #t below)
                                 (symbolic-shape? (shape-of node)))
                             #t)
                            (else (min (1+ cheap)
                                       (apply + (own-cost node) below))))))))
  (for-each (lambda (input) (hashq-set! costs input #t)) inputs)
  (for-each cost roots)
  costs)

(define (invariants roots costs)
  "Return the nodes below ROOTS that are worth storing for all runs."
  (define seen (make-hash-table))
  (define (storable? node)
    (and (symbol? (dtype-of node))
         (not (memq (primitive-name (primitive-of node)) '(view reshape)))
         (<= (bytes-of node) (max modest-bytes (weight-of node)))))
  ;; A device computes a floating node for itself.
  (define (operands-to-visit node)
    (if (on-host? node)
        (operands-of node)
        (filter (lambda (x) (placement-of x)) (operands-of node))))
  (define (visit node found)
    (let ((cost (hashq-ref costs node 0)))
      (cond ((or (hashq-ref seen node) (and (number? cost) (<= cost cheap)))
             found)
            (else (hashq-set! seen node #t)
                  (if (and (number? cost) (storable? node))
                      (cons node found)
                      (fold visit found (operands-to-visit node)))))))
  (fold visit '() roots))

(define replay-on-meshes (deferred-rule (morph sharding run) replay-on-meshes))

(define* (make-replay inputs roots #:optional (extents '()))
  "Return the replay that computes the morphisms ROOTS from values for INPUTS.
Their shapes may hold the witnesses of the alist EXTENTS."
  (let ((costs (survey roots inputs)))
    (realize-all! (invariants roots costs))
    (new-replay inputs roots extents (hash-count (const #t) costs)
                (and (on-meshes? (append inputs roots))
                     (replay-on-meshes inputs roots extents))
                '())))

;;; Runs

;; An input has three slots of the frame: its node, storage and offset.
(define input-slots 3)

(define (strides-of x)
  (buffer-strides (buffer-of x)))

(define (present-sizes replay)
  (map (lambda (pair) (cons (cdr pair) (bound-value (car pair))))
       (replay-extents replay)))

(define (make-variant replay arrays)
  (define inputs (replay-inputs replay))
  (define roots (replay-roots replay))
  (define-values (plan frame)
    (make-plan roots #:bindings (map cons inputs arrays)))
  (unless (or (null? (replay-extents replay))
              (fixed-offsets? (plan-steps plan) frame (present-sizes replay)))
    (raise-morph-error
     'unsupported "cannot take a reversed, reshaped or diagonal part of an \
array at every value of an extent"
     #:hint "do that before morph-bound, or outside morph-jit"))
  ;; The cache must not keep these arguments alive.
  (for-each (lambda (input slot)
              (vector-set! frame slot input)
              (vector-set! frame (1+ slot) #f))
            inputs (iota (length inputs) 0 input-slots))
  ;; The frame keeps the storage of the other leaves.
  (for-each (lambda (x)
              (when (morphism? x)
                (and=> (buffer-of x) (lambda (buffer) (share-buffer! buffer)))))
            (vector->list frame))
  (new-variant (map (lambda (x) (cons (strides-of x) (offer? x))) arrays)
               plan frame
               (map (lambda (root result)
                      (cons result
                            (with-placement (make-concrete (dtype-of root)
                                                           (shape-of root) #f)
                                            (placement-of root))))
                    roots (plan-results plan))))

(define (serves? variant arrays)
  (let next ((strides (variant-strides variant)) (arrays arrays))
    (if (null? arrays)
        (plan-valid? (variant-plan variant))
        (and (shape=? (caar strides) (strides-of (car arrays)))
             (eq? (cdar strides) (offer? (car arrays)))
             (next (cdr strides) (cdr arrays))))))

(define (add-variant! replay arrays)
  (let ((variant (make-variant replay arrays))
        (others (replay-variants replay)))
    (set-replay-variants!
     replay
     (cons variant (take others (min (length others) (1- most-variants)))))
    variant))

(define (find-variant replay arrays)
  (let next ((variants (replay-variants replay)))
    (cond ((null? variants) (add-variant! replay arrays))
          ((serves? (car variants) arrays) (car variants))
          (else (next (cdr variants))))))

(define (sized-output replay model storage private?)
  "Return the array over STORAGE that has MODEL's shape at the present sizes."
  (define (extent-with size)
    (any (lambda (pair) (and (= (cdr pair) size) (car pair)))
         (replay-extents replay)))
  (let* ((shape (actual-shape (shape-of model) (present-sizes replay)))
         (x (with-storage (make-concrete (dtype-of model) shape #f 0
                                         (contiguous-strides shape)
                                         (placement-of model))
                          storage private?))
         (bounds (map extent-with (vector->list (shape-of model)))))
    (when (any identity bounds)
      (set-tag! x (list->vector bounds)))
    x))

(define (output replay result model frame)
  (let ((storage (vector-ref frame (result-storage-slot result))))
    (if (and (pair? (replay-extents replay)) (symbolic-shape? (shape-of model)))
        (sized-output replay model storage (result-private? result))
        (with-storage model storage (result-private? result)))))

(define (note-offer! frame slot offer arrays)
  (vector-set! frame slot offer)
  ;; It may be another input too, or have a twin among them.
  (when (> (count (lambda (x)
                    (eq? (peek-storage (buffer-of x))
                         (peek-storage (buffer-of offer))))
                  arrays)
           1)
    (share-buffer! (buffer-of offer))))

(define (run-variant replay arrays)
  (let* ((variant (find-variant replay arrays))
         (frame (vector-copy (variant-frame variant))))
    (let fill ((rest arrays) (slot 0))
      (when (pair? rest)
        (let ((buffer (buffer-of (car rest))))
          (when (offer? (car rest))
            (note-offer! frame slot (car rest) arrays))
          (vector-set! frame (+ slot 1) (peek-storage buffer))
          (vector-set! frame (+ slot 2) (buffer-offset buffer))
          (fill (cdr rest) (+ slot input-slots)))))
    (execute (variant-plan variant) frame
             (if (null? (replay-extents replay)) '() (present-sizes replay)))
    (let collect ((outputs (variant-outputs variant)))
      (if (null? outputs)
          '()
          (cons (output replay (caar outputs) (cdar outputs) frame)
                (collect (cdr outputs)))))))

(define (run-replay replay arrays)
  "Return the values of REPLAY's roots, in new storage, for the list of concrete
ARRAYS, which have the dtypes and shapes of its inputs."
  (if (replay-runner replay)
      ((replay-runner replay) arrays)
      (run-variant replay arrays)))
