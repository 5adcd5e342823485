;;; Our side of the workloads in narrow.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads narrow)
  #:use-module (morph)
  #:use-module (timing row))

(define* (over bytes dtype #:optional (shape (morph-shape bytes)))
  (make-morphism (morph->srfi-4 bytes) shape dtype))

(define-rows ("f8-decode") (codes)
  (realize (morph-cast (over codes 'f8e4m3fn) 'f32)))

(define-rows ("f8-matvec") (codes x)
  (realize (morph-matvec (over codes 'f8e4m3fn) x)))

(define-rows ("f4-scaled-matvec") (packed exponents x)
  (realize (morph-contract (over packed 'f4e2m1 (make-list 2 (morph-size x))) x
                           #:contracting '((1) (0))
                           #:a-scale (over exponents 'f8e8m0))))
