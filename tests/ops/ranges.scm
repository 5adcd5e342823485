;;; Means, deviations, norms and normalizations, and their derivatives, overflow
;;; or vanish only if their results do.  The references are in exact arithmetic.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (ice-9 match)
             (srfi srfi-1)
             (support harness)
             (support gpu))

(define (root x degree)
  "Return the DEGREEth root of the exact X, exactly but for its last digits."
  (let ((unit (expt 2 (quotient (- (integer-length (numerator x))
                                   (integer-length (denominator x)))
                                degree))))
    (* unit (inexact->exact (expt (exact->inexact (/ x (expt unit degree)))
                                  (/ 1. degree))))))

(define (sum xs) (apply + xs))
(define (mean xs) (/ (sum xs) (length xs)))
(define (powers xs p) (map (lambda (x) (expt (abs x) p)) xs))
(define (centred xs) (map (lambda (x) (- x (mean xs))) xs))
(define (scaled xs factor) (map (lambda (x) (* x factor)) xs))
(define (norm xs p) (root (sum (powers xs p)) p))
(define (rms xs) (root (mean (powers xs 2)) 2))
(define (unit-rms xs) (scaled xs (/ (rms xs))))

(define (rounded data dtype)
  (if (list? data)
      (map (lambda (x) (rounded x dtype)) data)
      (let ((x (exact->inexact data)))
        (if (eq? dtype 'f32) (f32vector-ref (f32vector x) 0) x))))

(define (assert-rounds expected x)
  (let ((dtype (morph-dtype x)))
    (assert-close (rounded expected dtype) (morph->list x)
                  #:rtol (if (eq? dtype 'f32) 4e-6 1e-14))))

(define (rows-at exponents)
  (map (lambda (exponent) (scaled '(15 14 -15 13 12) (expt 2 exponent)))
       exponents))

;; In the first row, even sums and distances from the mean overflow.
(define samples
  `((f32 . ,(rows-at '(124 70 60 0 -70 -120)))
    (f64 . ,(rows-at '(1020 600 508 0 -600 -1015)))))

(define (by-rows f . options)
  (lambda (x) (apply f x #:axis -1 options)))

(define operations
  `((,(by-rows morph-mean) ,mean)
    (,(by-rows morph-nanmean) ,mean)
    (,(by-rows morph-var) ,(lambda (xs) (mean (powers (centred xs) 2))))
    (,(by-rows morph-std) ,(compose rms centred))
    (,(by-rows morph-std #:ddof 1) ,(lambda (xs) (/ (norm (centred xs) 2) 2)))
    (,(by-rows morph-norm) ,(lambda (xs) (norm xs 2)))
    (,(by-rows morph-norm #:ord 3) ,(lambda (xs) (norm xs 3)))
    (,(by-rows morph-norm #:ord 400) ,(lambda (xs) (norm xs 400)))
    (,(by-rows morph-norm #:ord -2) ,(lambda (xs) (/ (norm (map / xs) 2))))
    (,(by-rows morph-rms-norm #:eps 0) ,unit-rms)
    (,(by-rows morph-layer-norm #:eps 0) ,(compose unit-rms centred))
    (,(by-rows morph-layer-norm)
     ,(lambda (xs)
        (scaled (centred xs)
                (/ (root (+ (mean (powers (centred xs) 2)) 1/100000) 2)))))))

(define (on-mesh . names)
  (let ((mesh (make-mesh (make-list 3 (morph-device 'cpu)) '(3) '(x))))
    (lambda (x) (morph-place x (sharded mesh names)))))

(for-each
 (match-lambda
   ((way call)
    (test (string-append "moments and norms of any size are right " way)
      (for-each
       (match-lambda
         ((dtype . rows)
          (for-each (match-lambda*
                      (((_ reference) result)
                       (assert-rounds (map reference rows) result)))
                    operations
                    (realize (call (lambda (x)
                                     (map (lambda (each) ((car each) x))
                                          operations))
                                   (morph (rounded rows dtype)
                                          #:dtype dtype))))))
       samples))))
 `(("along rows" ,(lambda (f x) (f x)))
   ("across rows"
    ,(lambda (f x)
       (f (morph-transpose (morph (morph->list (morph-transpose x))
                                  #:dtype (morph-dtype x))))))
   ("under jit" ,(lambda (f x) ((morph-jit f) x)))
   ("under vmap" ,(lambda (f x) ((morph-vmap f) x)))
   ("with rows sharded" ,(lambda (f x) (f ((on-mesh 'x #f) x))))
   ("with each row sharded" ,(lambda (f x) (f ((on-mesh #f 'x) x))))
   ("on a GPU" ,(lambda (f x) (f (on-device x))))))

(test "long rows may begin with zeros, and change their size on the way"
  (for-each
   (match-lambda
     ((dtype . exponents)
      (let* ((values (cons 0 (map (lambda (e) (expt 2 e)) exponents)))
             (x (realize (morph-repeat (morph (rounded values dtype)
                                              #:dtype dtype)
                                       100000))))
        (for-each
         (lambda (x)
           (assert-rounds (mean values) (morph-mean x))
           (assert-rounds (rms (centred values)) (morph-std x))
           (assert-rounds (* (norm values 2) (root 100000 2)) (morph-norm x)))
         (list x (morph-reverse x 0) (morph* x 1))))))
   '((f32 -100 -90) (f32 -100 0 100) (f32 127 126) (f64 -900 -800)
     (f64 -900 0 900) (f64 1023 1022))))

(test "a variance fits where the sum of its squares does not"
  (assert-rounds #e9e37 (morph-var (morph-pad #f32(3e20 -3e20) '((0 1998)))))
  (assert-rounds #e9e307
                 (morph-var (morph-pad #f64(3e155 -3e155) '((0 1998))))))

(test "infinities and NaN in one row affect no other"
  (let ((x (morph '((1e308 1e308) (+inf.0 1) (+inf.0 -inf.0) (+nan.0 1)
                    (0 0)))))
    (assert-close '(1e308 +inf.0 +nan.0 +nan.0 0)
                  (morph->list (morph-mean x #:axis 1)))
    (assert-close `(,(* 1e308 (sqrt 2)) +inf.0 +inf.0 +nan.0 0)
                  (morph->list (morph-norm x #:axis 1)))
    (assert-close '(0 +nan.0 +nan.0 +nan.0 0)
                  (morph->list (morph-std x #:axis 1)))))

(test "complex numbers, matrices and windows have the whole range too"
  (define (c32 . data) (morph data #:dtype 'c32))
  (assert-close 3e38-2e38i
                (morph->list (morph-mean (c32 3e38-1e38i 3e38-3e38i)))
                #:rtol 1e-6)
  (assert-rounds #e13e30 (morph-norm (c32 3e30+4e30i +12e30i)))
  (assert-rounds #e5e-30 (morph-std (c32 3e-30+4e-30i -3e-30-4e-30i)))
  (for-each (lambda (size)
              (for-each (lambda (ord norm)
                          (assert-rounds (* norm size)
                                         (morph-norm (morph* #2f64((3 0) (0 4))
                                                             (* 1. size))
                                                     #:ord ord)))
                        '(fro nuc 2 -2 1 +inf.0) '(5 7 4 3 4 4)))
            '(#e1e300 #e1e-300))
  (for-each (lambda (size)
              (assert-rounds '((#e3e38))
                             (morph-pool 'mean (morph-full (list 1 size) 3e38
                                                           #:dtype 'f32)
                                         size)))
            '(3 40)))

(test "covariances and correlations have the whole range"
  (let ((x '((1e200 2e200 3e200) (1e-200 3e-200 2e-200)
             (1.7e308 -1.7e308 1.7e308))))
    (assert-close '(1 0.5) (take (car (morph->list (morph-corrcoef x))) 2))
    (assert-close (- (sqrt 3/4)) (morph-ref (morph-corrcoef x) 1 2))
    (assert-close 0.5 (morph-ref (morph-cov x) 0 1))
    (assert-close 1e308 (morph->list (morph-cov '(-1e154 0 1e154))))))

(test "a constant has no covariance and no correlation, however its mean rounds"
  (for-each (lambda (count)
              (let ((x (make-list count 0.1)))
                (assert-equal 0. (morph->list (morph-cov x)))
                (assert-true (nan? (morph-ref (morph-corrcoef x (iota count))
                                              0 1)))))
            (iota 12 2)))

(define (normalized-slopes xs)
  "Return the gradient of the first element of (unit-rms XS)."
  (let ((ys (unit-rms xs)))
    (map (lambda (y i)
           (/ (- (if (zero? i) 1 0) (/ (* y (car ys)) (length xs))) (rms xs)))
         ys (iota (length xs)))))

(define (first-of f)
  (lambda (x) (morph-index (f x #:eps 0) 0)))

(test "gradients of any size are right, in both modes"
  (for-each
   (match-lambda
     ((f reference)
      (for-each
       (match-lambda
         ((dtype . exponents)
          (for-each
           (lambda (row)
             (let ((x (morph (rounded row dtype) #:dtype dtype)))
               (define (slope direction)
                 (call-with-values (lambda () (morph-jvp f (list x)
                                                         (list direction)))
                   (lambda (value tangent) tangent)))
               (assert-rounds (reference row) ((morph-grad f) x))
               (assert-rounds (reference row)
                              ((morph-vmap slope)
                               (morph-eye 5 #:dtype dtype)))))
           (rows-at exponents))))
       '((f32 110 -110) (f64 1000 -1000)))))
   `((,morph-norm ,(lambda (xs) (scaled xs (/ (norm xs 2)))))
     (,(lambda (x) (morph-norm x #:ord 3))
      ,(lambda (xs) (map (lambda (x) (/ (* x (abs x)) (expt (norm xs 3) 2)))
                         xs)))
     (,morph-var ,(lambda (xs) (scaled (centred xs) 2/5)))
     (,morph-std ,(lambda (xs) (scaled (unit-rms (centred xs)) 1/5)))
     (,(first-of morph-rms-norm) ,normalized-slopes)
     (,(first-of morph-layer-norm)
      ,(compose centred normalized-slopes centred)))))

(test "a normalization is smooth at a row of zeros"
  ;; x / sqrt(x^2 + 1) is x - x^3/2 + ...
  (let ((slope (morph-grad (lambda (x) (morph-rms-norm x #:eps 1 #:axis '())))))
    (assert-close '(1 0 -3)
                  (map (lambda (f) (morph->scalar (f 0.)))
                       (list slope (morph-grad slope)
                             (morph-grad (morph-grad slope)))))))

(test "a likely class keeps the digits of its small loss"
  (let ((x #2f32((0 -18 -18)))
        (loss (* 2 (exp -18))))
    (assert-rounds (list loss) (morph-cross-entropy x '(0)))
    (assert-rounds loss (morph-logsumexp x))
    (assert-rounds `((,(- loss) -18 -18)) (morph-log-softmax x))))

(test "the care costs no kernel"
  (let ((x (realize (morph-ones '(64 512) #:dtype 'f32))))
    (for-each (lambda (each)
                (assert-equal 1 (assq-ref (morph-plan-stats ((car each) x))
                                          'kernels)))
              operations)))
