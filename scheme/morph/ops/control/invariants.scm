;;; What a loop's body computes without its state is done before the loop.  If
;;; that can fail, a branch leaves it out where the loop takes no turn.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops control invariants)
  #:use-module (morph core errors)
  #:use-module (morph core trace)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module ((morph primitives arithmetic) #:select (zeros-like))
  #:use-module (morph primitives control)
  #:use-module ((morph transforms control) #:select (harmless-step?))
  #:use-module (srfi srfi-1)
  #:export (watch-entries
            guard-invariants))

(define (watch-entries)
  "Return the thunk that gives the entries of the nodes without a value that are
built from now on."
  (define (since mark entries)
    (if (or (eq? entries mark) (null? entries))
        '()
        (cons (car entries) (since mark (cdr entries)))))
  ;; The library's own loops know what their bodies do.
  (let* ((traces (if (memq (current-origin)
                           '(morph-for morph-while morph-fold-map))
                     (remove trace-values? (enclosing-traces))
                     '()))
         (marks (map trace-entries traces)))
    (lambda ()
      (append-map since marks (map trace-entries traces)))))

(define (failure-test entries)
  "Return the test of whether a node rests on one of ENTRIES that can fail."
  (define table (make-hash-table))
  (define (below x) (or (and=> (hashq-ref table x) entry-operands) '()))
  (define (fails? x) (and=> (hashq-ref table x) (negate harmless-step?)))
  (for-each (lambda (entry) (hashq-set! table (entry-node entry) entry))
            entries)
  (lambda (x) (any fails? (graph-nodes (list x) below))))

(define (guard-invariants body entries going?)
  "Return #f, unless captures of BODY may fail in one of the list ENTRIES.  Then
return the procedure that is like apply-body for it, but computes those only if
the bool that the thunk GOING? returns is true."
  (define captures
    (filter (failure-test entries) (function-captures (body-function body))))
  (and (pair? captures)
       (let ((images (make-branch
                      (going?)
                      (lambda ()
                        (map-in-order (rebuilder entries '() '()) captures))
                      (lambda () (map zeros-like captures)))))
         (lambda (inputs) (apply-body body inputs captures images)))))
