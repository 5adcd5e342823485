;;; The accuracy and the special values of the maths functions, on each CPU
;;; variant.  bench/accuracy.c measures the real ones at greater length.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support exact)
             (support ulps)
             (support variants)
             (morph)
             (srfi srfi-1)
             (system foreign))

(define (public name)
  (module-ref (resolve-interface '(morph)) (symbol-append 'morph- name)))

(define (test-accuracy name arity reference)
  ;; The reference is of f64, and has an error of its own there.
  (test (format #f "~a is within 4 ulp, with IEEE's special values" name)
    (assert-equal '() (inaccuracies (public name) reference arity 'f32 4))
    (assert-equal '() (inaccuracies (public name) reference arity 'f64 5))))

(for-each (lambda (name) (test-accuracy name 1 (libm name 1)))
          '(sqrt cbrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan
            sinh cosh tanh asinh acosh atanh erf erfc lgamma))

(for-each (lambda (name) (test-accuracy name 2 (libm name 2)))
          '(pow atan2 hypot))

(let ((root (libm 'sqrt 1))
      (log1p (libm 'log1p 1)))
  (test-accuracy 'rsqrt 1 (lambda (x) (/ 1.0 (root x))))
  (test-accuracy 'sigmoid 1
                 (lambda (x) (/ (exp (min x 0.0)) (+ 1 (exp (- (abs x)))))))
  (test-accuracy 'softplus 1
                 (lambda (x) (+ (max x 0.0) (log1p (exp (- (abs x))))))))

(define gelu-points '(-20 -12.5 -9.25 -3.5 -0.75 0.0009765625 1.25 6))

;; Values at those points, from mpmath at 60 digits.
(define gelu-values
  '(-5.507248237212468e-88 -4.665705373597142e-35
    -1.0382786071978384e-19 -0.0008142017766243376
    -0.16997051428265114 0.0004886617109460747
    1.117937782916431 5.999999994080474))
(define approximate-gelu-values
  '(-3.3754509563109673e-261 -8.101996464473621e-69
    -1.069637326414865e-30 -0.0006161976553736633
    -0.1700394448343797 0.0004886617109457754
    1.1177142029697147 5.9999999999156035))

(test "both gelus are within 4 ulp, far into the tail"
  (for-each
   (lambda (dtype)
     (for-each (lambda (approximate? expected)
                 (let ((y (morph-gelu (morph gelu-points #:dtype dtype)
                                      #:approximate? approximate?)))
                   (assert-true (every (lambda (actual exact)
                                         (<= (ulps actual exact dtype) 4))
                                       (morph->list y) expected))))
               '(#f #t) (list gelu-values approximate-gelu-values)))
   '(f32 f64)))

(define (for-float-dtypes expected operation . operands)
  (for-each (lambda (dtype)
              (assert-equal expected
                            (morph->list
                             (apply operation
                                    (map (lambda (x) (morph x #:dtype dtype))
                                         operands)))))
            '(f32 f64)))

(test "the activations reach their limits"
  (for-each (lambda (activation)
              (for-float-dtypes '(-0.0 -0.0 0.0 1e4 +inf.0 +nan.0) activation
                                '(-inf.0 -1e4 0 1e4 +inf.0 +nan.0)))
            (list morph-silu morph-gelu
                  (lambda (x) (morph-gelu x #:approximate? #t)))))

(test "silu is x times its sigmoid"
  (let ((xs '(-700.0 -30.0 -1.0 0.25 20.0)))
    (assert-close (map (lambda (x) (/ x (+ 1 (exp (- x))))) xs)
                  (morph->list (morph-silu xs)) #:rtol 1e-15)))

(test "nothing overflows inside a function"
  (for-float-dtypes '(1.0 -1.0) morph-tanh '(400 -400))
  (for-float-dtypes '(1e4 +inf.0 -inf.0 3.0 +inf.0 +nan.0) morph-logaddexp
                    '(1e4 +inf.0 -inf.0 -inf.0 -inf.0 +nan.0)
                    '(0 +inf.0 -inf.0 3 +inf.0 1))
  (assert-close (+ 1000 (log 2)) (morph->scalar (morph-logaddexp 1000 1000))))

(test "results that are small integers are exact"
  (let ((ns (map exact->inexact (iota 11))))
    (for-float-dtypes ns morph-cbrt (map (lambda (n) (* n n n)) ns))
    (for-float-dtypes ns morph-log2 (map (lambda (n) (expt 2 n)) ns))
    (for-float-dtypes ns morph-log10 (map (lambda (n) (expt 10 n)) ns))
    (for-float-dtypes (map (lambda (n) (expt -3 n)) ns) morph-pow -3 ns)
    (for-float-dtypes '(5.0 13.0) morph-hypot '(3 5) '(4 12))))

(test "the exponential of one is e"
  (assert-equal 2.718281828459045 (morph->scalar (morph-exp 1))))

(test "the diagonal is a quarter of pi, and the cosine of zero is one"
  (assert-equal (atan 1) (morph->scalar (morph-atan 1)))
  (assert-equal (atan 1 -1) (morph->scalar (morph-atan2 3 -3)))
  (for-float-dtypes '(1.0) morph-cos '(0))
  (for-float-dtypes '(1.0) morph-cosh '(0)))

(define (assert-accurate name . columns)
  "Assert that the function NAME is within 4 ulp on the operands in COLUMNS."
  (for-each
   (lambda (dtype)
     (let ((operands (map (lambda (xs) (morph xs #:dtype dtype)) columns))
           (reference (libm name (length columns))))
       (apply for-each
              (lambda (actual . inputs)
                (assert-true
                 (<= (ulps actual (apply reference inputs) dtype) 4)))
              (map morph->list
                   (cons (apply (public name) operands) operands)))))
   '(f32 f64)))

(test "angles next to multiples of a right angle keep their digits"
  (let ((angles (map (lambda (k) (* (round (expt 1.5 k)) (acos 0))) (iota 90))))
    (for-each (lambda (name) (assert-accurate name angles)) '(sin cos tan))))

(test "a power keeps its digits from underflow to overflow"
  (for-each
   (lambda (logarithm)
     (let ((bases (iota 150 0.6003 0.0061)))
       (assert-accurate 'pow bases
                        (map (lambda (x) (/ logarithm (log x))) bases))))
   '(-740 -700 -100 -85 88.5 709.5)))

(test "results just under the greatest float are finite"
  (let ((xs '(88.72 88.73 89.41 89.42 709.78 709.79 710.475 710.476)))
    (for-each (lambda (name) (assert-accurate name xs))
              '(exp expm1 sinh cosh))))

(test "lgamma is accurate on each piece, and next to its zeros"
  (assert-accurate 'lgamma (append (iota 160 1/16 1/16)
                                   '(0.999999 1.000001 1.999999 2.000001))))

(test "an unusual element changes no bit of its neighbours"
  (let ((xs (iota 15 0.3 0.7)))
    (for-each (lambda (operation)
                (for-each
                 (lambda (unusual)
                   (assert-equal
                    (morph->list (operation xs))
                    (cdr (morph->list (operation (cons unusual xs))))))
                 '(-1.5 0.0 1e300 +nan.0)))
              (list morph-sin morph-tan morph-lgamma
                    (lambda (x) (morph-pow x 1.7))
                    (lambda (x) (morph-hypot x 0.1))
                    (lambda (x) (morph-exp (morph-complex x x)))
                    (lambda (x) (morph-log (morph-complex x x)))))))

(define (complex-libm name)
  "Return the C library's complex function NAME, on lists of two parts."
  ;; The usual ABIs pass a complex number as they do a structure of its parts.
  (let* ((parts (list double double))
         (function (pointer->procedure
                    parts (dynamic-func (format #f "c~a" name) (dynamic-link))
                    (list parts))))
    (lambda (z) (parse-c-struct (function (make-c-struct parts z)) parts))))

(define complex-points
  (let ((parts '(0.0 -0.0 1e-200 0.6 -0.8 1.0 -2.5 17.0 -705.0 1e15 1e200
                     +inf.0)))
    (append (append-map (lambda (re) (map (lambda (im) (list re im)) parts))
                        parts)
            (map (lambda (k)
                   (let ((size (+ 1 (expt -0.5 k))))
                     (list (* size (cos k)) (* size (sin k)))))
                 (iota 55)))))

(for-each
 (lambda (name)
   (test (format #f "each part of complex ~a is within 8 ulp of libm's" name)
     (let ((reference (complex-libm name))
           (w ((public name) (morph-complex (map car complex-points)
                                            (map cadr complex-points)))))
       (assert-equal
        '()
        (filter-map (lambda (z . parts)
                      (and (any (lambda (actual exact)
                                  (> (ulps actual exact 'f64) 8))
                                parts (reference z))
                           (list z parts)))
                    complex-points (morph->list (morph-real w))
                    (morph->list (morph-imag w)))))))
 '(sqrt exp log sin cos tan sinh cosh tanh))

(test-on-other-variants "tests/ops/maths.scm")
