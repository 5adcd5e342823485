;;; Routing tokens to experts.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (support counting)
             (support harness))

(define choices '((2 0) (0 3) (2 3)))

(test "the mask has a one for each choice"
  (assert-elements ((1.0 0.0 1.0 0.0) (1.0 0.0 0.0 1.0) (0.0 0.0 1.0 1.0))
                   (morph-top-k-mask choices 4))
  (assert-elements ((0 1)) (morph-top-k-mask '((1.0 1.0)) 2 #:dtype 's32))
  (assert-error 'index 'morph-top-k-mask (realize (morph-top-k-mask choices 3)))
  (assert-error 'shape 'morph-top-k-mask (morph-top-k-mask '(0 1) 2)))

(define accessors
  (list expert-plan-counts expert-plan-offsets expert-plan-tokens
        expert-plan-experts expert-plan-slots expert-plan-inverse))

(define (plan->lists plan)
  (map (lambda (accessor) (morph->list (accessor plan))) accessors))

(test "a plan groups routes by expert, in token order"
  (assert-equal '((2 0 2 2) (0 2 2 4 6) (0 1 0 2 1 2) (0 0 2 2 3 3)
                  (1 2 0 4 3 5)
                  (2 0 1 4 3 5))
                (plan->lists (morph-expert-plan choices 4)))
  (assert-equal '((0 0) (0 0 0) () () () ())
                (plan->lists (morph-expert-plan (counting 0 3) 2))))

(test "a plan is a stable sort, for many experts and a large k"
  (let* ((state (seed->random-state 1))
         (flat (list-tabulate 3000 (lambda (_) (* 100 (random 700 state)))))
         (routes (stable-sort (zip flat (iota 3000))
                              (lambda (a b) (< (car a) (car b)))))
         (plan (morph-expert-plan (morph-from-list flat '(10 300) 'f32) 70000)))
    (assert-equal (map first routes) (morph->list (expert-plan-experts plan)))
    (assert-equal (map second routes) (morph->list (expert-plan-slots plan)))
    (assert-equal (iota 3000)
                  (morph->list (morph-take (expert-plan-slots plan)
                                           (expert-plan-inverse plan))))
    (assert-equal (count (lambda (expert) (< expert 35000)) flat)
                  (morph-ref (expert-plan-offsets plan) 35000))))

(test "a plan is a tree, so realize computes all of it"
  (let ((plan (realize (morph-expert-plan choices 4))))
    (assert-true (expert-plan? plan))
    (assert-true (every (lambda (accessor) (concrete-array? (accessor plan)))
                        accessors))
    (assert-error 'value 'expert-plan-slots (expert-plan-slots choices))))

(test "every part of a plan reports an expert out of range"
  (for-each
   (lambda (accessor)
     (for-each (lambda (expert)
                 (assert-error 'index 'morph-expert-plan
                               (realize (accessor (morph-expert-plan
                                                   `((0 ,expert)) 4)))
                               (number->string expert)))
               '(4 -1)))
   accessors)
  (assert-error 'value 'morph-expert-plan (morph-expert-plan choices 0)))

(test "the bias falls for a busy expert and rises for an idle one"
  (define mask (morph-top-k-mask '((0 1) (0 2) (0 1)) 3))
  (assert-elements (0.75 1.0 1.25)
                   (morph-routing-bias-update '(1 1 1) mask 2 1/4))
  (let ((bias (morph-routing-bias-update (morph-zeros '(1 4) #:dtype 'f32)
                                         (morph-top-k-mask choices 4) 2 0.5)))
    (assert-elements ((-0.5 0.5 -0.5 -0.5)) bias)
    (assert-equal 'f32 (morph-dtype bias))))

(test "the bias update checks its arguments"
  (define (update bias k gamma)
    (morph-routing-bias-update bias '((1 0) (0 1)) k gamma))
  (assert-error 'shape 'morph-routing-bias-update (update '(0 0 0) 1 0.1))
  (for-each (lambda (k)
              (assert-error 'value 'morph-routing-bias-update
                            (update '(0 0) k 0.1) "from 1 to 2"))
            '(0 3 1.0))
  (for-each (lambda (gamma)
              (assert-error 'value 'morph-routing-bias-update
                            (update '(0 0) 1 gamma) "gamma"))
            '(0 -1 +inf.0 +nan.0 small)))
