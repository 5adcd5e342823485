;;; Our side of the attention workloads in contractions.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads attention)
  #:use-module (morph)
  #:use-module (timing row))

;; The mask is for the peers that compose attention from its parts.
(define-rows ("attention") (q k v mask)
  (realize (attention-morphism q k v)))

(define-rows ("attention-causal") (q k v mask)
  (realize (attention-morphism q k v #:causal? #t)))

(define-rows ("attention-grad") (q k v cotangent)
  (call-with-values
      (lambda ()
        (morph-vjp (lambda (q k v) (attention-morphism q k v #:causal? #t))
                   q k v))
    (lambda (result pullback)
      (realize (cons result (pullback cotangent))))))
