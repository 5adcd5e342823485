;;; The table of derivatives: jitted procedures.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives jit)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define rows
  (list (row morph-jit
             (morph-jit (lambda (a b) (morph-tanh (morph-matmul a b))))
             (reals 2 3) (reals 3 2))))

(define exceptions '())
