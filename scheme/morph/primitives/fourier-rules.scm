;;; How Fourier transforms are transposed and batched.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives fourier-rules)
  #:use-module (ice-9 match)
  #:use-module (morph core morphism)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives fourier)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives view)
  #:export (fourier-transpose fourier-batch))

(define (scale-mirrored spectrum axis n factor)
  "Return the half SPECTRUM of a signal of length N, with FACTOR on each
frequency that also stands for its negative: all but 0 and N/2."
  (let* ((count (half-spectrum-length n))
         (shape (make-vector (- (rank-of spectrum) axis) 1)))
    (vector-set! shape 0 count)
    (let ((twice (multiply (reshape (make-iota count) shape) 2)))
      (where (elementwise 'and (less 0 twice) (less twice n))
             (multiply spectrum factor)
             spectrum))))

(define (fourier-transpose cotangent operands linear params _)
  (match params
    ((kind axis n divisor)
     (define (transform kind x)
       (make-fourier kind x axis n divisor))
     (list (case kind
             ;; Their matrices are symmetric.
             ((forward inverse) (transform kind cotangent))
             ((from-real)
              (transform 'to-real
                         (scale-mirrored (conjugate cotangent) axis n 1/2)))
             ((to-real)
              (scale-mirrored (conjugate (transform 'from-real cotangent))
                              axis n 2)))))))

(define (fourier-batch operands batched size params _)
  (match params
    ((kind axis n divisor)
     (make-fourier kind (car operands) (1+ axis) n divisor))))
