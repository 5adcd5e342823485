;;; The recurrence primitive: the feedback of a recursive filter.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives recurrence)
  #:use-module (ice-9 match)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives labels)
  #:use-module (morph primitives lines)
  #:use-module ((morph primitives place) #:select (by-way-of-host))
  #:use-module (morph primitives slides)
  #:use-module (morph primitives view)
  #:export (make-recurrence))

(define (last-axis x) (1- (rank-of x)))

(define (feedback results weights)
  "Return the sums that WEIGHTS make of the RESULTS before each."
  (let* ((axis (last-axis results))
         (order (extent-of weights axis))
         (windows (sliding-windows results (list order)
                                   (list (make-slide 1 order 0 1)) 0)))
    (sum-along (times (restore-axes (reverse-lines weights axis) (list axis))
                      (line-part windows axis 0 (extent-of results axis)))
               (list (1+ axis)))))

(define (recurrence-jvp operands tangents results params _)
  (match tangents
    ((of-terms of-weights)
     (make-recurrence (add-tangents of-terms
                                    (and of-weights
                                         (negative (feedback results
                                                             of-weights))))
                      (cadr operands)))))

(define (recurrence-transpose cotangent operands linear params _)
  (define (backwards x) (reverse-lines x (last-axis x)))
  (list (backwards (make-recurrence (backwards cotangent) (cadr operands))) #f))

;; Operands: the terms and the weights.
(define-primitive (recurrence-primitive recurrence)
  #:type first-operand-type
  #:lower (match-lambda*
            (((terms weights) _)
             (kernel-call 'recurrence
                          #:flops (* 2 (size-of terms)
                                     (extent-of weights (last-axis weights)))
                          #:contiguous '(0 1)
                          #:infallible? #t)))
  #:composed (lambda (operands params)
               (by-way-of-host make-recurrence operands))
  #:labels (leading-labels 1)
  #:jvp recurrence-jvp
  #:transpose recurrence-transpose
  #:batch (lambda (operands batched size params _)
            (apply make-recurrence (ensure-all-batched operands batched size))))

(define (make-recurrence terms weights)
  "Return y, where along the last axis y[i] is TERMS[i] less the sum over j of
WEIGHTS[j] y[i - 1 - j].  Both are f64 or both c64, and their other axes agree."
  (apply-primitive recurrence-primitive (list terms weights) #f))
