;;; The table of derivatives: products and contractions.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives contractions)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define (offsets limit count)
  (morph-sort (integers (1+ limit) count)))

(define rows
  (list
   (row morph-matmul morph-matmul (reals 2 3) (reals 3 4))
   (row morph-matmul morph-matmul (reals 2 2 3) (reals 3 2))
   (row morph-matmul morph-matmul (reals 2 1 2 3) (reals 3 3 2))
   (row morph-matmul morph-matmul (reals 3) (reals 2 3 2))
   (row morph-matmul morph-matmul (reals 2 0) (reals 0 3))
   (row morph-matmul morph-matmul (complexes 2 3) (complexes 3 2))
   (row morph-matmul morph-matmul (reals 2 3) (complexes 3 2))
   (row morph-matmul morph-matmul (integers 5 2 3) (reals 3 2))
   (row morph-matvec morph-matvec (reals 2 3) (reals 3))
   (row morph-dot morph-dot (reals 3) (reals 3))
   (row morph-outer morph-outer (reals 3) (reals 2 2))
   (row morph-axpy morph-axpy (reals) (reals 2 3) (reals 2 3))
   (row morph-contract
        (lambda (a b)
          (morph-contract a b #:contracting '((0 3) (3 0)) #:batch '((1) (2))))
        (reals 2 2 3 3) (reals 3 2 2 2))
   (row morph-contract
        (lambda (a b init scale)
          (morph-contract a b #:contracting '((1) (1)) #:init init
                          #:b-scale scale))
        (reals 2 4) (reals 3 4) (reals 3) (reals 3 2))
   (row morph-einsum (lambda (a b c) (morph-einsum "iij,jk,lk->li" a b c))
        (reals 2 2 3) (reals 3 2) (reals 3 2))
   (row morph-ragged-matmul morph-ragged-matmul
        (reals 6 2) (reals 3 2 3) (offsets 6 4))
   (row morph-ragged-matmul
        (lambda (x w offsets)
          (morph-ragged-matmul x w offsets #:along 'contracting))
        (reals 2 6) (reals 6 3) (offsets 6 4))))

(define exceptions '())
