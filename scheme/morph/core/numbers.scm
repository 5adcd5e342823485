;;; Users' counts, axes and options, which may be given as arrays of rank 0.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core numbers)
  #:export (plain
            make-plain!
            set-number-reader!))

(define reader (make-variable identity))

(define (set-number-reader! procedure)
  "Have PROCEDURE do the work of `plain' on records: only a later layer can."
  (variable-set! reader procedure))

(define* (plain object #:optional (depth 2))
  "Return OBJECT, with a number for each array of rank 0 that it is, or that it
holds in lists or vectors up to DEPTH deep."
  (define (of-each items)
    (map (lambda (item) (plain item (1- depth))) items))
  (cond ((struct? object) ((variable-ref reader) object))
        ((zero? depth) object)
        ((and (pair? object) (list? object)) (of-each object))
        ((vector? object) (list->vector (of-each (vector->list object))))
        (else object)))

(define-syntax-rule (make-plain! variable ...)
  (begin (set! variable (plain variable)) ...))
