;;; The trees that transforms take and return, apart from the arrays in them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms arguments)
  #:use-module (morph core borrow)
  #:use-module (morph core coerce)
  #:use-module (morph core dtypes)
  #:use-module (morph core morphism)
  #:use-module (morph core trace)
  #:use-module (morph core trees)
  #:use-module (morph primitives alias)
  #:use-module (morph primitives leaves)
  #:use-module ((srfi srfi-1) #:select (any))
  #:export (hole
            array-leaf?
            flatten-tree
            rebuild-tree
            leaf->morphism
            within-trace?))

;; What stands for an array in a structure.
(define hole (make-symbol "array"))

(define (array-leaf? object)
  "Return true if a transform takes OBJECT, in a tree, for an array."
  (or (morphism? object)
      (if (number? object) (inexact? object) (typed-numbers? object))))

(define* (flatten-tree tree #:optional (leaf? array-leaf?))
  "Return the list of TREE's leaves that satisfy LEAF?, as they are, from left
to right; and its structure, a copy of TREE with a hole for each."
  (define leaves '())
  (define (walk tree)
    (cond ((pair? tree)
           (let ((head (walk (car tree))))
             (cons head (walk (cdr tree)))))
          ((vector? tree) (list->vector (walk (vector->list tree))))
          ((leaf? tree) (set! leaves (cons tree leaves)) hole)
          (else tree)))
  (tree-morphisms tree)                 ;refuses a circular one
  (let ((structure (walk tree)))
    (values (reverse leaves) structure)))

(define (rebuild-tree structure leaves)
  "Return STRUCTURE with the list LEAVES in its holes."
  (let walk ((tree structure))
    (cond ((eq? tree hole)
           (let ((leaf (car leaves)))
             (set! leaves (cdr leaves))
             leaf))
          ((pair? tree)
           (let ((head (walk (car tree))))
             (cons head (walk (cdr tree)))))
          ((vector? tree) (list->vector (walk (vector->list tree))))
          (else tree))))

(define (leaf->morphism leaf)
  "Return the array LEAF as a morphism, which is weak if LEAF is a number."
  (if (number? leaf)
      (weaken (make-constant leaf (scalar-dtype leaf)))
      (->morphism leaf)))

(define (within-trace? arguments)
  "Return true if this thread traces, or works on ARGUMENTS for one that does."
  (and (recording?)
       (or (tracing?)
           (any traced? (tree-morphisms arguments)))))
