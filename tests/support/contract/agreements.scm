;;; The contract's larger cases, which span several tiles or work-groups and
;;; have odd extents.  They are rows as in the table of derivatives, checked
;;; against the CPU, whose own tests check it against references.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support contract agreements)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (agreements))

(define (floats . shape)
  (morph-cast (apply reals shape) 'f32))

(define (network x w1 b w2 labels)
  (let ((logits (morph-matmul (morph-relu (morph+ (morph-matmul x w1) b)) w2)))
    (morph-mean (morph-take-along (morph-log-softmax logits) labels))))

(define (routing scores x experts)
  (call-with-values (lambda () (morph-top-k scores 2))
    (lambda (weights choices)
      (let ((plan (morph-expert-plan choices 5)))
        (morph-segment-sum
         (morph* (morph-ragged-matmul (morph-take x (expert-plan-tokens plan))
                                      experts (expert-plan-offsets plan))
                 (morph-take (morph-reshape weights '(-1 1))
                             (expert-plan-slots plan)))
         (expert-plan-tokens plan) 301)))))

(define (draws key)
  (list (morph-normal '(1001) #:key key #:dtype 'f32)
        (morph-randint '(701) -5 (ash 3 61) #:key key)))

(define agreements
  (list
   (row network network (floats 67 35) (floats 35 41) (floats 41) (floats 41 10)
        (integers 10 67 1))
   (row routing routing (floats 301 5) (floats 301 9) (floats 5 9 7))
   (row attention
        (lambda (q k v) (attention-morphism q k v #:causal? #t))
        (floats 2 70 8) (floats 2 70 8) (floats 2 70 8))
   (without '(derivative)
            (row sums
                 (lambda (x) (list (morph-sum x) (morph-sum x #:axis 0)))
                 (floats 2003 7)))
   (without '(derivative)
            (row scans
                 (lambda (x)
                   (list (morph-cumsum (morph-flatten x))
                         (morph-cumsum x #:axis 0 #:reverse? #t)))
                 (floats 1203 7)))
   (without '(derivative)
            (row sorts
                 (lambda (x) (list (morph-argsort x) (morph-top-k x 3)))
                 (morph-round (morph* (floats 2 2500) 100))))
   (row draws draws (morph #u32(7 9)))))
