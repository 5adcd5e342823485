;;; Placing scratch buffers in one arena for each device, by liveness.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine buffers)
  #:use-module (morph core dtypes)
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
  (* 64 (ceiling-quotient (home-bytes home) 64)))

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

(define (place-scratch! steps device)
  "Give each scratch home of STEPS on DEVICE its place, and return the size of
that device's arena."
  (define last-use (make-hash-table))
  (define gaps '((0 . #f)))
  (define size 0)
  (define scratch
    (map (lambda (step)
           (filter (lambda (home)
                     (and (eq? (home-kind home) 'scratch)
                          (eq? (home-device home) device)))
                   (step-homes step)))
         steps))

  (for-each (lambda (step homes)
              (for-each (lambda (home) (hashq-set! last-use home step)) homes))
            steps scratch)
  (for-each
   (lambda (step homes)
     (for-each (lambda (home)
                 (unless (home-place home)
                   (call-with-values (lambda () (take-gap gaps (room-for home)))
                     (lambda (start rest)
                       (set-home-place! home start)
                       (set! gaps rest)
                       (set! size (max size (+ start (room-for home))))))))
               homes)
     (for-each (lambda (home)
                 (when (eq? (hashq-ref last-use home) step)
                   (hashq-remove! last-use home)
                   (set! gaps (add-gap gaps (home-place home)
                                       (+ (home-place home) (room-for home))))))
               homes))
   steps scratch)
  size)
