;;; Our side of the workloads in opencl.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads opencl)
  #:use-module (morph)
  #:use-module (timing row))

(define (on-device x)
  (morph-place x (morph-device 'opencl)))

(define-placed-rows ("opencl-chain") on-device (a b c d e)
  (realize (morph- (morph+ (morph* a b) (morph* c d)) e)))

(define-placed-rows ("opencl-gather") on-device (table indices)
  (realize (morph-take table indices)))

(define-placed-rows ("opencl-scatter-add") on-device (x indices)
  (realize (morph-put (morph-zeros '(50000 256) #:dtype 'f32
                                   #:placement (morph-placement x))
                      indices x #:combine 'add)))

(define-placed-rows ("opencl-topk") on-device (x)
  (call-with-values (lambda () (morph-top-k x 8))
    (lambda (best indices) (realize indices))))

(define-placed-rows ("opencl-cumsum") on-device (x)
  (realize (morph-cumsum x)))
