;;; Ordering steps so that the host need not wait between a device's kernels.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine waits)
  #:use-module (morph core placement)
  #:use-module (morph core primitive)
  #:use-module (morph engine buffers)
  #:use-module (morph engine groups)
  #:use-module (morph engine steps)
  #:use-module (srfi srfi-1)
  #:export (avoid-waits))

;; Holding this many bytes for a whole run costs nothing.
(define small 4096)

(define (small-upload? step)
  "Return true if STEP copies a few bytes of an input, such as a number."
  (and (step-call step)
       (eq? (kernel-call-name (step-call step)) 'copy)
       (let ((from (first (step-homes step)))
             (to (second (step-homes step))))
         (and (eq? (home-kind from) 'input)
              (eq? (home-device from) cpu-device)
              (eq? (home-kind to) 'scratch)
              (<= (home-bytes to) small)))))

(define (avoid-waits steps)
  "Return STEPS, with the small uploads first, and last the checks of devices'
values together with the downloads that they read."
  (define (on-device? step)
    (not (eq? (step-device step) cpu-device)))
  (define conditions
    (append-map step-homes (filter step-on-host? (filter on-device? steps))))
  (define (check? step)
    (any (lambda (home) (memq home conditions)) (step-homes step)))
  (define (upload? step)
    (and (on-device? step) (small-upload? step)))
  (if (any on-device? steps)
      (let ((others (remove upload? steps)))
        (append (filter upload? steps) (remove check? others)
                (filter check? others)))
      steps))
