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

;;; Records and hash tables

(define <layer> (make-record-type 'layer '(w next)))
(define layer (record-constructor <layer>))
(define layer-w (record-accessor <layer> 'w))
(define layer-next (record-accessor <layer> 'next))

(test "a record that holds arrays is structure, and any other is a leaf"
  (let* ((plain (layer 1 2))
         (x (layer (morph 3) (list (layer (morph 4) plain))))
         (y (morph-tree-map (compose morph->scalar morph*) x x)))
    (assert-equal '(9 16) (list (layer-w y) (layer-w (car (layer-next y)))))
    (assert-true (eq? plain (layer-next (car (layer-next y)))))
    (assert-error 'shape 'morph-tree-map
                  (morph-tree-map morph+ x (list (morph 3))))))

(test "a hash table is rebuilt for the procedures that filled it"
  (for-each
   (lambda (put! get keys)
     (define (table keys)
       (let ((table (make-hash-table)))
         (for-each (lambda (key) (put! table key (morph (hash key 100)))) keys)
         table))
     (let ((sums (morph-tree-map morph+ (table keys) (table (reverse keys)))))
       (assert-equal (map (lambda (key) (* 2 (hash key 100))) keys)
                     (map (lambda (key) (morph->scalar (get sums key))) keys)))
     (assert-error 'shape 'morph-tree-map
                   (morph-tree-map morph+ (table keys) (table (cdr keys)))))
   (list hashq-set! hashv-set! hash-set!)
   (list hashq-ref hashv-ref hash-ref)
   (list '(w b) (iota 100) '("w" ("layer" 1)))))

(test "a circular record is an error only if it holds an array"
  (let ((x (layer 1 #f)))
    ((record-modifier <layer> 'next) x x)
    (assert-equal '() (morph-tree-leaves x))
    ((record-modifier <layer> 'w) x (morph 1))
    (assert-error 'value 'morph-tree-leaves (morph-tree-leaves x))))
