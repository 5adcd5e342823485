;;; Every scalar operation and cast on a GPU, against the CPU.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support functions)
             (support harness)
             (support gpu)
             (support ulps)
             (morph)
             (srfi srfi-1))

(define (public name)
  (if (eq? name 'gelu-tanh)
      (lambda (x) (morph-gelu x #:approximate? #t))
      (module-ref (resolve-interface '(morph))
                  (symbol-append (if (memq name '(+ - * / = != < <=))
                                     'morph
                                     'morph-)
                                 name))))

(define (function-names keep?)
  "Return the names, without morph-, of the functions that (KEEP? arity halves?)
chooses."
  (filter-map (lambda (function)
                (and (apply keep? (cdr function))
                     (string->symbol
                      (string-drop (symbol->string (car function)) 6))))
              functions))

(define binary
  `(+ - * / = != < <= maximum minimum and or xor pow floor-quotient modulo
    remainder shift-left shift-right complex
    ,@(function-names (lambda (arity halves?) (= arity 2)))))

(define (pairs-of items dtype)
  "Return two arrays that have every pair of ITEMS."
  (list (morph (append-map (const items) items) #:dtype dtype)
        (morph (append-map (lambda (x) (map (const x) items)) items)
               #:dtype dtype)))

(define (differences names same? a b)
  "Return a (NAME A B EXPECTED ACTUAL) for each of the operations NAMES that has
a result on the device that is not the SAME? as the CPU's."
  (define (results a b)
    (map morph->list
         (realize (map (lambda (name)
                         (if (memq name binary)
                             ((public name) a b)
                             ((public name) a)))
                       names))))
  (filter-map (lambda (name expected actual)
                (any (lambda (a b expected actual)
                       (and (not (same? expected actual))
                            (list name a b expected actual)))
                     (morph->list a) (morph->list b) expected actual))
              names (results a b) (results (on-device a) (on-device b))))

;;; Integers

(define (edges bits signed?)
  (let ((top (ash 1 (if signed? (1- bits) bits))))
    `(0 1 2 3 7 ,(1- bits) ,bits 100 ,(- top 2) ,(1- top)
        ,@(if signed? `(-1 -2 -7 ,(- 1 top) ,(- top)) '()))))

(define integers
  '((s8 8 #t) (s16 16 #t) (s32 32 #t) (s64 64 #t)
    (u8 8 #f) (u16 16 #f) (u32 32 #f) (u64 64 #f)))

(for-each
 (lambda (row)
   (define dtype (car row))
   (test (format #f "operations on ~a wrap and divide as on the CPU" dtype)
     (apply assert-agrees 0
            (lambda (a b divisor exponent)
              (list (morph-xor (morph+ a b) (morph-or (morph-not a) b))
                    (morph- (morph* a b) (morph-and (morph-negate a) b))
                    (morph+ (morph-abs a) (morph-sign b)
                            (morph-pow a exponent))
                    (morph- (morph-maximum a b) (morph-minimum a divisor))
                    (morph-where (morph< a b) (morph-shift-left a b)
                                 (morph-shift-right a b))
                    (morph-where (morph<= a b) (morph-shift-right a b)
                                 (morph-shift-left a b))
                    (morph-floor-quotient a divisor)
                    (morph+ (morph-modulo a divisor)
                            (morph* 3 (morph-remainder a divisor)))))
            (let* ((pairs (pairs-of (apply edges (cdr row)) dtype))
                   (b (cadr pairs)))
              `(,@pairs ,(morph-where (morph= b 0) 5 b)
                        ,(morph-maximum b 0))))))
 integers)

(test "operations on booleans are as on the CPU"
  (assert-equal '() (apply differences '(and or xor not = != < <=) eq?
                           (pairs-of '(#f #t) 'bool))))

(test "a zero divisor and a negative power are errors of the user's call"
  (let ((a (on-device '(7 8 9)))
        (b (on-device '(1 0 -1))))
    (assert-error 'value 'morph-modulo
                  (realize (morph+ 1 (morph-modulo a b))) "division by zero")
    (assert-error 'value 'morph-pow (realize (morph-pow a b)) "negative")
    (assert-equal '(1 1 1)
                  (morph->list (morph+ 1 (morph-modulo a (on-device
                                                          '(7 4 3))))))))

;;; Floats

(define specials
  '(0.0 -0.0 1.0 -1.0 0.5 -0.5 2.0 -2.0 2.5 3.0 -3.0 0.1 -0.7 1e-3 7.3 -11.2
        40.0 1e-20 1e-45 5e-324 1e10 3.4e38 -3.4e38 1.7e308 88.7 -103.5 709.7
        -745.0 +inf.0 -inf.0 +nan.0))

(for-each
 (lambda (dtype)
   (test (format #f "exact operations on ~a have the CPU's bits" dtype)
     (assert-equal '()
                   (apply differences
                          '(+ - * / = != < <= floor-quotient modulo remainder
                            negate abs sign sqrt floor ceiling round truncate
                            isnan isinf isfinite rsqrt complex)
                          eqv? (pairs-of specials dtype))))

   (test (format #f "functions of ~a are within 4 ulp of the CPU's" dtype)
     (assert-equal '()
                   (apply differences
                          ;; The terms of logaddexp may cancel.
                          (cons* 'pow 'gelu 'gelu-tanh
                                 (delq 'logaddexp (function-names (const #t))))
                          (lambda (expected actual)
                            (or (eqv? expected actual)
                                (<= (ulps actual expected dtype) 4)))
                          (pairs-of specials dtype)))))
 '(f32 f64))

(test "functions with arithmetic of their own on halves have the CPU's bits"
  (for-each (lambda (dtype)
              (assert-equal '()
                            (apply differences
                                   (function-names (lambda (_ halves?) halves?))
                                   eqv? (pairs-of specials dtype))))
            '(f16 bf16 f32 f64)))

(test "a maximum, a sum of logarithms and a product are as on the CPU"
  (apply assert-agrees 0
         (lambda (a b)
           (list (morph-maximum a b) (morph-minimum a b)
                 (morph-copysign a (morph-where (morph-isnan b) 1 b))
                 (morph-isfinite (morph-logaddexp a b))))
         (pairs-of specials 'f32)))

(test "a product and a sum are never contracted"
  (let ((x (on-device (morph (list (+ 1 (expt 2.0 -12))) #:dtype 'f32))))
    (assert-equal (list (expt 2.0 -11))
                  (morph->list (morph- (morph* x x) 1)))))

;;; Complex numbers

(define parts
  '(0.0 -0.0 1.0 -1.0 0.3 -0.8 2.5 1e-9 -30.0 1e20 +inf.0 -inf.0 +nan.0))

(define (complex-close? tolerance)
  (lambda (expected actual)
    (define (finite-parts? z)
      (and (finite? (real-part z)) (finite? (imag-part z))))
    (define (same-part? part)
      (let ((x (part expected)) (y (part actual)))
        (or (eqv? x y)
            (and (finite? x) (<= (abs (- x y)) (* tolerance (abs x))))
            ;; The sign of an infinity beside a NaN is unspecified.
            (and (inf? x) (inf? y)
                 (or (nan? (real-part expected))
                     (nan? (imag-part expected)))))))
    (cond ((boolean? expected) (eq? expected actual))
          ((finite-parts? expected)
           (<= (magnitude (- expected actual))
               (* tolerance (magnitude expected))))
          (else (and (same-part? real-part) (same-part? imag-part))))))

(define (complex-grid dtype)
  (realize (morph-cast (apply morph-complex (pairs-of parts 'f64)) dtype)))

(for-each
 (lambda (dtype tolerance)
   (test (format #f "algebra on ~a is as on the CPU" dtype)
     (assert-equal '()
                   (apply differences
                          '(+ - * / = != < <= maximum minimum negate conj abs
                            isnan isinf isfinite)
                          (complex-close? tolerance)
                          (pairs-of '(0 1 -2.5 +i 1+i 0.3-4i 1e30+1e30i
                                        +inf.0+i 1+nan.0i)
                                    dtype)))))
 '(c32 c64) '(3e-7 5e-16))

(test "complex functions have the CPU's branch cuts and special values"
  (let ((z (complex-grid 'c64)))
    (assert-equal '()
                  (differences '(sign sqrt rsqrt exp expm1 log log1p log2 log10
                                 sin cos tan asin acos atan sinh cosh tanh
                                 asinh acosh atanh real imag)
                               (complex-close? 2e-15) z z))))

(test "complex powers are as on the CPU"
  (assert-equal '()
                (apply differences '(pow) (complex-close? 3e-7)
                       (pairs-of '(0 1 2 -3 +i 0.5 1.5-2i) 'c32))))

;;; Casts

(define dtypes '(bool s8 s16 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f64 c32 c64))

;; Beside the edges: just above a tie of f16 and of bf16, which a detour through
;; f32 would round down.
(define reals
  `(,@specials 127.5 128.0 -128.9 255.9 256.0 65504.0 65520.0 6e-8 2.9e-8
               2147483647.0 -2147483649.0 4294967296.0 9.3e18 -9.3e18 1.9e19
               ,(+ 1 (expt 2.0 -11) (expt 2.0 -40))
               ,(+ 1 (expt 2.0 -8) (expt 2.0 -40))))

(define (samples dtype)
  (cond ((assq dtype integers)
         => (lambda (row)
              (let ((top (ash 1 (- (cadr row) 2))))
                (morph (cons (+ top (ash top -8) 1) (apply edges (cdr row)))
                       #:dtype dtype))))
        (else (morph-cast (morph-complex reals (reverse reals)) dtype))))

(for-each
 (lambda (from)
   (test (format #f "casts from ~a round and saturate as on the CPU" from)
     (assert-agrees 0 (lambda (x)
                        (map (lambda (to) (morph-cast x to))
                             (delq from dtypes)))
                    (samples from))))
 '(bool s8 s32 s64 u64 f16 bf16 f32 f64 c64))

(define narrow '(f8e4m3fn f8e5m2 f8e8m0 f6e2m3 f6e3m2 f4e2m1 s4 u4))

(test "casts to the narrow dtypes round as on the CPU, and are packed"
  (let ((ladder (append-map (lambda (exponent)
                              (map (lambda (i)
                                     (* (/ i 16) (expt 2.0 exponent)))
                                   (iota 65 -32)))
                            (iota 12 -18 3))))
    (for-each (lambda (x)
                (define (casts x)
                  (map (lambda (y)
                         (morph->list (morph-cast (from-device y) 'f32)))
                       (realize (map (lambda (to) (morph-cast x to)) narrow))))
                (assert-equal (casts x) (casts (on-device x))))
              (list (morph (append reals ladder)) (morph (iota 601 -300))))))

(test "every narrow value is read, at any stride"
  (apply assert-agrees 0
         (lambda xs
           (map (lambda (x) (morph-cast (morph-index x (slice #f #f -1)) 'f32))
                xs))
         (map (lambda (dtype)
                (if (memq dtype '(f8e4m3fn f8e5m2 f8e8m0))
                    (morph-bitcast (morph (iota 256) #:dtype 'u8) dtype)
                    (morph-cast (morph-linspace -32 32 1025) dtype)))
              narrow)))

(test "a bitcast keeps the bits"
  (assert-agrees 0 (lambda (x)
                     (list (morph-bitcast (morph-negate x) 'u64)
                           (morph-bitcast (morph-abs x) 'c32)))
                 (noise 'f64 9)))

(test "complex means, accurate segment sums and unused slopes agree"
  (assert-agrees
   1e-6
   (lambda (z x ids)
     (define (last-root x) (morph-real (morph-index (morph-sqrt x) -1)))
     (list (morph-mean z) ((morph-grad last-root) z)
           ((morph-grad last-root) (morph-real z))
           (morph-segment-sum x ids 1)
           (morph-segment-sum (morph-complex x x) ids 1)))
   (morph '(0 3e38 3e38+1e38i) #:dtype 'c32)
   (morph-full '(50000) 0.1 #:dtype 'f32) (morph-zeros '(50000) #:dtype 's32)))
