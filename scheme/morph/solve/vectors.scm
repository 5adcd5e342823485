;;; Users' trees as vectors of reals, which is all that the solvers see.
;;;
;;; A complex array is its real part and then its imaginary part.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph solve vectors)
  #:use-module (morph)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core records)
  #:use-module ((morph graph coerce) #:select (->morphism))
  #:use-module ((morph graph weak) #:select (weak?))
  #:use-module (morph transforms arguments)
  #:use-module ((morph transforms conformance) #:select (call-for-tree))
  #:use-module (srfi srfi-1)
  #:export (tree->vector
            vector->tree
            call-on-vector
            ->vector
            ->vector-like))

;; How a tree lies in a vector of DTYPE.  MODELS are its arrays.
(define-record-type <packing>
  (make-packing dtype structure models)
  packing?
  (dtype packing-dtype)
  (structure packing-structure)
  (models packing-models))

(define (numeric? object)
  (or (number? object) (true-array? object)))

(define (complex-array? x)
  (dtype-complex? (morph-dtype x)))

(define (shape-list x)
  (vector->list (morph-shape x)))

(define (->array leaf)
  (->morphism (if (number? leaf) (exact->inexact leaf) leaf)))

(define (take-apart tree what)
  "Return the leaves of TREE, which is called WHAT, and its structure."
  (define-values (leaves structure) (flatten-tree tree numeric? numeric?))
  (when (every (lambda (leaf) (zero? (morph-size (->array leaf)))) leaves)
    (raise-morph-error 'value "there are no numbers in ~a, ~a" what
                       (brief tree)))
  (values leaves structure))

(define (join arrays complex-flags dtype)
  (let ((parts (map (lambda (x) (morph-cast (morph-flatten x) dtype))
                    (append-map (lambda (x complex?)
                                  (if complex?
                                      (list (morph-real x) (morph-imag x))
                                      (list x)))
                                arrays complex-flags))))
    (if (null? (cdr parts)) (car parts) (morph-concat parts))))

(define (working-dtype leaves)
  "Return f32 if no array among LEAVES needs more, and else f64.  Numbers follow
the arrays."
  (let ((arrays (remove (lambda (leaf) (or (number? leaf) (weak? leaf)))
                        leaves)))
    (if (and (pair? arrays)
             (every (lambda (leaf)
                      (let ((dtype (morph-dtype (->array leaf))))
                        (and (dtype-inexact? dtype)
                             (not (memq dtype '(f64 c64))))))
                    arrays))
        'f32
        'f64)))

(define (tree->vector tree what)
  "Return the vector of a user's TREE, which is called WHAT, and its packing."
  (define-values (leaves structure) (take-apart tree what))
  (let ((arrays (map ->array leaves))
        (dtype (working-dtype leaves)))
    (values (join arrays (map complex-array? arrays) dtype)
            (make-packing dtype structure arrays))))

(define (split x packing)
  (define stacked (drop-right (shape-list x) 1))
  (define start 0)
  (define (next! model)
    (let ((from start))
      (set! start (+ from (morph-size model)))
      (morph-reshape (apply morph-index x
                            (append (map (const #t) stacked)
                                    (list (slice from start))))
                     (append stacked (shape-list model)))))
  (map-in-order (lambda (model)
                  (let ((part (next! model)))
                    (if (complex-array? model)
                        (morph-complex part (next! model))
                        part)))
                (packing-models packing)))

(define (vector->tree x packing)
  "Return the tree in X's last axis.  Its other axes come first in each array."
  (rebuild-tree (packing-structure packing) (split x packing)))

(define (call-on-vector procedure packing x . firsts)
  "Return a user's PROCEDURE of FIRSTS and the tree in X."
  (call-with-rebuilt (packing-structure packing) (split x packing)
                     (lambda (tree)
                       (call-for-tree procedure (append firsts (list tree))))))

(define (->vector tree packing)
  "Return the vector of any TREE that a procedure returned, in PACKING's dtype."
  (define-values (leaves _) (take-apart tree "the procedure's value"))
  (let ((arrays (map ->array leaves)))
    (join arrays (map complex-array? arrays) (packing-dtype packing))))

(define (->vector-like tree packing)
  "Like ->vector, for a TREE that must be like PACKING's."
  (define-values (leaves structure) (flatten-tree tree numeric? numeric?))
  (define arrays (map ->array leaves))
  (define models (packing-models packing))
  (define (sketch structure arrays)
    (brief (rebuild-tree structure (map morph-shape arrays))))
  (unless (and (same-structure? (packing-structure packing) structure)
               (equal? (map shape-list arrays) (map shape-list models)))
    (raise-morph-error
     'shape "the procedure takes the shapes ~a, but returns ~a"
     (sketch (packing-structure packing) models) (sketch structure arrays)
     #:hint (and (pair? tree) (hole? (packing-structure packing))
                 "a list is a tree, until morph-stack makes it an array")))
  (when (any (lambda (x model)
               (and (complex-array? x) (not (complex-array? model))))
             arrays models)
    (raise-morph-error 'dtype "the procedure returns complex numbers for reals"
                       #:hint "make the solver's argument complex, with \
morph-cast"))
  (join arrays (map complex-array? models) (packing-dtype packing)))
