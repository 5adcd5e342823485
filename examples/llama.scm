;;; Write text with a Llama model, until it stops or has written TOKENS (512).
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile llama.scm MODEL [TOKENS] [OPTION...]
;;;
;;;   --prompt TEXT    answer TEXT; or continue it, if there is no chat template
;;;   --raw            continue the prompt even if there is one
;;;   --chat           answer each line of the input, as one conversation
;;;   --system TEXT    the system message, in place of the template's own
;;;   --temperature T  sample at T; the default, 0, takes the likeliest token
;;;   --top-k K        sample among the K likeliest tokens (50)
;;;   --top-p P        and among the fewest whose probability reaches P (1)
;;;   --seed N         repeat a run's samples
;;;
;;; MODEL is a GGUF file, or a folder with config.json, model.safetensors,
;;; tokenizer.json and tokenizer_config.json, which takes guile-json.  Get those
;;; from https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct (270 MB), as
;;; with the command of Python's huggingface_hub:
;;;
;;;   hf download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir smollm2 \
;;;     --include '*.json' --include model.safetensors
;;;   guile llama.scm smollm2 --prompt 'What is the capital of France?'

(add-to-load-path (dirname (current-filename)))

(use-modules (morph)
             (models command)
             (models llama)
             (models llama-files)
             (script)
             (tokenizers load)
             (ice-9 binary-ports)
             (ice-9 format)
             (ice-9 iconv)
             (ice-9 match)
             (ice-9 rdelim)
             (rnrs bytevectors)
             (srfi srfi-1)
             (srfi srfi-11))

(answer-help (current-filename))

