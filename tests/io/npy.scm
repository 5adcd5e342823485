;;; Loading and saving .npy and .npz files.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support files)
             (support harness)
             (support python)
             (support weights)
             (ice-9 match)
             (morph)
             (srfi srfi-1))

(define numpy-dtypes '(bool s8 s16 s32 s64 u8 u16 u32 u64 f16 f32 f64 c32 c64))

(define (npy-text header elements)
  (string-append "\x93NUMPY\x01\x00" (little-endian 2 (string-length header))
                 header elements))

(define* (header descr shape #:optional (fortran "False"))
  (format #f "{'descr': ~a, 'fortran_order': ~a, 'shape': ~a}\n"
          descr fortran shape))

(define (load-text text)
  (in-scratch-folder (morph-load (write-file "x" text))))

(define (assert-refused text cause)
  (assert-error 'format 'morph-load (load-text text) cause))

(define (listed members)
  (map (match-lambda ((name . x) (cons name (morph->list x)))) members))

;;; Other programs' files

(define (check-published file member dtype shape sum first last second . _)
  (define (datum text) (call-with-input-string text read))
  (define path (shared-data (string-append "npy/" file)))
  (define (load)
    (if (equal? member "-")
        (morph-load path)
        (assoc-ref (morph-load path #:names (list member)) member)))
  (cond
   ((not (equal? dtype "other"))
    (let* ((x (load))
           (elements (morph->list (morph-flatten x))))
      (assert-equal (list file (datum dtype) (list->vector (datum shape)))
                    (list file (morph-dtype x) (morph-shape x)))
      (assert-close (datum sum)
                    (apply + (map (match-lambda (#t 1) (#f 0) (n n)) elements)))
      (for-each (lambda (text index)
                  (unless (equal? text "-")
                    (assert-close (datum text) (list-ref elements index)
                                  #:rtol 0)))
                (list first second last) (list 0 1 (1- (length elements))))))
   ((equal? member "-") (assert-error 'format 'morph-load (load) "holds"))
   (else (assert-true (string-contains
                       (warnings-of (lambda () (assert-false (load))))
                       "left out \"unicode\", which holds strings")))))

(test "files from eight libraries load as NumPy loads them"
  (for-each (lambda (line) (apply check-published (string-split line #\tab)))
            (cdr (string-split
                  (string-trim-right
                   (file-text (shared-data "npy/expected.tsv")))
                  #\newline))))

(test "Fortran order and big-endian bytes give the same array"
  (assert-equal '((1 2 3) (4 5 6))
                (morph->list
                 (load-text
                  (npy-text (header "'>i2'" "(2, 3)" "True")
                            "\0\x01\0\x04\0\x02\0\x05\0\x03\0\x06")))))

(test "a header may be spelled as any Python dictionary"
  (assert-equal '(#t #f #t)
                (morph->list
                 (load-text (npy-text "{\"shape\":(3L,),\"descr\":\"b1\",
 \"fortran_order\":False,}" "\x01\0\x07")))))

(test "large, compressed, swapped and zip64 members load"
  (in-scratch-folder
   (run-numpy "import zipfile"
              "zipfile.ZIP64_LIMIT = 1000"
              "a = np.arange(400001, dtype='>f8')"
              "np.save('a.npy', a)"
              "np.savez_compressed('a.npz', a=a, z=np.ones(20 << 20, 'u1'))")
   (let ((expected (morph-iota 400001 #:dtype 'f64))
         (members (morph-load "a.npz")))
     (assert-true (morph-equal? expected (morph-load "a.npy")))
     (assert-true (morph-equal? expected (assoc-ref members "a")))
     (assert-equal (ash 20 20)
                   (morph->scalar (morph-sum (assoc-ref members "z")))))))

(test "pickled objects are never loaded"
  (in-scratch-folder
   (run-numpy "a = np.array([{}, 1], dtype=object)"
              "np.save('a.npy', a)"
              "np.savez('a.npz', a=a, b=2)")
   (assert-error 'format 'morph-load (morph-load "a.npy") "pickled")
   (assert-true
    (string-contains
     (warnings-of
      (lambda () (assert-equal '(("b" . 2)) (listed (morph-load "a.npz")))))
     "pickled"))))

;;; Our own

(test "NumPy reads every dtype that we write, and writes the same bytes"
  (in-scratch-folder
   (let ((arrays (map (lambda (dtype) (cons dtype (random-bits dtype 3 5)))
                      numpy-dtypes)))
     (morph-save "all.npz" arrays)
     (for-each (match-lambda
                 ((dtype . x) (morph-save (format #f "~a.npy" dtype) x)))
               arrays)
     (assert-equal
      "|b1 |i1 <i2 <i4 <i8 |u1 <u2 <u4 <u8 <f2 <f4 <f8 <c8 <c16"
      (run-numpy "for name, a in np.load('all.npz').items():"
                 "  assert a.shape == (3, 5)"
                 "  assert a.tobytes() == np.load(name + '.npy').tobytes()"
                 "  np.save(name + '-numpy.npy', a)"
                 "  print(a.dtype.newbyteorder('<').str, end=' ')"))
     (for-each (match-lambda
                 ((dtype . x)
                  (assert-equal (bits-of x)
                                (bits-of (morph-load
                                          (format #f "~a-numpy.npy" dtype))))))
               arrays))))

(test "NumPy sees the values of views, pending arrays, scalars and empty arrays"
  (in-scratch-folder
   (let ((m (morph '((1 2 3) (4 5 6)))))
     (morph-save "a.npz" `((t . ,(morph-transpose m)) (row . ,(morph-index m 1))
                           (sum . ,(morph+ m 1)) ("\u00e9/x" . 2.5) (l 1 2)
                           (none . ,(morph-zeros '(2 0)))))
     (morph-save "empty.npz" '())
     (assert-equal "{'t': [[1, 4], [2, 5], [3, 6]], 'row': [4, 5, 6], \
'sum': [[2, 3, 4], [5, 6, 7]], '\\xe9/x': 2.5, 'l': [1, 2], 'none': [[], []]} 0"
                   (run-numpy "a = np.load('a.npz')"
                              "print(ascii({k: a[k].tolist() for k in a}),"
                              "      len(np.load('empty.npz').files))"))
     (assert-equal '() (morph-load "empty.npz")))))

(test "a .npy file has the bytes that the format prescribes"
  (in-scratch-folder
   (morph-save "a.npy" #u8(7 8))
   (assert-equal (npy-text (string-append
                            (string-pad-right "{'descr': '|u1', \
'fortran_order': False, 'shape': (2,), }" 117) "\n")
                           "\x07\x08")
                 (file-text "a.npy"))))

(test "loading goes by content, and saving by name or else by value"
  (in-scratch-folder
   (morph-save "A.NPZ" '((a . 1)))
   (rename-file "A.NPZ" "a.npy")
   (morph-save "one" '(1 2))
   (morph-save "many" '(("b" . 2)))
   (assert-equal '(("a" . 1)) (listed (morph-load "a.npy")))
   (assert-equal '(1 2) (morph->list (morph-load "one")))
   (assert-equal '(("b" . 2)) (listed (morph-load "many")))
   (assert-equal '() (morph-load-metadata "many"))))

(test "#:names picks members, in its order"
  (in-scratch-folder
   (morph-save "a.npz" '((a . 1) (b . 2) (c . 3)))
   (morph-save "a.npy" 1)
   (assert-equal '(("c" . 3) ("a" . 1))
                 (listed (morph-load "a.npz" #:names '(c "a"))))
   (assert-error 'value 'morph-load (morph-load "a.npz" #:names '(d))
                 "no member is called \"d\"; it has \"a\" \"b\" \"c\"")
   (assert-error 'value 'morph-load (morph-load "a.npz" #:names 1) "#:names")
   (assert-error 'value 'morph-load (morph-load "a.npy" #:names '(a))
                 "no named members")))

(test "what a format cannot hold is refused, and no file is made"
  (in-scratch-folder
   (for-each
    (match-lambda
      ((kind cause . arguments)
       (assert-error kind 'morph-save (apply morph-save arguments) cause)))
    `((dtype "morph-cast" "a.npy" ,(morph 1 #:dtype 'bf16))
      (dtype "bf16" "a.npz" ((a . 1) (b . ,(morph 1 #:dtype 'bf16))))
      (value "metadata" "a.npy" 1 #:metadata (("k" . "v")))
      (value "one array, not an alist" "a.npy" ((a . 1)))
      (value "alist" "a.npz" ,(morph 1))
      (value "two arrays" "a.npz" ((a . 1) ("a" . 2)))
      (value "NUL" "a.npz" (("a\0" . 1)))
      (value "morph-write-csv" "a.csv" 1)
      (value "file name" a.npy 1)
      (io "no/a.npy" "no/a.npy" 1)))
   (assert-equal '() (folder-files))))

;;; Bad input

(test "a missing file, a folder and other formats are told apart"
  (assert-error 'io 'morph-load (morph-load "/no/such.npy") "/no/such.npy")
  (assert-error 'io 'morph-load (morph-load "/") "/")
  (assert-error 'value 'morph-load-metadata (morph-load-metadata 1) "file name")
  (assert-refused "" "empty")
  (assert-refused "1,2\n" "morph-read-csv"))

(test "a header that lies or is malformed is a format error"
  (for-each
   (match-lambda
     ((descr shape cause)
      (assert-refused (npy-text (header descr shape) "12345678") cause)))
   `(("'<f8'" "(1000000000000,)" "promises 8000000000000 bytes, and 8 follow")
     ("'<f4'" "(1,)" "too long")
     ("'<f8'" "(4294967296, 4294967296)" "2^56")
     ("'<f8'" "(0, 99999999999999999999999)" "2^56")
     ("'<f8'" "(-1,)" "shape")
     ("'<f8'" ,(format #f "(~a)" (string-join (make-list 33 "1") ","))
      "rank 33")
     ("'<f7'" "(1,)" "descr")
     ("'<f16'" "(1,)" "long doubles")
     ("__import__('os')" "(1,)" "descr")))
  (assert-refused (npy-text "{'descr': '<f8'}" "") "fortran_order")
  (assert-refused "\x93NUMPY\x04\0\0\0\0\0" "version is 4.0")
  (assert-refused "\x93NUMPY\x02\0\xff\xff\xff\xff" "limit of 1048576"))

(define (saved-text file content)
  (in-scratch-folder (morph-save file content) (file-text file)))

(test-in-folder "of several arrays in one file, the first loads, with a warning"
  (write-file "x.npy" (string-append (saved-text "a.npy" #s64(0 1 2))
                                     (saved-text "b.npy" #f32(5))))
  (assert-true
   (string-contains
    (call-with-output-string
      (lambda (port)
        (parameterize ((current-warning-port port))
          (assert-equal '(0 1 2) (morph->list (morph-load "x.npy"))))))
    "after the first")))

(test-in-folder "an array in the other byte order is read in spite of #:map?"
  (write-file "x.npy" (npy-text (header "'>u2'" "(2,)") "\0\x01\x02\0"))
  (assert-equal '(1 512) (morph->list (morph-load "x.npy" #:map? #t))))

(test "every truncation of a file is a format error"
  (for-each (lambda (text)
              (for-each (lambda (size)
                          (assert-refused (string-take text size) ""))
                        (iota (string-length text))))
            (list (saved-text "a.npy" '(1 2)) (saved-text "a.npz" '((a 1 2))))))

(test "a changed element in an archive is found by its checksum"
  (let* ((text (saved-text "a.npz" '((a . #u8(65 66 67)))))
         (at (string-contains text "ABC")))
    (assert-refused (string-replace text "X" at (1+ at)) "CRC")))

(test "a damaged member is not passed over as one without numbers"
  (in-scratch-folder
   (morph-save "a.npz" '((a . (1 2)) (b . (3 4))))
   (let* ((text (file-text "a.npz"))
          (start (string-contains text "NUMPY")))
     (write-file "a.npz" (string-replace text "X" start (1+ start))))
   (assert-error 'format 'morph-load (morph-load "a.npz") "damaged")))

(test "an archive that lies about a size is refused before memory is taken"
  (in-scratch-folder
   (run-numpy
    "import io, zipfile"
    "def lie(name, method, claim):"
    "  head = io.BytesIO()"
    "  np.lib.format.write_array_header_1_0(head,"
    "    dict(descr='|u1', fortran_order=False, shape=(claim,)))"
    "  with zipfile.ZipFile(name, 'w', method) as z:"
    "    z.writestr('a.npy', head.getvalue() + np.random.bytes(500000))"
    "    z.filelist[0].file_size = claim + head.tell()"
    "lie('stored', zipfile.ZIP_STORED, 1 << 28)"
    "lie('absurd', zipfile.ZIP_DEFLATED, 1 << 40)"
    "lie('plausible', zipfile.ZIP_DEFLATED, 1 << 28)"
    "lie('modest', zipfile.ZIP_DEFLATED, 100)"
    "with zipfile.ZipFile('other', 'w') as z: z.writestr('a.xml', '<a/>')")
   (for-each (lambda (file cause)
               (assert-error 'format 'morph-load (morph-load file) cause))
             '("stored" "absurd" "plausible" "modest" "other")
             '("claims" "1032" "size" "size" "no .npy"))
   (assert-true (< (assq-ref (morph-memory-stats) 'peak-bytes) (ash 1 28)))))
