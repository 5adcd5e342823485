;;; What the operations along axes share: reading arguments that have an entry
;;; for each axis, and the simplest windows.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops arguments axes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (shape-list
            ->entries
            ->integers
            check-integer
            check-real
            check-matrices
            given-axis
            refuse-copy
            with-entry
            start-at
            walk-along
            narrow
            empty-view
            flatten))

(define (shape-list x)
  (vector->list (shape-of x)))

(define (->entries object)
  "Return a user's list, vector or lone entry as a new list."
  (cond ((list? object) (list-copy object))
        ((vector? object) (vector->list object))
        ((and (array? object) (not (string? object)) (= 1 (array-rank object)))
         (array->list object))
        (else (list object))))

(define* (->integers object what #:optional least)
  "Like ->entries, for integers, none below LEAST.  WHAT names one in an error."
  (map (lambda (entry) (check-integer entry what least)) (->entries object)))

(define* (check-integer object what #:optional least)
  "Return the integer that OBJECT is, which must not be below LEAST.  WHAT names
it."
  (let ((object (plain object 0)))
    (unless (and (exact-integer? object) (or (not least) (>= object least)))
      (raise-morph-error 'value "~a must be an exact integer~a, not ~a" what
                         (if least (simple-format #f " from ~a up" least) "")
                         (brief object)))
    object))

(define (check-real object what)
  "Return the finite real number that OBJECT is.  WHAT names it."
  (let ((object (plain object 0)))
    (unless (and (real? object) (finite? object))
      (raise-morph-error 'value "~a must be a finite real number, not ~a" what
                         (brief object)))
    object))

(define (check-matrices x)
  "Return X if it has at least two axes."
  (when (< (rank-of x) 2)
    (raise-morph-error 'shape "expected at least two axes, got the shape ~a"
                       (shape-list x)))
  x)

(define (given-axis positional keyword default)
  "Return the axis that a user gave by position or by keyword, or else DEFAULT."
  (when (and positional keyword)
    (raise-morph-error 'value "the axis is given twice, as ~a and as #:axis ~a"
                       (brief positional) (brief keyword)))
  (or positional keyword default))

(define (refuse-copy reason)
  (raise-morph-error 'value "#:copy? is #f, but ~a" reason))

(define (with-entry vector axis entry)
  "Return a copy of VECTOR that has ENTRY at AXIS."
  (let ((copy (vector-copy vector)))
    (vector-set! copy axis entry)
    copy))

(define (start-at rank axis position)
  "Return the starts of a window at POSITION along AXIS, and at 0 elsewhere."
  (list-tabulate rank (lambda (other) (if (= other axis) position 0))))

(define (walk-along axis step count)
  "Return the walk that visits COUNT positions, STEP apart, along AXIS."
  ;; A step that is never taken may be too large for a kernel.
  (list (cons axis (if (may-exceed-1? count) step 1))))

(define (narrow x axis start count)
  "Return the view of COUNT positions of X along AXIS, from START."
  (make-view x (with-entry (shape-of x) axis count)
             (identity-walks (iota (rank-of x)))
             (start-at (rank-of x) axis (if (known-zero? count) 0 start))))

(define (empty-view x shape)
  "Return a view of X in SHAPE, which has no elements."
  (make-view x shape (make-list (vector-length shape) '())
             (make-list (rank-of x) 0)))

(define (flatten x)
  (reshape x (vector (size-of x))))
