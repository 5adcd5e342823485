;;; Public procedures: linear algebra, gathered from its parts.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops linalg)
  #:use-module (morph ops linalg factorizations)
  #:use-module (morph ops linalg norms)
  #:use-module (morph ops linalg products)
  #:use-module (morph ops linalg solves)
  #:re-export (morph-cholesky
               morph-lu
               morph-qr
               morph-svd
               morph-svdvals
               morph-eigh
               morph-eigvalsh
               morph-eig
               morph-eigvals
               morph-det
               morph-slogdet

               morph-solve
               morph-solve-triangular
               morph-lstsq
               morph-inv
               morph-pinv
               morph-matrix-rank

               morph-trace
               morph-matrix-power
               morph-kron
               morph-cross
               morph-vecdot
               morph-tensordot

               morph-norm))
