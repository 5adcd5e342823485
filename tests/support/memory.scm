;;; Watching what the plans of a computation run and hold.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support memory)
  #:use-module (morph)
  #:use-module ((morph plan plan) #:select (plan-scratch-bytes plan-steps))
  #:use-module ((morph run realize) #:select (step-observer))
  #:use-module (srfi srfi-1)
  #:export (live-bytes
            steps-and-memory))

(define (live-bytes)
  (gc)
  (assq-ref (morph-memory-stats) 'live-bytes))

(define (steps-and-memory period thunk)
  "Return the list of the steps that THUNK runs, and the most bytes that it is
seen to need: in scratch, and in arrays, after each PERIOD of plans and at the
end."
  (define-values (steps scratch held runs) (values '() 0 0 0))
  (define before (live-bytes))
  (define (look!) (set! held (max held (- (live-bytes) before))))
  (define (observe plan . _)
    (set! steps (append (plan-steps plan) steps))
    (set! scratch (max scratch (plan-scratch-bytes plan)))
    (set! runs (1+ runs))
    (when (zero? (modulo runs period))
      (look!)))
  (call-with-values (lambda () (with-fluids ((step-observer observe)) (thunk)))
    (lambda results
      (look!)
      ;; This keeps them alive until now.
      (and (list? results) (values steps (+ scratch held))))))
