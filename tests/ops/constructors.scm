;;; Arrays made from a rule.  Inexact expected values are NumPy's.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness)
             (srfi srfi-1))

(define dtypes '(bool s8 s16 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f64 c32 c64))

(define-syntax-rule (assert-array dtype elements expression)
  (let ((x expression))
    (assert-equal (list dtype elements)
                  (list (morph-dtype x) (morph->list x)))))

(test "zeros, ones and the identity come in every dtype"
  (for-each (lambda (dtype)
              (define (of data) (morph->list (morph data #:dtype dtype)))
              (assert-array dtype (of '((0 0)))
                            (morph-zeros '(1 2) #:dtype dtype))
              (assert-array dtype (of '(1 1)) (morph-ones #(2) #:dtype dtype))
              (assert-array dtype (of '(0 1)) (morph-iota 2 #:dtype dtype))
              (assert-array dtype (of '((1 0 0) (0 1 0)))
                            (morph-eye 2 3 #:dtype dtype)))
            dtypes))

(test "the default dtype is f64, or that of the value or model"
  (assert-array 'f64 0.0 (morph-zeros '()))
  (assert-array 'f64 '((1.0)) (morph-eye 1))
  (assert-array 's64 '(7 7) (morph-full '(2) 7))
  (assert-array 'bool '(#t) (morph-full '(1) #t))
  (assert-array 's8 '((1 2) (1 2)) (morph-full '(2 2) #s8(1 2)))
  (assert-array 'u8 '(0 0) (morph-zeros-like #u8(5 6)))
  (assert-array 'f32 '(1.0 1.0) (morph-ones-like #u8(5 6) #:dtype 'f32))
  (assert-array 's16 '(2) (morph-full-like #s16(5) 2.5)))

(test "constructors compute nothing, however large the array"
  (let ((n (expt 10 13)))
    (assert-true (every abstract-morphism?
                        (list (morph-zeros n) (morph-iota n) (morph-range 5 n 2)
                              (morph-linspace 0 1 n) (morph-eye 10000000))))))

(test "bad shapes, dtypes and values are refused"
  (for-each (lambda (shape)
              (assert-error 'shape 'morph-zeros (morph-zeros shape)))
            `((-1) (2.0) (1 . 2) two ,(make-list 33 1) (,(expt 2 40) 1000000)))
  (assert-error 'dtype 'morph-ones (morph-ones '(1) #:dtype 'f128))
  (assert-error 'dtype 'morph-full (morph-full '(1) 256 #:dtype 'u8))
  (assert-error 'shape 'morph-full (morph-full '(3) '(1 2)))
  (assert-error 'shape 'morph-iota (morph-iota -1))
  (assert-error 'shape 'morph-iota (morph-iota (expt 2 70)))
  (assert-error 'dtype 'morph-iota (morph-iota 257 #:dtype 'u8))
  (assert-error 'shape 'morph-eye (morph-eye 2 1.5))
  (assert-error 'shape 'morph-eye (morph-eye (expt 2 40))))

(test "an integer range has the values of Scheme's own loop"
  (for-each (lambda (step)
              (for-each (lambda (stop)
                          (assert-array
                           's64
                           (unfold (lambda (n) (>= (* step (- n stop)) 0))
                                   identity (lambda (n) (+ n step)) 2)
                           (morph-range 2 stop step)))
                        '(-7 1 2 3 8 9)))
            '(-3 -1 1 2 100)))

(test "integer ranges are exact to the ends of s64 and u64"
  (let ((top (expt 2 63)))
    (assert-array 's64 (list (- top 2) (- top 1)) (morph-range (- top 2) top))
    (assert-array 's64 (list (- top) (- top 1))
                  (morph-range (- top) top (1- (* 2 top))))
    (assert-array 'u64 (list (+ top 1) top (- top 1))
                  (morph-range (+ top 1) (- top 2) -1))
    (assert-array 'u8 '(255 155 55) (morph-range 255 0 -100 #:dtype 'u8))
    (assert-error 'dtype 'morph-range (morph-range -1 (* 2 top) (+ top 1)))))

(test "an inexact range has NumPy's length and values"
  (assert-array 'f64 '(0.0 0.1 0.2 0.30000000000000004) (morph-range 0 0.4 0.1))
  (assert-array 'f64 '(1.0 1.1 1.2000000000000002 1.3000000000000003)
                (morph-range 1 1.3 0.1))
  (assert-array 'f32 '(2.0 1.5) (morph-range 2 1 -0.5 #:dtype 'f32))
  (assert-array 'f64 '(0.0) (morph-range 0 1e-300 1e300))
  (assert-array 'f64 '() (morph-range 1.0 0)))

(test "a range of rationals is rounded only once"
  (assert-array 'f64 '(0.0 0.1 0.2 0.3) (morph-range 0 2/5 1/10)))

(test "a range needs finite real numbers and a step"
  (assert-error 'value 'morph-range (morph-range 0 1 0))
  (assert-error 'value 'morph-range (morph-range 0 +inf.0))
  (assert-error 'value 'morph-range (morph-range +nan.0 1))
  (assert-error 'dtype 'morph-range (morph-range 0 +i))
  (assert-error 'dtype 'morph-range (morph-range 0 "5"))
  (assert-error 'shape 'morph-range (morph-range 0 1e300 1e-300))
  (assert-error 'shape 'morph-range (morph-range 0 1e30)))

(test "linspace has NumPy's values"
  (assert-array 'f64 '(0.0 0.25 0.5 0.75 1.0) (morph-linspace 0 1 5))
  (assert-array 'f64 '(0.0 0.2 0.4 0.6000000000000001 0.8)
                (morph-linspace 0 1 5 #:endpoint? #f))
  (assert-array 'f64 '(3.0) (morph-linspace 3 9 1))
  (assert-array 'f64 '() (morph-linspace 3 9 0))
  (assert-array 's32 '(-1 -1 0 1) (morph-linspace -1 1 4 #:dtype 's32))
  (assert-array 'c64 '(0.0+0.0i 0.5+1.0i 1.0+2.0i) (morph-linspace 0 1+2i 3))
  (assert-array 'f64 '(1.0 2.0 3.0) (morph-linspace (morph 1) (morph 3) 3)))

(test "linspace ends exactly at its stop"
  (for-each (lambda (n)
              (assert-equal 1.0 (morph-ref (morph-linspace 0 1 n) -1)))
            '(2 50 99 104)))

(test "linspace survives a span that overflows and a step that underflows"
  (assert-array 'f64 '(-1e308 0.0 1e308) (morph-linspace -1e308 1e308 3))
  (assert-array 'f64 '(0.0 0.0 0.0 5e-324 5e-324) (morph-linspace 0 5e-324 5)))

(test "linspace of integers is exact, also of traced ends"
  (assert-array 's64 '(1700000000000000001 1700000000000000003
                       1700000000000000005)
                (morph-linspace 1700000000000000001 1700000000000000005 3
                                #:dtype 's64))
  (for-each
   (lambda (start stop n dtype)
     (define (points start stop) (morph-linspace start stop n #:dtype dtype))
     (define (exact i) (floor (+ start (* i (/ (- stop start) (1- n))))))
     (for-each (lambda (x)
                 (for-each (lambda (i) (assert-equal (exact i) (morph-ref x i)))
                           (list 0 1 (quotient n 3) (- n 2) (1- n))))
               (cons (points start stop)
                     (if (< n 100)
                         (list ((morph-jit points) (morph start) (morph stop)))
                         '()))))
   `(,(- (ash 1 63)) ,(1- (ash 1 64)) 7 -123456789012345678)
   `(,(1- (ash 1 63)) 5 -100 987654321098765432)
   `(8 12 14 ,(+ (ash 1 55) 12345))
   '(s64 u64 s8 s64))
  (assert-array 'u64 (list 0 (ash 1 63))
                (morph-linspace 0 (ash 1 64) 2 #:dtype 'u64 #:endpoint? #f)))

(test "an exact number is rounded once to a float"
  ;; Each lies just above a tie, and a double holds only the tie.
  (for-each
   (lambda (dtype bits)
     (for-each
      (lambda (scale)
        (let ((number (* scale (+ 1 (expt 2 (- bits)) (expt 2 -60))))
              (above (* scale (+ 1. (expt 2 (- 1 bits))))))
          (for-each (lambda (x)
                      (assert-equal above (real-part (morph->scalar x))))
                    (list (morph number #:dtype dtype)
                          (morph (list number) #:dtype dtype)
                          (morph-full '() number #:dtype dtype)
                          (morph-cast number dtype)
                          (morph-set (morph-zeros 1 #:dtype dtype) number 0)
                          (morph-where #t number (morph 0 #:dtype dtype))))))
      (if (memq dtype '(f32 bf16 c32))
          (list 1 -1 (ash 1 60) (- (ash 1 100)))
          '(1 -1))))
   '(f32 c32 f16 bf16 f8e4m3fn f6e3m2)
   '(24 24 11 8 4 3))
  (assert-equal 9007200328482816.
                (morph->scalar (morph (+ (ash 1 53) (ash 1 29) 1)
                                      #:dtype 'f32)))
  (assert-equal (* 1. (+ (ash 1 60) (ash 1 53)))
                (morph->scalar
                 (morph-cast (list (+ (ash 1 60) (ash 1 52) 1)) 'bf16))))

(test "linspace refuses what its dtype cannot hold"
  (assert-error 'shape 'morph-linspace (morph-linspace 0 1 2.5))
  (assert-error 'value 'morph-linspace (morph-linspace 0 +inf.0 2))
  (assert-error 'dtype 'morph-linspace (morph-linspace 0 300 2 #:dtype 'u8))
  (assert-error 'dtype 'morph-linspace (morph-linspace 0 +i 2 #:dtype 'f64)))

(test "meshgrid lays x along rows, unless the indexing is ij"
  (assert-equal '(((1 2 3) (1 2 3)) ((4.0 4.0 4.0) (5.0 5.0 5.0)))
                (map morph->list (morph-meshgrid '(1 2 3) #f32(4 5))))
  (assert-equal '(((0 0) (1 1) (2 2)) ((4 5) (4 5) (4 5)))
                (map morph->list
                     (morph-meshgrid (morph-iota 3) '(4 5) #:indexing 'ij)))
  (assert-equal '(#(2 1 3) #(2 1 3) #(2 1 3))
                (map morph-shape (morph-meshgrid 1 '(1 2) '(1 2 3))))
  (assert-equal '() (morph-meshgrid))
  (assert-error 'value 'morph-meshgrid (morph-meshgrid '(1) #:indexing 'yx)))
