;;; The leaves that need no storage: constant and iota.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives leaves)
  #:use-module (morph core dtypes)
  #:use-module (morph core size)
  #:use-module (morph graph build)
  #:use-module (morph graph primitive)
  #:export (make-constant
            make-iota))

;; Params: the dtype.  Argument: the value.
(define-primitive (constant-primitive constant)
  #:type (lambda (operands dtype) (values dtype #())))

(define (make-constant scalar dtype)
  "Return the rank-0 morphism of DTYPE that holds SCALAR, which must fit; or
in s64, a size."
  (make-node constant-primitive dtype '()
             (if (and (size? scalar) (eq? dtype 's64))
                 scalar
                 (scalar->element scalar dtype))
             dtype #() (dtype-bits dtype)))

;; Params: the length.
(define-primitive (iota-primitive iota)
  #:type (lambda (operands length) (values 's64 (vector length))))

(define (make-iota length)
  "Return the s64 vector of the integers from 0 below LENGTH."
  (apply-primitive iota-primitive '() length))
