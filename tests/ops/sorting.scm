;;; Sorting, top-k and searching, against Guile's own stable sort.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (srfi srfi-4)
             (srfi srfi-11)
             (support harness)
             (support ordering)
             (support stablehlo)
             (support variants))

(define (check-order x axis descending? ks)
  "Check the sort and argsort of X, and its top k for each of KS, on one thread
and on two."
  (let-values (((positions elements)
                (unzip2 (map (lambda (row) (stable-order row descending?))
                             (rows-along x axis)))))
    (define (check expected count actual)
      (let ((label (list (morph-dtype x) (morph-shape x) descending? count)))
        (assert-equal
         (cons label (map (lambda (row) (if count (take row count) row))
                          expected))
         (cons label (rows-along actual axis)))))
    (for-each
     (lambda (threads)
       (parameterize ((morph-threads threads))
         (check elements #f
                (morph-sort x #:axis axis #:descending? descending?))
         (check positions #f
                (morph-argsort x #:axis axis #:descending? descending?))
         (for-each (lambda (k)
                     (let-values (((best indices)
                                   (morph-top-k x k #:axis axis
                                                #:largest? descending?)))
                       (check elements k best)
                       (check positions k indices)))
                   ks)))
     '(1 2))))

(test "every dtype sorts stably in both directions"
  (for-each (lambda (dtype)
              (for-each (lambda (descending?)
                          (check-order (random-array '(3 7) dtype 1)
                                       1 descending? '(2))
                          (check-order (random-array '(2 701) dtype 2)
                                       1 descending? '(9 400)))
                        '(#f #t)))
            every-dtype))

(test "rows sort at the lengths around each size of the network"
  (for-each (lambda (length)
              (for-each (lambda (dtype)
                          (check-order (random-array (list 2 length) dtype 3)
                                       1 (odd? length) '(1)))
                        '(f32 s64)))
            '(1 2 3 4 5 8 9 16 17 32 33 64 65 128 129 255 256 257 271)))

(test "many short rows sort separately"
  (check-order (random-array '(4000 5) 'f32 3) 1 #f '(2))
  (for-each (lambda (length)
              (check-order (random-array (list 101 length) 'f32 3) 1 #f '(2))
              (check-order (random-array (list 101 length) 's64 3) 1 #t '(2)))
            '(2 3 4)))

(test "threads share one long row"
  (check-order (random-array '(70001) 'f32 4) 0 #t '(5 30000))
  (check-order (random-array '(40000) 'f64 5) 0 #f '(20000)))

(test "long runs of nearly equal keys are told apart"
  (check-order (morph (cons* (- (expt 2 63)) (1- (expt 2 63))
                             (random-elements 70000 6
                                              (lambda (s) (random 3 s)))))
               0 #f '(1000)))

(test "any axis sorts, in a strided, broadcast or pending operand"
  (let ((x (random-array '(4 35 6) 'f64 7)))
    (for-each (lambda (x)
                (for-each (lambda (axis) (check-order x axis #t '(3)))
                          '(0 1 -1)))
              (list x
                    (morph-reverse (morph-transpose x))
                    (morph-broadcast-to (morph-index x 1 #t 2) '(3 4 35))))
    (assert-equal '((-3 -2) (-1 -1))
                  (morph->list
                   (morph-sort (morph-negate '((1 2) (3 1))) #:axis 0)))))

(test "a million sorted, reversed, equal or periodic elements sort"
  (let* ((count 1000000)
         (ascending (realize (morph-iota count #:dtype 's32)))
         (pipe (morph-minimum ascending (morph-reverse ascending))))
    (assert-true (morph-equal? ascending (morph-sort ascending)))
    (assert-true (morph-equal? ascending
                               (morph-sort (morph-reverse ascending))))
    (assert-true (morph-equal? (morph-iota count)
                               (morph-argsort (morph-ones (list count)))))
    (assert-true (morph-equal? (morph-floor-quotient ascending 2)
                               (morph-sort pipe)))
    (assert-true (morph-equal? (morph-floor-quotient ascending 1000)
                               (morph-sort (morph-modulo ascending 1000))))))

(test "NaNs and zeros keep their order and their bits"
  (let ((x (morph-bitcast (u32vector #xffc00001 #x80000000 #x7f800002 0
                                     #x3f800000 #x80000000)
                          'f32)))
    (define (bits x) (morph->list (morph-bitcast x 'u32)))
    (assert-equal '(#x80000000 0 #x80000000 #x3f800000 #xffc00001 #x7f800002)
                  (bits (morph-sort x)))
    (assert-equal '(#xffc00001 #x7f800002 #x3f800000 #x80000000 0 #x80000000)
                  (bits (morph-sort x #:descending? #t)))))

(test "k is clamped to the extent, and empty arrays stay empty"
  (define (top x k)
    (call-with-values (lambda () (morph-top-k x k))
      (lambda results (map morph->list results))))
  (assert-equal '((7 5) (1 0)) (top '(5 7) (expt 10 30)))
  (assert-equal '((() ()) (() ())) (top '((1 2) (3 4)) 0))
  (assert-equal '((()) (())) (top (morph-zeros '(1 0)) 3))
  (assert-equal '() (morph->list (morph-sort (morph-zeros '(0 3)))))
  (assert-equal '(() ()) (morph->list (morph-argsort (morph-zeros '(2 0))))))

(test-stablehlo "sort"
  (lambda (inputs param)
    (define axis (param 'dimension))
    (define (arrange x order)
      (morph-move-axis
       (morph (map (lambda (row order)
                     (map (lambda (i) (list-ref row i)) order))
                   (rows-along x axis) (rows-along order axis))
              #:dtype (morph-dtype x))
       -1 axis))
    (define (arrange-by key inputs)
      (let ((order (morph-argsort (list-ref inputs key) #:axis axis
                                  #:descending? (eq? (param 'comparator) 'gt))))
        (map (lambda (x) (morph-reshape (arrange x order) (morph-shape x)))
             inputs)))
    (if (null? (cdr inputs))
        (morph-sort (car inputs) #:axis axis)
        (fold-right arrange-by inputs (iota (param 'num-keys))))))

(define (places sorted sought side)
  (map (lambda (value)
         (count (lambda (element)
                  (if (eq? side 'left)
                      (below? element value)
                      (not (below? value element))))
                sorted))
       sought))

(test "searchsorted counts the elements before each value, in every dtype"
  (for-each
   (lambda (dtype length)
     (let ((sorted (morph-sort (random-array (list 2 length) dtype 8)))
           (sought (random-array '(2 270) dtype 9)))
       (for-each
        (lambda (side)
          (assert-equal (map (lambda (row values) (places row values side))
                             (morph->list sorted) (morph->list sought))
                        (morph->list
                         (morph-searchsorted sorted sought #:side side))))
        '(left right))))
   every-dtype (iota (length every-dtype) 1 3)))

(test "searchsorted finds every place in short rows, and after the greatest s64"
  (let ((sought (morph- (morph-iota 521) 1))
        (greatest (morph-full '(300) (1- (expt 2 63)) #:dtype 's64)))
    (for-each
     (lambda (length)
       (let ((evens (morph* 2 (morph-iota length))))
         (for-each
          (lambda (side shift)
            (assert-true
             (morph-equal?
              (morph-minimum (morph-floor-quotient (morph+ sought shift) 2)
                             length)
              (morph-searchsorted evens sought #:side side)))
            (assert-equal (make-list 300 length)
                          (morph->list
                           (morph-searchsorted evens greatest #:side side))))
          '(left right) '(1 2))))
     '(0 1 15 16 63 65 128 255 256))))

(test "searchsorted keeps the shape of the values, and promotes"
  (assert-equal 2 (morph->list (morph-searchsorted '(1 2 3) 2.5)))
  (assert-equal '((0 2) (1 3))
                (morph->list (morph-searchsorted
                              (morph-reverse (u8vector 30 20 10))
                              (morph-transpose '((-5 15) (25 300))))))
  (assert-equal '(0 0)
                (morph->list (morph-searchsorted (morph-zeros '(0)) '(1 2))))
  (assert-true (morph-equal? (morph-iota 50000)
                             (morph-searchsorted (morph-iota 50000)
                                                 (morph-iota 50000)))))

(test "bad axes, counts, sides and shapes are errors of the user's call"
  (assert-error 'shape 'morph-sort (morph-sort 5) "rank 0")
  (assert-error 'shape 'morph-argsort (morph-argsort '(1 2) #:axis 1) "axis 1")
  (assert-error 'shape 'morph-sort (morph-sort '(1 2) #:axis '(0)) "integer")
  (assert-error 'value 'morph-top-k (morph-top-k '(1 2) -1) "-1")
  (assert-error 'value 'morph-top-k (morph-top-k '(1 2) 1.5) "1.5")
  (assert-error 'value 'morph-searchsorted
                (morph-searchsorted '(1 2) 1 #:side "left") "side")
  (assert-error 'shape 'morph-searchsorted (morph-searchsorted 1 1) "no axis")
  (assert-error 'shape 'morph-searchsorted
                (morph-searchsorted '((1 2) (3 4)) '(1 2 3)) "(2 2)")
  (assert-error 'memory 'morph-sort
                (realize (morph-sort (morph-zeros (list (expt 10 13)))))))

(test-on-other-variants "tests/ops/sorting.scm")

(test "u64 and signed integers are searched and counted exactly"
  (define big (ash 1 62))
  (define unsigned (morph (iota 3 big) #:dtype 'u64))
  (define signed (list -5 big (1+ big)))
  (assert-equal '(2 0 0)
                (morph->list (morph-searchsorted unsigned
                                                 (list (+ big 2) big -1))))
  (assert-equal '(2 3 3)
                (morph->list (morph-searchsorted signed unsigned
                                                 #:side 'right)))
  (assert-equal '(3 1)
                (morph->list (morph-searchsorted signed
                                                 (list (- (ash 1 64) 5) 0))))
  (assert-equal '(#t #t #f) (morph->list (morph-isin unsigned signed)))
  (assert-equal '(#f #f #f) (morph->list (morph= unsigned signed)))
  (call-with-values (lambda () (morph-histogram unsigned #:bins signed))
    (lambda (counts edges) (assert-equal '(0 2) (morph->list counts)))))
