;;; Each exact operation and each cast, on the edge values of each dtype and on
;;; each CPU variant, against Scheme's exact arithmetic.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support exact)
             (support variants)
             (morph)
             (srfi srfi-1))

(define (test-operations dtypes unary binary)
  "UNARY and BINARY list (NAME OPERATION REFERENCE [SECOND-OPERAND-ALLOWED?])."
  (for-each
   (lambda (arity rows)
     (for-each
      (lambda (row)
        (test (format #f "~a is exact on ~a" (car row) dtypes)
          (for-each (lambda (dtype)
                      (assert-equal '() (apply mistakes arity dtype (cdr row))))
                    dtypes)))
      rows))
   '(1 2) (list unary binary)))

(define comparisons
  `((= ,morph= ,=) (!= ,morph!= ,(negate =)) (< ,morph< ,<) (<= ,morph<= ,<=)))

(define (shift x count)
  (ash x (if (<= 0 count 64) count 64)))

(test-operations
 integer-dtypes
 `((negate ,morph-negate ,-)
   (abs ,morph-abs ,abs)
   (sign ,morph-sign ,(lambda (x) (max -1 (min x 1))))
   (not ,morph-not ,lognot))
 `((+ ,morph+ ,+) (- ,morph- ,-) (* ,morph* ,*)
   (maximum ,morph-maximum ,max) (minimum ,morph-minimum ,min)
   (and ,morph-and ,logand) (or ,morph-or ,logior) (xor ,morph-xor ,logxor)
   (floor-quotient ,morph-floor-quotient ,floor-quotient ,(negate zero?))
   (modulo ,morph-modulo ,modulo ,(negate zero?))
   (remainder ,morph-remainder ,remainder ,(negate zero?))
   (pow ,morph-pow ,(lambda (x n) (modulo-expt x n (ash 1 64)))
        ,(negate negative?))
   (shift-left ,morph-shift-left ,shift)
   (shift-right ,morph-shift-right
                ,(lambda (x count) (floor-quotient x (shift 1 count))))
   ,@comparisons))

(define (float-remainder x y)
  (cond ((or (not (finite? x)) (nan? y) (zero? y)) +nan.0)
        ((inf? y) x)
        (else (with-sign-of x (truncate-remainder (inexact->exact x)
                                                  (inexact->exact y))))))

(define (float-modulo x y)
  (let ((rest (float-remainder x y)))
    (with-sign-of y (if (or (< rest 0 y) (< y 0 rest)) (+ rest y) rest))))

(define (unless-nan choose)
  (lambda (x y)
    (if (or (nan? x) (nan? y)) +nan.0 (choose x y))))

(test-operations
 '(f16 bf16 f32 f64)
 `((negate ,morph-negate ,(lambda (x) (* -1.0 x)))
   (abs ,morph-abs ,(lambda (x) (with-sign-of 1.0 x)))
   (sign ,morph-sign ,(lambda (x) (cond ((> x 0) 1) ((< x 0) -1)
                                        (else (with-sign-of 1.0 x)))))
   ,@(map (lambda (name operation reference)
            (list name operation (lambda (x) (with-sign-of x (reference x)))))
          '(floor ceiling round truncate)
          (list morph-floor morph-ceiling morph-round morph-truncate)
          (list floor ceiling round truncate))
   (signbit ,(lambda (x) (morph-and (morph-signbit x) (morph= x x)))
            ,(lambda (x) (or (< x 0) (eqv? x -0.0))))
   (isnan ,morph-isnan ,nan?) (isinf ,morph-isinf ,inf?)
   (isfinite ,morph-isfinite ,finite?))
 `((+ ,morph+ ,+) (- ,morph- ,-) (* ,morph* ,*) (/ ,morph/ ,/)
   (maximum ,morph-maximum ,(unless-nan max) ,(negate zero?))
   (minimum ,morph-minimum ,(unless-nan min) ,(negate zero?))
   (copysign ,morph-copysign ,(lambda (x y) (with-sign-of y x)) ,(negate nan?))
   (remainder ,morph-remainder ,float-remainder)
   (modulo ,morph-modulo ,float-modulo)
   ,@comparisons))

(define (next-after x y dtype)
  (cond ((or (nan? x) (nan? y)) +nan.0)
        ((= x y) y)
        ((zero? x) (with-sign-of y (spacing 0 dtype)))
        (else
         (let* ((size (if (inf? x)
                          (ash 1 (case dtype
                                   ((f16) 16) ((f64) 1024) (else 128)))
                          (abs (inexact->exact x))))
                (just-below (* size (- 1 (expt 2 -60)))))
           (with-sign-of x (if (eq? (< x y) (> x 0))
                               (+ size (spacing size dtype))
                               (- size (spacing just-below dtype))))))))

(test "nextafter takes one step of each float dtype"
  (for-each (lambda (dtype)
              (assert-equal '() (mistakes 2 dtype morph-nextafter
                                          (lambda (x y)
                                            (next-after x y dtype)))))
            '(f16 bf16 f32 f64)))

(test "signbit reads the sign of a NaN, and of integers"
  (assert-equal '(#f #t)
                (morph->list
                 (morph-signbit (morph-bitcast #u16(#x7e00 #xfe00) 'f16))))
  (assert-equal '(#t #f #f) (morph->list (morph-signbit '(-1 0 1)))))

(test "a quotient of floats goes with their modulo, as in NumPy"
  (assert-equal '(9.0 -4.0 3.0 -1.0 0.0 -0.0 +inf.0 +nan.0 +nan.0)
                (morph->list
                 (morph-floor-quotient '(1.0 -7 -7 -1 1 0 1 0 +inf.0)
                                       '(0.1 2 -2 +inf.0 +inf.0 -1 0 0 1)))))

(test "any byte but zero is a true bool"
  (let ((a (morph-bitcast #u8(0 0 2 128) 'bool))
        (b (morph-bitcast #u8(0 4 0 1) 'bool)))
    (assert-equal '((0 0 0 1) (0 1 1 1) (0 1 1 0) (1 0 0 1) (0 1 0 0) (1 1 0 1)
                    (0 1 1 1))
                  (map (lambda (operation)
                         (morph->list (morph-bitcast (operation a b) 'u8)))
                       (list morph-and morph-or morph-xor morph= morph< morph<=
                             (lambda (a b) (morph-where a a b)))))))

(test "complex products round each real product"
  (let ((z (morph-full '(100) 4097+4097i #:dtype 'c32)))
    (assert-equal (make-list 100 0.0) (morph->list (morph-real (morph* z z))))))

(for-each
 (lambda (from)
   (test (format #f "casts from ~a round once, saturate or wrap" from)
     (for-each (lambda (to) (assert-equal '() (cast-mistakes from to)))
               all-dtypes)))
 all-dtypes)

(test-on-other-variants "tests/ops/scalar-operations.scm")
