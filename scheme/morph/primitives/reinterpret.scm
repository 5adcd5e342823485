;;; The primitive that reads an array's bytes as a dtype of another width.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives reinterpret)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives labels)
  #:export (reinterpret))

(define (reinterpret-type operands dtype)
  (let* ((x (car operands))
         (from (dtype-of x))
         (last (1- (rank-of x))))
    (when (< last 0)
      (raise-morph-error
       'shape "cannot read a rank-0 ~a as ~a, whose width differs" from dtype
       #:hint "give it an axis with morph-unsqueeze"))
    (let ((length (/ (* (extent-of x last) (dtype-size from))
                     (dtype-size dtype)))
          (shape (vector-copy (shape-of x))))
      (unless (integer? length)
        (raise-morph-error
         'shape "cannot read ~a ~a as ~a: a row's ~a bits are not a multiple \
of ~a" from (vector->list shape) dtype
         (* (extent-of x last) (dtype-bits from)) (dtype-bits dtype)))
      (vector-set! shape last length)
      (values dtype shape))))

;; Params: the dtype.
(define-primitive (reinterpret-primitive reinterpret)
  #:type reinterpret-type
  #:lower (lambda (operands dtype)
            (kernel-call (if (dtype-packed? (dtype-of (car operands)))
                             'repack
                             'copy)
                         #:contiguous '(0)))
  #:labels (leading-labels 1)
  #:batch (lambda (operands batched size dtype _)
            (reinterpret (car operands) dtype)))

(define (reinterpret x dtype)
  "Return the bytes along X's last axis as elements of DTYPE."
  (apply-primitive reinterpret-primitive (list x) dtype))
