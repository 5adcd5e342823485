;;; Loops and branches read large views where they lie, with no copy.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness) (ice-9 match) (srfi srfi-1))

(define (scratch x)
  (assq-ref (morph-plan-stats x) 'scratch-bytes))

(define side 1200)

;; 11 MB, in which each element is its own position.
(define square
  (realize (morph-reshape (morph-iota (* side side) #:dtype 'f64)
                          (list side side))))

(define backwards (slice #f #f -1))

;; Each view of the square, and the position of its element at (i j 0 ...).
(define views
  `((windows ,(lambda (x) (morph-windows x 16))
             ,(lambda (i j) (+ (* i side) j)))
    (reversed-windows ,(lambda (x)
                         (morph-windows (morph-index x backwards backwards) 16))
                      ,(lambda (i j) (- (* side side) 1 (* i side) j)))
    (inside ,(lambda (x) (morph-index x (slice 1 -1) (slice 2 -2)))
            ,(lambda (i j) (+ (* (+ i 1) side) j 2)))
    (broadcast ,(lambda (x)
                  (morph-broadcast-to (morph-index x 3) (list 5000 side)))
               ,(lambda (i j) (+ (* 3 side) j)))))

(define (element x i j)
  (apply morph-index x i j (make-list (- (morph-rank x) 2) 0)))

;; Each sums the elements (i 5), for i below 3, of what the thunk VIEW returns.
(define readers
  (let ((add (lambda (view)
               (lambda (i sum) (morph+ sum (element (view) i 5))))))
    (list (lambda (view) (morph-for 0 3 (add view) 0))
          (lambda (view) (morph-for 0 3 (add (const (view))) 0))
          (lambda (view) (morph-if (morph #t) (fold (add view) 0 (iota 3)) 0))
          (lambda (view)
            (morph-for 0 3 (lambda (i sum)
                             (morph-if (morph>= i 0) ((add view) i sum) sum))
                       0)))))

(for-each
 (match-lambda
   ((name view position)
    (test (format #f "a body does not copy the view ~a of an outer array" name)
      (define expected (apply + 0. (map position (iota 3) '(5 5 5))))
      (for-each
       (lambda (reader)
         (define (total x) (reader (lambda () (view x))))
         (assert-true (< (scratch (total square)) 10000))
         (assert-equal expected (morph->scalar (total square)))
         (assert-equal expected (morph->scalar ((morph-jit total) square)))
         ;; An array that is yet to be computed is stored, but only once.
         (let ((doubled (total (morph* square 2))))
           (assert-true (< (scratch doubled) (+ (* 8 side side) 10000)))
           (assert-equal (* 2 expected) (morph->scalar doubled))))
       readers))))
 views)

(test "one branch serves several layouts of one shape, and copies none"
  (define (sum x) ((third readers) (const x)))
  (define total (morph-jit sum))
  (assert-true (< (scratch (sum (morph-transpose square))) 10000))
  (assert-equal (list (+ 15. (* 3 side)) (+ 3. (* 15 side))
                      (- (* 3. (+ (* side (1- side)) 5)) (* 3 side)))
                (map (compose morph->scalar total)
                     (list square (morph-transpose square)
                           (morph-index square backwards)))))

(test "a loop copies a transposed array once, so that its turns read rows"
  (define sum ((first readers) (lambda () (morph-transpose square))))
  (assert-close (* 8 side side) (scratch sum) #:atol 10000)
  (assert-equal (+ 3. (* 15 side)) (morph->scalar sum)))

(test "a view may have a length that is known only at run time"
  (define n (make-extent 'n #:capacity side))
  (define (total x)
    (let ((windows (morph-windows (morph-reverse (morph-bound x 0 n) 0) 16)))
      ((first readers) (const windows))))
  (for-each (lambda (rows)
              (with-extents ((n rows))
                (assert-true (< (scratch (total square)) 10000))
                (assert-equal (+ 15. (* side (- (* 3 rows) 6)))
                              (morph->scalar (total square)))))
            (list side 700 701)))

(test "Scheme reads a reversed view from inside a branch"
  (define x (morph-reverse (morph-index (morph-flatten square) (slice 0 9000))))
  (assert-equal (iota 9000 9000. -1)
                (morph->list (morph-if (morph #t) (morph-map 1+ x) x))))

(test "a state that is also read through a view keeps its old value there"
  (define (turn i x)
    (let ((mirror (morph-transpose x)))
      (morph-if (morph>= i 0) (morph-set x (morph-index mirror i) i) x)))
  (assert-true (morph-equal? (fold (lambda (i x)
                                     (morph-set x (morph-index x #t i) i))
                                   square (iota 3))
                             (morph-for 0 3 turn square))))
