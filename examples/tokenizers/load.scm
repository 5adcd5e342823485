;;; Tokenizers, from a tokenizer.json or from the metadata of a GGUF file.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (tokenizers load)
  #:use-module (ice-9 match)
  #:use-module (models command)
  #:use-module (models files)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-9)
  #:use-module (tokenizers byte-pairs)
  #:use-module (tokenizers sentence-pieces)
  #:use-module (tokenizers text)
  #:use-module (tokenizers word-pieces)
  #:export (folder-tokenizer
            gguf-tokenizer
            tokenize
            tokenizer-prefix
            tokenizer-suffix
            tokenizer-space?
            token->bytes))

(define-record-type <tokenizer>
  (make-tokenizer encode pieces piece->bytes prefix suffix space?)
  tokenizer?
  (encode tokenizer-encode)             ;a promise, as some runs encode nothing
  (pieces tokenizer-pieces)             ;a promise of a table from ids to pieces
  (piece->bytes tokenizer-piece->bytes)
  (prefix tokenizer-prefix)             ;the ids that go before a whole text
  (suffix tokenizer-suffix)             ;and those that go after it
  (space? tokenizer-space?))            ;whether encoding adds a first space

(define (tokenize tokenizer text)
  "Return the list of the ids of TEXT, without TOKENIZER's prefix and suffix."
  ((force (tokenizer-encode tokenizer)) text))

(define (token->bytes tokenizer id)
  "Return the UTF-8 of the token ID, which may be a part of a character."
  (match (hash-ref (force (tokenizer-pieces tokenizer)) id "")
    ((? string? piece) ((tokenizer-piece->bytes tokenizer) piece))
    (bytes bytes)))

(define (inverse vocabulary)
  (delay (alist->table (map xcons (map car vocabulary) (map cdr vocabulary)))))

;;; tokenizer.json

(define (added-tokens json)
  (map (lambda (token)
         (for-each (lambda (key) (setting-among token key '(#f) #f))
                   `("single_word" "lstrip" "rstrip"
                     ,@(if (setting json "normalizer" list? #f)
                           '("normalized")
                           '())))
         (cons (setting token "content" string?)
               (setting token "id" exact-integer?)))
       (subsettings json "added_tokens")))

(define (surrounding-ids json)
  "Return the ids that go before a text, and those that go after it."
  (define (ids items)
    (append-map (lambda (item)
                  (let ((name (setting item '("SpecialToken" "id") string?)))
                    (vector->list
                     (setting json
                              `("post_processor" "special_tokens" ,name "ids")
                              vector?))))
                items))
  (setting-among json '("post_processor" "type")
                 '("TemplateProcessing" "ByteLevel") "ByteLevel")
  (define-values (before rest)
    (break (lambda (item) (setting item "Sequence" list? #f))
           (subsettings json '("post_processor" "single"))))
  (values (ids before) (if (null? rest) '() (ids (cdr rest)))))

(define (json-byte-pairs json vocabulary)
  (define steps
    (match (subsettings json '("pre_tokenizer" "pretokenizers"))
      (() (list (make-settings (settings-file json)
                               (setting json "pre_tokenizer" list?))))
      (steps steps)))
  (setting-among json '("normalizer" "type") '(#f) #f)
  (setting-among json '("model" "unk_token") '(#f) #f)
  (setting-among json '("model" "ignore_merges") '(#f) #f)
  (setting-among json '("model" "continuing_subword_prefix") '("") "")
  (setting-among json '("model" "end_of_word_suffix") '("") "")
  (for-each (lambda (step)
              (setting-among step "type" '("Digits"))
              (setting-among step "individual_digits" '(#t)))
            (drop-right steps 1))
  (setting-among (last steps) "type" '("ByteLevel"))
  (setting-among (last steps) "add_prefix_space" '(#f))
  (setting-among (last steps) "use_regex" '(#t) #t)
  (byte-pair-encoder
   vocabulary
   (map (lambda (merge)
          (if (vector? merge) (string-join (vector->list merge)) merge))
        (vector->list (setting json '("model" "merges") vector?)))
   #:digits? (pair? (cdr steps))))

(define (json-word-pieces json vocabulary)
  (define lower-case? (setting json '("normalizer" "lowercase") boolean?))
  (setting-among json '("normalizer" "type") '("BertNormalizer"))
  (setting-among json '("normalizer" "clean_text") '(#t))
  (setting-among json '("normalizer" "handle_chinese_chars") '(#t))
  (setting-among json '("pre_tokenizer" "type") '("BertPreTokenizer"))
  (word-piece-encoder
   vocabulary (setting json '("model" "unk_token") string?)
   #:lower-case? lower-case?
   #:strip-accents? (setting json '("normalizer" "strip_accents") boolean?
                             lower-case?)
   #:prefix (setting json '("model" "continuing_subword_prefix") string?)
   #:longest (setting json '("model" "max_input_chars_per_word") count?)))

(define (folder-tokenizer folder type)
  "Return the tokenizer in FOLDER, whose TYPE must be \"BPE\" or \"WordPiece\"."
  (define json (read-settings folder "tokenizer.json"))
  (setting-among json '("model" "type") (list type) type)
  (define vocabulary (setting json '("model" "vocab") list?))
  (define added (added-tokens json))
  (define encode
    ((if (string=? type "BPE") json-byte-pairs json-word-pieces)
     json vocabulary))
  (define-values (prefix suffix) (surrounding-ids json))
  (make-tokenizer (delay (encode-around added encode))
                  (inverse (append vocabulary added)) byte-pair->bytes
                  prefix suffix #f))

;;; GGUF

(define (gguf-tokenizer metadata)
  "Return the tokenizer that the settings METADATA describe."
  (define (field name . rest)
    (apply setting metadata (string-append "tokenizer.ggml." name) rest))
  (define sentence-pieces?
    (string=? "llama" (setting-among metadata "tokenizer.ggml.model"
                                     '("llama" "gpt2") "llama")))
  (define space? (and sentence-pieces? (field "add_space_prefix" boolean? #t)))
  (define vocabulary
    (let ((pieces (vector->list (field "tokens" vector?))))
      (map cons pieces (iota (length pieces)))))
  ;; The types of the unknown token, of control tokens and of added ones.
  (define (specials)
    (filter-map (lambda (entry type) (and (memv type '(2 3 4)) entry))
                vocabulary (array->list (field "token_type" array? #()))))
  (define (encoder)
    (if sentence-pieces?
        (sentence-piece-encoder vocabulary (field "scores" array?)
                                #:space? space?)
        (byte-pair-encoder
         vocabulary (vector->list (field "merges" vector?))
         #:digits? (string=? "smollm"
                             (setting-among metadata "tokenizer.ggml.pre"
                                            '("smollm" "gpt-2"))))))
  (make-tokenizer (delay (encode-around (specials) (encoder)))
                  (inverse vocabulary)
                  (if sentence-pieces? sentence-piece->bytes byte-pair->bytes)
                  (if (field "add_bos_token" boolean? sentence-pieces?)
                      (list (field "bos_token_id" exact-integer? 1))
                      '())
                  '() space?))
