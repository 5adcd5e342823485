;;; Our side of the workloads in overheads.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads overheads)
  #:use-module (morph)
  #:use-module (timing row))

(define add (morph-jit morph+))

(define-rows ("jitted-add-4") (a b)
  (add a b))

(define-rows ("softmax-100") (x)
  (realize (morph-softmax x)))

(define used (make-extent 'used #:capacity 100))

(define-rows ("bounded-softmax-100") (x)
  (with-extents ((used 100))
    (realize (morph-softmax (morph-bound x 0 used)))))

(define relax
  (morph-jit
   (lambda (x)
     (morph-for 0 10000 (lambda (_ x) (morph+ (morph* x 0.999) 0.001)) x))))

(define-rows ("turns") (x)
  (relax x))
