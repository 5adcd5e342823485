;;; The table of derivatives: elementwise operations.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives elementwise)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (support derivative-rows)
  #:use-module (support functions)
  #:export (rows exceptions))

(define-syntax-rule (rows-on arguments name ...)
  (list (row name name . arguments) ...))

(define chosen-rows
  (append
   (rows-on ((reals 2 3))
            morph-negate morph-abs morph-sign morph-square morph-floor
            morph-ceiling morph-truncate morph-round morph-isnan morph-isinf
            morph-isfinite morph-real morph-imag morph-conj morph-angle
            morph-cbrt morph-exp morph-expm1 morph-sin morph-cos morph-atan
            morph-sinh morph-cosh morph-tanh morph-asinh morph-erf morph-erfc
            morph-sigmoid morph-silu morph-softplus morph-relu morph-gelu)
   (rows-on ((positives 2 3))
            morph-sqrt morph-rsqrt morph-log morph-log1p morph-log2 morph-log10
            morph-lgamma morph/)
   (rows-on ((between -0.9 0.9 2 3)) morph-asin morph-acos morph-atanh
            morph-tan)
   (rows-on ((between 1.1 4 2 3)) morph-acosh)
   (rows-on ((between -2.8 -2.2 4)) morph-lgamma)
   (rows-on ((complexes 3))
            morph-negate morph-abs morph-sign morph-square morph-real morph-imag
            morph-conj morph-angle morph-sqrt morph-rsqrt morph-exp morph-expm1
            morph-log morph-log1p morph-log2 morph-log10 morph-sin morph-cos
            morph-tan morph-asin morph-acos morph-atan morph-sinh morph-cosh
            morph-tanh morph-asinh morph-acosh morph-atanh)
   (rows-on ((reals 2 1) (reals 3))
            morph+ morph- morph* morph-maximum morph-minimum morph-copysign
            morph-atan2 morph-hypot morph-logaddexp morph-complex
            morph= morph!= morph< morph<= morph> morph>=)
   (rows-on ((between -9 9 2 3) (positives 3))
            morph/ morph-floor-quotient morph-modulo morph-remainder)
   (rows-on ((complexes 2 1) (complexes 3)) morph+ morph- morph* morph/
            morph-pow)
   (rows-on ((reals) (complexes 3) (reals 2 3)) morph+ morph*)
   (rows-on ((integers 8 2 1) (integers 8 3))
            morph-and morph-or morph-xor morph-shift-left morph-shift-right)
   (list
    (row morph-pow morph-pow (positives 2 3) (reals 3))
    (row morph-pow
         (lambda (x) (map (lambda (n) (morph-pow x n)) '(0 1 2 3 4 5 -1 -2)))
         (between -2 -1 3))
    (row morph-not morph-not (booleans 3))
    (row morph-gelu (lambda (x) (morph-gelu x #:approximate? #t)) (reals 2 3))
    (row morph-clip morph-clip (reals 4 3) (between -1 0 3) (between 0 1))
    (row morph-where morph-where (booleans 2 3) (reals 3) (reals))
    (row morph-cast (lambda (x) (morph-cast x 'c64)) (reals 3))
    (row morph-cast (lambda (z) (morph-cast z 'f64)) (complexes 3))
    (row morph-cast (lambda (x) (morph* x (morph-cast x 's32))) (reals 5))
    (row morph-bitcast
         (lambda (x) (list (morph-bitcast x 's64) (morph-bitcast x 'u16)))
         (reals 3))
    (without '(derivative)
             (row morph-map (lambda (a b) (morph-map max a b))
                  (reals 2 1) (reals 3))))))

;; Any other function of ops.def is tried between 0 and 1.
(define rows
  (let ((chosen (append-map row-names chosen-rows)))
    (append chosen-rows
            (filter-map
             (match-lambda
               ((name arity _)
                (and (not (memq name chosen))
                     (make-row (list name) (list name)
                               (module-ref (resolve-interface '(morph)) name)
                               (lambda ()
                                 (map (lambda (_) (between 0.1 0.9 2 3))
                                      (iota arity)))
                               '()))))
             functions))))

(define exceptions '())
