;;; Running a procedure again and again, with each of its allocations failing in
;;; turn.  The process must preload tests/programs/failing-allocator.c.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support allocation-failures)
  #:use-module (morph)
  #:use-module (support harness)
  #:use-module (support workloads)
  #:use-module (system foreign)
  #:use-module (system foreign-library)
  #:export (fail-each-allocation))

(define (fail-requests first count)
  ((foreign-library-function #f "fail_requests" #:return-type int
                             #:arg-types (list int int))
   first count))

(define (forget-plans!)
  (vector-fill! (@@ (morph run cache) buckets) '()))

(define (attempt build first count)
  "Realize what BUILD returns while COUNT requests fail, from FIRST on.  Return
the morphism if it was built, any exception, and whether a request failed."
  (define x #f)
  (forget-plans!)
  (let ((exception (with-exception-handler identity
                     (lambda ()
                       (fail-requests first count)
                       (set! x (build))
                       (realize x)
                       #f)
                     #:unwind? #t)))
    (values x exception (> (fail-requests 0 0) first))))

(define (fail-each-allocation name build expected)
  "Return the number of failures tried on BUILD, whose result should have the
fingerprint EXPECTED.  Print whatever goes wrong."
  (define (sweep step count retry?)
    (let next ((first 0) (tried 0))
      (define-values (x exception failed?) (attempt build first count))
      (define (complain text)
        (simple-format #t "~a, request ~a: ~a~%" name first text))
      (when (and exception
                 (not (and failed? (morph-error? exception)
                           (eq? 'memory (morph-error-kind exception)))))
        (complain (describe-exception exception)))
      (when (and x (or retry? (not exception))
                 (not (< (abs (- (fingerprint x) expected)) (* 1e-6 expected))))
        (complain "a wrong result"))
      (if failed? (next (+ first step) (1+ tried)) tried)))
  ;; Without retries at first, so that what is allocated only once fails too.
  ;; Two requests fail, because storage is asked for again after a collection.
  (let ((passing (sweep 1 2 #f)))
    (+ passing (sweep 7 1000000 #t))))
