;;; Scans and differences, against a plain loop.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (srfi srfi-4)
             (support harness)
             (support ordering)
             (support variants))

(define modes '((#f #f) (#f #t) (#t #f) (#t #t)))

(define (drawn shape dtype draw)
  (realize (morph-from-list (random-elements (apply * shape) 1 draw)
                            shape dtype)))

(define (small-integer state) (- (random 9 state) 4))

(define* (check-scan op combine x axis start
                     #:key carry (modes modes) (rtol 0) (atol 0))
  "Check the scan of X in MODES, each (reverse? exclusive?).  START is the
total of nothing."
  (let* ((rows (rows-along x axis))
         (starts (if carry
                     (morph->list (morph-flatten carry))
                     (map (const start) rows))))
    (for-each
     (lambda (mode)
       (let ((label (list op (morph-dtype x) (morph-shape x) mode))
             (expected (map (lambda (row start)
                              (apply running-totals combine start row mode))
                            rows starts))
             (actual (rows-along (morph-scan op x #:axis axis #:carry carry
                                             #:reverse? (first mode)
                                             #:exclusive? (second mode))
                                 axis)))
         (assert-close (cons label expected) (cons label actual)
                       #:rtol rtol #:atol atol)))
     modes)))

(define (log-add-exp a b)
  (let ((peak (max a b)))
    (if (inf? peak)
        peak
        (+ peak (log (+ (exp (- a peak)) (exp (- b peak))))))))

(test "sums are right in every way of cutting an array into tiles"
  (for-each
   (lambda (shape)
     (let ((x (drawn shape 'f32 small-integer)))
       (check-scan 'sum + x 1 0 #:modes '((#f #f) (#t #t)))
       (check-scan 'sum + x 1 0 #:modes '((#f #t) (#t #f))
                   #:carry (drawn (list (first shape) (third shape)) 'f32
                                  small-integer))))
   '((1 1 1) (1 37 1) (5 1 3) (5000 4 1) (3 9 11)
     (1 33001 1) (2 5500 3) (1 17 1030) (2 33 1025))))

(test "sums are right where rows and columns end within a vector"
  (for-each
   (lambda (dtype)
     (for-each (lambda (shape)
                 (check-scan 'sum + (drawn shape dtype small-integer) 1 0))
               '((37 2 1) (37 3 1) (37 4 1) (3 5 1) (3 13 1) (3 16 1) (2 67 1)
                 (2 19 2) (2 19 7) (2 19 13))))
   '(f32 f64 s64))
  (check-scan 'sum + (drawn '(1 17003 1) 'f64 small-integer) 1 0))

(test "a running sum never falls at a term that is not negative"
  (let ((sums (morph->list
               (morph-cumsum
                (drawn '(1001) 'f64
                       (lambda (state)
                         (* (random 2 state) (expt 0.1 (random 18 state)))))))))
    (assert-true (every <= sums (cdr sums)))))

(test "a running sum of negative zeros stays negative"
  (assert-equal (make-list 19 -0.0)
                (morph->list (morph-cumsum (make-list 19 -0.0)))))

(test "sums and products are right in each dtype that holds them"
  (for-each
   (lambda (dtype)
     (for-each
      (lambda (axis)
        (let ((draw (lambda (state)
                      (if (memq dtype '(c32 c64))
                          (make-rectangular (random 2 state) 1)
                          (1+ (random 2 state))))))
          (check-scan 'sum + (drawn '(7 9) dtype draw) axis 0)
          (check-scan 'prod * (drawn '(7 9) dtype draw) axis 1)))
      '(0 1)))
   (delete 'bool every-dtype)))

(test "running maxima and minima are right in every dtype, and keep NaN"
  (define (has-nan? z)
    (and (number? z) (or (nan? (real-part z)) (nan? (imag-part z)))))
  (define (keeper later-wins?)
    (lambda (a b)
      (cond ((eq? a 'nothing) b)
            ((has-nan? a) a)
            ((or (has-nan? b) (later-wins? a b)) b)
            (else a))))
  (for-each
   (lambda (dtype)
     (let ((x (random-array '(6 19) dtype 2)))
       (for-each (lambda (axis)
                   (check-scan 'max (keeper below?) x axis 'nothing
                               #:modes '((#f #f) (#t #f)))
                   (check-scan 'min (keeper (lambda (a b) (below? b a)))
                               x axis 'nothing #:modes '((#f #f) (#t #f))))
                 '(0 1))))
   every-dtype)
  (check-scan 'max max (drawn '(40000) 's32 (lambda (s) (random 1000000 s)))
              0 (- (expt 2 31))))

(test "an exclusive scan starts from the total of nothing"
  (define (start op x) (morph-ref (morph-scan op x #:exclusive? #t) 0))
  (assert-equal '(-128 255 #f #t -inf.0 +inf.0 -inf.0 0.0)
                (list (start 'max (s8vector 1)) (start 'min (u8vector 1))
                      (start 'max '(#t)) (start 'min '(#f))
                      (start 'max (morph '(1) #:dtype 'f16)) (start 'min '(1.0))
                      (start 'logsumexp '(1.0)) (start 'sum '(-0.0)))))

(test "logsumexp neither overflows nor loses infinities and NaN"
  (for-each
   (lambda (shape)
     (let ((x (drawn shape 'f64 (lambda (s) (+ 1000 (* 3 (random:normal s)))))))
       (check-scan 'logsumexp log-add-exp x 1 -inf.0 #:rtol 1e-13)
       (check-scan 'logsumexp log-add-exp (morph-cast x 'f32) 1 -inf.0
                   #:modes '((#t #t)) #:rtol 1e-7
                   #:carry (morph-full (list (first shape) (third shape)) 1001
                                       #:dtype 'f32))))
   '((3 5 1) (2 4 9) (1 17000 1)))
  (assert-close '(-inf.0 -inf.0 2.0 +inf.0 +inf.0 +inf.0 +nan.0 +nan.0)
                (morph->list
                 (morph-scan 'logsumexp
                             '(-inf.0 -inf.0 2 +inf.0 +inf.0 1 +nan.0 1)))))

(test "results have NumPy's dtypes"
  (define (dtypes op)
    (map (lambda (dtype)
           (morph-dtype (morph-scan op (morph-ones '(2) #:dtype dtype))))
         '(bool s8 u16 f16 f32)))
  (assert-equal '(s64 s64 u64 f16 f32) (dtypes 'sum))
  (assert-equal '(s64 s64 u64 f16 f32) (dtypes 'prod))
  (assert-equal '(bool s8 u16 f16 f32) (dtypes 'min))
  (assert-equal '(f64 f64 f64 f16 f32) (dtypes 'logsumexp))
  (assert-equal '(1 1 2) (morph->list (morph-cumsum '(#t #f #t))))
  (assert-equal (list (expt 2 62) (- (expt 2 63)))
                (morph->list (morph-cumsum (list (expt 2 62) (expt 2 62))))))

(test "the f32 running sum of 20,000,000 ones ends at 20,000,000"
  (assert-equal 2e7 (morph-ref (morph-cumsum (morph-ones '(20000000)
                                                         #:dtype 'f32))
                               -1)))

(test "f16 sums go on past 2048, where adding 1 in f16 would stall"
  (assert-equal 4096.0 (morph-ref (morph-cumsum (morph-ones '(4096)
                                                            #:dtype 'f16))
                                  -1)))

(test "a product that reached zero stays there, however large the rest"
  (assert-equal 0.0 (morph-ref (morph-cumprod (morph-iota 50000 #:dtype 'f64))
                               -1)))

(test "no bit depends on the number of threads"
  (for-each
   (lambda (shape)
     (for-each
      (lambda (op)
        (let* ((x (morph-reshape
                   (morph+ 1 (morph/ (morph-sin (morph-iota (apply * shape)))
                                     100))
                   shape))
               (on (lambda (threads)
                     (parameterize ((morph-threads threads))
                       (realize (morph-scan op x #:axis 0))))))
          (assert-true (morph-equal? (on 1) (on 2)))
          (assert-true (morph-equal? (on 1) (on 5)))))
      '(sum prod logsumexp)))
   '((200000) (100 2100))))

(test "a carry continues an earlier chunk, broadcasts and promotes"
  (let ((first-half (morph-cumsum '((1 2) (3 4)))))
    (assert-equal '((8 14) (14 22))
                  (morph->list
                   (morph-cumsum '((5 6) (7 8))
                                 #:carry (morph-index first-half #t -1))))
    (assert-equal '((8 14) (14 22))
                  (morph->list
                   (morph-cumsum '((5 6) (7 8))
                                 #:carry (morph-slice first-half
                                                      '(0 1) '(2 2))))))
  (assert-equal '((1.5 3.5) (3.5 7.5))
                (morph->list (morph-cumsum '((1 2) (3 4)) #:carry 0.5)))
  (assert-equal 'f32 (morph-dtype (morph-cumsum (f32vector 1) #:carry 0.5))))

(test "strided, pending and empty operands scan as their copies would"
  (let ((x (drawn '(40 1100) 's32 small-integer)))
    (check-scan 'sum + (morph-reverse (morph-transpose x)) 1 0
                #:modes '((#f #f)))
    (for-each (lambda (axis)
                (assert-true
                 (morph-equal?
                  (morph* 3 (morph-cumsum x #:axis axis #:reverse? #t))
                  (morph-cumsum (morph* 3 x) #:axis axis #:reverse? #t))))
              '(0 1)))
  (assert-equal '(() ()) (morph->list (morph-cumsum (morph-zeros '(2 0))))))

(test "a map before a scan is fused into it"
  (assert-equal 1 (assq-ref (morph-plan-stats
                             (morph-cumsum (morph-square (f32vector 1 2 3))))
                            'kernels)))

(test "differences are NumPy's"
  (define (diff . arguments) (morph->list (apply morph-diff arguments)))
  (assert-equal '(1 2 3 -7) (diff '(1 2 4 7 0)))
  (assert-equal '(1 1 -10) (diff '(1 2 4 7 0) #:n 2))
  (assert-equal '(1 2) (diff '(1 2) #:n 0))
  (assert-equal '() (diff '(1 2) #:n (expt 10 30)))
  (assert-equal '((-1 2)) (diff '((1 3) (0 5)) #:axis 0))
  (assert-equal '(255) (diff (u8vector 1 0)))
  (assert-equal '(#t #f) (diff '(#t #f #f))))

(test "bad operations, axes and carries are errors of the user's call"
  (assert-error 'value 'morph-scan (morph-scan + '(1 2)) "logsumexp")
  (assert-error 'dtype 'morph-scan (morph-scan 'logsumexp '(1+2i)) "c64")
  (assert-error 'shape 'morph-cumsum (morph-cumsum 3) "rank 0")
  (assert-error 'shape 'morph-cumprod (morph-cumprod '(1) #:axis 2) "axis 2")
  (assert-error 'shape 'morph-cumsum
                (morph-cumsum '((1 2) (3 4)) #:carry '(1 2 3)) "(3)")
  (assert-error 'dtype 'morph-scan (morph-scan 'max (u8vector 1) #:carry -1))
  (assert-error 'value 'morph-diff (morph-diff '(1 2) #:n -1) "-1"))

(test "a failure in a fused map ends the scan, and names its own call"
  (assert-error 'value 'morph-floor-quotient
                (realize (morph-cumsum
                          (morph-floor-quotient
                           1 (morph- (morph-iota 200000) 70000))))))

(test-on-other-variants "tests/ops/scans.scm")
