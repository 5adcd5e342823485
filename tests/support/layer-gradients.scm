;;; What the tests of the gradients of attention and convolution share.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support layer-gradients)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:export (normal
            pull-back
            widened
            near?
            same-on-any-threads?
            scratch-bytes))

(define (normal dtype . shape)
  (realize (morph-cast (morph-normal shape #:dtype 'f64) dtype)))

(define (pull-back f arguments cotangent)
  "Return the list of the cotangents of F's ARGUMENTS."
  (call-with-values (lambda () (apply morph-vjp f arguments))
    (lambda (value pullback) (pullback cotangent))))

(define (widened x)
  (morph-cast x (if (memq (morph-dtype x) '(c32 c64)) 'c64 'f64)))

(define (near? expected x)
  "Return true if X has the shape of EXPECTED, and its elements to within a few
roundings of the largest in X's dtype."
  (let ((largest (morph->scalar
                  (morph-max (morph-maximum (morph-abs expected) 1)))))
    (and (equal? (morph-shape expected) (morph-shape x))
         (morph-all? (morph<= (morph-abs (morph- (widened x) expected))
                              (* largest (case (morph-dtype x)
                                           ((bf16) 2e-2)
                                           ((f16) 3e-3)
                                           ((f32 c32) 5e-6)
                                           (else 1e-13))))))))

(define (same-on-any-threads? thunk)
  "Return true if the list of morphisms that THUNK makes has the same bits on
one thread, two and five."
  (apply equal? (map (lambda (threads)
                       (parameterize ((morph-threads threads))
                         (map morph->srfi-4 (thunk))))
                     '(1 2 5))))

(define (scratch-bytes tree)
  (assq-ref (morph-plan-stats tree) 'scratch-bytes))
