;;; What the transforms ask of users' procedures and trees.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms conformance)
  #:use-module (ice-9 match)
  #:use-module (morph core coerce)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core shapes)
  #:use-module (morph core trace)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph transforms arguments)
  #:use-module (srfi srfi-1)
  #:export (call-for-values
            call-for-tree
            flatten-value
            flatten-variables
            spread-over
            ->tangents))

(define (traced-number? object)
  (and (traced? object) (zero? (rank-of object))))

(define (call-for-values procedure arguments)
  "Return the list of the values of a user's PROCEDURE on ARGUMENTS."
  (define origin (current-origin))
  (define (explain key . details)
    (match details
      ((name _ _ ((? traced-number? x)))
       (with-origin origin
         (raise-morph-error
          'value "~a cannot take ~a: inside a transform, even a number is an \
array" (or name "a Scheme procedure") (brief x)
          #:hint "compute with morph*, morph-sin and their kin, or load \
(morph operators)")))
      (_ #f)))
  (with-throw-handler 'wrong-type-arg
    (lambda ()
      (call-with-values (lambda () (with-origin #f (apply procedure arguments)))
        list))
    explain))

(define (call-for-tree procedure arguments)
  "Return the only value of a user's PROCEDURE on ARGUMENTS."
  (match (call-for-values procedure arguments)
    ((tree) tree)
    (all (raise-morph-error 'value "the procedure returned ~a values, not one"
                            (length all) #:hint "return them in a list"))))

(define (flatten-value tree)
  "Return the arrays of TREE, as morphisms, and its structure."
  (define-values (leaves structure) (flatten-tree tree))
  (values (map ->morphism leaves) structure))

(define (has-hole? tree)
  (cond ((pair? tree) (or (has-hole? (car tree)) (has-hole? (cdr tree))))
        ((vector? tree) (any has-hole? (vector->list tree)))
        (else (eq? tree hole))))

(define (flatten-variables arguments)
  "Return the morphisms and the structure of a list of ARGUMENTS that are to be
differentiated by, each of which must have arrays, and only inexact ones."
  (define (refuse what)
    (raise-morph-error 'dtype "cannot differentiate with respect to ~a" what
                       #:hint "give floats: 2.0 for 2, and morph-cast for an \
array; let the procedure close over what is not to vary"))
  (define-values (leaves structure) (flatten-tree arguments))
  (for-each (lambda (tree)
              (unless (or (null? tree) (has-hole? tree))
                (refuse (string-append (brief tree)
                                       ", which has no inexact number"))))
            structure)
  (values (map (lambda (leaf)
                 (let ((x (leaf->morphism leaf)))
                   (unless (dtype-inexact? (dtype-of x))
                     (refuse (simple-format #f "an array of ~a" (dtype-of x))))
                   x))
               leaves)
          structure))

(define (spread-over structure tree what whole? leaf?)
  "Return what TREE has at each hole of STRUCTURE, which must satisfy LEAF?.
What satisfies WHOLE? may also stand for a whole branch.  WHAT names TREE."
  (define (key? object)
    (or (null? object) (symbol? object) (string? object) (keyword? object)))
  (let walk ((model structure) (part tree) (found '()))
    (define (refuse)
      (raise-morph-error
       'shape "the trees differ: ~a has ~a where ~a is expected" what
       (brief part) (brief (rebuild-tree model (circular-list 'array)))))
    (cond ((eq? model hole)
           (if (or (whole? part) (leaf? part)) (cons part found) (refuse)))
          ((and (leaf? part) (not (key? model)) (not (has-hole? model))) found)
          ((and (whole? part) (pair? model))
           (walk (car model) part (walk (cdr model) part found)))
          ((pair? model)
           (unless (and (pair? part)
                        (or (not (list? model)) (not (list? part))
                            (= (length model) (length part))))
             (refuse))
           (walk (car model) (car part) (walk (cdr model) (cdr part) found)))
          ((vector? model)
           (unless (or (whole? part) (vector? part))
             (refuse))
           (walk (vector->list model)
                 (if (vector? part) (vector->list part) part)
                 found))
          ((or (whole? part) (not (key? model)) (equal? model part)) found)
          (else (refuse)))))

(define (->tangents tree structure models what)
  "Return the tangents or cotangents in a user's TREE, one like each of MODELS,
the arrays of STRUCTURE.  #f stands for zeros, there and here."
  (define (conform leaf model)
    (let ((x (->morphism leaf))
          (dtype (dtype-of model)))
      (unless (shape=? (shape-of x) (shape-of model))
        (raise-morph-error 'shape "~a has the shape ~a where ~a is expected"
                           what (vector->list (shape-of x))
                           (vector->list (shape-of model))))
      (when (and (dtype-complex? (dtype-of x)) (not (dtype-complex? dtype)))
        (raise-morph-error 'dtype "~a is ~a where ~a is expected" what
                           (dtype-of x) dtype #:hint "take its morph-real"))
      (cast x dtype)))
  (map (lambda (leaf model)
         (and leaf (dtype-inexact? (dtype-of model)) (conform leaf model)))
       (spread-over structure tree what not
                    (lambda (leaf) (or (number? leaf) (array-leaf? leaf))))
       models))
