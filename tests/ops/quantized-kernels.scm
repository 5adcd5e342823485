;;; Decoding blocks, and products and gathers that read them as they are.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             ((morph primitives quantized decode) #:select (decoded))
             (srfi srfi-1)
             (support harness)
             (support quantized)
             (support variants))

(define (plain q)
  (realize (morph-dequantize q)))

(define (scratch-bytes x)
  (assq-ref (morph-plan-stats x) 'scratch-bytes))

(define (assert-product product q x)
  "Assert that (PRODUCT q x) is within rounding of that of Q's values in f64."
  (let* ((wide (morph-cast (plain q) 'f64))
         (actual (product q x))
         (expected (product wide x))
         (bound (morph* (product (morph-abs wide) (morph-abs x))
                        (if (eq? (morph-dtype x) 'f64) 1e-14 1e-6))))
    (assert-equal (morph-shape expected) (morph-shape actual))
    (assert-equal (morph-dtype (product (plain q) x)) (morph-dtype actual))
    (assert-true (morph-all? (morph<= (morph-abs (morph- actual expected))
                                      bound)))))

(define (along-blocks q x) (morph-matmul x (morph-transpose q)))
(define (across-blocks q x) (morph-matmul x q))

(for-each
 (lambda (scheme)
   (test (format #f "any bytes of ~a decode as its layout says, in the kernel \
and in its composed form" scheme)
     (let* ((q (random-blocks scheme '(5 768) #:any-scale? #t))
            (expected (f32-bits (reference-values q))))
       (assert-equal expected (f32-bits (plain q)))
       (assert-equal expected
                     (f32-bits (decoded (filter identity
                                                (list (morph-quant-bytes q)
                                                      (morph-quant-scale q)))
                                        scheme
                                        (case scheme
                                          ((q2_k q3_k q4_k q5_k q6_k iq4_xs)
                                           256)
                                          ((nf4) 64)
                                          (else 32)))))))

   (test (format #f "~a multiplies one vector, a few and many, along its \
blocks and across them" scheme)
     (let ((q (random-blocks scheme '(263 1280))))
       (for-each (lambda (rows)
                   (assert-product along-blocks q
                                   (random-values (list rows 1280)))
                   (assert-product across-blocks q
                                   (random-values (list rows 263))))
                 '(1 3 9 37))))

   (test (format #f "~a multiplies any bytes of q8_0" scheme)
     (let ((q (random-blocks scheme '(55 1280))))
       (for-each (lambda (rows)
                   (assert-product along-blocks q
                                   (random-blocks 'q8_0 (list rows 1280))))
                 '(2 37)))))
 all-schemes)

(test "every scale of mxfp4 decodes"
  (let* ((bytes (morph-concat
                 (list (morph-reshape (morph-iota 256 #:dtype 'u8) '(256 1))
                       (morph-broadcast-to (morph* (morph-iota 16 #:dtype 'u8)
                                                   17)
                                           '(256 16)))
                 #:axis 1))
         (q (make-quantized bytes 'mxfp4 '(256 32))))
    (assert-equal (f32-bits (reference-values q)) (f32-bits (plain q)))))

(test "nf4 takes blocks of any even size"
  (for-each (lambda (block-size)
              (let ((q (random-blocks 'nf4 '(6 1920) #:block-size block-size)))
                (assert-equal (f32-bits (reference-values q))
                              (f32-bits (plain q)))
                (for-each (lambda (rows)
                            (assert-product along-blocks q
                                            (random-values (list rows 1920)))
                            (assert-product across-blocks q
                                            (random-values (list rows 6))))
                          '(1 30))))
            '(2 10 32 96 1920)))

(test "long rows, tall inputs and many small matrices are covered"
  (assert-product along-blocks (random-blocks 'nf4 '(3 19200) #:block-size 96)
                  (random-values '(2 19200)))
  (assert-product along-blocks (random-blocks 'q8_0 '(3 32))
                  (random-values '(2100 32)))
  (assert-product across-blocks (random-blocks 'q4_0 '(700 2 32))
                  (random-values '(700 1 2))))

(test "q8_0 is read as bytes in batches, in tall tiles and on either side"
  (let ((q (random-blocks 'q5_1 '(2 301 96)))
        (x (random-blocks 'q8_0 '(2 270 96))))
    (assert-product (lambda (q x) (morph-einsum "bnk,bmk->bmn" q x)) q x)
    (assert-product (lambda (q x) (morph-einsum "bnk,cmk->bncm" q x)) q x)
    (assert-product (lambda (q x) (morph-einsum "bnk,bmk->nm" q x)) q x)
    (assert-product (lambda (q x) (morph-einsum "bnk,bmk->bmn" q x)) q
                    (morph-index x #t (slice #f #f -3)))
    (assert-product across-blocks (random-blocks 'q4_0 '(96 64)) x)
    (assert-true (< (scratch-bytes (morph-einsum "bnk,bmk->bmn" q x))
                    (morph-size x)))))

(test "a long sum of equal terms stays exact"
  (let ((q (morph-quantize (morph-full (list 1 (expt 2 21)) 127 #:dtype 'f32)
                           'q8_0)))
    (assert-equal (list (* 127.0 (expt 2 21)))
                  (morph->list (morph-matvec q (morph-ones (list (expt 2 21))
                                                           #:dtype 'f32))))))

(test "an infinite row reaches only the results that it is a term of"
  (let* ((block (lambda (high) (append (list 0 high) (make-list 32 1))))
         (q (make-quantized (morph (append (block #x3c) (block #x7c))
                                   #:dtype 'u8)
                            'q8_0 '(2 32))))
    (assert-equal '(32.0 +inf.0)
                  (morph->list (morph-matvec q (morph-ones 32 #:dtype 'f32))))
    (assert-equal (make-list 32 +inf.0)
                  (morph->list (morph-matmul (morph-ones 2 #:dtype 'f32) q)))))

(define contractions
  `(((64 96) (96) ,morph-matvec)
    ((64 96) (96 5) ,morph-matmul)
    ((64 96) (64 5) ,(lambda (q x) (morph-matmul (morph-transpose q) x)))
    ((64 96) (64) ,across-blocks)
    ((64 96) (2 3 96) ,along-blocks)
    ((64 96) (2 96 3) ,morph-matmul)
    ((3 64 96) (3 2 64) ,across-blocks)
    ((3 64 96) (2 64) ,across-blocks)
    ((8192) (8192) ,morph-dot)
    ((4 32 64) (64 2 4)
     ,(lambda (q x) (morph-contract q x #:contracting '((2 0) (0 2)))))
    ((4 32 64) (32 2)
     ,(lambda (q x) (morph-einsum "ijk,jl->kli" q x)))
    ((128 192) (3 64)
     ,(lambda (q x) (along-blocks (morph-slice q '(1 64) '(127 128) '(2 1)) x)))
    ((64 96) (3 96)
     ,(lambda (q x) (along-blocks (morph-index q (slice #f #f -1)) x)))))

(test "any contraction reads the blocks, without room for their values"
  (for-each (lambda (row)
              (for-each
               (lambda (scheme dtype)
                 (let ((q (random-blocks scheme (first row) #:block-size 32))
                       (x (random-values (second row) 2 dtype)))
                   (assert-product (third row) q x)
                   (assert-true (< (scratch-bytes ((third row) q x))
                                   (* 2 (morph-size q))))))
               '(q5_1 nf4) '(f32 f64)))
            contractions))

(test "other dtypes and layouts of either factor give the same product"
  (let ((q (random-blocks 'q4_0 '(8 64))))
    (assert-product along-blocks q (random-values '(3 64) 1 'f16))
    (assert-product along-blocks q (morph-transpose (random-values '(64 3))))
    (assert-product along-blocks q (random-blocks 'q8_0 '(3 64)))
    (assert-product along-blocks q (random-blocks 'q8_0 '(30 64)))
    (assert-product along-blocks q (morph-zeros '(0 64) #:dtype 'f32))
    (assert-product morph-outer q (random-values '(3)))
    (assert-product (lambda (q x) (morph-einsum "ij,ij->j" q x)) q
                    (random-values '(8 64)))
    (let ((x (morph-cast (random-values '(3 64)) 'c32)))
      (assert-true (morph-close? (along-blocks q x)
                                 (along-blocks (plain q) x))))
    (let* ((columns (morph (morph-transpose (morph-quant-bytes q))))
           (strided (make-quantized (morph-transpose columns) 'q4_0 '(8 64))))
      (assert-equal (f32-bits q) (f32-bits strided))
      (assert-product along-blocks strided (random-values '(3 64))))))

(test "no bit of a product depends on the number of threads"
  (let ((q (random-blocks 'q4_0 '(512 2048))))
    (define (products threads)
      (parameterize ((morph-threads threads))
        (map (lambda (product shape)
               (f32-bits (product q (random-values shape))))
             (list along-blocks along-blocks across-blocks across-blocks)
             '((1 2048) (40 2048) (1 512) (40 512)))))
    (define (bytes threads)
      (parameterize ((morph-threads threads))
        (f32-bits (along-blocks q (random-blocks 'q8_0 '(70 2048))))))
    (assert-equal (products 1) (products 3))
    (assert-equal (bytes 1) (bytes 3))))

(test "a gather of rows decodes only those rows"
  (for-each
   (lambda (scheme)
     (let ((q (random-blocks scheme '(50 2 256))))
       (for-each
        (lambda (take)
          (assert-equal (f32-bits (take (plain q))) (f32-bits (take q)))
          (assert-true (< (scratch-bytes (take q)) (* 2 (morph-size q)))))
        (list (lambda (x) (morph-take x '((3 -1) (0 3))))
              (lambda (x) (morph-take x 7))
              (lambda (x) (morph-index x '(4 9) '(1 0)))
              (lambda (x) (morph-take (morph-transpose x) '(5 1 2) #:axis 2))
              (lambda (x) (morph-take x '(3 99) #:out-of-range 'clamp))
              (lambda (x)
                (morph-take x '(3 99) #:out-of-range 'fill #:fill 0))))
       (assert-equal (f32-bits (morph-take (plain q) '(200 3) #:axis 2))
                     (f32-bits (morph-take q '(200 3) #:axis 2)))
       (assert-error 'index 'morph-take (realize (morph-take q '(50))))))
   '(q4_0 q6_k nf4)))

(test-on-other-variants "tests/ops/quantized-kernels.scm" "avx2+vnni")
