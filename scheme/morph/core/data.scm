;;; Scheme data, copied into concrete morphisms.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core data)
  #:use-module (morph core dtypes)
  #:use-module (morph core extension)
  #:use-module (morph core morphism)
  #:export (data->morphism))

(define (data->morphism data dtype)
  "Return a concrete copy of the scalar DATA, in DTYPE unless that is #f."
  (let* ((dtype (or dtype (scalar-dtype data)))
         (storage (%make-storage dtype 1)))
    (%element-set! storage dtype 0 (scalar->element data dtype))
    (make-concrete dtype #() storage)))
