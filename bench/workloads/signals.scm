;;; Our side of the workloads in signals.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads signals)
  #:use-module (morph)
  #:use-module (timing row))

(define-programs
  ("convolve" morph-convolve)
  ("convolve-fft" (lambda (a v) (morph-convolve a v #:method 'fft)))
  ("lfilter" morph-lfilter))
