;;; The tokenizers and chat templates beside the examples.  The literal ids are
;;; those that Python's tokenizers 0.23 gives with the same vocabularies.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support examples)
             (support files)
             (support python)
             (support weights)
             (ice-9 match)
             (morph)
             (rnrs bytevectors)
             (srfi srfi-1))

(define tokenize (example-export '(tokenizers load) 'tokenize))
(define token->bytes (example-export '(tokenizers load) 'token->bytes))
(define render-chat (example-export '(tokenizers chat) 'render-chat))

(define (json-tokenizer type pieces added model . fields)
  "Return the tokenizer of a tokenizer.json with the vocabulary PIECES, the
alist of ADDED tokens, and more fields in its MODEL and at its top."
  (skip-without-json)
  (in-scratch-folder
   (write-file
    "tokenizer.json"
    ((module-ref (resolve-interface '(json)) 'scm->json-string)
     `((added_tokens . ,(list->vector
                         (map (match-lambda
                                ((text . id) `((content . ,text) (id . ,id))))
                              added)))
       (model (type . ,type)
              (vocab ,@(map cons pieces (iota (length pieces))))
              ,@model)
       ,@fields))
    "UTF-8")
   ((example-export '(tokenizers load) 'folder-tokenizer) "." type)))

(define (assert-ids tokenizer cases)
  (assert-equal cases
                (map (match-lambda
                       ((text . _) (cons text (tokenize tokenizer text))))
                     cases)))

;;; Byte pairs

