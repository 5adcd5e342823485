;;; Trees of morphisms are walked and mapped.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness)
             (srfi srfi-1))

(define (model scale)
  `((w . ,(morph (list scale 0)))
    (layers #(,(morph (* 2 scale)) "relu") ,(morph (* 3 scale)))
    (rate . 0.5)))

(test "the leaves are the morphisms, from left to right"
  (assert-equal '((1 0) 2 3) (map morph->list (morph-tree-leaves (model 1))))
  (assert-equal '() (morph-tree-leaves '(1 #(2) #f32(3)))))

(test "mapping keeps the structure and the other leaves"
  (assert-equal '((w 1 0) (layers #(2 "relu") 3) (rate . 0.5))
                (morph-tree-map morph->list (model 1)))
  (assert-equal 4 (morph-tree-map morph->list (morph 4))))

(test "several trees are mapped in step, from left to right"
  (let ((calls '()))
    (morph-tree-map (lambda leaves
                      (set! calls (cons (map morph->list leaves) calls)))
                    (model 1) (model 10))
    (assert-equal '(((1 0) (10 0)) (2 20) (3 30)) (reverse calls))))

(test "trees that differ are refused before the procedure is called"
  (let ((x (morph 1)))
    (for-each
     (lambda (trees)
       (assert-error 'shape 'morph-tree-map
                     (apply morph-tree-map (lambda _ (error "called")) trees)))
     `(((,x ,x) (,x)) ((,x) (,x ,x)) ((,x) #(,x)) (#(,x) #(,x ,x))
       (,x (,x)) ((,x 1) (,x ,x)) ((,x) ,(circular-list x))
       (((a . ,x) (b . ,x)) ((b . ,x) (a . ,x)))))))

(test "an error in the procedure names the operation that it called"
  (assert-error 'index 'morph-ref
                (morph-tree-map (lambda (x) (morph-ref x 5)) (model 1)))
  (assert-error 'value 'morph-tree-map (morph-tree-map 5 (model 1))))

(test "a circular tree is an error, and a long one is not"
  (let ((x (morph 1)))
    (assert-error 'value 'morph-tree-map
                  (morph-tree-map identity (circular-list x)))
    (assert-error 'value 'morph-tree-leaves
                  (morph-tree-leaves (circular-list x)))
    (assert-equal 100000
                  (length (morph-tree-map identity (make-list 100000 x))))))
