;;; The elementwise operations, by example.  scalar-operations.scm and maths.scm
;;; test their values at length.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support counting)
             (support harness)
             (morph)
             (rnrs bytevectors))

(define (of dtype . elements)
  (morph elements #:dtype dtype))

;;; Arithmetic

(test "operands broadcast, and may be any data"
  (assert-elements ((11 12 13) (21 22 23)) (morph+ '((10) (20)) #s8(1 2 3)))
  (assert-elements 3 (morph+ 1 2))
  (assert-equal #(0 3) (morph-shape (realize (morph* (morph-zeros '(0 1))
                                                     '(1 2 3))))))

(test "any number of operands combine from the left"
  (assert-elements (4 14) (morph- '(10 20) 1 2 3))
  (assert-elements (2.0 4.0) (morph/ '(12 24) 2 3))
  (assert-elements (3 5) (morph-maximum '(1 5) 2 '(3 0)))
  (assert-elements (-1 2) (morph- '(1 -2)))
  (assert-elements (0.5 0.25) (morph/ '(2 4)))
  (assert-equal '(0 1 #t #f #f)
                (map (lambda (operation) (morph->scalar (operation)))
                     (list morph+ morph* morph-and morph-or morph-xor)))
  (assert-error 'value 'morph-maximum (morph-maximum) "at least one"))

(test "an operation that changes nothing is no step of a kernel"
  (let ((x (of 'u8 1 2)))
    (define (plan x)
      (call-with-output-string
        (lambda (port) (morph-explain (morph-not x) port))))
    (for-each (lambda (operation)
                (assert-elements (1 2) (operation x))
                (assert-equal (plan x) (plan (operation x))))
              (list morph+ morph-abs morph-floor morph-round morph-real
                    morph-conj (lambda (x) (morph-cast x 'u8))
                    (lambda (x) (morph-bitcast x 'u8))
                    (lambda (x) (morph-pow x 1))
                    (lambda (x) (morph-clip x #f #f))))))

(test "on bool, a sum is or, a product is and, and a difference is an error"
  (assert-elements (#t #t #f) (morph+ '(#t #t #f) '(#t #f #f)))
  (assert-elements (#t #f #f) (morph* '(#t #t #f) '(#t #f #f)))
  (assert-elements (0 1) (morph- 1 '(#t #f)))
  (assert-error 'dtype 'morph- (morph- '(#t) '(#f)) "morph-xor")
  (assert-error 'dtype 'morph-negate (morph-negate '(#t))))

(test "the least integer over -1 wraps, with no trap"
  (assert-elements (0) (morph-remainder (of 's32 -2147483648) -1))
  (assert-elements (-2147483648)
                   (morph-floor-quotient (of 's32 -2147483648) -1)))

(test "integer division by zero is an error that names the call"
  (assert-error 'value 'morph-modulo
                (realize (morph+ 1 (morph-modulo '(1 2) '(1 0))))
                "division by zero")
  (assert-error 'value 'morph-floor-quotient
                (realize (morph-floor-quotient (of 'u8 1) 0)))
  (assert-error 'value 'morph-remainder
                (realize (morph-remainder 7 (morph- 4999 (morph-iota 5000)))))
  (assert-elements (+inf.0 +nan.0) (morph/ '(1 0) 0)))

(test "a zero just past the end of a divisor is no error"
  (assert-elements (3 2)
                   (morph-floor-quotient 6 (morph-slice (of 's32 2 3 0 0)
                                                        '(0) '(2)))))

(test "fusion does not contract a product and a difference"
  (let ((a (of 'f32 2396747)) (b (of 'f32 7))
        (c (of 'f32 2396747)) (d (of 'f32 7)))
    (assert-elements (0.0) (morph- (morph* a b) (morph* c d)))))

(test "f16 rounds after each operation"
  (assert-elements (2048.0) (morph+ (morph+ (of 'f16 2048) 1) 1)))

(test "powers by constants agree with the definition"
  (for-each (lambda (exponent)
              (assert-close (map (lambda (x) (expt x exponent)) '(0.3 2.0 7.5))
                            (morph->list (morph-pow '(0.3 2.0 7.5) exponent))
                            #:rtol 1e-15))
            '(-2 -1.5 -1 -0.5 0 1/2 1 3/2 2 2.0 2.5 3 4 5))
  (let ((edges '(0. -0. +inf.0 -inf.0 -2.)))
    (assert-elements (0. 0. +inf.0 +inf.0 +nan.0) (morph-pow edges 1.5))
    (assert-elements (+inf.0 +inf.0 0. 0. +nan.0) (morph-pow edges -1.5)))
  (assert-close 1e-312 (morph->scalar (morph-pow 1e208 -1.5)))
  (assert-elements (-8.0 +nan.0) (morph-pow -2.0 '(3.0 0.5)))
  (assert-elements (-1.0+0.0i) (morph-pow '(+i) '(2))))

(test "an integer to a negative integer power is an error"
  (assert-error 'value 'morph-pow (realize (morph-pow '(2) -1)) "negative"))

(test "clip takes open bounds and arrays"
  (assert-elements (2 3 4) (morph-clip '(1 3 5) 2 4))
  (assert-elements (1 3 4) (morph-clip '(1 3 5) #f 4))
  (assert-elements (2.5 3.0 6.0) (morph-clip '(1 3 5) '(2.5 0 6) #f))
  (assert-elements (1 1) (morph-clip '(0 5) 3 1))
  (assert-elements (+nan.0) (morph-clip '(+nan.0) 0 1)))

(test "relu keeps the dtype, and NaN"
  (assert-elements (0 2) (morph-relu (of 's8 -1 2)))
  (assert-elements (0.0 +nan.0 1.5) (morph-relu '(-1.0 +nan.0 1.5))))

;;; Comparisons

(test "signed integers compare exactly with u64"
  (let ((signed (of 's64 -1 (1- (ash 1 63)) 5))
        (unsigned (of 'u64 (1- (ash 1 64)) (ash 1 63) 5)))
    (assert-elements (#f #f #t) (morph= signed unsigned))
    (assert-elements (#t #t #f) (morph!= unsigned signed))
    (assert-elements (#t #t #f) (morph< signed unsigned))
    (assert-elements (#f #f #f) (morph< unsigned signed))
    (assert-elements (#f #f #t) (morph>= signed unsigned))
    (assert-elements (#t #t #t) (morph<= signed unsigned))))

(test "integers are finite, and never NaN"
  (assert-equal '((#f) (#f) (#t))
                (map (lambda (mask) (morph->list (mask '(1))))
                     (list morph-isnan morph-isinf morph-isfinite))))

(test "where broadcasts all three operands, and takes numbers as a mask"
  (assert-elements ((1 2) (0 0)) (morph-where '((#t) (#f)) '(1 2) 0))
  (assert-elements (2.0 1.5) (morph-where '(0 -3) 1.5 2))
  (assert-elements (1.0+1.0i 2.0+0.0i) (morph-where '(#t #f) 1+i 2)))

;;; Complex numbers; the values are NumPy's

(define (for-complex-dtypes procedure)
  (procedure 'c32 1e-6)
  (procedure 'c64 1e-15))

(test "complex numbers come apart, and back together"
  (let ((z (morph-complex (of 'f32 3 -1) '#f32(4 0))))
    (assert-equal 'c32 (morph-dtype z))
    (assert-elements (3.0 -1.0) (morph-real z))
    (assert-elements (4.0 0.0) (morph-imag z))
    (assert-elements (5.0 1.0) (morph-abs z))
    (assert-elements (3.0-4.0i -1.0-0.0i) (morph-conj z)))
  (assert-elements (0 0) (morph-imag '(1 2)))
  (assert-elements (2.0+4.0i) (morph-round '(2.5+3.5i)))
  (assert-close (list (/ (acos -1) 2) (acos -1))
                (morph->list (morph-angle '(+i -1)))))

(test "complex quotients and magnitudes do not overflow on the way"
  (assert-close '(1.0) (morph->list (morph/ '(1e300+1e300i) '(1e300+1e300i))))
  (assert-close '(5e300 5e-300)
                (morph->list (morph-abs '(3e300+4e300i 3e-300+4e-300i)))))

(test "complex numbers are ordered by real part, then imaginary"
  (assert-elements (#t #t #f) (morph< '(1+9i 2+i 2+3i) 2+2i))
  (assert-elements (2.0+2.0i 2.0+3.0i) (morph-maximum '(1+9i 2+3i) 2+2i)))

(test "complex functions agree with Guile's"
  (let ((zs '(0.5+0.25i -1.5+0.75i 0.125-2.0i)))
    (for-each
     (lambda (operation reference)
       (for-complex-dtypes
        (lambda (dtype rtol)
          (assert-close (map reference zs)
                        (morph->list (operation (morph zs #:dtype dtype)))
                        #:rtol (* 4 rtol)))))
     (list morph-sqrt morph-exp morph-log morph-log10 morph-sin morph-cos
           morph-tan morph-asin morph-acos morph-atan morph-sinh morph-cosh
           morph-tanh morph-asinh morph-atanh morph-expm1 morph-log1p morph-sign
           morph-square (lambda (z) (morph/ 1+2i z))
           (lambda (z) (morph-pow z -5)) (lambda (z) (morph-pow z z)))
     (list sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh
           atanh (lambda (z) (- (exp z) 1)) (lambda (z) (log (+ 1 z)))
           (lambda (z) (/ z (magnitude z))) (lambda (z) (* z z))
           (lambda (z) (/ 1+2i z)) (lambda (z) (expt z -5))
           (lambda (z) (expt z z))))))

(test "complex expm1 and log1p are accurate near zero"
  (assert-close '(1e-20+2e-20i) (morph->list (morph-expm1 '(1e-20+2e-20i))))
  (assert-close '(1e-20+2e-20i) (morph->list (morph-log1p '(1e-20+2e-20i)))))

;;; Bitcasts

(test "a bitcast keeps the bits"
  (assert-elements (#x3f800000) (morph-bitcast (of 'f32 1) 'u32))
  (assert-elements (1.0) (morph-bitcast (of 'u16 #x3c00) 'f16)))

(test "a bitcast between widths changes the last extent, in memory order"
  (let* ((x (morph-transpose (morph '((1 2) (3 4)) #:dtype 'u16)))
         (bytes (morph-bitcast x 'u8)))
    (assert-equal (if (eq? (native-endianness) 'little)
                      '((1 0 3 0) (2 0 4 0))
                      '((0 1 0 3) (0 2 0 4)))
                  (morph->list bytes))
    (assert-elements ((2 4) (3 5)) (morph+ 1 (morph-bitcast bytes 'u16))))
  (assert-elements (2.0+3.0i)
                   (morph-bitcast (morph-slice (morph '(1. 2. 3.)) '(1) '(3))
                                  'c64))
  (assert-elements () (morph-bitcast (morph-zeros '(0)) 'u8)))

(test "a bitcast that leaves bytes over is an error"
  (assert-error 'shape 'morph-bitcast (morph-bitcast (of 'u8 1 2 3) 'u16) "3")
  (assert-error 'shape 'morph-bitcast (morph-bitcast 1.0 'u8) "rank-0"))

;;; morph-map

(test "morph-map calls a procedure on broadcast elements"
  (assert-elements ((2 1) (4 3)) (morph-map gcd '((2) (12)) '(8 9)))
  (assert-elements (#t #f) (morph-map odd? '(1 2) #:dtype 'bool))
  (assert-elements () (morph-map error (morph-zeros '(0)))))

(test "a procedure that returns no value is an error of morph-map"
  (assert-error 'value 'morph-map
                (realize (morph-map (lambda (x) (values)) '(1))) "no value"))

(test "morph-map's result keeps the operands' dtype, and fuses on"
  (let ((y (morph* 2 (morph-map + (morph-reverse (of 'f32 1 2)) 1))))
    (assert-equal 'f32 (morph-dtype y))
    (assert-elements (6.0 4.0) y)))

(test "maps of different procedures are told apart"
  (let ((x (morph '(1 2))))
    (assert-elements (2 3) (morph-map 1+ x))
    (assert-elements (0 1) (morph-map 1- x))
    (assert-elements (2 2) (morph- (morph-map 1+ x) (morph-map 1- x)))))

(test "morph-map refuses a value that its default dtype would mangle"
  (assert-error 'dtype 'morph-map (realize (morph-map sqrt '(2))) "#:dtype")
  (assert-error 'dtype 'morph-map (realize (morph-map list '(2))))
  (assert-elements (1) (morph-map sqrt '(2) #:dtype 's8)))

(test "errors within morph-map's procedure are its own"
  (assert-error 'shape 'morph+
                (realize (morph-map (lambda (x) (morph+ '(1 2) '(1 2 3))) 1)))
  (assert-equal 'mine
                (catch 'mine
                  (lambda () (realize (morph-map (lambda (x) (throw 'mine)) 1)))
                  (lambda (key) key))))

(test "morph-map checks its arguments at once"
  (assert-error 'value 'morph-map (morph-map 3 '(1)) "procedure")
  (assert-error 'value 'morph-map (morph-map +) "at least one")
  (assert-error 'value 'morph-map (morph-map cons '(1)) "takes 2")
  (assert-error 'value 'morph-map (morph-map + '(1) #:type 'f32) "#:dtype")
  (assert-error 'dtype 'morph-map (morph-map + '(1) #:dtype 'float)))

;;; Bad input

(test "bad operands are errors that name the call"
  (assert-error 'shape 'morph* (morph* '(1 2) '(1 2 3)) "(2) with (3)")
  (assert-error 'shape 'morph-clip (morph-clip '(1 2) '(1 2 3) #f))
  (assert-error 'dtype 'morph-exp (morph-exp "one"))
  (assert-error 'dtype 'morph> (morph> 1 'two))
  (assert-error 'dtype 'morph-and (morph-and '(1.0) 1) "f64")
  (assert-error 'dtype 'morph-erf (morph-erf +i) "c64")
  (assert-error 'dtype 'morph-relu (morph-relu +i))
  (assert-error 'dtype 'morph-cast (morph-cast '(1) 'int) "not a dtype"))
