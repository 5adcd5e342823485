;;; Medians and quantiles, against their definitions and NumPy's values.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (srfi srfi-4)
             (support harness)
             (support ordering))

(define (quantile-of row q)
  (let* ((sorted (sort row <))
         (position (* q (1- (length row))))
         (at (lambda (round)
               (list-ref sorted (inexact->exact (round position))))))
    (+ (at floor)
       (* (- position (floor position)) (- (at ceiling) (at floor))))))

(define (drawn shape dtype draw)
  (morph-from-list (random-elements (apply * shape) 1 draw) shape dtype))

(test "quantiles and medians of short and long rows follow the definition"
  (for-each
   (lambda (shape dtype)
     (let* ((x (drawn shape dtype (lambda (state) (random 2000 state))))
            (rows (morph->list x)))
       (define (expected q) (map (lambda (row) (quantile-of row q)) rows))
       (assert-close (expected 1/2) (morph->list (morph-median x #:axis 1)))
       (for-each (lambda (q)
                   (assert-close (expected q)
                                 (morph->list (morph-quantile x q #:axis 1))))
                 '(0 1/100 0.37 1))
       (assert-close (map expected '(0.9 0.2 0.2))
                     (morph->list (morph-quantile x '(0.9 0.2 0.2) #:axis 1)))))
   '((3 1) (3 2) (4 7) (2 300) (2 1001) (1 40000))
   '(f64 s16 u64 f64 s32 f64)))

(test "a list of axes is one sample, and the axes of q come first"
  (let ((x (morph-reshape (morph-iota 24) '(2 3 4))))
    (assert-equal 11.5 (morph->list (morph-median x)))
    (assert-equal '(7.5 11.5 15.5)
                  (morph->list (morph-median x #:axis '(2 0))))
    (assert-equal '(((7.5) (11.5) (15.5)))
                  (morph->list (morph-median x #:axis '(0 -1) #:keepdims? #t)))
    (assert-true (morph-equal? (morph-cast x 'f64) (morph-median x #:axis '())))
    (assert-equal '(((0.0 12.0) (11.0 23.0)))
                  (morph->list (morph-quantile x '((0 1)) #:axis '(1 2))))
    (assert-equal #(0 2 3)
                  (morph-shape (morph-quantile x (f64vector) #:axis 2)))
    (assert-equal 3.0 (morph->list (morph-median 3)))))

(test "a pending q, of any length, is checked when it is computed"
  (let ((x (morph-reverse (morph-iota 4097))))
    (assert-true (morph-equal? (morph-iota 4097 #:dtype 'f64)
                               (morph-quantile x (morph/ (morph-iota 4097)
                                                         4096))))
    (assert-error 'value 'morph-quantile
                  (realize (morph-quantile x (morph+ 1 '(-0.5 0.5)))) "0 to 1")
    (assert-error 'value 'morph-quantile
                  (realize (morph-quantile x (morph-sqrt '(-1.0)))) "0 to 1")))

(test "a sample with a NaN, or with nothing, gives NaN"
  (let ((x '((1.0 +nan.0 3.0 4.0 5.0) (1.0 2.0 3.0 4.0 5.0))))
    (assert-equal '(+nan.0 3.0) (morph->list (morph-median x #:axis 1)))
    (assert-equal '((+nan.0 1.0) (+nan.0 2.0))
                  (morph->list (morph-quantile x '(0 0.25) #:axis 1))))
  (assert-equal '(+nan.0 +nan.0)
                (morph->list (morph-median (morph-zeros '(2 0)) #:axis 1))))

(test "infinite and huge neighbours give no NaN or overflow"
  (assert-equal '(1.0 +inf.0 +inf.0 +inf.0)
                (morph->list (morph-quantile '(1 +inf.0) '(0 0.2 0.7 1))))
  (assert-equal 0.0 (morph->list (morph-quantile '(-1e308 1e308) 0.5)))
  (assert-equal 1e308 (morph->list (morph-median '(1e308 1e308))))
  (assert-equal 127.0 (morph->list (morph-median (s8vector 127 127)))))

(test "the median passes over zeros of either sign as equals"
  (assert-equal -0.0 (morph->list (morph-median '(0.0 -0.0 0.0 -1.0 1.0)))))

(test "results have NumPy's dtypes"
  (define (ones dtype) (morph-ones '(2) #:dtype dtype))
  (assert-equal '(f64 f64 f16 f32 c32)
                (map (lambda (dtype) (morph-dtype (morph-median (ones dtype))))
                     '(bool u8 f16 f32 c32)))
  (assert-equal '(f32 f32 f64)
                (map (lambda (q) (morph-dtype (morph-quantile (ones 'f32) q)))
                     (list 0.5 (f32vector 0.5) '(0.5))))
  (assert-equal 1.5+1.0i (morph->list (morph-median '(2+2i 0 1 3)))))

(test "bad probabilities, axes and dtypes are errors of the user's call"
  (assert-error 'value 'morph-quantile (morph-quantile '(1 2) 50) "percentage")
  (assert-error 'value 'morph-quantile (morph-quantile '(1 2) '(0.5 +nan.0)))
  (assert-error 'value 'morph-quantile (morph-quantile '(1 2) -0.1) "-0.1")
  (assert-error 'value 'morph-quantile (morph-quantile '(1 2) #t))
  (assert-error 'dtype 'morph-quantile (morph-quantile '(1+2i) 0.5) "c64")
  (assert-error 'shape 'morph-median (morph-median '(1 2) #:axis '(0 0))))
