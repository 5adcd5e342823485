;;; Ordering steps so that the host need not wait between a device's kernels.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan waits)
  #:use-module (morph core placement)
  #:use-module (morph graph primitive)
  #:use-module (morph plan buffers)
  #:use-module (morph plan groups)
  #:use-module (morph plan steps)
  #:use-module (srfi srfi-1)
  #:export (avoid-waits))

;; Holding this many bytes for a whole run costs nothing.
(define small 4096)

(define (small-upload? step)
  "Return true if STEP copies a few bytes of an input, such as a number."
  (and (step-call step)
       (eq? (kernel-call-name (step-call step)) 'copy)
       (let ((from (first (step-buffers step)))
             (to (second (step-buffers step))))
         (and (eq? (buffer-kind from) 'input)
              (eq? (buffer-device from) cpu-device)
              (eq? (buffer-kind to) 'scratch)
              (<= (buffer-bytes to) small)))))

(define (avoid-waits steps)
  "Return STEPS, with the small uploads first, and last the checks of devices'
values together with the downloads that they read."
  (define (on-device? step)
    (not (eq? (step-device step) cpu-device)))
  (define conditions
    (append-map step-buffers (filter step-on-host? (filter on-device? steps))))
  (define (check? step)
    (any (lambda (buffer) (memq buffer conditions)) (step-buffers step)))
  (define (upload? step)
    (and (on-device? step) (small-upload? step)))
  (if (any on-device? steps)
      (let ((others (remove upload? steps)))
        (append (filter upload? steps) (remove check? others)
                (filter check? others)))
      steps))
