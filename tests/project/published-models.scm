;;; The examples that run published models, on tiny ones in the same files.
;;; build-aux/check-models runs them on the real ones.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support examples)
             (support files)
             (support pictures)
             (support python)
             (ice-9 match)
             (ice-9 string-fun)
             (morph)
             ((morph run cache) #:select (plans-made))
             (srfi srfi-1)
             (srfi srfi-11))

(define generator
  (canonicalize-path (source-file "tests/python/tiny_models.py")))

(define published
  (delay (begin (program-output (test-python) "-B" generator)
                (morph-load "expected.npz"))))

(define (expected name)
  (morph->list (assoc-ref (force published) name)))

(define (expected-line name)
  (list->string (append (map integer->char (expected name)) '(#\newline))))

(define-syntax-rule (test-models name body ...)
  (test name (skip-without-json) (force published) body ...))

(define (assert-refused cause name . arguments)
  (let-values (((status output errors) (run-example name arguments)))
    (assert-equal '(1 "") (list status output))
    (assert-equal cause (if (string-contains errors cause) cause errors))))

(define (call-with-changed file change thunk)
  "Call THUNK while FILE is as (CHANGE ORIGINAL FILE) writes it."
  (let ((original (string-append "original-" (basename file))))
    (rename-file file original)
    (change original file)
    (dynamic-wind noop thunk (lambda () (rename-file original file)))))

(define (changing-tensors proc)
  (lambda (original file) (morph-save file (proc (morph-load original)))))

(define (replacing old new)
  (lambda (original file)
    (write-file file (string-replace-substring (file-text original) old new))))

(define (scores output)
  "Return the numbers, from lines that start with a score and a number, and the
scores."
  (values (numbers-in output "\\.[0-9]{4} +([0-9]+)")
          (numbers-in output "(-?[01]\\.[0-9]{4}) ")))

(define (answer . arguments)
  (example-text "llama.scm" (cons* "llama" "8" "--prompt" "hi" arguments)))

(define examples
  '(("llama.scm" "llama" "--prompt" "hi")
    ("search.scm" "bert" "lines" "a b")
    ("classify.scm" "resnet" "photograph.jpg")))

(test "--help says where each model comes from"
  (for-each (lambda (example)
              (assert-true
               (string-contains (example-text (car example) '("--help"))
                                "https://huggingface.co/")))
            examples))

(in-scratch-folder
 (test-models "llama.scm answers as PyTorch does, from a folder or from GGUF"
   (assert-equal (expected-line "answer") (answer))
   (assert-equal (expected-line "answer")
                 (example-text "llama.scm"
                               '("llama.gguf" "8" "--prompt" "hi"))))

 (test-models "--raw continues the prompt"
   (assert-equal (string-append "hi hi" (expected-line "continuation"))
                 (example-text "llama.scm"
                               '("llama" "8" "--raw" "--prompt" "hi hi"))))

 (test-models "--chat answers each line in the light of those before"
   (assert-equal (string-append (expected-line "answer")
                                (expected-line "second-answer"))
                 (with-input-from-string "hi\n\nhi\n"
                   (lambda ()
                     (example-text "llama.scm" '("llama" "8" "--chat"))))))

 (test-models "one plan gives PyTorch's logits for prompts of every length"
   (let* ((read (llama-reader "llama" 300 identity))
          (logits (lambda (count)
                    (morph->list
                     (read (map (lambda (i) (modulo i 100)) (iota count)) 0))))
          (short (map logits '(1 2)))
          (before (plans-made)))
     (assert-close (expected "logits") (append short (map logits '(7 300)))
                   #:atol 1e-4)
     (assert-equal before (plans-made))))

 (test-models "samples follow the seed, and the limits on their choice"
   (define (sample . options) (apply answer "--temperature" "5" options))
   (define seeded (sample "--seed" "1"))
   (assert-equal seeded (sample "--seed" "1"))
   (assert-false (equal? seeded (sample "--seed" "2" "--top-k" "1000")))
   (assert-equal (expected-line "answer") (sample "--top-k" "1"))
   (assert-equal (expected-line "answer") (sample "--top-p" "0.001")))

 (test-models "search.scm ranks lines by PyTorch's cosines"
   (let-values (((numbers cosines)
                 (scores (example-text "search.scm"
                                       '("bert" "lines" "A b" "--top" "99")))))
     (assert-equal (iota 70 1) (sort numbers <))
     (assert-equal (sort cosines >) cosines)
     (assert-close (map (lambda (n) (list-ref (expected "cosines") (1- n)))
                        numbers)
                   cosines #:atol 1e-4)))

 (test-models "classify.scm names PyTorch's five likeliest classes"
   (skip-without-pictures)
   (write-file "labels"
               (string-join (map string (string->list "abcdefghij")) "\n"))
   (let*-values (((output) (example-text "classify.scm"
                                         '("resnet" "photograph.jpg"
                                           "--labels" "labels")))
                 ((ids probabilities) (scores output))
                 ((all) (expected "probabilities")))
     (assert-close (take (sort all >) 5) probabilities #:atol 1e-4)
     (assert-close (map (lambda (id) (list-ref all id)) ids) probabilities
                   #:atol 1e-4)
     (assert-true (string-suffix? (format #f "  ~a\n"
                                          (string-ref "abcdefghij" (last ids)))
                                  output))))

 (test-models "a missing, misshapen or unknown weight is named"
   (for-each
    (lambda (example name)
      (define (refused cause change)
        (call-with-changed (in-vicinity (cadr example) "model.safetensors")
                           (changing-tensors change)
                           (lambda () (apply assert-refused cause example))))
      (refused (string-append "has no tensor " name)
               (lambda (tensors) (alist-delete name tensors)))
      (refused (string-append name " has the shape (3 3), but")
               (lambda (tensors)
                 (acons name (morph-eye 3) (alist-delete name tensors))))
      (refused "has the unknown tensor extra.bias"
               (lambda (tensors) (acons "extra.bias" (morph-eye 3) tensors))))
    examples
    '("model.layers.1.mlp.up_proj.weight" "encoder.layer.1.output.dense.bias"
      "layer3.0.downsample.1.running_var")))

 (test-models "an unknown architecture is named"
   (for-each (lambda (example known)
               (call-with-changed
                (in-vicinity (cadr example) "config.json")
                (replacing known "mamba")
                (lambda ()
                  (apply assert-refused "is \"mamba\", but only" example))))
             examples '("llama" "bert" "resnet18")))

 (test-models "a prompt or a question past the context is refused"
   (assert-refused "the prompt has 41 tokens, but the model's context holds 40"
                   "llama.scm" "llama" "--prompt" (make-string 36 #\x))
   (assert-refused "question has 13 tokens, but the model's context holds 12"
                   "search.scm" "bert" "lines" (make-string 11 #\?)))

 (test-models "an answer stops where the context ends, and says so"
   (let-values (((status output errors)
                 (run-example "llama.scm" `("llama" "99999999999" "--prompt"
                                            ,(make-string 35 #\x)))))
     (assert-equal '(0 2 "The model's context is full.\n")
                   (list status (string-length output) errors))))

 (test-models "bad files and options are named"
   (call-with-changed "bert/tokenizer.json" (replacing "}}" "}")
                      (lambda ()
                        (apply assert-refused "tokenizer.json is not valid JSON"
                               (second examples))))
   (assert-refused "cannot read absent" "search.scm" "bert" "absent" "a")
   (assert-refused "latin is not in UTF-8, at line 2"
                   "search.scm" "bert" (write-file "latin" "a\ncaf\xe9 b") "a")
   (assert-refused "expected.npz is not a picture"
                   "classify.scm" "resnet" "expected.npz")
   (assert-refused "--top-p takes a number above 0" "llama.scm" "llama"
                   "--top-p" "2")))
