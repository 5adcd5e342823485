;;; Loading and saving safetensors files, and their shards.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support files)
             (support python)
             (support weights)
             (ice-9 match)
             (morph)
             (srfi srfi-1))

(define (json text)
  (string-map (lambda (char) (if (char=? char #\') #\" char)) text))

(define* (forge header #:optional (data "") (file "x.safetensors"))
  "Write a file with HEADER, in which an apostrophe stands for a quote."
  (write-file file (string-append (little-endian 8 (string-length header))
                                  (json header) data)))

(define (entry name dtype shape start end)
  (format #f "'~a':{'dtype':'~a','shape':[~a],'data_offsets':[~a,~a]}"
          name dtype shape start end))

(define (object . entries)
  (string-append "{" (string-join entries ",") "}"))

(define (lists-of members)
  (map (match-lambda ((name . x) (cons name (morph->list x)))) members))

;;; Published files

(define (expected-rows)
  (map (lambda (line) (string-split line #\tab))
       (cdr (string-split (string-trim-right
                           (file-text (weights-file "expected.tsv")))
                          #\newline))))

(define dtypes
  '(("BOOL" . bool) ("U8" . u8) ("I8" . s8) ("I16" . s16) ("I32" . s32)
    ("I64" . s64) ("F16" . f16) ("BF16" . bf16) ("F32" . f32) ("F64" . f64)
    ("F8_E4M3" . f8e4m3fn) ("F8_E5M2" . f8e5m2)))

(define (text->datum text)
  (call-with-input-string text read))

(define (check-row members row)
  (match row
    ((_ name dtype (= text->datum shape) (= text->datum sum)
        (= text->datum head) (= text->datum tail))
     (let* ((x (assoc-ref members name))
            (elements (morph->list (morph-flatten x))))
       (assert-equal (list name (assoc-ref dtypes dtype) shape head tail)
                     (list name (morph-dtype x) (vector->list (morph-shape x))
                           (first elements) (last elements)))
       (assert-close sum (morph->scalar (morph-sum (morph-cast x 'f64)))
                     #:rtol 1e-12)))))

(test "every row of expected.tsv matches"
  (let ((rows (expected-rows)))
    (for-each (lambda (file)
                (let ((members (morph-load (weights-file file)))
                      (own (filter (lambda (row) (equal? (car row) file))
                                   rows)))
                  (assert-equal (length own) (length members))
                  (for-each (lambda (row) (check-row members row)) own)))
              (delete-duplicates (map car rows)))))

(test "a published index loads its six shards as one"
  (let* ((file (weights-file
                "safetensors-jl/sharded/model.safetensors.index.json"))
         (members (morph-load file))
         (rows (filter (lambda (row) (string-contains (car row) "sharded"))
                       (expected-rows))))
    (assert-equal 36 (length members))
    (for-each (lambda (row) (check-row members row)) rows)
    (assert-equal '(("total_size" . 4305)) (morph-load-metadata file))))

;;; Round trips

(define samples
  (delay
    (append (map (lambda (dtype)
                   (cons (symbol->string dtype) (random-bits dtype 3 4)))
                 '(bool s8 f64 f16 u8 s16 c32 s32 s64 u16 u32 u64 bf16 f32
                        f8e4m3fn f8e5m2 f8e8m0 f6e2m3 f6e3m2 f4e2m1))
            `(("scalar" . ,(morph 2.5))
              ("empty" . ,(morph-zeros '(3 0)))
              ("\u00e9\"\\\n" . ,(morph-transpose (random-bits 's16 3 5)))
              ("odd start" . ,(morph-slice (morph-cast '(1 2 3 4) 'f4e2m1)
                                           '(1) '(3)))))))

(test-in-folder "every dtype, name and metadata comes back, in order"
  (morph-save "x.safetensors" (force samples)
              #:metadata '((format . "pt") ("\u03bb" . "a\x00\"b")))
  (assert-equal (member-bits (force samples))
                (member-bits (morph-load "x.safetensors")))
  (assert-equal '(("format" . "pt") ("\u03bb" . "a\x00\"b"))
                (morph-load-metadata "x.safetensors"))
  (morph-save "x.safetensors" '())
  (assert-equal '() (morph-load "x.safetensors"))
  (assert-equal '() (morph-load-metadata "x.safetensors")))

(test-in-folder "a quantized array is saved as its values"
  (let ((q (morph-quantize (morph-iota 64) 'q4_0)))
    (morph-save "x.safetensors" `((q . ,q)))
    (assert-equal `(("q" . ,(morph->list q)))
                  (lists-of (morph-load "x.safetensors")))))

(test-in-folder "Python's safetensors reads what we write, and the reverse"
  (define ours
    (cons `("f4" . ,(morph-cast '(1 2 4 -6) 'f4e2m1))
          (map (lambda (dtype)
                 (cons (symbol->string dtype)
                       (morph-cast '((1 2 4) (8 16 32)) dtype)))
               '(u8 f64 s8 f16 s16 s32 s64 u16 u32 u64 bf16 f32 c32 f8e4m3fn
                    f8e5m2))))
  (morph-save "all.safetensors" (force samples))
  (morph-save "ours.safetensors" ours #:metadata '((k . "v")))
  (assert-equal
   "24 {'k': 'v'} [66, 246]
bfloat16 complex64 float16 float32 float64 float8_e4m3fn float8_e5m2 int16 \
int32 int64 int8 uint16 uint32 uint64 uint8"
   (run-python
    "import torch, safetensors, safetensors.torch as st"
    "count = len(safetensors.deserialize(open('all.safetensors', 'rb').read()))"
    "tensors = st.load_file('ours.safetensors')"
    "f4 = tensors.pop('f4').view(torch.uint8).tolist()"
    "metadata = safetensors.safe_open('ours.safetensors', 'pt').metadata()"
    "print(count, metadata, f4)"
    "for x in tensors.values():"
    "    assert x.to(torch.complex128).tolist() == [[1, 2, 4], [8, 16, 32]]"
    "print(*sorted(str(x.dtype)[6:] for x in tensors.values()))"
    "st.save_file(tensors, 'theirs.safetensors', {'a': 'b'})"))
  (assert-equal (member-bits (cdr ours))
                (member-bits (morph-load "theirs.safetensors"
                                         #:names (map car (cdr ours)))))
  (assert-equal '(("a" . "b")) (morph-load-metadata "theirs.safetensors")))

(test-in-folder "a tensor that is not aligned is still read"
  (assert-equal '(("a" #t #f #t) ("b" 1.0))
                (lists-of
                 (morph-load (forge (object (entry 'a 'BOOL 3 0 3)
                                            (entry 'b 'F64 1 3 11))
                                    "\x02\x00\x01\0\0\0\0\0\0\xf0\x3f")))))

(test-in-folder "a header of any length is told from other formats"
  (do ((length 110 (1+ length))) ((= length 130))
    (assert-equal '(("a" 65))
                  (lists-of (morph-load
                             (forge (string-pad-right
                                     (object (entry 'a 'U8 1 0 1)) length)
                                    "A" "nameless"))))
    (delete-file "nameless")))

;;; Bad files

(define (assert-refused text file)
  (assert-error 'format 'morph-load (morph-load file) text)
  (assert-error 'format 'morph-load-metadata (morph-load-metadata file) file))

(test-in-folder "offsets and shapes that disagree with the file are refused"
  (for-each
   (match-lambda
     ((text . entries)
      (assert-refused text (forge (apply object entries) "12345678"))))
   `(("\"b\" overlaps \"a\"" ,(entry 'a 'U8 5 0 5) ,(entry 'b 'U8 4 4 8))
     ("passes the end" ,(entry 'a 'U8 9 0 9))
     ("passes the end" ,(entry 'a 'U8 1 (- (ash 1 63) 2) (- (ash 1 63) 1)))
     ("1 bytes at offset 3" ,(entry 'a 'U8 3 0 3) ,(entry 'b 'U8 4 4 8))
     ("belong to no tensor" ,(entry 'a 'U8 7 0 7))
     ("span 8 bytes, but its shape takes 12" ,(entry 'a 'F32 3 0 8))
     ("span -8 bytes" ,(entry 'a 'F32 2 8 0))
     ("two data_offsets" ,(entry 'a 'F32 2 -8 0))
     ("two data_offsets" ,(entry 'a 'F32 2 0 "8,8"))
     ("needs a shape" ,(entry 'a 'F32 "-1,-2" 0 8))
     ("needs a shape" ,(entry 'a 'F32 2.0 0 8))
     ("2^56" ,(entry 'a 'U8 "4294967296,4294967296" 0 0))
     ("2^56" ,(entry 'a 'U8 "0,4294967296,4294967296" 0 0))
     ("too big integer" ,(entry 'a 'U8 (ash 1 64) 0 8))
     ("rank 33" ,(entry 'a 'F64 (string-join (make-list 33 "1") ",") 0 8))
     ("inside a byte" ,(entry 'a 'F4 15 0 8))
     ("unknown type \"F128\"" ,(entry 'a 'F128 1 0 8))
     ("has no dtype" "'a':3")
     ("duplicate" ,(entry 'a 'U8 4 0 4) ,(entry 'a 'U8 4 4 8))
     ("\"k\" is not a string" "'__metadata__':{'k':1}")
     ("not valid JSON" "'\xff':1"))))

(test-in-folder "a header past a limit, or of another sort, is refused"
  (assert-refused "nested deeper"
                  (forge (string-append "{'a':" (make-string 100000 #\[))))
  (assert-refused "2000000 values"
                  (write-file "x" (string-append (little-endian 8 2000001) "{"
                                                 (make-string 2000000 #\,))))
  (assert-refused "above the limit of 100000000"
                  (write-file "x" (string-append (make-string 8 #\xff) "{}")))
  (assert-refused "truncated"
                  (write-file "x" (string-append (little-endian 8 9) "{}")))
  (assert-refused "not a JSON object" (forge "[1]"))
  (assert-refused "this is not a .npy" (write-file "x" "```json\n{}\n```"))
  (assert-refused "Git LFS" (write-file "x" "version https://git-lfs.example")))

(test-in-folder "a type without a dtype is refused only if it is wanted"
  (forge (object (entry 'a 'F8_E4M3FNUZ 1 0 1) (entry 'b 'U8 1 1 2)) "AB")
  (assert-error 'unsupported 'morph-load (morph-load "x.safetensors") "FNUZ")
  (assert-equal '(("b" 66))
                (lists-of (morph-load "x.safetensors" #:names '(b)))))

(test-in-folder "no damage to a file does worse than raise an error"
  (morph-save "x.safetensors" '((a . #f32(1 2)) (b . #2u8((1 2) (3 4))))
              #:metadata '((k . "v")))
  (assert-mutants-are-harmless "x.safetensors"))

(test-in-folder "what the format cannot hold is refused, and the old file kept"
  (morph-save "x.safetensors" '((a . #u8(1))))
  (for-each
   (match-lambda
     ((kind text content metadata)
      (assert-error kind 'morph-save
                    (morph-save "x.safetensors" content #:metadata metadata)
                    text)))
   `((dtype "no dtype c64" ((a . #c64(1))) ())
     (dtype "no dtype s4" ((a . ,(morph-cast '(1 2) 's4))) ())
     (shape "inside a byte" ((a . ,(morph-cast '(1 2 3) 'f4e2m1))) ())
     (value "reserves" ((__metadata__ . #u8(1))) ())
     (value "NUL" (("a\x00" . #u8(1))) ())
     (value "only strings" () ((epoch . 3)))
     (value "twice" () ((k . "a") ("k" . "b")))
     (value "alist" () "text")
     (value "not one array" ,(morph '(1)) ())))
  (assert-equal '(("a" 1)) (lists-of (morph-load "x.safetensors")))
  (assert-equal '("x.safetensors") (folder-files)))

;;; Shards

(define (write-index weight-map)
  (write-file "index.json"
              (json (string-append "{'weight_map':{" weight-map "}}"))))

(test-in-folder "only the shards of the wanted names are opened"
  (morph-save "1.safetensors" '((a . #u8(1)) (b . #u8(2))))
  (write-index "'b':'1.safetensors','c':'2.safetensors'")
  (assert-equal '(("b" 2)) (lists-of (morph-load "index.json" #:names '(b))))
  (assert-equal '() (morph-load-metadata "index.json"))
  (assert-error 'io 'morph-load (morph-load "index.json") "2.safetensors"))

(test-in-folder "an index may have a byte order mark, and any JSON as metadata"
  (write-file "index.json"
              (json "\xef\xbb\xbf\r\n{'weight_map':{},\r\n\
'metadata':{'a':[1,2.5,true,null],'b':{'c':'d'}}}"))
  (assert-equal '(("a" . #(1 2.5 #t null)) ("b" ("c" . "d")))
                (morph-load-metadata "index.json")))

(test-in-folder "an index that leads astray is refused"
  (morph-save "1.safetensors" '((a . #u8(1))))
  (for-each
   (match-lambda
     ((text weight-map)
      (assert-error 'format 'morph-load (morph-load (write-index weight-map))
                    text)))
   `(("has no tensor \"b\"" "'b':'1.safetensors'")
     ("not a .safetensors file" "'a':'index.json'")
     ("index's folder" "'a':'sub/../../1.safetensors'")
     ("index's folder" ,(format #f "'a':'~a/1.safetensors'" (getcwd)))
     ("index's folder" "'a':7")
     ("duplicate" "'a':'1.safetensors','a':'1.safetensors'")))
  (assert-refused "weight_map" (write-file "config.json" (json "{'n':1}"))))
