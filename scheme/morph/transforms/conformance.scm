;;; What the transforms ask of users' procedures and trees.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms conformance)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph borrow)
  #:use-module ((morph graph build) #:select (operand-snapshot))
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph trees)
  #:use-module (morph graph weak)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph transforms arguments)
  #:use-module (srfi srfi-1)
  #:export (call-for-values
            call-for-tree
            flatten-value
            flatten-variables
            gradient-structure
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
  (values (map (lambda (x) (if (weak? x) x (->morphism x))) leaves) structure))

(define (has-hole? tree)
  (holds? hole? tree))

(define (numeric? object)
  (or (number? object) (true-array? object)))

(define (inexact-leaf? object)
  "Return true if OBJECT is an inexact number, or an array of them."
  (cond ((morphism? object) (dtype-inexact? (dtype-of object)))
        ((number? object) (inexact? object))
        (else (and (typed-numbers? object)
                   (memq (array-type object) '(f32 f64 c32 c64))))))

(define (integral? object)
  (and (numeric? object) (not (inexact-leaf? object))))

(define (refuse-variable position what path)
  (raise-morph-error
   'dtype "cannot differentiate with respect to ~a~a" what
   (if (pair? path)
       (simple-format #f ", at ~a in argument ~a" (brief path) position)
       "")
   #:hint "give floats: 2.0 for 2, and morph-cast for an array; what is not \
to vary can be closed over, or left out by #:skip-integers? #t"))

(define (flatten-variables arguments positions skip-integers?)
  "Return the inexact arrays and the structure of a list of ARGUMENTS that are
to be differentiated by, and stand at POSITIONS in the user's call."
  (for-each
   (lambda (tree position)
     (match (and (not skip-integers?) (tree-leaves integral? tree numeric?))
       ((leaf . _)
        (refuse-variable position
                         (if (number? leaf)
                             (brief leaf)
                             (simple-format #f "an array of ~a"
                                            (dtype-of (->morphism leaf))))
                         (tree-path integral? tree numeric?)))
       (_ (unless (or (null? tree) (holds? numeric? tree))
            (refuse-variable position
                             (string-append (brief tree)
                                            ", which has no inexact number")
                             '())))))
   arguments positions)
  (call-with-values (lambda () (flatten-tree arguments inexact-leaf? numeric?))
    (lambda (leaves structure) (values (map leaf->morphism leaves) structure))))

(define (gradient-structure structure)
  "Return STRUCTURE with #f for the integers that are not differentiated by."
  (map-tree (const #f) integral? structure))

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
    (cond ((hole? model)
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
          ((branch? model hole?)
           (walk (branch-parts model)
                 (if (whole? part)
                     part
                     (or (matching-parts model part) (refuse)))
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
      (cast (operand-snapshot x) dtype)))
  (map (lambda (leaf model)
         (and leaf (dtype-inexact? (dtype-of model)) (conform leaf model)))
       (spread-over structure tree what not
                    (lambda (leaf) (or (number? leaf) (array-leaf? leaf))))
       models))
