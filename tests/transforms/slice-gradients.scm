;;; Gradients through many slices of one array: their values, and their memory.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (srfi srfi-1) (support harness))

(define (numbers . shape)
  (realize (morph-reshape (morph-iota (apply * shape) #:dtype 'f64) shape)))

(define (squares parts)
  "Return the function that sums the squares of (PARTS x)."
  (lambda (x) (apply morph+ (map (compose morph-sum morph-square) (parts x)))))

(define (flat x) (morph->list (morph-flatten x)))

(define (counts parts shape)
  "Return how often PARTS read each element of an array of SHAPE."
  (let ((read (append-map flat (parts (apply numbers shape)))))
    (map (lambda (i) (count (lambda (j) (= i j)) read))
         (iota (apply * shape)))))

(define state (seed->random-state 16))

(define (random-view depth)
  "Return a procedure that takes DEPTH views of a matrix, one of another."
  (define (spec)
    (let ((start (random 3 state))
          (step (list-ref '(1 1 1 2 -1) (random 5 state))))
      (if (negative? step)
          (slice (- -1 start) #f step)
          (slice start (+ start (random 7 state)) step))))
  (if (zero? depth)
      identity
      (let ((rows (spec)) (columns (spec))
            (turn (if (zero? (random 3 state)) morph-transpose identity)))
        (compose (lambda (x) (morph-index (turn x) rows columns))
                 (random-view (1- depth))))))

(define (random-parts)
  (let ((views (list-tabulate (1+ (random 12 state))
                              (lambda (_) (random-view (random 3 state))))))
    (lambda (x) (map (lambda (view) (view x)) views))))

(define all-parts
  (cons* morph-unstack
         (lambda (x) (morph-unstack x 1))
         (lambda (x) (cdr (morph-split x '(1 3 2))))
         (lambda (x) (append-map morph-unstack (morph-unstack x)))
         (lambda (x) (append (morph-unstack x) (morph-unstack x 1)))
         (lambda (x) (map (lambda (i) (morph-index x (slice 0 i))) (iota 7)))
         (lambda (x) (list (morph-diagonal (morph-index x (slice 1 #f)))
                           (morph-index (morph-broadcast-to x '(3 6 4)) #t 2)
                           (morph-index x 2 1)))
         (list-tabulate 20 (lambda (_) (random-parts)))))

(test "each slice adds its share to the gradient, under any transform"
  (for-each
   (lambda (parts)
     (let* ((x (numbers 6 4))
            (gradient (morph-grad (squares parts)))
            (slopes (map (lambda (n) (* 2. n)) (counts parts '(6 4))))
            (expected (map * slopes (flat x))))
       (assert-equal expected (flat (gradient x)))
       (assert-equal expected (flat ((morph-jit gradient) x)))
       (assert-equal (append expected (map + expected expected))
                     (flat ((morph-vmap gradient)
                            (morph-stack (list x (morph+ x x))))))
       (assert-equal slopes
                     (flat ((morph-grad (compose morph-sum gradient)) x)))))
   all-parts))

(define (arrays-of-scratch y)
  (/ (assq-ref (morph-plan-stats y) 'scratch-bytes) (morph-nbytes y)))

(test "the gradient through many slices needs no array for each"
  (for-each
   (lambda (parts)
     (assert-true (<= (arrays-of-scratch
                       ((morph-grad (squares parts)) (numbers 40 400)))
                      2)))
   (list morph-unstack
         (lambda (x) (morph-split x 40 1))
         (lambda (x) (map (lambda (i) (morph-index x (slice i #f))) (iota 40)))
         (lambda (x)
           (map (lambda (i) (morph-index (morph-transpose x) i)) (iota 40))))))
