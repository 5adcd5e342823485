;;; Scheme data becomes morphisms, and comes back unchanged.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness)
             (ice-9 match)
             (srfi srfi-1)
             (srfi srfi-4 gnu))

(define (described x)
  (list (morph-dtype x) (morph-shape x) (morph->list x)))

(define integer-limits
  '((s8 -128 127) (s16 -32768 32767) (s32 -2147483648 2147483647)
    (s64 -9223372036854775808 9223372036854775807)
    (u8 0 255) (u16 0 65535) (u32 0 4294967295) (u64 0 18446744073709551615)))

(define (nested depth)
  (fold (lambda (_ inner) (list inner)) 7 (iota depth)))

(test "a scalar gives rank 0 and its own dtype"
  (assert-equal '(s64 #() 3) (described (morph 3)))
  (assert-equal '(f64 #() 0.5) (described (morph 1/2)))
  (assert-equal '(c64 #() 1.0+2.0i) (described (morph 1+2i)))
  (assert-equal '(bool #() #f) (described (morph #f))))

(test "nested data takes the dtype of its widest element"
  (assert-equal '(bool #(2) (#t #f)) (described (morph '(#t #f))))
  (assert-equal '(s64 #(2) (1 5)) (described (morph #(#t 5))))
  (assert-equal '(f64 #(2 2) ((1.0 2.0) (3.0 0.25)))
                (described (morph '((1 2) #(3 1/4)))))
  (assert-equal '(c64 #(2) (1.0+0.0i 0.0+2.0i)) (described (morph '(1 +2i)))))

(test "empty data keeps its shape, and is f64"
  (assert-equal '(f64 #(0) ()) (described (morph '())))
  (assert-equal '(f64 #(2 0) (() ())) (described (morph #(() #()))))
  (assert-equal '(u8 #(0) ()) (described (morph '() #:dtype 'u8)))
  (assert-equal #(0 3) (morph-shape (morph (make-array 0 0 3)))))

(test "integers above the range of s64 give u64 if they all fit"
  (assert-equal `(u64 #(2) (1 ,(expt 2 63)))
                (described (morph (list 1 (expt 2 63)))))
  (assert-equal 'u64 (morph-dtype (expt 2 63)))
  (assert-equal 's64 (morph-dtype (list (- (expt 2 63)))))
  (assert-equal '(0.5 1e30) (morph->list (list 0.5 (expt 10 30))))
  (assert-equal '(1e30 -1.0 0.5) (morph->list (list (expt 10 30) -1 0.5)))
  (assert-error 'dtype 'morph (morph (list -1 (expt 2 63))) "does not fit")
  (assert-error 'dtype 'morph (morph (expt 2 64)) "does not fit"))

(test "each integer dtype holds its whole range, and refuses what is beyond"
  (for-each (match-lambda
              ((dtype least greatest)
               (assert-equal (list least greatest)
                             (morph->list (morph (list least greatest)
                                                 #:dtype dtype)))
               (for-each (lambda (n)
                           (assert-error 'dtype 'morph
                                         (morph (list 0 n) #:dtype dtype)))
                         (list (1- least) (1+ greatest) +nan.0 +inf.0 +i))))
            integer-limits))

(test "a given dtype rounds floats, truncates integers and tests for zero"
  (define (as dtype . elements)
    (morph->list (morph elements #:dtype dtype)))
  (assert-equal '(0.10000000149011612 +inf.0) (as 'f32 0.1 1e300))
  (assert-equal '(0.0999755859375 65504.0 +inf.0) (as 'f16 0.1 65519 65520))
  (assert-equal '(0.10009765625 256.0 1.0) (as 'bf16 0.1 257 #t))
  (assert-equal '(0.10000000149011612+1.0i 2.0+0.0i) (as 'c32 0.1+i 2))
  (assert-equal '(1 -1 2) (as 's32 1.9 -1.9 5/2))
  (assert-equal '(#f #t #f #t) (as 'bool 0 2 -0.0 +nan.0))
  (assert-error 'dtype 'morph (as 'f64 1+i)))

(test "vectors and arrays keep their dtype, and are copied"
  (let* ((vector (s16vector 1 2 3))
         (x (morph vector)))
    (s16vector-set! vector 0 9)
    (assert-equal '(s16 #(3) (1 2 3)) (described x)))
  (assert-equal '(u8 #(2) (1 255)) (described (morph #vu8(1 255))))
  (assert-equal '(c32 #(1) (1.0+2.0i)) (described (morph (c32vector 1+2i))))
  (assert-equal '(bool #(3) (#t #f #t)) (described (morph #*101)))
  (assert-equal '(f64 #(1 2) ((1.0 2.5))) (described (morph #2@1@5((1 2.5)))))
  (assert-equal '(s64 #() 4) (described (morph #0(4))))
  (assert-equal '(s8 #(2 2) ((1 3) (2 4)))
                (described (morph (transpose-array #2s8((1 2) (3 4)) 1 0)))))

(test "an array is converted to a given dtype as by a cast"
  (assert-equal '(u8 #(3) (0 1 255))
                (described (morph #f64(-1 1.5 300) #:dtype 'u8)))
  (assert-equal '(f32 #(2) (0.0 1.0))
                (described (morph (morph-iota 2) #:dtype 'f32))))

(test "a copy of a morphism does not see later writes to borrowed memory"
  (let* ((vector (f64vector 1 2))
         (borrowed (make-morphism vector '(2) 'f64))
         (copies (list (morph borrowed)
                       (morph (morph-reverse borrowed))
                       (morph (morph-negate borrowed))
                       (morph (list borrowed)))))
    (f64vector-set! vector 0 9)
    (assert-equal '((1.0 2.0) (2.0 1.0) (-1.0 -2.0) ((1.0 2.0)))
                  (map morph->list copies))))

(test "arrays inside lists are stacked, and their dtypes promoted"
  (assert-equal '(f32 #(2 2) ((1.0 2.0) (3.0 4.0)))
                (described (morph (list #f32(1 2) (morph #u8(3 4))))))
  (assert-equal '(f64 #(2 2) ((0.5 2.0) (0.0 1.0)))
                (described (morph (list '(0.5 2) (morph-iota 2)))))
  (assert-equal '(s64 #(1 2) ((1 2)))
                (described (morph (list (vector 1 (morph 2))))))
  (assert-equal '(s8 #(2 0) (() ())) (described (morph '(#s8() #s8()))))
  (assert-error 'shape 'morph (morph '(#f32(1 2) #f32(3))) "ragged"))

(test "ragged nesting is a shape error that says where"
  (assert-error 'shape 'morph (morph '((1 2) (3))) "at (1) is (3)")
  (assert-error 'shape 'morph (morph '((1 2) (3 (4)))) "at (1 1) is (4)")
  (for-each (lambda (data) (assert-error 'shape 'morph (morph data) "ragged"))
            '((1 (2)) ((1) 2) (() (1)) (#(1) #(1 2)) ((1) (2 3)) (1 #u8(1)))))

(test "improper, circular and bottomless data is a shape error"
  (assert-error 'shape 'morph (morph '(1 . 2)) "improper")
  (assert-error 'shape 'morph (morph '((1) (2 . 3))) "improper")
  (assert-error 'shape 'morph (morph (circular-list 1 2)) "circular")
  (assert-error 'shape 'morph (morph (list '(1) (circular-list 1))) "circular")
  (let ((knot (vector 0)))
    (vector-set! knot 0 knot)
    (assert-error 'shape 'morph (morph knot) "circular")))

(test "nesting goes to rank 32 and no deeper"
  (assert-equal (nested 32) (morph->list (morph (nested 32))))
  (assert-error 'shape 'morph (morph (nested 33)))
  (assert-error 'shape 'morph (morph (nested 100000))))

(test "what is no number is a dtype error, from the user's own call"
  (assert-error 'dtype 'morph (morph "12"))
  (assert-error 'dtype 'morph (morph '(1 two)) "two")
  (assert-error 'dtype 'morph (morph #2((1 a))))
  (assert-error 'dtype 'morph (morph 1 #:dtype 'float) "not a dtype")
  (assert-error 'dtype 'morph-shape (morph-shape car)))

(test "data and lists larger than memory are refused at once"
  (assert-error 'memory 'morph
                (morph (make-list 100000
                                  (make-list 100000 (make-list 100000 0)))))
  (assert-error 'memory 'morph->list (morph->list (morph-zeros (expt 10 13))))
  (assert-error 'memory 'morph->list
                (morph->list (morph-zeros (list (expt 10 13) 0))))
  (assert-error 'memory 'morph-ones
                (morph->srfi-4 (morph-ones (expt 10 13)))))

(test "a long vector is copied whole"
  (let ((vector (make-f64vector 2500000 1.5)))
    (f64vector-set! vector 2499999 7)
    (assert-true (equal? vector (morph->srfi-4 (morph vector))))))

(test "a long list comes back as it went in"
  (let ((numbers (iota 200000 0.5)))
    (assert-equal numbers (morph->list (morph numbers)))))

(test "morph-from-list takes flat or nested elements of the right number"
  (assert-equal '(f32 #(2 2) ((1.0 2.0) (3.0 4.0)))
                (described (morph-from-list '(1 2 3 4) '(2 2) 'f32)))
  (assert-equal '(u8 #(4) (1 2 3 4))
                (described (morph-from-list '((1 2) (3 4)) #(4) 'u8)))
  (assert-equal '(s8 #() 5) (described (morph-from-list '(5) '() 's8)))
  (assert-error 'shape 'morph-from-list (morph-from-list '(1 2 3) '(2 2) 'f32)))

(test "morph-ref counts from either end, and checks its indices"
  (let ((x (morph '((1 2 3) (4 5 6)))))
    (assert-equal 6 (morph-ref x 1 2))
    (assert-equal 1 (morph-ref x -2 -3))
    (assert-equal 4 (morph-ref (morph-transpose x) 0 1))
    (assert-equal #t (morph-ref #t))
    (for-each (lambda (indices)
                (assert-error 'index 'morph-ref (apply morph-ref x indices)))
              `((2 0) (0 -4) (0) (0 0 0) (0 1.0) (0 a) (,(expt 2 70) 0)))))

(test "morph-ref realizes, unless the array is larger than memory"
  (let ((x (morph-iota 10)))
    (assert-equal 7 (morph-ref x 7))
    (assert-true (concrete-array? x)))
  (assert-equal (1- (expt 10 15)) (morph-ref (morph-iota (expt 10 15)) -1)))

(test "morph->scalar takes one element, at any rank"
  (assert-equal 2.5 (morph->scalar '((2.5))))
  (assert-error 'shape 'morph->scalar (morph->scalar '(1 2)))
  (assert-error 'shape 'morph->scalar (morph->scalar '())))
