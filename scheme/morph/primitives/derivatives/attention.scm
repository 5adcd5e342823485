;;; Attention's derivative: a primitive that is linear in the tangents, and its
;;; transpose, a kernel that never stores the scores.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives derivatives attention)
  #:use-module (ice-9 match)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph results)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives attention-forms)
  #:use-module (morph primitives labels)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (batch-inputs
            make-attention-tangent))

(define (batch-inputs inputs batched size)
  "Return attention's INPUTS with a first axis of SIZE, which those have already
whose boolean in BATCHED is true.  The queries absorb a batched scale."
  (match (list inputs batched)
    (((_ _ _ scale . _) (_ _ _ scale? . _))
     (match (ensure-all-batched inputs batched size)
       ((q k v scales . masks)
        (if scale?
            (absorb-scale (cons* q k v (along-first scales q) masks))
            (cons* q k v scale masks)))))))

(define (along-first scales x)
  "Return the vector SCALES, shaped to broadcast along the first axis of X."
  (restore-axes scales (iota (1- (rank-of x)) 1)))

;;; The backward pass

(define (call-with-backward-operands operands procedure)
  "Call PROCEDURE on the inputs, the cotangent and the baselines of OPERANDS."
  (apply procedure (drop-right operands 2) (take-right operands 2)))

(define (backward-type operands causal?)
  (values (map (lambda (shape) (cons (dtype-of (fourth operands)) shape))
               (gradient-shapes operands))
          #()))

(define (lower-backward operands causal?)
  (match operands
    ((q _ v . _)
     (kernel-call 'attention-backward
                  #:integers (list (if causal? 1 0))
                  #:flops (* 2 (count-scores operands causal?)
                             (+ (* 4 (columns-of q)) (* 2 (columns-of v))))))))

(define (compose-backward operands causal?)
  (call-with-backward-operands operands
    (lambda (inputs cotangent baselines)
      (compose-gradients inputs causal? cotangent baselines))))

(define (batch-backward operands batched size causal? argument)
  (call-with-backward-operands batched
    (lambda (inputs? cotangent? baselines?)
      (call-with-backward-operands operands
        (lambda (inputs cotangent baselines)
          (let ((lifted (batch-inputs inputs inputs? size)))
            (match (make-backward lifted causal?
                                  (cast (ensure-batched cotangent cotangent?
                                                        size)
                                        (dtype-of (first lifted)))
                                  (ensure-batched baselines baselines? size))
              ((dq dk dv)
               (list (if (fourth inputs?)
                         (multiply dq (along-first (fourth inputs) dq))
                         dq)
                     dk dv)))))))))

;; Operands: attention's, then the others of compose-gradients.
;; Params: whether it is causal.
(define-primitive (backward-primitive attention-backward)
  #:type backward-type
  #:lower lower-backward
  #:composed compose-backward
  #:labels (leading-labels 2)
  #:batch batch-backward)

(define (make-backward inputs causal? cotangent baselines)
  (results-of (apply-primitive backward-primitive
                               `(,@inputs ,cotangent ,baselines) causal?)))

;;; The tangent

(define (compose-tangent-node operands params)
  (match (cons params operands)
    (((causal? . given) result dq dk dv . inputs)
     (apply compose-tangent inputs causal? result
            (map (lambda (tangent given?) (and given? tangent))
                 (list dq dk dv) given)))))

(define (transpose-tangent cotangent operands linear params argument)
  (match operands
    ((result _ _ _ . inputs)
     (let* ((real (dtype-of (fourth inputs)))
            (baselines (sum-rows (multiply (cast cotangent real)
                                           (cast result real)))))
       `(#f
         ,@(map (lambda (sums x linear?)
                  (and linear?
                       (cast (unbroadcast sums (shape-of x)) (dtype-of x))))
                (make-backward inputs (car params) cotangent baselines)
                (take inputs 3) (take (cdr linear) 3))
         ,@(map (const #f) inputs))))))

;; Operands: attention's result; the tangents of its queries, keys and values;
;; and its operands.  Params: (causal? dq? dk? dv?), where #f marks a tangent of
;; zeros.
(define-primitive (tangent-primitive attention-tangent)
  #:type first-operand-type
  #:lower (const #f)
  #:composed compose-tangent-node
  #:transpose transpose-tangent)

(define (make-attention-tangent inputs causal? result tangents)
  "Return the tangent of RESULT, the attention of INPUTS, given the list of the
TANGENTS of the first three."
  (apply-primitive tangent-primitive
                   `(,result ,@(map or-zeros tangents (take inputs 3)) ,@inputs)
                   (cons causal? (map (lambda (x) (and x #t)) tangents))))
