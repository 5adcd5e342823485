;;; Chains of updates, whose versions are read in small parts.
;;;
;;; An update takes over the memory of the version before it, if nothing else
;;; reads that.  A few small parts that others want are copied out first, which
;;; is cheaper than keeping the whole.  The gradient of a loop that fills in an
;;; array reads such parts of every version.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan versions)
  #:use-module (morph core size)
  #:use-module (morph plan values)
  #:use-module ((morph primitives assemble) #:select (small-share?))
  #:use-module (srfi srfi-1)
  #:export (update?
            take-parts-early!))

;; A version has at least this many elements.
(define least-size 1024)

(define (update? value)
  (and (memq (value-kind value) '(assemble fold))
       (second (value-params value))))

(define (size value)
  (present-value (value-size value)))

(define (parts-of-versions values)
  "Return a table from the versions among VALUES that only their successors need
whole, to the lists of their views."
  (define parts (make-hash-table))
  (define (base value) (car (value-operands value)))
  (define (version? value)
    (and (memq (value-kind value) '(assemble fold))
         (> (value-uses value) 1) (not (value-buffer value))
         (>= (size value) least-size)))
  (for-each (lambda (value)
              (when (and (update? value) (version? (base value)))
                (hashq-set! parts (base value) '())))
            values)
  ;; Each value comes after its readers.
  (for-each (lambda (value)
              (when (eq? (value-kind value) 'view)
                (and=> (hashq-ref parts (base value))
                       (lambda (views)
                         (hashq-set! parts (base value) (cons value views)))))
              (let ((views (hashq-ref parts value)))
                (when (and views
                           (not (and (= (value-uses value) (1+ (length views)))
                                     (small-share? (apply + (map size views))
                                                   (size value)))))
                  (hashq-remove! parts value))))
            values)
  parts)

(define (take-parts-early! graph)
  "Move the small parts of GRAPH's versions next to those, and stop counting
them as uses.  Return a table of them: each must be stored where it stands."
  (define values (graph-values graph))
  (define early (make-hash-table))
  (when (any update? values)
    (let ((parts (parts-of-versions values)))
      (hash-for-each (lambda (version views)
                       (set-value-uses! version 1)
                       (for-each (lambda (view) (hashq-set! early view #t))
                                 views))
                     parts)
      (set-graph-values!
       graph
       (append-map (lambda (value)
                     (if (hashq-ref early value)
                         '()
                         (append (hashq-ref parts value '()) (list value))))
                   values))))
  early)
