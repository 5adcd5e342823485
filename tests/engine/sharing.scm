;;; Morphisms share memory with Guile's vectors and arrays, safely.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness)
             (rnrs bytevectors)
             (system base compile)
             (system foreign))

(define guile-dtypes '(s8 s16 s32 s64 u8 u16 u32 u64 f32 f64 c32 c64))

(define (counting type . shape)
  (let ((array (apply make-typed-array type 0 shape)))
    (do ((i 0 (1+ i)))
        ((= i (apply * shape)) array)
      (array-set! (shared-array-root array) i i))))

(test "a vector of each type goes in and out without a copy"
  (for-each (lambda (dtype)
              (let* ((vector (counting dtype 6))
                     (x (make-morphism vector '(2 3) dtype)))
                (assert-equal (array->list (counting dtype 2 3))
                              (morph->list x))
                (assert-true (eq? vector (morph->srfi-4 x)))
                (assert-true (eq? vector (shared-array-root (morph->array x))))
                (assert-equal (counting dtype 2 3) (morph->array x))))
            guile-dtypes))

(test "strides may be negative, zero or overlapping"
  (define (view shape strides offset)
    (morph->list (make-morphism (counting 's32 6) shape 's32
                                #:strides strides #:offset offset)))
  (assert-equal '((5 4 3) (2 1 0)) (view '(2 3) '(-3 -1) 5))
  (assert-equal '((2 2) (4 4)) (view '(2 2) #(2 0) 2))
  (assert-equal '((0 1 2) (1 2 3)) (view '(2 3) '(1 1) 0))
  (assert-equal '() (view '(0 3) '(100 100) 6))
  (assert-equal 5 (view '() '() 5)))

(test "a layout that leaves the vector is a shape error"
  (for-each
   (lambda (arguments)
     (assert-error 'shape 'make-morphism
                   (apply make-morphism (counting 'f32 6) (car arguments) 'f32
                          (cdr arguments))))
   `(((7)) ((6) #:offset 1) ((2) #:offset -1) ((0) #:offset 7)
     ((2 3) #:strides (4 1)) ((2) #:strides (-1)) ((2 3) #:strides (1))
     ((2) #:strides (1.0)) ((2) #:strides 1) ((2) #:offset 1.0) ((-1))
     ((2) #:offset ,(expt 2 64)) ((1) #:strides (,(expt 2 64)))
     ((5) #:strides (,(expt 2 62))) ((,(expt 2 32) ,(expt 2 32))))))

(test "a vector of another type is a dtype error"
  (assert-error 'dtype 'make-morphism (make-morphism #f64(1) '(1) 'f32))
  (assert-error 'dtype 'make-morphism (make-morphism #u8(1 2 3 4) '(1) 'f32))
  (assert-error 'dtype 'make-morphism (make-morphism #(1.0) '(1) 'f64))
  (assert-error 'dtype 'make-morphism (make-morphism #f64(1) '(1) 'double)))

(test "a plain bytevector is read as any dtype, and shared as a typed vector"
  (let* ((bytes (make-bytevector 9 0))
         (vector (morph->srfi-4 (make-morphism bytes '(2) 'f32))))
    (bytevector-ieee-single-native-set! bytes 4 1.5)
    (assert-equal 'f32 (array-type vector))
    (assert-equal #f32(0 1.5) vector)
    (assert-error 'shape 'make-morphism (make-morphism bytes '(3) 'f32))))

(test "a bytevector at an odd address is refused for a wide dtype"
  (let* ((bytes (make-bytevector 17 0))
         (odd (pointer->bytevector (bytevector->pointer bytes 1) 16)))
    (assert-error 'value 'make-morphism (make-morphism odd '(2) 'f64))
    (assert-equal '(0 0) (morph->list (make-morphism odd '(2) 'u8)))))

(test "a contiguous part is shared as a vector of its own length"
  (let* ((whole (counting 'f64 6))
         (part (morph->srfi-4 (make-morphism whole '(2) 'f64 #:offset 3))))
    (f64vector-set! whole 4 9)
    (assert-equal #f64(3 9) part)))

(test "a shared part keeps its storage from being reused"
  (define (middle value size)
    (morph->srfi-4 (morph-index (morph (make-f64vector size value))
                                '(slice 1 3))))
  (for-each (lambda (size)
              (let ((parts (map (lambda (i) (middle i size)) (iota 20))))
                (gc)
                (gc)
                (for-each (lambda (_) (middle -1 size)) (iota 200))
                (assert-equal (map (lambda (i) (f64vector i i)) (iota 20))
                              parts)))
            '(8 10000)))

(test "a strided view gives its elements in row-major order"
  (assert-equal #s16(0 3 1 4 2 5)
                (morph->srfi-4 (morph-transpose (counting 's16 2 3)))))

(test "any byte but 0 is true, and comes out as 1"
  (let ((x (make-morphism (u8vector 0 1 2 255) '(2 2) 'bool)))
    (assert-equal '((#f #t) (#t #t)) (morph->list x))
    (assert-equal #u8(0 1 1 1) (morph->srfi-4 x))
    (assert-equal #2b((#f #t) (#t #t)) (morph->array x))))

(test "f16 and bf16 go in as bits and come out as f32"
  (assert-equal #f32(1 -2)
                (morph->srfi-4 (make-morphism #u16(#x3c00 #xc000) '(2) 'f16)))
  (assert-equal #2f32((1 -2))
                (morph->array
                 (make-morphism #u16(#x3f80 #xc000) '(1 2) 'bf16))))

(test "read-only storage is copied before it is handed out"
  (let* ((literal (compile '(quote #f64(1 2 3 4)) #:optimization-level 1))
         (x (make-morphism literal '(2 2) 'f64)))
    (f64vector-set! (morph->srfi-4 x) 0 9)
    (array-set! (morph->array x) 9 0 0)
    (array-set! (morph->array (morph-transpose x)) 9 0 0)
    (assert-equal '((1.0 2.0) (3.0 4.0)) (morph->list x))))

(test "transposed, reversed and offset Guile arrays are shared both ways"
  (let* ((matrix (counting 'f32 2 3))
         (odd (make-shared-array matrix (lambda (i j) (list (- j 5) (- 3 i)))
                                 '(1 3) '(5 6)))
         (x (array->morph odd))
         (back (morph->array x)))
    (array-set! matrix 9 0 0)
    (assert-equal '((2.0 5.0) (1.0 4.0) (9.0 3.0)) (morph->list x))
    (assert-equal #2f32((2 5) (1 4) (9 3)) back)))

(test "arrays of bits, of rank 0 and with no elements make the round trip"
  (for-each (lambda (array)
              (assert-equal array (morph->array (array->morph array))))
            (list (transpose-array #2b((#t #f #f) (#t #t #f)) 1 0)
                  #0f64(2.5) #0b(#t) #f32()
                  (make-typed-array 's8 0 0 3) (make-typed-array 'b #f 3 0))))

(test "the elements of a broadcast are independent in a Guile array"
  (let ((array (morph->array (morph-broadcast-to #f64(1 2) '(2 2)))))
    (array-set! array 9 0 0)
    (assert-equal #2f64((9 2) (1 2)) array)))

(test "an array that its own root cannot hold is refused"
  (assert-error 'shape 'array->morph
                (array->morph
                 (make-typed-array 'f64 0 (expt 2 32) (expt 2 32))))
  (assert-error 'dtype 'array->morph (array->morph '(1 2)))
  (assert-error 'dtype 'array->morph (array->morph "text")))
