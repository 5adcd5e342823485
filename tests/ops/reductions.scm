;;; Reductions: values, dtypes, axes, accuracy and errors.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (morph)
             (ice-9 match)
             (ice-9 textual-ports)
             (srfi srfi-1))

(define m (morph '((1 2 3) (4 5 6))))
(define nan +nan.0)

(define (value reduction . arguments)
  (morph->list (apply reduction arguments)))

;;; Against plain references

(define (sum row) (apply + row))
(define (mean row) (/ (sum row) (length row)))
(define (variance row)
  (let ((centre (mean row)))
    (mean (map (lambda (x) (expt (- x centre) 2)) row))))
(define (position extreme row)
  (let ((best (apply extreme row)))
    (list-index (lambda (x) (= x best)) row)))

(define references
  `((,morph-sum . ,sum)
    (,morph-mean . ,mean)
    (,morph-var . ,variance)
    (,morph-std . ,(compose sqrt variance))
    (,morph-max . ,(lambda (row) (apply max row)))
    (,morph-min . ,(lambda (row) (apply min row)))
    (,morph-argmax . ,(lambda (row) (position max row)))
    (,morph-argmin . ,(lambda (row) (position min row)))
    (,morph-any . ,(lambda (row) (any positive? row)))
    (,morph-all . ,(lambda (row) (every positive? row)))
    (,morph-count-nonzero . ,(lambda (row) (count positive? row)))
    (,morph-logsumexp . ,(lambda (row) (log (sum (map exp row)))))))

(define state (seed->random-state 1))

(define (random-rows rows columns)
  (list-tabulate
   rows (lambda (_) (list-tabulate columns (lambda (_) (random 40 state))))))

(test "each reduction matches its definition along rows, columns and both"
  (for-each
   (match-lambda
     ((height width)
      (let* ((rows (random-rows height width))
             (columns (apply map list rows))
             (xs (map (lambda (dtype) (morph rows #:dtype dtype))
                      '(u8 s32 f32 f64))))
        (for-each
         (match-lambda
           ((reduction . reference)
            (let ((expected (list (map reference rows) (map reference columns)
                                  (reference (concatenate rows)))))
              (for-each
               (lambda (x)
                 (assert-close expected
                               (map (lambda (axis)
                                      (value reduction x #:axis axis))
                                    '(1 0 #f))
                               #:rtol (if (eq? (morph-dtype x) 'f32)
                                          5e-7
                                          2e-15)))
               xs))))
         references))))
   '((1 1) (2 3) (70 13) (37 101) (2 4500))))

(test "separate axes reduce together, in any order"
  (let ((x (morph-reshape (morph-iota 24) '(2 3 4))))
    (assert-equal '(60 92 124) (value morph-sum x #:axis '(2 0)))
    (assert-equal '(((60) (92) (124)))
                  (value morph-sum x #:axis #(0 -1) #:keepdims? #t))
    (assert-equal '(7 7 7) (value morph-argmax x #:axis '(2 0)))))

(test "positions follow the view, not the storage"
  (let ((x (morph '((1 9 2) (9 0 0)))))
    (assert-equal 1 (value morph-argmax (morph-transpose x)))
    (assert-equal 3 (value morph-argmin (morph-transpose x)))
    (assert-equal '(0 2) (value morph-argmin (morph-reverse x) #:axis 1))))

;;; Dtypes

(test "result dtypes are NumPy's"
  (for-each
   (match-lambda
     ((reductions . expected)
      (for-each
       (lambda (reduction)
         (assert-equal expected
                       (map (lambda (dtype)
                              (morph-dtype
                               (realize (reduction (morph-cast m dtype)))))
                            '(bool s8 u16 f16 bf16 f32 c32))))
       reductions)))
   `(((,morph-sum ,morph-prod ,morph-nansum) s64 s64 u64 f16 bf16 f32 c32)
     ((,morph-mean ,morph-nanmean ,morph-logsumexp)
      f64 f64 f64 f16 bf16 f32 c32)
     ((,morph-var ,morph-std) f64 f64 f64 f16 bf16 f32 f32)
     ((,morph-max ,morph-min) bool s8 u16 f16 bf16 f32 c32)
     ((,morph-any ,morph-all) ,@(make-list 7 'bool))
     ((,morph-argmax ,morph-argmin ,morph-count-nonzero)
      ,@(make-list 7 's64)))))

(test "small integers are widened before they are added, and s64 wraps"
  (assert-equal 510 (value morph-sum #u8(255 255)))
  (assert-equal 16384 (value morph-prod #s8(-128 -128)))
  (assert-equal (- (expt 2 63)) (value morph-sum (list (1- (expt 2 63)) 1)))
  (assert-close (expt 2 62) (value morph-mean (make-list 4 (expt 2 62)))))

(test "f16 is accumulated in f32 and rounded once"
  (assert-equal 4096.0 (value morph-sum (morph-ones '(4096) #:dtype 'f16)))
  (assert-equal 60000.0 (value morph-mean (morph-full '(9) 6e4 #:dtype 'f16)))
  (assert-equal 1000.0 (value morph-std (morph '(-1000 1000) #:dtype 'f16))))

(test "complex numbers reduce, and are ordered by real part first"
  (let ((z '(1+2i 3-1i 3+1i 1-4i)))
    (assert-close 8-2i (value morph-sum z))
    (assert-close 90-20i (value morph-prod z))
    (assert-close 6.25 (value morph-var z))
    (assert-close 3+1i (value morph-max z))
    (assert-equal 3 (value morph-argmin z))
    (assert-close (log (sum (map exp z))) (value morph-logsumexp z))))

(test "booleans have extremes and positions"
  (assert-equal '(#t #f 1 0)
                (map (lambda (reduction) (value reduction '(#f #t #t)))
                     (list morph-max morph-min morph-argmax morph-argmin))))

;;; Accuracy

(test "the mean of twenty million f32 ones down a column is one"
  (assert-equal '(1.0 1.0)
                (value morph-mean
                       (make-morphism (make-f32vector 40000000 1.0)
                                      '(20000000 2) 'f32)
                       #:axis 0)))

(test "long sums of a tenth stay within a few ulp along either axis"
  (for-each
   (match-lambda
     ((dtype rtol)
      (let* ((x (realize (morph-full '(100000 33) 0.1 #:dtype dtype)))
             (tenth (inexact->exact (morph-ref x 0 0))))
        (assert-close (make-list 33 (* 100000 tenth))
                      (value morph-sum x #:axis 0) #:rtol rtol)
        (assert-close (* 3300000 tenth) (value morph-sum x) #:rtol rtol))))
   '((f32 2e-7) (f64 4e-16))))

(test "a large mean does not cancel the variance"
  (assert-equal 1.25 (value morph-var #f32(40000 40001 40002 40003)))
  (let ((x (morph+ 1e15 (morph-iota 100001 #:dtype 'f64))))
    (assert-close (/ (1- (expt 100001 2)) 12) (value morph-var x)
                  #:rtol 1e-14)))

(define (nist-univariate name)
  "Return a data set's certified mean and standard deviation, and its values."
  (let ((lines (string-split (call-with-input-file
                                 (shared-data (string-append "nist/" name))
                               get-string-all)
                             #\newline)))
    (define (numbers line)
      (filter-map string->number (string-tokenize line)))
    (values (last (numbers (list-ref lines 40)))
            (last (numbers (list-ref lines 41)))
            (map exact->inexact (append-map numbers (drop lines 60))))))

;; Reading the decimals as f64 moves the deviation from the certified one, by
;; 5.6e-9 of it in NumAcc4; exact arithmetic on those f64 leaves no such slack.
(for-each
 (match-lambda
   ((name rtol)
    (test (string-append "NIST's " name " has its certified moments")
      (call-with-values (lambda () (nist-univariate name))
        (lambda (certified-mean certified-deviation data)
          (assert-close certified-mean (value morph-mean data) #:rtol 1e-15)
          (assert-close certified-deviation (value morph-std data #:ddof 1)
                        #:rtol rtol)
          (assert-close (variance (map inexact->exact data))
                        (value morph-var data) #:rtol 1e-14))))))
 '(("NumAcc1.dat" 1e-15) ("NumAcc2.dat" 1e-14) ("NumAcc4.dat" 6e-9)
   ("Michelso.dat" 1e-13)))

(test "a product leaves the range only if its value does"
  (assert-equal 0.0 (value morph-prod (morph-iota 100000 #:dtype 'f64)))
  (assert-equal +inf.0 (value morph-prod (morph-range 1.0 200.0)))
  (assert-equal 0.0 (value morph-prod (morph-full '(2000) 0.5)))
  (assert-equal 5e-324 (value morph-prod (morph-full '(1074) 0.5)))
  (assert-equal 0.125 (value morph-prod (list 5e-324 (expt 2. 71)
                                              (expt 2. 1000))))
  (assert-equal 1.0 (value morph-prod
                           (morph-broadcast-to
                            (list (expt 2. 900) (expt 2. -900)) '(500 2)))))

(test "a complex product leaves the range only if its value does"
  (for-each
   (lambda (dtype big count)
     (let ((x (morph-repeat (morph (list (* big +i) (/ +i big)) #:dtype dtype)
                            count)))
       (for-each (lambda (x)
                   (assert-true (= 1 (value morph-prod x)))
                   (assert-close (make-list 3 1.0+0.0i)
                                 (morph->list
                                  (morph-prod (realize (morph-stack (list x x x)
                                                                    #:axis 1))
                                              #:axis 0))))
                 (list x (morph-index x (slice #f #f -1))))))
   '(c64 c64 c32) (map (lambda (n) (expt 2. n)) '(700 530 100)) '(2 100000 20)))

(test "no bit of a sum or variance depends on the number of threads"
  (let ((x (realize (morph-sin (morph-reshape (morph-iota 600000 #:dtype 'f32)
                                              '(2000 300))))))
    (define (results threads)
      (parameterize ((morph-threads threads))
        (map (lambda (axis)
               (list (value morph-sum x #:axis axis)
                     (value morph-var x #:axis axis)))
             '(0 1 #f))))
    (assert-equal (results 1) (results 2))))

;;; Special values

(test "the first NaN is both extremes"
  (let ((x (list 3 nan 1 nan 5)))
    (assert-close (list nan nan 1 1)
                  (map (lambda (reduction) (value reduction x))
                       (list morph-max morph-min morph-argmax morph-argmin)))))

(test "the first of equals wins, and a late NaN, across a long row"
  (let ((data (make-f32vector 300000 1.0)))
    (for-each (lambda (i) (f32vector-set! data i 0.0)) '(170001 170002 299999))
    (assert-equal '(0 170001)
                  (list (value morph-argmax data) (value morph-argmin data)))
    (f32vector-set! data 250000 nan)
    (assert-equal 250000 (value morph-argmin data))))

(test "sums keep infinities, and a sum of negative zeros is positive"
  (assert-equal +inf.0 (value morph-sum (cons +inf.0 (iota 100))))
  (assert-close nan (value morph-sum '(+inf.0 1 -inf.0)))
  (assert-equal +inf.0 (value morph-sum '(1e308 1e308)))
  (assert-equal 0.0 (value morph-sum '(-0.0 -0.0))))

(test "a variance is NaN with an infinite element, and infinite on overflow"
  (for-each (lambda (tail)
              (assert-close nan (value morph-var (cons* 1 +inf.0 tail)))
              (assert-equal +inf.0 (value morph-var (cons* 1e200 -1e200 tail))))
            (list '() (iota 100))))

(test "nansum and nanmean leave NaN out"
  (let ((x `((1 ,nan 4) (,nan ,nan ,nan) (+inf.0 ,nan 0))))
    (assert-close '(5 0 +inf.0) (value morph-nansum x #:axis 1))
    (assert-close `(2.5 ,nan +inf.0) (value morph-nanmean x #:axis 1))))

(test "NaN is true"
  (assert-equal '(#t #t 1)
                (map (lambda (reduction) (value reduction (list nan)))
                     (list morph-any morph-all morph-count-nonzero))))

(test "logsumexp neither overflows nor makes NaN of infinities"
  (assert-close (list (+ 1000 (log 2)) (- (log 2) 1000) -inf.0 +inf.0 3 nan)
                (value morph-logsumexp
                       `((1000 1000) (-1000 -1000) (-inf.0 -inf.0) (+inf.0 1)
                         (-inf.0 3) (1 ,nan))
                       #:axis 1)))

;;; Axes

(test "an empty axis gives the identity, or NaN for a mean"
  (for-each (lambda (reduction expected)
              (assert-close (list expected expected)
                            (value reduction (morph-zeros '(2 0)) #:axis 1)))
            (list morph-sum morph-prod morph-any morph-all morph-count-nonzero
                  morph-logsumexp morph-mean morph-nanmean morph-var)
            (list 0 1 #f #t 0 -inf.0 nan nan nan)))

(test "an empty axis has no extreme, but an empty result is fine"
  (let ((x (morph-zeros '(2 0))))
    (assert-error 'shape 'morph-max (morph-max x) "axis 1 of (2 0) is empty")
    (assert-error 'shape 'morph-argmin (morph-argmin x #:axis 1) "empty")
    (assert-equal '() (value morph-max x #:axis 0))))

(test "the empty list of axes reduces nothing"
  (assert-equal (morph->list m) (value morph-sum m #:axis '()))
  (assert-equal (morph->list m) (value morph-max m #:axis '()))
  (assert-equal '((0 0 0) (0 0 0)) (value morph-argmax m #:axis '()))
  (assert-close (list 0 nan) (value morph-var '(3 +inf.0) #:axis '())))

(test "a number reduces as one element"
  (assert-close '(7 7 7 7 0 0 #t)
                (map (lambda (reduction) (value reduction 7))
                     (list morph-sum morph-mean morph-min morph-logsumexp
                           morph-argmax morph-std morph-all))))

(test "morph-reduce takes its axes by position or by keyword"
  (assert-equal 21 (value morph-reduce 'sum m))
  (assert-equal 720 (value morph-reduce 'prod m '()))
  (assert-equal '((2.0) (5.0)) (value morph-reduce 'mean m '(1) #t))
  (assert-equal '(4 5 6) (value morph-reduce 'max m 0))
  (assert-equal '((1 2 3))
                (value morph-reduce 'min m #:axis 0 #:keepdims? #t))
  (assert-equal (morph->list m) (value morph-reduce 'sum m #:axis '()))
  (assert-equal '(#t #f) (map (lambda (op) (value morph-reduce op '(0 2)))
                              '(any all))))

(test "ddof lowers the divisor, to zero at the least"
  (assert-close (list 2/3 1 4/3 +inf.0 +inf.0)
                (map (lambda (ddof) (value morph-var '(1 2 3) #:ddof ddof))
                     '(0 1 1.5 3 4))))

(test "bad arguments are errors that name the call"
  (assert-error 'shape 'morph-sum (morph-sum m #:axis 5) "no axis 5")
  (assert-error 'shape 'morph-mean (morph-mean m #:axis '(0 0)) "repeated")
  (assert-error 'shape 'morph-std (morph-std m #:axis '(1 -1)) "repeated")
  (assert-error 'shape 'morph-any (morph-any m #:axis 0.5) "integer")
  (assert-error 'shape 'morph-reduce (morph-reduce 'sum m '(2)) "no axis 2")
  (assert-error 'value 'morph-reduce (morph-reduce + m) "not a reduction")
  (assert-error 'value 'morph-reduce (morph-reduce 'sum m 0 #:axis 1) "twice")
  (assert-error 'value 'morph-moments (morph-moments m #:ddof 'one) "ddof"))

;;; Fusion

(test "the moments of an expression take one pass"
  (for-each
   (match-lambda
     ((data expected)
      (call-with-values (lambda () (morph-moments (morph* 2 data) #:axis 1))
        (lambda moments
          (assert-equal 1 (assq-ref (morph-plan-stats moments) 'kernels))
          (assert-close expected (map morph->list (realize moments)))))))
   `((,m ((4 10) (8/3 8/3)))
     (((1+i 3-i)) ((4) (8))))))

(test "moments keeps the reduced axes of both results on request"
  (define-values (mean variance)
    (morph-moments '((1 3) (2 6)) #:axis 1 #:keepdims? #t))
  (assert-equal '((2.0) (4.0)) (morph->list mean))
  (assert-equal '((1.0) (4.0)) (morph->list variance)))
