;;; The accuracy and the special values of the real maths functions, on each CPU
;;; variant.  bench/accuracy.c measures the same at greater length.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support exact)
             (support ulps)
             (support variants)
             (morph)
             (srfi srfi-1))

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

(test-on-other-variants "tests/maths.scm")
