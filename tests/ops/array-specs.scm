;;; Integer and boolean arrays in morph-index and morph-set.  The expected
;;; values are NumPy's.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support counting)
             (support harness))

(define m (counting 3 4))
(define cube (counting 2 3 4))

(test "index arrays broadcast together, and count from the end"
  (assert-elements ((8 9 10 11) (0 1 2 3)) (morph-index m '(-1 0)))
  (assert-elements (1 11) (morph-index m '(0 2) (s32vector 1 -1)))
  (assert-elements ((1 3) (9 11)) (morph-index m '((0) (2)) #(1 3)))
  (assert-elements (4 5 6 7) (morph-index m (morph 1)))
  (assert-shape (0 4) (morph-index m '())))

(test "arrays mix with slices, new axes and an ellipsis"
  (assert-elements ((11 8) (3 0)) (morph-index m (slice #f #f -2) '(3 0)))
  (assert-elements (((1 2)) ((5 6)) ((9 10))) (morph-index m '... 'new '(1 2))))

(test "the arrays' shape stays in place unless other specs separate them"
  (assert-shape (2 5) (morph-index cube #t '(0 0 0 0 0) 1))
  (assert-elements ((1 5 9) (14 18 22)) (morph-index cube '(0 1) #t '(1 2)))
  (assert-elements ((13 17 21) (14 18 22)) (morph-index cube 1 #t '(1 2)))
  (assert-shape (5 2) (morph-index cube #t '(0 0 0 0 0) '... 1))
  (assert-shape (5 2 1) (morph-index cube #t '(0 0 0 0 0) 'new 1)))

(test "a mask selects along as many axes as it has"
  (assert-elements (9 10 11) (morph-index m (morph> m 8)))
  (assert-elements ((0 3) (4 7) (8 11)) (morph-index m #t '(#t #f #f #t)))
  (assert-elements ((0 11) (12 23))
                   (morph-index cube #t (morph= (morph-modulo m 11) 0)))
  (assert-elements (1 10) (morph-index m '(#t #f #t) '(1 2)))
  (assert-elements (10 3 11) (morph-index (morph-transpose m)
                                          '((#f #f #f) (#f #f #f)
                                            (#f #f #t) (#t #f #t))))
  (assert-shape (1 3 4) (morph-index m (morph #t)))
  (assert-shape (3 0 4) (morph-index m #t (morph #f))))

(test "set writes where index reads, the last duplicate winning"
  (assert-elements ((0 -3 2 3) (4 5 6 7) (8 9 10 -2))
                   (morph-set m '(-1 -2 -3) '(0 2 0) '(1 3 1)))
  (assert-elements ((0 1 2 3) (-2 5 6 -1) (-2 9 10 -1))
                   (morph-set m '(-1 -2) (slice 1 #f) '(3 0)))
  (assert-elements ((-3 1 2 3) (-2 5 6 7) (-1 9 10 11))
                   (morph-set m '((-1) (-2) (-3)) (slice #f #f -1) '(0)))
  (assert-elements ((0 1 2 3) (4 5 6 7) (8 9 -1 -2))
                   (morph-set m '(-1 -2) (morph> m 9))))

(test "setting one value under a mask stays lazy, and fuses"
  (define x (morph-set m 0 (morph> m 5)))
  (assert-equal 1 (assq-ref (morph-plan-stats x) 'kernels))
  (assert-elements ((0 1 2 3) (4 5 0 0) (0 0 0 0)) x)
  (assert-elements ((0 0 0 3) (4 5 6 7) (8 0 0 11))
                   (morph-set m 0 '(#t #f #t) (slice 1 3))))

(test "arrays that do not fit are errors of the user's call"
  (assert-error 'index 'morph-index (realize (morph-index m #t '(4))) "index 4")
  (assert-error 'index 'morph-set (realize (morph-set m 0 '(-4))) "index -4")
  (assert-error 'index 'morph-index (morph-index m '(#t #f)) "a mask of shape")
  (assert-error 'index 'morph-set (morph-set m 0 '(#t #f)) "a mask of shape")
  (assert-error 'index 'morph-index (morph-index m 0 (morph> m 0)) "too many")
  (assert-error 'shape 'morph-index (morph-index m '(0 1) '(0 1 2)) "broadcast")
  (assert-error 'shape 'morph-set (morph-set m '(1 2 3) (morph> m 9)))
  (assert-error 'value 'morph-index (realize (morph-index m '(0.5))))
  (assert-error 'dtype 'morph-index (morph-index m '(+i))))
