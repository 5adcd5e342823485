;;; Matrix products and attention on a GPU, against the CPU.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support gpu)
             (ice-9 regex)
             (morph))

(define (swapped x)
  (morph-swap-axes x -1 -2))

;;; Products

(test "BLAS multiplies transposed and offset factors, before an epilogue"
  (assert-agrees 1e-5
                 (lambda (a b bias)
                   (let ((part (morph-index a (slice 3 #f) (slice 1 #f))))
                     (list (morph-relu (morph+ (morph-matmul part b) bias))
                           (morph-matmul (swapped a) a))))
                 (noise 'f32 170 201) (noise 'f32 200 150) (noise 'f32 150)))

(test "BLAS multiplies batches, and the other dtypes"
  (unless (or (not (pocl? (gpu-device)))
              (equal? (getenv "TEST_CONTRACT") "all"))
    (skip "PoCL takes a minute to build them; set TEST_CONTRACT=all"))
  (assert-agrees 1e-5 (lambda (a b) (morph-matmul a (swapped b)))
                 (noise 'f32 9 70 101) (noise 'f32 9 75 101))
  (for-each (lambda (dtype tolerance)
              (assert-agrees tolerance (lambda (a) (morph-matmul (swapped a) a))
                             (noise dtype 150 171)))
            '(f16 bf16 f64 c32 c64) '(1e-3 1e-2 1e-14 1e-5 1e-14)))

(test "a product ignores what its result's memory held"
  (let ((a (on-device (morph-ones '(170 170) #:dtype 'f32))))
    (do ((i 0 (1+ i))) ((= i 4))
      (realize (morph* a +nan.0)))
    (gc)
    (assert-equal 170.0 (morph->scalar
                         (morph-min (from-device (morph-matmul a a)))))))

(test "our own kernel takes any strides and batches"
  (assert-agrees 1e-5
                 (lambda (a b)
                   (list (morph-matmul a b)
                         (morph-matmul (swapped (morph-reverse b)) (swapped a))
                         (morph-matmul (morph-index a 0 0 (slice 0 3))
                                       (morph-index b 0 #t (slice #f #f 9)))))
                 (noise 'f32 2 1 70 37) (noise 'f32 3 37 67)))

(test "it takes integers, narrow floats and complex numbers"
  (for-each (lambda (a b tolerance)
              (assert-agrees tolerance morph-matmul
                             (noise a 35 19) (noise b 19 40)))
            '(s8 bf16 c64) '(u8 f6e2m3 c64) '(0 1e-2 1e-14)))

(test "a product of no terms is zero"
  (assert-agrees 0 morph-matmul (noise 'f32 3 0) (noise 'f32 0 4)))

(test "a product that is left to a reduction takes no other with it"
  (let* ((a (on-device (noise 'f32 300 300)))
         (row (on-device (noise 'f32 1 300)))
         (plan (with-output-to-string
                 (lambda ()
                   (morph-explain (list (morph-matmul row a)
                                        (morph-matmul a a)))))))
    (assert-equal 1 (length (list-matches "contract" plan)))))

(test "a long inner product keeps its digits"
  (let ((x (on-device (morph-full '(1000000) 0.1 #:dtype 'f32))))
    (assert-close 10000 (morph->scalar (morph-matmul x x)) #:rtol 3e-7)))

(test "a ragged product has empty, long and missing segments"
  (assert-agrees 1e-5
                 (lambda (x weights offsets)
                   (list (morph-ragged-matmul x weights offsets)
                         (morph-ragged-matmul (swapped x) x offsets
                                              #:along 'contracting)))
                 (noise 'f32 200 35) (noise 'f32 5 35 40)
                 (morph '(3 3 10 150 151 190))))

(test "a ragged product's bad offsets are errors"
  (let ((attempt (lambda (offsets)
                   (realize (morph-ragged-matmul
                             (on-device (noise 'f32 200 35))
                             (on-device (noise 'f32 2 35 40))
                             (on-device offsets))))))
    (assert-error 'value 'morph-ragged-matmul (attempt '(0 9 4))
                  "decrease from 9 to 4 at position 2")
    (assert-error 'index 'morph-ragged-matmul (attempt '(-5 9 1000000000000))
                  "offset 0 is -5")))

(test "many small matrices are multiplied"
  (assert-agrees 1e-6 morph-matmul (noise 'f32 9001 7 5) (noise 'f32 9001 5 6)))

(test "a convolution takes strides, padding, dilation and groups"
  (assert-agrees 1e-5
                 (lambda (x w v)
                   (list (morph-relu (morph-conv x w #:stride '(2 1)
                                                 #:padding '((1 2) (3 0))))
                         (morph-conv (swapped x) v #:dilation 2 #:groups 2)
                         (morph-conv (morph-index x #t #t 0)
                                     (morph-index w #t #t 1))))
                 (noise 'f32 3 4 11 13) (noise 'f32 9 4 3 2)
                 (noise 'f32 16 2 2 3)))

(define (with-filter-gradient . options)
  (lambda (x w)
    (define (convolve w) (apply morph-conv x w options))
    (list (convolve w)
          ((morph-grad (lambda (w) (morph-sum (morph-square (convolve w)))))
           w))))

(test "so does the gradient of its filters, which is zero for no image"
  (assert-agrees 1e-5 (with-filter-gradient #:stride '(2 1) #:dilation '(1 2)
                                            #:padding '((1 2) (3 0))
                                            #:groups 2)
                 (noise 'f32 3 4 11 13) (noise 'f32 18 2 3 2))
  (for-each (lambda (images)
              (assert-agrees 1e-13 (with-filter-gradient)
                             (noise 'f64 images 3 9) (noise 'f64 8 3 2)))
            '(5 0)))

(test "the windows of a large batch are stored a part at a time"
  (when (pocl? (gpu-device))
    (skip "PoCL would take too long"))
  (assert-agrees 1e-5 (with-filter-gradient)
                 (noise 'f32 7 32 130 130) (noise 'f32 40 32 3 3)))

;;; Attention

(define (with-gradients attend)
  (lambda (q k v . rest)
    (define (loss q k v)
      (morph-sum (morph-square (apply attend q k v rest))))
    (list (apply attend q k v rest)
          ((morph-grad loss #:argnums '(0 1 2)) q k v))))

(test "attention and its gradients take shared heads and uneven extents"
  (for-each (lambda (queries keys causal?)
              (assert-agrees 1e-5
                             (with-gradients
                              (lambda (q k v)
                                (attention-morphism q k v #:causal? causal?)))
                             (noise 'f32 2 4 queries 19)
                             (noise 'f32 2 2 keys 19)
                             (noise 'f32 2 2 keys 150)))
            '(37 20 45) '(50 45 20) '(#f #t #t)))

(test "keys that no query attends to have a gradient of zero"
  (for-each (lambda (heads queries)
              (assert-agrees 0 (with-gradients attention-morphism)
                             (noise 'f32 heads queries 19)
                             (noise 'f32 1 5 19) (noise 'f32 1 5 150)))
            '(0 2) '(7 0)))

(test "a few queries attend to many keys"
  (for-each (lambda (queries keys)
              (assert-agrees 1e-5 (lambda (q k v)
                                    (attention-morphism q k v #:causal? #t))
                             (noise 'f32 3 queries 19) (noise 'f32 1 keys 19)
                             (noise 'f32 1 keys 150)))
            '(1 4) '(700 3)))

(test "in large blocks too, what is hidden does not spread"
  (let ((heads (if (pocl? (gpu-device)) 2 90))
        (spoil (lambda (x) (morph-put x '(77) +nan.0 #:axis 1))))
    (assert-agrees 1e-5
                   (with-gradients
                    (lambda (q k v mask)
                      (attention-morphism q k v #:mask mask #:causal? #t)))
                   (noise 'f32 heads 101 40) (spoil (noise 'f32 heads 133 40))
                   (spoil (noise 'f32 heads 133 50))
                   (morph!= (morph-iota 133) 77))))

(test "what a mask hides does not spread, and a query may see nothing"
  (let ((spoil (lambda (x) (morph-put x '(2) +nan.0))))
    (assert-agrees 1e-13
                   (with-gradients (lambda (q k v mask)
                                     (attention-morphism q k v #:mask mask)))
                   (noise 'f64 3 4) (spoil (noise 'f64 4 4))
                   (spoil (noise 'f64 4 5))
                   (morph '((0.5 -1 -inf.0 0) (-inf.0 -inf.0 -inf.0 -inf.0)
                            (-inf.0 2 -inf.0 1))))))

(test "attention takes 16-bit floats and a mask of booleans"
  (assert-agrees 2e-3 (lambda (q k mask)
                        (attention-morphism q k k #:mask mask))
                 (noise 'f16 2 20 8) (noise 'f16 1 33 8)
                 (morph> (noise 'f32 33) 0)))
