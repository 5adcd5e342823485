;;; Our side of the workloads in convolution.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads convolution)
  #:use-module (morph)
  #:use-module (timing row))

(define-rows ("conv-3x3") (x w)
  (realize (morph-conv x w #:padding 1)))
