;;; The dtypes of elementwise results.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (morph)
             (srfi srfi-26))

(define dtypes '(bool s8 s16 s32 s64 u8 u16 u32 u64 f16 f32 f64 c32 c64))

;; numpy.result_type of each pair, in NumPy 2.4.6.
(define numpy-table
  '((bool s8  s16 s32 s64 u8  u16 u32 u64 f16 f32 f64 c32 c64)
    (s8   s8  s16 s32 s64 s16 s32 s64 f64 f16 f32 f64 c32 c64)
    (s16  s16 s16 s32 s64 s16 s32 s64 f64 f32 f32 f64 c32 c64)
    (s32  s32 s32 s32 s64 s32 s32 s64 f64 f64 f64 f64 c64 c64)
    (s64  s64 s64 s64 s64 s64 s64 s64 f64 f64 f64 f64 c64 c64)
    (u8   s16 s16 s32 s64 u8  u16 u32 u64 f16 f32 f64 c32 c64)
    (u16  s32 s32 s32 s64 u16 u16 u32 u64 f32 f32 f64 c32 c64)
    (u32  s64 s64 s64 s64 u32 u32 u32 u64 f64 f64 f64 c64 c64)
    (u64  f64 f64 f64 f64 u64 u64 u64 u64 f64 f64 f64 c64 c64)
    (f16  f16 f32 f64 f64 f16 f32 f64 f64 f16 f32 f64 c32 c64)
    (f32  f32 f32 f64 f64 f32 f32 f64 f64 f32 f32 f64 c32 c64)
    (f64  f64 f64 f64 f64 f64 f64 f64 f64 f64 f64 f64 c64 c64)
    (c32  c32 c32 c64 c64 c32 c32 c64 c64 c32 c32 c64 c32 c64)
    (c64  c64 c64 c64 c64 c64 c64 c64 c64 c64 c64 c64 c64 c64)))

;; The same of each dtype with Python's 1, 1.5 and 1j.
(define numpy-weak-table
  '((s64  s8  s16 s32 s64 u8  u16 u32 u64 f16 f32 f64 c32 c64)
    (f64  f64 f64 f64 f64 f64 f64 f64 f64 f16 f32 f64 c32 c64)
    (c64  c64 c64 c64 c64 c64 c64 c64 c64 c32 c32 c64 c32 c64)))

(define (ones dtype)
  (morph-ones '(2) #:dtype dtype))

(define (dtypes-of operation)
  (map (lambda (dtype) (morph-dtype (operation (ones dtype)))) dtypes))

(test "arrays promote as in NumPy"
  (for-each (lambda (operation)
              (assert-equal numpy-table
                            (map (lambda (dtype)
                                   (dtypes-of
                                    (lambda (x) (operation (ones dtype) x))))
                                 dtypes)))
            (list morph+ morph* morph-maximum
                  (lambda (a b) (morph-where '(#t #f) a b)))))

(test "Scheme numbers are weak, on either side"
  (for-each (lambda (scalar expected)
              (assert-equal expected (dtypes-of (cut morph* <> scalar)))
              (assert-equal expected (dtypes-of (cut morph+ scalar <>))))
            '(1 1.5 +i) numpy-weak-table)
  (assert-equal 'bool (morph-dtype (morph* (ones 'bool) #t))))

(test "a rational is a weak float"
  (assert-equal 'f32 (morph-dtype (morph* (ones 'f32) 1/3)))
  (assert-equal '(0.5 0.5) (morph->list (morph* (ones 's8) 1/2))))

(test "several operands promote together, so leading numbers stay weak"
  (assert-equal 'f32 (morph-dtype (morph* 2 3.5 (ones 'f32))))
  (assert-equal '(301.0 301.0)
                (morph->list (morph+ (morph 200 #:dtype 'u8) 100 (ones 'f32)))))

(test "a rank-0 array is not weak"
  (assert-equal 'f64 (morph-dtype (morph* (ones 'f32) (morph 2.0)))))

(test "bf16 promotes like f16, and with it to f32"
  (assert-equal '(bf16 bf16 f32 f64 f64 bf16 f32 f64 f64 f32 f32 f64 c32 c64)
                (dtypes-of (lambda (x) (morph+ x (ones 'bf16))))))

(test "integers become f64 in quotients and maths functions"
  (for-each (lambda (operation)
              (assert-equal (append (make-list 9 'f64) '(f16 f32 f64 c32 c64))
                            (dtypes-of operation)))
            (list morph-exp morph-sqrt morph/ (lambda (x) (morph/ x x))
                  (lambda (x) (morph/ x 1000)) (lambda (x) (morph-pow x 0.5)))))

(test "powers and integer quotients of bool are s8"
  (for-each (lambda (operation)
              (assert-equal 's8 (morph-dtype (operation (ones 'bool)
                                                        (morph #t)))))
            (list morph-pow morph-floor-quotient morph-modulo morph-shift-left))
  (assert-equal 's8 (morph-dtype (morph-square (ones 'bool))))
  (assert-equal 's64 (morph-dtype (morph-pow (ones 'bool) 2))))

(test "a float exponent makes a float, even if it is whole"
  (assert-equal '(40000.0)
                (morph->list (morph-pow (morph '(200) #:dtype 'u8) 2.0))))

(test "magnitudes and parts are real, and comparisons bool"
  (for-each (lambda (operation)
              (assert-equal (append (list-head dtypes 12) '(f32 f64))
                            (dtypes-of operation)))
            (list morph-abs morph-real morph-imag))
  (assert-equal (make-list 14 'bool) (dtypes-of (lambda (x) (morph< x 1)))))

(test "an integer that does not fit the array is an error"
  (assert-error 'dtype 'morph+ (morph+ (ones 'u8) 256) "256 does not fit in u8")
  (assert-error 'dtype 'morph* (morph* -1 (ones 'u64)))
  (assert-error 'dtype 'morph-where (morph-where #t (ones 's8) 128))
  (assert-error 'dtype 'morph< (morph< (ones 'u8) 256))
  (assert-error 'dtype 'morph= (morph= -1 (ones 'u8)))
  (assert-error 'dtype 'morph-clip (morph-clip (ones 'u8) -1 #f))
  (assert-error 'dtype 'morph-clip (morph-clip (ones 'u8) 300 #f)))

(test "three dtypes promote alike in any order, as in NumPy"
  (for-each (lambda (dtypes)
              (assert-equal 'f32
                            (morph-dtype
                             (morph-concat
                              (map (lambda (dtype) (morph '(1) #:dtype dtype))
                                   dtypes)))))
            '((u16 s8 f16) (f16 u16 s8) (s8 f16 u16))))
