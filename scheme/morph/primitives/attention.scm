;;; The attention primitive: a kernel that never stores the scores, and its
;;; composed form, which does.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives attention)
  #:use-module (ice-9 match)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:use-module (morph primitives contract)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (attention-primitive
            make-attention))

(define (leading-shape x)
  (shape-select (shape-of x) (iota (- (rank-of x) 2))))

(define (batch-shape q k v)
  (broadcast-shapes (broadcast-shapes (leading-shape q) (leading-shape k))
                    (leading-shape v)))

(define (rows-of x) (extent-of x (- (rank-of x) 2)))
(define (columns-of x) (extent-of x (- (rank-of x) 1)))

(define (matrices batch rows columns)
  "Return the shape of a BATCH of matrices."
  (list->vector (append (vector->list batch) (list rows columns))))

(define (attention-type operands causal?)
  (match operands
    ((q k v . _)
     (values (dtype-of q)
             (matrices (batch-shape q k v) (rows-of q) (columns-of v))))))

(define (lower-attention operands causal?)
  (match operands
    ((q k v . _)
     (let* ((queries (rows-of q))
            (keys (rows-of k))
            (seeing (min queries keys))
            (scores (if causal?
                        (- (* seeing keys) (quotient (* seeing (1- seeing)) 2))
                        (* queries keys))))
       (kernel-call 'attention
                    #:integers (list (if causal? 1 0))
                    #:flops (* 2 (shape-size (batch-shape q k v)) scores
                               (+ (columns-of q) (columns-of v))))))))

;;; The composed form

(define (apply-op name . operands)
  (apply make-map (scalar-op name) operands))

(define (minus-infinity x)
  (cast -inf.0 (dtype-of x)))

(define (hide scores shown)
  (apply-op 'where shown scores (minus-infinity scores)))

(define (apply-mask scores mask)
  (if (eq? (dtype-of mask) 'bool)
      (hide scores mask)
      (let ((mask (cast mask (dtype-of scores))))
        (hide (apply-op 'add scores mask)
              (apply-op 'not-equal mask (minus-infinity mask))))))

(define (causal-mask queries keys)
  (apply-op 'less-equal (make-iota keys)
            (apply-op 'add (reshape (make-iota queries) (vector queries 1))
                      (cast (- keys queries) 's64))))

(define (softmax-or-zeros scores)
  "Return the softmax of each row of SCORES, or zeros where all are hidden."
  (define (of-rows reducer x)
    (reshape (make-reduce reducer x (list (1- (rank-of x))))
             (matrices (leading-shape x) (rows-of x) 1)))
  (define (replace old new x)
    (apply-op 'where (apply-op 'equal x (cast old (dtype-of x)))
              (cast new (dtype-of x)) x))
  (let* ((shifts (replace -inf.0 0 (of-rows 'max scores)))
         (weights (apply-op 'exp (apply-op 'subtract scores shifts))))
    (apply-op 'divide weights (replace 0 1 (of-rows 'sum weights)))))

;; Unlike the kernel, this lets a hidden value that is not finite spread.
(define (compose-attention operands causal?)
  (match operands
    ((q k v scale . masks)
     (let* ((batch (batch-shape q k v))
            (rank (vector-length batch))
            (real (dtype-of scale)))
       (define (product a b b-axis)
         (define (spread x)
           (broadcast x (matrices batch (rows-of x) (columns-of x))))
         (make-contract (spread a) (spread b) real `((,(1+ rank)) (,b-axis))
                        (list (iota rank) (iota rank))))
       (let ((scores (fold (lambda (mask scores) (apply-mask scores mask))
                           (product (apply-op 'multiply (cast q real) scale)
                                    k (1+ rank))
                           (if causal?
                               `(,@masks ,(causal-mask (rows-of q) (rows-of k)))
                               masks))))
         (cast (product (softmax-or-zeros scores) v rank) (dtype-of q)))))))

;; Operands: the queries, keys, values and scale, and perhaps a mask.
;; Params: whether it is causal.
(define-primitive (attention-primitive attention)
  #:type attention-type
  #:lower lower-attention
  #:composed compose-attention)

(define (make-attention q k v scale mask causal?)
  "Return the attention of Q, (... M D), to K, (... N D), and V, (... N E),
with N above 0.  They have one rank and one float dtype, and their leading axes
broadcast.  SCALE is at rank 0, in the dtype of the arithmetic.  MASK is #f, or
is bool or a float, of their rank, and broadcasts to (... M N)."
  (apply-primitive attention-primitive
                   (cons* q k v scale (if mask (list mask) '()))
                   causal?))
