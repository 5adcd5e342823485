;;; Placing scratch buffers in one arena for each device, by liveness.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine buffers)
  #:use-module (morph core dtypes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph engine groups)
  #:use-module (morph engine steps)
  #:use-module (srfi srfi-1)
  #:export (real-home
            home-bytes
            step-homes
            place-scratch!))

(define (real-home home)
  "Return the home whose memory HOME has."
  (if (home-alias home) (real-home (home-alias home)) home))

(define (home-bytes home)
  (dtype-bytes (home-dtype home) (home-count home)))

(define (step-homes step)
  (filter-map (lambda (access) (and=> (access-home access) real-home))
              (step-accesses step)))

(define (room-for home)
  (* 64 (quotient (+ (home-bytes home) 63) 64)))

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

(define (place-homes! uses take! release!)
  "Place the homes in USES, a list for each step, by (TAKE! bytes); and call
(RELEASE! place bytes) after the last use of each."
  (define last-use (make-hash-table))
  (for-each (lambda (homes)
              (for-each (lambda (home) (hashq-set! last-use home homes)) homes))
            uses)
  (for-each
   (lambda (homes)
     (for-each (lambda (home)
                 (unless (home-place home)
                   (set-home-place! home (take! (room-for home)))))
               homes)
     (for-each (lambda (home)
                 (when (eq? (hashq-ref last-use home) homes)
                   (hashq-remove! last-use home)
                   (release! (home-place home) (room-for home))))
               homes))
   uses))

(define (place-scratch! steps device)
  "Give each scratch home of STEPS on DEVICE its place, and return the size of
that device's arena."
  (define gaps '((0 . #f)))
  ;; Room of a run-time size comes last, and is reused for that size alone.
  (define spare '())
  (define size 0)
  (define (uses sized?)
    (map (lambda (step)
           (filter (lambda (home)
                     (and (eq? (home-kind home) 'scratch)
                          (eq? (home-device home) device)
                          (eq? (size? (home-count home)) sized?)))
                   (step-homes step)))
         steps))
  (place-homes! (uses #f)
                (lambda (bytes)
                  (define-values (start rest) (take-gap gaps bytes))
                  (set! gaps rest)
                  (set! size (max size (+ start bytes)))
                  start)
                (lambda (start bytes)
                  (set! gaps (add-gap gaps start (+ start bytes)))))
  (place-homes! (uses #t)
                (lambda (bytes)
                  (let ((room (or (assq bytes spare) (cons bytes size))))
                    (if (memq room spare)
                        (set! spare (delq room spare))
                        (set! size (+ size bytes)))
                    (cdr room)))
                (lambda (start bytes) (set! spare (acons bytes start spare))))
  size)
