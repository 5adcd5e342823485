;;; Trees in which each quantized morphism is replaced by its parts, so that a
;;; replay takes and returns blocks instead of their values.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms quantized-trees)
  #:use-module (morph core morphism)
  #:use-module (morph core quantized)
  #:use-module (morph core trees)
  #:use-module (morph primitives quantized)
  #:export (quantized-morphism?
            quantized->tree
            take-apart
            put-together))

(define marker (make-symbol "quantized"))

(define (quantized-morphism? object)
  (and (morphism? object) (quantized? object)))

(define (quantized->tree x)
  "Return the tree that stands for the quantized X."
  (cons* marker (params-of x) (operands-of x)))

(define (rewritten tree wanted? rewrite)
  (let walk ((tree tree))
    (cond ((wanted? tree) (rewrite tree))
          ((pair? tree) (cons (walk (car tree)) (walk (cdr tree))))
          ((vector? tree) (list->vector (walk (vector->list tree))))
          (else tree))))

(define (take-apart tree)
  "Return TREE with each of its quantized morphisms as a tree."
  (tree-morphisms tree)                 ;refuses a circular one
  (rewritten tree quantized-morphism? quantized->tree))

(define (put-together tree)
  "Undo take-apart."
  (rewritten tree
             (lambda (x) (and (pair? x) (eq? (car x) marker)))
             (lambda (x) (apply from-parts (cddr x) (cadr x)))))
