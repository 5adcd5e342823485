;;; The table of derivatives: bundles.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives bundles)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define (through-bundle a b)
  (bundle-ref (make-bundle `((a . ,a) (product . ,(morph* a b)))) 'product))

(define rows
  (list (row make-bundle through-bundle (reals 2 3) (reals 3))
        (row bundle-ref through-bundle (reals) (reals 2))))

(define exceptions
  '(("takes no array" bundle? bundle-names)))