(define byte-level '((type . "ByteLevel") (add_prefix_space . #f)))

(define (byte-pairs pre-tokenizer)
  (define merges
    '("Ġ Ġ" "l l" "' ll" "a a" "aa a" "Ġ a" "Ã ©" "f Ã©" "1 2" "Ġ 1" "æ Ŀ"
      "æĿ ±" "ð Ł" "! ðŁ" "Ċ Ċ" "a 1" "Â ħ"))
  (define bytes
    (map (compose string integer->char)
         (append (iota 33 256) (iota 94 33) (iota 34 289) (iota 12 161) '(323)
                 (iota 82 174))))
  (json-tokenizer "BPE"
                  (append bytes
                          (map (lambda (merge) (string-delete #\space merge))
                               merges))
                  '(("<s>" . 273) ("<s>>" . 274))
                  `((merges . ,(list->vector merges)))
                  (cons 'pre_tokenizer pre-tokenizer)))

(test "byte pairs merge within words, also of accents, CJK and emoji"
  (assert-ids (byte-pairs byte-level)
              '(("")
                ("I'll aaaaa   a" 73 258 32 259 260 256 261)
                ("café fe\u0301" 99 97 263 32 102 101 204 129)
                ("a12 12" 97 264 32 264)
                ("東京a" 267 228 186 172 97)
                ("!👍🏽" 269 145 141 268 143 189)
                ("a\n\n\na \x85\x85a  " 97 270 10 97 32 272 272 97 256)
                ("<s><s>> <s" 273 274 32 60 115))))

(test "digits stand alone where the file says so"
  (assert-ids (byte-pairs `((type . "Sequence")
                            (pretokenizers
                             . #(((type . "Digits") (individual_digits . #t))
                                 ,byte-level))))
              '(("a12 12" 97 49 50 32 49 50))))

(test "the bytes of a text's tokens are that text"
  (let ((tokenizer (byte-pairs byte-level))
        (text (string-append (string-tabulate integer->char 300) "東京<s>👍🏽")))
    (assert-equal (bytevector->u8-list (string->utf8 text))
                  (append-map (lambda (id)
                                (bytevector->u8-list
                                 (token->bytes tokenizer id)))
                              (tokenize tokenizer text)))))

;;; Word pieces

(define (word-pieces lower-case?)
  (json-tokenizer "WordPiece"
                  '("[UNK]" "[SEP]" "cafe" "ca" "##fe" "##s" "un" "##able"
                    "##ab" "東" "京" "!" "—" "$" "i" "👍" "##🏽" "\u1112"
                    "##\u1161" "##\u11ab" "οσ" "Café")
                  '(("[SEP]" . 1))
                  '((unk_token . "[UNK]") (continuing_subword_prefix . "##")
                    (max_input_chars_per_word . 8))
                  `(normalizer (type . "BertNormalizer") (clean_text . #t)
                               (handle_chinese_chars . #t)
                               (lowercase . ,lower-case?))
                  '(pre_tokenizer (type . "BertPreTokenizer"))))

(test "word pieces cover words, also of accents, CJK and emoji"
  (assert-ids (word-pieces #t)
              '(("")
                ("Café CAFE\u0301S İ ΟΣ" 2 2 5 14 20)
                ("unable unables unabx unablesss" 6 7 6 7 5 0 0)
                ("un東京都un 한" 6 9 10 0 6 17 18 19)
                ("un!—$un€" 6 11 12 13 0)
                ("👍🏽 👍\u200d\ufe0f 🙂" 15 16 15 0)
                ("u\0n\xa0u\ufffdn\tun[SEP][sep]" 6 6 6 1 0 0 0))))

(test "a cased vocabulary keeps capitals and accents"
  (assert-ids (word-pieces #f) '(("Café CAFE\u0301S İ ΟΣ" 21 0 0 0))))

;;; Sentence pieces

(test "sentence pieces merge by score, and fall back on bytes"
  (let* ((file (weights-file "stories260K.gguf"))
         (tokenizer ((example-export '(tokenizers load) 'gguf-tokenizer)
                     ((example-export '(models files) 'make-settings)
                      file (morph-load-metadata file)))))
    ;; The start of the published story; then a space, and 3 plus each byte.
    (assert-ids tokenizer
                '(("Once upon a time, there was a little girl named Lily."
                   403 407 261 378 432 383 286 261 376 298 315 421 395 317 426)
                  ("東" 410 233 160 180)))))

;;; Chat templates

(define templates
  '("{% for m in messages %}{% if loop.first and m['role'] != 'system' %}\
{{ 'none\\n' }}{% endif %}{{'<' + m['role'] + '>' + m.content}}{% endfor %}\
{% if add_generation_prompt %}{{ \"<you>\" }}{% endif %}\n"
    "{# A comment #}
{% set last = eos_token + '!' %}
{% for m in messages %}
  {% if (m.role == 'user') != (loop.index0 % 2 == 0) %}
odd {{ loop.index }}
  {% elif not loop.last or tools is defined %}
  {{- m.content | trim + last -}}  ,
  {% else %}
{{ messages[0].content.strip() }}{{ absent }}
  {%- endif %}
{% endfor %}"))

(test "chat templates give Jinja's text, and leave a message's own tags alone"
  (for-each
   (lambda (template)
     (assert-equal
      (run-python
       "import jinja2"
       "jinja = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)"
       "pairs = [('user', ' a '), ('user', '{{ 1 }}'), ('user', 'c')]"
       "messages = [dict(role=role, content=text) for role, text in pairs]"
       (format #f "print(jinja.from_string(~s).render(" template)
       "    messages=messages, add_generation_prompt=True, eos_token='$')"
       "    + '.')")
      (string-append
       (render-chat template
                    '(("user" . " a ") ("user" . "{{ 1 }}") ("user" . "c"))
                    '(("eos_token" . "$")))
       ".")))
   templates))

(test "a template that is not understood is refused"
  (for-each
   (lambda (template)
     (assert-true (string-contains
                   (with-exception-handler describe-exception
                     (lambda () (render-chat template '() '()))
                     #:unwind? #t)
                   "the chat template")))
   '("{{ messages | tojson }}" "{% macro f() %}{% endmacro %}" "{% if true %}"
     "{{ 'a'" "{{ messages[1:] }}" "{{ raise_exception('no') }}")))
