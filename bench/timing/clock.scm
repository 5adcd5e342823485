;;; Timing a call, with its share of garbage collection.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (timing clock)
  #:use-module (srfi srfi-1)
  #:export (best-time))

;; On a shared machine a long batch seldom runs undisturbed, so one that has met
;; no collection ends after this many seconds.
(define longest-batch 0.03)

(define (now)
  (/ (get-internal-real-time) 1.0 internal-time-units-per-second))

(define (collections)
  (assq-ref (gc-stats) 'gc-times))

(define (seconds-for thunk calls)
  (let ((start (now)))
    (do ((left calls (1- left))) ((zero? left) (- (now) start))
      (thunk))))

(define (calls-in thunk seconds)
  "Return a number of calls of THUNK that takes SECONDS or a little more."
  (let loop ((calls 1))
    (if (< (seconds-for thunk calls) seconds) (loop (* 2 calls)) calls)))

(define (run-batch thunk stride)
  "Call THUNK up to the end of a collection, or for the longest batch, looking
up every STRIDE calls.  Return the list (seconds calls collections)."
  (let ((start (now))
        (before (collections)))
    (let loop ((calls stride))
      (seconds-for thunk stride)
      (let ((seconds (- (now) start))
            (collected (- (collections) before)))
        (if (or (positive? collected) (> seconds longest-batch))
            (list seconds calls collected)
            (loop (+ calls stride)))))))

(define (collected? batch) (positive? (third batch)))
(define (pace batch) (/ (first batch) (second batch)))

(define (run-batches thunk stride least most)
  "Return the batches of LEAST seconds, and more until one has met a collection
or MOST have passed."
  (let ((start (now)))
    (let loop ((batches (list (run-batch thunk stride))))
      (if (> (- (now) start) (if (any collected? batches) least most))
          batches
          (loop (cons (run-batch thunk stride) batches))))))

(define (collection-share batches free-pace)
  "Return the seconds that the collections of BATCHES, or one if they met none,
add to each call.  FREE-PACE is the time of a call without any."
  (define (total part) (apply + (map part batches)))
  (define (excess batch)
    (/ (- (first batch) (* free-pace (second batch))) (third batch)))
  (let ((price (max (seconds-for gc 1)
                    (reduce min 0 (map excess (filter collected? batches))))))
    (/ (* price (max (total third) 1)) (total second))))

(define (best-time thunk budget)
  "Return the seconds a call of THUNK in its best batch of about BUDGET seconds.
A batch that meets no collection is charged its share of those that others met."
  (thunk)
  (let ((stride (calls-in thunk 2e-4)))
    ;; After a collection, the pool has the pages that it needs.
    (run-batches thunk stride 0 (* 2 budget))
    (let* ((batches (cons (run-batch thunk stride)
                          (run-batches thunk stride budget (* 3 budget))))
           (best (lambda (batches) (reduce min +inf.0 (map pace batches))))
           (free-pace (best (remove collected? batches))))
      (min (best (filter collected? batches))
           (+ free-pace (collection-share batches free-pace))))))
