;;; Fresh inputs: arrays, such as the next random key, that an operation takes
;;; from the world around it, and that a replay must take again at each call.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core fresh)
  #:export (fresh-input
            call-with-fresh-inputs))

(define %substitute (make-thread-local-fluid #f))

(define (fresh-input dtype shape thunk)
  "Return THUNK's value, a concrete morphism of DTYPE and SHAPE.  While
morph-jit traces, return a stand-in instead, for which THUNK is called before
each run."
  (let ((substitute (fluid-ref %substitute)))
    (if substitute (substitute dtype shape thunk) (thunk))))

(define (call-with-fresh-inputs substitute thunk)
  "Call THUNK, during which (SUBSTITUTE dtype shape thunk) does for
fresh-input."
  (with-fluids ((%substitute substitute))
    (thunk)))
