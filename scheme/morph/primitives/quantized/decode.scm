;;; The layouts of the quantization schemes, as the composed form of decoding.
;;; src/cpu/quantized/layouts.h gives the same values, bit for bit.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives quantized decode)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph data)
  #:use-module (morph graph node)
  #:use-module (morph graph quantized)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives gather)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (nf4-levels
            mxfp4-sizes
            mxfp4-scale
            decoded))

(define nf4-levels
  '(-1.0 -0.6961928009986877 -0.5250730514526367 -0.39491748809814453
    -0.28444138169288635 -0.18477343022823334 -0.09105003625154495 0.0
    0.07958029955625534 0.16093020141124725 0.24611230194568634
    0.33791524171829224 0.44070982933044434 0.5626170039176941
    0.7229568362236023 1.0))

;; Twice the magnitudes of E2M1.  As in GGML, the scale is halved to match, the
;; code of -0 gives +0, and the greatest exponent is no NaN.
(define mxfp4-sizes '(0 1 2 3 4 6 8 12))

(define iq4-levels
  '(-127 -104 -83 -65 -49 -35 -22 -10 1 13 25 38 53 69 89 113))

(define (shift-left x count) (elementwise 'shift-left x count))

(define (mxfp4-scale exponents)
  "Return 2 to the power of the s32 EXPONENTS less 128, in f32."
  (bitcast (where (less exponents 2)
                  (shift-left (add exponents 1) 21)
                  (shift-left (subtract exponents 1) 23))
           'f32))

;;; Fields.  BLOCKS is a matrix with the bytes of a block in each row.  A field
;;; has an axis for the blocks, and then those that an element's position in its
;;; block is split into, each of which it may broadcast along.

(define (field blocks start extents steps)
  "Return in s32 the bytes from START, with STEPS along the axes of EXTENTS."
  (cast (make-view blocks (list->vector (cons (extent-of blocks 0) extents))
                   (cons '((0 . 1))
                         (map (lambda (step)
                                (if (zero? step) '() `((1 . ,step))))
                              steps))
                   (list 0 start))
        's32))

(define (byte blocks start rank)
  (field blocks start (make-list rank 1) (make-list rank 0)))

(define (half blocks start rank)
  (cast (bitcast (cast (add (byte blocks start rank)
                            (shift-left (byte blocks (1+ start) rank) 8))
                       'u16)
                 'f16)
        'f32))

(define (ramp step . extents)
  "Return the multiples of STEP, in an s32 array with EXTENTS."
  (reshape (multiply (cast (make-iota (apply * extents)) 's32) step)
           (list->vector extents)))

(define (bits x from count)
  (elementwise 'and (elementwise 'shift-right x from) (1- (ash 1 count))))

(define (joined low high)
  (add low (shift-left high 4)))

(define (signed x)
  (subtract (elementwise 'xor x 128) 128))

(define (times scale codes)
  (multiply scale (cast codes 'f32)))

(define (look-up levels codes)
  (make-gather (data->morphism levels 'f32) (list codes) (shape-of codes)
               (make-list (rank-of codes) #f) '(0) 'clamp))

;;; Blocks of 32, as (2 2 8)

(define (nibbles blocks start)
  (bits (field blocks start '(1 2 8) '(0 8 1)) (ramp 4 2 1 1) 4))

(define (five-bits blocks start)
  (joined (nibbles blocks (+ start 4))
          (bits (field blocks start '(2 2 1) '(2 1 0)) (ramp 1 8) 1)))

;;; Blocks of 256

(define (k-values blocks codes)
  "Return the values of q4_k or q5_k BLOCKS that have CODES, as (2 2 2 32)."
  (define (scales start) (field blocks (+ 4 start) '(1 2 2 1) '(0 2 1 0)))
  (define (six-bits start shift)
    (where (same (ramp 1 2 1 1 1) 0)
           (bits (scales start) 0 6)
           (joined (bits (scales 8) shift 4) (bits (scales start) 6 2))))
  (subtract (times (times (half blocks 0 4) (six-bits 0 0)) codes)
            (times (half blocks 2 4) (six-bits 4 4))))

(define (k-nibbles blocks start)
  (bits (field blocks start '(2 2 1 32) '(64 32 0 1)) (ramp 4 2 1) 4))

(define (q6-k-values blocks)
  "Return the values of BLOCKS, as (2 2 2 2 16)."
  (times (times (half blocks 208 5)
                (signed (field blocks 192 '(2 2 2 2 1) '(8 4 2 1 0))))
         (subtract (joined (bits (field blocks 0 '(2 1 2 2 16) '(64 0 32 16 1))
                                 (ramp 4 2 1 1 1) 4)
                           (two-bits blocks 128))
                   32)))

(define (two-bits blocks start)
  "Return the codes in the 64 bytes from START, as (2 2 2 2 16)."
  (bits (field blocks start '(2 1 1 2 16) '(32 0 0 16 1)) (ramp 2 2 2 1 1) 2))

(define (q2-k-values blocks)
  (let ((scales (field blocks 0 '(2 2 2 2 1) '(8 4 2 1 0))))
    (subtract (times (times (half blocks 80 5) (bits scales 0 4))
                     (two-bits blocks 16))
              (times (half blocks 82 5) (bits scales 4 4)))))

(define (q3-k-values blocks)
  (let ((scales (joined (bits (field blocks 96 '(1 2 2 2 1) '(0 4 2 1 0))
                              (ramp 4 2 1 1 1 1) 4)
                        (bits (field blocks 104 '(1 1 2 2 1) '(0 0 2 1 0))
                              (ramp 2 2 2 1 1 1) 2)))
        (third-bits (bits (field blocks 0 '(1 1 1 2 16) '(0 0 0 16 1))
                          (ramp 1 2 2 2 1 1) 1)))
    (times (times (half blocks 108 5) (subtract scales 32))
           (subtract (add (two-bits blocks 32) (shift-left third-bits 2)) 4))))

(define (iq4-xs-values blocks)
  "Return the values of BLOCKS, as (2 2 2 2 16)."
  (let ((scales (joined (bits (field blocks 4 '(2 2 1 1 1) '(2 1 0 0 0))
                              (ramp 4 2 1 1) 4)
                        (bits (field blocks 2 '(2 1 1 1 1) '(1 0 0 0 0))
                              (ramp 2 2 2 1 1) 2))))
    (multiply (times (half blocks 0 5) (subtract scales 32))
              (look-up iq4-levels
                       (bits (field blocks 8 '(2 2 2 1 16) '(64 32 16 0 1))
                             (ramp 4 2 1) 4)))))

(define (block-values scheme blocks scale)
  (define (d) (half blocks 0 3))
  (case scheme
    ((q4_0) (times (d) (subtract (nibbles blocks 2) 8)))
    ((q4_1) (add (times (d) (nibbles blocks 4)) (half blocks 2 3)))
    ((q5_0) (times (d) (subtract (five-bits blocks 2) 16)))
    ((q5_1) (add (times (d) (five-bits blocks 4)) (half blocks 2 3)))
    ((q8_0) (times (half blocks 0 1) (signed (field blocks 2 '(32) '(1)))))
    ((mxfp4) (multiply (mxfp4-scale (byte blocks 0 3))
                       (look-up (append mxfp4-sizes (map - mxfp4-sizes))
                                (nibbles blocks 1))))
    ((q4_k) (k-values blocks (k-nibbles blocks 16)))
    ((q5_k) (k-values blocks
                      (joined (k-nibbles blocks 48)
                              (bits (field blocks 16 '(1 1 1 32) '(0 0 0 1))
                                    (ramp 1 2 2 2 1) 1))))
    ((q6_k) (q6-k-values blocks))
    ((q2_k) (q2-k-values blocks))
    ((q3_k) (q3-k-values blocks))
    ((iq4_nl) (multiply (d) (look-up iq4-levels (nibbles blocks 2))))
    ((iq4_xs) (iq4-xs-values blocks))
    ((nf4) (multiply (reshape scale (vector (size-of scale) 1 1))
                     (look-up nf4-levels
                              (bits (field blocks 0 `(,(extent-of blocks 1) 1)
                                           '(1 0))
                                    (subtract 4 (ramp 4 2)) 4))))))

(define (decoded parts scheme block-size)
  "Return the values that the list PARTS encode, by elementwise operations."
  (let* ((bytes (car parts))
         (width (scheme-block-bytes scheme block-size))
         (extents (vector->list (shape-of bytes)))
         (shape (with-last (drop-right extents 1)
                           (* block-size (/ (last extents) width)))))
    (if (zero? (size-of bytes))
        (zeros 'f32 shape)
        (reshape (block-values scheme
                               (reshape bytes
                                        (vector (/ (size-of bytes) width)
                                                width))
                               (and (separate-scale? scheme) (cadr parts)))
                 shape))))
