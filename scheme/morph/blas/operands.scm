;;; The operands of the procedures of (morph blas) that compute at once.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph blas operands)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments factors)
  #:use-module (morph primitives blas calls)
  #:use-module (morph primitives map)
  #:use-module (morph run realize)
  #:export (call-with-factors
            call-with-addends))

(define (call-with-realized x y proc)
  (let ((dtype (promote-dtypes (dtype-of x) (dtype-of y))))
    (unless (blas-dtype? dtype)
      (raise-morph-error 'dtype "expected f32 or f64, got ~a and ~a"
                         (dtype-of x) (dtype-of y)
                         #:hint "morph-matmul and its kin take every dtype"))
    (when (or (traced? x) (traced? y))
      (raise-morph-error 'unsupported "a transform cannot see through this call"
                         #:hint "use morph-matmul, morph-dot or morph-axpy"))
    (unless (and (on-host? x) (on-host? y))
      (raise-morph-error 'device "a BLAS backend computes only on the CPU"
                         #:hint "use morph-matmul, morph-dot or morph-axpy, or \
move the operands with morph-place"))
    (proc (realized (cast x dtype)) (realized (cast y dtype)))))

(define (call-with-factors a a-rank b b-rank proc)
  "Call PROC with a user's A and B, of these ranks, made concrete and both f32
or both f64."
  (let ((a (->fixed a))
        (b (->fixed b)))
    (check-product a a-rank b b-rank)
    (call-with-realized a b proc)))

(define (call-with-addends alpha x y proc)
  "Like call-with-factors, for a real ALPHA and for X and Y of one shape."
  (let ((x (->fixed x))
        (y (->fixed y)))
    (unless (real? alpha)
      (raise-morph-error 'value "alpha must be a real number, not ~a"
                         (brief alpha)))
    (check-same-shape x y)
    (call-with-realized x y (lambda (x y) (proc (exact->inexact alpha) x y)))))
