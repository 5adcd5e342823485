;;; Placing scratch buffers in one arena for each device, by liveness.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan buffers)
  #:use-module (morph core dtypes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph plan groups)
  #:use-module (morph plan steps)
  #:use-module (srfi srfi-1)
  #:export (real-buffer
            buffer-bytes
            step-buffers
            cached-test
            place-scratch!))

(define (real-buffer buffer)
  "Return the buffer whose memory BUFFER has."
  (if (buffer-alias buffer) (real-buffer (buffer-alias buffer)) buffer))

(define (buffer-bytes buffer)
  (dtype-bytes (buffer-dtype buffer) (buffer-count buffer)))

(define (step-buffers step)
  (let next ((accesses (step-accesses step)))
    (cond ((null? accesses) '())
          ((access-buffer (car accesses))
           => (lambda (buffer)
                (cons (real-buffer buffer) (next (cdr accesses)))))
          (else (next (cdr accesses))))))

(define cached-bytes (* 4 1024 1024))

(define (cached-test steps)
  "Return the test of whether one of STEPS reads a buffer that fits the cache."
  (define read (make-hash-table))
  (for-each (lambda (access)
              (when (and (access-buffer access) (not (access-written? access)))
                (hashq-set! read (real-buffer (access-buffer access)) #t)))
            (append-map step-accesses steps))
  (lambda (buffer)
    (and (hashq-ref read buffer)
         (<= (present-value (buffer-bytes buffer)) cached-bytes))))

(define (room-for buffer)
  (* 64 (quotient (+ (buffer-bytes buffer) 63) 64)))

;; The arena's gaps are a list of (start . end), in order; the last has no end.

(define (take-gap gaps size)
  "Return the start of the first gap of SIZE bytes, and the gaps that remain."
  (let ((start (caar gaps)) (end (cdar gaps)))
    (cond ((eqv? (+ start size) end) (values start (cdr gaps)))
          ((or (not end) (< (+ start size) end))
           (values start (acons (+ start size) end (cdr gaps))))
          (else (call-with-values (lambda () (take-gap (cdr gaps) size))
                  (lambda (start rest)
                    (values start (cons (car gaps) rest))))))))

(define (add-gap gaps start end)
  (cond ((= start end) gaps)
        ((< end (caar gaps)) (acons start end gaps))
        ((= end (caar gaps)) (acons start (cdar gaps) (cdr gaps)))
        ((eqv? (cdar gaps) start) (add-gap (cdr gaps) (caar gaps) end))
        (else (cons (car gaps) (add-gap (cdr gaps) start end)))))

(define (place-buffers! uses take! release!)
  "Place the buffers in USES, a list for each step, by (TAKE! bytes); and call
(RELEASE! place bytes) after the last use of each."
  (define last-use (make-hash-table))
  (for-each (lambda (buffers)
              (for-each (lambda (buffer) (hashq-set! last-use buffer buffers))
                        buffers))
            uses)
  (for-each
   (lambda (buffers)
     (for-each (lambda (buffer)
                 (unless (buffer-place buffer)
                   (set-buffer-place! buffer (take! (room-for buffer)))))
               buffers)
     (for-each (lambda (buffer)
                 (when (eq? (hashq-ref last-use buffer) buffers)
                   (hashq-remove! last-use buffer)
                   (release! (buffer-place buffer) (room-for buffer))))
               buffers))
   uses))

(define (place-scratch! steps device)
  "Give each scratch buffer of STEPS on DEVICE its place, and return the size of
that device's arena."
  (define gaps '((0 . #f)))
  ;; Room of a run-time size comes last, and is reused for that size alone.
  (define spare '())
  (define size 0)
  (define (uses sized?)
    (map (lambda (step)
           (filter (lambda (buffer)
                     (and (eq? (buffer-kind buffer) 'scratch)
                          (eq? (buffer-device buffer) device)
                          (eq? (size? (buffer-count buffer)) sized?)))
                   (step-buffers step)))
         steps))
  (place-buffers! (uses #f)
                  (lambda (bytes)
                    (define-values (start rest) (take-gap gaps bytes))
                    (set! gaps rest)
                    (set! size (max size (+ start bytes)))
                    start)
                  (lambda (start bytes)
                    (set! gaps (add-gap gaps start (+ start bytes)))))
  (place-buffers! (uses #t)
                  (lambda (bytes)
                    (let ((room (or (assq bytes spare) (cons bytes size))))
                      (if (memq room spare)
                          (set! spare (delq room spare))
                          (set! size (+ size bytes)))
                      (cdr room)))
                  (lambda (start bytes) (set! spare (acons bytes start spare))))
  size)
