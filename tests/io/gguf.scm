;;; Loading and saving GGUF files.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support files)
             (support python)
             (support quantized)
             (support weights)
             (ice-9 match)
             (morph)
             (srfi srfi-1))

;;; Published files

(test "each of GGML's types decodes bit for bit, and stays as it is stored"
  (let ((members (morph-load (weights-file "quants-generated/quants.gguf"))))
    (assert-equal 12 (length members))
    (for-each
     (match-lambda
       ((name . x)
        (assert-equal (string->symbol name)
                      (or (morph-quant-scheme x) (morph-dtype x)))
        (assert-equal (bits-of (morph-load (weights-file
                                            (string-append "quants-generated/"
                                                           name ".npy"))))
                      (bits-of (morph-dequantize x)))))
     members)))

(test "a model has its settings, and the tensors of its safetensors twin"
  (let ((file (weights-file "stories260K.gguf"))
        (twin (morph-load (weights-file "stories260K.safetensors"))))
    (assert-equal (member-bits twin)
                  (member-bits (morph-load file #:names (map car twin))))
    (let ((metadata (morph-load-metadata file)))
      (assert-equal 19 (length metadata))
      (assert-equal "llama" (assoc-ref metadata "general.architecture"))
      (assert-equal 172 (assoc-ref metadata "llama.feed_forward_length"))
      (assert-equal "<s>" (vector-ref
                           (assoc-ref metadata "tokenizer.ggml.tokens") 1)))))

(test "published files are saved again byte for byte"
  (for-each (lambda (file)
              (in-scratch-folder
               (morph-save "x.gguf" (morph-load file)
                           #:metadata (morph-load-metadata file))
               (assert-true (string=? (file-text file) (file-text "x.gguf")))))
            (map weights-file
                 '("stories260K.gguf" "quants-generated/quants.gguf"))))

;;; Round trips

(define metadata
  `(("text" . "caf\u00e9") ("not UTF-8" . #vu8(255 0)) ("no" . #f)
    ("small" . 7) ("negative" . -7) ("huge" . ,(1- (ash 1 64)))
    ("low" . ,(- (ash 1 63))) ("single" . 0.5) ("double" . 0.1)
    ("bytes" . #u8(1 2)) ("shorts" . #s16(-1 2)) ("none" . #f64())
    ("texts" . #("a" "")) ("truths" . #(#t #f)) ("nothing" . #())
    ("nested" . #(#s8(1) #("a") #(#u64(2))))
    ("general.alignment" . 256)))

(test-in-folder "every dtype and every kind of metadata comes back, in order"
  (let ((members
         `(,@(map (lambda (dtype)
                    (cons (symbol->string dtype) (random-bits dtype 3 5)))
                  '(s8 s16 s32 s64 f16 bf16 f32 f64))
           ("scalar" . ,(morph 2.5))
           ("view" . ,(morph-transpose (morph-reshape (morph-iota 24)
                                                      '(1 2 3 4))))
           ("empty" . ,(morph-zeros '(0 3))))))
    (morph-save "x.gguf" members #:metadata metadata)
    (assert-equal (member-bits members) (member-bits (morph-load "x.gguf")))
    (assert-equal (object->string metadata)
                  (object->string (morph-load-metadata "x.gguf")))))

(test-in-folder "only GGML's blocks along the last axis stay quantized"
  (let* ((x (morph-sin (morph-reshape (morph-iota 256) '(4 64))))
         (q (morph-quantize x 'q5_1))
         (members `(("rows" . ,(morph-index q (slice #f #f -2)))
                    ("pending" . ,(morph-quantize (morph* x 2) 'q8_0))
                    ("columns" . ,(morph-transpose q))
                    ("nf4" . ,(morph-quantize x 'nf4)))))
    (morph-save "x.gguf" members)
    (let ((loaded (morph-load "x.gguf")))
      (assert-equal '(q5_1 q8_0 #f #f)
                    (map (compose morph-quant-scheme cdr) loaded))
      (assert-equal (member-bits members) (member-bits loaded)))))

(test-in-folder "Python's gguf reads what we write"
  (let* ((x (morph-cast (morph-sin (morph-reshape (morph-iota 192) '(3 64)))
                        'f32))
         (members
          (append (map (lambda (dtype) (cons dtype (morph-cast x dtype)))
                       '(f32 f16 bf16))
                  (map (lambda (scheme) (cons scheme (morph-quantize x scheme)))
                       '(q4_0 q4_1 q5_0 q5_1 q8_0)))))
    (morph-save "x.gguf" members
                #:metadata '((general.alignment . 64) (name . "x") (n . -1)
                             (eps . #0f32(1e-5)) (port . #0u16(80)) (r . 0.1)
                             (on . #t) (words "a" "b") (ids 1 2) (xs 1 0.5)))
    (morph-save "x.npz" (map (match-lambda
                               ((name . x) (cons name (morph-dequantize x))))
                             members))
    (assert-equal
     "name STRING x
n INT32 -1
eps FLOAT32 9.999999747378752e-06
port UINT16 80
r FLOAT64 0.1
on BOOL True
words ARRAY STRING ['a', 'b']
ids ARRAY UINT32 [1, 2]
xs ARRAY FLOAT32 [1.0, 0.5]
F32 F16 BF16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0"
     (run-python
      "import gguf, numpy as np"
      "file, expected = gguf.GGUFReader('x.gguf'), np.load('x.npz')"
      "for field in list(file.fields.values())[4:]:"
      "    print(field.name, *(t.name for t in field.types), field.contents())"
      "for x in file.tensors:"
      "    values = gguf.quants.dequantize(x.data, x.tensor_type)"
      "    assert np.array_equal(values, expected[x.name]), x.name"
      "print(*(x.tensor_type.name for x in file.tensors))"))))

(test-in-folder "any blocks decode to the bits that Python's gguf gives"
  (let ((schemes (delete 'nf4 all-schemes)))
    (morph-save "x.gguf"
                (map (lambda (scheme)
                       (cons scheme
                             (random-blocks scheme '(8 1024) #:any-scale? #t)))
                     schemes))
    (run-python
     "import gguf, numpy as np"
     "np.seterr(all='ignore')"
     "np.savez('x.npz', **{"
     "    x.tensor_type.name.lower():"
     "    gguf.quants.dequantize(x.data, x.tensor_type)"
     "    for x in gguf.GGUFReader('x.gguf').tensors})")
    (let ((loaded (morph-load "x.gguf")))
      (assert-equal schemes (map (compose morph-quant-scheme cdr) loaded))
      (for-each (match-lambda
                  ((name . expected)
                   (assert-equal (f32-bits expected)
                                 (f32-bits (assoc-ref loaded name)))))
                (morph-load "x.npz")))))

;;; Bad files

(define (text string) (string-append (u64 (string-length string)) string))

(define (tensor name extents type offset)
  (string-append (text name) (u32 (length extents))
                 (string-concatenate (map u64 extents))
                 (u32 type) (u64 offset)))

(define (entry key type . fields)
  (apply string-append (text key) (u32 type) fields))

(define* (forge #:key (version 3) (tensors '()) (entries '())
                (tensor-count (length tensors)) (entry-count (length entries)))
  "Write a file with 128 bytes of data."
  (let ((header (string-concatenate
                 `("GGUF" ,(u32 version) ,(u64 tensor-count) ,(u64 entry-count)
                   ,@entries ,@tensors))))
    (write-file "x.gguf"
                (string-pad-right
                 header
                 (+ 128 (* 32 (ceiling-quotient (string-length header) 32)))
                 #\nul))))

(define (assert-each-refused cases)
  (for-each (match-lambda
              ((text . options)
               (apply forge options)
               (assert-error 'format 'morph-load (morph-load "x.gguf") text)
               (assert-error 'format 'morph-load-metadata
                             (morph-load-metadata "x.gguf") "x.gguf")))
            cases))

(test-in-folder "version 2 is read, and a foreign version or byte order is not"
  (assert-equal '(("k" . 5))
                (morph-load-metadata
                 (forge #:version 2 #:entries (list (entry "k" 4 (u32 5))))))
  (assert-each-refused '(("version 1;" #:version 1) ("version 4;" #:version 4)
                         ("big-endian" #:version #x03000000))))

(test-in-folder "tensors that disagree with the file are refused"
  (assert-each-refused
   (map (match-lambda ((text . tensors) (list text #:tensors tensors)))
        `(("\"b\" overlaps \"a\"" ,(tensor "a" '(9) 0 0)
           ,(tensor "b" '(1) 0 32))
          ("passes the end" ,(tensor "a" '(33) 0 0))
          ("passes the end" ,(tensor "a" '(8) 0 (- (ash 1 64) 32)))
          ("passes the end" ,(tensor "a" '(8) 0 (- (ash 1 63) 32)))
          ("multiple of the alignment" ,(tensor "a" '(1) 0 4))
          ("rows of 16, which is not a whole" ,(tensor "a" '(16 2) 8 0))
          ("rows of 1," ,(tensor "a" '() 8 0))
          ("rank 33" ,(tensor "a" (make-list 33 1) 0 0))
          ("2^56" ,(tensor "a" (list (ash 1 32) (ash 1 32)) 0 0))
          ("2^56" ,(tensor "a" (list 0 (ash 1 63)) 0 0))
          ("not UTF-8" ,(tensor "\xff" '(1) 0 0)))))
  (forge #:tensors (list (tensor "a" '(1) 0 0) (tensor "a" '(1) 0 32)))
  (assert-error 'format 'morph-load (morph-load "x.gguf") "two members"))

(test-in-folder "absurd counts and malformed metadata are refused"
  (assert-each-refused
   `(("tensors, above the limit" #:tensor-count ,(ash 1 60))
     ("entries, above the limit" #:entry-count ,(ash 1 60))
     ("needs 1000 tensors" #:tensor-count 1000)
     ,@(map (match-lambda ((text entry) (list text #:entries (list entry))))
            `(("truncated" ,(u64 (1- (ash 1 64))))
              ("truncated" ,(entry "k" 8 (u64 (ash 1 40))))
              ("items of an array" ,(entry "k" 9 (u32 12) (u64 (ash 1 61))))
              ("items of an array" ,(entry "k" 9 (u32 8) (u64 1000)))
              ("unknown type 13" ,(entry "k" 13))
              ("other than 0 or 1" ,(entry "k" 7 "\x02"))
              ("nested deeper"
               ,(apply entry "k" 9
                       (make-list 10000 (string-append (u32 9) (u64 1)))))
              ("multiple of 8" ,(entry "general.alignment" 4 (u32 0)))
              ("multiple of 8" ,(entry "general.alignment" 4 (u32 12)))
              ("not a u32" ,(entry "general.alignment" 10 (u64 32)))))))
  (forge #:entries (make-list 2 (entry "k" 0 "1")))
  (assert-error 'format 'morph-load-metadata (morph-load-metadata "x.gguf")
                "\"k\" twice"))

(test-in-folder "a scheme that is not read is refused only if it is wanted"
  (forge #:tensors (list (tensor "a" '(256) 16 0) (tensor "b" '(1) 26 96)))
  (assert-error 'unsupported 'morph-load (morph-load "x.gguf") "IQ2_XXS")
  (assert-equal '(0) (morph->list (cdar (morph-load "x.gguf" #:names '(b))))))

(test-in-folder "a retired or unknown type is refused only if it is wanted"
  (forge #:tensors (list (tensor "a" '(4) 31 0) (tensor "b" '(1) 26 96)
                         (tensor "c" '(1) 99 32)))
  (assert-error 'format 'morph-load (morph-load "x.gguf") "unknown type 31")
  (assert-equal '() (morph-load-metadata "x.gguf"))
  (assert-equal '(0) (morph->list (cdar (morph-load "x.gguf" #:names '(b))))))

(test-in-folder "a tensor may have more axes than GGML takes"
  (forge #:tensors (list (tensor "a" '(2 1 3 1 4) 0 0)))
  (assert-equal #(4 1 3 1 2) (morph-shape (cdar (morph-load "x.gguf")))))

(test-in-folder "a header of many pieces is read whole"
  (let ((metadata `(("words" . ,(list->vector (map number->string
                                                   (iota 30000))))
                    ("long" . ,(make-string 200000 #\a)))))
    (morph-save "x.gguf" '((a . #s8(1 2))) #:metadata metadata)
    (assert-true (equal? metadata (morph-load-metadata "x.gguf")))
    (assert-equal '(1 2) (morph->list (cdar (morph-load "x.gguf"))))))

(define (values-by-name members)
  (map (match-lambda ((name . x) (cons name (morph->list x)))) members))

(test "the gguf package's files load: split, of rank 5, with a retired type"
  (define (load name . options)
    (apply morph-load (shared-data name) options))
  (assert-equal (map (lambda (i)
                       (cons (simple-format #f "t~a" i) (make-list 4 (* i 1.))))
                     (iota 5))
                (values-by-name (load "split-gguf/split-00001-of-00003.gguf")))
  (assert-equal 3 (length (load "split-gguf/small-00001-of-00002.gguf")))
  (assert-equal 5 (morph-rank (assoc-ref (load "odd-files/rank-5.gguf") "p")))
  (assert-equal '(("a" 1. 1. 1. 1.))
                (values-by-name (load "odd-files/retired-type.gguf"
                                      #:names '("a")))))

(test-in-folder "a split model loads whole from any part, or not at all"
  (define one "m-00001-of-00002.gguf")
  (define two "m-00002-of-00002.gguf")
  (define (save-part file index content)
    (morph-save file content
                #:metadata `((split.no . ,index) (split.count . 2)
                             (split.tensors.count . 2))))
  (define whole '(("a" 1) ("b" 2)))
  (save-part one 0 '((a . #s8(1))))
  (assert-error 'io 'morph-load (morph-load one) two)
  (save-part two 0 '((b . #s8(2))))
  (assert-error 'format 'morph-load (morph-load one) "not part 2")
  (save-part two 1 '())
  (assert-error 'format 'morph-load (morph-load one) "1 tensors, not 2")
  (save-part two 1 '((b . #s8(2))))
  (assert-equal whole (values-by-name (morph-load one)))
  (assert-equal whole (values-by-name (morph-load two #:map? #t)))
  (assert-equal (cdr whole) (values-by-name (morph-load one #:names '(b))))
  (morph-save "all.gguf" (morph-load one) #:metadata (morph-load-metadata one))
  (assert-equal whole (values-by-name (morph-load "all.gguf")))
  (rename-file one "renamed.gguf")
  (assert-error 'format 'morph-load (morph-load "renamed.gguf") "part 1 of 2"))

(test-in-folder "no damage to a file does worse than raise an error"
  (morph-save "x.gguf" `((q . ,(morph-quantize (morph-iota 32) 'q4_0))
                         (a . #2f32((1 2) (3 4))))
              #:metadata '((general.alignment . 8) (k ("a") (#t) (1.5))))
  (assert-mutants-are-harmless "x.gguf"))

(test-in-folder "what the format cannot hold is refused, and the old file kept"
  (morph-save "x.gguf" '((a . #s8(1))))
  (for-each
   (match-lambda
     ((kind text content metadata)
      (assert-error kind 'morph-save
                    (morph-save "x.gguf" content #:metadata metadata) text)))
   `((dtype "no dtype u8" ((a . #u8(1))) ())
     (shape "rank 5" ((a . ,(morph-zeros '(1 1 1 1 1)))) ())
     (value "64 bytes" ((,(make-string 65 #\a) . #s8(1))) ())
     (value "power of two" () ((general.alignment . 24)))
     (value "nested deeper" () ((k . ,(let ((loop (vector 0)))
                                        (vector-set! loop 0 loop)
                                        loop))))
     ,@(map (lambda (value) `(value "cannot hold" () ((k . ,value))))
            `(symbol (1 "a") ,(ash 1 64) (-1 ,(ash 1 63)) 1+2i #c32(1)
                     ,(circular-list 1)))))
  (assert-equal '(1) (morph->list (cdar (morph-load "x.gguf")))))
