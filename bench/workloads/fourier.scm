;;; Our side of the Fourier transforms in sequences.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads fourier)
  #:use-module (morph)
  #:use-module (timing row))

(define-rows ("rfft") (x)
  (realize (morph-rfft x)))
