;;; Our side of the workloads in reductions.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads reductions)
  #:use-module (morph)
  #:use-module (timing row))

(define-rows ("softmax") (x)
  (realize (morph-softmax x)))

(define-rows ("layernorm") (x weight bias)
  (realize (morph-layer-norm x #:weight weight #:bias bias)))

(define-rows ("sqdist") (a b)
  (realize (morph-sum (morph-square (morph- a b)))))

(define-rows ("colsum") (a)
  (realize (morph-sum a #:axis 0)))
