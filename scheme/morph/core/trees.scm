;;; Trees: morphisms inside pairs, lists and Scheme vectors.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core trees)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:export (tree-morphisms))

(define (tree-morphisms tree)
  "Return the list of the morphisms in TREE, from left to right."
  ;; Only a tree with many branches is watched for cycles, which costs a table.
  (define branches 0)
  (define open #f)
  (define (enter! branch)
    (set! branches (1+ branches))
    (when (= branches 10000)
      (set! open (make-hash-table)))
    (when open
      (when (hashq-ref open branch)
        (raise-morph-error 'value "the tree is circular"))
      (hashq-set! open branch #t)))
  (define (leave! branch found)
    (when open
      (hashq-remove! open branch))
    found)
  (let walk ((tree tree) (found '()))
    (cond ((morphism? tree) (cons tree found))
          ((pair? tree)
           (enter! tree)
           (leave! tree (walk (car tree) (walk (cdr tree) found))))
          ((vector? tree)
           (enter! tree)
           (leave! tree (walk (vector->list tree) found)))
          (else found))))
