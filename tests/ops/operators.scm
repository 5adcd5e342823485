;;; The notation: at, and Guile's own arithmetic, interpreted and compiled.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (morph)
             (morph operators)
             (system base compile))

(define elements '(0.5 2.0 3.0))

(define expressions
  '((+ x 1) (+ 1 x x) (+ x) (- x 1) (- 1 x) (- x) (* 2 x) (* x 1/4) (* 2.0 x x)
    (/ x 2) (/ 2 x) (/ x) (sqrt x) (exp x) (log x) (sin x) (cos x) (tan x)
    (tanh x) (abs (- 1 x)) (expt x 3) (expt x 2.0) (expt x -2) (expt x 0.5)
    (expt 2 x) (expt x x) (min x 1) (min 1 x) (max 1 x 2.5) (max x)
    (+ 1.0 (* 2.0 (sqrt x))) (1+ x) (1- x) (log10 x) (asin (/ x 4))
    (acos (/ x 4)) (atan x) (atan x 2) (atan -1 x) (sinh x) (cosh x) (asinh x)
    (acosh (+ x 1)) (atanh (/ x 4)) (floor x) (ceiling x) (round x)
    (truncate (- x)) (real-part x) (imag-part (* x +i))
    (magnitude (+ x +i)) (angle (+ x +i)) (floor-quotient (- x) 2)
    (floor-remainder (- x) 2) (truncate-quotient (- x) 2)
    (truncate-remainder (- x) 2) (* 2.0 (abs x)) (* 1/2 (floor x))
    (+ 0.5 (sin x)) (* 0.5 (exact->inexact x)) (* 0.5 (atan x 2))))

(for-each
 (lambda (manner translate)
   (test (string-append manner " operators act on each element, and keep f32")
     (for-each (lambda (procedure)
                 (let ((result (procedure (morph elements #:dtype 'f32))))
                   (assert-equal 'f32 (morph-dtype result))
                   (assert-close (map procedure elements) (morph->list result)
                                 #:rtol 1e-6)))
               (translate `(list ,@(map (lambda (body) `(lambda (x) ,body))
                                        expressions)))))
   (test (string-append manner " divisions of integers round as Guile's do")
     (for-each (lambda (body)
                 (let ((procedure (translate `(lambda (x) ,body))))
                   (assert-equal (map procedure '(-7 5 8))
                                 (morph->list (procedure (morph '(-7 5 8)))))))
               '((quotient x 4) (remainder x 4) (modulo x 4) (modulo 9 x)
                 (quotient -9 x) (* 2 (modulo x -3)))))
   (test (string-append manner " predicates give booleans at rank 0")
     (let ((procedure
            (translate
             '(lambda (x)
                (list (= x 1) (= 1. x) (< x 1) (< 1 x) (> x 1) (<= x 1) (>= x 1)
                      (< 0 x 2) (<= x x) (zero? x) (positive? x) (negative? x)
                      (nan? x) (inf? x) (finite? x))))))
       (for-each (lambda (x) (assert-equal (procedure x) (procedure (morph x))))
                 '(-2. 0. 1 1.5 +inf.0))))
   (test (string-append manner " orderings refuse a NaN")
     (for-each (lambda (body)
                 (assert-equal
                  'value
                  (with-exception-handler morph-error-kind
                    (lambda () ((translate `(lambda (x) ,body)) (morph +nan.0)))
                    #:unwind? #t)))
               '((< x 1) (<= x 1) (>= x 1) (positive? x)))
     (assert-equal '(#f #t) ((translate '(lambda (x) (list (= x x) (nan? x))))
                             (morph +nan.0))))
   (test (string-append manner " arithmetic follows a comparison")
     (assert-equal 1.0 (morph->scalar
                        ((translate '(lambda (x) (if (< x 3) (* x 0.5) x)))
                         (morph 2.))))))
 '("interpreted" "compiled")
 (list primitive-eval compile))

(test "the other operand may be any array data"
  (assert-equal '(4 6) (morph->list (+ '(1 2) (morph '(3 4))))))

(test "numbers and non-numbers are treated as before"
  (assert-equal 1/2 (/ 1 2))
  (assert-equal 'refused (catch #t (lambda () (+ 1 "two")) (const 'refused))))

(test "an error names the operation behind the operator"
  (assert-error 'shape 'morph+ (+ (morph '(1 2)) (morph '(1 2 3)))))

(test "a predicate of many elements, or of a traced one, says what to use"
  (assert-error 'value 'morph< (< (morph '(1)) 2) "morph-if")
  (assert-error 'value 'morph= (zero? (morph '(1 2))) "morph<")
  (assert-error 'value 'morph> ((morph-jit (lambda (x) (> x 0))) 1.) "morph-if")
  (assert-error 'value 'morph< (morph-for 0 2 (lambda (i x) (< i 1) x) 0)
                "traced"))

(test "a gradient follows the branch that a comparison takes"
  (define slope (morph-grad (lambda (x) (if (< x 0) (- x) (* x x)))))
  (assert-equal '(-1. 6.) (map (compose morph->scalar slope) '(-2. 3.))))

;;; Indexing

(define m (morph '((0 1 2 3) (4 5 6 7) (8 9 10 11))))

(define-syntax-rule (assert-parts (expression expected) ...)
  (begin (assert-equal 'expected (morph->list expression)) ...))

(test "at reads colons as NumPy does"
  (define i 1)
  (assert-parts ((at m 1) (4 5 6 7))
                ((at m : -1) (3 7 11))
                ((at m (2 :) (1 : -1)) ((9 10)))
                ((at m (:) 0) (0 4 8))
                ((at m 0 (: (+ i 1))) (0 1))
                ((at m 0 (: : -1)) (3 2 1 0))
                ((at m 0 (i :: 2)) (1 3))
                ((at m 0 (: 3 :)) (0 1 2))
                ((at m 0 (3 : 0 : (- i))) (3 2 1))
                ((at m 'new i (slice 0 2)) ((4 5)))
                ((at m '(2 0) i) (9 1))
                ((at m (morph> m 9)) (10 11)))
  (assert-equal '(0 4 8) (morph->list (at m ... 0)))
  (assert-equal '(0 4 8) (morph->list (let ((: 1) (slice 2)) (at m (0 :) 0)))))

(test "at-set and at-update replace a part, and evaluate each expression once"
  (define count 0)
  (define (counted x) (set! count (1+ count)) x)
  (assert-parts ((at-set m ((1 :) (: : 2)) -1)
                 ((0 1 2 3) (-1 5 -1 7) (-1 9 -1 11)))
                ((at-update (counted m) (: (counted 0)) * (counted 2) 5)
                 ((0 1 2 3) (40 5 6 7) (80 9 10 11)))
                ((at m 1) (4 5 6 7)))
  (assert-equal 3 count))

(test "the ends of a slice may follow from a loop's counter"
  (assert-parts ((morph-for 0 4 (lambda (i x) (at-update x ((i :)) + 1))
                            (at m 0))
                 (1 3 5 7))))

(test "a malformed slice is a syntax error"
  (for-each (lambda (spec)
              (assert-equal 'syntax-error
                            (catch #t
                              (lambda () (macroexpand `(at m ,spec)))
                              (lambda (key . _) key))))
            '((1 2 : 3) (1 : 2 : 3 : 4) 1:3 (1:3) (1 :3))))
