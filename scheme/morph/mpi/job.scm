;;; The job that this process is a rank of, and keeping its ranks in step.
;;;
;;; Every collective begins with an agreement, in which the ranks compare a
;;; signature of what they are about to do.  So ranks that have gone different
;;; ways get an error instead of waiting for ever, and a rank that has failed
;;; can tell the others.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph mpi job)
  #:use-module (ice-9 match)
  #:use-module ((ice-9 threads) #:select (current-thread))
  #:use-module (morph core errors)
  #:use-module (morph core hashes)
  #:use-module (morph core records)
  #:use-module (morph mpi library)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-4)
  #:export (job-rank job-size job-sharers job-agreements
            running-job current-job start-job! finish-job! abort-job!
            message-limit
            agree
            ranks-agree?
            error-text
            call-with-agreements
            broadcast-text
            greatest-of-ranks))

(define-record-type <job>
  (make-job rank size sharers thread agreements breakdowns)
  job?
  (rank job-rank)
  (size job-size)
  ;; How many ranks may run on this one's processors.
  (sharers job-sharers)
  (thread job-thread)
  ;; The counts of all agreements, and of those that ended in an error.
  (agreements job-agreements set-job-agreements!)
  (breakdowns job-breakdowns set-job-breakdowns!))

;; #f, then the job, then finished.
(define state #f)

;; The most bytes in one call of MPI, whose counts are C's ints.  A multiple of
;; every number's size.
(define message-limit (make-parameter (ash 1 30)))

(define (running-job)
  (and (job? state) state))

(define (current-job)
  (check-have-mpi)
  (or (running-job)
      (raise-morph-error 'device
                         (if state "MPI has finished" "MPI is not running")
                         #:hint "put all that uses it inside call-with-mpi")))

(define (start-job!)
  (check-have-mpi)
  (when state
    (raise-morph-error 'device "MPI has finished, and cannot start again"
                       #:hint "put all that uses it inside one call-with-mpi"))
  (let ((facts (make-s32vector 4)))
    (mpi-start facts)
    (match (s32vector->list facts)
      ((0 . _)
       (raise-morph-error 'device "MPI does not allow calls from this thread \
of a process with several"
                          #:hint "an application that starts MPI itself must \
ask MPI_Init_thread for MPI_THREAD_FUNNELED, or on another thread than this \
one, for MPI_THREAD_SERIALIZED"))
      ((_ rank size sharers)
       (set! state (make-job rank size (max sharers 1) (current-thread) 0 0))
       state))))

(define (finish-job!)
  (agree 'finish)
  (set! state 'finished)
  (mpi-finish))

(define (abort-job! status)
  "End every rank, and mpirun with STATUS."
  (flush-all-ports)
  (mpi-abort status))

;;; Agreements

(define (greatest-of-ranks numbers)
  "Return the greatest, over all ranks, of each of the list of s64 NUMBERS."
  (let ((vector (list->s64vector numbers)))
    (mpi-greatest vector (s64vector-length vector))
    (s64vector->list vector)))

(define (broadcast-text text root)
  "Return the string that the rank ROOT gives as TEXT; the others give #f."
  (match-let* ((own (string->utf8 (or text "")))
               ((size) (greatest-of-ranks (list (bytevector-length own))))
               (bytes (if text own (make-bytevector size))))
    (mpi-broadcast bytes size root)
    (utf8->string bytes)))

(define (own-job)
  (let ((job (or (running-job) (current-job))))
    (unless (eq? (current-thread) (job-thread job))
      (raise-morph-error 'device "only the thread that called call-with-mpi \
can exchange data with other ranks"
                         #:hint "realize the array on that thread first"))
    job))

(define out-of-step
  "the ranks are out of step: they asked for different values, or one has \
finished\nhint: every rank must realize the same arrays in the same order; \
read a value on all of them, even if only one prints it")

(define (failure-of rank failure)
  "Return the FAILURE that RANK gives; the others give #f."
  (match (call-with-input-string
             (broadcast-text (and failure (object->string failure)) rank)
           read)
    ((kind origin message)
     (list kind origin (simple-format #f "on rank ~a: ~a" rank message)))))

(define (meet job signature number failure)
  "Return the pair of the least and the greatest NUMBER of any rank, or else
(kind origin message) for what went wrong.  FAILURE is #f, or such a list for an
error of this rank."
  (set-job-agreements! job (1+ (job-agreements job)))
  (match (greatest-of-ranks (list signature (- signature) number (- number)
                                  (if failure (job-rank job) -1)))
    ((high low greatest least -1)
     (if (= high (- low))
         (cons (- least) greatest)
         (list 'device #f out-of-step)))
    ((_ _ _ _ rank) (failure-of rank (and (= rank (job-rank job)) failure)))))

(define (range-of-ranks signature number)
  (let ((job (own-job)))
    (match (meet job signature number #f)
      ((kind origin message)
       (set-job-breakdowns! job (1+ (job-breakdowns job)))
       (with-origin (or origin (current-origin))
         (raise-morph-error kind "~a" message)))
      (range range))))

(define* (agree what #:optional (size 0))
  "Wait until every rank is about to do WHAT, a datum, and return the greatest
of their SIZEs."
  (cdr (range-of-ranks (datum-hash what 0) size)))

(define (ranks-agree? signature number)
  "Like agree, for the s64 SIGNATURE; return true if all give the same NUMBER."
  (match (range-of-ranks signature number)
    ((least . greatest) (= least greatest))))

(define (error-text key arguments)
  "Return what Guile would print for the error of KEY and ARGUMENTS."
  (string-trim-right
   (call-with-output-string
     (lambda (port) (print-exception port #f key arguments)))))

(define (call-with-agreements count thunk)
  "Call THUNK, which makes COUNT agreements.  If it fails before the last of
them, the other ranks raise its error too."
  (let* ((job (own-job))
         (last (+ (job-agreements job) count))
         (breakdowns (job-breakdowns job)))
    (define (tell-others key . arguments)
      (when (and (< (job-agreements job) last)
                 (= (job-breakdowns job) breakdowns))
        (set-job-breakdowns! job (1+ breakdowns))
        (meet job 0 0
              (match (cons key arguments)
                (('morph-error origin _ (message) (kind))
                 (list kind origin message))
                (_ (list 'device #f (error-text key arguments)))))))
    (with-throw-handler #t thunk tell-others)))
