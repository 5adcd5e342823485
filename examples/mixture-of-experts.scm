;;; A mixture-of-experts layer: each token goes to its best few experts, and a
;;; bias on that choice learns to even out their loads.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile mixture-of-experts.scm

(use-modules (morph)
             (ice-9 format)
             (srfi srfi-11))

(define tokens 1024)
(define width 64)
(define hidden 128)
(define experts 8)
(define k 2)

(define steps 60)
(define gamma 0.005)

(morph-seed! 1)

(define (normal scale . shape)
  (realize (morph* scale (morph-normal shape #:dtype 'f32))))

(define router (normal (/ (sqrt width)) width experts))
(define up (normal (/ (sqrt width)) experts width hidden))
(define down (normal (/ (sqrt hidden)) experts hidden width))

;; Tokens have this in common, so the router favours some experts.
(define common (normal 1 width))

(define (route x bias)
  "Return the K experts that each token of X chooses, and their weights.  BIAS
sways the choice, but not the weights."
  (let*-values (((scores) (morph-sigmoid (morph-matmul x router)))
                ((_ choices) (morph-top-k (morph+ scores bias) k))
                ((chosen) (morph-take-along scores choices)))
    (values choices
            (morph/ chosen (morph-sum chosen #:axis 1 #:keepdims? #t)))))

(define (sparse-layer x choices weights)
  "Run each expert on its own tokens only."
  (let* ((plan (morph-expert-plan choices experts))
         (offsets (expert-plan-offsets plan))
         (packed (morph-take x (expert-plan-tokens plan)))
         (inner (morph-silu (morph-ragged-matmul packed up offsets)))
         (outputs (morph-ragged-matmul inner down offsets))
         (places (morph-reshape (expert-plan-inverse plan) (list tokens k))))
    (morph-sum (morph* (morph-take outputs places) (morph-unsqueeze weights -1))
               #:axis 1)))

(define (dense-layer x choices weights)
  "Run every expert on every token, and give most of that work no weight."
  (morph-einsum "te,etw->tw"
                (morph-put-along (morph-zeros (list tokens experts)
                                              #:dtype 'f32)
                                 choices weights)
                (morph-matmul (morph-silu (morph-matmul x up)) down)))

(define (report step x choices weights)
  "Print the loads, and exit unless the two layers agree."
  (let ((loads (morph->list (morph-bincount choices #:length experts)))
        (difference (morph->scalar
                     (morph-max (morph-abs
                                 (morph- (sparse-layer x choices weights)
                                         (dense-layer x choices weights)))))))
    (format #t "step ~2d  loads~{~4d~}  imbalance ~,2f  difference ~,1e~%"
            step loads (/ (apply max loads) (/ (* tokens k) experts))
            difference)
    (unless (< difference 1e-4)
      (format (current-error-port) "the sparse and dense layers disagree~%")
      (exit 1))))

(let loop ((step 0) (bias (morph-zeros (list experts) #:dtype 'f32)))
  (when (<= step steps)
    (let*-values (((x) (realize (morph+ common (normal 1 tokens width))))
                  ((choices weights) (route x bias)))
      (when (zero? (remainder step 10))
        (report step x choices weights))
      (loop (1+ step)
            (realize (morph-routing-bias-update
                      bias (morph-top-k-mask choices experts) k gamma))))))
