;;; Our side of the workloads in contractions.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads contractions)
  #:use-module (morph)
  #:use-module (morph blas)
  #:use-module (timing row))

(define-rows ("matmul-16" "matmul-64" "matmul-512" "matmul-2048" "bmm-8") (a b)
  (realize (morph-matmul a b)))

(define-rows ("matmul-u8" "matmul-s8") (a b)
  (realize (morph-contract a b #:contracting '((1) (0)) #:dtype 's32)))

(define-rows ("fallback-gemm") (a b)
  (dynamic-wind disable-blas!
                (lambda () (realize (morph-matmul a b)))
                enable-blas!))
