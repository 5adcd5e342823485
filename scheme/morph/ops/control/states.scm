;;; The trees that users' loops and branches take and return, checked.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops control states)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module ((morph core size) #:select (dynamic?))
  #:use-module (morph graph build)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph trees)
  #:use-module (morph graph weak)
  #:use-module (morph ops arguments fill)
  #:use-module (morph primitives map)
  #:use-module (morph transforms arguments)
  #:use-module (srfi srfi-1)
  #:export (flatten-state
            open-number?
            leaf->state
            check-structure
            conform
            ->test))

(define (state-leaf? object)
  (or (number? object) (boolean? object) (true-array? object)))

(define (flatten-state tree)
  (flatten-tree tree state-leaf?))

(define (open-number? leaf)
  "Return true if LEAF has no dtype of its own yet."
  (or (number? leaf) (weak? leaf)))

(define (leaf->state leaf)
  (cond ((number? leaf) (cast leaf (scalar-dtype leaf)))
        ((boolean? leaf) (cast leaf 'bool))
        (else (->morphism leaf))))

(define (sketch structure)
  (brief (rebuild-tree structure (circular-list 'array))))

(define (check-structure structure model text)
  "Raise an error unless the list STRUCTURE is like MODEL.  TEXT has a place for
each."
  (unless (same-structure? model structure)
    (let ((one? (= (length model) (length structure) 1)))
      (raise-morph-error
       'shape text (sketch (if one? (car model) model))
       (sketch (if one? (car structure) structure))
       #:hint (and (not (= (length model) (length structure)))
                   "return one value for each, with `values'")))))

(define (leaf-name structure position noun)
  "Return the words for the leaf at POSITION of the list of trees STRUCTURE."
  (let* ((wanted (make-symbol "leaf"))
         (tree (rebuild-tree structure
                             (append (make-list position hole) (list wanted)
                                     (circular-list hole))))
         (number (list-index (lambda (part) (holds? (cut-eq? wanted) part))
                             tree))
         (path (tree-path (cut-eq? wanted) (list-ref tree number)
                          (lambda (x) (or (hole? x) (eq? x wanted))))))
    (simple-format #f "~a ~a~a" noun number
                   (if (pair? path) (simple-format #f ", at ~a," path) ""))))

(define (cut-eq? a)
  (lambda (b) (eq? a b)))

(define (lengths x)
  (map (lambda (extent) (if (dynamic? extent) 'varying extent))
       (vector->list (shape-of x))))

(define (conform leaves models structure noun text)
  "Return a user's LEAVES as morphisms like MODELS, those of STRUCTURE.  TEXT
has places for a leaf's name, which begins with NOUN, and for the two types."
  (define (conformed leaf model position)
    (define (refuse kind wanted found hint)
      (raise-morph-error kind text (leaf-name structure position noun)
                         wanted found #:hint hint))
    (define dtype (dtype-of model))
    (let ((x (if (and (open-number? leaf)
                      (eq? (promote-weak dtype (promoted-as leaf)) dtype))
                 (cast-operand leaf dtype)
                 (leaf->state leaf))))
      (unless (eq? (dtype-of x) dtype)
        (refuse 'dtype dtype (dtype-of x) "convert one with morph-cast"))
      (unless (shape=? (shape-of x) (shape-of model))
        (refuse 'shape (lengths model) (lengths x) #f))
      (with-shape x (shape-of model))))
  (map conformed leaves models (iota (length leaves))))

(define (->test object)
  (let ((test (and (or (boolean? object) (morphism? object))
                   (->truths object))))
    (unless (and test (eq? (dtype-of test) 'bool))
      (raise-morph-error 'dtype "a test must be a bool, not ~a"
                         (if test (dtype-of test) (brief object))
                         #:hint "make one with morph< or another comparison"))
    (unless (zero? (rank-of test))
      (raise-morph-error 'shape "a test must have rank 0, not the shape ~a"
                         (vector->list (shape-of test))
                         #:hint "reduce it with morph-any or morph-all, or \
choose elements with morph-where"))
    test))
