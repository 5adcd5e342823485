;;; Memory that is shared with users: their vectors and arrays as morphisms,
;;; checked and not copied, and morphisms' storage as their vectors.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph borrow)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core shapes)
  #:use-module (morph graph node)
  #:use-module (morph graph packed)
  #:use-module ((rnrs bytevectors) #:select (bytevector? bytevector-length))
  #:export (writable?
            handed-out
            borrowed
            borrow-vector
            borrow-array
            array-extents
            typed-numbers?))

(define (check-span shape strides offset length)
  "Raise an error unless the layout stays among LENGTH elements."
  (define (refuse position)
    (raise-morph-error
     'shape "the shape ~a with strides ~a and offset ~a reaches element ~a, \
but the vector has ~a"
     (vector->list shape) (vector->list strides) (brief offset)
     (brief position) length
     #:hint (and (< position 0) (>= offset 0)
                 "a negative stride needs an #:offset to step back from")))
  (if (zero? (shape-size shape))
      (unless (<= 0 offset length)
        (refuse offset))
      (let loop ((axis 0) (low offset) (high offset))
        (cond ((< axis (vector-length shape))
               (let ((reach (* (1- (vector-ref shape axis))
                               (vector-ref strides axis))))
                 (if (< reach 0)
                     (loop (1+ axis) (+ low reach) high)
                     (loop (1+ axis) low (+ high reach)))))
              ((< low 0) (refuse low))
              ((>= high length) (refuse high))))))

(define* (borrow-vector storage dtype shape strides offset
                        #:optional (placement cpu-device))
  "Return a morphism over the bytevector STORAGE, read as DTYPE, if the layout
lies inside it."
  (let ((alignment (dtype-bytes (real-dtype dtype) 1)))
    (check-span shape strides offset
                (dtype-capacity dtype (bytevector-length storage)))
    (unless (%storage-aligned? storage alignment)
      (raise-morph-error
       'value "the vector's address is not a multiple of ~a, as ~a needs"
       alignment dtype #:hint "pass a copy, made by bytevector-copy"))
    (if (zero? (shape-size shape))
        (make-concrete dtype shape storage 0 (contiguous-strides shape)
                       placement)
        (make-concrete dtype shape storage offset strides placement))))

(define (writable? x)
  (%storage-writable? (peek-storage (buffer-of x))))

(define (copy-storage storage)
  (let* ((size (bytevector-length storage))
         (copy (%make-storage 'u8 size)))
    (copy-elements! 'u8 storage 0 copy 0 size)
    copy))

(define (handed-out x frozen?)
  "Return the storage of the concrete X, for a user who may write to it unless
it is FROZEN?."
  (buffer-storage (buffer-of (if frozen? x (expose! x copy-storage)))))

(define (borrowed x frozen?)
  "Return the new morphism X, whose memory is a user's, who may write to it
unless it is FROZEN?."
  (if frozen?
      (share-buffer! (buffer-of x))
      (expose! x identity))
  x)

(define (typed-numbers? object)
  "Return true if OBJECT is a SRFI-4 vector, or an array over one or over bits."
  (and (array? object) (not (memq (array-type object) '(#t a)))))

(define (array-extents array)
  "Return the shape of the Guile ARRAY, whose lower bounds need not be 0."
  (let ((shape (check-shape
                (list->vector
                 (map (lambda (bounds) (- (cadr bounds) (car bounds) -1))
                      (array-shape array))))))
    (unless (zero? (shape-size shape))
      (check-span shape (list->vector (shared-array-increments array))
                  (shared-array-offset array)
                  (array-length (shared-array-root array))))
    shape))

(define (unpack-bits bits)
  (let* ((length (bitvector-length bits))
         (bytes (%make-storage 'bool length)))
    (do ((i 0 (1+ i)))
        ((= i length) bytes)
      (u8vector-set! bytes i (if (bitvector-bit-set? bits i) 1 0)))))

(define (borrow-array array)
  "Return a floating morphism over ARRAY, of which typed-numbers? holds.  Bits
are unpacked into new storage."
  (let ((dtype (case (array-type array)
                 ((b) 'bool)
                 ((vu8) 'u8)
                 (else => identity))))
    (if (bytevector? array)
        (borrow-vector array dtype (vector (array-length array)) #(1) 0 #f)
        (let ((shape (array-extents array))
              (root (shared-array-root array)))
          (borrow-vector (if (eq? dtype 'bool) (unpack-bits root) root)
                         dtype shape
                         (list->vector (shared-array-increments array))
                         (if (zero? (shape-size shape))
                             0
                             (shared-array-offset array))
                         #f)))))
