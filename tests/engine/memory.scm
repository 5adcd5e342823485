;;; The buffer pool, and loops that must run in flat memory.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness) (srfi srfi-1))

(define (need-pool)
  (when (equal? (getenv "MORPH_POOL") "malloc")
    (skip "MORPH_POOL=malloc turns the pool off")))

(define (peak-megabytes expression)
  "Return EXPRESSION's value in a new process, and that one's peak resident MB."
  (need-pool)
  (define-values (status output)
    (run-guile
     `(begin
        (use-modules (morph) (ice-9 rdelim) (srfi srfi-1))
        (let* ((value ,expression)
               (port (open-input-file "/proc/self/status")))
          (let next ((words (string-tokenize (read-line port))))
            (if (string=? (car words) "VmHWM:")
                (write (list value (* 1.024e-3 (string->number (cadr words)))))
                (next (string-tokenize (read-line port)))))))))
  (assert-equal 0 status)
  (apply values (call-with-input-string output read)))

(define (assert-within megabytes expected expression)
  (define-values (value peak) (peak-megabytes expression))
  (assert-equal expected value)
  (assert-equal megabytes (if (< peak megabytes) megabytes peak)))

(test "making and dropping a 40 MB array 1,000 times stays under 400 MB"
  (assert-within 400 499500.
                 '(fold (lambda (i sum)
                          (+ sum (morph-ref (morph-full '(10000000) i
                                                        #:dtype 'f32)
                                            5)))
                        0 (iota 1000))))

(test "so do arrays of ever different sizes"
  (assert-within 400 100.
                 '(fold (lambda (i sum)
                          (+ sum (morph-ref (morph-ones (* 50000 i)) 5)))
                        0 (iota 100 1))))

(test "a million steps that never call realize run in flat memory"
  (assert-within 100 '(1000000 1000001)
                 '(let next ((i 0) (x (morph '(0 1))))
                    (if (= i 1000000)
                        (morph->list x)
                        (next (1+ i) (morph+ x 1))))))

(test "a pending sum of large arrays does not hold them all"
  (assert-within 600 300.
                 '(morph-ref (fold (lambda (_ sum)
                                     (morph+ sum
                                             (realize (morph-ones 1000000))))
                                   0 (iota 300))
                             5)))

(define (statistic name)
  (assq-ref (morph-memory-stats) name))

(test "the statistics count a live array, and the pool takes it back"
  (need-pool)
  (let* ((before (begin (gc) (statistic 'live-bytes)))
         (arrays (map (lambda (_) (realize (morph-ones 131072))) (iota 20))))
    (assert-true (>= (statistic 'live-bytes) (+ before (* 20 1024 1024))))
    (assert-true (>= (statistic 'peak-bytes) (statistic 'live-bytes)))
    (pair-for-each (lambda (pair) (set-car! pair #f)) arrays)
    (gc)
    ;; The collector is conservative, so a few may linger.
    (assert-true (>= (statistic 'pooled-bytes) (* 10 1024 1024)))))

(test "a vector that a guardian revives keeps its contents"
  (let ((guardian (make-guardian)))
    (do ((i 0 (1+ i))) ((= i 20))
      (guardian (morph->srfi-4 (morph-full '(5000) 7.))))
    (gc)
    (gc)
    (do ((i 0 (1+ i))) ((= i 40))
      (realize (morph-full '(5000) 9.)))
    (let ((revived (unfold not identity (lambda (_) (guardian)) (guardian))))
      (assert-true (pair? revived))
      (for-each (lambda (vector) (assert-equal (make-f64vector 5000 7) vector))
                revived))))

(test "a loop that never realizes does not hold the states whose means it lists"
  (assert-within 600 (iota 700 700. -1)
                 '(let next ((i 0) (x (morph-zeros '(500000))) (means '()))
                    (if (= i 700)
                        (map morph->scalar means)
                        (let ((x (morph+ x 1)))
                          (next (1+ i) x (cons (morph-mean x) means)))))))

(test "means that a loop lists, and reads at the end, do not hold its states"
  (assert-within 600 (iota 200 200. -1)
                 '(let next ((i 0) (x (morph-zeros '(1000000))) (means '()))
                    (if (= i 200)
                        (map morph->scalar means)
                        (let ((x (realize (morph+ x 1))))
                          (next (1+ i) x (cons (morph-mean x) means)))))))

(test "a short script with arrays of 40 KB holds under 100 MB"
  (assert-within 100 10000.
                 '(morph-ref (fold (lambda (_ x) (realize (morph+ x 1)))
                                   (morph-zeros '(5000)) (iota 10000))
                             7)))
