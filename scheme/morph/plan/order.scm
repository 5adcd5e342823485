;;; Ordering steps so that little scratch is live at once.
;;;
;;; A step runs when another needs it, and of those that one needs, the
;;; hungriest runs first, as in Sethi and Ullman's order for registers.  A step
;;; that helps to free as much as it takes runs as soon as it can.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan order)
  #:use-module (morph core records)
  #:use-module (morph core size)
  #:use-module (morph plan buffers)
  #:use-module (morph plan groups)
  #:use-module (morph plan steps)
  #:use-module (srfi srfi-1)
  #:export (order-by-memory))

;; Less scratch than this is not worth the time to find another order.
(define least-worth-ordering (* 1024 1024))

(define (scratch-bytes buffer)
  (if (eq? (buffer-kind buffer) 'scratch)
      (present-value (buffer-bytes buffer))
      0))

(define (total proc items)
  (fold (lambda (item sum) (+ sum (proc item))) 0 items))

(define (new-bytes steps)
  "Return, for each of STEPS, the bytes of scratch that it is the first to use."
  (let ((seen (make-hash-table)))
    (define (bytes buffer)
      (if (hashq-ref seen buffer)
          0
          (hashq-set! seen buffer (scratch-bytes buffer))))
    (map-in-order (lambda (step) (total bytes (step-buffers step))) steps)))

(define (peak-bytes steps)
  (let next ((taken (new-bytes steps))
             (freed (reverse (new-bytes (reverse steps))))
             (live 0) (peak 0))
    (if (null? taken)
        peak
        (let ((live (+ live (car taken))))
          (next (cdr taken) (cdr freed) (- live (car freed))
                (max peak live))))))

;; STEP takes BYTES of new scratch, and NEED with all that leads to it.  It runs
;; after the jobs EARLIER, of which WAITING have yet to, and before LATER.
(define-record-type <job>
  (make-job step bytes need earlier later waiting)
  job?
  (step job-step)
  (bytes job-bytes)
  (need job-need set-job-need!)
  (earlier job-earlier set-job-earlier!)
  (later job-later set-job-later!)
  (waiting job-waiting set-job-waiting!))

(define (follow! job earlier)
  (unless (or (not earlier) (eq? earlier job)
              (and (pair? (job-later earlier))
                   (eq? (car (job-later earlier)) job)))
    (set-job-later! earlier (cons job (job-later earlier)))
    (set-job-earlier! job (cons earlier (job-earlier job)))
    (set-job-waiting! job (1+ (job-waiting job)))))

(define (rank-earlier! job)
  "Put the jobs that JOB follows in their best order, and work out its need."
  (define (passing job) (- (job-need job) (job-bytes job)))
  (set-job-earlier! job (stable-sort (reverse (job-earlier job))
                                     (lambda (a b)
                                       (> (passing a) (passing b)))))
  (set-job-need! job (fold-right (lambda (first rest)
                                   (max (job-need first)
                                        (+ (job-bytes first) rest)))
                                 (job-bytes job) (job-earlier job))))

(define (steps->jobs steps)
  "Return the jobs of STEPS.  Nothing moves ahead of a step in Scheme, which may
be a check or talk to other ranks."
  (define writers (make-hash-table))
  (define readers (make-hash-table))
  (define on-host #f)
  (define (note! job access)
    (let* ((buffer (real-buffer (access-buffer access)))
           (others (hashq-ref readers buffer '())))
      (follow! job (hashq-ref writers buffer))
      (cond ((access-written? access)
             (for-each (lambda (reader) (follow! job reader)) others)
             (hashq-remove! readers buffer)
             (hashq-set! writers buffer job))
            (else (hashq-set! readers buffer (cons job others))))))
  (map-in-order (lambda (step bytes)
                  (let ((job (make-job step bytes 0 '() '() 0)))
                    (follow! job on-host)
                    (for-each (lambda (access) (note! job access))
                              (filter access-buffer (step-accesses step)))
                    (when (step-on-host? step)
                      (set! on-host job))
                    (rank-earlier! job)
                    job))
                steps (new-bytes steps)))

(define (frugal-order steps)
  (define uses (make-hash-table))
  (define order '())
  (define (share buffer)
    ;; One of its uses is the write.
    (quotient (scratch-bytes buffer) (max 1 (1- (hashq-ref uses buffer)))))
  (define (frees? job)
    (>= (total (compose share real-buffer)
               (filter-map access-buffer
                           (remove access-written?
                                   (step-accesses (job-step job)))))
        (job-bytes job)))
  (define (run! job)
    (when (job-waiting job)
      (for-each run! (job-earlier job)))
    ;; The last of those may have run it.
    (when (job-waiting job)
      (set-job-waiting! job #f)
      (set! order (cons (job-step job) order))
      (for-each (lambda (later)
                  (set-job-waiting! later (1- (job-waiting later))))
                (job-later job))
      (for-each (lambda (later)
                  (when (and (eqv? (job-waiting later) 0) (frees? later))
                    (run! later)))
                (reverse (job-later job)))))
  (for-each (lambda (buffer)
              (hashq-set! uses buffer (1+ (hashq-ref uses buffer 0))))
            (append-map step-buffers steps))
  (for-each run! (remove (compose pair? job-later) (steps->jobs steps)))
  (reverse order))

(define (order-by-memory steps)
  "Return STEPS, in another order if that saves a quarter of their scratch."
  (let* ((peak (peak-bytes steps))
         (other (and (>= peak least-worth-ordering) (frugal-order steps))))
    (if (and other (<= (peak-bytes other) (* 3/4 peak))) other steps)))
