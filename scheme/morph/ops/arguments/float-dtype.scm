;;; The #:dtype of constructors that make only real floats.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops arguments float-dtype)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:export (->float-dtype))

(define (->float-dtype dtype)
  "Return a user's DTYPE, which must be of real floats, or f64 for #f."
  (cond ((not dtype) 'f64)
        ((memq (check-dtype dtype) '(f16 bf16 f32 f64)) dtype)
        (else (raise-morph-error 'dtype "#:dtype must be f16, bf16, f32 or \
f64, not ~a"
                                 dtype))))
