;;; The table of derivatives: meshes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives sharding)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define (sharded-product a b)
  (let ((mesh (make-mesh (make-list 2 (morph-device 'cpu)) '(2) '(x))))
    (morph-place (morph-matmul (morph-place a (sharded mesh '(#f x)))
                               (morph-place b (replicated mesh)))
                 (morph-device 'cpu))))

(define rows
  (list (row (make-mesh sharded replicated) sharded-product
             (reals 2 3) (reals 3 2))))

(define exceptions
  '(("refuses a traced array" morph-local)))
