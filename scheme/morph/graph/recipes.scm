;;; Recipes: the nodes that an operation built, kept to be copied.
;;;
;;; Checking a call's arguments and working out its nodes takes several times as
;;; long as running them on small arrays, and a loop gets the same answer every
;;; time.  So the second call with a key leaves a recipe, which later calls
;;; follow.  The key is the arguments, with each morphism's dtype, layout and
;;; placement in its stead, and each run-time length's extent.  A recipe serves
;;; the lengths that keep its guards.  src/guile/graph/recipes.c has the table.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph recipes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core size)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module ((srfi srfi-1) #:select (any))
  #:export (define-pure-operation
            define-view
            by-recipe
            note-values-read!
            build-without-recipe))

(%declare-recorder! (lambda (node)
                      (let ((operands (operands-of node)))
                        (when (and (any traced? operands) (not (planning?)))
                          (record-node! node operands (argument-of node))))))

;; While a call is watched for its recipe, true until it reads an element.
(define %pure? (make-thread-local-fluid #f))

(define (note-values-read!)
  "Say that what the operation in progress builds depends on its operands'
elements, so that it leaves no recipe."
  (fluid-set! %pure? #f))

(define (on-mesh? result)
  "Return true if RESULT is on a mesh.  Whether its operands may be moved there
is no part of the key; see with-redistribution."
  (if (pair? result)
      (any on-mesh? result)
      (and (morphism? result) (sharding? (placement-of result)))))

(define (apart result a b c)
  "Return RESULT; or a lazy copy, if it is a view, or one of the arguments A, B
and C or of their lists; so that no write to an argument's vector changes it."
  (define (among? items)
    (if (vector? items)
        (among? (vector->list items))
        (and (list? items) (memq result items))))
  (if (and (morphism? result) (not (quantized? result))
           (or (concrete-view? result) (eq? result a) (eq? result b)
               (among? a) (among? b) (eq? result c) (among? c)))
      (lazy-copy result)
      result))

(define (build-without-recipe hash name view? a b c build)
  "Return the value of the thunk BUILD, for which %follow-recipe gave HASH."
  (define (thunk)
    (if view? (build) (apart (build) a b c)))
  (define (watch)
    (with-fluids ((%pure? #t))
      (call-with-guards '()
        (lambda (guards)
          (let ((result (thunk)))
            (values result (fluid-ref %pure?) (guards)))))))
  (with-origin (or (current-origin) name)
    (if hash
        (call-with-values watch
          (lambda (result pure? guards)
            (unless pure?
              (note-values-read!))
            (%keep-recipe! hash name a b c
                           (and pure? (not (on-mesh? result)) result)
                           (lambda (variable) (guarded-range variable guards)))
            result))
        (thunk))))

(define-syntax by-recipe
  (syntax-rules ()
    "Evaluate BODY as the operation NAME of the variables ARGUMENT ..., unless
a recipe gives its value.  Only if VIEW? may that share an argument's memory, or
be a list.  If the third and last is the symbol any-reals, the inexact reals in
the others only become constants, and are no part of the key."
    ((_ name view? (a b c) body ...)
     (let* ((others c)
            (found (%follow-recipe 'name (current-origin) a b others)))
       (if (or (struct? found) (pair? found))
           found
           (build-without-recipe found 'name view? a b others
                                 (lambda () body ...)))))
    ((_ name view? (a b c ...) body ...)
     (by-recipe name view? (a b (list c ...)) body ...))
    ((_ name view? (a) body ...) (by-recipe name view? (a #f #f) body ...))))

(define-syntax-rule (define-pure-operation form ...)
  "Like define-operation, for a procedure that returns one morphism, whose
nodes follow from its arguments alone: not from their elements, unless it calls
note-values-read!, nor from any parameter."
  (define-with-recipes #f form ...))

(define-syntax-rule (define-view form ...)
  "Like define-pure-operation, for a procedure whose result, or list of results,
shares the memory of its argument."
  (define-with-recipes #t form ...))

(define-syntax define-with-recipes
  (lambda (form)
    (define (variable-of formal)
      (syntax-case formal () ((variable default) #'variable) (_ formal)))
    (define (keyword-of formal)
      (symbol->keyword (syntax->datum (variable-of formal))))
    (syntax-case form ()
      ((_ view? (name . formals) docstring body ...)
       (let next ((rest #'formals) (arguments '()))
         (define (definition formals arguments check)
           #`(define* (name . #,formals)
               docstring
               (by-recipe name view? #,(reverse arguments)
                 #,check
                 (let () body ...))))
         (syntax-case rest ()
           (() (definition #'formals arguments #t))
           ((#:optional . rest) (next #'rest arguments))
           ((#:key key ...)
            (with-syntax (((formal ...) #'formals))
              (definition #'(formal ... #:allow-other-keys . keywords)
                          (cons #'keywords arguments)
                          #`(check-keywords
                             keywords '#,(map keyword-of #'(key ...))))))
           ((formal . rest)
            (next #'rest (cons (variable-of #'formal) arguments)))
           (others (definition #'formals (cons #'others arguments) #t))))))))
