;;; GGUF, the format of GGML and llama.cpp.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io gguf)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core morphism)
  #:use-module (morph core quantized)
  #:use-module (morph io format)
  #:use-module (morph io gguf values)
  #:use-module (morph io saving)
  #:use-module (morph io sources)
  #:use-module (morph io tensors)
  #:use-module ((morph primitives quantized) #:select (from-parts with-last))
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:export (gguf-format))

(define magic "GGUF")

;;; Reading

(define (mapped-tensor bytes encoding shape start size)
  (if (dtype? encoding)
      (mapped-array bytes encoding shape start size)
      (let* ((extents (vector->list shape))
             (block-size (scheme-block-size encoding))
             (row-bytes (* (/ (last extents) block-size)
                           (scheme-block-bytes encoding)))
             (blocks (mapped-array bytes 'u8
                                   (with-last (drop-right extents 1) row-bytes)
                                   start size)))
        (from-parts (list blocks) encoding block-size))))

(define (read-gguf source wanted?)
  (let ((bytes (map-source source)))
    (mapped-members source bytes
                    (%parse-gguf-tensors (source-name source) bytes)
                    (%gguf-types) wanted? mapped-tensor)))

(define (read-metadata source)
  (%parse-gguf-metadata (source-name source) (map-source source)))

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
