;;; Trees in which each quantized morphism is replaced by its parts, so that a
;;; replay takes and returns blocks instead of their values.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms quantized-trees)
  #:use-module (morph graph node)
  #:use-module (morph graph trees)
  #:use-module (morph primitives quantized)
  #:export (quantized-morphism?
            quantized->tree
            take-apart
            taken-apart?
            put-together))

(define marker (make-symbol "quantized"))

(define (quantized-morphism? object)
  (and (morphism? object) (quantized? object)))

(define (quantized->tree x)
  "Return the tree that stands for the quantized X."
  (cons* marker (params-of x) (operands-of x)))

(define (take-apart tree)
  "Return TREE with each of its quantized morphisms as a tree."
  (tree-morphisms tree)                 ;refuses a circular one
  (map-tree quantized->tree quantized-morphism? tree))

(define (marked? tree)
  (and (pair? tree) (eq? (car tree) marker)))

(define (taken-apart? tree)
  "Return true if put-together would change TREE."
  (holds? marked? tree))

(define (put-together tree)
  "Undo take-apart."
  (map-tree (lambda (x) (apply from-parts (cddr x) (cadr x)))
            marked? tree))
