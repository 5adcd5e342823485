;;; Print the N (5) lines of FILE that a BERT model finds nearest in meaning to
;;; QUESTION, each after its cosine and its number.  FILE is in UTF-8.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile search.scm FOLDER FILE QUESTION [--top N]
;;;
;;; FOLDER has a model of Sentence Transformers: model.safetensors, and the JSON
;;; files beside it and in 1_Pooling, which take guile-json.  Get those from
;;; https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2 (91 MB), as
;;; with the command of Python's huggingface_hub:
;;;
;;;   hf download sentence-transformers/all-MiniLM-L6-v2 --local-dir minilm \
;;;     --include '*.json' --include model.safetensors
;;;   guile search.scm minilm notes.txt 'When is the dentist?'

(add-to-load-path (dirname (current-filename)))

(use-modules (morph)
             ((morph operators) #:select (at))
             (models command)
             (models files)
             (script)
             (tokenizers load)
             (ice-9 format)
             (ice-9 match)
             (srfi srfi-1)
             (srfi srfi-11))

(answer-help (current-filename))

(define-values (operands options) (parse-command-line #:valued '(top)))
(define top (number-option options 'top 5 count? "a positive integer"))
(define-values (folder file question)
  (match operands
    ((folder file question) (values folder file question))
    (_ (fail "give a model's folder, a file and a question; see --help"))))

;;; The model

(define config (read-settings folder "config.json"))

(setting-among config "model_type" '("bert"))
(setting-among config "hidden_act" '("gelu") "gelu")
(setting-among config "position_embedding_type" '("absolute") "absolute")
(for-each (lambda (module)
            (setting-among module "type"
                           (map (lambda (name)
                                  (string-append "sentence_transformers.models."
                                                 name))
                                '("Transformer" "Pooling" "Normalize"))))
          (subsettings (read-settings folder "modules.json") '()))
(let ((pooling (read-settings folder "1_Pooling/config.json")))
  (setting-among pooling "pooling_mode_mean_tokens" '(#t))
  (setting-among pooling "pooling_mode_cls_token" '(#f) #f)
  (setting-among pooling "pooling_mode_max_tokens" '(#f) #f))

(define (size key) (setting config key count?))
(define width (size "hidden_size"))
(define context
  (min (size "max_position_embeddings")
       (setting (read-settings folder "sentence_bert_config.json")
                "max_seq_length" count?)))

;; Each of these takes its weights, and returns the procedure that applies them.

(define (linear weight name inputs outputs)
  (let ((w (weight (string-append name ".weight") outputs inputs))
        (b (weight (string-append name ".bias") outputs)))
    (lambda (x) (morph+ (morph-matmul x (morph-transpose w)) b))))

(define (layer-norm weight name)
  (let ((w (weight (string-append name ".LayerNorm.weight") width))
        (b (weight (string-append name ".LayerNorm.bias") width))
        (eps (setting config "layer_norm_eps" real? 1e-12)))
    (lambda (x) (morph-layer-norm x #:weight w #:bias b #:eps eps))))

(define (encoder-layer weight i)
  (define (part name) (format #f "encoder.layer.~a.~a" i name))
  (define hidden (size "intermediate_size"))
  (define heads (size "num_attention_heads"))
  (define (by-head name)
    (let ((project (linear weight (part name) width width)))
      (lambda (x)
        (match (morph-shape x)
          (#(lines tokens _)
           (morph-swap-axes
            (morph-reshape (project x) (list lines tokens heads -1)) 1 2))))))
  (let ((queries (by-head "attention.self.query"))
        (keys (by-head "attention.self.key"))
        (contents (by-head "attention.self.value"))
        (mix (linear weight (part "attention.output.dense") width width))
        (norm-1 (layer-norm weight (part "attention.output")))
        (up (linear weight (part "intermediate.dense") width hidden))
        (down (linear weight (part "output.dense") hidden width))
        (norm-2 (layer-norm weight (part "output"))))
    (lambda (x present)
      (let* ((seen (attention-morphism (queries x) (keys x) (contents x)
                                       #:mask (at present : 'new 'new :)))
             (seen (morph-reshape (morph-swap-axes seen 1 2) (morph-shape x)))
             (x (norm-1 (morph+ x (mix seen)))))
        (norm-2 (morph+ x (down (morph-gelu (up x)))))))))

(define (encoder weight)
  "Return the procedure from rows of ids, padded with -1, to unit vectors."
  (define (table name rows)
    (weight (format #f "embeddings.~a_embeddings.weight" name)
            (size rows) width))
  (let ((words (table "word" "vocab_size"))
        (positions (table "position" "max_position_embeddings"))
        (types (table "token_type" "type_vocab_size"))
        (norm (layer-norm weight "embeddings"))
        (layers (map (lambda (i) (encoder-layer weight i))
                     (iota (size "num_hidden_layers")))))
    (lambda (ids)
      (let* ((present (morph>= ids 0))
             (x (morph+ (morph-cast (morph-take words (morph-maximum ids 0))
                                    'f32)
                        (at types 0)
                        (at positions (: (vector-ref (morph-shape ids) 1)))))
             (x (fold (lambda (layer x) (layer x present)) (norm x) layers))
             (sum (morph-sum (morph-where (at present : : 'new) x 0) #:axis 1)))
        (morph/ sum (morph-norm sum #:axis 1 #:keepdims? #t))))))

(define embed-padded
  (with-plain-errors
   (morph-jit (call-with-weights (weights-file folder) encoder
                                 #:spare '("position_ids" "pooler.dense.weight"
                                           "pooler.dense.bias")))))

(define (embed rows)
  "Return a unit vector for each list of ids in ROWS.  Padding them to a
multiple of four keeps the plans few."
  (let ((size (min context (* 4 (ceiling-quotient (apply max (map length rows))
                                                  4)))))
    (embed-padded (morph (map (lambda (ids)
                                (append ids
                                        (make-list (- size (length ids)) -1)))
                              rows)))))

;;; The search

(define tokenizer (with-plain-errors (folder-tokenizer folder "WordPiece")))

(define (text->ids text too-long)
  "Return the ids of as much of TEXT as fits.  If some is left out, first call
TOO-LONG with the count of all."
  (let* ((before (tokenizer-prefix tokenizer))
         (after (tokenizer-suffix tokenizer))
         (ids (tokenize tokenizer text))
         (excess (- (+ (length before) (length ids) (length after)) context)))
    (when (positive? excess)
      (too-long (+ context excess)))
    (append before (drop-right ids (max 0 excess)) after)))

(define (line-ids line number)
  (text->ids line
             (lambda (count)
               (format (current-error-port)
                       "line ~a has ~a tokens, and only ~a are read~%"
                       number count context))))

(define (cosines rows sought)
  "Return the cosine of each of ROWS with the vector SOUGHT."
  (if (null? rows)
      '()
      (let-values (((batch rest) (split-at rows (min 32 (length rows)))))
        (append (morph->list (morph-matvec (embed batch) sought))
                (cosines rest sought)))))

(with-plain-errors
 (when (string-every char-whitespace? question)
   (fail "the question is empty"))
 (let* ((asked (text->ids question
                          (lambda (count)
                            (fail "the question has ~a tokens, but the model's \
context holds ~a" count context))))
        (lines (read-lines file))
        (start (get-internal-real-time))
        (entries (filter-map (lambda (line number)
                               (and (not (string-null? line))
                                    (list (line-ids line number) number line)))
                             lines (iota (length lines) 1)))
        ;; Lines of like length share a batch, and so need little padding.
        (entries (stable-sort entries (lambda (a b)
                                        (< (length (car a)) (length (car b))))))
        (scores (cosines (map car entries) (at (embed (list asked)) 0))))
   (when (null? entries)
     (fail "~a has no text" file))
   (for-each (match-lambda
               ((score _ number line)
                (format #t "~7,4f ~5d  ~a~%" score number line)))
             (take (stable-sort (map cons scores entries)
                                (lambda (a b) (> (car a) (car b))))
                   (min top (length entries))))
   (force-output)
   (format (current-error-port) "~,1f lines a second~%"
           (/ (length entries) (seconds-since start)))))
