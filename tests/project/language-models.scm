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

(define* (run-example name arguments #:optional (overrides '()))
  "Run the example NAME here, with the alist OVERRIDES in place of those exports
of (morph).  Return its standard output."
  (let ((module (make-fresh-user-module))
        (load-path %load-path))
    (for-each (match-lambda ((name . value) (module-define! module name value)))
              overrides)
    (set-program-arguments (cons name arguments))
    (with-output-to-string
      (lambda ()
        (with-error-to-port (%make-void-port "w")
          (lambda ()
            (save-module-excursion
             (lambda ()
               (set-current-module module)
               (primitive-load (example-file name))
               ;; A script that is on the path cannot tell its own folder.
               (set! %load-path load-path)))))))))

(test "llama.scm prints the published story, and nothing else"
  (assert-equal (file-text (weights-file "stories260K-greedy.txt"))
                (run-example "llama.scm"
                             (list (weights-file "stories260K.gguf") "256"))))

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
  (run-example "llama.scm" (list (weights-file "stories260K.gguf") "256")
               `((morph-jit . ,watched-jit)))
  (assert-equal (make-list 256 (plans-made)) plans)
  ;; The model has five layers.
  (assert-equal 5 (length storages)))

(test "llama.scm's logits are the published ones"
  (define expected (morph-load (weights-file "stories260K-logits.npy")))
  (define rows '())
  (run-example "llama.scm" (list (weights-file "stories260K.gguf") "16")
               `((morph-jit . ,identity)
                 (morph-argmax . ,(lambda (logits)
                                    (set! rows (cons (morph->list logits) rows))
                                    (morph-argmax logits)))))
  (assert-close (morph->list expected) (reverse rows) #:atol 1e-4))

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
                   (run-example "llama.scm" '("q.gguf" "15"))))))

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
   (run-example "gpt2.scm"
                '("model.safetensors" "ours.npy" "3" "1" "4" "1" "5"))
   (assert-close (morph->list (morph-load "torch.npy"))
                 (morph->list (morph-load "ours.npy")) #:atol 1e-5)))
