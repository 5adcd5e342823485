;;; A consumer and a producer of DLPack tensors, by the byte offsets of DLPack's
;;; structs and without the library.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support dlpack)
  #:use-module (system foreign)
  #:export (fetch
            tensor-fields
            tensor-start
            versioned-tensor
            delete-tensor
            foreign-tensor
            deletions
            collect))

(define (offset-pointer pointer offset)
  (make-pointer (+ (pointer-address pointer) offset)))

(define (fetch pointer offset type)
  (car (parse-c-struct (offset-pointer pointer offset) (list type))))

(define (versioned-tensor managed)
  (offset-pointer managed 32))

(define (tensor-fields tensor)
  "Return the dtype, shape, strides and byte offset of the DLTensor."
  (define (numbers offset)
    (map (lambda (axis) (fetch (fetch tensor offset '*) (* 8 axis) int64))
         (iota (fetch tensor 16 int32))))
  (list (list (fetch tensor 20 uint8) (fetch tensor 21 uint8)
              (fetch tensor 22 uint16))
        (numbers 24) (numbers 32) (fetch tensor 40 uint64)))

(define (tensor-start tensor)
  (+ (fetch tensor 0 uint64) (fetch tensor 40 uint64)))

(define* (delete-tensor managed #:key (versioned? #t))
  ((pointer->procedure void (fetch managed (if versioned? 16 56) '*) '(*))
   managed))

;; By the address of a managed tensor: its deletions, and what it points to.
(define made (make-hash-table))

(define counting-deleter
  (procedure->pointer void
                      (lambda (managed)
                        (let ((entry (hashv-ref made managed)))
                          (set-car! entry (1+ (car entry)))))
                      (list uintptr_t)))

(define (deletions managed)
  (car (hashv-ref made (pointer-address managed))))

(define* (foreign-tensor data dtype shape #:key strides (byte-offset 0)
                         (versioned? #t) (version '(1 1)) (flags 0) (device 1)
                         (rank (length shape)) (deleter counting-deleter))
  "Return a managed tensor over the bytevector DATA, or over null for #f."
  (define (table numbers)
    (if (pair? numbers)
        (make-c-struct (map (const int64) numbers) numbers)
        %null-pointer))
  (define tensor-type
    `(* ,int32 ,int32 ,int32 ,uint8 ,uint8 ,uint16 * * ,uint64))
  (define tensor
    `(,(if data (bytevector->pointer data) %null-pointer) ,device 0 ,rank
      ,@dtype ,(table shape) ,(table strides) ,byte-offset))
  (define managed
    (if versioned?
        (make-c-struct `(,uint32 ,uint32 * * ,uint64 ,@tensor-type)
                       `(,@version ,%null-pointer ,deleter ,flags ,@tensor))
        (make-c-struct `(,@tensor-type * *)
                       `(,@tensor ,%null-pointer ,deleter))))
  (hashv-set! made (pointer-address managed) (list 0 managed tensor data))
  managed)

(define (collect)
  (gc)
  (gc)
  (gc))
