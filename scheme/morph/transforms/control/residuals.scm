;;; What a loop stacks for the way back, and what that computes again.
;;;
;;; Both have a cost, and the cheapest choice is a minimum cut, as in PyTorch's
;;; partitioner (Ansel et al., ASPLOS 2024).  Each node has two vertices: one
;;; for the need of its value, and one for computing it on the way back.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms control residuals)
  #:use-module (morph core minimum-cut)
  #:use-module (morph core size)
  #:use-module (morph core trace)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives control)
  #:use-module ((morph primitives map) #:select (op-cost))
  #:use-module (srfi srfi-1)
  #:export (dependence-test
            frontier
            residuals))

;; In the costs of ops.def: writing a byte and reading it later, and the step
;; that does so.  What has effects is computed again only if it must be.
(define byte-cost 4)
(define stack-cost 256)
(define effect-cost (expt 2 50))

(define (nodes-below body roots)
  "Return the list of ROOTS and of all that BODY makes them from, each after its
operands."
  (reverse (graph-nodes roots (lambda (x) (body-operands body x)))))

(define (dependence-test body inputs)
  "Return the test of whether a node of BODY depends on the list INPUTS."
  (let ((table (make-hash-table)))
    (define (depends? x) (hashq-ref table x))
    (for-each (lambda (x) (hashq-set! table x #t)) inputs)
    (for-each (lambda (entry)
                (when (any depends? (entry-operands entry))
                  (hashq-set! table (entry-node entry) #t)))
              (function-steps (body-function body)))
    depends?))

(define (frontier body roots back?)
  "Return the nearest nodes below ROOTS that do not satisfy BACK?."
  (define (below x) (if (back? x) (body-operands body x) '()))
  (remove back? (graph-nodes roots below)))

(define (stacking-cost x variables)
  (if (or (several? x) (quantized? x)
          (pair? (lset-intersection eq? variables
                                    (datum-variables (shape-of x)))))
      +inf.0
      (+ stack-cost (* byte-cost (present-bytes x)))))

(define (computing-cost x operands)
  (define primitive (primitive-of x))
  (if (primitive-effects? primitive)
      effect-cost
      (* (or (primitive-cost primitive) (op-cost (params-of x)))
         (apply max (map (compose present-value size-of) (cons x operands))))))

(define (residuals body variables states outputs wanted stacked)
  "Return the nodes to stack, so that the list WANTED can be had from them.  A
turn of BODY gives values to VARIABLES, takes STATES to OUTPUTS, and stacks the
list STACKED anyway."
  (define computed (make-hash-table))
  (define needs (make-hash-table))
  (define sink (make-vertex))
  (define (need-of x) (hashq-ref needs x))
  (define (add! x)
    (let ((need (make-vertex))
          (making (make-vertex))
          (operands (body-operands body x)))
      (connect! need making (stacking-cost x variables))
      ;; What only the way back needs is computed once, in either loop.
      (connect! making sink
                (cond ((memq x states) +inf.0)
                      ((hashq-ref computed x) (computing-cost x operands))
                      (else 0)))
      (for-each (lambda (need) (connect! making need +inf.0))
                (filter-map need-of operands))
      (hashq-set! needs x need)
      making))
  (for-each (lambda (x) (hashq-set! computed x #t))
            (nodes-below body (append outputs stacked)))
  (let* ((nodes (filter (lambda (x)
                          (and (body-varies? body x) (not (memq x stacked))))
                        (nodes-below body wanted)))
         (makings (map-in-order add! nodes))
         (needed? (minimum-cut! (filter-map need-of wanted) sink)))
    (append stacked
            (filter-map (lambda (x making)
                          (and (needed? (need-of x)) (not (needed? making)) x))
                        nodes makings))))
