;;; Planning for many arrays at once allocates in proportion to their number.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness) (ice-9 match) (srfi srfi-1))

(define (allocation thunk)
  (define (total) (assq-ref (gc-stats) 'heap-total-allocated))
  (let ((before (total)))
    (thunk)
    (- (total) before)))

(define (squares-gradient count)
  (define (loss x)
    (apply morph+ (map (compose morph-sum morph-square) (morph-unstack x))))
  (let ((x (realize (morph-full (list count 500) 3.))))
    (assert-equal (make-list count 6.)
                  (morph->list (morph-index (realize ((morph-grad loss) x))
                                            #t 7)))))

(define (times-eight states)
  (morph-for 0 3 (lambda (i states) (map (lambda (x) (morph* x 2)) states))
             states))

(define (numbers count)
  (map (lambda (k) (morph-full '() k)) (iota count 0.)))

(define (loop-states count)
  (assert-equal (iota count 0. 8.)
                (map morph-ref (realize (times-eight (numbers count))))))

(define (loop-gradient count)
  (define (loss states) (apply morph+ (times-eight states)))
  (assert-equal (make-list count 8.)
                (map morph-ref (realize ((morph-grad loss) (numbers count))))))

(for-each
 (match-lambda
   ((name program)
    (test (string-append name ": ten times as many take at most twelve times")
      (let* ((few (allocation (lambda () (program 300))))
             (many (allocation (lambda () (program 3000)))))
        (assert-equal 12 (max 12 (/ many few)))))))
 `(("the rows of a gradient" ,squares-gradient)
   ("the states of a loop" ,loop-states)
   ("the states of a loop's gradient" ,loop-gradient)))
