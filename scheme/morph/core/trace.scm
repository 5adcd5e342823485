;;; Traces: the record of what a procedure does with some of its inputs.
;;;
;;; While a trace is open, each new node that depends on its inputs is written
;;; down with its operands.  The record outlasts realization, so looking at a
;;; value cuts nothing.  Traces nest, and each has its own inputs: a transform
;;; that rebuilds the steps of one is recorded by those around it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core trace)
  #:use-module (ice-9 threads)
  #:use-module (morph core records)
  #:use-module (srfi srfi-1)
  #:export (entry-node entry-operands entry-argument
            trace-entries
            trace-has?
            trace-readings
            call-with-trace
            call-without-traces
            tracing?
            trace-depth
            recording?
            tracing-without-values?
            traced?
            without-value?
            record-node!
            record-reading!))

(define-record-type <entry>
  (make-entry node operands argument)
  entry?
  (node entry-node)
  (operands entry-operands)
  (argument entry-argument))

;; ENTRIES has the latest first.  READINGS are the numbers that were read from
;; its nodes into Scheme.  VALUES? is false if the inputs are stand-ins, which
;; cannot be realized.  MUTEX guards the other fields while it is open.
(define-record-type <trace>
  (make-trace nodes entries readings values? mutex)
  trace?
  (nodes trace-nodes)
  (entries trace-entries set-trace-entries!)
  (readings trace-readings set-trace-readings!)
  (values? trace-values?)
  (mutex trace-mutex))

;; The traces that this thread has opened, and those of all threads: a traced
;; procedure may hand work to others, as par-map does.
(define %own (make-thread-local-fluid '()))
(define all-open (make-variable '()))
(define all-open-mutex (make-recursive-mutex))

(define (update-open! change trace)
  (with-mutex all-open-mutex
    (variable-set! all-open (change trace (variable-ref all-open)))))

(define* (call-with-trace inputs thunk #:key (values? #t))
  "Call THUNK, and return its value and the trace of INPUTS, a list of morphisms
that were made for the purpose."
  (let ((trace (make-trace (make-hash-table) '() '() values?
                           (make-recursive-mutex))))
    (for-each (lambda (x) (hashq-set! (trace-nodes trace) x #t)) inputs)
    (let ((value (dynamic-wind
                   (lambda () (update-open! cons trace))
                   (lambda ()
                     (with-fluids ((%own (cons trace (fluid-ref %own))))
                       (thunk)))
                   (lambda () (update-open! delq trace)))))
      (values value trace))))

(define (trace-has? trace x)
  "Return true if X is an input of the closed TRACE, or depends on one."
  (hashq-ref (trace-nodes trace) x))

(define (open-trace-has? trace x)
  (with-mutex (trace-mutex trace) (trace-has? trace x)))

(define (tracing?)
  "Return true if this thread is inside call-with-trace."
  (pair? (fluid-ref %own)))

(define (trace-depth)
  (length (fluid-ref %own)))

(define (recording?)
  "Return true if any thread is."
  (pair? (variable-ref all-open)))

(define (tracing-without-values?)
  (not (every trace-values? (fluid-ref %own))))

(define (in-open-trace? x)
  (any (lambda (trace) (open-trace-has? trace x)) (variable-ref all-open)))

(define (traced? x)
  "Return true if an open trace has X.  An operation must then build a node on X
even if X is concrete, instead of going to its storage."
  (and (recording?) (in-open-trace? x)))

(define (without-value? x)
  "Return true if X depends on the stand-ins of an open trace."
  (any (lambda (trace)
         (and (not (trace-values? trace)) (open-trace-has? trace x)))
       (variable-ref all-open)))

(define %paused? (make-thread-local-fluid #f))

(define (call-without-traces thunk)
  "Call THUNK, recording nothing that it builds."
  (with-fluids ((%paused? #t)) (thunk)))

(define (record-in! trace node operands argument)
  (with-mutex (trace-mutex trace)
    (when (any (lambda (x) (trace-has? trace x)) operands)
      (hashq-set! (trace-nodes trace) node #t)
      (set-trace-entries! trace (cons (make-entry node operands argument)
                                      (trace-entries trace))))))

(define (record-node! node operands argument)
  (when (and (pair? operands) (not (fluid-ref %paused?)))
    (for-each (lambda (trace) (record-in! trace node operands argument))
              (variable-ref all-open))))

(define (record-reading! x element)
  "Return ELEMENT, which was read from X, having told the traces that have X."
  (for-each (lambda (trace)
              (with-mutex (trace-mutex trace)
                (when (trace-has? trace x)
                  (set-trace-readings! trace
                                       (cons element (trace-readings trace))))))
            (variable-ref all-open))
  element)
