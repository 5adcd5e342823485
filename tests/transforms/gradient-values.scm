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

;;; Zeros and infinite slopes

(test "a part that is not used adds nothing, whatever its slope"
  (define (last-of f) (lambda (x) (morph-index (f x) -1)))
  (assert-equal '(0. 0. 0.25)
                (gradient (lambda (x)
                            (morph-where (morph> x 0) (morph-sqrt x) 0))
                          '(0. -1. 4.)))
  (for-each (lambda (f)
              (assert-equal '(0. 0. 0.)
                            (list-head (gradient (last-of f)
                                                 '(0. +inf.0 +nan.0 0.5))
                                       3)))
            (list morph-log morph/ morph-rsqrt morph-cbrt morph-exp morph-asin
                  morph-square morph-lgamma morph-gelu
                  (lambda (x) (morph-pow x x))
                  (lambda (x) (morph-scan 'prod x #:reverse? #t))
                  (lambda (x) (morph-scan 'logsumexp x #:reverse? #t))))
  (for-each (lambda (f)
              (assert-equal '((0. 0.) (0. 0.))
                            (list-head (gradient (last-of
                                                  (lambda (x) (f x #:axis 1)))
                                                 '((-inf.0 -inf.0) (+nan.0 1.)
                                                   (1. 2.)))
                                       2)))
            (list morph-logsumexp morph-prod morph-max morph-var morph-std
                  morph-norm morph-softmax morph-log-softmax morph-layer-norm))
  (assert-close '((0 0) (0.5 0.5))
                (gradient (last-of (lambda (x) (morph-logsumexp x #:axis 1)))
                          '((-inf.0 -inf.0) (1. 1.))))
  (assert-close '(0 -0.5) (gradient (last-of morph-angle) '(0 +2i)))
  (assert-close '(0 -0.5i) (gradient (last-of (compose morph-real morph-log))
                                     '(0 +2i))))

(test "a zero tangent stays zero, as does one that a zero multiplies"
  (assert-equal '(0. 0.25)
                (call-with-values
                    (lambda () (morph-jvp morph-sqrt '(#f64(0 4)) '(#f64(0 1))))
                  (lambda (value tangent) (morph->list tangent))))
  (assert-equal '(0. 0.25)
                (gradient (lambda (x) (morph-sqrt (morph* x '(0 1)))) '(3. 4.)))
  (assert-equal '((0. 0.) (0. -0.03125))
                (morph->list
                 ((morph-hessian (lambda (x) (morph-index (morph-sqrt x) 1)))
                  #f64(0 4)))))

(test "a slope that is used stays infinite, or NaN"
  (assert-close '(+inf.0 +nan.0) (gradient morph-sqrt '(0. -1.))))

(test "a constant row's deviation has the gradient 0"
  (assert-close `((0 0 0) ,(map (lambda (x) (/ x (sqrt 6))) '(-1 0 1)))
                (gradient (lambda (x) (morph-std x #:axis 1))
                          '((0.1 0.1 0.1) (1. 2. 3.)))))

(test "activations have accurate slopes far from zero"
  (for-each (lambda (f)
              (assert-close '(1 0 1 0 1 0)
                            (gradient f #f32(30 -30 1e15 -1e15 1e20 -1e20))
                            #:atol 1e-6))
            (list morph-silu morph-softplus morph-gelu
                  (lambda (x) (morph-gelu x #:approximate? #t))))
  (assert-close (make-list 2 (exp -30)) (gradient morph-sigmoid #f32(-30 30))
                #:rtol 1e-6)
  (assert-close (make-list 2 (expt (cosh 15) -2))
                (gradient morph-tanh #f32(-15 15))
                #:rtol 1e-6))

(test "a common offset leaves the gradient of a running logsumexp as it is"
  (assert-close '(1.5 0.5)
                (gradient (lambda (x) (morph-scan 'logsumexp x))
                          #f32(-1e9 -1e9))))

(test "a scattered product of zeros has derivatives of any order"
  (define (by index f)
    (lambda (u) (morph-index ((morph-grad f) u) index)))
  (define (product u)
    (morph-sum (morph-put '(2. 1.) '(0 1 0 0) u #:combine 'mul)))
  (assert-equal '((0. 0. 0. 2.) (0. 0. 0. 0.))
                (map (lambda (second)
                       (gradient (by second (by 0 product)) '(0. 0. 0. 0.)))
                     '(2 1))))

;;; Repeated eigenvalues and singular values

(define (vectors-of a)
  (call-with-values (lambda () (morph-eigh a)) (lambda (w v) v)))

(test "a vector has its gradient where other values repeat"
  (assert-close '((0 1/4 0) (1/4 0 0) (0 0 0))
                (gradient (lambda (a)
                            (let ((v (vectors-of a)))
                              (morph* (morph-index v 0 2) (morph-index v 1 2))))
                          (morph-diag '(3. 1. 1.)))
                #:atol 1e-14))

(test "the space of a repeated value's vectors has its gradient"
  (define weights (morph '((1. 2. 3.) (5. 7. 11.) (13. 17. 19.))))
  (define (projection a)
    (let ((v (morph-index (vectors-of (morph+ a (morph-transpose a)))
                          #t (slice 0 2))))
      (morph* weights (morph-matmul v (morph-transpose v)))))
  (define (rotation a)
    (call-with-values (lambda () (morph-svd a))
      (lambda (u s vh) (morph* weights (morph-matmul u vh)))))
  (for-each (lambda (a)
              (assert-true (morph-check-grad projection a))
              (assert-true (morph-check-grad rotation a)))
            (list (morph-diag '(3. 1. 1.))
                  (morph+ (morph-eye 3)
                          (morph-outer '(1. 2. 3.) '(1. 2. 3.))))))

(test "what first derivatives cannot tell at a repeated value is not finite"
  (assert-false
   (morph-all? (morph-isfinite
                (gradient (lambda (a)
                            (call-with-values (lambda () (morph-eigh a))
                              (lambda (w v)
                                (morph-matmul (morph* v (morph-exp w))
                                              (morph-transpose v)))))
                          (morph-eye 2))))))

(test "derivatives pass straight through a cast to a narrow dtype and back"
  (for-each
   (lambda (dtype)
     (let ((x (morph '(1.1 2.3) #:dtype 'f32))
           (slopes (morph '(1000 0.1) #:dtype 'f32)))
       (for-each
        (lambda (widen)
          (define (loss x)
            (morph-sum (morph* (widen (morph-cast x dtype)) slopes)))
          (for-each (lambda (gradient)
                      (assert-equal (morph->list slopes)
                                    (morph->list (gradient x))))
                    (list (morph-grad loss) (morph-jit (morph-grad loss))
                          (morph-grad (morph-jit loss)))))
        (list identity (lambda (x) (morph-cast x 'f32))))))
   '(f8e4m3fn f8e5m2 f4e2m1)))
