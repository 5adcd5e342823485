;;; The examples that run a language model.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support examples)
             (support files)
             (support python)
             (support weights)
             (ice-9 match)
             (morph)
             ((morph graph node) #:select (buffer-of peek-storage))
             ((morph run cache) #:select (plans-made))
             (srfi srfi-1)
             (srfi srfi-11))

;; The network's own binding, made before it first looks for morph-jit.
(example-export '(models llama) 'make-reader)
(define jit (make-variable morph-jit))
(module-add! (resolve-module '(models llama)) 'morph-jit jit)

(test "llama.scm prints the published story, and nothing else"
  (assert-equal (file-text (weights-file "stories260K-greedy.txt"))
                (example-text "llama.scm"
                              (list (weights-file "stories260K.gguf") "256"))))

(test "llama.scm goes on with the published story from a prompt"
  (let ((story (file-text (weights-file "stories260K-greedy.txt"))))
    (assert-equal (string-append (string-take story 53) "\n")
                  (example-text "llama.scm"
                                (list (weights-file "stories260K.gguf") "11"
                                      "--prompt" "Once upon a time")))))

(define (greedy-logits read count)
  "Return the logits of COUNT tokens, each the likeliest after those before."
  (let loop ((id 1) (position 0))
    (if (= position count)
        '()
        (let ((logits (read (list id) position)))
          (cons (morph->list logits)
                (loop (morph->scalar (morph-argmax logits)) (1+ position)))))))

(test "llama.scm plans nothing after the first token, and its cache stays put"
  (define plans '())
  (define storages '())
  (define (note! caches)
    (for-each (lambda (x)
                (set! storages
                      (lset-adjoin eq? storages (peek-storage (buffer-of x)))))
              caches))
  (define (watched-jit f)
    (let ((step (morph-jit f)))
      (lambda (token caches)
        (note! caches)
        (let-values (((token caches) (step token caches)))
          (note! caches)
          (set! plans (cons (plans-made) plans))
          (values token caches)))))
  (define file (weights-file "stories260K.gguf"))
  (dynamic-wind (lambda () (variable-set! jit watched-jit))
                (lambda () (example-text "llama.scm" (list file "256")))
                (lambda () (variable-set! jit morph-jit)))
  (assert-equal (make-list 256 (plans-made)) plans)
  ;; The model has five layers.
  (assert-equal 5 (length storages)))

(test "llama.scm's logits are the published ones"
  (let ((expected (morph-load (weights-file "stories260K-logits.npy")))
        (read (llama-reader (weights-file "stories260K.gguf") 16 identity)))
    (assert-close (morph->list expected) (greedy-logits read 16) #:atol 1e-4)))

(test "llama.scm runs a quantized model, whose output shares the embedding"
  (let ((file (weights-file "stories260K.gguf"))
        (story (file-text (weights-file "stories260K-greedy.txt"))))
    (define (quantized x)
      (cond ((= (morph-rank x) 1) x)
            ((= (vector-ref (morph-shape x) 1) 64) (morph-quantize x 'q8_0))
            (else (morph-cast x 'f16))))
    (in-scratch-folder
     (morph-save "q.gguf"
                 (map (match-lambda ((name . x) (cons name (quantized x))))
                      (alist-delete "output.weight" (morph-load file)))
                 #:metadata (morph-load-metadata file))
     (assert-equal (string-append (string-take story 53) "\n")
                   (example-text "llama.scm" '("q.gguf" "15")))
     ;; This prompt is long enough to be multiplied as integers.
     (assert-true
      (string-prefix? (string-take story 53)
                      (example-text "llama.scm" `("q.gguf" "8" "--prompt"
                                                  ,(string-take story 41))))))))

(test "gpt2.scm gives the logits of the same layers in PyTorch"
  (in-scratch-folder
   (run-python
    "import numpy as np, torch, safetensors.torch, torch.nn.functional as F"
    "torch.manual_seed(1)"
    "ids, saved = [3, 1, 4, 1, 5], {}"
    "def new(name, *shape):"
    "    return saved.setdefault('transformer.' + name, torch.randn(shape) / 8)"
    "def linear(x, name, n):"
    "    w = new(name + '.weight', x.shape[1], n)"
    "    return x @ w + new(name + '.bias', n)"
    "def norm(x, name):"
    "    w, b = new(name + '.weight', 128), new(name + '.bias', 128)"
    "    return F.layer_norm(x, [128], w, b)"
    "x = new('wte.weight', 9, 128)[ids] + new('wpe.weight', 7, 128)[:5]"
    "for h in 'h.0.', 'h.1.':"
    "    qkv = linear(norm(x, h + 'ln_1'), h + 'attn.c_attn', 384).chunk(3, 1)"
    "    qkv = [part.view(5, 2, 64).transpose(0, 1) for part in qkv]"
    "    y = F.scaled_dot_product_attention(*qkv, is_causal=True)"
    "    x = x + linear(y.transpose(0, 1).flatten(1), h + 'attn.c_proj', 128)"
    "    y = linear(norm(x, h + 'ln_2'), h + 'mlp.c_fc', 512)"
    "    x = x + linear(F.gelu(y, approximate='tanh'), h + 'mlp.c_proj', 128)"
    "np.save('torch.npy', norm(x, 'ln_f') @ new('wte.weight', 9, 128).T)"
    "safetensors.torch.save_file(saved, 'model.safetensors')")
   (example-text "gpt2.scm"
                 '("model.safetensors" "ours.npy" "3" "1" "4" "1" "5"))
   (assert-close (morph->list (morph-load "torch.npy"))
                 (morph->list (morph-load "ours.npy")) #:atol 1e-5)))
