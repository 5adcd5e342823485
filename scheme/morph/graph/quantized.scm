;;; Quantization schemes, and the morphisms that hold their blocks.
;;;
;;; Such a morphism is a node of the primitive called quantized.  Its value is
;;; f32, but it never gets a buffer: its operands, the parts, are its storage.
;;; They are the u8 bytes and, if the scheme has one, the f32 scale.  In both,
;;; the blocks run along the last axis, which a view may have moved elsewhere in
;;; the value.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph quantized)
  #:use-module (morph core extension)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (srfi srfi-1)
  #:export (quant-schemes
            scheme-number
            scheme-block-size
            scheme-block-bytes
            separate-scale?
            quant-scheme quant-block-size quant-axis
            blocks-last?
            with-last
            with-parts
            stored?))

;; (name elements bytes) of a block.  Only a scheme with a separate scale allows
;; other sizes.
(define blocks (%quant-schemes))

(define quant-schemes (map first blocks))

(define (scheme-number scheme)
  (list-index (lambda (other) (eq? other scheme)) quant-schemes))

(define (scheme-block-size scheme)
  (if (separate-scale? scheme) 64 (second (assq scheme blocks))))

(define* (scheme-block-bytes scheme
                             #:optional (block-size (scheme-block-size scheme)))
  (let ((block (assq scheme blocks)))
    (/ (* block-size (third block)) (second block))))

(define (separate-scale? scheme)
  (eq? scheme 'nf4))

(define (quant-scheme x) (first (params-of x)))
(define (quant-block-size x) (second (params-of x)))

(define (quant-axis x)
  "Return the axis of the quantized X that its blocks run along."
  (third (params-of x)))

(define (blocks-last? x)
  (and (quantized? x) (= (quant-axis x) (1- (rank-of x)))))

(define (with-last extents extent)
  "Return the shape of the list EXTENTS with one more axis, of EXTENT."
  (list->vector (append extents (list extent))))

(define (with-parts x parts)
  "Return a morphism that is quantized as X is, over the list PARTS."
  (apply-primitive (primitive-of x) parts (params-of x)))

(define (stored? x)
  "Return true if X is concrete, or quantized with concrete parts."
  (or (concrete? x)
      (and (quantized? x) (every concrete? (operands-of x)))))
