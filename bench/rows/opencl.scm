;;; Our side of the workloads in peers/opencl.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (rows opencl)
  #:use-module (morph)
  #:use-module (timing row))

(define (on-device x)
  (morph-place x (morph-device 'opencl)))

(define-placed-rows ("opencl-chain") on-device (a b c d e)
  (realize (morph- (morph+ (morph* a b) (morph* c d)) e)))
