;;; Public procedures: trees.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops trees)
  #:use-module (morph core errors)
  #:use-module (morph graph node)
  #:use-module (morph graph trees)
  #:export (morph-tree-map
            morph-tree-leaves))

(define-operation (morph-tree-leaves tree)
  "Return the list of the morphisms in @var{tree}, from left to right."
  (tree-morphisms tree))

(define (check-match tree other)
  "Raise an error unless OTHER has the structure and the keys of TREE."
  (define (refuse)
    (raise-morph-error 'shape
                       "the trees differ: one has ~a where another has ~a"
                       (brief tree) (brief other)))
  (define (key? leaf)
    (or (symbol? leaf) (string? leaf) (keyword? leaf)))
  (cond ((morphism? tree) (unless (or (morphism? other) (number? other))
                            (refuse)))
        ((pair? tree)
         (unless (pair? other)
           (refuse))
         (check-match (car tree) (car other))
         (check-match (cdr tree) (cdr other)))
        ((branch? tree morphism?)
         (for-each check-match (branch-parts tree)
                   (or (matching-parts tree other) (refuse))))
        ;; Alists in different orders would pair the wrong values.
        ((or (null? tree) (key? tree)) (unless (equal? tree other) (refuse)))
        ((or (pair? other) (null? other) (morphism? other)
             (branch? other morphism?))
         (refuse))))

(define (map-leaves proc trees)
  (let ((tree (car trees)))
    (cond ((morphism? tree) (apply proc trees))
          ((pair? tree)
           (let ((head (map-leaves proc (map car trees))))
             (cons head (map-leaves proc (map cdr trees)))))
          ((branch? tree morphism?)
           (with-branch-parts tree (map-leaves proc (map branch-parts trees))))
          (else tree))))

(define-operation (morph-tree-map proc tree . others)
  "Return @var{tree} with each morphism replaced, from left to right, by the
value of @var{proc} on it and on what is in its place in each of the
@var{others}, which must have the same structure and keys.  Other leaves pass
through."
  (check-procedure proc)
  (tree-morphisms tree)                 ;refuses a circular one
  (for-each (lambda (other) (check-match tree other)) others)
  (with-origin #f (map-leaves proc (cons tree others))))
