;;; The table of derivatives: gather, scatter and routing.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives gather)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define (strays . shape)
  "Return indices of which some are outside an axis of 3, on either side."
  (morph- (apply integers 7 shape) 2))

(define-syntax-rule (take-rows mode ...)
  (list (row morph-take
             (lambda (x i) (morph-take x i #:axis 1 #:out-of-range 'mode))
             (reals 2 3) (strays 2 3))
        ...))

(define-syntax-rule (put-rows (combine mode indices) ...)
  (list (row morph-put
             (lambda (x i u)
               (morph-put x i u #:combine 'combine #:out-of-range 'mode))
             (reals 3 2) (indices 5) (reals 5 2))
        ...))

(define (inside . shape)
  (apply integers 3 shape))

(define rows
  (append
   (take-rows clamp wrap)
   (put-rows (set error inside) (set drop strays) (add clamp strays)
             (mul drop strays) (max wrap strays) (min drop strays))
   (list
    (row morph-take morph-take (complexes 3 2) (morph- (integers 6 4) 3))
    (row morph-take
         (lambda (x i) (morph-take x (morph-floor (morph-abs i))))
         (reals 3) (reals 4))
    (row morph-take
         (lambda (x i fill) (morph-take x i #:out-of-range 'fill #:fill fill))
         (reals 3) (strays 6) (reals))
    (row morph-take morph-take (reals 3 2) (inside 0))
    (row morph-take-along morph-take-along (reals 2 3) (inside 2 4))
    (row morph-put-along morph-put-along (reals 2 3) (inside 2 4) (reals 2 4))
    ;; One zero among a place's factors, then two.
    (row morph-put
         (lambda (x u)
           (morph-put x '(0 0 1 1 1) (morph- u '(0 1 1 1 0)) #:combine 'mul))
         (reals 3) (morph '(2.0 1.0 1.0 1.0 3.0)))
    (row morph-put (lambda (x i u) (morph-put x i u #:combine 'mul))
         (complexes 3 2) (inside) (complexes 2))
    (row morph-gather
         (lambda (x i)
           (morph-gather x i #:offset-dims '(2) #:start-index-map '(1)
                         #:slice-sizes '(1 2) #:operand-batching-dims '(0)
                         #:start-indices-batching-dims '(0)))
         (reals 2 4) (strays 2 3 1))
    (row morph-scatter
         (lambda (x i u)
           (map (lambda (combine)
                  (morph-scatter x i u #:update-window-dims '(1)
                                 #:inserted-window-dims '(0)
                                 #:scatter-dims-to-operand-dims '(0 1)
                                 #:combine combine))
                '(add set)))
         (reals 2 3) (morph- (integers 4 6 2) 1) (reals 6 2))
    (row morph-dynamic-slice (lambda (x i) (morph-dynamic-slice x i '(2 2)))
         (reals 3 4) (strays 2))
    (row morph-dynamic-update-slice morph-dynamic-update-slice
         (reals 3 4) (reals 2 2) (strays 2))
    (row morph-repeat (lambda (x) (morph-repeat x '(2 0 3) #:axis 1))
         (reals 2 3))
    (row (morph-index morph-set)
         (lambda (x i v) (list (morph-index x i i) (morph-set x v #t i)))
         (reals 3 3) (inside 4) (reals 4))
    (row morph-one-hot (lambda (i) (morph-one-hot i 3)) (inside 4))
    (row morph-segment-sum (lambda (x i) (morph-segment-sum x i 3))
         (reals 5 2) (inside 5))
    (row morph-top-k-mask (lambda (i) (morph-top-k-mask i 3)) (inside 4 2))
    (row (morph-expert-plan expert-plan-counts expert-plan-offsets
                            expert-plan-tokens expert-plan-experts
                            expert-plan-slots expert-plan-inverse)
         (lambda (x i)
           (let ((plan (morph-expert-plan i 3)))
             (list (morph-take x (expert-plan-tokens plan))
                   (expert-plan-counts plan) (expert-plan-offsets plan)
                   (expert-plan-experts plan) (expert-plan-slots plan)
                   (expert-plan-inverse plan))))
         (reals 4) (inside 4 2))
    (row morph-routing-bias-update
         (lambda (bias mask) (morph-routing-bias-update bias mask 1 0.1))
         (reals 3) (booleans 4 3)))))

(define exceptions
  '(("returns Scheme data" expert-plan?)))
