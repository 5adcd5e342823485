;;; Our side of the operations in sweep/.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads sweep)
  #:use-module (morph)
  #:use-module (timing row))

(define-syntax-rule (define-operations (name (input ...) expression) ...)
  (begin (define-rows (name) (input ...) (realize expression)) ...))

;;; sweep/maps.py

(define-syntax-rule (define-applied inputs (name procedure) ...)
  (define-operations (name inputs (procedure . inputs)) ...))

(define-applied (a)
  ("abs" morph-abs) ("exp" morph-exp) ("expm1" morph-expm1) ("sin" morph-sin)
  ("cos" morph-cos) ("tan" morph-tan) ("sinh" morph-sinh) ("cosh" morph-cosh)
  ("tanh" morph-tanh) ("floor" morph-floor) ("sqrt" morph-sqrt)
  ("log" morph-log) ("log1p" morph-log1p) ("log2" morph-log2)
  ("log10" morph-log10) ("asin" morph-asin) ("acos" morph-acos)
  ("atanh" morph-atanh) ("atan" morph-atan) ("asinh" morph-asinh)
  ("acosh" morph-acosh) ("ceiling" morph-ceiling) ("truncate" morph-truncate)
  ("round" morph-round) ("sign" morph-sign) ("erf" morph-erf)
  ("erfc" morph-erfc) ("lgamma" morph-lgamma) ("sigmoid" morph-sigmoid)
  ("cbrt" morph-cbrt) ("rsqrt" morph-rsqrt) ("softplus" morph-softplus)
  ("isnan" morph-isnan))

(define-applied (a b)
  ("add" morph+) ("multiply" morph*) ("divide" morph/) ("less" morph<)
  ("floor-quotient" morph-floor-quotient) ("modulo" morph-modulo)
  ("pow" morph-pow) ("atan2" morph-atan2) ("hypot" morph-hypot)
  ("logaddexp" morph-logaddexp) ("copysign" morph-copysign)
  ("maximum" morph-maximum))

(define-operations
  ("chain" (a b c) (morph- (morph+ (morph* a b) (morph* c a)) b))
  ("scale" (a) (morph+ (morph* a 3) 1))
  ("modulo-7" (a) (morph-modulo a 7))
  ("bits" (a b) (morph-xor (morph-shift-left a 3) (morph-and b a)))
  ("to-f32" (a) (morph-cast a 'f32))
  ("to-f64" (a) (morph-cast a 'f64))
  ("to-f16" (a) (morph-cast a 'f16))
  ("to-s32" (a) (morph-cast a 's32))
  ("between" (a) (morph-and (morph> a -1) (morph< a 2)))
  ("where" (a b) (morph-where (morph> a b) a (morph-negate b)))
  ("clip" (a) (morph-clip a 1 3))
  ("cube" (a) (morph-pow a 3)))

;;; sweep/lines.py

(define-applied (a)
  ("sum" morph-sum) ("max" morph-max) ("argmax" morph-argmax)
  ("mean" morph-mean) ("std" morph-std) ("argsort" morph-argsort)
  ("median" morph-median))

(define-syntax-rule (define-along (procedure first second third) ...)
  (begin (define-operations
           (first (a) (procedure a #:axis 0))
           (second (a) (procedure a #:axis 1))
           (third (a) (procedure a #:axis 2)))
         ...))

(define-along
  (morph-sum "sum-0" "sum-1" "sum-2")
  (morph-max "max-0" "max-1" "max-2")
  (morph-argmax "argmax-0" "argmax-1" "argmax-2")
  (morph-var "var-0" "var-1" "var-2")
  (morph-softmax "softmax-0" "softmax-1" "softmax-2")
  (morph-cumsum "cumsum-0" "cumsum-1" "cumsum-2")
  (morph-sort "sort-0" "sort-1" "sort-2"))

(define-operations
  ("count" (a) (morph-count-nonzero (morph> a 1)))
  ("all" (a) (morph-all (morph< a 5)))
  ("sum-0-2" (a) (morph-sum a #:axis '(0 2)))
  ("distances" (a b) (morph-sum (morph-square (morph- (morph-unsqueeze a 1) b))
                                #:axis -1))
  ("weighted-0" (a w) (morph-sum (morph* a w) #:axis 0))
  ("weighted-1" (a w) (morph-sum (morph* a w) #:axis 1))
  ("centre" (a) (morph- a (morph-mean a #:axis 0))))

;;; sweep/layouts.py

(define-rows ("transposed") (a)
  (morph->srfi-4 (morph-transpose a)))

(define-rows ("permuted") (a)
  (morph->srfi-4 (morph-move-axis a 2 0)))

(define-operations
  ("add-transposed" (a b) (morph+ a (morph-transpose b)))
  ("scale-transposed" (a) (morph* (morph-transpose a) 2))
  ("sum-transposed" (a) (morph-sum (morph-transpose a) #:axis 1))
  ("add-stepped" (a) (morph+ (morph-index a (slice #f -1 2))
                             (morph-index a (slice 1 #f 2))))
  ("sum-stepped" (a) (morph-sum (morph-index a (slice #f #f 3))))
  ("add-columns" (a) (morph+ (morph-index a #t 0) (morph-index a #t 2)))
  ("add-reversed" (a) (morph+ a (morph-reverse a -1)))
  ("difference" (a) (morph- (morph-index a '... (slice 1 #f))
                            (morph-index a '... (slice #f -1))))
  ("concat-0" (a b) (morph-concat (list a b)))
  ("concat-1" (a b) (morph-concat (list a b) 1))
  ("stack-1" (a b c) (morph-stack (list a b c) 1))
  ("pad" (a) (morph-pad a '((1 1) (1 1))))
  ("roll" (a) (morph-roll a 1 #:axis 1))
  ("take-0" (a i) (morph-index a i))
  ("take-1" (a i) (morph-index a #t i))
  ("select" (a) (morph-index a (morph> a 0)))
  ("bincount" (a) (morph-bincount a))
  ("histogram" (a) (call-with-values
                       (lambda () (morph-histogram a #:bins 64 #:range '(-4 4)))
                     (lambda (counts edges) counts))))

;;; sweep/products.py

(define-operations
  ("matmul" (a b) (morph-matmul a b))
  ("gram" (a) (morph-matmul (morph-transpose a) a))
  ("matmul-transposed" (a b) (morph-matmul a (morph-transpose b)))
  ("outer" (a b) (morph-outer a b)))
