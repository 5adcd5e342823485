;;; The table of derivatives: sorting and statistics.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives statistics)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define (ascending . shape)
  (morph-cumsum (apply positives shape)))

(define rows
  (list
   (row (morph-sort morph-argsort)
        (lambda (x)
          (list (morph-sort x #:axis 0 #:descending? #t) (morph-argsort x)))
        (reals 4 3))
   (row morph-sort morph-sort (complexes 4))
   (row morph-top-k (lambda (x) (morph-top-k x 2)) (reals 2 5))
   (row morph-top-k (lambda (x) (morph-top-k x 1 #:axis 0 #:largest? #f))
        (reals 3 2))
   (row morph-median (lambda (x) (morph-median x #:axis 0)) (reals 5 2))
   (row morph-median morph-median (reals 2 3))
   (row morph-quantile (lambda (x) (morph-quantile x 0.3 #:axis 1)) (reals 2 6))
   (row morph-quantile morph-quantile (reals 6) (between 0.1 0.9 2))
   (row (morph-nanmax morph-nanmin morph-nanvar morph-nanstd morph-nanmedian
                      morph-nanquantile)
        (lambda (x)
          (let ((x (morph-where (morph> x 1.5) +nan.0 x)))
            (list (morph-nanmax x) (morph-nanmin x) (morph-nanvar x)
                  (morph-nanstd x) (morph-nanmedian x)
                  (morph-nanquantile x 0.3))))
        (morph+ '(0 0 4 0 0) (between -1 1 5)))
   (row morph-trapezoid morph-trapezoid (reals 2 4) (ascending 4))
   (row morph-polyval morph-polyval (reals 3) (reals 4))
   (row morph-polyfit (lambda (x y) (morph-polyfit x y 1)) (ascending 4)
        (reals 4))
   (row morph-unravel-index (lambda (i) (morph-unravel-index i '(2 3)))
        (integers 6 4))
   (row morph-searchsorted morph-searchsorted (ascending 4) (between 0 5 2 3))
   (row morph-searchsorted
        (lambda (sorted x) (morph-searchsorted sorted x #:side 'right))
        (ascending 2 4) (between 0 5 2 3))
   (row morph-bincount
        (lambda (i weights) (morph-bincount i #:length 3 #:weights weights))
        (integers 3 5) (reals 5))
   (row morph-histogram
        (lambda (x edges weights)
          (morph-histogram x #:bins edges #:weights weights))
        (between 0 5 8) (ascending 4) (reals 8))
   (without '(vmap) (row morph-unique morph-unique (reals 2 3)))
   (without '(vmap)
            (row (morph-unique-all morph-unique-inverse)
                 (lambda (x)
                   (call-with-values (lambda () (morph-unique-inverse x)) list))
                 (reals 4)))
   (row morph-group-by
        (lambda (x)
          (map (lambda (op)
                 (call-with-values
                     (lambda () (morph-group-by op '(3 1 3 3 1) x))
                   (lambda (keys results) results)))
               '(sum mean min max var std median)))
        (reals 5 2))
   (row morph-isin morph-isin (integers 4 2 3) (integers 4 2))
   (row morph-cov morph-cov (reals 2 4) (reals 4))
   (row morph-corrcoef morph-corrcoef (reals 2 5))
   (row morph-interp morph-interp (between 0 6 5) (ascending 4) (reals 4))
   (row morph-cross-entropy morph-cross-entropy (reals 3 4) (integers 4 3))
   (row morph-cross-entropy
        (lambda (logits labels probabilities)
          (list (morph-cross-entropy logits labels #:ignore 1 #:smoothing 0.1)
                (morph-cross-entropy logits probabilities)))
        (reals 3 4) (integers 4 3) (positives 3 4))))

(define exceptions
  '(("gives only indices, whose number depends on values" morph-nonzero)
    ("is a number" morph-pi morph-e)
    ("tells of dtypes, shapes or the library"
     morph-finfo morph-iinfo morph-result-type morph-can-cast morph-isdtype
     morph-broadcast-shapes morph-array-namespace-info)))
