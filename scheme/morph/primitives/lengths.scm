;;; Lengths as operands, for operations such as the mean that compute with them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives lengths)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph primitives map)
  #:export (length-operand))

(define (length-operand lengths dtype)
  "Return the product of the list LENGTHS: a number; or if it is known only at
run time, a rank-0 morphism of DTYPE."
  (let ((product (apply * lengths)))
    (if (size? product) (cast product dtype) product)))
