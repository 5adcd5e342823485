;;; Traces: the record of what a procedure does with some of its inputs.
;;;
;;; While a trace is open, each new node that depends on its inputs is written
;;; down with its operands.  The record outlasts realization, so looking at a
;;; value cuts nothing.  Traces nest, and each has its own inputs: a transform
;;; that rebuilds the steps of one is recorded by those around it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core trace)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-9)
  #:export (entry-node entry-operands entry-argument
            trace-entries
            trace-has?
            call-with-trace
            call-without-traces
            tracing?
            tracing-without-values?
            traced?
            without-value?
            record-node!))

(define-record-type <entry>
  (make-entry node operands argument)
  entry?
  (node entry-node)
  (operands entry-operands)
  (argument entry-argument))

;; ENTRIES has the latest first.  VALUES? is false if the inputs are stand-ins,
;; which cannot be realized.
(define-record-type <trace>
  (make-trace nodes entries values?)
  trace?
  (nodes trace-nodes)
  (entries trace-entries set-trace-entries!)
  (values? trace-values?))

(define %open (make-fluid '()))

(define* (call-with-trace inputs thunk #:key (values? #t))
  "Call THUNK, and return its value and the trace of INPUTS, a list of morphisms
that were made for the purpose."
  (let ((trace (make-trace (make-hash-table) '() values?)))
    (for-each (lambda (x) (hashq-set! (trace-nodes trace) x #t)) inputs)
    (let ((value (with-fluids ((%open (cons trace (fluid-ref %open))))
                   (thunk))))
      (values value trace))))

(define (call-without-traces thunk)
  "Call THUNK, recording nothing that it builds."
  ;; The empty trace still says whether values can be had.
  (with-fluids ((%open (list (make-trace (make-hash-table) '()
                                         (not (tracing-without-values?))))))
    (thunk)))

(define (trace-has? trace x)
  "Return true if X is an input of TRACE, or depends on one."
  (hashq-ref (trace-nodes trace) x))

(define-inlinable (tracing?)
  (pair? (fluid-ref %open)))

(define (tracing-without-values?)
  (not (every trace-values? (fluid-ref %open))))

(define (in-open-trace? x)
  (any (lambda (trace) (trace-has? trace x)) (fluid-ref %open)))

(define-inlinable (traced? x)
  "Return true if an open trace has X.  An operation must then build a node on X
even if X is concrete, instead of going to its storage."
  (and (tracing?) (in-open-trace? x)))

(define (without-value? x)
  "Return true if X depends on the stand-ins of an open trace."
  (any (lambda (trace) (and (not (trace-values? trace)) (trace-has? trace x)))
       (fluid-ref %open)))

(define (record-node! node operands argument)
  (for-each (lambda (trace)
              (when (any (lambda (x) (trace-has? trace x)) operands)
                (hashq-set! (trace-nodes trace) node #t)
                (set-trace-entries! trace
                                    (cons (make-entry node operands argument)
                                          (trace-entries trace)))))
            (fluid-ref %open)))
