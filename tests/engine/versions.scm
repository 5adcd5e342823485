;;; A plan updates an array in place, though parts of its versions are read.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness) (support memory)
             (ice-9 match) (srfi srfi-1))

(define side 48)

(define kinds '(row row row column sum scan product part twice whole))

(define (random-statements seed)
  (define state (seed->random-state seed))
  (list-tabulate 24 (lambda (_)
                      (list (list-ref kinds (random (length kinds) state))
                            (random side state) (random side state)))))

(define (perform statements finish x)
  "Return X after STATEMENTS, and what they have read, with FINISH on each."
  (define weights (morph-cos (morph-eye side)))
  (let next ((statements statements) (x x) (later '()))
    (match statements
      ;; What was read first is used last.
      (() (cons x (map (lambda (use) (finish (use x))) later)))
      (((kind i j) . rest)
       (let ((row (finish (morph-index x i))))
         (define (go-on x . uses) (next rest (finish x) (append uses later)))
         (define (stepped . uses)
           (apply go-on (morph-set x (morph+ row 1) j) uses))
         (match kind
           ('row (go-on (morph-set x (morph-sin row) j)))
           ('column (go-on (morph-set x (morph-reverse row) #t j)))
           ('sum (go-on (morph-set x (morph-sum (morph-index x #t j)) i j)))
           ('scan (go-on (morph-set x -1 i) (lambda (x) (morph-cumsum row))))
           ('product (stepped (lambda (x) (morph-matmul row weights))))
           ('part (stepped (const row)))
           ('twice (stepped (const row) (lambda (x) (morph* x row))))
           ('whole (stepped (let ((old x)) (lambda (x) (morph- x old)))))))))))

(test "random updates and reads give in one plan what they give step by step"
  (define (start) (realize (morph-sin (morph-reshape (morph-iota (* side side))
                                                     (list side side)))))
  (for-each
   (lambda (seed)
     (let* ((statements (random-statements seed))
            (expected (map morph->list (perform statements realize (start)))))
       (for-each (lambda (take)
                   (assert-close
                    expected
                    (map morph->list
                         ((morph-jit (lambda (x)
                                       (perform statements identity (take x))))
                          (start)))))
                 (list identity morph-donate))))
   (iota 30)))

;; Each row becomes the sine of the one before it, plus itself.
(define (filled-in x)
  (morph-sum (fold (lambda (i x)
                     (morph-set x (morph+ (morph-sin (morph-index x (1- i)))
                                          (morph-index x i))
                                i))
                   x (iota (1- (vector-ref (morph-shape x) 0)) 1))))

(define (slopes element count)
  "Return the gradient of filled-in along a column of COUNT times ELEMENT."
  (let next ((y element) (count count))
    (if (= count 1)
        '(1.)
        (let ((later (next (+ (sin y) element) (1- count))))
          (cons (+ 1 (* (cos y) (car later))) later)))))

(for-each
 (lambda (name transform most-arrays)
   (test (string-append name " through 400 updates holds few of the versions")
     (let* ((x (realize (morph-full '(400 1000) 0.25)))
            (gradient #f))
       (define (run!)
         (set! gradient (realize ((transform (morph-grad filled-in)) x))))
       (define-values (steps bytes) (steps-and-memory 1 run!))
       (assert-close (slopes 0.25 400)
                     (morph->list (morph-index gradient #t 7)))
       (assert-equal most-arrays
                     (max most-arrays (quotient bytes (morph-nbytes x)))))))
 '("a jitted gradient" "a plain gradient") (list morph-jit identity) '(4 24))
