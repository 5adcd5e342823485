;;; Public procedures: arrays that are stored as blocks of short codes, each
;;; block with a scale.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops quantized)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph borrow)
  #:use-module (morph graph build)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph quantized)
  #:use-module ((morph ops arguments fill) #:select (filled-beside))
  #:use-module ((morph ops conversion) #:select (make-morphism))
  #:use-module ((morph primitives alias) #:select (stop-gradient))
  #:use-module ((morph primitives map) #:select (cast))
  #:use-module ((morph primitives view) #:select (reshape))
  #:use-module (morph run realize)
  #:use-module ((rnrs bytevectors) #:select (bytevector? bytevector-length))
  #:use-module (srfi srfi-1)
  #:autoload (morph ops quantized encode) (encodable? encode-blocks)
  #:autoload (morph primitives quantized) (from-parts)
  #:export (morph-quantize
            morph-dequantize
            morph-quant-scheme
            make-quantized
            morph-quant-bytes
            morph-quant-scale))

(define (check-block-size scheme block-size)
  "Check a user's SCHEME and BLOCK-SIZE, and return the size of its blocks."
  (make-plain! block-size)
  (unless (memq scheme quant-schemes)
    (raise-morph-error 'value "there is no quantization scheme ~a"
                       (brief scheme)
                       #:hint (simple-format #f "the schemes are ~a"
                                             quant-schemes)))
  (let ((usual (scheme-block-size scheme)))
    (cond ((or (not block-size) (eqv? block-size usual)) usual)
          ((not (separate-scale? scheme))
           (raise-morph-error 'value "a ~a block has ~a elements, not ~a"
                              scheme usual (brief block-size)))
          ((and (exact-integer? block-size) (even? block-size)
                (<= 2 block-size (ash 1 56)))
           block-size)
          (else (raise-morph-error
                 'value "the size of an ~a block is a positive even integer, \
not ~a" scheme (brief block-size))))))

(define (part-shapes shape scheme block-size)
  "Return the shapes of the bytes and of a separate scale, for values of SHAPE."
  (let ((extents (vector->list shape)))
    (unless (and (pair? extents) (zero? (remainder (last extents) block-size)))
      (raise-morph-error
       'shape "the last axis of ~a is not a whole number of ~a blocks, of ~a \
elements each" extents scheme block-size
       #:hint "blocks run along the last axis: pad or reshape the array"))
    (map (lambda (width)
           (with-last (drop-right extents 1)
                      (* width (/ (last extents) block-size))))
         (cons (scheme-block-bytes scheme block-size)
               (if (separate-scale? scheme) '(1) '())))))

(define (check-real x what)
  (when (dtype-complex? (dtype-of x))
    (raise-morph-error 'dtype "~a must be real, not ~a" what (dtype-of x)))
  x)

(define-operation (morph-quantize x scheme #:key block-size)
  "Return @var{x} as a quantized array of @var{scheme}, with blocks along the
last axis.  Only @code{nf4} has a choice of @var{block-size}."
  (let* ((x (check-real (->morphism x) "an array to quantize"))
         (block-size (check-block-size scheme block-size))
         (shapes (part-shapes (shape-of x) scheme block-size)))
    (unless (encodable? scheme)
      (raise-morph-error 'unsupported "~a can be read, but not made" scheme
                         #:hint "quantize to q4_0, q5_0 or q8_0"))
    (let ((parts (if (zero? (size-of x))
                     (map (lambda (dtype shape) (filled-beside x 0 dtype shape))
                          '(u8 f32) shapes)
                     (map reshape
                          (encode-blocks
                           (reshape (cast (stop-gradient x) 'f32)
                                    (vector (/ (size-of x) block-size)
                                            block-size))
                           scheme)
                          shapes))))
      ;; Whoever quantizes an array wants to be rid of it.
      (when (and (stored? x) (not (traced? x)))
        (realize-all! parts))
      (from-parts parts scheme block-size))))

(define (->bytes object)
  (let ((bytes (if (and (bytevector? object)
                        (memq (array-type object) '(vu8 u8)))
                   (make-morphism object (bytevector-length object) 'u8)
                   (->morphism object))))
    (unless (eq? (dtype-of bytes) 'u8)
      (raise-morph-error 'dtype "the bytes must be a bytevector or of dtype \
u8, not ~a" (dtype-of bytes)))
    bytes))

(define (->scale object)
  (cast (check-real (if (typed-numbers? object)
                        (borrowed (borrow-array object) #f)
                        (->morphism object))
                    "a scale")
        'f32))

(define-operation (make-quantized bytes scheme shape #:key scale block-size)
  "Return the quantized array of @var{shape} that shares the memory of
@var{bytes}, a bytevector or a u8 array of blocks of @var{scheme}.  For
@code{nf4}, @var{scale} has a factor for each block of @var{block-size}."
  (let* ((block-size (check-block-size scheme block-size))
         (shape (->shape shape)))
    (define (fitted part part-shape what)
      (unless (= (size-of part) (shape-size part-shape))
        (raise-morph-error
         'shape "the shape ~a in ~a blocks of ~a takes ~a ~a, not ~a"
         (vector->list shape) scheme block-size (shape-size part-shape) what
         (size-of part)))
      (reshape part part-shape))
    (unless (eq? (->bool scale) (separate-scale? scheme))
      (raise-morph-error
       'value (if scale
                  "~a has its scales in its blocks, and takes no #:scale"
                  "~a needs a #:scale, with a factor for each block")
       scheme))
    (from-parts (map fitted
                      (cons (->bytes bytes)
                            (if scale (list (->scale scale)) '()))
                      (part-shapes shape scheme block-size)
                      '("bytes" "scales"))
                 scheme block-size)))

(define-operation (morph-dequantize q #:key (dtype 'f32))
  "Return the values of the quantized array @var{q} as a plain array of
@var{dtype}.  Any other array is only converted."
  (cast (lazy-copy (->morphism q)) (check-dtype dtype)))

(define-operation (morph-quant-scheme q)
  "Return the quantization scheme of @var{q}, a symbol; or @code{#f} unless it
is stored as blocks along its last axis."
  (let ((q (->morphism q)))
    (and (blocks-last? q) (quant-scheme q))))

(define (parts-of object)
  (let ((q (->morphism object)))
    (unless (blocks-last? q)
      (raise-morph-error
       'value "the array is not stored as quantized blocks along its last axis"
       #:hint (if (quantized? q)
                  "transpose it back"
                  "morph-quantize makes one that is")))
    (operands-of q)))

(define-operation (morph-quant-bytes q)
  "Return the u8 array of the blocks of the quantized @var{q}, which shares its
memory.  It has the shape of @var{q}, but for the bytes of a row at the end."
  (car (parts-of q)))

(define-operation (morph-quant-scale q)
  "Return the f32 array with the scale of each block of the quantized @var{q},
which shares its memory; or @code{#f} if the scales are inside the blocks."
  (let ((parts (parts-of q)))
    (and (pair? (cdr parts)) (cadr parts))))
