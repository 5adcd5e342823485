;;; The sidecar: packed, quantized and bundled values through DLPack, and the
;;; validator.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support dlpack)
             (support harness)
             (ice-9 match)
             (morph)
             (morph dlpack)
             (rnrs bytevectors)
             (srfi srfi-1)
             (system foreign))

(define (round-trip x . options)
  (let ((managed (apply morph->dlpack x options)))
    (apply dlpack->morph managed #:sidecar (dlpack-sidecar managed) options)))

(define (base-of x)
  (dlpack->morph (morph->dlpack x)))

(define (start-of x)
  (call-with-dlpack-view x (lambda (tensor sidecar) (tensor-start tensor))))

(define (values-of . shape)
  (morph-reshape (morph-sin (morph-iota (apply * shape) #:dtype 'f32)) shape))

(define nibbles (make-morphism (u8vector #x21 #x43 #x65 #x87) '(2 4) 'u4))
(define q8 (morph-quantize (values-of 3 64) 'q8_0))
(define nf4 (morph-quantize (values-of 3 64) 'nf4 #:block-size 32))
(define bundle
  (make-bundle `((a . ,(morph '(1 2 3) #:dtype 's32)) ("λ" . ,nibbles))))

(test "a packed array is its bytes, with its width in the sidecar"
  (assert-equal 'u8 (morph-dtype (base-of nibbles)))
  (assert-equal '((#x21 #x43) (#x65 #x87)) (morph->list (base-of nibbles)))
  (assert-equal '((dtype (name . u4) (bits . 4) (packing . low-bits-first)
                         (shape . #(2 4)) (strides . #(4 1)) (offset . 0)))
                (morph-sidecar nibbles)))

(test "a packed view may start inside a byte, and is still not copied"
  (let ((column (morph-index nibbles (slice #f #f -1) 3)))
    (assert-equal '(#x43 #x65 #x87) (morph->list (base-of column)))
    (assert-equal (1+ (start-of nibbles)) (start-of column))
    (assert-equal 5 (assq-ref (assq-ref (morph-sidecar column) 'dtype) 'offset))
    (assert-equal '(8 4) (morph->list (round-trip column)))))

(test "every slice of every packed dtype comes back, at its address"
  (for-each
   (lambda (dtype)
     (let ((x (make-morphism (u8-list->bytevector (iota 9 23 29)) '(11) dtype)))
       (do ((start 0 (1+ start))) ((= start 11))
         (for-each
          (lambda (spec)
            (let* ((view (morph-index x spec))
                   (back (round-trip view #:versioned? (even? start))))
              (assert-equal dtype (morph-dtype back))
              (assert-equal (morph->list view) (morph->list back))
              (assert-equal (start-of view) (start-of back))))
          (list start (slice start #f) (slice 0 start) (slice start #f -3))))))
   '(s4 u4 f4e2m1 f6e2m3 f6e3m2)))

(test "a quantized array is its blocks, with its scheme in the sidecar"
  (assert-true (morph-equal? (morph-quant-bytes q8) (base-of q8)))
  (assert-equal #(3 68) (morph-shape (base-of q8)))
  (assert-equal '((quant (scheme . q8_0) (block-size . 32) (block-bytes . 34)
                         (axis . 1) (shape . #(3 64)) (scale . #f)))
                (morph-sidecar q8)))

(test "every scheme comes back at its address, and so do views"
  (for-each
   (match-lambda
     ((scheme bytes)
      (let* ((data (morph-cast (morph-modulo (morph-iota (* 4 bytes)) 59) 'u8))
             (scale (and (eq? scheme 'nf4) (values-of 16)))
             (q (make-quantized (realize data) scheme '(2 512) #:scale scale)))
        (assert-equal scheme (morph-quant-scheme (round-trip q)))
        (for-each (lambda (view)
                    (assert-true (morph-equal? view (round-trip view)))
                    (assert-equal (start-of view) (start-of (round-trip view))))
                  (list q (morph-transpose q) (morph-reverse q 0)
                        (morph-index q #t (slice 256 #f)))))))
   ;; The bytes of 256 values.
   '((q4_0 144) (q4_1 160) (q5_0 176) (q5_1 192) (q8_0 272) (mxfp4 136)
     (q4_k 144) (q5_k 176) (q6_k 210) (nf4 128) (q2_k 84) (iq4_xs 136))))

(test "a separate scale is a buffer, shared and kept alive"
  (let* ((scale (make-f32vector 1024 2))
         (back (round-trip (make-quantized (make-bytevector 32768 255) 'nf4
                                           '(1024 64) #:scale scale))))
    (assert-equal (pointer-address (bytevector->pointer scale))
                  (start-of (morph-quant-scale back)))
    (assert-equal '(quant buffers) (map car (morph-sidecar back)))
    (collect)
    (assert-equal 131072. (morph->scalar (morph-sum back)))))

(test "a bundle is one vector of bytes, with its slots in the sidecar"
  (assert-equal
   '((bundle ((name . a) (dtype . s32) (shape . #(3)) (byte-offset . 0))
             ((name . "λ") (dtype . u4) (shape . #(2 4)) (byte-offset . 64))))
   (morph-sidecar bundle))
  (assert-equal #(68) (morph-shape (base-of bundle))))

(test "a bundle comes back, and can go out again"
  (let ((back (round-trip (round-trip bundle #:versioned? #f))))
    (assert-equal '(a "λ") (bundle-names back))
    (assert-equal '(1 2 3) (morph->list (bundle-ref back 'a)))
    (assert-equal '((1 2 3 4) (5 6 7 8)) (morph->list (bundle-ref back "λ")))
    (assert-equal (start-of bundle) (start-of back))
    (assert-equal '() (bundle-names (round-trip (make-bundle '()))))))

(test "a bundle holds the values of a quantized member"
  (let ((member (bundle-ref (make-bundle `((q . ,q8))) 'q)))
    (assert-false (morph-sidecar member))
    (assert-true (morph-equal? q8 member))))

(define n (make-extent 'n #:min 0 #:capacity 4))
(define cache (realize (morph-reshape (morph-iota 8) '(2 4))))
(define n-in-sidecar '((name . n) (min . 0) (capacity . 4) (axis . 1)))

(test "a bounded array is exported whole, the same at each value"
  (for-each
   (lambda (value)
     (let ((x (with-extents ((n value)) (morph-bound cache 1 n))))
       (assert-equal `((extents (,@n-in-sidecar (slot . #f))))
                     (morph-sidecar x))
       (assert-equal '((0 1 2 3) (4 5 6 7)) (morph->list (round-trip x)))
       (assert-equal (start-of cache) (start-of x))))
   '(1 2 3 4)))

(test "a computed bounded array is padded, and flagged as a copy"
  (let* ((x (with-extents ((n 3)) (morph+ (morph-bound cache 1 n) 1)))
         (managed (morph->dlpack x)))
    (assert-equal 3 (fetch managed 24 uint64))
    (assert-equal '((1 2 3 0) (5 6 7 0))
                  (morph->list (dlpack->morph managed)))))

(test "a bounded array with no entries is exported as zeros"
  (let ((x (with-extents ((n 0)) (morph-bound cache 1 n))))
    (assert-equal '(extents) (map car (morph-sidecar x)))
    (assert-equal '((0 0 0 0) (0 0 0 0)) (morph->list (round-trip x)))))

(test "a bounded array may be packed, or in a bundle"
  (with-extents ((n 3))
    (let ((packed (morph-bound nibbles 1 n))
          (bundle (make-bundle `((a . 1) (b . ,(morph-bound cache 1 n))))))
      (assert-equal '(dtype extents) (map car (morph-sidecar packed)))
      (assert-equal (morph->list nibbles) (morph->list (round-trip packed)))
      (assert-equal `((extents (,@n-in-sidecar (slot . #f))))
                    (morph-sidecar (bundle-ref bundle 'b)))
      (assert-equal '((0 1 2) (4 5 6)) (morph->list (bundle-ref bundle 'b)))
      (assert-equal `((,@n-in-sidecar (slot . 1)))
                    (assq-ref (morph-sidecar bundle) 'extents))
      (assert-equal '((0 1 2 0) (4 5 6 0))
                    (morph->list (bundle-ref (round-trip bundle) 'b))))))

(test "an alist serves as a sidecar"
  (define sidecar (morph-sidecar nf4))
  (assert-true
   (morph-equal? nf4 (dlpack->morph (morph->dlpack nf4) #:sidecar sidecar))))

;;; The validator

(define (validate x sidecar)
  (call-with-dlpack-view x
    (lambda (tensor _) (dlpack-validate tensor sidecar))))

(test "each sidecar agrees with its own tensor, and with no other"
  (let ((all (list nibbles q8 nf4 bundle)))
    (for-each
     (lambda (x)
       (assert-true (validate x #f))
       (call-with-dlpack-view x
         (lambda (tensor sidecar)
           (assert-true (dlpack-validate tensor sidecar))
           (for-each (lambda (other)
                       (assert-error 'format 'dlpack-validate
                                     (validate other sidecar)))
                     (cons (values-of 3 68) (delq x all))))))
     all)))

(define (altered tree path value)
  "Return TREE with VALUE at PATH, a list of alist keys and list positions."
  (match path
    (() value)
    ((key . path)
     (map (lambda (item position)
            (cond ((eqv? key position) (altered item path value))
                  ((eq? key (car item))
                   (cons key (altered (cdr item) path value)))
                  (else item)))
          tree (iota (length tree))))))

(test "each disagreement of a sidecar is named"
  (for-each
   (match-lambda
     ((x path value text)
      (let ((sidecar (altered (morph-sidecar x) path value)))
        (assert-error 'format 'dlpack-validate (validate x sidecar) text)
        (assert-error 'format 'dlpack->morph
                      (dlpack->morph (morph->dlpack x) #:sidecar sidecar)
                      text))))
   `((,nibbles (dtype bits) 6 "bits")
     (,nibbles (dtype packing) high-bits-first "packing")
     (,nibbles (dtype shape) #(2 2) "takes 3 bytes")
     (,nibbles (dtype shape) #(2 "4") "integers")
     (,nibbles (dtype strides) #(-4 1) "leaves its bytes")
     (,nibbles (dtype strides) #(1) "as many")
     (,nibbles (dtype offset) 1 "takes 5 bytes")
     (,nibbles (dtype offset) ,(expt 2 62) "leaves its bytes")
     (,nibbles (dtype offset) ,(expt 2 64) "64 bits")
     (,q8 (quant scheme) q9_9 "no quantization scheme q9_9")
     (,q8 (quant scheme) q4_0 "no block of 32 values in 34")
     (,q8 (quant block-size) 0 "no block")
     (,q8 (quant shape) #(3 48) "whole number of blocks")
     (,q8 (quant shape) #(3 96) "needs the extent 102")
     (,q8 (quant shape) #(1 3 64) "whole number")
     (,q8 (quant shape) #(3 64 1) "rank 3")
     (,q8 (quant axis) 2 "axis 2")
     (,q8 (quant scale) 0 "scales in its blocks")
     (,nf4 (quant scale) #f "nothing uses")
     (,nf4 (buffers) () "needs a scale")
     (,nf4 (buffers 0 array) ,(realize (values-of 3 1)) "of the scale")
     (,nf4 (buffers 0 array) ,(realize (morph-ones '(3 2))) "must be f32")
     (,nf4 (buffers 0 array) (1 2 3 4 5) "morphism")
     (,bundle (bundle 1 byte-offset) 8 "starts before")
     (,bundle (bundle 1 byte-offset) 65 "passes")
     (,bundle (bundle 1 byte-offset) -1 "passes")
     (,bundle (bundle 0 byte-offset) 2 "aligned")
     (,bundle (bundle 0 dtype) f31 "unknown dtype")
     (,bundle (bundle 0 shape) #(-1) "extent -1")
     (,bundle (bundle 1 name) "a" "two slots")
     (,bundle (bundle 1 name) "a\x00b" "null")
     (,bundle (bundle 1 name) ,(make-string 1025 #\a) "1024 bytes"))))

(test "extents must fit their axes, and each other"
  (define* (extent name axis capacity #:optional (least 0) slot)
    `((name . ,name) (min . ,least) (capacity . ,capacity) (axis . ,axis)
      (slot . ,slot)))
  (define (check . extents)
    (validate (values-of 3 4) `((extents ,@extents))))
  (assert-true (check (extent 'm 0 3) (extent 'n 1 4 4)))
  (for-each (match-lambda
              ((text . extents)
               (assert-error 'format 'dlpack-validate (apply check extents)
                             text)))
            `(("capacity 4" ,(extent 'n 0 4))
              ("minimum 4" ,(extent 'n 0 3 4))
              ("axis 2" ,(extent 'n 2 3))
              ("slot 0" ,(extent 'n 0 3 0 0))
              ("one axis" ,(extent 'm 0 3) ,(extent 'n 0 3))
              ("different" ,(extent 'n 0 3) ,(extent 'n 1 4)))))

(test "a sidecar has one meaning, and only the keys that are known"
  (assert-error 'format 'dlpack-validate
                (validate q8 (append-map morph-sidecar (list nibbles q8)))
                "only one")
  (assert-error 'format 'dlpack-validate (validate q8 '((colour . red))) "keys")
  (assert-error 'value 'dlpack-validate (validate q8 7) "alist"))

(test "a sidecar in C is checked for its version, size, counts and names"
  (define* (check text #:key (version 1) (size 64) (count 1) name)
    (let* ((extent (make-c-struct `(* ,int64 ,int64 ,int32 ,int32)
                                  `(,(bytevector->pointer (or name #vu8(110 0)))
                                    0 2 0 -1)))
           (sidecar (make-c-struct
                     `(,uint32 ,uint32 * * * * * ,int32 ,int32 ,int32)
                     `(,version ,size ,%null-pointer ,%null-pointer ,extent
                                ,%null-pointer ,%null-pointer
                                1 ,(1- count) 0))))
      (if text
          (assert-error 'format 'dlpack-validate (validate '(1 2) sidecar) text)
          (assert-true (validate '(1 2) sidecar)))
      (pointer-address extent)))
  (check #f)
  (check #f #:name #vu8(#xf0 #x9f #x98 #x80 #xce #xbb 0))
  (check "version 2" #:version 2)
  (check "size 8" #:size 8)
  (check "-1 slots" #:count 0)
  (check "no table" #:count 2)
  (check "65536" #:count (expt 2 30))
  (for-each (lambda (name) (check "UTF-8" #:name name))
            '(#vu8(#xce 0) #vu8(#x80 0) #vu8(#xc0 #x80 0) #vu8(#xed #xa0 #x80 0)
              #vu8(#xf4 #x90 #x80 #x80 0))))
