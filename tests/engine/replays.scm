;;; Every operation in the table of derivatives gives the same under morph-jit,
;;; on other arguments than those that it was traced with.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (support derivative-rows)
             (support derivative-table)
             (support harness))

(define (results procedure arguments)
  (map (lambda (x) (list (morph-dtype x) (morph-shape x) (morph->list x)))
       (morph-tree-leaves
        (realize (call-with-values (lambda () (apply procedure arguments))
                   list)))))

(define (check-replay row)
  (let ((jitted (morph-jit (row-procedure row))))
    (apply jitted ((row-arguments row)))
    (let ((arguments ((row-arguments row))))
      (for-each (lambda (expected got)
                  (assert-equal (take expected 2) (take got 2))
                  (if (memq (first expected) '(f64 c64))
                      (assert-close (third expected) (third got) #:atol 1e-12)
                      (assert-equal expected got)))
                (results (row-procedure row) arguments)
                (results jitted arguments)))))

;; What cannot be mapped is what needs values.
(for-each (lambda (row)
            (unless (memq 'vmap (row-skips row))
              (test (simple-format #f "a replay agrees on ~s" (row-title row))
                (check-replay row))))
          (append-map subject-rows subjects))

(test "what a loop realizes unasked is no part of a jitted procedure"
  (define n (make-extent 'n #:capacity 4096))
  (define table (realize (morph-ones '(4096))))
  (define f
    (morph-jit (lambda (x) (morph+ x (morph-sum (morph-bound table 0 n))))))
  (define (call k x) (with-extents ((n k)) (morph->list (f x))))
  (assert-equal '(1000.) (call 1000 (morph '(0.))))
  (let next ((i 0) (u (morph-index table (slice 0 1000))) (losses '()))
    (when (< i 600)
      (next (1+ i) (morph* u 0.999)
            (cons (morph-sum (morph* u (realize (morph-ones '(1000)))))
                  losses))))
  (assert-equal '(1.) (call 1 (morph '(0.)))))
