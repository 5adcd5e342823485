;;; Small arrays whose elements are their own positions, for tests of views.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support counting)
  #:use-module (morph)
  #:use-module (support harness)
  #:export (counting
            pending
            assert-elements
            assert-shape))

(define (counting . shape)
  "Return the concrete s64 array of SHAPE that counts from 0."
  (morph-from-list (iota (apply * shape)) shape 's64))

(define (pending x)
  "Return an abstract morphism with the values of the integer array X."
  (morph+ x 0))

(define-syntax-rule (assert-elements expected x)
  (assert-equal 'expected (morph->list x)))

(define-syntax-rule (assert-shape expected x)
  (assert-equal 'expected (vector->list (morph-shape x))))
