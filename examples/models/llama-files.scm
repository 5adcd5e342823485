;;; A Llama model, from a folder of safetensors and JSON, or from a GGUF file.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (models llama-files)
  #:use-module (ice-9 match)
  #:use-module (models command)
  #:use-module (models files)
  #:use-module (models llama)
  #:use-module (morph)
  #:use-module (rnrs bytevectors)
  #:use-module (script)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-9)
  #:use-module (tokenizers chat)
  #:use-module (tokenizers load)
  #:export (load-model
            model-network
            model-tokenizer
            model-context
            model-first-token
            model-end-tokens
            model-chat))

(define-record-type <model>
  (make-model network tokenizer context first-token end-tokens chat)
  model?
  (network model-network)
  (tokenizer model-tokenizer)
  (context model-context)               ;how many tokens it was trained to see
  (first-token model-first-token)
  (end-tokens model-end-tokens)
  (chat model-chat))                    ;#f, or from messages to a prompt

;; What the two formats call each setting and tensor.
(define names
  '((width "hidden_size" "llama.embedding_length")
    (hidden "intermediate_size" "llama.feed_forward_length")
    (layers "num_hidden_layers" "llama.block_count")
    (heads "num_attention_heads" "llama.attention.head_count")
    (key-heads "num_key_value_heads" "llama.attention.head_count_kv")
    (head-width "head_dim" "llama.attention.key_length")
    (eps "rms_norm_eps" "llama.attention.layer_norm_rms_epsilon")
    (embedding "model.embed_tokens" "token_embd")
    (output-norm "model.norm" "output_norm")
    (output "lm_head" "output")
    (layer "model.layers" "blk")
    (attention-norm "input_layernorm" "attn_norm")
    (queries "self_attn.q_proj" "attn_q")
    (keys "self_attn.k_proj" "attn_k")
    (values "self_attn.v_proj" "attn_v")
    (mix "self_attn.o_proj" "attn_output")
    (feed-norm "post_attention_layernorm" "ffn_norm")
    (gate "mlp.gate_proj" "ffn_gate")
    (up "mlp.up_proj" "ffn_up")
    (down "mlp.down_proj" "ffn_down")))

(define* (load-network file settings #:key gguf? tokens tied? base turned)
  "Return the network in FILE, for so many TOKENS.  If TIED?, the embedding may
serve as the output too.  BASE and TURNED are as for make-llama."
  (define (name key)
    ((if gguf? third second) (assq key names)))
  (define (size key . default)
    (apply setting settings (name key) count? default))
  (define (tensor-name . parts)
    (string-join `(,@parts "weight") "."))
  (define width (size 'width))
  (define hidden (size 'hidden))
  (define heads (size 'heads))
  (define key-heads (size 'key-heads heads))
  (define head-width (size 'head-width (quotient width heads)))
  (define shapes
    `((attention-norm ,width)
      (queries ,(* heads head-width) ,width)
      (keys ,(* key-heads head-width) ,width)
      (values ,(* key-heads head-width) ,width)
      (mix ,width ,(* heads head-width))
      (feed-norm ,width)
      (gate ,hidden ,width) (up ,hidden ,width) (down ,width ,hidden)))
  (define (build weight)
    (define (layer i)
      (map (match-lambda
             ((key . shape)
              (cons key (apply weight (tensor-name (name 'layer)
                                                   (number->string i)
                                                   (name key))
                               shape))))
           shapes))
    (define embedding (tensor-name (name 'embedding)))
    (make-llama (weight embedding tokens width)
                (let loop ((i 0))
                  (if (= i (size 'layers))
                      '()
                      (let ((this (layer i))) (cons this (loop (1+ i))))))
                (weight (tensor-name (name 'output-norm)) width)
                (weight (cons (tensor-name (name 'output))
                              (if tied? (list embedding) '()))
                        tokens width)
                head-width key-heads (setting settings (name 'eps) real?)
                base (or turned head-width) gguf?))
  (call-with-weights file build #:spare '("rotary_emb.inv_freq")))

(define (assemble network tokenizer context first-token end-tokens template)
  (define (text id)
    (utf8->string (token->bytes tokenizer id)))
  (make-model network tokenizer context first-token end-tokens
              (and template
                   (lambda (messages)
                     (render-chat
                      template messages
                      `(("bos_token" . ,(text first-token))
                        ("eos_token" . ,(text (car end-tokens)))))))))

(define (load-gguf file)
  (define metadata (make-settings file (morph-load-metadata file)))
  (define (token name default)
    (setting metadata (format #f "tokenizer.ggml.~a_token_id" name)
             exact-integer? default))
  (setting-among metadata "general.architecture" '("llama"))
  (setting-among metadata "llama.rope.scaling.type" '("none") "none")
  (assemble
   (load-network
    file metadata #:gguf? #t #:tied? #t
    #:tokens (vector-length (setting metadata "tokenizer.ggml.tokens" vector?))
    #:base (setting metadata "llama.rope.freq_base" real? 1e4)
    #:turned (setting metadata "llama.rope.dimension_count" count? #f))
   (gguf-tokenizer metadata) (setting metadata "llama.context_length" count?)
   (token "bos" 1) (filter identity (list (token "eos" 2) (token "eot" #f)))
   (setting metadata "tokenizer.chat_template" string? #f)))

(define (load-folder folder)
  (define config (read-settings folder "config.json"))
  (define jinja (in-vicinity folder "chat_template.jinja"))
  (setting-among config "model_type" '("llama"))
  (setting-among config "hidden_act" '("silu") "silu")
  (setting-among config "rope_scaling" '(#f) #f)
  (setting-among config '("rope_parameters" "rope_type") '("default") "default")
  (assemble
   (load-network
    (weights-file folder) config
    #:tied? (setting config "tie_word_embeddings" boolean? #f)
    #:tokens (setting config "vocab_size" count?)
    #:base (setting config '("rope_parameters" "rope_theta") real?
                    (setting config "rope_theta" real? 1e4)))
   (folder-tokenizer folder "BPE")
   (setting config "max_position_embeddings" count?)
   (setting config "bos_token_id" exact-integer? 1)
   (match (setting config "eos_token_id"
                   (match-lambda ((or (? exact-integer?) #(_ _ ...)) #t) (_ #f))
                   2)
     (#(ids ...) ids)
     (id (list id)))
   (if (file-exists? jinja)
       (read-text jinja)
       (setting (read-settings folder "tokenizer_config.json") "chat_template"
                string? #f))))

(define (load-model name)
  "Return the model in the folder or the GGUF file NAME."
  (cond ((not (file-exists? name))
         (fail "there is no model ~a; --help says where to get one" name))
        ((file-is-directory? name) (load-folder name))
        ((string-suffix? ".safetensors" name)
         (fail "give the folder of ~a, which has its settings too" name))
        (else (load-gguf name))))