(define-values (operands options)
  (parse-command-line #:flags '(raw chat)
                      #:valued '(prompt system temperature top-k top-p seed)))

(define-values (name wanted)
  (match operands
    ((name) (values name #f))
    ((name (= string->number (? count? wanted))) (values name wanted))
    (_ (fail "give a model, and perhaps a count of tokens; see --help"))))

(define prompt (assq-ref options 'prompt))
(define chat? (assq-ref options 'chat))
(define raw? (assq-ref options 'raw))

(when (and chat? (or prompt raw?))
  (fail "--chat goes with neither --prompt nor --raw"))

;;; Choosing a token

(define temperature
  (number-option options 'temperature 0 (negate negative?) "0 or more"))
(define top-k (number-option options 'top-k 50 count? "a positive integer"))
(define top-p
  (number-option options 'top-p 1 (lambda (p) (and (< 0 p) (<= p 1)))
                 "a number above 0 and at most 1"))

(and=> (number-option options 'seed #f
                      (lambda (n) (and (exact-integer? n) (< -1 n (expt 2 64))))
                      "an integer from 0 below 2^64")
       morph-seed!)

(define (choose logits)
  (if (zero? temperature)
      (morph-argmax logits)
      (let*-values (((best ids) (morph-top-k logits
                                             (min top-k (morph-size logits))))
                    ((best) (morph/ (morph-cast (morph- best (morph-max best))
                                                'f64)
                                    (exact->inexact temperature)))
                    ((before) (morph-cumsum (morph-softmax best)
                                            #:exclusive? #t)))
        (morph-take ids (morph-categorical
                         (morph-where (morph< before (exact->inexact top-p))
                                      best -inf.0))))))

;;; Writing

(define model (with-plain-errors (load-model name)))
(define tokenizer (model-tokenizer model))
(define context (model-context model))

(define (room-after ids)
  "Return how many tokens can follow IDS within the context."
  (when (> (length ids) context)
    (fail "the ~a has ~a tokens, but the model's context holds ~a"
          (if chat? "conversation" "prompt") (length ids) context))
  (- (1+ context) (length ids)))

(define (starts-with-space? bytes)
  (and (positive? (bytevector-length bytes))
       (= (bytevector-u8-ref bytes 0) (char->integer #\space))))

(define* (write-text read ids start limit #:key continued?)
  "Give READ the tokens IDS from START on, and write at most LIMIT more as they
come.  Return the tokens that it has read since, and the text."
  (define-values (copy copied) (open-bytevector-output-port))
  (define ends (cons (model-first-token model) (model-end-tokens model)))
  (define (write-token id first?)
    (let* ((bytes (token->bytes tokenizer id))
           (skip (if (and first? (not continued?) (tokenizer-space? tokenizer)
                          (starts-with-space? bytes))
                     1
                     0)))
      (put-bytevector copy bytes skip)
      (put-bytevector (current-output-port) bytes skip)
      (force-output)))
  (define first-id (morph->scalar (read (drop ids start) start)))
  (define began #f)
  (let loop ((id first-id) (position (length ids)) (count 1) (written '()))
    ;; The first two tokens may each have needed a plan.
    (when (<= count 2)
      (set! began (get-internal-real-time)))
    (unless (memv id ends)
      (write-token id (= count 1)))
    (if (or (memv id ends) (= count limit))
        (let ((seconds (seconds-since began)))
          (newline)
          (force-output)
          (when (and (= position context) (not (memv id ends)))
            (format (current-error-port) "The model's context is full.~%"))
          (when (> count 2)
            (format (current-error-port)
                    "~,1f tokens a second, after the second~%"
                    (/ (- count 2) seconds)))
          (values (reverse written)
                  (bytevector->string (copied) "UTF-8" 'substitute)))
        (loop (morph->scalar (read (list id) position))
              (1+ position) (1+ count) (cons id written)))))

(define (write-after ids . keywords)
  (let* ((room (room-after ids))
         ;; Some files, as stories260K, understate their context.  So a count
         ;; with no prompt is taken as it is.
         (limit (if (and wanted (not prompt))
                    wanted
                    (min (or wanted 512) room))))
    (apply write-text
           (make-reader (model-network model) (+ (length ids) limit -1) choose)
           ids 0 limit keywords)))

(define (continue text)
  (let ((ids (append (tokenizer-prefix tokenizer)
                     (if (string-null? text) '() (tokenize tokenizer text)))))
    (room-after ids)
    (display text)
    (write-after (if (null? ids) (list (model-first-token model)) ids)
                 #:continued? (not (string-null? text)))))

;;; Talking

(define opening
  (match (assq-ref options 'system)
    (#f '())
    (text `(("system" . ,text)))))

(define (chat-ids messages)
  "Return the tokens that ask for the reply to MESSAGES."
  (let ((ids (tokenize tokenizer ((model-chat model) messages)))
        (prefix (tokenizer-prefix tokenizer)))
    ;; Some templates write the prefix themselves.
    (if (every = prefix ids) ids (append prefix ids))))

(define (converse)
  "Answer each line of the input, reading only what the cache lacks."
  (define read (make-reader (model-network model) context choose))
  (let loop ((messages opening) (cached '()))
    (when (isatty? (current-input-port))
      (display "> ")
      (force-output))
    (match (read-line)
      ((? eof-object?) #t)
      ((= string-trim-both "") (loop messages cached))
      ((= string-trim-both line)
       (let*-values (((messages) `(,@messages ("user" . ,line)))
                     ((ids) (chat-ids messages))
                     ((start) (or (list-index (negate =) cached ids)
                                  (min (length cached) (1- (length ids)))))
                     ((written text)
                      (write-text read ids start
                                  (min (or wanted 512) (room-after ids)))))
         (loop `(,@messages ("assistant" . ,text)) (append ids written)))))))

(with-plain-errors
 (cond ((and chat? (model-chat model)) (converse))
       ((and prompt (model-chat model) (not raw?))
        (write-after (chat-ids `(,@opening ("user" . ,prompt)))))
       ((and (or chat? (pair? opening)) (not (model-chat model)))
        (fail "~a has no chat template, for --chat or --system" name))
       ((pair? opening)
        (fail "--system needs --chat, or --prompt without --raw"))
       (else (continue (or prompt "")))))
