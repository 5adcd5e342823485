;;; Batching: a procedure is traced on stand-ins for one example, and rebuilt
;;; for all of them by the primitives' batching rules.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms batch)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core placement)
  #:use-module (morph core primitive)
  #:use-module (morph core trace)
  #:use-module (morph primitives stand-in)
  #:use-module (morph primitives view)
  #:use-module (morph transforms walk)
  #:use-module (srfi srfi-1)
  #:export (trace-example
            batch-trace
            batch-call))

(define (composed-batch node operands batches size)
  (let ((inputs (filter-map (lambda (x batch) (and batch x)) operands batches)))
    (define-values (outputs trace) (trace-composed node operands inputs))
    (list->results
     node
     (fill-batches (batch-trace trace inputs (filter identity batches) outputs
                                size)
                   outputs size))))

(define (entry-batch entry batches size)
  (let* ((node (entry-node entry))
         (operands (entry-operands entry))
         (primitive (primitive-of node))
         (rule (primitive-batch primitive)))
    (check-rule
     'batch node
     (cond (rule (results-or-node
                  (rule (map (lambda (batch x) (or batch x)) batches operands)
                        (map ->bool batches) size (params-of node)
                        (entry-argument entry))))
           ((primitive-composed primitive)
            (composed-batch node operands batches size))
           (else (raise-morph-error
                  'unsupported "~a cannot be batched" (operation-name node)
                  #:hint "map over the parts that morph-unstack gives")))
     (dtype-of node) (batch-shape size (shape-of node)))))

(define (batch-trace trace inputs batches outputs size)
  "Return TRACE's OUTPUTS for BATCHES, which are its INPUTS with a new first
axis of SIZE.  An output that depends on none of them gives #f."
  (propagate (lambda (entry batches) (entry-batch entry batches size))
             (needed-entries trace outputs) inputs batches outputs))

(define (fill-batches batches outputs size)
  (map (lambda (batch x) (or batch (and x (ensure-batched x #f size))))
       batches outputs))

(define row-sharding (deferred-rule (morph sharding placements) row-sharding))

(define (row-placement x)
  (if (sharding? (placement-of x))
      (row-sharding (placement-of x))
      (placement-of x)))

(define (trace-example procedure batches)
  "Call PROCEDURE on a list of stand-ins, each for a row of one of BATCHES.
Return that list, the procedure's value, and the trace from one to the other."
  (let ((inputs (map (lambda (x)
                       (make-stand-in (dtype-of x)
                                      (vector-copy (shape-of x) 1)
                                      (row-placement x)))
                     batches)))
    (define-values (value trace)
      (call-with-trace inputs (lambda () (procedure inputs)) #:values? #f))
    (values inputs value trace)))

(define (batch-call procedure batches size)
  "Map PROCEDURE, from a list of morphisms to another, over the first axis of
BATCHES, whose extent is SIZE.  A result of #f stays so."
  (define-values (inputs outputs trace) (trace-example procedure batches))
  (fill-batches (batch-trace trace inputs batches outputs size) outputs size))
