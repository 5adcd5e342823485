;;; Our side of the workloads in linalg.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads linalg)
  #:use-module (morph)
  #:use-module (timing row))

(define-rows ("solve-1000" "solve-4") (a b)
  (realize (morph-solve a b)))

(define-rows ("svd-1000") (a)
  (define-values (u s vh) (morph-svd a))
  (car (realize (list s u vh))))

(define-rows ("eigh-1000") (a)
  (define-values (w v) (morph-eigh a))
  (car (realize (list w v))))
