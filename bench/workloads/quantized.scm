;;; Our side of the workloads in quantized.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads quantized)
  #:use-module (morph)
  #:use-module (timing row))

(define (product weights x)
  (realize (morph-matmul x (morph-transpose weights))))

(define (matrix blocks scheme)
  (let ((shape (morph-shape blocks)))
    (make-quantized blocks scheme
                    (list (vector-ref shape 0) (* 32 (vector-ref shape 1))))))

(define-rows ("weights-f32") (weights x)
  (product weights x))

(define-rows ("weights-f16") (bits x)
  (product (make-morphism (morph->srfi-4 bits) (morph-shape bits) 'f16) x))

(define-rows ("weights-bf16") (bits x)
  (product (make-morphism (morph->srfi-4 bits) (morph-shape bits) 'bf16) x))

(define-rows ("weights-q8_0") (blocks x)
  (product (matrix blocks 'q8_0) x))

(define-rows ("weights-q4_0") (blocks x)
  (product (matrix blocks 'q4_0) x))

(define-rows ("weights-q4_0-by-q8_0") (blocks x)
  (product (matrix blocks 'q4_0) (matrix x 'q8_0)))
