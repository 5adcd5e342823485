;;; Making quantized arrays, and using them as their values.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (rnrs bytevectors)
             (srfi srfi-1)
             (support files)
             (support harness)
             (support python)
             (support quantized))

(define ggml-encoded '(q4_0 q4_1 q5_0 q5_1 q8_0 mxfp4))

(define (bytes q)
  (morph->srfi-4 (morph-quant-bytes q)))

(define (assert-same expected actual)
  (assert-equal (f32-bits expected) (f32-bits actual)))

;;; Against GGML

(define (generated name)
  (morph-load (shared-data (format #f "weights/quants-generated/~a" name))))

(define (ggml-tensor scheme)
  (assoc-ref (generated "quants.gguf") (symbol->string scheme)))

(test "GGML's own blocks decode to GGML's values, bit for bit"
  (for-each (lambda (scheme)
              (assert-equal scheme (morph-quant-scheme (ggml-tensor scheme)))
              (assert-same (generated (format #f "~a.npy" scheme))
                           (ggml-tensor scheme)))
            (cons* 'q4_k 'q5_k 'q6_k ggml-encoded)))

(test "quantizing gives the bytes that GGML gave"
  (for-each (lambda (scheme)
              (assert-equal (bytes (ggml-tensor scheme))
                            (bytes (morph-quantize (generated "f32.npy")
                                                   scheme))))
            ggml-encoded))

(define (awkward-blocks)
  "Return rows of 32 with ties, zeros, powers of two and many magnitudes."
  (let ((normal (random-values '(64 32)))
        (magnitudes (morph-pow 2.0 (morph-reshape (morph- (morph-iota 64) 50)
                                                  '(64 1)))))
    (morph-concat
     (map (lambda (x) (morph-cast x 'f32))
          (list (morph* normal magnitudes)
                (morph* (morph-round (morph* normal 4)) 0.25)
                (morph* (morph-sign normal) magnitudes)
                (morph* (morph-sign normal) magnitudes (- 1 (expt 2.0 -24)))
                (morph-abs normal)
                (morph-zeros '(1 32))
                (list (cons 127 (iota 31 -15.5))
                      (cons 127 (make-list 31 0.49999997))
                      (cons 6 (iota 31 -3.75 0.25))))))))

(test "quantizing agrees with Python's gguf on awkward blocks"
  (in-scratch-folder
    (let ((x (awkward-blocks)))
      (morph-save "x.npy" x)
      (run-python "import numpy as np, gguf"
                  "x = np.load('x.npy')"
                  "for name in 'Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 MXFP4'.split():"
                  "    kind = gguf.GGMLQuantizationType[name]"
                  "    np.save(name.lower(), gguf.quantize(x, kind))")
      (for-each (lambda (scheme)
                  (assert-equal
                   (list scheme '() '())
                   (cons scheme
                         (map morph->list
                              (morph-nonzero
                               (morph!= (morph-load (format #f "~a.npy" scheme))
                                        (morph-quant-bytes
                                         (morph-quantize x scheme))))))))
                ggml-encoded))))

;;; Quantizing

(test "nf4 takes the nearest level, the first element in the high nibble"
  (let ((q (morph-quantize '(-4 4 0 0.2 0 0 0 0 1 2 -1.1 -0.1) 'nf4
                           #:block-size 4)))
    (assert-equal #u8(#x0f #x78 #x77 #x77 #xcf #x26) (bytes q))
    (assert-equal '(4.0 0.0 2.0) (morph->list (morph-quant-scale q))))
  (let* ((x (random-values '(3 128)))
         (q (morph-quantize x 'nf4))
         (levels (make-quantized #vu8(#x01 #x23 #x45 #x67 #x89 #xab #xcd #xef)
                                 'nf4 '(16) #:scale '(1) #:block-size 16))
         (blocks (lambda (x) (morph-reshape x '(3 2 64 1))))
         (choices (morph* (morph-reshape (morph-quant-scale q) '(3 2 1 1))
                          levels)))
    (assert-same (morph-min (morph-abs (morph- (blocks x) choices)) #:axis -1
                            #:keepdims? #t)
                 (blocks (morph-abs (morph- x q))))))

(test "blocks of zeros, and of values below any scale, decode to zeros"
  (for-each (lambda (scheme)
              (for-each (lambda (value)
                          (assert-false
                           (morph-any? (morph-quantize
                                        (morph-full 64 value #:dtype 'f32)
                                        scheme))))
                        '(0.0 -0.0 1e-42)))
            ggml-encoded))

(test "a quantized array is f32, and takes the bytes of its blocks"
  (let ((q (morph-quantize (morph-ones '(3 128)) 'q4_0))
        (n (morph-quantize (morph-ones '(3 128)) 'nf4)))
    (assert-equal '(f32 #(3 128) q4_0 216 #(3 72) #f #t)
                  (list (morph-dtype q) (morph-shape q) (morph-quant-scheme q)
                        (morph-nbytes q) (morph-shape (morph-quant-bytes q))
                        (morph-quant-scale q) (concrete-array? (realize q))))
    (assert-equal '(216 #(3 2))
                  (list (morph-nbytes n) (morph-shape (morph-quant-scale n))))
    (assert-false (morph-quant-scheme (morph-dequantize q)))
    (assert-equal 'f16 (morph-dtype (morph-dequantize q #:dtype 'f16)))
    (assert-equal '(1.0 2.0) (morph->list (morph-dequantize '(1 2))))))

(test "empty arrays are quantized too"
  (for-each (lambda (shape)
              (let ((q (morph-quantize (morph-zeros shape) 'nf4)))
                (assert-equal (morph->list (morph-zeros shape)) (morph->list q))
                (assert-equal 0 (morph-nbytes q))))
            '((0 64) (2 0))))

(test "make-quantized shares its bytes and its scale"
  (let* ((storage (make-bytevector 32 #xff))
         (scale (f32vector 2))
         (q (make-quantized storage 'nf4 '(64) #:scale scale)))
    (assert-equal 2.0 (morph-ref q 0))
    (bytevector-u8-set! storage 0 #x0f)
    (f32vector-set! scale 0 3)
    (assert-equal '(-3.0 3.0) (take (morph->list q) 2))))

(test "what cannot be quantized is refused"
  (let ((x (morph-ones '(2 64))))
    (assert-error 'value 'morph-quantize (morph-quantize x 'q3) "q4_0")
    (assert-error 'unsupported 'morph-quantize
                  (morph-quantize (morph-ones 256) 'q4_k))
    (assert-error 'value 'morph-quantize
                  (morph-quantize x 'q8_0 #:block-size 64) "32")
    (for-each (lambda (size)
                (assert-error 'value 'morph-quantize
                              (morph-quantize x 'nf4 #:block-size size)))
              '(0 -2 3 64.0 big))
    (assert-error 'shape 'morph-quantize (morph-quantize (morph-ones 33) 'q8_0)
                  "whole number")
    (assert-error 'shape 'morph-quantize (morph-quantize 1 'q8_0))
    (assert-error 'dtype 'morph-quantize
                  (morph-quantize (morph-cast x 'c32) 'q8_0))))

(test "a value that no block can hold is refused"
  (define (refused scheme value)
    (assert-error 'value 'morph-quantize
                  (morph-quantize (append (iota 40) (list value) (iota 23))
                                  scheme)
                  "NaN"))
  (for-each (lambda (scheme)
              (for-each (lambda (value) (refused scheme value))
                        '(+nan.0 +inf.0 -inf.0 1e300)))
            (cons 'nf4 ggml-encoded))
  (for-each (lambda (scheme) (refused scheme 1e7)) (delete 'mxfp4 ggml-encoded))
  (refused 'q4_1 -7e4))

(test "parts that do not agree are refused"
  (let ((storage (make-bytevector 32 0)))
    (assert-error 'shape 'make-quantized (make-quantized storage 'q8_0 '(32))
                  "34 bytes")
    (assert-error 'shape 'make-quantized (make-quantized storage 'q8_0 '(2 16)))
    (assert-error 'value 'make-quantized (make-quantized storage 'nf4 '(64))
                  "#:scale")
    (assert-error 'shape 'make-quantized
                  (make-quantized storage 'nf4 '(64) #:scale '(1 2)) "1 scales")
    (assert-error 'value 'make-quantized
                  (make-quantized (make-bytevector 34 0) 'q8_0 '(32) #:scale 1))
    (assert-error 'dtype 'make-quantized
                  (make-quantized (make-f32vector 34 0) 'q8_0 '(32)))
    (assert-error 'value 'morph-quant-bytes (morph-quant-bytes '(1 2)))
    (assert-error 'value 'morph-quant-scale (morph-quant-scale '(1 2)))))

;;; As its values

(define (for-both-kinds procedure)
  "Call (PROCEDURE q values) with an inline scale, and with a separate one."
  (for-each (lambda (scheme)
              (let ((q (random-blocks scheme '(3 4 128))))
                (procedure q (reference-values q))))
            '(q5_0 nf4)))

(test "views of whole blocks are quantized"
  (for-both-kinds
   (lambda (q x)
     (for-each (lambda (view)
                 (assert-equal (morph-quant-scheme q)
                               (morph-quant-scheme (view q)))
                 (assert-same (view x) (view q)))
               (list (lambda (x) (morph-index x 1))
                     (lambda (x)
                       (morph-index x (slice #f #f -1) 2 (slice 64 128)))
                     (lambda (x) (morph-swap-axes x 0 1))
                     (lambda (x) (morph-transpose (morph-transpose x)))
                     (lambda (x) (morph-reshape x '(24 64)))
                     (lambda (x) (morph-reshape (morph-swap-axes x 0 1) '(-1)))
                     (lambda (x) (morph-broadcast-to x '(2 3 4 128))))))))

(test "other views have the right values"
  (for-both-kinds
   (lambda (q x)
     (for-each (lambda (view)
                 (assert-false (morph-quant-scheme (view q)))
                 (assert-same (view x) (view q)))
               (list morph-transpose
                     (lambda (x) (morph-index x 1 2 77))
                     (lambda (x) (morph-index x #t #t (slice 70 3 -3)))
                     (lambda (x) (morph-index x #t 1 (slice 65 65)))
                     (lambda (x)
                       (morph-index (morph-transpose x) (slice 60 70) 1))
                     (lambda (x) (morph-diagonal x #:axes '(1 2) #:offset 62))
                     (lambda (x) (morph-reshape x '(96 16)))
                     (lambda (x) (morph-reshape (morph-transpose x) '(2 64 12)))
                     (lambda (x)
                       (morph-reshape (morph-transpose x) '(128 12))))))))

(test "it is read, printed and computed with as its values, and stays quantized"
  (for-both-kinds
   (lambda (q x)
     (let ((scheme (morph-quant-scheme q))
           (text (lambda (x) (with-output-to-string (lambda () (display x))))))
       (do ((i 0 (1+ i))) ((= i 2))
         (for-each (lambda (use) (assert-equal (use x) (use q)))
                   (list morph->list morph->srfi-4 morph->array text
                         object->string morph-strides
                         (lambda (x) (morph-ref x 2 -1 100))
                         (lambda (x) (object->string (morph-index x 0 0 0)
                                                     display))
                         (lambda (x) (realize-into! x (make-f32vector 1536)))
                         (lambda (x) (morph->list (morph (list x x))))
                         (lambda (x) (morph->list (morph+ x i)))
                         (lambda (x) (morph->list (morph-sort x)))
                         (lambda (x) (morph->list (morph-max x #:axis 1)))
                         (lambda (x) (morph->list (attention-morphism x x x)))
                         (lambda (x)
                           (in-scratch-folder
                             (morph-save "x.npy" x)
                             (morph-write-csv "x.csv" (morph-index x 0))
                             (map file-text '("x.npy" "x.csv")))))))
       (assert-equal scheme (morph-quant-scheme (realize q)))
       (assert-equal (list scheme)
                     (map morph-quant-scheme (realize (list q))))
       (assert-true (< (morph-nbytes q) (morph-size q)))))))

;;; Transforms

(define (project q x)
  (morph-matmul x (morph-transpose q)))

(define (assert-near expected actual)
  (assert-close (morph->list expected) (morph->list actual)
                #:rtol 1e-5 #:atol 1e-3))

(test "a jitted procedure takes, closes over and returns quantized arrays"
  (let* ((x (random-values '(2 64)))
         (schemes '())
         (jitted (morph-jit (lambda (q x)
                              (set! schemes
                                    (cons (morph-quant-scheme q) schemes))
                              (values (project q x) q))))
         (q (random-blocks 'q4_0 '(64 64))))
    (for-each (lambda (q)
                (call-with-values (lambda () (jitted q x))
                  (lambda (product same)
                    (assert-near (project (morph-dequantize q) x) product)
                    (assert-same q same)
                    (assert-equal (morph-nbytes q) (morph-nbytes same)))))
              (list q (morph-quantize q 'nf4) (morph-dequantize q)
                    (morph-quantize (morph-negate q) 'q4_0)
                    (morph-transpose q)))
    (assert-equal '(#f #f nf4 q4_0) schemes)
    (assert-near (project q x) ((morph-jit (lambda (x) (project q x))) x))
    (assert-equal 'q4_0 (morph-quant-scheme q))
    (assert-equal (bytes (morph-quantize x 'q8_0))
                  (bytes ((morph-jit morph-quantize) x 'q8_0)))))

(test "one recording multiplies a bounded number of rows by the blocks"
  (let* ((q (random-blocks 'q4_0 '(8 64)))
         (x (random-values '(40 64)))
         (n (make-extent 'n #:capacity 40))
         (jitted (morph-jit (lambda (x)
                              (morph-sum (project q (morph-bound x 0 n))
                                         #:axis 0)))))
    (for-each (lambda (rows)
                (assert-near (morph-sum (project (reference-values q)
                                                 (morph-index x (slice 0 rows)))
                                        #:axis 0)
                             (with-extents ((n rows)) (jitted x))))
              '(1 3 40))))

(test "a gradient by the other factor reads the blocks too"
  (let* ((q (random-blocks 'q4_k '(96 256)))
         (x (random-values '(2 256)))
         (slope (lambda (q)
                  ((morph-grad (lambda (x)
                                 (morph-sum (morph-sin (project q x)))))
                   (morph* x 0.001)))))
    (assert-true (< (assq-ref (morph-plan-stats (slope q)) 'scratch-bytes)
                    (morph-size q)))
    (assert-close (morph->list (slope (reference-values q)))
                  (morph->list (slope q)) #:rtol 1e-4 #:atol 0.1)))

(test "gradients by the values and by a separate scale exist; rounding has none"
  (let* ((q (random-blocks 'nf4 '(2 128)))
         (scaled (lambda (scale)
                   (make-quantized (morph-quant-bytes q) 'nf4 '(2 128)
                                   #:scale scale)))
         (ones (morph-ones '(2 2) #:dtype 'f32)))
    (assert-near (morph* q 2)
                 ((morph-grad (lambda (q) (morph-sum (morph* q q)))) q))
    (assert-near (morph-sum (morph-reshape (scaled ones) '(2 2 64)) #:axis 2)
                 ((morph-grad (lambda (scale)
                                (morph-sum (morph-transpose (scaled scale)))))
                  ones))
    (assert-false
     (morph-any? ((morph-grad (lambda (x) (morph-sum (morph-quantize x 'nf4))))
                  (morph q))))))

(test "vmap maps over either factor, and over quantizing"
  (for-both-kinds
   (lambda (q plain)
     (let ((x (random-values '(3 128))))
       (assert-near ((morph-vmap morph-matvec) plain x)
                    ((morph-vmap morph-matvec) q x))
       (assert-near (morph-transpose (project (morph-index plain 0) x))
                    ((morph-vmap (lambda (v) (morph-matvec (morph-index q 0) v))
                                 #:out-axes 1)
                     x))
       (assert-same (morph-quantize x (morph-quant-scheme q))
                    ((morph-vmap (lambda (row)
                                   (morph-quantize row (morph-quant-scheme q))))
                     x)))))
  (let* ((q (random-blocks 'q8_0 '(2 64 128)))
         (product ((morph-vmap morph-matvec) q (random-values '(2 128)))))
    (assert-true (< (assq-ref (morph-plan-stats product) 'scratch-bytes)
                    (morph-size q)))))
