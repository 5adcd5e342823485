;;; Well-known problems for the solvers, and ways to look at their answers.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support problems)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (morph operators)
  #:export (plain
            solution-of
            info-of
            rosenbrock
            lorenz
            robertson
            laplacian))

(define (plain tree)
  (morph-tree-map morph->list tree))

(define-syntax-rule (solution-of call)
  (call-with-values (lambda () call) (lambda (x info) x)))

(define-syntax-rule (info-of name call)
  (call-with-values (lambda () call) (lambda (x info) (assq-ref info 'name))))

(define (rosenbrock x)
  (let ((a (morph-index x (slice #f -1)))
        (b (morph-index x (slice 1 #f))))
    (morph-sum (+ (* 100 (morph-square (- b (* a a))))
                  (morph-square (- 1 a))))))

(define (lorenz t state)
  (match (morph-unstack state)
    ((x y z) (morph-stack (list (* 10 (- y x)) (- (* x (- 28 z)) y)
                                (- (* x y) (* 8/3 z)))))))

(define (robertson t state)
  (match (morph-unstack state)
    ((a b c) (let ((forth (- (* 0.04 a) (* 1e4 b c)))
                   (on (* 3e7 b b)))
               (morph-stack (list (- forth) (- forth on) on))))))

(define (laplacian u)
  "Return the second differences of the vector U, negated, with zeros outside."
  (- (morph-diff (morph-pad u 1) #:n 2)))
