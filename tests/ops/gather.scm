;;; Taking and putting by index arrays, and what is built from that.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (support counting)
             (support harness))

(define tens (morph '(10 20 30)))

;;; Taking

(test "take replaces an axis by the shape of the indices"
  (define x (counting 3 2))
  (assert-elements ((4 5) (0 1) (4 5)) (morph-take x '(2 0 -1)))
  (assert-elements (((1 0)) ((3 2)) ((5 4))) (morph-take x '((1 0)) #:axis -1))
  (assert-elements (2 3) (morph-take x 1))
  (assert-elements ((2 3)) (morph-take (pending x) (pending (morph '(1)))))
  (assert-shape (0 2) (realize (morph-take x '()))))

(test "take-along indexes each line, and broadcasts both ways"
  (define x (counting 2 3))
  (assert-elements ((2 0) (4 4)) (morph-take-along x '((2 0) (1 -2))))
  (assert-elements ((3 1 5)) (morph-take-along x '((1 0 1)) #:axis 0))
  (assert-elements ((2) (5)) (morph-take-along x '((2))))
  (assert-elements ((2) (0)) (morph-take-along (counting 1 3) '((2) (0))))
  (assert-error 'shape 'morph-take-along (morph-take-along x '(0 1)) "rank")
  (assert-error 'shape 'morph-take-along (morph-take-along x '((0) (1) (0)))))

(test "each mode treats indices out of range as it says"
  (define (take mode . keywords)
    (apply morph-take tens '(-4 -1 0 2 3 7) #:out-of-range mode keywords))
  (assert-elements (10 10 10 30 30 30) (take 'clamp))
  (assert-elements (30 30 10 30 10 20) (take 'wrap))
  (assert-elements (0 0 10 30 0 0) (take 'fill))
  (assert-elements (5 5 10 30 5 5) (take 'fill #:fill 5))
  (assert-elements ((+nan.0 +nan.0) (1.0 2.0))
                   (morph-take '((1.0 2.0)) '(1.0 0.0) #:out-of-range 'fill))
  (assert-elements (#t #f)
                   (morph-take '(#t) '(0 1) #:out-of-range 'fill))
  (assert-error 'value 'morph-take (take 'drop) "#:out-of-range")
  (assert-error 'value 'morph-take (take 'clamp #:fill 1) "#:fill"))

(test "the extremes of s64 and u64 are out of range, never small"
  (define signed (morph (list (- (expt 2 63)) (1- (expt 2 63)))))
  (define unsigned (morph (list (expt 2 63) (1- (expt 2 64))) #:dtype 'u64))
  (assert-elements (10 30) (morph-take tens signed #:out-of-range 'clamp))
  (assert-elements (30 30) (morph-take tens unsigned #:out-of-range 'clamp))
  (assert-elements (20 20) (morph-take tens signed #:out-of-range 'wrap))
  (assert-elements (30 10) (morph-take tens unsigned #:out-of-range 'wrap))
  (assert-elements (7 7)
                   (morph-take tens unsigned #:out-of-range 'fill #:fill 7))
  (assert-error 'index 'morph-take (realize (morph-take tens signed))
                "-9223372036854775808")
  (assert-error 'index 'morph-take
                (realize (morph-take tens (morph-index unsigned 1)))
                "18446744073709551615"))

(test "an index out of range names the call, the index and the bound"
  (define pending-error (morph-sum (morph* 2 (morph-take tens '(0 3)))))
  (assert-error 'index 'morph-take (realize pending-error)
                "the index 3 is out of range for an axis of extent 3")
  (assert-error 'index 'morph-take-along (realize (morph-take-along tens '(-4)))
                "the index -4")
  (assert-error 'index 'morph-put (realize (morph-put tens '(1 9) 0)) "index 9")
  (assert-error 'index 'morph-put-along (realize (morph-put-along tens '(3) 0)))
  (assert-elements (10 20 30) tens))

(test "an empty axis has no index in range"
  (for-each (lambda (mode)
              (assert-error 'index 'morph-take
                            (morph-take (counting 0) '(0) #:out-of-range mode))
              (assert-error 'index 'morph-put
                            (morph-put (counting 0) '(0) 1
                                       #:out-of-range mode)))
            '(error clamp wrap))
  (assert-elements ((0 0))
                   (morph-take (counting 0 2) '(0) #:out-of-range 'fill))
  (assert-elements () (morph-put (counting 0) '(0) 1 #:out-of-range 'drop)))

(test "indices may have any integer or float dtype"
  (for-each (lambda (dtype)
              (assert-elements (30 10)
                               (morph-take tens (morph '(2 0) #:dtype dtype))))
            '(s8 s16 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f64))
  (assert-error 'dtype 'morph-take (morph-take tens '(#t #f #t)) "morph-index")
  (assert-error 'dtype 'morph-put (morph-put tens '(+i) 0)))

(test "a float index must be an exact integer, in every mode"
  (for-each
   (lambda (mode)
     (define (take index dtype)
       (realize (morph-take tens (morph (list index) #:dtype dtype)
                            #:out-of-range mode)))
     (assert-error 'value 'morph-take (take 1.5 'f64) "1.5 is not an integer")
     (assert-error 'value 'morph-take (take +nan.0 'f32) "NaN")
     (assert-error 'value 'morph-take (take -inf.0 'f16) "inf")
     (assert-error 'value 'morph-take (take (+ 2 (expt 2 24)) 'f32) "2^24")
     (assert-error 'value 'morph-take (take 1e300 'f64) "2^53"))
   '(error clamp wrap fill))
  (assert-elements (20) (morph-take tens (f32vector (expt 2 24))
                                    #:out-of-range 'wrap)))

;;; Putting

(test "put combines duplicates in index order, and leaves its operand alone"
  (define (put combine)
    (morph-put tens '(0 2 0) '(2 50 3) #:combine combine))
  (assert-elements (3 20 50) (put 'set))
  (assert-elements (15 20 80) (put 'add))
  (assert-elements (60 20 1500) (put 'mul))
  (assert-elements (10 20 50) (put 'max))
  (assert-elements (2 20 30) (put 'min))
  (assert-elements (10 20 30) tens)
  (assert-elements (1.0) (morph-put '(0.0) '(0 0 0) '(1e17 -1e17 1.0)
                                    #:combine 'add)))

(test "put has the modes of take, with drop for fill"
  (define (put mode)
    (morph-put tens '(-1 4) '(1 2) #:out-of-range mode))
  (assert-elements (1 20 2) (put 'clamp))
  (assert-elements (10 2 1) (put 'wrap))
  (assert-elements (10 20 30) (put 'drop))
  (assert-elements (10 20 1) (morph-put tens -1 1))
  (assert-error 'value 'morph-put (put 'fill) "#:out-of-range"))

(test "updates are converted and broadcast"
  (define x (counting 2 3))
  (assert-elements ((7 1 8) (7 4 8)) (morph-put x '(0 2) '(7.0 8.0) #:axis 1))
  (assert-elements ((0 9 2) (9 4 5)) (morph-put-along x '((1) (0)) 9))
  (assert-elements ((2 1 3)) (morph-put-along (counting 1 3) '((0) (0) (2)) 1
                                              #:combine 'add))
  (assert-error 'shape 'morph-put (morph-put x '(0) '(1 2)) "broadcast")
  (assert-error 'dtype 'morph-put (morph-put (u8vector 1) 0 256) "256"))

(test "max and min keep NaN, and on bool add is or and mul is and"
  (for-each
   (lambda (dtype)
     (for-each (lambda (combine)
                 (assert-elements
                  (#t #t)
                  (morph-isnan (morph-put (morph '(+nan.0 1) #:dtype dtype)
                                          '(0 1 1) '(5 +nan.0 2)
                                          #:combine combine))))
               '(max min)))
   '(f16 bf16 f32 f64 c32 c64))
  (assert-elements (#t #t #f) (morph-put '(#t #f #f) '(0 1 2) '(#t #t #f)
                                         #:combine 'add))
  (assert-elements (#t #f #f) (morph-put '(#t #f #t) '(0 1 2) '(#t #t #f)
                                         #:combine 'mul)))

;;; Dynamic slices

(test "dynamic slices clamp their starts, in any form"
  (define x (counting 3 4))
  (assert-elements ((5 6)) (morph-dynamic-slice x '(1 1) '(1 2)))
  (assert-elements ((2 3)) (morph-dynamic-slice x (s32vector -1 9) '(1 2)))
  (assert-elements ((9 10))
                   (morph-dynamic-slice x
                                        (list (expt 10 30) (pending (morph 1)))
                                        '(1 2)))
  (assert-elements ((0 1 2 3) (4 5 6 7) (8 9 -1 -2))
                   (morph-dynamic-update-slice x '((-1 -2)) (morph '(5 5))))
  (assert-elements 4 (morph-dynamic-update-slice 3 4 '()))
  (assert-error 'shape 'morph-dynamic-slice (morph-dynamic-slice x '(0) '(1 1)))
  (assert-error 'shape 'morph-dynamic-slice
                (morph-dynamic-slice x '(0 0) '(4 1))
                "does not fit")
  (assert-error 'shape 'morph-dynamic-update-slice
                (morph-dynamic-update-slice x '(1 2) '(0 0))))

;;; Repeating, and labels

(test "repeat repeats each part in place"
  (define x (counting 2 2))
  (assert-elements (0 0 1 1 2 2 3 3) (morph-repeat x 2))
  (assert-elements ((0 0 1 1) (2 2 3 3)) (morph-repeat x '(2) #:axis 1))
  (assert-elements ((0 1) (2 3) (2 3)) (morph-repeat x '(1 2) #:axis 0))
  (assert-elements (2 2 2) (morph-repeat x (u8vector 0 0 3 0)))
  (assert-elements (7 7) (morph-repeat 7 2))
  (assert-shape (0 2) (morph-repeat x 0 #:axis 0))
  (assert-shape (2 0) (realize (morph-repeat x '(0 0) #:axis 1))))

(test "repeat refuses counts that are negative, inexact, too many or too large"
  (assert-error 'value 'morph-repeat (morph-repeat tens -1) "-1")
  (assert-error 'value 'morph-repeat (morph-repeat tens '(1 -2 1)) "-2")
  (assert-error 'dtype 'morph-repeat (morph-repeat tens '(1.5 1 1)))
  (assert-error 'shape 'morph-repeat (morph-repeat tens '(1 1)))
  (assert-error 'shape 'morph-repeat
                (morph-repeat tens (list (1- (expt 2 63)) (1- (expt 2 63)) 3))
                "too large"))

(test "one-hot marks each label on a new last axis"
  (assert-elements ((0.0 0.0 1.0) (1.0 0.0 0.0)) (morph-one-hot '(2 0) 3))
  (assert-equal 'f32 (morph-dtype (morph-one-hot '(0) 1)))
  (assert-elements (#f #t) (morph-one-hot 1 2 #:dtype 'bool))
  (assert-elements ((0 0) (0 1) (0 0))
                   (morph-one-hot '(-1 1 2) 2 #:dtype 'u8 #:out-of-range 'drop))
  (assert-error 'index 'morph-one-hot (realize (morph-one-hot '(-1) 2)) "-1")
  (assert-error 'value 'morph-one-hot (morph-one-hot '(0) -1)))

(test "segment-sum adds the parts that have each id"
  (define x (counting 3 2))
  (assert-elements ((2 3) (0 0) (4 6)) (morph-segment-sum x '(2 0 2) 3))
  (assert-elements (6 9) (morph-segment-sum x '((0 1) (0 1) (0 1)) 2))
  (assert-elements ((2 3))
                   (morph-segment-sum x '(-1 0 1) 1 #:out-of-range 'drop))
  (assert-elements (2) (morph-segment-sum '(#t #f #t) '(0 0 0) 1))
  (assert-elements (4096.0) (morph-segment-sum (morph-ones '(4096) #:dtype 'f16)
                                               (make-list 4096 0) 1))
  (assert-error 'index 'morph-segment-sum
                (realize (morph-segment-sum x '(0 1 2) 2)) "the index 2")
  (assert-error 'shape 'morph-segment-sum (morph-segment-sum x '(0 1) 2)))

(test "segment sums and weighted counts have the dtype of a sum"
  (for-each (lambda (dtype)
              (let* ((x (morph '(100 100 100) #:dtype dtype))
                     (sum (morph-sum x #:keepdims? #t)))
                (for-each (lambda (y)
                            (assert-equal (morph-dtype sum) (morph-dtype y))
                            (assert-true (morph-equal? sum y)))
                          (list (morph-segment-sum x '(0 0 0) 1)
                                (morph-bincount '(0 0 0) #:weights x)))))
            '(u8 s8 s32 f16 f32 f64 c32)))

(test "many updates of one element lose no terms, nor does take's gradient"
  (for-each
   (lambda (dtype count)
     (let ((indices (morph-zeros (list count) #:dtype 's32))
           (x (morph-zeros '(2) #:dtype dtype)))
       (for-each (lambda (y)
                   (assert-equal dtype (morph-dtype y))
                   (assert-equal (list (* 1. count) 0.) (morph->list y)))
                 (list (morph-put x indices 1 #:combine 'add)
                       ((morph-grad
                         (lambda (x) (morph-sum (morph-take x indices))))
                        x)))))
   '(bf16 f16 f32) '(1000 5000 20000000)))

(test "segment sums stay accurate at any length"
  (define (total value dtype . shape)
    (morph->list
     (morph-segment-sum (morph-full shape value #:dtype dtype)
                        (morph-zeros (list (car shape)) #:dtype 's32) 1)))
  (assert-equal '(2e7) (total 1 'f32 20000000))
  (assert-close '(1e5) (total 0.1 'f64 1000000) #:rtol 3e-16)
  (assert-close '(1e4+2e4i) (total 0.1+0.2i 'c32 100000) #:rtol 2e-7)
  (assert-close (list (make-list 40 1e4)) (total 0.1 'f32 100000 40)
                #:rtol 2e-7)
  (assert-equal '(+inf.0) (total +inf.0 'f32 3)))
