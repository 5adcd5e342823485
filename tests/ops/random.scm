;;; Random numbers: their distributions, and what they depend on.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Each statistic is of seeded numbers, and may be 5 deviations off.

(use-modules (support harness)
             (ice-9 threads)
             (morph)
             (srfi srfi-1))

(define key (morph-key 2024))
(define many 400000)
(define floats '(f16 bf16 f32 f64))

(define (assert-mean expected variance x)
  "Assert that X could be independent draws with this mean and VARIANCE."
  (assert-close expected (morph->scalar (morph-mean (morph-cast x 'f64)))
                #:rtol 0 #:atol (* 5 (sqrt (/ variance (morph-size x))))))

(define (assert-share p mask)
  (assert-mean p (* p (- 1 p)) mask))

(define (assert-even-bins count bins)
  "Assert by Pearson's statistic that the integers BINS below COUNT are even."
  (let* ((counts (morph-bincount (morph-cast bins 's64) #:length count))
         (expected (/ (morph-size bins) count)))
    (assert-close (1- count)
                  (/ (morph->scalar
                      (morph-sum (morph-square (morph- counts expected))))
                     expected)
                  #:rtol 0 #:atol (* 5 (sqrt (* 2 (1- count)))))))

(define (assert-uncorrelated a b)
  (assert-mean 0 1 (morph* a b))
  (assert-mean 1 8 (morph-square (morph* a b))))

(define (output-of program . env)
  (call-with-values
      (lambda () (run-guile `(begin (use-modules (morph)) ,program) #:env env))
    (lambda (status output)
      (assert-equal 0 status)
      output)))

;;; What the numbers depend on

(test "uniform numbers are the top bits of Philox's published answer"
  (let ((zero (morph-key 0)))
    (assert-equal (map (lambda (word) (/ (ash word -8) (expt 2.0 24)))
                       '(#x6627e8d5 #xe169c58d #xbc57ac4c #x9b00dbd8))
                  (morph->list (morph-uniform 4 #:key zero #:dtype 'f32)))
    (assert-equal (map (lambda (word) (/ (ash word -11) (expt 2.0 53)))
                       '(#xe169c58d6627e8d5 #x9b00dbd8bc57ac4c))
                  (morph->list (morph-uniform 2 #:key zero)))))

(define draws
  '(lambda (n key)
     (list (morph-uniform n #:key key #:low -3 #:high 7)
           (morph-uniform n #:key key #:dtype 'f32)
           (morph-normal n #:key key)
           (morph-normal n #:key key #:dtype 'f32)
           (morph-randint n 0 (* 3 (expt 2 61)) #:key key)
           (morph-bernoulli n 0.3 #:key key))))

(define draw-each (primitive-eval draws))

(test "the numbers do not depend on threads, or on how many are drawn"
  (define (on threads n)
    (parameterize ((morph-threads threads)) (realize (draw-each n key))))
  (for-each (lambda (one three few)
              (assert-true (morph-equal? one three))
              (assert-true (morph-equal? few (morph-index one (slice 0 37)))))
            (on 1 70001) (on 3 70001) (on 1 37)))

(test "every CPU variant draws the same bits"
  (define program
    `(for-each (lambda (x)
                 (display (morph->scalar
                           (morph-sum (morph-bitcast (morph-cast x 'f64)
                                                     'u64)))))
               (,draws 50001 (morph-key 7))))
  (let ((best (output-of program)))
    (for-each (lambda (variant)
                (assert-equal best
                              (output-of program `("MORPH_CPU" . ,variant))))
              '("baseline" "avx2"))))

(test "a key is any vector of two u32"
  (let ((view (morph-reverse (morph '(0 2024) #:dtype 'u32))))
    (assert-equal '(#xffffffff #xffffffff) (morph->list (morph-key -1)))
    (assert-true (morph-equal? (morph-normal 5 #:key key)
                               (morph-normal 5 #:key view)))))

(test "split keys and neighbouring seeds are independent"
  (let ((xs (map (lambda (key) (realize (morph-normal 100000 #:key key)))
                 (cons* key (morph-key 2025) (morph-key-split key 3)))))
    (pair-for-each (lambda (xs)
                     (for-each (lambda (y) (assert-uncorrelated (car xs) y))
                               (cdr xs)))
                   xs))
  (assert-equal '(2 0) (map length (list (morph-key-split key)
                                         (morph-key-split key 0)))))

(test "a long chain of splits never repeats a key"
  (let ((keys (unfold (lambda (step) (= (car step) 300))
                      (lambda (step) (morph->list (cdr step)))
                      (lambda (step)
                        (cons (1+ (car step))
                              (car (morph-key-split (cdr step)))))
                      (cons 0 key))))
    (assert-equal 300 (length (delete-duplicates keys)))))

;;; The global stream

(define (next-number) (morph->scalar (morph-uniform '())))

(define (numbers-after seed count)
  (morph-seed! seed)
  (map-in-order (lambda (_) (next-number)) (iota count)))

(test "the global stream repeats for a seed, and only for it"
  (assert-equal (numbers-after 1 5) (numbers-after 1 5))
  (assert-equal 10 (length (lset-union = (numbers-after 1 5)
                                       (numbers-after 2 5)))))

(test "a draw keeps its values, whenever it is realized"
  (let ((x (morph-normal 9)))
    (assert-equal 0.0 (morph->scalar (morph-sum (morph-abs (morph- x x)))))
    (assert-equal (morph->list (morph+ x 0)) (morph->list x))))

(test "threads share the global stream without loss or repeat"
  (let ((expected (sort (numbers-after 3 400) <)))
    (morph-seed! 3)
    (assert-equal expected
                  (sort (n-par-map 4 (lambda (_) (next-number)) (iota 400))
                        <))))

(test "unseeded, each process draws other numbers"
  (define program '(display (morph->scalar (morph-uniform '()))))
  (assert-false (equal? (output-of program) (output-of program))))

;;; Distributions

(test "uniform numbers are even, alone and in pairs"
  (for-each
   (lambda (dtype)
     (let* ((x (morph-uniform (list many 2) #:key key #:dtype dtype))
            (cells (morph-floor (morph* x 32))))
       (assert-even-bins 1024 (morph-flatten (morph-floor (morph* x 1024))))
       (assert-even-bins 1024 (morph+ (morph* 32 (morph-index cells #t 0))
                                      (morph-index cells #t 1)))))
   '(f32 f64)))

(test "uniform numbers stay below the high bound in every dtype"
  (for-each
   (lambda (dtype step)
     (let ((x (morph-uniform 50000 #:key key #:dtype dtype))
           (narrow (morph-uniform 50000 #:key key #:dtype dtype
                                  #:low 1 #:high (+ 1 (* 2 step)))))
       (assert-equal dtype (morph-dtype x))
       (assert-true (morph-all? (morph-and (morph>= x 0) (morph< x 1))))
       (assert-equal (list 1.0 (+ 1.0 step))
                     (map morph->scalar
                          (list (morph-min narrow) (morph-max narrow))))
       (assert-share 1/2 (morph= narrow 1))))
   floats (map (lambda (bits) (expt 2 (- bits))) '(10 7 23 52))))

(test "bounds may be arrays"
  (let ((x (morph-uniform '(20000 2) #:key key #:low '(0 10) #:high 12))
        (k (morph-randint '(20000 2) '(0 -5) '(1 5) #:key key)))
    (assert-mean 6 12 (morph-index x #t 0))
    (assert-mean 11 1/3 (morph-index x #t 1))
    (assert-equal '((0 -5) (0 4))
                  (map morph->list
                       (list (morph-min k #:axis 0) (morph-max k #:axis 0))))))

(test "normal numbers have the normal distribution, tails included"
  (for-each
   (lambda (dtype)
     (let* ((x (realize (morph-normal (* 5 many) #:key key #:dtype dtype)))
            (wide (morph-cast x 'f64))
            (quantiles (morph* 1/2 (morph-erfc (morph/ wide (- (sqrt 2)))))))
       (assert-mean 0 1 x)
       (assert-mean 1 2 (morph-square x))
       (assert-mean 3 96 (morph-pow x 4))
       (assert-share 6.334e-5 (morph> (morph-abs x) 4))
       (assert-even-bins 1000 (morph-floor (morph* quantiles 1000)))
       ;; Numbers 16 apart share a radius.
       (for-each (lambda (lag)
                   (let ((rows (morph-reshape x (list -1 2 lag))))
                     (assert-uncorrelated (morph-index rows #t 0)
                                          (morph-index rows #t 1))))
                 '(1 16))))
   '(f32 f64)))

(test "normal numbers are Box and Muller's, to rounding"
  (let* ((u (morph-uniform '(1000 2 16) #:key key))
         (x (morph-normal '(1000 2 16) #:key key))
         (angles (morph* (morph- (morph-index u #t 1) 1/2) (asin 1))))
    (assert-true (morph-close? (morph-max (morph-abs x) #:axis 1)
                               (morph* (morph-sqrt
                                        (morph* -2 (morph-log
                                                    (morph-index u #t 0))))
                                       (morph-cos angles))
                               #:rtol 1e-11 #:atol 0))))

(test "random integers are even, and exclude the high bound"
  (assert-even-bins 101 (morph+ 50 (morph-randint many -50 51 #:key key)))
  (assert-equal '(7 7) (morph->list (morph-randint 2 7 8 #:key key)))
  (assert-share 1/2 (morph< (morph-randint many (- (expt 2 63)) (expt 2 63)
                                           #:key key)
                            0)))

(test "random integers are unbiased in a range near 2^64"
  ;; Without rejection, a remainder would favour the first third of this range
  ;; and a product every third value.
  (let ((x (morph-randint many (- (expt 2 63)) (expt 2 62) #:key key)))
    (assert-share 1/3 (morph< x (- (expt 2 62))))
    (for-each (lambda (r) (assert-share 1/3 (morph= (morph-modulo x 3) r)))
              '(0 1 2))))

(test "Bernoulli draws have their probability"
  (let ((x (morph-bernoulli (list many 3) '(0 0.25 1) #:key key)))
    (assert-equal 'bool (morph-dtype x))
    (for-each (lambda (column p) (assert-share p (morph-index x #t column)))
              '(0 1 2) '(0 0.25 1)))
  (assert-share 0.001 (morph-bernoulli many 0.001 #:key key)))

(test "every permutation is equally likely"
  (assert-true (morph-equal? (morph-iota 5000)
                             (morph-sort (morph-permutation 5000 #:key key))))
  (let ((orders (map (lambda (seed)
                       (morph->list (morph-permutation 3
                                                       #:key (morph-key seed))))
                     (iota 1200))))
    (for-each (lambda (order)
                (assert-share 1/6
                              (morph (map (lambda (each) (equal? each order))
                                              orders))))
              (delete-duplicates orders))))

(test "shuffling an array keeps its rows whole"
  (let ((x (morph-reshape (morph-iota 20) '(10 2))))
    (assert-equal (map (lambda (i) (list (* 2 i) (1+ (* 2 i))))
                       (morph->list (morph-permutation 10 #:key key)))
                  (morph->list (morph-permutation x #:key key)))))

(test "choices follow the softmax of the logits"
  (define (choices logits)
    (morph-categorical (morph-broadcast-to logits (list 50000 (length logits)))
                       #:key key))
  (let ((x (choices (list (log 2) -inf.0 (log 7) 0))))
    (for-each (lambda (i p) (assert-share p (morph= x i)))
              '(0 1 2 3) '(0.2 0 0.7 0.1)))
  (assert-share 1/2 (choices '(1e30 1e30)))
  (assert-equal '(1 0) (morph->list (morph-categorical '((-inf.0 0) (0 -inf.0))
                                                       #:axis 0))))

(test "empty shapes draw nothing"
  (assert-equal (make-list 6 '()) (map morph->list (draw-each 0 key)))
  (assert-equal '() (morph->list (morph-permutation 0))))

(test "bad arguments are errors"
  (assert-error 'value 'morph-key (morph-key 1.5) "exact integer")
  (assert-error 'value 'morph-seed! (morph-seed! (expt 2 64)) "64 bits")
  (assert-error 'value 'morph-normal (morph-normal 3 #:key 42) "morph-key")
  (assert-error 'value 'morph-key-split (morph-key-split (morph '(1 2))) "u32")
  (assert-error 'memory 'morph-key-split (morph-key-split key (expt 10 12)))
  (assert-error 'dtype 'morph-normal (morph-normal 3 #:dtype 's32) "f32")
  (assert-error 'shape 'morph-normal (morph-normal '(-1)))
  (assert-error 'shape 'morph-uniform (morph-uniform 3 #:low '(0 0))
                "broadcast")
  (for-each (lambda (low high dtype)
              (assert-error 'value 'morph-uniform
                            (realize (morph-uniform 2 #:low low #:high high
                                                    #:dtype dtype))
                            "below"))
            '(1 0 +nan.0 -1e308 1 0 (0 2)) '(1 +inf.0 1 1e308 1.0001 1e6 1)
            '(f64 f64 f64 f64 f16 f16 f32))
  (assert-error 'value 'morph-randint (morph-randint 3 5 5) "below")
  (assert-error 'value 'morph-randint (realize (morph-randint 2 '(0 5) 5)))
  (assert-error 'dtype 'morph-randint (morph-randint 3 0 2.5) "integer")
  (assert-error 'value 'morph-bernoulli (morph-bernoulli 3 1.5) "from 0 to 1")
  (assert-error 'value 'morph-bernoulli (realize (morph-bernoulli 1 '(+nan.0))))
  (assert-error 'value 'morph-permutation (morph-permutation -1))
  (assert-error 'shape 'morph-categorical (morph-categorical '()) "nothing")
  (for-each (lambda (logits)
              (assert-error 'value 'morph-categorical
                            (realize (morph-categorical logits)) "finite"))
            '((0 +nan.0) (-inf.0 -inf.0) (0 +inf.0))))

(test "one bound of random integers need not fit the other's dtype"
  (assert-true (morph-all? (morph>= (morph-randint 50 #u8(200) 300) 200)))
  (assert-true (morph-all? (morph>= (morph-randint 50 #s8(1) (expt 2 63)) 1))))
