;;; Selecting a part of an array, and replacing it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support counting)
             (support harness)
             (support stablehlo)
             (srfi srfi-1))

(define huge (expt 10 30))

;;; morph-slice

(test "slice takes bounds for each axis, negative ones from the end"
  (define x (counting 3 4))
  (assert-elements ((5 6) (9 10)) (morph-slice x '(1 1) '(3 3)))
  (assert-elements ((5 6)) (morph-slice x #(-2 1) #(-1 -1)))
  (assert-elements ((0 2) (8 10)) (morph-slice x '(0 0) '(3 4) 2))
  (assert-elements ((0 2) (8 10)) (morph-slice x '(0 0) '(3 4) '(2)))
  (assert-elements ((0 3) (4 7)) (morph-slice x '(0 0) '(2 #f) '(1 3)))
  (assert-shape (0 0) (morph-slice x '(3 2) '(3 1))))

(test "slice goes backwards with a negative step"
  (define x (counting 5))
  (assert-elements (3 2) (morph-slice x '(3) '(1) -1))
  (assert-elements (4 2 0) (morph-slice x '(-1) '(#f) -2))
  (assert-elements (4 3 2 1 0) (morph-slice x '(4) '(-6) -1)))

(test "slice reports a bound out of range"
  (define x (counting 5))
  (assert-error 'index 'morph-slice (morph-slice x '(0) '(6)) "end 6")
  (assert-error 'index 'morph-slice (morph-slice x '(-6) '(2)) "start -6")
  (assert-error 'index 'morph-slice (morph-slice x '(5) '(0) -1) "start 5")
  (assert-error 'index 'morph-slice (morph-slice x '(0) (list huge)))
  (assert-error 'index 'morph-slice (morph-slice x '(0.0) '(1)))
  (assert-error 'value 'morph-slice (morph-slice x '(0) '(1) 0) "step")
  (assert-error 'shape 'morph-slice (morph-slice x '(0 0) '(1 1)))
  (assert-error 'shape 'morph-slice (morph-slice x '(0) '(1) '(1 1))))

(test-stablehlo "slice"
  (lambda (inputs param)
    (morph-slice (first inputs) (param 'start-indices) (param 'limit-indices)
                 (param 'strides))))

;;; morph-index

(test "an integer drops its axis, #t keeps it, and 'new adds one"
  (for-each (lambda (x)
              (assert-elements (3 4 5) (morph-index x -1))
              (assert-elements (1 4) (morph-index x #t 1))
              (assert-elements 5 (morph-index x 1 2))
              (assert-elements (((0) (3))) (morph-index x 'new #t 0 'new))
              (assert-elements ((0 1 2) (3 4 5)) (morph-index x)))
            (list (counting 2 3) (pending (counting 2 3)))))

(test "an ellipsis stands for the axes that the other specs leave"
  (define x (counting 2 3 4))
  (assert-elements ((0 4 8) (12 16 20)) (morph-index x '... 0))
  (assert-elements (15 19 23) (morph-index x 1 '... -1))
  (assert-elements 23 (morph-index x 1 2 '... 3))
  (assert-shape (2 3 4 1) (morph-index x '... 'new)))

(test "a slice is clamped to its axis, as in NumPy"
  (define (part . bounds)
    (morph-index (counting 5) (apply slice bounds)))
  (assert-elements (1 2) (part 1 3))
  (assert-elements (0 1 2 3 4) (part -100 100))
  (assert-elements () (part 7 9))
  (assert-elements () (part 3 1))
  (assert-elements (4 3 2 1 0) (part #f #f -1))
  (assert-elements (4 2 0) (part 100 -100 -2))
  (assert-elements () (part -100 #f -1))
  (assert-elements (3 4) (part -2 #f))
  (assert-elements (1 2) (morph-index (counting 5) '(slice 1 3))))

(test "bounds and steps of any size are safe"
  (for-each
   (lambda (x)
     (assert-elements (1) (morph-index x (slice 1 huge huge)))
     (assert-elements (4) (morph-index x (slice huge (- huge) (- huge))))
     (assert-elements (0 9 2 3 4) (morph-set x 9 (slice 1 huge huge))))
   (list (counting 5) (pending (counting 5)))))

(test "bad specs are reported"
  (define x (counting 2 3))
  (assert-error 'index 'morph-index (morph-index x 0 3) "index 3")
  (assert-error 'index 'morph-index (morph-index x -3) "axis 0 of (2 3)")
  (assert-error 'index 'morph-index (morph-index x huge))
  (assert-error 'index 'morph-index (morph-index x 0 0 0) "too many")
  (assert-error 'index 'morph-index (morph-index x '... 0 0 0) "too many")
  (assert-error 'index 'morph-index (morph-index x '... '...) "only one")
  (for-each (lambda (spec)
              (assert-error 'index 'morph-index (morph-index x spec)))
            '(#f 1.0 all "0" (slice 1) (slice 0 1 1 1) (slice 0 . 1)
                 (slice a 1)))
  (assert-error 'value 'morph-index (morph-index x '(slice 0 1 0)) "step")
  (assert-error 'value 'slice (slice 0 1 0) "step")
  (assert-error 'index 'slice (slice 0.5 1))
  (assert-error 'shape 'morph-index
                (apply morph-index x (make-list 31 'new)) "rank 33"))

;;; morph-set

(test "set replaces a part, and leaves its operand as it was"
  (define x (counting 2 3))
  (assert-elements ((0 1 2) (3 9 5)) (morph-set x 9 1 1))
  (assert-elements ((7 1 2) (8 4 5)) (morph-set x '(7 8) #t 0))
  (assert-elements ((8 1 7) (8 4 7)) (morph-set x '(7 8) #t (slice #f #f -2)))
  (assert-elements ((0 1 2) (7 8 9)) (morph-set x '(((7 8 9))) 1))
  (assert-elements ((0 1 2) (3 4 5)) (morph-set x 9 (slice 1 1)))
  (assert-elements ((0 1 2) (3 4 5)) x))

(test "set may replace everything, in any order"
  (define x (counting 3))
  (assert-elements (9 9 9) (morph-set x 9))
  (assert-elements (2 1 0) (morph-set x x (slice #f #f -1)))
  (assert-elements 9 (morph-set 1 9 'new)))

(test "set reads overlapping values as they were before"
  (define x (counting 5))
  (assert-elements (0 0 1 2 3)
                   (morph-set x (morph-index x (slice 0 -1)) (slice 1 #f))))

(test "set keeps the dtype of the array"
  (define x (morph '(1 2 3) #:dtype 'u8))
  (assert-equal 'u8 (morph-dtype (morph-set x (morph 7.9) 0)))
  (assert-elements (7 2 3) (morph-set x (morph 7.9) 0))
  (assert-elements (#t #f) (morph-set '(#f #f) #t 0))
  (assert-error 'dtype 'morph-set (morph-set x 256 0) "does not fit")
  (assert-error 'dtype 'morph-set (morph-set x '(1 256) (slice 0 2)))
  (assert-error 'dtype 'morph-set (morph-set '(1.0) (morph +i) 0) "c64"))

(test "set refuses a value that does not broadcast, and a bad index"
  (define x (counting 2 3))
  (assert-error 'shape 'morph-set (morph-set x '(1 2) 0) "(2) to (3)")
  (assert-error 'shape 'morph-set (morph-set x x 0))
  (assert-error 'index 'morph-set (morph-set x 1 2)))

(test "the heat equation runs for 10,000 steps without a call of realize"
  (define inside (slice 1 -1))
  (define (step u)
    (let ((centre (morph-index u inside)))
      (morph-set u
                 (morph+ centre
                         (morph/ (morph+ (morph-index u (slice #f -2))
                                         (morph* -2 centre)
                                         (morph-index u (slice 2 #f)))
                                 4))
                 inside)))
  (define (heap-in-use)
    (gc)
    (let ((stats (gc-stats)))
      (- (assq-ref stats 'heap-size) (assq-ref stats 'heap-free-size))))
  (define (advance u steps)
    (if (zero? steps) u (advance (step u) (1- steps))))
  (let* ((early (advance (morph-sin (morph* (acos -1) (morph-linspace 0 1 101)))
                         1000))
         (before (heap-in-use))
         (u (advance early 9000)))
    ;; Kept whole, those steps' graph would have about 90,000 nodes.
    (assert-true (< (- (heap-in-use) before) 10000000))
    (assert-close 0.0847963673673 (morph-ref u 50) #:rtol 1e-11)))
