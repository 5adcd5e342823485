;;; What the planner fuses, what it stores, and how much scratch it needs.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness) (srfi srfi-1) (system foreign))

(define (numbers . shape)
  (realize (morph-reshape (morph-iota (apply * shape) #:dtype 'f64) shape)))

(define (kernels tree) (assq-ref (morph-plan-stats tree) 'kernels))
(define (scratch tree) (assq-ref (morph-plan-stats tree) 'scratch-bytes))

(define (explanation tree)
  (call-with-output-string (lambda (port) (morph-explain tree port))))

(define (occurrences word text)
  (count (lambda (each) (string=? each word)) (string-tokenize text)))

(define (softmax x axis)
  (let ((e (morph-exp (morph- x (morph-max x #:axis axis #:keepdims? #t)))))
    (morph/ e (morph-sum e #:axis axis #:keepdims? #t))))

(test "a concrete array needs no kernel"
  (assert-equal '((kernels . 0) (scratch-bytes . 0))
                (morph-plan-stats (morph-transpose (numbers 2 3)))))

(test "a chain of maps and views is one kernel, with no scratch"
  (let* ((x (morph-reverse (morph-transpose (morph* 2 (numbers 2 3))) '(0)))
         (y (morph+ 1 (morph-slice (morph-negate x) '(1 0) '(3 2)))))
    (assert-equal '((kernels . 1) (scratch-bytes . 0)) (morph-plan-stats y))
    (assert-equal '((-1. -7.) (1. -5.)) (morph->list y))))

(test "a reshape of a pending transpose is fused"
  (let ((y (morph+ (morph-flatten (morph-transpose (morph* 2 (numbers 2 3))))
                   (numbers 6))))
    (assert-equal 1 (kernels y))
    (assert-equal '(0. 7. 4. 11. 8. 15.) (morph->list y))))

(test "a slice across the rows of a reshaped map is fused"
  (let ((y (morph-slice (morph-flatten (morph+ 1 (numbers 3 4))) '(3) '(10))))
    (assert-equal 1 (kernels y))
    (assert-equal '(4. 5. 6. 7. 8. 9. 10.) (morph->list y))))

(test "maps under and over a sum are one kernel"
  (let* ((x (numbers 2 3))
         (y (morph-sqrt (morph-sum (morph-square (morph- x 3)) #:axis 0))))
    (assert-equal '((kernels . 1) (scratch-bytes . 0)) (morph-plan-stats y))
    (assert-close (map sqrt '(9. 5. 5.)) (morph->list y))))

(test "a softmax written by hand is one kernel, along any axis"
  (for-each (lambda (shape axis)
              (let ((y (softmax (morph-sin (apply numbers shape)) axis)))
                (assert-equal '((kernels . 1) (scratch-bytes . 0))
                              (morph-plan-stats y))
                (assert-true (morph-close? (morph-sum y #:axis axis) 1))))
            '((7) (5 3) (40 1024) (3 5000) (3000 70) (4 5 6) (3 50000))
            '(0 1 1 1 0 1 1)))

(test "a row too long for the cache is reduced by kernels of its own"
  (let ((y (softmax (realize (morph-zeros '(1000000))) 0)))
    (assert-equal 3 (kernels y))
    (assert-true (morph-close? y 1e-6 #:atol 0))))

(test "a mean and a variance share one pass"
  (call-with-values (lambda () (morph-moments (numbers 1000000)))
    (lambda (mean variance)
      (assert-equal 1 (kernels (list mean variance)))
      (realize (list mean variance))
      (assert-close 499999.5 (morph->scalar mean))
      (assert-close (/ (- 1e12 1) 12) (morph->scalar variance)))))

(test "results that share a costly term come from one kernel"
  (let* ((e (morph-exp (numbers 3)))
         (tree (list (morph+ e 1) (morph* e 2))))
    (assert-equal '((kernels . 1) (scratch-bytes . 0)) (morph-plan-stats tree))
    (assert-equal 1 (occurrences "exp" (explanation tree)))
    (assert-close (map (lambda (x) (* 2 (exp x))) '(0. 1. 2.))
                  (morph->list (cadr (realize tree))))))

(test "a value added to itself ten times over takes ten additions"
  (let ((y (fold (lambda (_ x) (morph+ x x)) (morph '(1. 2.)) (iota 10))))
    (assert-equal 10 (occurrences "add" (explanation y)))
    (assert-equal '(1024. 2048.) (morph->list y))))

(test "a term written twice is computed once"
  (let* ((x (numbers 3))
         (y (morph+ (morph-exp (morph* x 2)) (morph-exp (morph* x 2)))))
    (assert-equal 1 (occurrences "exp" (explanation y)))))

(test "a costly value is stored before it is broadcast, and a cheap one is not"
  (let ((row (numbers 50)) (matrix (numbers 40 50)))
    (assert-equal '((kernels . 2) (scratch-bytes . 448))
                  (morph-plan-stats (morph+ matrix (morph-exp row))))
    (assert-equal 1 (kernels (morph+ matrix (morph* row 2))))))

(test "a reduction over a broadcast never stores it"
  (let* ((x (numbers 3000))
         (y (morph-min (morph-abs (morph- (morph-unsqueeze x 1) x -1/2))
                       #:axis 1)))
    (assert-equal 0 (scratch y))
    (assert-true (morph-all? (morph= y 0.5)))))

(test "padding is applied where it is written"
  (let ((x (morph '(0.))))
    (assert-equal '(1. 1.) (morph->list (morph-exp (morph-pad x '((1 0))))))
    (assert-equal '(0. 1.) (morph->list (morph-pad (morph-exp x) '((1 0)))))))

(test "scratch is reused once a value is dead"
  (let* ((step (lambda (_ x) (morph-sin (morph+ x (morph-reverse x)))))
         (y (fold step (numbers 800) (iota 20))))
    (assert-equal 20 (kernels y))
    (assert-equal (* 2 800 8) (scratch y))))

(test "a run of updates writes into one buffer"
  (let ((y (fold (lambda (i x) (morph-set x (* i 1.) i)) (numbers 1000)
                 (iota 5 995))))
    (assert-equal 0 (scratch y))
    (assert-true (morph-equal? y (numbers 1000)))))

(test "a bias and an activation are a product's epilogue"
  (let ((y (morph-relu (morph+ (morph-matmul (numbers 2 2) (numbers 2 2))
                               (morph '(-3. -3.))))))
    (assert-equal '((kernels . 1) (scratch-bytes . 0)) (morph-plan-stats y))
    (assert-equal '((0. 0.) (3. 8.)) (morph->list y))))

(test "a map is a scan's prologue"
  (let ((y (morph-cumsum (morph-square (numbers 4)))))
    (assert-equal '((kernels . 1) (scratch-bytes . 0)) (morph-plan-stats y))
    (assert-equal '(0. 1. 5. 14.) (morph->list y))))

(test "runs of arithmetic round each operation, at any length and alignment"
  (define (formula add subtract multiply divide a b c)
    (let ((d (subtract (add (multiply a b) (multiply b c)) (multiply c a))))
      (divide 3. (subtract c (divide (multiply d d) b)))))
  (for-each
   (lambda (size)
     (let* ((x (realize (morph+ 1.5 (morph-sin (numbers (+ size 3))))))
            (parts (map (lambda (start)
                          (morph-slice x (list start) (list (+ start size))))
                        '(0 1 3)))
            (y (morph-pad (apply formula morph+ morph- morph* morph/ parts)
                          '((1 0))))
            (places (filter (lambda (i) (or (< i 200) (> i (- size 200))))
                            (iota size))))
       (assert-equal (map (lambda (i)
                            (apply formula + - * /
                                   (map (lambda (x) (morph-ref x i)) parts)))
                          places)
                     (map (lambda (i) (morph-ref y (1+ i))) places))))
   '(1 7 64 65 200 1025 300001)))

(test "an operand is never read past the page in which it ends"
  (let* ((page 65536)
         (c (lambda (name result . arguments)
              (pointer->procedure result (dynamic-func name (dynamic-link))
                                  arguments)))
         ;; Readable and writable; private and anonymous.
         (start ((c "mmap" '* '* size_t int int int long)
                 %null-pointer (* 2 page) 3 #x22 -1 0))
         (end (+ (pointer-address start) page)))
    (assert-equal 0
                  ((c "mprotect" int '* size_t int) (make-pointer end) page 0))
    (for-each (lambda (count gap)
                (let* ((numbers (pointer->bytevector
                                 (make-pointer (- end (* 8 (+ count gap))))
                                 count 0 'f64))
                       (x (make-morphism numbers (list count) 'f64)))
                  (array-fill! numbers -2.0)
                  (assert-equal (make-list count 6.0)
                                (morph->list (morph+ (morph* x x)
                                                     (morph-abs x))))))
              '(1 1 1 65 65 65 1000 1000) '(0 62 63 0 62 63 23 24))))

(define (draws)
  (map (lambda (key) (morph-normal '(20000) #:key key))
       (map morph-key (iota 60))))

(test "a long sum holds few of its terms at once, and has the same bits"
  (define (onto-right terms) (reduce morph+ #f terms))
  (define (onto-left terms) (reduce (lambda (x sum) (morph+ sum x)) #f terms))
  (for-each
   (lambda (sums)
     (let ((lazy (sums (draws))))
       (assert-true (<= (scratch lazy) (* 16 8 20000)))
       (assert-equal (map morph->list (sums (realize (draws))))
                     (map morph->list (realize lazy)))))
   (list (compose list onto-left)
         (compose list onto-right)
         (lambda (terms) (list (onto-right (map morph-max terms))))
         (lambda (terms)
           (list (onto-left terms) (onto-right (map morph-square terms)))))))

(test "a map of transposed operands is stored in their order"
  (let* ((x (realize (morph-reshape (morph-iota 6000) '(10 20 30))))
         (t (morph-transpose x '(2 0 1)))
         (numbers (morph->list x))
         (rows (morph->list t)))
    (for-each (lambda (y)
                (assert-equal #(1 600 30) (morph-strides y))
                (assert-equal rows (morph->list (morph-floor-quotient y 2)))
                (assert-equal numbers
                              (morph->list
                               (morph-transpose (morph-floor-quotient y 2)
                                                '(1 2 0)))))
              (list (morph* t 2) (morph+ t t (morph-zeros '(20) #:dtype 's64))
                    ((morph-jit (lambda (x)
                                  (morph* 2 (morph-transpose x '(2 0 1)))))
                     x)))
    (assert-equal #(200 20 1) (morph-strides (morph+ t (morph t))))
    (assert-equal (morph->srfi-4 (morph t))
                  (realize-into! (morph* t 1) (make-s64vector 6000)))))

(test "a cheap value beyond the cache is computed again, not stored"
  (define (bends n)
    (let* ((x (realize (morph-iota n #:dtype 'f64)))
           (y (morph* (morph+ x 2) (morph+ (morph* x x) 1))))
      (morph-diff (morph-diff y))))
  (assert-true (> (assq-ref (morph-plan-stats (bends 100000)) 'kernels) 1))
  (assert-equal '((kernels . 1) (scratch-bytes . 0))
                (morph-plan-stats (bends 2000000)))
  ;; The second difference of a cubic is its second derivative.
  (assert-equal (+ (* 6 1001.) 4) (morph-ref (realize (bends 2000000)) 1000)))
