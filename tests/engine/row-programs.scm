;;; Programs that reduce rows and use the results, in every way of cutting them
;;; into tiles.  The elements are small integers, so sums are exact.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (support harness)
             (support ordering)
             (support variants))

(define (drawn shape dtype)
  (realize (morph-from-list (random-elements (apply * shape) 1
                                             (lambda (state) (random 7 state)))
                            shape dtype)))

(define (total row) (fold + 0 row))
(define (greatest row) (reduce max #f row))
(define (flat x) (morph->list (morph-flatten x)))

(define (check-three-passes shape dtype)
  "Check elements and totals along axis 1 that depend on two reductions."
  (let* ((x (drawn shape dtype))
         (below (morph- (morph-max x #:axis 1 #:keepdims? #t) x))
         (sum (morph-sum below #:axis 1 #:keepdims? #t))
         (results (list (morph+ below sum) sum))
         (belows (map (lambda (row)
                        (let ((top (greatest row)))
                          (map (lambda (x) (- top x)) row)))
                      (rows-along x 1)))
         (sums (map total belows)))
    (realize results)
    (assert-equal (cons shape sums) (cons shape (flat sum)))
    (assert-equal (cons shape (map (lambda (row sum)
                                     (map (lambda (x) (+ x sum)) row))
                                   belows sums))
                  (cons shape (rows-along (first results) 1)))))

(test "several passes are right over short rows, and over rows that interleave"
  (for-each (lambda (shape) (check-three-passes shape 'f32))
            '((301 13 1) (70 67 1) (2 2500 1) (3 131 67) (2 300 3) (40 3 17)
              (1 100 700))))

(test "several passes are right over rows too long for the cache"
  (for-each check-three-passes
            '((1 40001 1) (1 17001 3) (1 701 101) (2 3001 13) (1 70 1601))
            '(f64 f64 f32 s64 f64)))

(test "no bit of passes over long rows depends on the number of threads"
  (let ((x (realize (morph-sin (morph-reshape (morph-iota 505000 #:dtype 'f32)
                                              '(5000 101))))))
    (define (result threads)
      (parameterize ((morph-threads threads))
        (morph->srfi-4 (morph-softmax x #:axis 0))))
    (assert-true (equal? (result 1) (result 2)))))

(test "a middle axis, or the two around it, is reduced where it lies"
  (for-each
   (lambda (shape dtype)
     (let* ((x (drawn shape dtype))
            (middles (rows-along x 1))
            (outers (morph->list
                     (morph-reshape (morph-swap-axes x 0 1)
                                    (list (second shape) -1)))))
       (define (place row)
         (let ((top (greatest row)))
           (list-index (lambda (x) (= x top)) row)))
       (assert-equal (map total middles) (flat (morph-sum x #:axis 1)))
       (assert-equal (map place middles) (flat (morph-argmax x #:axis 1)))
       (assert-equal (map total outers) (flat (morph-sum x #:axis '(0 2))))))
   '((5 31 67) (3 300 9) (7 40 13))
   '(f32 f64 s64)))

(test "a reduction over a broadcast is right in tiles that end raggedly"
  (for-each
   (lambda (count width)
     (let ((a (drawn (list 3 width) 'f32))
           (b (morph-reverse (drawn (list count width) 'f32) '(0))))
       (assert-equal
        (map (lambda (p)
               (map (lambda (q) (total (map (lambda (x y) (* x y)) p q)))
                    (morph->list b)))
             (morph->list a))
        (morph->list (morph-sum (morph+ (morph* (morph-unsqueeze a 1) b) 0)
                                #:axis -1)))))
   '(2500 251 41 10 2) '(3 13 101 13 1531)))

(test "sums of arithmetic along one long row count each element once"
  (for-each
   (lambda (dtype)
     (for-each
      (lambda (length)
        (let* ((x (drawn (list 2 length) dtype))
               (top (morph-max x #:axis 1 #:keepdims? #t))
               (below (morph- x top))
               (sum (morph-sum (morph-square below) #:axis 1 #:keepdims? #t))
               (rows (map (lambda (row)
                            (let ((top (greatest row)))
                              (map (lambda (x) (- x top)) row)))
                          (morph->list x))))
          (assert-equal (map (lambda (row)
                               (let ((sum (total (map * row row))))
                                 (map (lambda (x) (+ x sum)) row)))
                             rows)
                        (morph->list (morph+ below sum)))))
      '(1024 1531 4099)))
   '(f32 f64)))

(test "narrow integers at their limits sum exactly, along either axis"
  (for-each
   (lambda (dtype limit)
     (let ((x (realize (morph-full '(2 20001) limit #:dtype dtype))))
       (assert-equal (make-list 2 (* 20001 limit))
                     (flat (morph-sum x #:axis 1)))
       (assert-true (every (lambda (sum) (= sum (* 2 limit)))
                           (flat (morph-sum x #:axis 0))))
       (assert-equal '(20001 20001) (flat (morph-count-nonzero x #:axis 1)))))
   '(s8 u8 s16 u16 s32 u32)
   (list -128 255 -32768 65535 (- (expt 2 31)) (1- (expt 2 32)))))

(test "integers that are widened for a sum can also be used wide"
  (let ((wide (morph-cast (morph '((100 100) (-100 1)) #:dtype 's8) 's64)))
    (assert-equal '((300 300) (-199 -98))
                  (morph->list
                   (morph+ wide (morph-sum wide #:axis 1 #:keepdims? #t))))))

(test "other dtypes are converted to integers before they are summed"
  (for-each (lambda (dtype)
              (let ((x (realize (morph '(1.5 2.5 3) #:dtype dtype))))
                (assert-equal '(6) (flat (morph-sum (morph-cast x 's64))))))
            '(f16 bf16 f32 f8e4m3fn)))

(test-on-other-variants "tests/engine/row-programs.scm")
