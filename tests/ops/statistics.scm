;;; Counting, covariance, interpolation and cross-entropy.  The expected values
;;; are NumPy's, or follow from the definitions.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support counting)
             (support harness))

(define-syntax-rule (all-values expression)
  (call-with-values (lambda () expression)
    (lambda results (map morph->list results))))

(test "bincount counts each integer, or sums its weights"
  (assert-elements (1 2 0 1) (morph-bincount '(1 3 0 1)))
  (assert-elements (0 1 0) (morph-bincount (u8vector 1) #:length 3))
  (assert-elements (2.0 0.75) (morph-bincount '(1 0 1) #:weights '(0.5 2 0.25)))
  (assert-elements (1 2) (morph-bincount '(#t #f #t)))
  (assert-elements (0 1) (morph-bincount '(1 5 -1) #:length 2
                                         #:out-of-range 'drop))
  (assert-elements () (morph-bincount '())))

(test "bincount refuses what it cannot count"
  (assert-error 'index 'morph-bincount (realize (morph-bincount '(1 -1))) "-1")
  (assert-error 'index 'morph-bincount (realize (morph-bincount '(-3))) "-3")
  (assert-error 'index 'morph-bincount
                (realize (morph-bincount '(2) #:length 2)))
  (assert-error 'value 'morph-bincount (realize (morph-bincount '(0 +nan.0))))
  (assert-error 'shape 'morph-bincount (morph-bincount (list (expt 2 62))))
  (assert-error 'shape 'morph-bincount (morph-bincount '(0 1) #:weights '(1))))

(test "a histogram's bins include their lower edges, and the last its upper"
  (assert-equal '((2 1 1) (1.0 2.0 3.0 4.0))
                (all-values (morph-histogram '((1 2) (1 4)) #:bins 3)))
  (assert-equal '((1 2) (0.0 1.0 2.0))
                (all-values (morph-histogram '(-1 0 1 2 3 +nan.0 +inf.0)
                                             #:bins 2 #:range '(0 2))))
  (assert-equal '((1.0 6.0) (0 1 10))
                (all-values (morph-histogram '(0.5 1 10) #:bins '(0 1 10)
                                             #:weights '(1 2 4)))))

(test "a histogram agrees with its own edges, whatever their rounding"
  (define edges (morph-linspace 0.1 0.9 98))
  (assert-equal (append (make-list 96 1) '(2))
                (car (all-values (morph-histogram edges #:bins 97)))))

(test "a histogram of one value, or of none, has a range of width one"
  (assert-equal '((0 2) (4.5 5.0 5.5))
                (all-values (morph-histogram '(5 5) #:bins 2)))
  (assert-equal '((0) (0.0 1.0)) (all-values (morph-histogram '() #:bins 1))))

(test "a histogram refuses bad bins and ranges"
  (assert-error 'value 'morph-histogram (morph-histogram '(1 +nan.0)) "#:range")
  (assert-error 'value 'morph-histogram (morph-histogram '(1) #:bins 0))
  (assert-error 'value 'morph-histogram (morph-histogram '(1) #:range '(2 1)))
  (assert-error 'value 'morph-histogram (morph-histogram '(1) #:range 'all))
  (assert-error 'dtype 'morph-histogram (morph-histogram '(+i)))
  (assert-error 'value 'morph-histogram
                (all-values (morph-histogram '(1) #:bins '(0 2 1)))
                "ascending"))

(test "unique gives sorted values and their counts, with one NaN"
  (assert-equal '((1 2 3) (1 1 2)) (all-values (morph-unique '((3 1) (2 3)))))
  (assert-equal '((0.0 +inf.0 +nan.0) (2 2 2))
                (all-values (morph-unique '(+nan.0 0.0 +inf.0 -0.0 +inf.0
                                                   +nan.0))))
  (assert-equal '((#f #t) (1 2)) (all-values (morph-unique '(#t #f #t))))
  (assert-equal '((7) (1)) (all-values (morph-unique 7)))
  (assert-equal '(() ()) (all-values (morph-unique '()))))

(test "nonzero gives an index vector for each axis"
  (define (nonzero x) (map morph->list (morph-nonzero x)))
  (assert-equal '((1 3)) (nonzero '(0.0 +nan.0 -0.0 0.5)))
  (assert-equal '((0 1) (1 0) (2 1)) (nonzero '(((0 0 0) (0 0 +i))
                                                ((0 4 0) (0 0 0)))))
  (assert-equal '(() ()) (nonzero (counting 2 0)))
  (assert-error 'shape 'morph-nonzero (morph-nonzero 1)))

(test "cov takes variables in rows or columns, without cancellation"
  (define x '((0 1 2) (2 1 0)))
  (assert-elements ((1.0 -1.0) (-1.0 1.0)) (morph-cov x))
  (assert-elements ((1.0 -1.0) (-1.0 1.0)) (morph-cov (car x) (cadr x)))
  (assert-elements ((1.0 0.0 -1.0) (0.0 0.0 0.0) (-1.0 0.0 1.0))
                   (morph-cov x #:rowvar? #f #:ddof 0))
  (assert-elements 1.0 (morph-cov (morph+ 1e12 '(0 1 2))))
  (assert-close '((1 -i) (+i 1))
                (morph->list (morph-cov '((1 0 -1) (+i 0 -i)))))
  (assert-elements +nan.0 (morph-cov '(3)))
  (assert-error 'shape 'morph-cov (morph-cov '(1 2) '(1 2 3)) "observations")
  (assert-error 'shape 'morph-cov (morph-cov (counting 2 2 2))))

(test "corrcoef is Pearson's, and NaN for a constant"
  (define r (/ 9 (sqrt 84)))
  (assert-close `((1 ,r) (,r 1))
                (morph->list (morph-corrcoef '(1 2 3) '(1 2 4))))
  (assert-elements (1.0 1.0)
                   (morph-diagonal (morph-corrcoef '(1 2 3) '(1 2 4))))
  (assert-elements ((1.0 +nan.0) (+nan.0 +nan.0))
                   (morph-corrcoef '((1 2 3) (5 5 5)))))

(test "interp joins points by lines, and is flat outside them"
  (define (interp x . keywords)
    (apply morph-interp x '(1 2 4) '(3 2 6) keywords))
  (assert-elements (3.0 3.0 2.5 2.0 4.0 6.0 6.0 +nan.0)
                   (interp '(-inf.0 1 1.5 2 3 4 9 +nan.0)))
  (assert-elements ((-1.0 3.0) (6.0 -2.0))
                   (interp '((0 1) (4 5)) #:left -1 #:right -2))
  (assert-elements 5.0 (morph-interp 1 '(0 1 1 2) '(0 1 5 5)))
  (assert-elements (7.0 7.0) (morph-interp '(0 9) '(3) '(7)))
  (assert-elements (1.0 +inf.0 +inf.0 +inf.0)
                   (morph-interp '(0 0.5 1.5 2.5) '(0 1 2 3)
                                 '(1 +inf.0 +inf.0 1)))
  (assert-elements 1.0+1.0i (morph-interp 0.5 '(0 1) '(2 +2i))))

(test "interp refuses points that are unordered, unmatched or missing"
  (assert-error 'value 'morph-interp (realize (morph-interp 0 '(2 1) '(0 0)))
                "ascending")
  (assert-error 'shape 'morph-interp (morph-interp 0 '(1 2) '(0)))
  (assert-error 'shape 'morph-interp (morph-interp 0 '() '())))

(test "cross-entropy gives a loss for each row, however large the logits"
  (assert-close (list (log 2) (log (+ 1 (exp -1))))
                (morph->list (morph-cross-entropy '((0 0) (1 2)) '(0 1))))
  (assert-close (log 2)
                (morph->list (morph-cross-entropy (f32vector 1e8 1e8) 0))
                #:rtol 1e-6)
  (assert-elements ((0.0 +inf.0))
                   (morph-cross-entropy '(((0 -inf.0) (0 -inf.0))) '((0 1))))
  (assert-equal 'f16 (morph-dtype (morph-cross-entropy
                                   (morph '(1 2) #:dtype 'f16) 0))))

(test "cross-entropy refuses labels that are no class"
  (assert-error 'index 'morph-cross-entropy
                (realize (morph-cross-entropy '((1 2)) '(2))) "the index 2")
  (assert-error 'index 'morph-cross-entropy
                (realize (morph-cross-entropy '((1 2)) '(-1))) "the index -1")
  (assert-error 'shape 'morph-cross-entropy
                (morph-cross-entropy '((1 2)) '((0 1))) "morph-argmax"))

(test "isin compares as morph= does"
  (assert-elements (#t #f #f) (morph-isin '(-0.0 1.0 +nan.0) '((0 +nan.0))))
  (assert-elements (#f #f) (morph-isin '(1 2) '()))
  (assert-elements (#f #t) (morph-isin #u8(44 7) '(300 7)))
  (assert-elements (#f #f #t)
                   (morph-isin (list -1 (expt 2 62) 5)
                               (list (1- (expt 2 64)) (1+ (expt 2 62)) 5))))
