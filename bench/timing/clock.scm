;;; Timing calls by the clock.  time_peer.py times the peers in the same way.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (timing clock)
  #:use-module (srfi srfi-1)
  #:export (seconds-for best-time))

(define (now)
  (/ (get-internal-real-time) 1.0 internal-time-units-per-second))

(define (seconds-for thunk calls)
  (let ((start (now)))
    (do ((left calls (1- left))) ((zero? left) (- (now) start))
      (thunk))))

(define (batch-time thunk least)
  "Return the mean seconds of the calls of THUNK that fill LEAST seconds."
  (let loop ((calls 0) (seconds 0))
    (if (> seconds least)
        (/ seconds calls)
        ;; The clock is read seldom, for that costs as much as a small call.
        (let ((more (1+ (quotient calls 8))))
          (loop (+ calls more) (+ seconds (seconds-for thunk more)))))))

(define (best-time thunk batches seconds)
  "Return the time of a call of THUNK in the best of BATCHES of SECONDS each."
  (apply min (list-tabulate batches (lambda (_) (batch-time thunk seconds)))))
