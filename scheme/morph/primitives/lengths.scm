;;; Lengths as operands, for operations such as the mean that compute with them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives lengths)
  #:use-module (morph core extents)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (length-operand))

(define (length-operand lengths dtype)
  "Return the product of the list LENGTHS: a number, unless one may follow an
extent.  Then it is a rank-0 morphism of DTYPE, which counts at run time."
  (define (count length)
    (if (symbolic-size? length)
        (make-reduce 'sum (broadcast (make-constant 1 's64) (vector length))
                     '(0))
        (make-constant length 's64)))
  (if (any symbolic-size? lengths)
      (cast (reduce (lambda (a b) (make-map-2 (scalar-op 'multiply) a b))
                    #f (map count lengths))
            dtype)
      (apply * lengths)))
