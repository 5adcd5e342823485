;;; What a cut keeps.  A graph that is realized unasked is usually part of a
;;; larger one, such as a gradient, whose other parts would compute the values
;;; that they share with it again.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph run keep)
  #:use-module (morph core trace)
  #:use-module (morph graph node)
  #:use-module (morph primitives map)
  #:use-module (srfi srfi-1)
  #:export (values-to-keep))

;; Costs are for an element, as in ops.def.  A value is worth its memory if the
;; longest chain of work from stored values to it costs this much.
(define costly 16)

;; How many operations back a program may well still hold a value in a variable.
(define recent 16)

(define (own-cost node)
  (case (kind-of node)
    ((constant iota view reshape place result check) 0)
    ((map) (op-cost (params-of node)))
    ((reduce fold assemble) costly)
    (else (* 4 costly))))

(define (read-elsewhere roots)
  "Return the operations below ROOTS that have readers outside their graph."
  ;; Most nodes have one reader, and need no entry.
  (define unseen (make-hash-table))
  (define (first-read! node)
    (or (<= (readers-of node) 1)
        (let ((left (hashq-ref unseen node)))
          (hashq-set! unseen node (1- (or left (readers-of node))))
          (not left))))
  (define (visit nodes)
    (when (pair? nodes)
      (let ((operands (operands-of (car nodes))))
        (when (and (pair? operands) (not (memq (car nodes) roots))
                   (first-read! (car nodes)))
          (visit operands)))
      (visit (cdr nodes))))
  (for-each (lambda (root) (visit (operands-of root))) roots)
  (hash-fold (lambda (node left found)
               (if (positive? left) (cons node found) found))
             '() unseen))

(define (latest-kernels roots)
  "Return the unfused operations that ROOTS have just been made from.  The code
that is running may have yet to build their other readers."
  (define least (- (depth-of (car roots)) recent))
  (define (kernel? node) (> (own-cost node) costly))
  (define (below node)
    (if (kernel? node)
        '()
        (filter (lambda (x) (> (depth-of x) (max least 0)))
                (operands-of node))))
  (filter kernel? (graph-nodes roots below)))

(define (forgone? node)
  "Return true if NODE is inside a checkpoint, or a suspended procedure."
  (or (eq? (reuse-of node) 'forgone)
      (any (lambda (trace)
             (or (eq? (trace-kind trace) 'checkpoint) (trace-abandon trace)))
           (traces-of node))))

(define (candidates nodes shared storable?)
  "Return a table of the storable ones of NODES that are SHARED, or that a
shared one that is not storable is made from.  Readers come first in NODES."
  (let ((table (make-hash-table)))
    (define (want! node) (hashq-set! table node #t))
    (for-each want! shared)
    (for-each (lambda (node)
                (when (and (hashq-ref table node) (not (storable? node)))
                  (hashq-remove! table node)
                  (for-each want! (operands-of node))))
              nodes)
    table))

(define (costly-candidates roots table least)
  "Return the nodes of TABLE that cost LEAST, given those of them below."
  (let ((kept '()))
    (fold-graph (lambda (node below)
                  (let ((cost (if (concrete? node)
                                  0
                                  (+ (own-cost node) (fold max 0 below)))))
                    (cond ((memq node roots) 0)
                          ((and (>= cost least) (hashq-ref table node))
                           (set! kept (cons node kept))
                           0)
                          (else cost))))
                roots)
    kept))

(define (values-to-keep roots modest budget)
  "Return the nodes to realize with ROOTS, since they are costly and have other
readers.  None is larger than both MODEST bytes and the arrays that the graph
has anyway.  A reader may be garbage, so together they take at most (BUDGET)
bytes: fewer are then kept, with more work between them."
  (define device (device-of (car roots)))
  ;; The ranks of a mesh must agree, and may have different readers.
  (define shared
    (if (any mesh-of roots)
        '()
        (append (latest-kernels roots) (read-elsewhere roots))))
  (define (choose nodes)
    (define largest
      (fold max modest
            (map present-bytes (append roots (filter concrete? nodes)))))
    (define (storable? node)
      (and (not (memq (kind-of node) '(view check quantized)))
           (not (several? node)) (not (forgone? node))
           (eq? (device-of node) device)
           (<= (present-bytes node) largest)))
    (define table (candidates nodes shared storable?))
    (let next ((least costly))
      (let* ((kept (costly-candidates roots table least))
             (bytes (apply + (map present-bytes kept))))
        (if (or (<= bytes modest) (<= bytes (budget)))
            kept
            (next (* 2 least))))))
  (if (null? shared) '() (choose (graph-nodes roots))))
