;;; Batching: a procedure is traced on stand-ins for one example, and rebuilt
;;; for all of them by the primitives' batching rules.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms batch)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph core trace)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph results)
  #:use-module (morph graph stand-in)
  #:use-module (morph primitives random)
  #:use-module (morph primitives view)
  #:use-module ((morph transforms arguments) #:select (close-any-integers))
  #:use-module (srfi srfi-1)
  ;; This adds rules to primitives.
  #:use-module ((morph primitives derivatives gather) #:select ())
  #:export (trace-example
            entry-batch
            batch-function
            batch-call))

(define (composed-batch node operands batches size)
  (list->results node
                 (fill-batches (composed-function node operands batches
                                                  stand-in-for)
                               (filter identity batches) size)))

(define (entry-batch entry batches size)
  "Return ENTRY's step on those BATCHES of its operands that are not #f."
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

(define (batch-function function batches size)
  "Return FUNCTION's outputs for BATCHES, which are its inputs with a new first
axis of SIZE.  An output that depends on none of them gives #f.  Each example
gets random keys of its own."
  (define (keys draw)
    (make-random 'keys (draw-key draw) 'u32 (vector size 2)))
  (propagate (lambda (entry batches) (entry-batch entry batches size))
             function
             (append batches (map-in-order keys (function-draws function)))))

(define (fill-batches function batches size)
  (map (lambda (batch x) (or batch (and x (ensure-batched x #f size))))
       (batch-function function batches size) (function-outputs function)))

(define (row-placement x)
  (if (mesh-of x)
      (with-axes (placement-of x) (cdr (axes-of x)))
      (placement-of x)))

(define (trace-example kind procedure batches)
  "Like trace-function, on a stand-in for a row of each of BATCHES."
  (define trace (make-trace kind))
  (trace-function trace
                  (map (lambda (x)
                         (make-stand-in (dtype-of x)
                                        (vector-copy (shape-of x) 1)
                                        (row-placement x)))
                       batches)
                  (lambda (examples)
                    (call-with-values (lambda () (procedure examples))
                      (lambda (outputs . others)
                        (apply values (close-any-integers trace outputs)
                               others))))))

(define (batch-call procedure batches size)
  "Map PROCEDURE, from a list of morphisms to another, over the first axis of
BATCHES, whose extent is SIZE.  A result of #f stays so."
  (fill-batches (trace-example 'rule procedure batches) batches size))
