;;; Recipes: the nodes that an operation built, kept to be copied.
;;;
;;; Checking a call's arguments and working out its nodes takes several times as
;;; long as running them on small arrays, and a loop gets the same answer every
;;; time.  So the second call with a key leaves a recipe, which later calls
;;; follow.  The key is the arguments, with each morphism's dtype, layout and
;;; placement in its stead.  src/guile/recipes.c has the table.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core recipes)
  #:use-module (morph core build)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core morphism)
  #:use-module (morph core placement)
  #:use-module ((srfi srfi-1) #:select (any))
  #:export (define-pure-operation
            define-view
            by-recipe
            note-values-read!
            build-without-recipe))

(%set-up-recipes! depth-limit weight-limit)

;; While a call is watched for its recipe, true until it reads an element.
(define %pure? (make-thread-local-fluid #f))

(define (note-values-read!)
  "Say that what the operation in progress builds depends on its operands'
elements, so that it leaves no recipe."
  (fluid-set! %pure? #f))

(define (on-mesh? result)
  "Return true if RESULT is on a mesh.  Whether its operands may be moved there
is no part of the key; see with-redistribution."
  (and (morphism? result) (sharding? (placement-of result))))

(define (apart result arguments)
  "Return RESULT; or a lazy copy, if it is among ARGUMENTS, or their lists, or
is a view, so that no write to an argument's vector changes it."
  (define (among? items depth)
    (or (eq? items result)
        (and (positive? depth)
             (any (lambda (item) (among? item (1- depth)))
                  (cond ((vector? items) (vector->list items))
                        ((list? items) items)
                        (else '()))))))
  (if (and (morphism? result) (not (quantized? result))
           (or (concrete-view? result) (among? arguments 2)))
      (lazy-copy result)
      result))

(define (build-without-recipe hash name view? a b c build)
  "Return the value of the thunk BUILD, for which %follow-recipe gave HASH."
  (define (thunk)
    (if view? (build) (apart (build) (list a b c))))
  (define (watch)
    (with-fluids ((%pure? #t))
      (let ((result (thunk)))
        (values result (fluid-ref %pure?)))))
  (with-origin (or (current-origin) name)
    (if hash
        (call-with-values watch
          (lambda (result pure?)
            (unless pure?
              (note-values-read!))
            (%keep-recipe! hash name a b c
                           (and pure? (not (on-mesh? result)) result))
            result))
        (thunk))))

(define-syntax by-recipe
  (syntax-rules ()
    "Evaluate BODY as the operation NAME of the variables ARGUMENT ..., unless
a recipe gives its value.  Only if VIEW? may that share an argument's memory."
    ((_ name view? (a b c) body ...)
     (let* ((others c)
            (found (%follow-recipe 'name (current-origin) a b others)))
       (if (struct? found)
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
  "Like define-pure-operation, for a procedure whose result shares the memory of
its argument."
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
