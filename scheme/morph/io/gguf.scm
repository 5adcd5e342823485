;;; GGUF, the format of GGML and llama.cpp.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io gguf)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph graph node)
  #:use-module (morph graph quantized)
  #:use-module (morph io format)
  #:use-module (morph io gguf values)
  #:use-module (morph io saving)
  #:use-module (morph io sources)
  #:use-module (morph io storage)
  #:use-module (morph io tensors)
  #:use-module ((morph primitives quantized) #:select (from-parts))
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (gguf-format))

(define magic "GGUF")

;;; Reading

(define (tensor-loader source map?)
  (define load (storage-loader source map?))
  (define (plain start dtype shape)
    (make-concrete dtype shape (load start dtype shape)))
  (lambda (start encoding shape)
    (if (dtype? encoding)
        (plain start encoding shape)
        (let* ((extents (vector->list shape))
               (block-size (scheme-block-size encoding))
               (row-bytes (* (/ (last extents) block-size)
                             (scheme-block-bytes encoding))))
          (from-parts (list (plain start 'u8 (with-last (drop-right extents 1)
                                                        row-bytes)))
                      encoding block-size)))))

(define (members source tensors wanted? map?)
  (tensor-members source tensors (%gguf-types) wanted?
                  (tensor-loader source map?)))

;; llama.cpp's gguf-split cuts a model into files that differ in this ending.
(define (part-ending index count)
  (define (padded number)
    (string-pad (number->string number) 5 #\0))
  (string-append "-" (padded (1+ index)) "-of-" (padded count) ".gguf"))

(define (split-fields metadata)
  "Return the list of a part's index, the number of parts and that of their
tensors; or #f if METADATA is not a part's."
  (match (map (lambda (key) (assoc-ref metadata key))
              '("split.no" "split.count" "split.tensors.count"))
    ((and fields ((? exact-integer?) ...))
     (and (< 1 (second fields) 100000) fields))
    (_ #f)))

(define (read-parts source index count total wanted? map?)
  "Return the members of all COUNT parts, of which SOURCE has INDEX."
  (define file (source-name source))
  (define ending (part-ending index count))
  (define (read-part index)
    (call-with-file-source
     (string-append (string-drop-right file (string-length ending))
                    (part-ending index count))
     (lambda (part)
       (let-values (((tensors metadata) (%parse-gguf part #f)))
         (unless (equal? (split-fields metadata) (list index count total))
           (source-error part 'format "this is not part ~a of the model in ~a"
                         (1+ index) file))
         (members part tensors wanted? map?)))))
  (unless (string-suffix? ending file)
    (source-error source 'format "this is part ~a of ~a, and the others cannot \
be found unless its name ends in ~a" (1+ index) count ending))
  (let ((all (concatenate (map-in-order read-part (iota count)))))
    (unless (= (length all) total)
      (source-error source 'format "the parts hold ~a tensors, not ~a"
                    (length all) total))
    all))

(define (read-gguf source wanted? map?)
  (let-values (((tensors metadata) (%parse-gguf source #f)))
    (match (split-fields metadata)
      ;; A model that was saved whole may still have a part's metadata.
      ((index count (? (lambda (total) (> total (length tensors))) total))
       (read-parts source index count total wanted? map?))
      (_ (members source tensors wanted? map?)))))

(define (read-metadata source)
  (check-byte-order)
  (let-values (((_ metadata) (%parse-gguf source #t)))
    metadata))

;;; Writing

(define (encoding->id encoding)
  (any (match-lambda ((_ known id) (and (eq? known encoding) id)))
       (%gguf-types)))

(define (dtype-id dtype)
  (or (encoding->id dtype)
      (raise-morph-error 'dtype "GGUF has no dtype ~a" dtype
                         #:hint "convert it with morph-cast, or save it as \
.safetensors")))

(define (scheme-id x)
  "Return GGML's number for X's quantization scheme, or #f if it has none."
  (and (blocks-last? x) (encoding->id (quant-scheme x))))

(define (payload x)
  "Return the array whose bytes stand for X: its blocks, if GGUF has them."
  (if (scheme-id x) (first (operands-of x)) x))

(define (check-name name most)
  (when (or (> (string-utf8-length name) most) (string-index name #\nul))
    (raise-morph-error
     'value "the name ~a has a NUL, or is above GGUF's limit of ~a bytes"
     (brief name) most)))

(define (alignment-of metadata)
  (match (assoc "general.alignment" metadata)
    (#f 32)
    ((_ . alignment)
     ;; The format allows any multiple of 8, but its readers do not.
     (unless (and (exact-integer? alignment) (<= 8 alignment (ash 1 20))
                  (= (logcount alignment) 1))
       (raise-morph-error
        'value "general.alignment is a power of two from 8 to 2^20, not ~a"
        (brief alignment)))
     alignment)))

(define (put-description port name x offset)
  (check-name name 64)
  (when (> (rank-of x) 4)
    (raise-morph-error 'shape "~s has rank ~a, above GGUF's limit of 4"
                       name (rank-of x)))
  (put-text port name)
  (put-unsigned port 4 (rank-of x))
  (for-each (lambda (extent) (put-unsigned port 8 extent))
            (reverse (vector->list (shape-of x))))
  (put-unsigned port 4 (or (scheme-id x) (dtype-id (dtype-of x))))
  (put-unsigned port 8 offset))

(define (header arrays payloads metadata alignment)
  (call-with-output-bytevector
   (lambda (port)
     (put-bytevector port (string->utf8 magic))
     (put-unsigned port 4 3)
     (put-unsigned port 8 (length arrays))
     (put-unsigned port 8 (length metadata))
     (for-each (match-lambda
                 ((key . value)
                  (check-name key #xffff)
                  (put-entry port key value)))
               metadata)
     (fold (lambda (entry payload offset)
             (put-description port (car entry) (cdr entry) offset)
             (+ offset
                (* alignment (ceiling-quotient (bytes-of payload) alignment))))
           0 arrays payloads))))

(define (prepare-gguf arrays metadata)
  (check-byte-order)
  (let* ((alignment (alignment-of metadata))
         (payloads (map (compose payload cdr) arrays))
         (header (header arrays payloads metadata alignment)))
    (define (write file port parts)
      (define (put-padded bytes start count)
        (put-bytes port bytes start count)
        (put-bytevector port (make-bytevector (modulo (- count) alignment) 0)))
      (put-padded header 0 (bytevector-length header))
      (for-each (lambda (part) (apply put-padded part)) parts))
    (values payloads write)))

(define gguf-format
  (make-file-format ".gguf"
                    #:named? #t
                    #:recognize (lambda (source) (source-begins? source magic))
                    #:read read-gguf
                    #:prepare prepare-gguf
                    #:read-metadata read-metadata))
