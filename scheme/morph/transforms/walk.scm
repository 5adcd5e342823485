;;; Going through a trace from its inputs to its outputs.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms walk)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:use-module (morph core trace)
  #:use-module (morph primitives results)
  #:use-module (srfi srfi-1)
  #:export (needed-entries
            propagate
            results-or-node
            trace-composed
            ->list
            list->results
            operation-name
            check-rule))

(define* (needed-entries trace outputs #:optional (follow? (const #t)))
  "Return the entries of TRACE that OUTPUTS depend on, earliest first.  Only
nodes that satisfy FOLLOW? count."
  (let ((needed (make-hash-table)))
    (define (need! x) (hashq-set! needed x #t))
    (for-each need! outputs)
    (fold (lambda (entry entries)
            (let ((node (entry-node entry)))
              (cond ((and (hashq-ref needed node) (follow? node))
                     (for-each need! (entry-operands entry))
                     (cons entry entries))
                    (else entries))))
          '() (trace-entries trace))))

(define (propagate step entries inputs images outputs)
  "Return the images of OUTPUTS, given the IMAGES of INPUTS.  That of each of
ENTRIES is (STEP entry images-of-its-operands), or #f if those all are."
  (let ((table (make-hash-table)))
    (define (image x) (hashq-ref table x))
    (for-each (lambda (x image) (hashq-set! table x image)) inputs images)
    (for-each (lambda (entry)
                (let ((images (map image (entry-operands entry))))
                  (when (any identity images)
                    (hashq-set! table (entry-node entry) (step entry images)))))
              entries)
    (map image outputs)))

(define (results-or-node x)
  "Return X as rules see it: for a node with several results, their list."
  (if (and (morphism? x) (pair? (dtype-of x))) (results-of x) x))

(define (trace-composed node operands inputs)
  "Return the list of the results of NODE's composed form on OPERANDS, and its
trace from INPUTS."
  (call-with-trace inputs
                   (lambda ()
                     (->list (results-or-node
                              ((primitive-composed (primitive-of node))
                               operands (params-of node)))))
                   #:values? #f))

(define (->list results)
  (if (list? results) results (list results)))

(define (list->results node results)
  "Return RESULTS, one for each of NODE's, as a rule would."
  (if (pair? (dtype-of node)) results (car results)))

(define (operation-name node)
  "Return what a user would call the operation that made NODE."
  (let ((origin (origin-of node)))
    (if (and origin (not (eq? origin (current-origin))))
        origin
        (primitive-name (primitive-of node)))))

(define (check-rule rule node x dtype shape)
  "Return X, which NODE's RULE gave, unless it is a morphism of another type
than DTYPE and SHAPE.  That is a fault of the library."
  (when (and (morphism? x)
             (not (and (eq? (dtype-of x) dtype) (shape=? (shape-of x) shape))))
    (error "a rule gave the wrong type:" rule
           (primitive-name (primitive-of node))
           (list (dtype-of x) (shape-of x)) 'for (list dtype shape)))
  x)
