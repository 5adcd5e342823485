;;; Reshaping, reordering and dividing arrays.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support counting)
             (support harness)
             (support stablehlo)
             (srfi srfi-1)
             (srfi srfi-4))

(define huge (expt 10 30))

;;; Reshaping

(test "reshape keeps row-major order, and infers one extent"
  (assert-elements ((0 1) (2 3) (4 5)) (morph-reshape (counting 2 3) '(3 2)))
  (assert-shape (2 3 4) (morph-reshape (counting 24) #(2 -1 4)))
  (assert-shape (6) (morph-reshape (counting 2 3) -1))
  (assert-shape (0 3) (morph-reshape (counting 2 0) '(-1 3)))
  (assert-elements 0 (morph-reshape (counting 1 1) '())))

(test "reshape reads a strided operand in its own order"
  (for-each (lambda (x)
              (assert-elements (0 3 1 4 2 5)
                               (morph-flatten (morph-transpose x)))
              (assert-elements ((5 4) (3 2) (1 0))
                               (morph-reshape (morph-reverse x) '(3 2))))
            (list (counting 2 3) (pending (counting 2 3)))))

(test "reshape refuses a shape of another size"
  (define x (counting 2 3))
  (assert-error 'shape 'morph-reshape (morph-reshape x '(4 2)) "6 and 8")
  (assert-error 'shape 'morph-reshape (morph-reshape x '(4 -1)) "(4 -1)")
  (assert-error 'shape 'morph-reshape (morph-reshape x '(-1 -1)) "only one")
  (assert-error 'shape 'morph-reshape (morph-reshape x '(-2 -3)))
  (assert-error 'shape 'morph-reshape (morph-reshape x '(2.0 3)))
  (assert-error 'shape 'morph-reshape (morph-reshape (counting 0) '(0 -1)))
  (assert-error 'shape 'morph-reshape (morph-reshape (counting 0) `(0 ,huge)))
  (assert-error 'shape 'morph-reshape
                (morph-reshape (counting 1) (make-list 33 1))))

(test "squeeze and unsqueeze remove and add axes of extent 1"
  (define x (counting 1 2 1 3))
  (assert-shape (2 3) (morph-squeeze x))
  (assert-shape (1 2 3) (morph-squeeze x -2))
  (assert-shape (2 1 3) (morph-squeeze x #:axis '(0)))
  (assert-shape (1 2 1 3) (morph-squeeze x '()))
  (assert-shape (2 3 1) (morph-unsqueeze (counting 2 3) -1))
  (assert-shape (2 1 3) (morph-unsqueeze (counting 2 3) #:axis 1))
  (assert-shape (1 2 3 1) (morph-unsqueeze (counting 2 3) '(-1 0)))
  (assert-error 'shape 'morph-squeeze (morph-squeeze x 1) "not 1")
  (assert-error 'shape 'morph-unsqueeze (morph-unsqueeze x 5))
  (assert-error 'value 'morph-unsqueeze (morph-unsqueeze x) "missing")
  (assert-error 'value 'morph-squeeze (morph-squeeze x 0 #:axis 2) "twice"))

;;; Reordering

(test "transpose reverses the axes, or permutes them"
  (assert-elements ((0 3) (1 4) (2 5)) (morph-transpose (counting 2 3)))
  (assert-elements ((1 3) (2 4)) (morph-transpose '((1 2) (3 4))))
  (assert-shape (4 2 3) (morph-transpose (counting 2 3 4) '(-1 0 1)))
  (assert-elements 7 (morph-transpose 7)))

(test "transpose refuses what is not a permutation"
  (for-each (lambda (axes)
              (assert-error 'shape 'morph-transpose
                            (morph-transpose (counting 2 3) axes)))
            '((0) (0 0) (0 2) (0 1 2) (a b) "01")))

(test "swap-axes exchanges two axes, and move-axis keeps the others in order"
  (define x (counting 2 3 4))
  (assert-shape (4 3 2) (morph-swap-axes x 0 -1))
  (assert-shape (3 4 2) (morph-move-axis x 0 -1))
  (assert-shape (4 3 2) (morph-move-axis x '(0 1) '(-1 -2)))
  (assert-equal 23 (morph-ref (morph-move-axis x 2 0) 3 1 2))
  (assert-error 'shape 'morph-swap-axes (morph-swap-axes x 0 3))
  (assert-error 'shape 'morph-move-axis (morph-move-axis x '(0 1) 2)))

(test "reverse runs backwards along the axes given, by default all"
  (define x (counting 2 3))
  (assert-elements ((5 4 3) (2 1 0)) (morph-reverse x))
  (assert-elements ((2 1 0) (5 4 3)) (morph-reverse x #:axis -1))
  (assert-elements ((0 1 2) (3 4 5)) (morph-reverse x '()))
  (assert-elements (() ()) (morph-reverse (counting 2 0)))
  (assert-error 'shape 'morph-reverse (morph-reverse x '(1 -1)) "repeated"))

(test "broadcast-to repeats axes of extent 1, and no others"
  (assert-elements ((0 0 0) (1 1 1)) (morph-broadcast-to (counting 2 1) '(2 3)))
  (assert-elements ((0 1) (0 1)) (morph-broadcast-to (counting 2) #(2 2)))
  (assert-error 'shape 'morph-broadcast-to
                (morph-broadcast-to (counting 2) '(2 3)) "(2) to (2 3)")
  (assert-error 'shape 'morph-broadcast-to
                (morph-broadcast-to (counting 1 2) '(2)))
  (assert-error 'shape 'morph-broadcast-to
                (morph-broadcast-to 1 (make-list 2 (expt 2 32))) "too large"))

(test-stablehlo "transpose"
  (lambda (inputs param)
    (morph-transpose (first inputs) (param 'permutation))))

(test-stablehlo "reverse"
  (lambda (inputs param)
    (morph-reverse (first inputs) (param 'dimensions))))

;;; Parts

(test "a diagonal is offset either way, and is empty outside the matrix"
  (define x (counting 3 4))
  (assert-elements (0 5 10) (morph-diagonal x))
  (assert-elements (2 7) (morph-diagonal x #:offset 2))
  (assert-elements (4 9) (morph-diagonal (pending x) #:offset -1))
  (assert-elements () (morph-diagonal x #:offset (- huge)))
  (assert-error 'shape 'morph-diagonal (morph-diagonal (counting 3)))
  (assert-error 'value 'morph-diagonal (morph-diagonal x #:offset 1.0)))

(test "a diagonal runs along the first two axes unless told otherwise"
  (define x (counting 2 2 2))
  (assert-elements ((0 6) (1 7)) (morph-diagonal x))
  (assert-elements ((0 3) (4 7)) (morph-diagonal x #:axes '(-2 -1))))

(test "split divides an axis equally, or by sizes"
  (assert-equal '((0 1) (2 3) (4 5))
                (map morph->list (morph-split (counting 6) 3)))
  (assert-equal '(((0) (3)) (() ()) ((1 2) (4 5)))
                (map morph->list (morph-split (counting 2 3) '(1 0 2) 1)))
  (assert-error 'shape 'morph-split (morph-split (counting 5) 2) "equal parts")
  (assert-error 'shape 'morph-split (morph-split (counting 5) '(2 2)) "up to 4")
  (assert-error 'value 'morph-split (morph-split (counting 5) 0))
  (assert-error 'value 'morph-split (morph-split (counting 5) '(6 -1))))

(test "unstack gives the views along an axis"
  (assert-equal '((0 3) (1 4) (2 5))
                (map morph->list (morph-unstack (counting 2 3) #:axis 1)))
  (assert-equal '() (morph-unstack (counting 0 3)))
  (assert-error 'shape 'morph-unstack (morph-unstack 1)))

(test "more parts than a list could hold are refused at once"
  (assert-error 'memory 'morph-split (morph-split (counting 0) huge))
  (assert-error 'memory 'morph-unstack
                (morph-unstack (morph-broadcast-to 1 (list (expt 2 40))))))

(test "a view of a concrete array is concrete, and shares its storage"
  (let* ((data (f64vector 0 1 2 3 4 5))
         (x (make-morphism data '(2 3) 'f64))
         (views (list (morph-flatten x) (morph-transpose x) (morph-reverse x)
                      (morph-unsqueeze (morph-transpose x) 1)
                      (morph-broadcast-to x '(2 2 3)) (morph-diagonal x)
                      (morph-index x 0) (morph-windows x 2)
                      (first (morph-split x 2)))))
    (assert-true (every concrete-array? views))
    (f64vector-set! data 0 -1.0)
    (assert-true (every (lambda (view)
                          (memv -1.0 (morph->list (morph-flatten view))))
                        views))))

(test "matrix-transpose exchanges the last two axes, and needs two"
  (assert-elements (((0 2) (1 3))) (morph-matrix-transpose (counting 1 2 2)))
  (assert-error 'shape 'morph-matrix-transpose (morph-matrix-transpose '(1 2))))

(test "broadcast-arrays gives each operand the common shape, in its own dtype"
  (assert-equal '(((1 1) (2 2)) ((0.5 1.5) (0.5 1.5)))
                (map morph->list (morph-broadcast-arrays '((1) (2)) '(.5 1.5))))
  (assert-equal '() (morph-broadcast-arrays))
  (assert-error 'shape 'morph-broadcast-arrays
                (morph-broadcast-arrays '(1 2) '(1 2 3))))
