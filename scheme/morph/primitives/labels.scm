;;; Labels, by which a primitive says how it may be computed in parts.
;;;
;;; As in an einsum, axes of the operands and results that run together have one
;;; label, an integer; an axis that a part needs whole has #f.  A label that a
;;; result lacks is summed over.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives labels)
  #:export (label-each-axis
            batch-labels
            leading-labels
            whole-labels))

(define (label-each-axis shapes result-shapes shared?)
  "Label each axis with its own number, if (SHARED? axis extent)."
  (define (labels shape)
    (map (lambda (axis extent) (and (shared? axis extent) axis))
         (iota (vector-length shape)) (vector->list shape)))
  (values (map labels shapes) (map labels result-shapes)))

(define (batch-labels shapes result-shapes shape inner)
  "Label the axes of SHAPE before its last INNER, in each operand and result
that is not broadcast along them."
  (label-each-axis shapes result-shapes
                   (lambda (axis extent)
                     (and (< axis (- (vector-length shape) inner))
                          (= extent (vector-ref shape axis))))))

(define (leading-labels inner)
  "Return the rule of a primitive that works on the last INNER axes."
  (lambda (shapes result-shapes params)
    (batch-labels shapes result-shapes (car result-shapes) inner)))

(define (whole-labels shapes result-shapes params)
  (label-each-axis shapes result-shapes (const #f)))
