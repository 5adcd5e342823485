;;; Public module: meshes whose devices are the ranks of an MPI job.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph mpi)
  #:use-module (ice-9 exceptions)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph graph coerce)
  #:use-module (morph mpi job)
  #:use-module ((morph ops random keys) #:select (move-stream!))
  #:use-module ((morph run realize) #:select (thread-count))
  #:use-module (morph sharding local)
  #:use-module (morph sharding mesh)
  #:use-module ((morph sharding run) #:select (mesh-operations))
  #:export (call-with-mpi
            mpi-rank
            mpi-size
            mpi-mesh
            morph-from-local))

(define (abort-with job status message)
  ;; Finalizing instead would wait for ranks that are waiting for this one.
  (display (simple-format #f "rank ~a of ~a: ~a~%" (job-rank job) (job-size job)
                          message)
           (current-error-port))
  (abort-job! status))

(define (exit-status exception)
  "Return the status if EXCEPTION is from a call of exit, or else #f."
  (and (eq? (exception-kind exception) 'quit)
       (match (exception-args exception)
         (((? integer? status)) status)
         ((#f) 1)
         (_ 0))))

(define (call-or-abort job thunk)
  "Call THUNK and finish JOB; but if this rank cannot, end all of them."
  (define (finish)
    (with-origin 'call-with-mpi (finish-job!)))
  (define (on-exception exception)
    (match (exit-status exception)
      (#f (abort-with job 1 (error-text (exception-kind exception)
                                        (exception-args exception))))
      (0 (with-exception-handler on-exception finish #:unwind? #t)
         (raise-exception exception))
      (status (abort-with job status
                          (simple-format #f "exit with status ~a" status)))))
  ;; mpirun's terminals are unbuffered, and would mix the ranks' letters.
  (when (isatty? (current-output-port))
    (setvbuf (current-output-port) 'line))
  (dynamic-wind
    noop
    (lambda ()
      (with-exception-handler on-exception
        (lambda ()
          (call-with-values thunk
            (lambda results (finish) (apply values results))))
        #:unwind? #t))
    (lambda ()
      (when (running-job)
        (abort-with job 1 "call-with-mpi: control left its procedure")))))

(define (own-threads job)
  (if (getenv "MORPH_NUM_THREADS")
      (thread-count)
      (max 1 (quotient (thread-count) (job-sharers job)))))

(define (share-stream! job)
  "Give every rank the stream of random keys that rank 0 has."
  (move-stream! (lambda (position)
                  (string->number
                   (broadcast-text (and (zero? (job-rank job))
                                        (number->string position))
                                   0)))))

(define (call-with-mpi thunk)
  "Start MPI, call @var{thunk}, finish MPI, and return the values of
@var{thunk}.  If one of several ranks leaves it by an error, that is printed,
and all of them end with a failing status."
  (unless (thunk? thunk)
    (with-origin 'call-with-mpi
      (raise-morph-error 'value "expected a procedure of no arguments, got ~a"
                         (brief thunk))))
  (if (running-job)
      (thunk)
      (let ((job (with-origin 'call-with-mpi (start-job!))))
        (share-stream! job)
        (parameterize ((thread-count (own-threads job)))
          (if (= (job-size job) 1)
              (dynamic-wind noop thunk finish-job!)
              (call-or-abort job thunk))))))

(define-operation (mpi-rank)
  "Return this process's number among the ranks, from 0."
  (job-rank (current-job)))

(define-operation (mpi-size)
  "Return the number of ranks."
  (job-size (current-job)))

(define (default-names shape)
  (let ((count (cond ((list? shape) (length shape))
                     ((vector? shape) (vector-length shape))
                     (else 1))))
    (list-head '(x y z) (min count 3))))

(define-operation (mpi-mesh #:optional shape names)
  "Return the mesh of all ranks, in row-major order.  By default @var{shape} has
one axis, and the @var{names} are @code{x}, @code{y} and @code{z}."
  (->mesh mesh-operations (make-list (mpi-size) cpu-device)
          (or shape (mpi-size)) (or names (default-names shape)) (mpi-rank)))

(define-operation (morph-from-local shard placement)
  "Return the array on @var{placement} that is made of every rank's @var{shard},
in the order of the mesh.  They may be of any extents along sharded axes."
  (current-job)
  (join-local (->morphism shard) placement))
