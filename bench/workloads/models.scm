;;; Our side of the models in models.py, each with and without morph-jit.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads models)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (morph optim)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:use-module (timing row))

;;; Parameters are flat alists with PyTorch's names and layouts.

(define (getter params)
  (lambda parts
    (let ((name (string-join (map (lambda (p) (simple-format #f "~a" p)) parts)
                             ".")))
      (or (assoc-ref params name) (error "no parameter" name)))))

(define (extent x axis) (vector-ref (morph-shape x) axis))

(define (linear p x . name)
  (morph+ (morph-matmul x (morph-transpose (apply p (append name '(weight)))))
          (apply p (append name '(bias)))))

(define (layer-norm p x eps . name)
  (morph-layer-norm x #:eps eps #:weight (apply p (append name '(weight)))
                    #:bias (apply p (append name '(bias)))))

(define (split-heads x width)
  (morph-swap-axes (morph-reshape x (list (extent x 0) (extent x 1) -1 width))
                   1 2))

(define (join-heads x)
  (morph-reshape (morph-swap-axes x 1 2) (list (extent x 0) (extent x 2) -1)))

(define (channels v) (morph-reshape v '(-1 1 1)))

;;; all-MiniLM-L6-v2: BERT, mean pooling and normalization

(define (minilm params tokens mask)
  (define p (getter params))
  (define (layer i x)
    (define (dense x name) (linear p x 'encoder.layer i name))
    (define (norm x name) (layer-norm p x 1e-12 'encoder.layer i name))
    (let* ((seen (attention-morphism
                  (split-heads (dense x 'attention.self.query) 32)
                  (split-heads (dense x 'attention.self.key) 32)
                  (split-heads (dense x 'attention.self.value) 32)
                  #:mask (morph-unsqueeze mask '(1 2))))
           (x (norm (morph+ x (dense (join-heads seen) 'attention.output.dense))
                    'attention.output.LayerNorm)))
      (norm (morph+ x (dense (morph-gelu (dense x 'intermediate.dense))
                             'output.dense))
            'output.LayerNorm)))
  (let* ((x (morph+ (morph-take (p 'embeddings.word_embeddings.weight) tokens)
                    (morph-index (p 'embeddings.position_embeddings.weight)
                                 (slice 0 (extent tokens 1)))
                    (morph-index (p 'embeddings.token_type_embeddings.weight)
                                 0)))
         (x (fold layer (layer-norm p x 1e-12 'embeddings.LayerNorm) (iota 6)))
         (m (morph-unsqueeze (morph-cast mask 'f32) -1))
         (mean (morph/ (morph-sum (morph* x m) #:axis 1)
                       (morph-sum m #:axis 1))))
    (morph/ mean (morph-sqrt (morph-sum (morph-square mean)
                                        #:axis 1 #:keepdims? #t)))))

;;; ResNet-18, and MobileNetV2's inverted residual block

(define (frozen-bn p x . name)
  (define (part s) (apply p (append name (list s))))
  (let ((scale (morph* (part 'weight)
                       (morph-rsqrt (morph+ (part 'running_var) 1e-5)))))
    (morph+ (morph* x (channels scale))
            (channels (morph- (part 'bias)
                              (morph* (part 'running_mean) scale))))))

(define (resnet params images)
  (define p (getter params))
  (define (block stage i x)
    (let* ((at (simple-format #f "layer~a.~a" stage i))
           (stride (if (and (> stage 1) (= i 0)) 2 1))
           (y (morph-conv x (p at 'conv1.weight) #:stride stride #:padding 1))
           (y (morph-conv (morph-relu (frozen-bn p y at 'bn1))
                          (p at 'conv2.weight) #:padding 1))
           (skip (if (= stride 1)
                     x
                     (frozen-bn p (morph-conv x (p at "downsample.0.weight")
                                              #:stride 2)
                                at "downsample.1"))))
      (morph-relu (morph+ (frozen-bn p y at 'bn2) skip))))
  (let* ((x (morph-conv images (p 'conv1.weight) #:stride 2 #:padding 3))
         (x (morph-pool 'max (morph-relu (frozen-bn p x 'bn1)) 3
                        #:stride 2 #:padding 1))
         (x (fold block x '(1 1 2 2 3 3 4 4) '(0 1 0 1 0 1 0 1))))
    (linear p (morph-mean x #:axis '(2 3)) 'fc)))

(define (depthwise-block params x)
  (define p (getter params))
  (let* ((y (morph-clip (frozen-bn p (morph-conv x (p 'expand)) 'bn1) 0 6))
         (y (morph-conv y (p 'depthwise) #:padding 1 #:groups 192))
         (y (morph-clip (frozen-bn p y 'bn2) 0 6)))
    (morph+ x (frozen-bn p (morph-conv y (p 'project)) 'bn3))))

;;; ViT-Ti/16, whose layers are also those of the language model that is trained

(define (transformer p x layers causal?)
  (define (layer i x)
    (match-let* ((qkv (linear p (layer-norm p x 1e-5 i 'ln1) i 'qkv))
                 ((q k v) (map (lambda (x) (split-heads x 64))
                               (morph-split qkv 3 -1)))
                 (seen (attention-morphism q k v #:causal? causal?))
                 (x (morph+ x (linear p (join-heads seen) i 'out)))
                 (up (linear p (layer-norm p x 1e-5 i 'ln2) i 'up)))
      (morph+ x (linear p (morph-gelu up) i 'down))))
  (layer-norm p (fold layer x (iota layers)) 1e-5 'ln))

(define (vit params images)
  (define p (getter params))
  (let* ((count (extent images 0))
         (patches (morph-reshape (morph-conv images (p 'patch.weight)
                                             #:stride 16)
                                 (list count 192 -1)))
         (x (morph-concat (list (morph-broadcast-to (p 'class)
                                                    (list count 1 192))
                                (morph+ (morph-swap-axes patches 1 2)
                                        (p 'patch.bias)))
                          1))
         (x (transformer p (morph+ x (p 'position)) 12 #f)))
    (linear p (morph-index x (slice #f #f) 0) 'head)))

;;; SmolLM2-135M: a Llama with grouped queries and tied embeddings

(define filled (make-extent 'filled #:min 1 #:capacity 256))
(define frequencies (morph (map (lambda (i) (expt 1e5 (/ i -32.))) (iota 32))))

(define (llama params tokens caches)
  "Return the logits after TOKENS, the last of the filled ones, and the caches."
  (define p (getter params))
  (define count (extent tokens 0))
  (define dtype (morph-dtype (car caches)))
  (define start (morph- (extent-value filled) count))
  (define angles (morph-outer (morph+ start (morph-iota count)) frequencies))
  (define cosines (morph-cast (morph-cos angles) dtype))
  (define sines (morph-cast (morph-sin angles) dtype))
  (define (rotate x)
    (match-let (((a b) (morph-split x 2 -1)))
      (morph-concat (list (morph- (morph* a cosines) (morph* b sines))
                          (morph+ (morph* b cosines) (morph* a sines)))
                    -1)))
  (define (heads x) (morph-swap-axes (morph-reshape x (list count -1 64)) 0 1))
  (let loop ((i 0) (caches caches) (done '())
             (x (morph-cast (morph-take (p 'model.embed_tokens.weight) tokens)
                            dtype)))
    (define (times name x)
      (morph-matmul x (morph-transpose (p 'model.layers i name 'weight))))
    (define (norm name x)
      (morph-rms-norm x #:weight (p 'model.layers i name 'weight)))
    (if (null? caches)
        (values (morph-matvec (p 'model.embed_tokens.weight)
                              (morph-rms-norm (morph-index x -1)
                                              #:weight (p 'model.norm.weight)))
                (reverse done))
        (let* ((y (norm 'input_layernorm x))
               (entry (morph-stack
                       (list (rotate (heads (times 'self_attn.k_proj y)))
                             (heads (times 'self_attn.v_proj y)))))
               (cache (morph-dynamic-update-slice (morph-donate (car caches))
                                                  entry (list 0 0 start 0)))
               (kv (morph-unstack (morph-bound cache 2 filled)))
               (seen (attention-morphism
                      (rotate (heads (times 'self_attn.q_proj y)))
                      (first kv) (second kv) #:causal? #t))
               (x (morph+ x (times 'self_attn.o_proj
                                   (morph-reshape (morph-swap-axes seen 0 1)
                                                  (list count -1)))))
               (y (norm 'post_attention_layernorm x))
               (h (morph* (morph-silu (times 'mlp.gate_proj y))
                          (times 'mlp.up_proj y))))
          (loop (1+ i) (cdr caches) (cons cache done)
                (morph+ x (times 'mlp.down_proj h)))))))

;;; Training

(define (lm-loss params tokens targets)
  (define p (getter params))
  (let ((x (transformer p (morph+ (morph-take (p 'wte) tokens) (p 'wpe)) 2 #t)))
    (morph-mean (morph-cross-entropy (morph-matmul x (morph-transpose (p 'wte)))
                                     targets))))

(define (convnet-loss params images labels)
  (define p (getter params))
  (define (layer i x)
    (let-values (((y mean variance)
                  (morph-batch-norm (morph-conv x (p i 'conv) #:padding 1)
                                    #:weight (p i 'bn.weight)
                                    #:bias (p i 'bn.bias))))
      (if (odd? i) (morph-pool 'max (morph-relu y) 2) (morph-relu y))))
  (let ((x (morph-mean (fold layer images (iota 6)) #:axis '(2 3))))
    (morph-mean (morph-cross-entropy (linear p x 'fc) labels))))

(define (adam-step loss)
  (lambda (params state . batch)
    (let*-values (((value grads)
                   (apply (morph-value-and-grad loss) params batch))
                  ((params state)
                   (optimizer-step (adam 1e-3) state params grads)))
      (list value params state))))

(define (lstm-cell input h c hh)
  "Return the next H and C."
  (match-let* (((i f g o) (morph-split (morph+ input (morph-matmul h hh)) 4 1))
               (c (morph+ (morph* (morph-sigmoid f) c)
                          (morph* (morph-sigmoid i) (morph-tanh g)))))
    (list (morph* (morph-sigmoid o) (morph-tanh c)) c)))

(define (unrolled inputs zeros hh)
  (let loop ((inputs (morph-unstack inputs)) (h zeros) (c zeros) (hs '()))
    (if (null? inputs)
        (morph-stack (reverse hs))
        (match (lstm-cell (car inputs) h c hh)
          ((h c) (loop (cdr inputs) h c (cons h hs)))))))

(define (folded inputs zeros hh)
  (define (step input state)
    (let ((state (lstm-cell input (first state) (second state) hh)))
      (values state (first state))))
  (let-values (((state hs) (morph-fold-map step (list zeros zeros) inputs)))
    hs))

(define (lstm-gradient recur)
  (morph-grad
   (lambda (params xs targets)
     "XS is by time, example and feature."
     (define p (getter params))
     (let ((hs (recur (linear p xs 'ih)
                      (morph-zeros (list (extent xs 1) 128) #:dtype 'f32)
                      (morph-transpose (p 'hh)))))
       (morph-mean (morph-square (morph- (linear p hs 'out) targets)))))))

;;; The rows.  Each of these takes morph-jit or identity, and then the inputs,
;;; and returns the thunk to time.

(define (on-arguments f)
  (lambda (wrap . arguments)
    (let ((f (wrap f)))
      (lambda () (realize (apply f arguments))))))

(define (forward model)
  (lambda (wrap params . inputs)
    (apply (on-arguments (lambda inputs (apply model params inputs)))
           wrap inputs)))

(define (decoder wrap params token . caches)
  (define step (wrap (lambda (token caches) (llama params token caches))))
  (lambda ()
    (let-values (((logits next)
                  (with-extents ((filled 129)) (step token caches))))
      (set! caches next)
      (car (realize (cons logits next))))))

(define (trainer loss)
  (lambda (wrap params . batch)
    (define state (optimizer-init (adam 1e-3) params))
    (define step (wrap (adam-step loss)))
    (define losses '())
    (lambda ()
      (match (realize (apply step params state batch))
        ((loss new next)
         (set! params new)
         (set! state next)
         (when (< (length losses) 3)
           (set! losses (cons loss losses)))
         (reverse losses))))))

(define-syntax-rule (define-models (jitted plain prepare) ...)
  (begin
    (define-prepared-rows (jitted) inputs (apply prepare morph-jit inputs)) ...
    (define-prepared-rows (plain) inputs (apply prepare identity inputs)) ...))

(define-models
  ("minilm-8x128" "minilm-8x128+no-jit" (forward minilm))
  ("resnet18-1" "resnet18-1+no-jit" (forward resnet))
  ("depthwise-block" "depthwise-block+no-jit" (forward depthwise-block))
  ("vit-4" "vit-4+no-jit" (forward vit))
  ("llama-token" "llama-token+no-jit" decoder)
  ("transformer-step" "transformer-step+no-jit" (trainer lm-loss))
  ("convnet-step" "convnet-step+no-jit" (trainer convnet-loss))
  ("lstm-grad+unrolled" "lstm-grad+no-jit"
   (on-arguments (lstm-gradient unrolled))))

(define-prepared-rows ("lstm-grad") inputs
  (apply (on-arguments (lstm-gradient folded)) morph-jit inputs))
