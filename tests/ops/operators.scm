;;; Guile's own arithmetic on morphisms, interpreted and compiled.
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
    (+ 1.0 (* 2.0 (sqrt x)))))

(for-each
 (lambda (manner translate)
   (test (string-append manner " operators act on each element, and keep f32")
     (for-each (lambda (procedure)
                 (let ((result (procedure (morph elements #:dtype 'f32))))
                   (assert-equal 'f32 (morph-dtype result))
                   (assert-close (map procedure elements) (morph->list result)
                                 #:rtol 1e-6)))
               (translate `(list ,@(map (lambda (body) `(lambda (x) ,body))
                                        expressions))))))
 '("interpreted" "compiled")
 (list primitive-eval compile))

(test "the other operand may be any array data"
  (assert-equal '(4 6) (morph->list (+ '(1 2) (morph '(3 4))))))

(test "numbers and non-numbers are treated as before"
  (assert-equal 1/2 (/ 1 2))
  (assert-equal 'refused (catch #t (lambda () (+ 1 "two")) (const 'refused))))

(test "an error names the operation behind the operator"
  (assert-error 'shape 'morph+ (+ (morph '(1 2)) (morph '(1 2 3)))))
