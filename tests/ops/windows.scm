;;; Sliding windows, and adding them back together.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support counting)
             (support harness))

(test "windows slide along an axis, and run along a new last one"
  (assert-elements ((0 1 2) (1 2 3)) (morph-windows (counting 4) 3))
  (assert-elements ((0 1) (3 4)) (morph-windows (counting 7) 2 #:step 3))
  (assert-elements (((0 2) (1 3)) ((2 4) (3 5)))
                   (morph-windows (pending (counting 3 2)) 2 #:axis 0))
  (assert-elements ((0 1))
                   (morph-windows (pending (counting 4)) 2
                                  #:step (expt 10 30))))

(test "lists of sizes give patches, by default of the last axes"
  (assert-elements ((((0 1) (3 4)) ((1 2) (4 5))))
                   (morph-windows (counting 2 3) '(2 2)))
  (assert-shape (2 2 4 3 2)
                (morph-windows (counting 2 5 8) '(3 2) #:step 2))
  (assert-shape (3 5 2 2 2)
                (morph-windows (counting 4 5 6) 2 #:step '(3 1) #:axis '(2 0))))

(test "bad windows are reported"
  (define x (counting 2 3))
  (assert-error 'shape 'morph-windows (morph-windows x 4) "longer than axis 1")
  (assert-error 'shape 'morph-windows (morph-windows x '(1 1 1)))
  (assert-error 'shape 'morph-windows (morph-windows x '(1 1) #:axis 0))
  (assert-error 'shape 'morph-windows (morph-windows x 1 #:axis '(0 0)))
  (assert-error 'value 'morph-windows (morph-windows x -1))
  (assert-error 'value 'morph-windows (morph-windows x 2 #:step 0)))

(test "overlap-add sums where windows overlap, and leaves zeros in gaps"
  (define windows '((1 2) (10 20)))
  (assert-elements (1 12 20) (morph-overlap-add windows 3))
  (assert-elements (1 2 0 10 20 0) (morph-overlap-add windows 6 #:step 3))
  (assert-elements (1 2) (morph-overlap-add '((1 2)) 2 #:step (expt 10 30)))
  (assert-elements (0 0) (morph-overlap-add (counting 0 3) 2))
  (assert-elements ((1 2 1) (2 4 2) (1 2 1))
                   (morph-overlap-add (morph-ones '(2 2 2 2) #:dtype 's32)
                                      '(3 3))))

(test "overlap-add is the adjoint of windows"
  (let* ((x (counting 7 2 9))
         (windows (morph-windows x '(4 3) #:step '(2 3) #:axis '(2 0)))
         (y (apply counting (vector->list (morph-shape windows))))
         (back (morph-overlap-add y '(9 7) #:step '(2 3) #:axis '(2 0))))
    (assert-equal (morph->scalar (morph-sum (morph* windows y)))
                  (morph->scalar (morph-sum (morph* x back))))))

(test "overlap-add of f16 and bf16 accumulates in f32"
  (for-each (lambda (dtype)
              ;; Counting by ones stalls at 2048 in f16, and at 256 in bf16.
              (let ((sum (morph-overlap-add
                          (morph-ones '(2560 2560) #:dtype dtype) 5119)))
                (assert-equal dtype (morph-dtype sum))
                (assert-equal 2560.0 (morph-ref sum 2559))))
            '(f16 bf16)))

(test "overlap-add refuses windows that do not fit"
  (define x (counting 2 3))
  (assert-error 'shape 'morph-overlap-add (morph-overlap-add x 3) "length of 4")
  (assert-error 'shape 'morph-overlap-add (morph-overlap-add (counting 3) 3))
  (assert-error 'shape 'morph-overlap-add (morph-overlap-add x (expt 10 30)))
  (assert-error 'dtype 'morph-overlap-add (morph-overlap-add '((#t)) 1)))
