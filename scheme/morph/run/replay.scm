;;; Replays: a function, run on one list of arrays after another without being
;;; built or matched again.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph run replay)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module ((morph core placement) #:select (mesh-replay))
  #:use-module (morph core records)
  #:use-module (morph core size)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph plan plan)
  #:use-module (morph primitives map)
  #:use-module ((morph run pieces) #:select (modest-bytes))
  #:use-module (morph run realize)
  #:use-module (srfi srfi-1)
  #:export (make-replay
            replay-at-once
            run-replay))

(define-record-type <replay>
  (new-replay inputs variables outputs models runner plans)
  replay?
  (inputs replay-inputs)
  ;; The run-time integers that its sizes depend on.
  (variables replay-variables)
  (outputs replay-outputs)
  ;; For each output, a node with its type and nothing else.
  (models replay-models)
  ;; #f; or for a graph on meshes, the procedure that does run-replay's work.
  (runner replay-runner)
  ;; One for each layout of the inputs, the latest first.  The list is replaced
  ;; whole, so threads need no lock: a lost update only costs planning again.
  (plans replay-plans set-replay-plans!))

(define most-plans 16)

;;; Computing once what is the same in every run

;; In the costs of ops.def: less work than reading a stored value would be.
(define cheap 3)

(define (invariants outputs inputs variables)
  "Return the nodes below OUTPUTS that are worth storing for all runs."
  ;; From each node to the cost of an element, or to #t if it varies.
  (define costs (make-hash-table))
  (define (varies? node)
    (and (pair? variables)
         (has-sizes? (list (shape-of node) (params-of node)
                           (argument-of node)))))
  (define (cost node below)
    (cond ((hashq-ref costs node))
          ((concrete? node) 0)
          ((or (memq #t below) (varies? node)) #t)
          (else (apply + (case (kind-of node)
                           ((constant iota blank view reshape) 0)
                           ((map) (op-cost (params-of node)))
                           (else (1+ cheap)))
                       (map (lambda (cost) (min cost (1+ cheap))) below)))))
  (define (worth-storing? node)
    (let ((cost (hashq-ref costs node)))
      (and (number? cost) (> cost cheap) (not (several? node))
           (not (memq (kind-of node) '(view reshape)))
           (<= (present-bytes node) (max modest-bytes (weight-of node))))))
  (define (below node)
    (cond ((worth-storing? node) '())
          ((on-host? node) (operands-of node))
          ;; A device computes a floating node for itself.
          (else (filter placement-of (operands-of node)))))
  (for-each (lambda (input) (hashq-set! costs input #t)) inputs)
  (fold-graph (lambda (node below) (hashq-set! costs node (cost node below)))
              outputs)
  (filter worth-storing? (graph-nodes outputs below)))

(define (make-replay inputs variables outputs)
  "Return the replay that computes the morphisms OUTPUTS from values for the
stand-ins INPUTS, and for the list of run-time integers VARIABLES."
  (realize-all! (invariants outputs inputs variables))
  (new-replay inputs variables outputs
              (map (lambda (x) (make-model x (shape-of x))) outputs)
              (and=> (on-meshes? (append inputs outputs))
                     (lambda (sharding)
                       (mesh-replay sharding inputs variables outputs)))
              '()))

;;; Runs

(define (add-plan! replay arrays values)
  "Plan REPLAY for the layouts of ARRAYS, and VALUES of its variables.  Return
a pair of the plan and its frame."
  (define-values (plan frame)
    (make-plan (replay-outputs replay)
               #:bindings (map cons (replay-inputs replay) arrays)
               #:values (map cons (replay-variables replay) values)))
  (define others (replay-plans replay))
  (set-replay-plans!
   replay (cons plan (take others (min (length others) (1- most-plans)))))
  (cons plan frame))

(define (sized-models replay sizes)
  "Return the models of the outputs where the variables are the list SIZES."
  (let ((images (map cons (replay-variables replay) sizes)))
    (map (lambda (model)
           (if (has-sizes? (shape-of model))
               (make-model model (substitute-sizes (shape-of model) images))
               model))
         (replay-models replay))))

(define (share-repeated-donations! arrays)
  "Keep a run from overwriting a donation that is another of ARRAYS too."
  (define seen (make-hash-table))
  (for-each (lambda (x)
              (let* ((storage (peek-storage (buffer-of x)))
                     (earlier (hashq-ref seen storage)))
                (when earlier
                  (share-buffer! (buffer-of earlier))
                  (share-buffer! (buffer-of x)))
                (hashq-set! seen storage x)))
            arrays))

(define (run-in-c replay roots models)
  (and (not (fluid-ref step-observer))
       (let ((outcome (%replay (replay-plans replay) roots models
                               (fluid-ref %thread-count))))
         (if (vector? outcome)
             (with-origin 'morph-jit
               (apply raise-plan-failure (vector->list outcome)))
             outcome))))

(define (replay-at-once replay arrays)
  "Like run-replay, for a REPLAY without variables, in one call of C; or return
#f if anything about ARRAYS, which may be any objects, is new or unusual."
  (run-in-c replay arrays (replay-models replay)))

(define (run-on-devices replay arrays sizes)
  (define values (map present-value sizes))
  (define roots (append arrays values))
  (define models
    (if (null? sizes) (replay-models replay) (sized-models replay sizes)))
  (define (with-frame plan)
    (and (plan-valid? plan)
         (and=> (%match-template (plan-template plan) roots)
                (lambda (frame) (cons plan frame)))))
  (or (run-in-c replay roots models)
      (match (or (any with-frame (replay-plans replay))
                 (add-plan! replay arrays values))
        ((plan . frame)
         (when (pair? (plan-overwrites plan))
           (share-repeated-donations! arrays))
         (execute plan frame)
         (%make-outputs (plan-results plan) models frame)))))

(define (run-replay replay arrays sizes)
  "Return the values of REPLAY's outputs, in new storage, for the list of
concrete ARRAYS, which have the dtypes and shapes of its inputs, and for the
list of the SIZES that its variables stand for."
  (let ((arrays (map present-view arrays)))
    (if (replay-runner replay)
        ((replay-runner replay) arrays sizes)
        (run-on-devices replay arrays sizes))))
