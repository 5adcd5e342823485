;;; The table of derivatives: placement.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives placement)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define rows
  (list (row morph-place
             (lambda (x) (morph-sin (morph-place x (morph-placement x))))
             (reals 2 3))))

(define exceptions
  '(("is about devices, not values"
     morph-devices morph-device device-kind device-name morph-load-kernel-set
     morph-placement morph-default-placement)))
