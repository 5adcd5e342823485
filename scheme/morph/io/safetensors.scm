;;; The safetensors format, and the index of a file split into shards.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io safetensors)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph graph node)
  #:use-module (morph io format)
  #:use-module (morph io saving)
  #:use-module (morph io sources)
  #:use-module (morph io storage)
  #:use-module (morph io tensors)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (safetensors-format
            safetensors-index-format))

;; The bytes that give the header's length.
(define prefix-size 8)

;;; Reading

(define text-characters
  (char-set-union char-set:whitespace (ucs-range->char-set 32 127)))

(define (safetensors? source)
  "Return true if SOURCE has JSON after a binary prefix.  There is no magic."
  (let* ((text (source-prefix source 64))
         (start (and (> (string-length text) prefix-size)
                     (string-skip text char-set:whitespace prefix-size))))
    (and start
         (memv (string-ref text start) '(#\{ #\[))
         (string-skip text text-characters 0 prefix-size))))

(define (read-safetensors source wanted? map?)
  (define load (storage-loader source map?))
  (let-values (((tensors _) (%parse-safetensors source)))
    (tensor-members source tensors (%safetensors-types) wanted?
                    (lambda (start dtype shape)
                      (make-concrete dtype shape (load start dtype shape))))))

(define (metadata-reader parse)
  (lambda (source)
    (let-values (((_ metadata) (parse source)))
      metadata)))

(define (index? source)
  "Return true if SOURCE begins as JSON, which unlike a prefix has no NUL."
  (let* ((text (source-prefix source 64))
         (byte-order-mark "\xef\xbb\xbf")
         (start (if (string-prefix? byte-order-mark text) 3 0)))
    (and (string-prefix? "{" (string-trim (string-drop text start)))
         (not (string-index text #\nul)))))

(define (read-shard file wanted? map?)
  "Return a table of the arrays in FILE, by name."
  (call-with-file-source
   file
   (lambda (source)
     (unless (safetensors? source)
       (source-error source 'format "this shard is not a .safetensors file"))
     (let ((table (make-hash-table)))
       (for-each (match-lambda ((name . x) (hash-set! table name x)))
                 (read-safetensors source wanted? map?))
       table))))

(define (read-index source wanted? map?)
  (define tables (make-hash-table))
  (define (table-of shard)
    (or (hash-ref tables shard)
        (hash-set! tables shard
                   (read-shard (in-vicinity (dirname (source-name source))
                                            shard)
                               wanted? map?))))
  (let-values (((shards _) (%parse-safetensors-index source)))
    (map (match-lambda
           ((name . shard)
            (cons name
                  (and (wanted? name)
                       (or (hash-ref (table-of shard) name)
                           (source-error source 'format
                                         "the shard ~s has no tensor ~s"
                                         shard name))))))
         shards)))

;;; Writing

(define (dtype->type dtype)
  (match (find (lambda (type) (eq? (cadr type) dtype)) (%safetensors-types))
    ((name . _) name)
    (#f (raise-morph-error 'dtype "safetensors has no dtype ~a" dtype
                           #:hint "convert it with morph-cast"))))

(define (json-object entries)
  "Return the JSON for ENTRIES, an alist of strings and JSON texts."
  (define entry->text
    (match-lambda
      ((key . text)
       (when (string-index key #\nul)
         (raise-morph-error 'value "the name ~a has a NUL" (brief key)))
       (string-append (%json-quote key) ":" text))))
  (string-append "{" (string-join (map entry->text entries) ",") "}"))

(define (json-integers integers)
  (string-append "[" (string-join (map number->string integers) ",") "]"))

(define (metadata->json metadata)
  (json-object
   (map (match-lambda
          ((key . (? string? text)) (cons key (%json-quote text)))
          ((key . value)
           (raise-morph-error
            'value "safetensors' metadata holds only strings, but ~s is ~a"
            key (brief value) #:hint "convert it, as by object->string")))
        metadata)))

(define (tensor->json name x start)
  (define type (dtype->type (dtype-of x)))
  (unless (integer? (* (size-of x) (dtype-size (dtype-of x))))
    (raise-morph-error
     'shape "~s has ~a elements of ~a, but a tensor may not end inside a byte"
     name (size-of x) (dtype-of x)))
  (json-object
   `(("dtype" . ,(%json-quote type))
     ("shape" . ,(json-integers (vector->list (shape-of x))))
     ("data_offsets" . ,(json-integers (list start (+ start (bytes-of x))))))))

(define (header arrays stored metadata)
  "Return the bytes that describe ARRAYS, whose data is in the order of STORED."
  (define starts (make-hash-table))
  (fold (lambda (entry start)
          (hashq-set! starts entry start)
          (+ start (bytes-of (cdr entry))))
        0 stored)
  (let* ((text (json-object
                (append (if (null? metadata)
                            '()
                            `(("__metadata__" . ,(metadata->json metadata))))
                        (map (match-lambda
                               ((and entry (name . x))
                                (cons name (tensor->json
                                            name x (hashq-ref starts entry)))))
                             arrays))))
         (padding (modulo (- (string-utf8-length text)) prefix-size)))
    (string->utf8 (string-append text (make-string padding #\space)))))

(define (prepare-safetensors arrays metadata)
  (check-byte-order)
  (when (assoc "__metadata__" arrays)
    (raise-morph-error 'value "safetensors reserves the name \"__metadata__\""))
  ;; There may be no gaps, so the widest go first to keep every one aligned.
  (let* ((stored (stable-sort arrays
                              (lambda (a b)
                                (> (dtype-size (dtype-of (cdr a)))
                                   (dtype-size (dtype-of (cdr b)))))))
         (header (header arrays stored metadata)))
    (define (write file port parts)
      (put-bytevector port
                      (uint-list->bytevector (list (bytevector-length header))
                                             'little prefix-size))
      (put-bytevector port header)
      (for-each (lambda (part) (apply put-bytes port part)) parts))
    (values (map cdr stored) write)))

(define safetensors-format
  (make-file-format ".safetensors"
                    #:named? #t
                    #:recognize safetensors?
                    #:read read-safetensors
                    #:prepare prepare-safetensors
                    #:read-metadata (metadata-reader %parse-safetensors)))

(define safetensors-index-format
  (make-file-format ".safetensors.index.json"
                    #:named? #t
                    #:recognize index?
                    #:read read-index
                    #:read-metadata (metadata-reader %parse-safetensors-index)))
