;;; Derivatives of gathers, scans, sorts and matrices that finite differences of
;;; small random arrays cannot show: at ties, at singular points, and at length.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness))

(define (gradient f x)
  "Return the gradient at X of the sum of F, as a list."
  (morph->list ((morph-grad (compose morph-sum f)) (morph x))))

(define (first-value f)
  (lambda (x) (call-with-values (lambda () (f x)) (lambda (a . rest) a))))

;;; Gather and scatter

(test "an overwritten update has no gradient"
  (assert-equal '(0.0 1.0)
                (gradient (lambda (u) (morph-put '(5.0 6.0) '(0 0) u))
                          '(1.0 2.0))))

(test "repeated indices accumulate, and filled or dropped ones get nothing"
  (assert-equal '(3.0 0.0 1.0)
                (gradient (lambda (x)
                            (morph-take x '(0 -1 0 2 3 0)
                                        #:out-of-range 'fill))
                          '(1.0 2.0 3.0)))
  (assert-equal '(0.0 1.0 0.0)
                (gradient (lambda (u)
                            (morph-put '(5.0 6.0) '(-1 0 2) u
                                       #:out-of-range 'drop))
                          '(1.0 2.0 3.0))))

(test "the gradient of a gather of f16 counts past 2048"
  (assert-equal '(3000.0)
                (gradient (lambda (x)
                            (morph-take x (morph-zeros '(3000) #:dtype 's64)))
                          (morph '(1) #:dtype 'f16))))

(test "updates that tie for a maximum share it with the element"
  (assert-close '(1/3 1/3 0)
                (gradient (lambda (u)
                            (morph-put '(4.0) '(0 0 0) u #:combine 'max))
                          '(4.0 4.0 1.0))))

(test "a bad index is an error in a gradient too"
  (assert-error 'index 'morph-take
                (gradient (lambda (x) (morph-sin (morph-take x '(2))))
                          '(1.0 2.0))))

;;; Scans and sorts

(test "a running product with zeros has a finite gradient"
  ;; a + ab + abc + abcd
  (assert-equal '(1.0 8.0 0.0 0.0) (gradient morph-cumprod '(2.0 0.0 3.0 0.0))))

(test "ties share a running maximum, as they do a maximum"
  (assert-close '(2.5 0 0.5 1)
                (gradient (lambda (x) (morph-scan 'max x)) '(2.0 1.0 2.0 3.0))))

(test "a running logsumexp has its gradient over any range of values"
  (assert-close '(1 1.5 0.5)
                (gradient (lambda (x) (morph-scan 'logsumexp x))
                          '(-5000.0 5000.0 5000.0))))

(test "a long running product has each element's gradient"
  (let ((n 20001))
    (assert-equal (map exact->inexact (iota n n -1))
                  (gradient morph-cumprod (morph-ones (list n))))))

(test "a tie in top-k sends the gradient to the lower index"
  (assert-equal '(0.0 1.0 0.0)
                (gradient (first-value (lambda (x) (morph-top-k x 1)))
                          '(1.0 2.0 2.0))))

;;; Matrices

(test "the gradient of a singular matrix's determinant is its cofactors"
  (assert-close '((4 -2) (-2 1)) (gradient morph-det '((1.0 2.0) (2.0 4.0))))
  (assert-equal '((0.0 0.0) (0.0 0.0))
                (map (lambda (row) (map abs row))
                     (gradient morph-det (morph-zeros '(2 2))))))

(test "the logarithm of a zero determinant has a gradient of NaN"
  (assert-true (nan? (caar (gradient (lambda (a)
                                       (call-with-values
                                           (lambda () (morph-slogdet a))
                                         morph+))
                                     '((0.0)))))))

(test "the eigenvectors of a repeated value have no finite gradient"
  (assert-false
   (finite? (cadar (gradient (lambda (a)
                               (define-values (w v) (morph-eigh a))
                               (morph-index v 0 1))
                             (morph-eye 2))))))

(test "the gradient by a matrix that must be symmetric is symmetric"
  ;; Half of the inverse; and the top eigenvector times itself.
  (assert-close '((1/3 -1/6) (-1/6 1/3))
                (gradient (compose morph-log morph-diagonal morph-cholesky)
                          '((2.0 1.0) (1.0 2.0))))
  (assert-close '((1/2 1/2) (1/2 1/2))
                (gradient (compose morph-max morph-eigvalsh)
                          '((2.0 1.0) (1.0 2.0)))))

(test "repeated eigenvalues and singular values have gradients"
  (for-each (lambda (f)
              (assert-close '((1 0) (0 1)) (gradient f (morph-eye 2))))
            (list morph-eigvalsh (first-value morph-eigh) morph-svdvals)))

(test "the vectors that complete a basis have no derivative"
  (for-each (lambda (f)
              (assert-error 'unsupported 'morph-grad
                            (gradient (first-value f) '((1.0) (2.0)))
                            "no derivative"))
            (list (lambda (a) (morph-qr a #:complete? #t))
                  (lambda (a) (morph-svd a #:full? #t)))))

;;; Batches

(test "a batch of no matrices gives no results"
  (assert-equal #(0 2)
                (morph-shape
                 (realize ((morph-vmap (lambda (b)
                                         (morph-solve (morph-eye 2) b)))
                           (morph-zeros '(0 2)))))))

(test "each key of a nested batch draws what it does alone, at any length"
  (let ((keys (morph-key-split (morph-key 3) 4)))
    (define (draw key)
      (morph+ 1 (morph-normal '(70001) #:key key #:dtype 'f32)))
    (assert-true
     (morph-equal? (morph-reshape (morph-stack (map draw keys)) '(2 2 -1))
                   ((morph-vmap (morph-vmap draw))
                    (morph-reshape (morph-stack keys) '(2 2 2)))))))
