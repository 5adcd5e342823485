;;; Write text with a Llama model from a GGUF file, always taking the likeliest
;;; token.  One plan serves every position, and the cache of keys and values
;;; grows in place.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile llama.scm FILE.gguf TOKENS

(add-to-load-path (dirname (current-filename)))

(use-modules (morph)
             (script)
             (ice-9 binary-ports)
             (ice-9 format)
             (ice-9 match)
             (ice-9 regex)
             (ice-9 string-fun)
             (rnrs bytevectors)
             (srfi srfi-11))

(define-values (file wanted)
  (match (command-line)
    ((_ file (= string->number (? exact-integer? (? positive? wanted))))
     (values file wanted))
    (_ (fail "give a GGUF file, and a positive number of tokens"))))

(define metadata (with-plain-errors (morph-load-metadata file)))

(define* (setting key #:optional default)
  (or (assoc-ref metadata key) default (fail "~a has no setting ~a" file key)))

(for-each (lambda (key usual)
            (unless (equal? (setting key usual) usual)
              (fail "~a is ~a, but only ~a is understood"
                    key (setting key) usual)))
          '("general.architecture" "tokenizer.ggml.model"
            "llama.rope.scaling.type")
          '("llama" "llama" "none"))

(define tensors (with-plain-errors (morph-load file #:map? #t)))

;; Biases, experts and the like would be left out silently.
(for-each (match-lambda
            ((name . _)
             (unless (string-match "(token_embd|output|_norm|attn_[qkv]|\
ffn_(gate|up|down))\\.weight$" name)
               (fail "~a has the unknown tensor ~a" file name))))
          tensors)

(define (weight name)
  (or (assoc-ref tensors (string-append name ".weight"))
      (fail "~a has no tensor ~a.weight" file name)))

;;; The model

(define layers (setting "llama.block_count"))
(define heads (setting "llama.attention.head_count"))
(define key-heads (setting "llama.attention.head_count_kv" heads))
(define head-width
  (setting "llama.attention.key_length"
           (/ (setting "llama.embedding_length") heads)))

;; How many positions the cache holds.
(define filled (make-extent 'filled #:min 1 #:capacity wanted))

(define (normalize x weight)
  (morph-rms-norm x #:weight weight
                  #:eps (setting "llama.attention.layer_norm_rms_epsilon")))

;; The angle by which each element turns for a position: the same for both of a
;; pair, but of opposite signs.
(define frequencies
  (let ((base (setting "llama.rope.freq_base" 1e4))
        (width (setting "llama.rope.dimension_count" head-width)))
    (morph (map (lambda (i)
                  (let ((angle (if (< i width) (expt base (- (/ i width))) 0.)))
                    (list (- angle) angle)))
                (iota (/ head-width 2) 0 2)))))

(define (rotation position)
  "Return a procedure that turns neighbouring elements of heads for POSITION."
  (let* ((angles (morph* frequencies position))
         (cosines (morph-cast (morph-cos angles) 'f32))
         (sines (morph-cast (morph-sin angles) 'f32)))
    (lambda (x)
      (let ((pairs (morph-reshape x (list -1 (/ head-width 2) 2))))
        (morph+ (morph* pairs cosines)
                (morph* (morph-reverse pairs 2) sines))))))

(define (run-layer layer x cache position rotate)
  "Return X after LAYER, and its CACHE with the key and value at POSITION."
  (define (part name)
    (weight (format #f "blk.~a.~a" layer name)))
  (define (times name x)
    (morph-matvec (part name) x))
  (define (by-head x)
    (morph-reshape x (list -1 1 head-width)))
  (let* ((y (normalize x (part "attn_norm")))
         (queries (by-head (rotate (times "attn_q" y))))
         (entry (morph-stack (list (by-head (rotate (times "attn_k" y)))
                                   (by-head (times "attn_v" y)))))
         (cache (morph-dynamic-update-slice (morph-donate cache) entry
                                            (list 0 0 position 0)))
         (seen (apply attention-morphism queries
                      (morph-unstack (morph-bound cache 2 filled))))
         (x (morph+ x (times "attn_output" (morph-flatten seen))))
         (y (normalize x (part "ffn_norm")))
         (hidden (morph* (morph-silu (times "ffn_gate" y)) (times "ffn_up" y))))
    (values (morph+ x (times "ffn_down" hidden)) cache)))

(define (logits x)
  (morph-matvec (or (assoc-ref tensors "output.weight") (weight "token_embd"))
                (normalize x (weight "output_norm"))))

(define step
  (morph-jit
   (lambda (token caches)
     (let* ((position (morph- (extent-value filled) 1))
            (rotate (rotation position)))
       (let loop ((layer 0)
                  (x (morph-cast (morph-take (weight "token_embd") token) 'f32))
                  (updated '()))
         (if (= layer layers)
             (values (morph-argmax (logits x)) (reverse updated))
             (let-values (((x cache) (run-layer layer x (list-ref caches layer)
                                                position rotate)))
               (loop (1+ layer) x (cons cache updated)))))))))

(define (empty-cache layer)
  "Return room for LAYER's keys and its values, by head and position."
  (realize (morph-zeros (list 2 key-heads wanted head-width) #:dtype 'f32)))

;;; The text

(define pieces (setting "tokenizer.ggml.tokens"))
(define first-token (setting "tokenizer.ggml.bos_token_id" 1))
(define last-token (setting "tokenizer.ggml.eos_token_id" 2))

(define (token->bytes token first?)
  "Return TOKEN's text.  A piece marks a space by U+2581, or names one byte."
  (let ((piece (vector-ref pieces token)))
    (if (and (= (string-length piece) 6) (string-prefix? "<0x" piece))
        (make-bytevector 1 (string->number (substring piece 3 5) 16))
        (let ((text (string-replace-substring piece "\u2581" " ")))
          (string->utf8 (if (and first? (string-prefix? " " text))
                            (string-drop text 1)
                            text))))))

(define (generate)
  "Write the text.  Return how many steps followed the first, which also makes
the plan, and when that one ended."
  (let loop ((count 1) (token (morph first-token))
             (caches (map empty-cache (iota layers))) (start #f))
    (let*-values (((token caches)
                   (with-extents ((filled count)) (step token caches)))
                  ((id) (morph->scalar token))
                  ((ended?) (or (= id last-token) (= id first-token)))
                  ((start) (or start (get-internal-real-time))))
      (unless ended?
        (put-bytevector (current-output-port) (token->bytes id (= count 1)))
        (force-output))
      (if (or ended? (= count wanted))
          (values (1- count) start)
          (loop (1+ count) token caches start)))))

(with-plain-errors
 (let*-values (((steps start) (generate))
               ((seconds) (/ (- (get-internal-real-time) start)
                             1.0 internal-time-units-per-second)))
   (newline)
   (force-output)
   (when (positive? steps)
     (format (current-error-port) "~,1f tokens a second, after the first~%"
             (/ steps seconds)))))
