;;; The shuffle primitive: distinct integers, by Fisher and Yates's exchanges.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives shuffle)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives labels)
  #:use-module ((morph primitives place) #:select (by-way-of-host))
  #:export (make-shuffle))

;; Operands: the offsets, and the count, which no batch varies.
(define-primitive (shuffle-primitive shuffle)
  #:type (lambda (operands params) (values 's64 (shape-of (car operands))))
  #:lower (lambda (operands params)
            (kernel-call 'shuffle #:contiguous '(0 1) #:infallible? #t))
  #:composed (lambda (operands params) (by-way-of-host make-shuffle operands))
  #:labels (leading-labels 1)
  #:jvp 'zero
  #:batch (lambda (operands . _) (apply make-shuffle operands)))

(define (make-shuffle offsets n)
  "Return, for each row of the u64 OFFSETS, as many of the integers below the
u64 N, of rank 0.  Number i is chosen by its offset among the N - i that are
left."
  (apply-primitive shuffle-primitive (list offsets n) #f))
