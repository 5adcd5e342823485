;;; Traces: the record of what a procedure does with some of its inputs.
;;;
;;; Each morphism lists the open traces whose inputs it depends on, and a new
;;; node is written down in those of its operands, on whichever thread builds
;;; it.  The record outlasts realization, so looking at a value cuts nothing.
;;; (morph graph function) opens and closes traces.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core trace)
  #:use-module (ice-9 threads)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:export (make-entry entry-node entry-operands entry-argument
            make-trace trace-kind trace-open? close-trace!
            trace-values?
            trace-abandon set-trace-abandon!
            trace-entries add-entry!
            trace-draws add-draw!
            trace-variables add-variable!
            trace-guards add-guard!
            trace-snapshots add-snapshot!
            trace-integers add-integer! trace-with-integer
            trace-checks add-check!
            control-trace?
            enclosing-traces
            %current-trace
            current-trace
            enclosing-trace
            jit-trace))

(define-record-type <entry>
  (make-entry node operands argument)
  entry?
  (node entry-node)
  (operands entry-operands)
  (argument entry-argument))

;; KIND says what the trace is for:
;;
;;   derivative  it has only the nodes that have a tangent
;;   checkpoint  it has every node, with its value
;;   jit vmap    the inputs have no values, and random draws become inputs too
;;   loop        likewise, for the body of a loop
;;   branch      it has no inputs, but all the nodes that its procedure builds
;;   scope       its only inputs are run-time integers
;;   rule        the inputs have no values, and no user's code runs
;;
;; ABANDON is a thunk that closes it, while its procedure is suspended or has
;; escaped; and else #f.  LISTS is a vector of the lists below, to which any
;; thread may add.
(define-record-type <trace>
  (new-trace kind parent open? abandon lists)
  trace?
  (kind trace-kind)
  (parent trace-parent)
  (open? trace-open? set-trace-open?!)
  (abandon trace-abandon set-trace-abandon!)
  (lists trace-lists))

(define-syntax-rule (define-list index read (add! item ...))
  (begin (define (read trace) (vector-ref (trace-lists trace) index))
         (define (add! trace item ...)
           (%atomic-push! (trace-lists trace) index (cons* item ...)))))

;; Each has the latest first.
(define-list 0 trace-entries (add-entry! entry))
(define-list 1 trace-draws (add-draw! stand-in thunk))
(define-list 2 trace-variables (add-variable! extent size))
(define-list 3 trace-guards (add-guard! guard))
(define-list 4 trace-snapshots (add-snapshot! exposed copy))

;; An integer that it takes at run time, and #f or the morphism that it is read
;; from; and a guard on such integers, with what to say if it fails.
(define-list 5 trace-integers (push-integer! variable source))
(define-list 6 trace-checks (add-check! guard complaint))

;; The open traces that take integers, the latest first, for a thread that did
;; not inherit them.
(define traces-with-integers '())
(define integers-mutex (make-recursive-mutex))

(define (add-integer! trace variable source)
  (push-integer! trace variable source)
  (with-mutex integers-mutex
    (set! traces-with-integers
          (cons trace (filter trace-open? (delq trace traces-with-integers))))))

(define (trace-with-integer variable)
  (or-map (lambda (trace) (and (assq variable (trace-integers trace)) trace))
          traces-with-integers))

(define (make-trace kind)
  (new-trace kind (current-trace) #t #f (make-vector 7 '())))

(define (trace-values? trace)
  (memq (trace-kind trace) '(derivative checkpoint)))

(define (control-trace? trace)
  (memq (trace-kind trace) '(loop branch scope)))

(define (close-trace! trace)
  ;; A size, or a thread that was started inside it, may keep it alive.
  (set-trace-open?! trace #f)
  (set-trace-abandon! trace #f)
  (vector-fill! (trace-lists trace) '()))

;; What has no operand to tell it of a trace looks here: a random draw, the
;; value of an extent, a donation.  New threads inherit it.
(define %current-trace (make-fluid #f))

(define (enclosing-trace wanted?)
  "Return the innermost open trace that satisfies WANTED?, among those of the
procedures that are running; or #f."
  (let next ((trace (fluid-ref %current-trace)))
    (and trace
         (if (and (trace-open? trace) (wanted? trace))
             trace
             (next (trace-parent trace))))))

(define (enclosing-traces)
  "Return the open traces of the running procedures, the innermost first."
  (let next ((trace (fluid-ref %current-trace)))
    (cond ((not trace) '())
          ((trace-open? trace) (cons trace (next (trace-parent trace))))
          (else (next (trace-parent trace))))))

(define (jit-trace)
  (and (fluid-ref %current-trace)
       (enclosing-trace (lambda (trace) (eq? (trace-kind trace) 'jit)))))

(define (current-trace)
  (and (fluid-ref %current-trace) (enclosing-trace identity)))
