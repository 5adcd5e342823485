;;; Quantized arrays of random blocks, and a plain decoder for them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support quantized)
  #:use-module (morph)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-4)
  #:export (all-schemes
            random-blocks
            random-values
            reference-values
            f32-bits))

;; The elements and bytes of a block, and where its f16 fields are.
(define layouts
  '((q4_0 32 18 0) (q4_1 32 20 0 2) (q5_0 32 22 0) (q5_1 32 24 0 2)
    (q8_0 32 34 0) (mxfp4 32 17) (q4_k 256 144 0 2) (q5_k 256 176 0 2)
    (q6_k 256 210 208) (nf4 64 32) (q2_k 256 84 80 82) (q3_k 256 110 108)
    (iq4_nl 32 18 0) (iq4_xs 256 136 0)))

(define all-schemes (map car layouts))

(define* (random-values shape #:optional (seed 1) (dtype 'f32))
  (realize (morph-cast (morph-normal shape #:key (morph-key seed))
                       dtype)))

(define* (random-blocks scheme shape #:key block-size any-scale?)
  "Return a quantized array of SHAPE with random codes.  Its scales are near 1,
unless ANY-SCALE?."
  (let* ((layout (assq-ref layouts scheme))
         (size (apply * shape))
         (width (second layout))
         (bytes (make-bytevector (/ (* size width) (first layout))))
         (state (seed->random-state size)))
    (do ((i 0 (1+ i))) ((= i (bytevector-length bytes)))
      (bytevector-u8-set! bytes i (random 256 state)))
    (unless any-scale?
      (do ((at 0 (+ at width))) ((>= at (bytevector-length bytes)))
        (when (eq? scheme 'mxfp4)
          (bytevector-u8-set! bytes at (+ 125 (random 4 state))))
        (for-each (lambda (field)
                    (bytevector-u8-set! bytes (+ at field 1)
                                        (+ #x34 (random 8 state)
                                           (* 128 (random 2 state)))))
                  (cddr layout))))
    (make-quantized bytes scheme shape #:block-size block-size
                    #:scale (and (eq? scheme 'nf4)
                                 (random-values
                                  (list (/ size (or block-size 64))))))))

(define nf4-levels
  #(-1.0 -0.6961928009986877 -0.5250730514526367 -0.39491748809814453
    -0.28444138169288635 -0.18477343022823334 -0.09105003625154495 0.0
    0.07958029955625534 0.16093020141124725 0.24611230194568634
    0.33791524171829224 0.44070982933044434 0.5626170039176941
    0.7229568362236023 1.0))

(define iq4-levels
  #(-127 -104 -83 -65 -49 -35 -22 -10 1 13 25 38 53 69 89 113))

(define (half-value bits)
  (let ((exponent (bit-extract bits 10 15))
        (fraction (bit-extract bits 0 10)))
    (* (if (logbit? 15 bits) -1.0 1.0)
       (case exponent
         ((0) (* fraction (expt 2.0 -24)))
         ((31) (if (zero? fraction) +inf.0 +nan.0))
         (else (* (+ 1024 fraction) (expt 2.0 (- exponent 25))))))))

(define (block-element scheme b i)
  "Return element I of the block whose byte K is (B K).  Every product is exact,
so rounding the result to f32 is the only rounding."
  (define (half k) (half-value (+ (b k) (* 256 (b (1+ k))))))
  (define (signed k) (- (logxor (b k) 128) 128))
  (define (field k from count) (bit-extract (b k) from (+ from count)))
  (define (nibble k) (field (+ k (modulo i 16)) (* 4 (quotient i 16)) 4))
  (define (fifth k) (* 16 (field (+ k (quotient i 8)) (modulo i 8) 1)))
  (define (times scale code) (* scale (exact->inexact code)))
  (define j (quotient i 32))
  (define l (modulo i 32))
  (define (k-nibble k)
    (field (+ k (* 32 (quotient j 2)) l) (* 4 (modulo j 2)) 4))
  (define (k-value code)
    (define (six-bits k shift)
      (if (< j 4)
          (field (+ k j) 0 6)
          (+ (field (+ 8 j) shift 4) (* 16 (field (+ k j -4) 6 2)))))
    (- (times (times (half 0) (six-bits 4 0)) code)
       (times (half 2) (six-bits 8 4))))
  (define part (quotient i 16))
  (define (two-bits k)
    (field (+ k (* 32 (quotient j 4)) l) (* 2 (modulo j 4)) 2))
  (case scheme
    ((q2_k) (- (times (times (half 80) (field part 0 4)) (two-bits 16))
               (times (half 82) (field part 4 4))))
    ((q3_k)
     (times (times (half 108)
                   (+ (field (+ 96 (modulo part 8)) (* 4 (quotient part 8)) 4)
                      (* 16 (field (+ 104 (modulo part 4))
                                   (* 2 (quotient part 4)) 2))
                      -32))
            (+ (two-bits 32) (* 4 (field l j 1)) -4)))
    ((iq4_nl) (times (half 0) (vector-ref iq4-levels (nibble 2))))
    ((iq4_xs)
     (times (times (half 0)
                   (+ (field (+ 4 (quotient j 2)) (* 4 (modulo j 2)) 4)
                      (* 16 (field (+ 2 (quotient j 4)) (* 2 (modulo j 4)) 2))
                      -32))
            (vector-ref iq4-levels (field (+ 8 (* 16 j) (modulo i 16))
                                          (* 4 (quotient l 16)) 4))))
    ((q4_0) (times (half 0) (- (nibble 2) 8)))
    ((q4_1) (+ (times (half 0) (nibble 4)) (half 2)))
    ((q5_0) (times (half 0) (+ (nibble 6) (fifth 2) -16)))
    ((q5_1) (+ (times (half 0) (+ (nibble 8) (fifth 4))) (half 2)))
    ((q8_0) (times (half 0) (signed (+ 2 i))))
    ((mxfp4) (times (expt 2.0 (- (b 0) 127))
                    (vector-ref #(0 1/2 1 3/2 2 3 4 6
                                  0 -1/2 -1 -3/2 -2 -3 -4 -6)
                                (nibble 1))))
    ((q4_k) (k-value (k-nibble 16)))
    ((q5_k) (k-value (+ (k-nibble 48) (* 16 (field (+ 16 l) j 1)))))
    ((q6_k)
     (let ((h (quotient j 4)) (g (modulo j 4)))
       (times (times (half 208) (signed (+ 192 (quotient i 16))))
              (+ (field (+ (* 64 h) (* 32 (modulo g 2)) l) (* 4 (quotient g 2))
                        4)
                 (* 16 (field (+ 128 (* 32 h) l) (* 2 g) 2))
                 -32))))))

(define (reference-values q)
  "Return the plain f32 array of what the bytes of Q stand for."
  (let* ((scheme (morph-quant-scheme q))
         (bytes (morph->srfi-4 (morph-quant-bytes q)))
         (scales (and=> (morph-quant-scale q) morph->srfi-4))
         (size (morph-size q))
         (result (make-f32vector size)))
    (define (element n)
      (if scales
          (* (f32vector-ref scales
                            (quotient (* n (f32vector-length scales)) size))
             (vector-ref nf4-levels
                         (logand 15 (ash (u8vector-ref bytes (quotient n 2))
                                         (if (even? n) -4 0)))))
          (let* ((layout (assq-ref layouts scheme))
                 (start (* (second layout) (quotient n (first layout)))))
            (block-element scheme (lambda (k) (u8vector-ref bytes (+ start k)))
                           (modulo n (first layout))))))
    (do ((n 0 (1+ n))) ((= n size))
      (f32vector-set! result n (element n)))
    (make-morphism result (morph-shape q) 'f32)))

(define (f32-bits x)
  "Return the shape of X and the bits of its elements, with all NaNs as one."
  (cons (morph-shape x)
        (morph->srfi-4 (morph-bitcast (morph-where (morph-isnan x) +nan.0 x)
                                      'u32))))
