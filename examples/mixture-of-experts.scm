;;; Train a mixture-of-experts layer: each token goes to its best few experts,
;;; and a bias on that choice learns to even out their loads.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile mixture-of-experts.scm
;;; The data are made up from a fixed seed.

(add-to-load-path (dirname (current-filename)))

(use-modules (morph)
             (morph optim)
             (script)
             (ice-9 format)
             (srfi srfi-11))

(answer-help (current-filename))

(define tokens 1024)
(define width 64)
(define hidden 128)
(define experts 8)
(define k 2)

(define steps 120)
(define gamma 0.005)
(define first-rate 0.003)

(morph-seed! 1)

(define (normal scale . shape)
  (realize (morph* scale (morph-normal shape #:dtype 'f32))))

(define first-params
  `((router . ,(normal 1 width experts))
    (up . ,(normal (/ (sqrt width)) experts width hidden))
    (down . ,(normal (/ (sqrt hidden)) experts hidden width))))

;;; The task: to imitate a fixed function of each token.

;; Tokens have this in common, so the router favours some experts.
(define common (normal 1 width))
(define teacher (normal (/ (sqrt width)) width width))

(define (new-tokens)
  (morph+ common (normal 1 tokens width)))

(define (wanted x)
  (morph-tanh (morph-matmul x teacher)))

;;; The layer

(define (route params x bias)
  "Return the K experts that each token of X chooses, and their weights.  BIAS
sways the choice, but not the weights."
  ;; Scaling here, not in the first weights, slows the router's learning enough
  ;; for the bias to keep up.
  (let*-values (((logits) (morph-matmul x (assq-ref params 'router)))
                ((scores) (morph-sigmoid (morph/ logits (sqrt width))))
                ((_ choices) (morph-top-k (morph+ scores bias) k))
                ((chosen) (morph-take-along scores choices)))
    (values choices
            (morph/ chosen (morph-sum chosen #:axis 1 #:keepdims? #t)))))

(define (sparse-layer params x choices weights)
  "Run each expert on its own tokens only."
  (let* ((plan (morph-expert-plan choices experts))
         (offsets (expert-plan-offsets plan))
         (packed (morph-take x (expert-plan-tokens plan)))
         (inner (morph-silu
                 (morph-ragged-matmul packed (assq-ref params 'up) offsets)))
         (outputs (morph-ragged-matmul inner (assq-ref params 'down) offsets))
         (places (morph-reshape (expert-plan-inverse plan) (list tokens k))))
    (morph-sum (morph* (morph-take outputs places) (morph-unsqueeze weights -1))
               #:axis 1)))

(define (dense-layer params x choices weights)
  "Run every expert on every token, and give most of that work no weight."
  (let ((none (morph-zeros (list tokens experts) #:dtype 'f32))
        (inner (morph-silu (morph-matmul x (assq-ref params 'up)))))
    (morph-einsum "te,etw->tw"
                  (morph-put-along none choices weights)
                  (morph-matmul inner (assq-ref params 'down)))))

;;; Training

(define (loss params x bias)
  (let-values (((choices weights) (route params x bias)))
    (morph-mean (morph-square (morph- (sparse-layer params x choices weights)
                                      (wanted x))))))

;; The tokens are drawn afresh at each call.  The choices carry no gradient, so
;; the router learns through the weights, and the bias from the loads.
(define train
  (morph-jit
   (lambda (params state bias rate)
     (let*-values (((x) (new-tokens))
                   ((choices _) (route params x bias))
                   ((params state)
                    (optimizer-step (adam rate) state params
                                    ((morph-grad loss) params x bias))))
       (values params state
               (morph-routing-bias-update
                bias (morph-top-k-mask choices experts) k gamma))))))

(define (report step params bias)
  "Print the loss and the loads, and exit unless the two layers agree."
  (define x (new-tokens))
  (define-values (choices weights) (route params x bias))
  (define loads (morph->list (morph-bincount choices #:length experts)))
  (define difference
    (morph->scalar
     (morph-max (morph-abs (morph- (sparse-layer params x choices weights)
                                   (dense-layer params x choices weights))))))
  (format #t "step ~3d  loss ~,3f  loads~{~4d~}  imbalance ~,2f  ~
              difference ~,1e~%"
          step (morph->scalar (loss params x bias)) loads
          (/ (apply max loads) (/ (* tokens k) experts)) difference)
  (unless (< difference 1e-4)
    (format (current-error-port) "the sparse and dense layers disagree~%")
    (exit 1)))

(let loop ((step 0)
           (params first-params)
           (state (optimizer-init (adam first-rate) first-params))
           (bias (morph-zeros (list experts) #:dtype 'f32)))
  (when (zero? (remainder step 20))
    (report step params bias))
  (when (< step steps)
    (let*-values (((rate) (* first-rate (- 1 (/ step steps))))
                  ((params state bias) (train params state bias rate)))
      (loop (1+ step) params state bias))))
