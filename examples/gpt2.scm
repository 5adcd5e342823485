;;; The logits of a GPT-2 model, from its files as they are published.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile gpt2.scm MODEL.safetensors LOGITS.npy TOKEN-ID...
;;;
;;; One such file is model.safetensors (350 MB) of
;;; https://huggingface.co/distilbert/distilgpt2

(add-to-load-path (dirname (current-filename)))

(use-modules (morph)
             (script)
             (ice-9 match))

(answer-help (current-filename))

(define-values (model-file logits-file ids)
  (match (command-line)
    ((_ model logits (= string->number (? exact-integer? ids)) ..1)
     (values model logits ids))
    (_ (fail "give a model's file, a file for the logits, and token ids"))))

;; It is the same in every size of the model.
(define head-width 64)

(define tensors (with-plain-errors (morph-load model-file #:map? #t)))

(define (find-tensor name)
  (or (assoc-ref tensors name)
      (assoc-ref tensors (string-append "transformer." name))))

(define (tensor . parts)
  (let ((name (string-join parts ".")))
    (or (find-tensor name) (fail "~a has no tensor ~a" model-file name))))

(define (normalize x name)
  (morph-layer-norm x #:weight (tensor name "weight")
                    #:bias (tensor name "bias")))

(define (linear x name)
  (morph+ (morph-matmul x (tensor name "weight")) (tensor name "bias")))

(define (attend x)
  "Return causal attention over X, whose rows have a query, a key and a value."
  (let* ((parts (morph-reshape x (list (length ids) 3 -1 head-width)))
         (heads (morph-unstack (morph-transpose parts '(1 2 0 3))))
         (seen (apply attention-morphism (append heads '(#:causal? #t)))))
    (morph-reshape (morph-swap-axes seen 0 1) (list (length ids) -1))))

(define (run-layers x layer)
  (define (part name)
    (format #f "h.~a.~a" layer name))
  (if (find-tensor (part "ln_1.weight"))
      (let* ((y (linear (normalize x (part "ln_1")) (part "attn.c_attn")))
             (x (morph+ x (linear (attend y) (part "attn.c_proj"))))
             (y (linear (normalize x (part "ln_2")) (part "mlp.c_fc"))))
        (run-layers (morph+ x (linear (morph-gelu y #:approximate? #t)
                                      (part "mlp.c_proj")))
                    (1+ layer)))
      x))

(with-plain-errors
 (let ((embedded (morph+ (morph-take (tensor "wte.weight") ids)
                         (morph-take (tensor "wpe.weight")
                                     (iota (length ids))))))
   (morph-save logits-file
               (morph-matmul (normalize (run-layers embedded 0) "ln_f")
                             (morph-transpose (tensor "wte.weight"))))))
