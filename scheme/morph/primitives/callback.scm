;;; The primitive that calls a Scheme procedure on each element.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives callback)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives view)
  #:export (make-callback))

(define (element-reader x)
  (let ((storage (buffer-storage (buffer-of x)))
        (offset (buffer-offset (buffer-of x)))
        (dtype (dtype-of x)))
    (lambda (position)
      (%element-ref storage dtype (+ offset position)))))

(define (check-kind value dtype)
  "Raise an error if VALUE is a scalar of a kind that DTYPE would mangle."
  (when (and (scalar? value)
             (not (case (dtype-kind dtype)
                    ((bool) (boolean? value))
                    ((signed unsigned) (integer? value))
                    ((float) (real? value))
                    (else (number? value)))))
    (raise-morph-error 'dtype "the procedure returned ~a, but the result is ~a"
                       (brief value) dtype
                       #:hint "give the result's dtype with #:dtype")))

(define (value-of procedure elements)
  (call-with-values (lambda () (with-origin #f (apply procedure elements)))
    (lambda results
      (when (null? results)
        (raise-morph-error 'value "the procedure returned no value"))
      (car results))))

(define (call-on-each convert? procedure inputs result)
  (let ((readers (map element-reader inputs))
        (storage (buffer-storage (buffer-of result)))
        (offset (buffer-offset (buffer-of result)))
        (dtype (dtype-of result))
        (size (size-of result)))
    (do ((position 0 (1+ position)))
        ((= position size))
      (let* ((elements (map (lambda (read) (read position)) readers))
             (value (value-of procedure elements)))
        (unless convert?
          (check-kind value dtype))
        (%element-set! storage dtype (+ offset position)
                       (scalar->element value dtype))))))

;; Operands: of one shape.  Params: (dtype . convert?).
;; Argument: the procedure.
(define-primitive (callback-primitive callback)
  #:effects? #t
  #:elementwise? #t
  #:type (lambda (operands params)
           (values (car params) (shape-of (car operands))))
  #:lower (lambda (operands params)
            (host-call 'callback
                       (lambda (procedure inputs outputs)
                         (call-on-each (cdr params) procedure inputs
                                       (car outputs)))
                       #:contiguous (iota (length operands))))
  #:batch (lambda (operands batched size params procedure)
            (make-callback procedure (ensure-all-batched operands batched size)
                           (car params) (cdr params))))

(define (make-callback procedure operands dtype convert?)
  "Return the array of DTYPE whose elements are PROCEDURE of those of OPERANDS.
A value of a higher kind than DTYPE's is converted if CONVERT?, else an error."
  (apply-primitive callback-primitive operands (cons dtype convert?) procedure))
