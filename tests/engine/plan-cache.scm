;;; When a plan is used again, and that this is never wrong.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness) (srfi srfi-1)
             (ice-9 threads)
             ((morph run cache) #:select (plans-made)))

(define (plans-for thunk)
  (let ((before (plans-made)))
    (thunk)
    (- (plans-made) before)))

(define data (realize (morph-iota 100 #:dtype 'f64)))

(test "numbers are run-time arguments"
  (assert-equal
   1 (plans-for (lambda ()
                  (do ((i 0 (1+ i))) ((= i 20))
                    (assert-equal (* 4950. i)
                                  (morph->scalar
                                   (morph-sum (morph* data i)))))))))

(test "a loop over minibatches plans once, of concrete or of pending data"
  (for-each
   (lambda (source)
     (assert-equal
      1 (plans-for
         (lambda ()
           (do ((i 0 (+ i 10))) ((= i 100))
             (assert-equal (+ i 9.)
                           (morph->scalar
                            (morph-max (morph-index (source)
                                                    (slice i (+ i 10)))))))))))
   (list (lambda () data) (lambda () (morph-abs data)))))

(test "terms that were equal by chance are kept apart when they differ"
  (define (f a b) (morph->scalar (morph- (morph-sum (morph* data a))
                                         (morph-sum (morph* data b)))))
  (define (g i j)
    (let ((x (morph-negate data)))
      (morph->scalar (morph- (morph-index x i) (morph-index x j)))))
  (assert-equal '(0. 4950. 0.) (list (f 2 2) (f 3 2) (f 5 5)))
  (assert-equal '(0. 3.) (list (g 4 4) (g 4 7))))

(test "a plan for a shared operand is not used for two different ones"
  (let ((a (morph '(1 2))) (b (morph '(10 20))))
    (assert-equal '(2 4) (morph->list (morph+ a a)))
    (assert-equal '(11 22) (morph->list (morph+ a b)))))

(test "a result is unchanged by later runs of its plan"
  (let* ((run (lambda (k) (realize (morph-full '(10000) k))))
         (kept (run 1.)))
    (do ((k 2 (1+ k))) ((= k 40))
      (run (* k 1.))
      (when (zero? (modulo k 10)) (gc)))
    (assert-true (morph-all? (morph= kept 1)))))

(test "a loop that only looks at its loss keeps its state, and stops planning"
  (define (run steps)
    (fold (lambda (i w)
            (let ((w (morph+ (morph* w 1) 1)))
              (assert-equal (+ i 1.) (morph->scalar (morph-mean w)))
              w))
          (realize (morph-zeros '(8))) (iota steps)))
  (run 10)
  (assert-equal 0 (plans-for (lambda () (run 200)))))

(test "a broadcast that was fused away is not kept for being used twice"
  (let* ((x (realize (morph-ones '(2000))))
         (wide (morph* (morph-unsqueeze x 1) x)))
    (assert-equal 4e6 (morph->scalar (morph-sum wide)))
    (assert-equal 1. (morph->scalar (morph-max wide)))
    (assert-true (abstract-morphism? wide))))

(test "a long loop that never realizes makes few plans"
  (let ((result #f))
    (assert-true
     (<= (plans-for (lambda ()
                      (set! result (fold (lambda (_ x) (morph+ x 1))
                                         (morph '(0 1)) (iota 20000)))))
         3))
    (assert-equal '(20000 20001) (morph->list result))))

(test "a graph of thousands of terms is planned whole"
  (let ((total (let sum ((from 0) (to 3000))
                 (if (= (1+ from) to)
                     (morph* data from)
                     (let ((middle (quotient (+ from to) 2)))
                       (morph+ (sum from middle) (sum middle to)))))))
    (assert-equal (* 99. 1500 2999) (morph-ref total 99))))

(test "threads share plans, and realize the same morphisms at once"
  (let* ((big (realize (morph-iota 100000 #:dtype 'f64)))
         (shared (map (lambda (k) (morph* big k)) (iota 40)))
         (work (lambda ()
                 (map (lambda (x) (morph->scalar (morph-sum (realize x))))
                      shared))))
    (for-each (lambda (thread)
                (assert-equal (map (lambda (k) (* k 4999950000.)) (iota 40))
                              (join-thread thread)))
              (map (lambda (_) (call-with-new-thread work)) (iota 6)))))

(test "a wide graph of small parts has a few plans, until it has come often"
  (define (sums)
    (map (lambda (i)
           (morph-sum (morph-exp (morph-index data (slice i (+ i 2))))))
         (iota 90)))
  (define (run)
    (assert-close (map (lambda (i) (+ (exp i) (exp (1+ i)))) (iota 90))
                  (map morph->scalar (realize (sums)))))
  (assert-equal 1 (plans-for run))
  (assert-equal 1 (plans-for (lambda ()
                               (do ((i 0 (1+ i))) ((= i 200)) (run))))))

(test "many small arrays are joined without a plan for the whole"
  (let ((rows (map (lambda (i) (list (list i (- i)))) (iota 500))))
    (assert-equal
     0 (plans-for
        (lambda ()
          (let ((arrays (map morph rows)))
            (assert-equal rows (morph->list (morph-stack arrays)))
            (assert-equal (list (list (iota 500) (iota 500 0 -1)))
                          (morph->list (morph-stack arrays -1)))
            (assert-equal (concatenate rows)
                          (morph->list (morph-concat arrays)))
            (assert-equal (list (concatenate (concatenate rows)))
                          (morph->list (morph-concat arrays 1)))))))))
