;;; Trees as named arrays.  An array's name is the path to it, as layers.0.w.
;;; Regular lists and vectors of plain numbers are one array, as for `morph'.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io trees)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph graph borrow)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph trees)
  #:use-module (srfi srfi-1)
  #:export (lone-array?
            named-arrays
            load-like))

(define (whole-array? object)
  (or (morphism? object)
      (typed-numbers? object)
      (and (array? object) (eq? (array-type object) #t)
           (not (vector? object)))))

(define (numeric? object)
  (or (number? object) (whole-array? object)))

(define (nesting-extents tree)
  "Return the list of TREE's extents if it nests scalars regularly, or else #f."
  (match (if (vector? tree) (vector->list tree) tree)
    ((? scalar?) '())
    (() '(0))
    ((and (? list? items) (first . others))
     (let ((inner (nesting-extents first)))
       (and inner
            (every (lambda (item) (equal? (nesting-extents item) inner)) others)
            (cons (length items) inner))))
    (_ #f)))

(define (one-array? tree)
  (or (whole-array? tree)
      (and (not (boolean? tree)) (not (null? tree)) (nesting-extents tree) #t)))

(define (lone-array? tree)
  "Return true if TREE is one array, which has no name."
  (tree-leaves whole-array? tree numeric?) ;refuses a circular one
  (one-array? tree))

(define (map-named proc tree)
  "Return TREE with (PROC name array) for each array, from left to right."
  (let walk ((tree tree) (path '()))
    (define (under key part)
      (walk part (cons (key-text key) path)))
    (define (along items position)
      (match items
        ((item . rest)
         (let ((head (if (keyed? item)
                         (cons (car item) (under (car item) (cdr item)))
                         (under position item))))
           (cons head (along rest (1+ position)))))
        (last (under position last))))
    (cond ((one-array? tree) (proc (string-join (reverse path) ".") tree))
          ((pair? tree) (along tree 0))
          ((vector? tree) (list->vector (along (vector->list tree) 0)))
          ((branch? tree numeric?)
           (with-branch-parts tree (map-in-order under (part-names tree)
                                                 (branch-parts tree))))
          (else tree))))

(define (arrays-of tree)
  (define found '())
  (map-named (lambda (name array) (set! found (acons name array found))) tree)
  (reverse! found))

(define (named-arrays tree)
  "Return the alist of the names and arrays of TREE, which is no lone array."
  (define (of-entry entry)
    ;; What has a name of its own was meant to be saved.
    (match (cons (arrays-of (list entry)) entry)
      ((() key) (list (cons (key-text key) '())))
      ((() key . (? boolean? value))
       (raise-morph-error 'dtype "~s is ~a, not an array" (key-text key) value
                          #:hint "did a look-up fail?  For a flag, write \
(morph flag)"))
      ((() key . value)
       (simple-format (current-warning-port)
                      "~a: warning: left out ~s, which holds no numbers\n"
                      (current-origin) (key-text key))
       '())
      ((arrays . _) arrays)))
  (let ((arrays (if (and (list? tree) (every keyed? tree))
                    (append-map of-entry tree)
                    (arrays-of tree))))
    (when (and (null? arrays) (not (null? tree)))
      (raise-morph-error 'value "there are no arrays in ~a" (brief tree)))
    arrays))

(define (scalars-like model values)
  "Return the nested lists VALUES in the form of MODEL, which has their shape."
  (cond ((vector? model)
         (list->vector (scalars-like (vector->list model) values)))
        ((list? model) (map scalars-like model values))
        ;; One inexact number among them made them all so.
        ((and (exact-integer? model) (integer? values)) (inexact->exact values))
        (else values)))

(define (load-like file model load elements)
  "Return the tree MODEL with the arrays of FILE.  (LOAD names) gives the alist
of those, or for #f all that FILE holds.  (ELEMENTS x) gives nested lists, for
where MODEL has plain numbers."
  (define (conform name model x)
    (define what (if (string-null? name) "the array" (object->string name)))
    (define shape (shape-of (->fixed model)))
    (unless x
      (raise-morph-error 'value "~a: ~a holds no numbers" file what))
    (unless (equal? (shape-of x) shape)
      (raise-morph-error 'shape "~a: ~a has the shape ~a, where ~a is expected"
                         file what (vector->list (shape-of x))
                         (vector->list shape)))
    (if (whole-array? model) x (scalars-like model (elements x))))
  (if (lone-array? model)
      (let ((content (load #f)))
        (unless (morphism? content)
          (raise-morph-error 'value "~a holds named arrays, but #:like is one \
array" file #:hint "give it its name, as in `((\"x\" . ,x))"))
        (conform "" model content))
      (let ((loaded (make-hash-table)))
        (for-each (match-lambda ((name . x) (hash-set! loaded name x)))
                  (load (map car (arrays-of model))))
        (map-named (lambda (name model)
                     (conform name model (hash-ref loaded name)))
                   model))))
