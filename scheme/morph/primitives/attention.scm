;;; The attention primitive, whose kernel never stores the scores.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives attention)
  #:use-module (ice-9 match)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives attention-forms)
  #:use-module (morph primitives derivatives attention)
  #:use-module (morph primitives labels)
  #:use-module (srfi srfi-1)
  #:export (make-attention))

(define (attention-type operands causal?)
  (match operands
    ((q k v . _)
     (values (dtype-of q)
             (over-batch (list q k v) (rows-of q) (columns-of v))))))

(define (lower-attention operands causal?)
  (match operands
    ((q _ v . _)
     (kernel-call 'attention
                  #:infallible? #t
                  #:integers (list (if causal? 1 0))
                  #:flops (* 2 (count-scores operands causal?)
                             (+ (columns-of q) (columns-of v)))))))

(define (attention-jvp operands tangents result causal? argument)
  (match (list operands tangents)
    (((q _ _ scale . _) (dq dk dv (? morphism? dscale) . dmasks))
     ;; Through the queries, the scale's gradient needs no scores either.
     (let* ((real (dtype-of scale))
            (wide (lambda (x) (and x (cast x real)))))
       (cast (attention-jvp (absorb-scale operands)
                            (cons* (add-tangents
                                    (and dq (multiply (wide dq) scale))
                                    (multiply (wide q) dscale))
                                   (wide dk) (wide dv) #f dmasks)
                            (wide result) causal? argument)
             (dtype-of result))))
    ((_ (dq dk dv #f (? morphism? dmask)))
     (compose-tangent operands causal? result dq dk dv dmask))
    (_ (make-attention-tangent operands causal? result (take tangents 3)))))

(define (batch-attention operands batched size causal? argument)
  (cast (apply-primitive attention-primitive
                         (batch-inputs operands batched size) causal?)
        (dtype-of (first operands))))

;; Operands: the queries, keys, values and scale, and perhaps a mask.
;; Params: whether it is causal.
(define-primitive (attention-primitive attention)
  #:type attention-type
  #:lower lower-attention
  #:composed compose-attention
  #:labels (leading-labels 2)
  #:jvp attention-jvp
  #:batch batch-attention)

(define (make-attention q k v scale mask causal?)
  "Return the attention of Q, (... M D), to K, (... N D), and V, (... N E),
with N above 0.  They have one rank and one float dtype, and their leading axes
broadcast.  SCALE is at rank 0, in the dtype of the arithmetic.  MASK is #f, or
is bool or a float, of their rank, and broadcasts to (... M N)."
  (apply-primitive attention-primitive
                   (cons* q k v scale (if mask (list mask) '()))
                   causal?))
