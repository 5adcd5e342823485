;;; The table of derivatives: quantized arrays.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives quantized)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define rows
  (list (row morph-quantize
             (lambda (x codes)
               (morph-matmul x (morph-quantize codes 'q4_1)))
             (reals 2 3) (integers 9 3 32))
        (row morph-dequantize
             (lambda (x) (morph-dequantize x #:dtype (morph-dtype x)))
             (reals 3))))

(define exceptions
  '(("has a scale of f32, too coarse for differences; tests/ops/quantized.scm \
has its gradient"
     make-quantized morph-quant-scale)
    ("returns bytes or a symbol" morph-quant-bytes morph-quant-scheme)))
