;;; Scheme values as the fields of a GGUF header.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io gguf values)
  #:use-module (ice-9 binary-ports)
  #:use-module (morph core errors)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:export (put-unsigned
            put-text
            put-entry))

;; In the order of their numbers.
(define types '(u8 s8 u16 s16 u32 s32 f32 bool string array u64 s64 f64))

(define depth-limit 64)

(define (put-unsigned port size number)
  (put-bytevector port (uint-list->bytevector (list number) 'little size)))

(define (put-text port text)
  "Write TEXT, a string or its bytes."
  (let ((bytes (if (string? text) (string->utf8 text) text)))
    (put-unsigned port 8 (bytevector-length bytes))
    (put-bytevector port bytes)))

(define (put-type port type)
  (put-unsigned port 4 (list-index (lambda (each) (eq? each type)) types)))

(define (typed? object rank)
  "Return true if OBJECT is an array of RANK with one of GGUF's number types."
  (and (array? object) (= (array-rank object) rank)
       (memq (array-type object) types)))

(define (sequence? object)
  (or (list? object) (vector? object) (typed? object 1)))

(define (text? object)
  (or (string? object)
      (and (bytevector? object) (eq? (array-type object) 'vu8))))

(define (integer-type least greatest)
  (cond ((<= 0 least greatest #xffffffff) 'u32)
        ((<= (- (ash 1 31)) least greatest (1- (ash 1 31))) 's32)
        ((<= 0 least greatest (1- (ash 1 64))) 'u64)
        ((<= (- (ash 1 63)) least greatest (1- (ash 1 63))) 's64)
        (else #f)))

(define (single? number)
  (or (nan? number) (= number (array-ref (make-typed-array 'f32 number)))))

(define (common-type items)
  "Return the type that holds all of ITEMS exactly, or #f."
  (cond ((every text? items) 'string)
        ((every boolean? items) 'bool)
        ((every exact-integer? items)
         (integer-type (reduce min 0 items) (reduce max 0 items)))
        ((every real? items) (if (every single? items) 'f32 'f64))
        ((every sequence? items) 'array)
        (else #f)))

(define (put-entry port key value)
  "Write the metadata entry for the string KEY."
  (define (type-of items)
    (or (common-type items)
        (raise-morph-error
         'value "GGUF cannot hold the metadata ~s, which is ~a"
         key (brief value)
         #:hint "it holds reals of up to 64 bits, booleans, strings, and lists \
or vectors whose items are all of one such kind")))
  (define (put-array array depth)
    (when (= depth depth-limit)
      (raise-morph-error
       'value "the metadata ~s is nested deeper than the limit of ~a"
       key depth-limit))
    (let* ((items (if (list? array) array (array->list array)))
           (type (if (typed? array 1) (array-type array) (type-of items))))
      (put-type port type)
      (put-unsigned port 8 (length items))
      (put-items type items (1+ depth))))
  (define (put-items type items depth)
    (case type
      ((string) (for-each (lambda (text) (put-text port text)) items))
      ((array) (for-each (lambda (array) (put-array array depth)) items))
      ((bool) (put-items 'u8 (map (lambda (true?) (if true? 1 0)) items) depth))
      (else (put-bytevector port (list->typed-array type 1 items)))))
  (let ((type (if (typed? value 0) (array-type value) (type-of (list value)))))
    (put-text port key)
    (put-type port type)
    (put-items type (list (if (typed? value 0) (array-ref value) value)) 0)))
