;;; Timing a call, with its share of garbage collection.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (timing clock)
  #:use-module (ice-9 match)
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
  "Call THUNK up to the end of a collection, or for the longest batch, looking up
every STRIDE calls.  Return the list (seconds calls collections)."
  (let ((start (now))
        (before (collections)))
    (let loop ((calls stride))
      (seconds-for thunk stride)
      (let ((seconds (- (now) start))
            (collected (- (collections) before)))
        (if (or (positive? collected) (> seconds longest-batch))
            (list seconds calls collected)
            (loop (+ calls stride)))))))

(define (warm-up thunk stride limit)
  "Call THUNK up to the end of a collection, by when the pool has the pages that
it needs; or for LIMIT seconds."
  (match (run-batch thunk stride)
    ((seconds _ collected)
     (when (and (zero? collected) (< seconds limit))
       (warm-up thunk stride (- limit seconds))))))

(define (run-batches thunk stride budget)
  "Return the batches of BUDGET seconds, and at least two."
  (warm-up thunk stride (* 2 budget))
  (let ((end (+ (now) budget)))
    (let loop ((batches '()))
      (if (and (> (now) end) (>= (length batches) 2))
          batches
          (loop (cons (run-batch thunk stride) batches))))))

(define (best-time thunk budget)
  "Return the seconds a call of THUNK in its best batch of BUDGET seconds.  A
batch that meets a collection pays for it.  One that meets none is charged the
mean share of all the batches' collections."
  (thunk)
  (let* ((batches (run-batches thunk (calls-in thunk 2e-4) budget))
         (total (lambda (part) (apply + (map part batches))))
         (share (* (seconds-for gc 1) (/ (total third) (total second)))))
    (apply min (map (match-lambda
                      ((seconds calls 0) (+ (/ seconds calls) share))
                      ((seconds calls _) (/ seconds calls)))
                    batches))))
