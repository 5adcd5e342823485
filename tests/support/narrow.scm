;;; Arrays of the narrow dtypes, made from codes that Scheme packs.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support narrow)
  #:use-module (morph)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:export (narrow-floats
            narrow-dtypes
            code-count
            pack-codes
            from-codes
            stored
            sample
            wide-copy))

(define narrow-floats '(f8e4m3fn f8e5m2 f8e8m0 f6e2m3 f6e3m2 f4e2m1))
(define narrow-dtypes `(,@narrow-floats s4 u4))

(define (bits-of dtype)
  (string->number (substring (symbol->string dtype) 1 2)))

(define (code-count dtype)
  (expt 2 (bits-of dtype)))

(define (pack-codes codes dtype)
  "Return the bytes of the little-endian number whose digits are CODES."
  (let* ((size (ceiling-quotient (* (length codes) (bits-of dtype)) 8))
         (bytes (make-bytevector size)))
    (bytevector-uint-set! bytes 0
                          (fold-right (lambda (code rest)
                                        (+ code (ash rest (bits-of dtype))))
                                      0 codes)
                          'little size)
    bytes))

(define (from-codes codes dtype)
  (make-morphism (pack-codes codes dtype) (list (length codes)) dtype))

(define (stored x)
  (realize-into! x (make-bytevector (morph-nbytes x))))

(define state (seed->random-state 7))

(define (sample shape dtype)
  "Return a random array of a few bits an element, which starts inside a byte if
it can.  Short sums of products of these are exact in f32."
  (let* ((choices (case dtype
                    ((s4) #(-8 -3 -1 0 1 2 5 7))
                    ((u4) #(0 1 2 3 6 9 12 15))
                    ((f8e8m0) #(1/2 1 2 4))
                    (else #(-6 -3/2 -1/2 0 1 2 3 4))))
         (count (1+ (apply * shape)))
         (numbers (list-tabulate
                   count
                   (lambda (_)
                     (vector-ref choices
                                 (random (vector-length choices) state))))))
    (morph-reshape (morph-slice (morph numbers #:dtype dtype) '(1) (list count))
                   shape)))

(define (wide-copy x)
  "Return the values of the concrete X in f32 or s32, by way of Scheme."
  (morph (morph->list x)
         #:dtype (if (memq (morph-dtype x) '(s4 u4)) 's32 'f32)))
