;;; Encoding blocks of f32.  The inline schemes follow GGML's reference
;;; quantizers rounding for rounding, and so give the same bytes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops quantized encode)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph graph quantized)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives check)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives quantized decode)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (encodable?
            encode-blocks))

;;; Every array here is a matrix with a row for each block.

(define (per-block reducer x)
  (restore-axes (make-reduce reducer x '(1)) '(1)))

(define (size x) (elementwise 'abs x))

(define (first-extreme reducer keys x)
  "Return the element of X where REDUCER, argmax or argmin, finds one of KEYS."
  (per-block 'max (where (same (make-iota (extent-of x 1))
                               (per-block reducer keys))
                         x -inf.0)))

(define (inverse d)
  ;; Where this would overflow, D is zero as an f16.
  (let ((inverse (divide 1 d)))
    (where (elementwise 'isfinite inverse) inverse 0)))

(define (count-below x thresholds)
  "Return how many of the list THRESHOLDS each element of X is above, in u8."
  (reduce add #f (map (lambda (threshold) (cast (less threshold x) 'u8))
                      thresholds)))

(define (midpoints levels)
  (map (lambda (a b) (/ (+ a b) 2.0)) levels (cdr levels)))

;;; Fields, in u8

(define (columns x start count step)
  (make-view x (vector (extent-of x 0) count) `(((0 . 1)) ((1 . ,step)))
             (list 0 start)))

(define (shift-left x count) (elementwise 'shift-left x count))
(define (shift-right x count) (elementwise 'shift-right x count))

(define (half x)
  (cast (shift-right (bitcast (cast x 'f16) 'u16)
                     (cast (multiply (make-iota 2) 8) 'u16))
        'u8))

(define (nibbles codes)
  (add (elementwise 'and (columns codes 0 16 1) 15)
       (shift-left (columns codes 16 16 1) 4)))

(define (fifth-bits codes)
  (reduce add #f (map (lambda (bit)
                        (shift-left (shift-right (columns codes bit 4 8) 4)
                                    bit))
                      (iota 8))))

(define (code-fields scaled levels)
  (let ((codes (cast (elementwise 'minimum scaled (1- levels)) 'u8)))
    (if (= levels 32)
        (list (fifth-bits codes) (nibbles codes))
        (list (nibbles codes)))))

(define (side-by-side fields)
  (make-concatenation fields 1))

;;; Schemes.  Each returns the bytes, and an array that is finite where the
;;; block's scale is in range.

(define (symmetric x levels)
  ;; Adding zero turns -0 into 0.
  (let ((d (divide (add (first-extreme 'argmax (size x) x) 0) (/ levels -2))))
    (values (side-by-side
             (cons (half d)
                   (code-fields (add (multiply x (inverse d))
                                     (/ (1+ levels) 2.0))
                                levels)))
            (cast d 'f16))))

(define (affine x levels)
  (let* ((least (first-extreme 'argmin x x))
         (d (divide (size (subtract (per-block 'max x) least)) (1- levels))))
    (values (side-by-side
             (cons* (half d) (half least)
                    (code-fields (add (multiply (subtract x least) (inverse d))
                                      0.5)
                                 levels)))
            (cast (elementwise 'maximum d (size least)) 'f16))))

(define (round-away x)
  ;; The f32 below 0.5, so that no sum rounds up to the next integer wrongly.
  (elementwise 'truncate (add x (elementwise 'copysign 0.49999997 x))))

(define (q8-0 x)
  (let ((d (divide (per-block 'max (size x)) 127)))
    (values (side-by-side
             (list (half d)
                   (bitcast (cast (round-away (multiply x (inverse d))) 's8)
                            'u8)))
            (cast d 'f16))))

(define (mxfp4 x)
  ;; GGML's logarithm is rounded to f32 before its floor is taken.
  (let* ((greatest (per-block 'max (size x)))
         (power (cast (elementwise 'log2 (cast greatest 'f64)) 'f32))
         (exponent (cast (elementwise 'maximum
                                      (add (elementwise 'floor power) 125) 0)
                         's32))
         (d (mxfp4-scale exponent))
         (code (count-below (divide (size x) d) (midpoints mxfp4-sizes))))
    (values (side-by-side
             (list (cast exponent 'u8)
                   (nibbles (where (elementwise 'and (less x 0) (less 0 code))
                                   (add code 8) code))))
            (elementwise 'maximum greatest (multiply d (last mxfp4-sizes))))))

(define (nf4 x)
  (let* ((scale (per-block 'max (size x)))
         (codes (count-below (divide x (where (less 0 scale) scale 1))
                             (midpoints nf4-levels)))
         (pairs (/ (extent-of x 1) 2)))
    (values (add (shift-left (columns codes 0 pairs 2) 4)
                 (columns codes 1 pairs 2))
            scale)))

(define encoders
  `((q4_0 . ,(lambda (x) (symmetric x 16)))
    (q4_1 . ,(lambda (x) (affine x 16)))
    (q5_0 . ,(lambda (x) (symmetric x 32)))
    (q5_1 . ,(lambda (x) (affine x 32)))
    (q8_0 . ,q8-0)
    (mxfp4 . ,mxfp4)
    (nf4 . ,nf4)))

(define (encodable? scheme)
  (and (assq scheme encoders) #t))

(define (encode-blocks x scheme)
  "Return the list of the parts that encode the f32 matrix X, which is not empty
and has a block in each row.  A NaN or an infinity reaches its block's scale."
  (define-values (bytes scale) ((assq-ref encoders scheme) x))
  (define (checked part)
    (make-check part (make-reduce 'min (elementwise 'isfinite scale) '(0 1))
                'value
                (simple-format #f "an element is NaN, infinite, or too large \
for the scale of a ~a block" scheme)))
  (map checked (if (separate-scale? scheme) (list bytes scale) (list bytes))))
