;;; Convolutions of vectors, recursive filters, and Butterworth's design.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 receive)
             (morph)
             (srfi srfi-1)
             (support gpu)
             (support harness)
             (support witness))

(define (noise seed . shape)
  (realize (morph-normal shape #:key (morph-key seed))))

(define (text template . arguments)
  (apply simple-format #f template arguments))

(define (start x count) (morph-index x (slice 0 count)))

(define x (noise 1 3000))
(define v (noise 2 300))
(define z (morph-complex (start x 40) (start v 40)))
(define arrays `((x . ,x) (v . ,v) (z . ,z)))

;;; Convolution

(define (in-each-mode a v python)
  (append-map (lambda (mode)
                (list (agrees (morph-convolve a v #:mode mode)
                              (text "np.convolve(~a, '~a')" python mode))
                      (agrees (morph-correlate a v #:mode mode)
                              (text "np.correlate(~a, '~a')" python mode))))
              '(full same valid)))

(test "convolutions and correlations are NumPy's, whichever is the longer"
  (assert-agreements
   "" arrays
   (append
    (append-map (lambda (n m)
                  (in-each-mode (start x n) (start v m)
                                (text "x[:~a], v[:~a]" n m)))
                '(1 7 7 3 4 6 3000) '(1 3 4 7 7 6 300))
    (append-map (lambda (taps python)
                  (in-each-mode (morph-tile x '(2)) taps
                                (text "np.tile(x, 2), ~a" python)))
                (list 2 (start v 2) (start v 5) (start z 3) '(1 2 +nan.0 3))
                '("[2]" "v[:2]" "v[:5]" "z[:3]" "[1, 2, np.nan, 3]"))
    (in-each-mode z (morph-index z (slice 3 9)) "z, z[3:9]")
    (in-each-mode (start x 4) z "x[:4], z")
    (in-each-mode (morph-cast x 'f32) #f32(1 2)
                  "x.astype('f'), np.float32([1, 2])")
    (in-each-mode (list (1+ (expt 2 60)) 2 3) '(1 -2)
                  "[2**60 + 1, 2, 3], [1, -2]")
    (in-each-mode #u8(200 7 9) #u8(3 1)
                  "np.uint8([200, 7, 9]), np.uint8([3, 1])")
    (in-each-mode '(#t #t #f #f) '(#t #t)
                  "[True, True, False, False], [True] * 2")
    (in-each-mode '(1 2 3 4 5) '(1 2 +nan.0 3)
                  "[1, 2, 3, 4, 5], [1, 2, np.nan, 3]")
    (in-each-mode '(1 -1 0 4) '(1 +inf.0 2) "[1, -1, 0, 4], [1, np.inf, 2]")
    (in-each-mode '(-inf.0 2 +inf.0) x "[-np.inf, 2, np.inf], x")
    (in-each-mode '(1 +nan.0 3 4 +inf.0) '(1 2)
                  "[1, np.nan, 3, 4, np.inf], [1, 2]"))
   #:atol 1e-12))

(test "an infinite tap reaches only the sums that it is in, under jit too"
  (let ((f (morph-jit morph-convolve)))
    (assert-equal '(1. 3. 3. 2.) (morph->list (f #f64(1 1 1) #f64(1 2))))
    (assert-equal '(1. +inf.0 +inf.0 +inf.0)
                  (morph->list (f #f64(1 1 1) #f64(1 +inf.0))))))

(test "the method fft gives the direct sums"
  (for-each (lambda (a v)
              (for-each (lambda (mode)
                          (assert-close
                           (morph->list (morph-correlate a v #:mode mode))
                           (morph->list (morph-correlate a v #:mode mode
                                                         #:method 'fft))
                           #:atol 1e-12))
                        '(full same valid)))
            (list x 2. (start x 6)) (list v 3. z)))

(test "a convolution refuses what is not two vectors, and unknown options"
  (assert-error 'shape 'morph-convolve (morph-convolve '((1)) '(1))
                "morph-vmap")
  (assert-error 'shape 'morph-correlate (morph-correlate '(1) '()) "(0)")
  (assert-error 'value 'morph-convolve (morph-convolve x v #:mode 'all) "valid")
  (assert-error 'dtype 'morph-convolve (morph-convolve 1 2 #:method 'fft)))

;;; Filters

(define (stable-denominator order)
  (morph-concat (list '(2) (morph/ (start v order) (* 2 order)))))

(test "filters and their designs are SciPy's"
  (define cube (morph-reshape x '(10 20 15)))
  (define (designs type cutoff python)
    (map (lambda (order)
           (agrees (morph-butter order cutoff #:type type)
                   (text "butter(~a, ~a, '~a')" order python type)))
         '(1 2 3 4 7)))
  (assert-agreements
   "from scipy.signal import butter, lfilter" arrays
   `(,@(map (lambda (order)
              (agrees (morph-lfilter '(1 2 3) (stable-denominator order) x)
                      (text "lfilter([1, 2, 3], [2, *v[:~a] / ~a], x)"
                            order (* 2 order))))
            '(1 2 3 4 5 6 7 8 9 40))
     ,@(map (lambda (axis)
              (agrees (morph-lfilter '(1 -1) '(1 0.5 0.25) cube #:axis axis)
                      (text "lfilter([1, -1], [1, .5, .25], \
x.reshape(10, 20, 15), ~a)" axis)))
            '(0 1 -1))
     ,(agrees (morph-lfilter v 4 (start x 9)) "lfilter(v, 4, x[:9])")
     ,(agrees (morph-lfilter 1 '(1 -2 0 0 1) '(1 2))
              "lfilter([1], [1., -2, 0, 0, 1], [1, 2])")
     ,(agrees (morph-lfilter '(1 2) '(1 0.5) z) "lfilter([1, 2], [1, .5], z)")
     ,(agrees (morph-lfilter '(+i 2) '(1+i +0.5i 0.1) v)
              "lfilter([1j, 2], [1 + 1j, .5j, .1], v)")
     ,(agrees (morph-lfilter #f32(1) #f32(1 0.5) (morph-cast v 'f32))
              "lfilter(np.float32([1]), np.float32([1, .5]), v.astype('f'))")
     ,(agrees (morph-lfilter '(1) '(1 0.5) '(1 +nan.0 1))
              "lfilter([1], [1, .5], [1, np.nan, 1])")
     ,(agrees (receive (b a) (morph-butter 4 0.2) (morph-lfilter b a x))
              "lfilter(*butter(4, .2), x)")
     ,(agrees (morph-butter 3 50 #:fs 1000) "butter(3, 50, fs=1000)")
     ,@(designs 'low 0.3 ".3") ,@(designs 'high 0.8 ".8")
     ,@(designs 'bandpass '(0.2 0.5) "[.2, .5]")
     ,@(designs 'bandstop '(0.1 0.6) "[.1, .6]"))
   #:atol 1e-13 #:rtol 1e-12))

(test "a low cutoff keeps the digits of a small numerator"
  (receive (b a) (morph-butter 2 1e-5)
    (let ((w (tan (* morph-pi 1e-5 1/2))))
      (assert-close (/ (* w w) (+ 1 (* (sqrt 2) w) (* w w))) (morph-ref b 0)
                    #:rtol 1e-14))))

(test "a long line carries its state from one stretch to the next"
  (let ((ones (morph-ones '(1000000))))
    (for-each (lambda (a)
                (assert-true (morph-equal? (morph-cumsum ones)
                                           (morph-lfilter 1 a ones))))
              '((1 -1) (1 -1 0 0 0 0 0 0 0 0)))))

(test "an empty signal gives an empty result"
  (assert-equal #(2 0) (morph-shape (morph-lfilter 1 '(1 1) '(() ())))))

(define (stable? a)
  "Return true if the exact polynomial A passes Schur and Cohn's test."
  (or (null? (cdr a))
      (let ((k (/ (last a) (first a))))
        (and (< (abs k) 1)
             (stable? (drop-right (map (lambda (x y) (- x (* k y))) a
                                       (reverse a))
                                  1))))))

(test "the highest order that a design allows is stable"
  (for-each
   (lambda (type cutoff least)
     (let next ((order least) (a #f))
       (let ((own (catch 'morph-error
                    (lambda ()
                      (receive (b a) (morph-butter order cutoff #:type type) a))
                    (const #f))))
         (if own
             (next (1+ order) own)
             (assert-true (and a (stable? (map inexact->exact
                                               (morph->list a)))))))))
   '(low low low high high bandpass bandstop)
   '(1e-4 0.01 0.1 0.01 0.95 (0.01 0.02) (0.3 0.32))
   '(3 8 16 8 10 4 7)))

(test "a malformed or unstable design is an error at once"
  (define-syntax-rule (refused text argument ...)
    (assert-error 'value 'morph-butter (morph-butter argument ...) text))
  (refused "order 12 would be unstable" 12 0.01)
  (refused "from 1 up" 0 0.5)
  (refused "limit of 128" 1000000 0.5)
  (refused "to below 1," 2 1)
  (refused "to below 50," 2 60 #:fs 100)
  (refused "above 0" 2 +nan.0)
  (refused "must rise" 2 '(0.5 0.2) #:type 'bandpass)
  (refused "two cutoffs" 2 0.5 #:type 'bandstop)
  (refused "one cutoff" 2 '(0.1 0.2))
  (refused "bandpass" 2 0.5 #:type 'notch)
  (assert-error 'value 'morph-butter
                (realize ((morph-jit (lambda (cutoff)
                                       (receive (b a) (morph-butter 2 cutoff)
                                         b)))
                          1.5))))

(test "a filter needs finite coefficients, and a first one that is not 0"
  (for-each (lambda (b a)
              (assert-error 'value 'morph-lfilter
                            (realize (morph-lfilter b a x))
                            "must be finite"))
            '((1) (0) (+nan.0) (1) (1)) '((0 1) (0) (1) (1 +inf.0) (+inf.0)))
  (assert-error 'shape 'morph-lfilter (morph-lfilter '(1) '() x) "denominator"))

(test "a filter and a sampler run on a GPU, by way of the host"
  (define device (gpu-device 'opencl))
  (for-each (lambda (procedure)
              (let ((result (procedure (morph-place v device))))
                (assert-equal device (morph-placement result))
                (assert-close (morph->list (procedure v))
                              (morph->list result))))
            (list (lambda (v) (morph-lfilter 1 '(1 0.5) v))
                  (lambda (v)
                    (morph-choice '(9) v #:replace? #f
                                  #:key (morph-place (morph-key 1)
                                                     (morph-placement v))))
                  (lambda (v)
                    (morph-poisson '(300) (morph-abs v) #:key (morph-key 1))))))
