;;; Training and routing on a GPU, against the CPU.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support examples)
             (support gpu)
             (support files)
             (morph)
             (ice-9 regex)
             (srfi srfi-1)
             (srfi srfi-11))

(define (losses device)
  (numbers-in (example-output "train.scm" "--epochs" "3" "--data" "."
                              "--device" device)
              "loss ([0-9.]+)"))

(test "the training example has the CPU's losses"
  (gpu-device)
  (call-in-scratch-folder
   (lambda ()
     (write-patterns 1024 200)
     (let ((expected (losses "cpu")))
       (assert-true (< (last expected) (* 0.8 (first expected))))
       (assert-close expected
                     (losses (symbol->string (device-kind (gpu-device))))
                     #:atol 2e-4)))))

(define (routing-step x router experts bias)
  "Return the gradients of a mixture of EXPERTS, and the next BIAS."
  (define (choose router)
    (let*-values (((scores) (morph-sigmoid (morph-matmul x router)))
                  ((_ choices) (morph-top-k (morph+ scores bias) 2)))
      (values choices (morph-take-along scores choices))))
  (define (loss router experts)
    (let*-values (((choices weights) (choose router))
                  ((plan) (morph-expert-plan choices 5))
                  ((outputs) (morph-ragged-matmul
                              (morph-take x (expert-plan-tokens plan))
                              experts (expert-plan-offsets plan))))
      (morph-mean (morph* (morph-take outputs (expert-plan-inverse plan))
                          (morph-reshape weights '(-1 1))))))
  (let-values (((choices _) (choose router)))
    (list ((morph-grad loss #:argnums '(0 1)) router experts)
          (morph-routing-bias-update bias (morph-top-k-mask choices 5) 2 0.1))))

(test "a routing step stays on the device, with its gradients"
  (let ((arguments (list (noise 'f32 90 8) (noise 'f32 8 5) (noise 'f32 5 8 6)
                         (noise 'f32 5))))
    (apply assert-agrees 1e-5 routing-step arguments)
    (let ((plan (with-output-to-string
                  (lambda ()
                    (morph-explain
                     (apply routing-step (map on-device arguments)))))))
      (assert-true (string-contains plan "ragged-contract"))
      (assert-false (and (string-match "copy|cpu" plan) plan)))))
