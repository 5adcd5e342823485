;;; Replays: a graph over stand-ins, run on one list of arrays after another
;;; without being built or matched again.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine replay)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:use-module (morph engine plan)
  #:use-module (morph engine realize)
  #:use-module (morph engine results)
  #:use-module (morph primitives map)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-9)
  #:export (make-replay
            replay-size
            run-replay))

;; VARIANTS, the latest first, is replaced whole, so threads need no lock: an
;; update that is lost only costs planning again.
(define-record-type <replay>
  (new-replay inputs roots size variants)
  replay?
  (inputs replay-inputs)
  (roots replay-roots)
  ;; The number of nodes.
  (size replay-size)
  (variants replay-variants set-replay-variants!))

;; The plan for inputs with the list STRIDES.  FRAME lacks only the inputs'
;; storage and offsets.  OUTPUTS pairs each root's slot with a model for it.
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

;; A larger value may be a broadcast that fusion never stores.
(define modest-bytes (* 16 1024 1024))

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
                            ((memq #t below) #t)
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

(define (make-replay inputs roots)
  "Return the replay that computes the morphisms ROOTS from values for INPUTS."
  (let ((costs (survey roots inputs)))
    (realize-all! (invariants roots costs))
    (new-replay inputs roots (hash-count (const #t) costs) '())))

;;; Runs

;; An input has three slots of the frame: its node, storage and offset.
(define input-slots 3)

(define (strides-of x)
  (buffer-strides (buffer-of x)))

(define (make-variant replay arrays)
  (define inputs (replay-inputs replay))
  (define roots (replay-roots replay))
  (define-values (plan frame)
    (make-plan roots #:bindings (map cons inputs arrays)))
  ;; The cache must not keep these arguments alive.
  (for-each (lambda (input slot)
              (vector-set! frame slot input)
              (vector-set! frame (1+ slot) #f))
            inputs (iota (length inputs) 0 input-slots))
  (new-variant (map strides-of arrays) plan frame
               (map (lambda (root result)
                      (cons (result-storage-slot result)
                            (with-placement (make-concrete (dtype-of root)
                                                           (shape-of root) #f)
                                            (placement-of root))))
                    roots (plan-results plan))))

(define (serves? variant arrays)
  (let next ((strides (variant-strides variant)) (arrays arrays))
    (if (null? arrays)
        (plan-valid? (variant-plan variant))
        (and (shape=? (car strides) (strides-of (car arrays)))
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

(define (run-replay replay arrays)
  "Return the values of REPLAY's roots, in new storage, for the list of concrete
ARRAYS, which have the dtypes and shapes of its inputs."
  (let* ((variant (find-variant replay arrays))
         (frame (vector-copy (variant-frame variant))))
    (let fill ((arrays arrays) (slot 0))
      (when (pair? arrays)
        (let ((buffer (buffer-of (car arrays))))
          (vector-set! frame (+ slot 1) (buffer-storage buffer))
          (vector-set! frame (+ slot 2) (buffer-offset buffer))
          (fill (cdr arrays) (+ slot input-slots)))))
    (execute (variant-plan variant) frame)
    (let collect ((outputs (variant-outputs variant)))
      (if (null? outputs)
          '()
          (cons (with-storage (cdar outputs) (vector-ref frame (caar outputs)))
                (collect (cdr outputs)))))))
