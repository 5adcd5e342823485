;;; morph-set writes a small part in place, and every old array keeps its value.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness) (ice-9 threads) (srfi srfi-1)
             ((morph core extension) #:select (%index))
             ((morph core placement) #:select (cpu-device))
             ((morph run cache) #:select (plans-made)))

(define (list-set items index value)
  (append (take items index) (list value) (drop items (1+ index))))

(define (pick state items)
  (list-ref items (random (length items) state)))

(test "all versions of a matrix agree with lists, however they are read"
  (define state (seed->random-state 1))
  (define n 12)
  (define (next version)
    (let ((x (car version))
          (rows (cdr version))
          (i (random n state))
          (j (random n state))
          (v (random 100 state)))
      (case (random 5 state)
        ((0) (cons (morph-set x v i j)
                   (list-set rows i (list-set (list-ref rows i) j v))))
        ((1) (cons (morph-set x (morph-index x j) i)
                   (list-set rows i (list-ref rows j))))
        ((2) (cons (morph-set x (morph+ (morph-index x i) v) #t j)
                   (map (lambda (row w) (list-set row j (+ w v)))
                        rows (list-ref rows i))))
        ((3) (cons (morph-set x v (slice #f #f -1) j)
                   (map (lambda (row) (list-set row j v)) rows)))
        (else (cons (morph-set x (morph-index x i (slice #f #f -1)) i)
                    (list-set rows i (reverse (list-ref rows i))))))))
  (define (check version)
    (let ((x (car version))
          (rows (cdr version))
          (i (random n state)))
      (case (random 5 state)
        ((0) (assert-equal (list-ref (list-ref rows i) 3) (morph-ref x i 3)))
        ((1) (assert-equal (list-ref rows i) (morph->list (morph-index x i))))
        ((2) (assert-equal (apply + (map first rows))
                           (morph->scalar (morph-sum (morph-index x #t 0)))))
        ((3) (assert-equal rows (morph->list x)))
        (else (assert-equal (concatenate rows)
                            (array->list (morph->srfi-4 x #:frozen? #t)))))))
  (for-each
   (lambda (dtype)
     (let* ((rows (list-tabulate n (lambda (i) (iota n (* i n)))))
            (versions
             (fold (lambda (step versions)
                     (when (zero? (random 4 state))
                       (check (pick state versions)))
                     (cons (next (if (zero? (random 20 state))
                                     (pick state versions)
                                     (car versions)))
                           versions))
                   (list (cons (morph rows #:dtype dtype) rows)) (iota 600))))
       (for-each check versions)))
   '(s64 s32)))

(define (bytes-made thunk)
  "Return the bytes of the arrays that THUNK makes, dead or alive."
  (define (live) (assq-ref (morph-memory-stats) 'live-bytes))
  (gc)
  (dynamic-wind gc-disable
                (lambda () (let ((before (live))) (thunk) (- (live) before)))
                gc-enable))

(define (need-pool)
  (when (equal? (getenv "MORPH_POOL") "malloc")
    (skip "MORPH_POOL=malloc turns the pool off")))

(test "a thousand updates of 800 KB, each read and swapped, copy it a few times"
  (need-pool)
  (assert-true
   (< (bytes-made
       (lambda ()
         (fold (lambda (i x)
                 (let* ((old (morph-index x i))
                        (x (morph-set x (morph+ 1 (morph-index x -1)) i))
                        (x (morph-set x old (1+ i))))
                   (assert-equal 1. (morph-ref x i))
                   x))
               (realize (morph-zeros '(100000))) (iota 500))))
      (* 5 800000))))

(test "so do those of an array that starts as a pending one"
  (need-pool)
  (assert-true
   (< (bytes-made (lambda ()
                    (fold (lambda (i x) (morph-set x i i))
                          (morph-zeros '(100000)) (iota 1000))))
      (* 5 800000))))

(define (updated)
  (morph-set (morph-set (realize (morph-zeros '(100))) 1 0) 2 1))

(test "a write to a vector that was handed out reaches no other version"
  (let* ((old (updated))
         (new (morph-set old 3 2))
         (vector (morph->srfi-4 new))
         (newer (morph-set new 4 3)))
    (array-fill! vector 9.)
    (assert-equal '((1. 2. 0. 0.) (9. 9. 9. 9.) (1. 2. 3. 4.))
                  (map (lambda (x) (take (morph->list x) 4))
                       (list old new newer)))))

(test "nor does the overwriting of a donation"
  (let* ((old (updated))
         (new (morph-set old 3 2)))
    (assert-equal 106.
                  (morph->scalar
                   (morph-sum (realize (morph+ (morph-donate new) 1)))))
    (assert-equal 3. (morph->scalar (morph-sum old)))))

(test "a procedure that a plan calls may update what that plan reads"
  (let ((x (updated)))
    (assert-equal 6. (morph->scalar
                      (morph-sum (morph+ x (morph-map (lambda (v)
                                                        (morph-set x 7 5)
                                                        v)
                                                      x)))))))

(test "a failed update changes nothing, and names its call"
  (let ((x (morph-set (morph-set (morph (iota 100) #:dtype 'u8) 9 0) 9 1)))
    (assert-error 'dtype 'morph-set (morph-set x 300 2))
    (assert-error 'index 'morph-set (morph-set x 1 100))
    (assert-error 'shape 'morph-set (morph-set x '(1 2 3) (slice 0 2)))
    (assert-equal (cons* 9 9 (iota 98 2)) (morph->list x))))

(test "threads update and read the same versions"
  (define latest (cons (morph-set (realize (morph-zeros '(4000))) 0 0) 0.))
  (define (work _)
    (every (lambda (i)
             (let* ((seen latest)
                    (x (car seen))
                    (sum (cdr seen)))
               (and (= sum (morph->scalar (morph-sum x)))
                    (let ((version (cons (morph-set x (+ 1 (morph-ref x i)) i)
                                         (1+ sum))))
                      (set! latest version)
                      (= (cdr version)
                         (morph->scalar (morph-sum (car version))))))))
           (iota 3000)))
  (assert-equal '(#t #t #t)
                (map join-thread
                     (map (lambda (i)
                            (call-with-new-thread (lambda () (work i))))
                          (iota 3)))))

(test "plain indices give the views that any others do"
  (define state (seed->random-state 2))
  (define x (morph-transpose (morph-reshape (morph (iota 60)) '(3 4 5))))
  (define (bound) (and (positive? (random 4 state)) (- (random 13 state) 6)))
  (define (spec _)
    (pick state (list #t (- (random 6 state) 3) (slice (bound) (bound)))))
  (assert-true
   (< 200
      (count (lambda (specs)
               (let ((view (%index x specs cpu-device))
                     (other (apply morph-index x (append specs '(...)))))
                 (when view
                   (assert-equal (morph-shape other) (morph-shape view))
                   (assert-equal (morph->list other) (morph->list view)))
                 view))
             (list-tabulate 600 (lambda (_)
                                  (list-tabulate (1+ (random 3 state))
                                                 spec)))))))

(test "slices that grow or move share a few plans"
  (let ((x (realize (morph-iota 1000 #:dtype 'f64)))
        (before (plans-made)))
    (do ((i 0 (1+ i))) ((= i 500))
      (let ((head (morph-index x (slice 0 i))))
        (assert-equal (vector i) (morph-shape head))
        (assert-equal (/ (* (1- i) i (1- (* 2 i))) 6.)
                      (morph->scalar (morph-dot head head)))
        (assert-equal (- 499500. (* i (1- i) 1/2))
                      (morph->scalar
                       (morph-sum (morph-set (morph+ x 0) 0 (slice 0 i)))))))
    (assert-true (< (- (plans-made) before) 40))))

(test "a jitted procedure that closes over such a slice plans once"
  (let* ((x (realize (morph-iota 77)))
         (head (last (map (lambda (i) (morph-index x (slice 0 i))) (iota 20))))
         (f (morph-jit (lambda (k) (morph* k head)))))
    (assert-equal (iota 19 0. 2.) (morph->list (f 2.)))
    (assert-equal (iota 19 0. 3.) (morph->list (f 3.)))))

(test "a slice of such a slice has its own length, even if that was once equal"
  (define m (realize (morph-ones '(20 20))))
  (define (part k j) (morph-index (morph-index m (slice 0 k)) 0 (slice 0 j)))
  (for-each (lambda (k) (part k k)) (append (iota 16 2) (iota 16 2)))
  (assert-equal '(#(15) #(15)) (map (lambda (k) (morph-shape (part k 15)))
                                    '(9 19))))

(define (varying-slices x count)
  (map (lambda (k) (morph-index x (slice 0 k))) (iota count 2)))

(test "such slices can be joined, bounded and differentiated"
  (let ((slices (varying-slices (realize (morph-ones '(1003))) 1000))
        (n (make-extent 'n #:capacity 20)))
    (assert-equal 501500. (morph->scalar (morph-sum (morph-concat slices))))
    (assert-equal 5150. (morph->scalar
                         (morph-sum (reduce (lambda (a b)
                                              (morph-concat (list b a)))
                                            #f (take slices 100)))))
    (assert-equal '(1. 1.) (with-extents ((n 2))
                             (morph->list
                              (morph-bound (list-ref slices 18) 0 n))))
    (assert-true (morph-check-grad (lambda (x) (morph-sum (morph* x x)))
                                   (list-ref slices 18)))))

(test "a broadcast of them that was needed twice is not stored when it is huge"
  (define x (realize (morph-ones '(3001))))
  (define (gaps p) (morph- (morph-index p #t 'new) p))
  (for-each (lambda (p)
              (let ((d (gaps p)))
                (realize (morph-sum d))
                (realize (morph-max d))))
            (varying-slices x 20))
  (let ((d (gaps (morph-index x (slice 0 3000)))))
    (assert-equal 0. (morph->scalar (morph-sum d)))
    (assert-true (abstract-morphism? d))))

(test "pending sums of each version, and lists of its elements, need no copies"
  (need-pool)
  (assert-true
   (< (bytes-made
       (lambda ()
         (let next ((i 0) (x (realize (morph-zeros '(100000))))
                    (sum 0) (seen '()))
           (if (< i 200)
               (let ((x (morph-set x 1 i)))
                 (next (1+ i) x (morph+ sum (morph-sum (morph* x x)))
                       (cons (morph-index x (1+ i)) seen)))
               (assert-equal '(20100. 0.)
                             (map morph->scalar
                                  (list sum
                                        (morph-sum (morph-stack seen)))))))))
      (* 5 800000))))

(test "many updates of a donation are in place"
  (need-pool)
  (let ((x (realize (morph-zeros '(100000)))))
    (assert-true
     (< (bytes-made (lambda ()
                      (realize (fold (lambda (i x) (morph-set x 1 i))
                                     (morph-donate x) (iota 12)))))
        800000))))

(test "so are those at a few indices, or at one that is an array"
  (need-pool)
  (assert-true
   (< (bytes-made
       (lambda ()
         (let* ((old (realize (morph-zeros '(1000 100))))
                (x (fold (lambda (i x)
                           (morph-set (morph-set x (list 1 2 i) (list i -1 i) 0)
                                      5 (morph+ (morph i) 200) (slice 1 #f)))
                         old (iota 100))))
           (assert-equal (list (+ 4950. 2 (* 100 5 99)) 0.)
                         (map (compose morph->scalar morph-sum) (list x old)))
           (assert-error 'index 'morph-set (morph-set x 1 '(0 1000) 0)))))
      (* 5 800000))))
