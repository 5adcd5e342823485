;;; morph-resize, against Pillow and against mathematics.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support files)
             (support harness)
             (support python)
             (ice-9 match)
             (morph)
             (srfi srfi-1))

(define methods '(nearest linear cubic))

(define (distance x y)
  (morph->scalar (morph-max (morph-abs (morph- (morph-cast x 'c64) y)))))

(define (noise seed . shape)
  (realize (morph-normal shape #:key (morph-key seed) #:dtype 'f64)))

(test-in-folder "floats and bytes agree with Pillow, growing and shrinking"
  (run-python
   "import numpy as np; from PIL import Image"
   "rng, arrays = np.random.default_rng(0), {}"
   "pairs = [((1, 1), (3, 2)), ((10, 20), (3, 6)), ((7, 9), (16, 31)),"
   "         ((40, 6), (9, 15)), ((300, 12), (2, 12)), ((14, 2), (49, 1)),"
   "         ((270, 250), (37, 301)), ((20, 31), (333, 200))]"
   "for i, (old, new) in enumerate(pairs):"
   "  for x in (rng.random(old, 'f4'),"
   "            rng.integers(256, size=(*old, 3), dtype='u1')):"
   "    arrays[f'{i}{x.dtype}'] = x"
   "    for name, method in ('nearest', 0), ('linear', 2), ('cubic', 3):"
   "      y = Image.fromarray(x).resize(new[::-1], method)"
   "      arrays[f'{i}{x.dtype}{name}'] = np.asarray(y)"
   "np.savez('all', **arrays)")
  (let next ((arrays (map cdr (morph-load "all.npz"))) (count 0))
    (match arrays
      (() (assert-equal 16 count))
      ((x nearest linear cubic . rest)
       (for-each
        (lambda (method expected)
          (let ((y (morph-resize x (morph-shape expected) #:method method)))
            (assert-equal (morph-dtype x) (morph-dtype y))
            (assert-close 0 (distance expected y)
                          #:atol (cond ((eq? method 'nearest) 0)
                                       ((eq? (morph-dtype x) 'u8) 1)
                                       (else 1e-6)))))
        methods (list nearest linear cubic))
       (next rest (1+ count))))))

(test "away from the ends, linear keeps a line, and cubic a parabola"
  (define (inner x) (morph->list (morph-index x (slice 8 -8))))
  (let ((old (morph+ (morph-iota 10 #:dtype 'f64) 0.5))
        (new (morph/ (morph+ (morph-iota 37 #:dtype 'f64) 0.5) 3.7)))
    (assert-close (inner new) (inner (morph-resize old 37)) #:atol 1e-13)
    (assert-close (inner (morph* new new))
                  (inner (morph-resize (morph* old old) 37 #:method 'cubic))
                  #:atol 1e-13)))

(test "every dtype is kept, and so is a constant, in small and large arrays"
  (for-each (lambda (dtype value)
              (for-each (lambda (method shape)
                          (let ((y (morph-resize
                                    (morph-full shape value #:dtype dtype)
                                    '(2 7) #:method method)))
                            (assert-equal dtype (morph-dtype y))
                            (assert-close 0 (distance y value) #:atol 1e-6)))
                        (cons 'cubic methods)
                        '((300 300) (5 3) (5 3) (5 3))))
            '(u8 s8 u16 s32 f16 bf16 c32)
            '(255 -128 65535 -2000000001 1.5 1.5 1+2i)))

(test "a large array's gradient is the adjoint, and a batch is its examples"
  (let* ((resize (lambda (x) (morph-resize x '(41 310) #:method 'cubic)))
         (x (noise 1 2 280 250))
         (v (noise 2 2 41 310))
         (pairing (lambda (x) (morph-sum (morph* v (resize x))))))
    (assert-close (morph->scalar (pairing x))
                  (morph->scalar
                   (morph-sum (morph* x ((morph-grad pairing) (morph- x)))))
                  #:rtol 1e-10)
    (assert-close 0 (distance (morph-stack (map resize (morph-unstack x)))
                              ((morph-jit (morph-vmap resize)) x))
                  #:atol 1e-13)))

(test "integers that overshoot are clipped"
  (let ((y (morph->list (morph-resize #u8(0 0 255 255) 16 #:method 'cubic))))
    (assert-equal y (sort y <))))

(test "a NaN reaches only the outputs that it has weight in"
  (assert-equal '(#f #f #f #t #t #t #t #f #f #f)
                (morph->list (morph-isnan (morph-resize '(1 1 +nan.0 1 1) 10))))
  (assert-equal '(#t #t #t #t #f #f #f #f #f)
                (morph->list (morph-isnan (morph-resize '(+nan.0 1 1) 9))))
  ;; Doubling gives an input weight in four outputs along each axis.
  (let ((y (morph-resize (morph-set (morph-ones '(300 300)) +inf.0 99 99)
                         '(600 600))))
    (assert-equal (list 16 (- (* 600 600) 16))
                  (map (lambda (value)
                         (morph->scalar (morph-sum (morph= y value))))
                       '(+inf.0 1)))))

(test "leading axes, and those with #f, are kept; any may become empty"
  (let ((x (morph-ones '(2 3 4 5))))
    (assert-equal #(2 6 4 1) (morph-shape (morph-resize x '(6 #f 1))))
    (assert-equal #(2 3 0 9) (morph-shape (morph-resize x '(0 9))))
    (assert-equal #(0 9) (morph-shape (morph-resize (morph-ones '(0 2)) 9)))))

(test "an axis that is kept may have a length that a loop computes"
  (let ((x (morph-reshape (morph-iota 6 #:dtype 'f64) '(3 2))))
    ;; Each row gives its mean: 0.5, 2.5 and 4.5.
    (assert-close (+ 0 0.5 3 7.5)
                  (morph->scalar
                   (morph-for 0 4
                              (lambda (i total)
                                (morph+ total
                                        (morph-sum
                                         (morph-resize
                                          (morph-index x (slice 0 i)) 1))))
                              0.0)))))

(test "a sharded array gives what a whole one does"
  (let ((x (noise 1 2 200 200))
        (mesh (make-mesh (make-list 2 (morph-device 'cpu)) '(2) '(x))))
    (for-each (lambda (method axes)
                (define (resize x) (morph-resize x '(50 77) #:method method))
                (assert-close
                 0 (distance (resize x)
                             (morph-place
                              (resize (morph-place x (sharded mesh axes)))
                              (morph-device 'cpu)))
                 #:atol 1e-13))
              methods '((x #f #f) (x #f #f) (#f x #f)))))

(test "bad arguments are errors"
  (assert-error 'shape 'morph-resize (morph-resize '(1) '(2 2)) "2 extents")
  (assert-error 'shape 'morph-resize (morph-resize '() 2) "empty")
  (assert-error 'value 'morph-resize (morph-resize '(1) -1) "from 0")
  (assert-error 'value 'morph-resize (morph-resize '(1) 2 #:method 'bilinear)
                "cubic")
  (assert-error 'dtype 'morph-resize (morph-resize '(#t) 2) "nearest"))
