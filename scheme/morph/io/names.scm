;;; The names of an archive's members and of a table's columns.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io names)
  #:use-module (morph core errors)
  #:use-module (srfi srfi-1)
  #:export (name?
            ->name
            ->names
            repeated-name
            list-names))

(define (name? object)
  (or (string? object) (symbol? object)))

(define (->name name)
  (if (symbol? name) (symbol->string name) name))

(define (->names keyword object)
  "Return OBJECT, a list or vector of names given as KEYWORD, as a list of
strings."
  (let ((names (if (vector? object) (vector->list object) object)))
    (unless (and (list? names) (every name? names))
      (raise-morph-error 'value "~a takes a list of strings or symbols, not ~a"
                         keyword (brief object)))
    (map ->name names)))

(define (repeated-name names)
  "Return a string that NAMES has twice, or #f."
  (let ((seen (make-hash-table)))
    (find (lambda (name)
            (or (hash-ref seen name) (not (hash-set! seen name #t))))
          names)))

(define (list-names names)
  "Return a text that lists NAMES, or the first of many."
  (let ((most 20))
    (cond ((null? names) "none")
          ((<= (length names) most) (string-join (map brief names) " "))
          (else (simple-format #f "~a and ~a more"
                               (list-names (list-head names most))
                               (- (length names) most))))))
