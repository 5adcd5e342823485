;;; MPI jobs on this machine.  What the ranks check is in support/mpi-checks and
;;; support/sharding-checks.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph mpi)
             ((morph mpi library) #:select (have-mpi?))
             (support files)
             (support harness)
             (support meshes)
             (support python)
             (srfi srfi-1))

(define (job . body)
  `(begin (use-modules (morph) (morph mpi))
          (call-with-mpi (lambda () ,@body))))

(define environment (make-parameter '()))

(define (assert-ranks-pass ranks . body)
  "Assert that the tests in BODY pass on each of RANKS."
  (define-values (status output)
    (run-ranks ranks `(begin (use-modules (support meshes) (support mpi-checks)
                                          (support sharding-checks))
                             ,(apply job body))
               #:env (environment)))
  (let ((lines (remove (lambda (line) (string-prefix? "PASS " line))
                       (string-split (string-trim-right output) #\newline))))
    (define (summary? line) (string-contains line " passed, 0 failed"))
    (unless (and (zero? status) (= ranks (count summary? lines)))
      (display (string-join lines "\n" 'suffix)))
    (assert-equal (list 0 ranks) (list status (count summary? lines)))))

(define (write-samples)
  (run-numpy "x = np.arange(60).reshape(4, 3, 5)
np.save('fortran.npy', np.asfortranarray(x.astype('>i4')))
open('short.npy', 'wb').write(open('fortran.npy', 'rb').read()[:-4])"))

(for-each
 (lambda (ranks)
   (test (format #f "~a ranks share arrays, messages and files" ranks)
     (in-scratch-folder
       (write-samples)
       (assert-ranks-pass ranks '(test-ranks)
                          '(test-sharding "ranks" (mpi-mesh)))
       (assert-equal '() (filter (lambda (file) (string-prefix? "." file))
                                 (folder-files)))))
   (test (format #f "~a ranks pass the contract and random graphs" ranks)
     (assert-ranks-pass ranks '(contract-on-mesh "ranks" (mpi-mesh) '(x))
                        `(random-graphs-on-mesh "ranks" (mpi-mesh) '(x)
                                                ,(* ranks 5000000) 16))))
 '(2 3))

(test "4 ranks make a grid"
  (in-scratch-folder
    (assert-ranks-pass 4 '(test-grid)
                       '(contract-on-mesh "ranks" (mpi-mesh '(2 2)) '(x y)))))

(test "files are found with each of Open MPI's ways of reading them"
  (define long (make-string 250 #\a))
  (in-scratch-folder
    (for-each mkdir (list "at 12:30" long))
    (for-each (lambda (io)
                (parameterize ((environment (list io)))
                  (assert-ranks-pass
                   2 `(test-paths "nfs:x.npy" "at 12:30/x.npy"
                                  ,(in-vicinity long "x.npy")))))
              '("OMPI_MCA_io=ompio" "OMPI_MCA_io=^ompio"))
    (for-each (lambda (folder)
                (delete-file (in-vicinity folder "x.npy"))
                (rmdir folder))
              (list "at 12:30" long))))

(test "a seed that is given before MPI starts draws what it does without"
  (define-values (status output)
    (run-ranks 2 `(begin (use-modules (morph))
                         (morph-seed! 7)
                         ,(job '(write (morph->list (morph-uniform 1)))
                               '(newline)))))
  (morph-seed! 7)
  (let ((line (format #f "~s\n" (morph->list (morph-uniform 1)))))
    (assert-equal (list 0 (string-append line line)) (list status output))))

;;; Faults

(define (assert-job-fails fault . texts)
  "Assert that a job ends, with TEXTS, when one of its ranks evaluates FAULT
while the other waits for it.  Return its status."
  (define-values (status output)
    (run-ranks 2 (job `(when (= (mpi-rank) 1) ,fault)
                      '(display (morph-sum (morph-iota
                                            9 #:placement
                                            (sharded (mpi-mesh) '(x))))))
               #:timeout 60))
  (assert-false (memv status '(0 124 137)))
  (for-each (lambda (text)
              (assert-equal text
                            (if (string-contains output text) text output)))
            texts)
  status)

(test "an error on one rank ends the job"
  (assert-job-fails '(morph+ '(1 2) '(1 2 3)) "rank 1 of 2: morph+: "))

(test "an exit from one rank ends the job with its status"
  (assert-equal 7 (assert-job-fails '(exit 7)
                                    "rank 1 of 2: exit with status 7")))

(test "a rank that finishes early ends the job"
  (assert-job-fails '(exit 0) "out of step"))

(test "the death of a rank ends the job"
  (assert-job-fails '(kill (getpid) SIGTERM) "signal 15"))

(test "a jump out of call-with-mpi ends the job"
  (define-values (status output)
    (run-ranks 2 `(call/cc (lambda (leave) ((@ (morph mpi) call-with-mpi)
                                            (lambda () (leave)))))
               #:timeout 60))
  (assert-equal 1 status)
  (assert-true (string-contains output "control left")))

(test "one rank's values are returned, and MPI starts only once"
  (define-values (status output)
    (run-ranks 1 '(begin (use-modules (morph mpi))
                         (write (call-with-mpi
                                 (lambda () (call-with-mpi mpi-size))))
                         (catch 'morph-error (lambda () (call-with-mpi noop))
                           (lambda (key origin template messages kinds)
                             (write kinds))))))
  (assert-equal '(0 "1(device)") (list status output)))

(test "MPI that an application has started for one thread is refused"
  (define-values (status output)
    (run-ranks 1 '(begin (use-modules (morph mpi) (system foreign))
                         (define (call name . pointers)
                           (apply (pointer->procedure
                                   int
                                   (dynamic-func
                                    name (force (@@ (morph mpi library)
                                                    library)))
                                   (map (const '*) pointers))
                                  pointers))
                         (call "MPI_Init" %null-pointer %null-pointer)
                         (catch 'morph-error (lambda () (call-with-mpi noop))
                           (lambda (key origin template messages kinds)
                             (display (car messages))))
                         (call "MPI_Finalize"))))
  (assert-equal 0 status)
  (assert-true (string-contains output "MPI_THREAD_FUNNELED")))

(test "the procedures need call-with-mpi"
  (let ((kind (if (have-mpi?) 'device 'unsupported)))
    (assert-error kind 'mpi-rank (mpi-rank))
    (assert-error kind 'mpi-mesh (mpi-mesh))
    (assert-error 'value 'call-with-mpi (call-with-mpi 3))))

(test "without the library they are unsupported"
  (define-values (status output)
    (run-guile '(begin (use-modules (morph) (morph mpi))
                       (setenv "MORPH_EXTENSION_DIR" "/nonexistent")
                       (for-each (lambda (thunk)
                                   (display (with-exception-handler
                                                morph-error-kind
                                              thunk #:unwind? #t)))
                                 (list (lambda () (call-with-mpi noop))
                                       mpi-size)))))
  (assert-equal '(0 "unsupportedunsupported") (list status output)))
