;;; The table of derivatives: bounded extents and donation.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives extents)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define n (make-extent 'n #:capacity 5))

(define rows
  (list (row morph-bound
             (lambda (x)
               (with-extents ((n 3))
                 (morph-mean (morph-sin (morph-bound x 1 n)) #:axis 1)))
             (reals 2 5))
        (row morph-donate
             (lambda (x) (morph-set (morph-donate (morph-sin x)) 1 0))
             (reals 3))))

(define exceptions
  '(("takes no array" make-extent extent? with-extents extent-value)))
