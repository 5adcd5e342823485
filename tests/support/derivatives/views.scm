;;; The table of derivatives: views and assembly.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives views)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define rows
  (list
   (row morph-reshape (lambda (x) (morph-reshape x '(3 -1))) (reals 2 3 2))
   (row morph-flatten (compose morph-flatten morph-transpose) (reals 2 3))
   (row morph-transpose (lambda (x) (morph-transpose x '(1 2 0))) (reals 2 3 4))
   (row morph-matrix-transpose morph-matrix-transpose (reals 2 1 3))
   (row morph-broadcast-arrays morph-broadcast-arrays (reals 2 1) (reals 3))
   (row morph-swap-axes (lambda (x) (morph-swap-axes x 0 -1)) (reals 2 1 3))
   (row morph-move-axis (lambda (x) (morph-move-axis x 0 2)) (complexes 2 3 2))
   (row morph-slice (lambda (x) (morph-slice x '(1 0) '(3 5) '(1 2)))
        (reals 4 5))
   (row morph-slice (lambda (x) (morph-slice x '(1 2) '(3 2))) (reals 4 5))
   (row morph-index
        (lambda (x) (morph-index x -1 'new '(slice #f #f -2))) (reals 3 5))
   (row morph-index (lambda (x) (morph-index x 1 2)) (reals 2 3))
   (row morph-set
        (lambda (x value) (morph-set x value '(slice 1 3) '(slice 0 #f 2)))
        (reals 3 4) (reals 2))
   (row morph-reverse (lambda (x) (morph-reverse x '(0 2))) (reals 2 3 4))
   (row morph-reverse (compose morph-reverse morph-transpose) (reals 3 1 4))
   (row morph-broadcast-to
        (lambda (x) (morph-broadcast-to x '(2 3 1 4))) (reals 3 1 1))
   (row morph-broadcast-to (lambda (x) (morph-broadcast-to x '(0 3))) (reals 3))
   (row morph-squeeze morph-squeeze (reals 1 3 1))
   (row morph-unsqueeze (lambda (x) (morph-unsqueeze x 1)) (reals 2 3))
   (row morph-diagonal (lambda (x) (morph-diagonal x #:offset 1)) (reals 3 4))
   (row morph-concat
        (lambda arrays (morph-concat arrays 1)) (reals 2 1) (reals 2 0)
        (complexes 2 3))
   (row morph-stack (lambda (a b) (morph-stack (list a b a) -1)) (reals 3)
        (reals 3))
   (row morph-split (lambda (x) (morph-split x '(1 3) 1)) (reals 2 4))
   (row morph-unstack morph-unstack (reals 3 2))
   (row morph-pad
        (lambda (x value) (morph-pad x '((1 2 1) (-1 2)) 'constant value))
        (reals 3 3) (reals))
   (row morph-pad
        (lambda (x)
          (map (lambda (mode) (morph-pad x '((1 2) (4 0)) mode))
               '(edge reflect wrap)))
        (reals 2 3))
   (row morph-repeat (lambda (x) (morph-repeat x 2 #:axis 1)) (reals 2 3))
   (row morph-tile (lambda (x) (morph-tile x '(2 1 3))) (reals 2 2))
   (row morph-roll (lambda (x) (morph-roll x 2 #:axis 1)) (reals 2 5))
   (row morph-tril morph-tril (reals 3 4))
   (row morph-triu (lambda (x) (morph-triu x 1)) (reals 3 4))
   (row morph-diag morph-diag (reals 3))
   (row morph-diag morph-diag (reals 3 3))
   (row morph-windows (lambda (x) (morph-windows x 3 #:step 2)) (reals 2 8))
   (row morph-windows
        (lambda (x) (morph-windows x '(2 2) #:step '(2 1) #:axis '(0 1)))
        (reals 4 3))
   (row morph-overlap-add
        (lambda (x) (morph-overlap-add x 8 #:step 2)) (reals 2 3 3))))

(define exceptions '())
