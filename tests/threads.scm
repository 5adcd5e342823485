;;; Eight Guile threads at once, and forks, commands and Ctrl-C beside kernels
;;; of each kind.  The results are those of an undisturbed run.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support workloads)
             (ice-9 atomic)
             (ice-9 receive)
             (ice-9 threads)
             (morph)
             (srfi srfi-1))

(define x (workload-input))
(define procedures (map cdr workloads))
(define expected (map (lambda (work) (fingerprint (work x))) procedures))

(define (on-eight-threads proc)
  "Call PROC on each of 0 to 7, in threads that start together.  Return the
results, or the texts of errors."
  (let* ((go (make-atomic-box #f))
         (threads (map (lambda (i)
                         (begin-thread
                          (while (not (atomic-box-ref go)) (yield))
                          (with-exception-handler describe-exception
                            (lambda () (proc i))
                            #:unwind? #t)))
                       (iota 8))))
    (atomic-box-set! go #t)
    (map join-thread threads)))

(define (assert-each-expected results)
  ;; The last bits of BLAS and LAPACK may depend on the threads that they get.
  (assert-close (make-list 8 expected) results #:rtol 1e-6))

(test "threads share an array and the plans of each kind of kernel"
  (assert-each-expected
   (on-eight-threads
    (lambda (_) (map (lambda (work) (fingerprint (work x))) procedures)))))

(test "threads realize the same abstract morphisms at once"
  (do ((round 0 (1+ round))) ((= round 3))
    (let ((pending (map (lambda (work) (work x)) procedures)))
      (assert-each-expected
       (on-eight-threads (lambda (_) (map fingerprint pending)))))))

(test "threads realize different parts of one graph, and collect meanwhile"
  (do ((round 0 (1+ round))) ((= round 12))
    (let ((chain (unfold (lambda (pair) (= (car pair) 64)) cdr
                         (lambda (pair)
                           (cons (1+ (car pair))
                                 (morph+ (morph-reverse (cdr pair)) 1)))
                         (cons 0 (morph-zeros 5000 #:dtype 's64)))))
      (define (places i)
        (map (lambda (k) (modulo (* (+ k round) (1+ (* 2 i))) 64)) (iota 16)))
      (assert-equal
       (map (lambda (i) (map (lambda (k) (* k 5000)) (places i))) (iota 8))
       (on-eight-threads
        (lambda (i)
          (when (= i round) (gc))
          (map (lambda (k)
                 (morph->scalar (morph-sum (realize (list-ref chain k)))))
               (places i))))))))

(test "threads trace and replay one jitted gradient, on several shapes"
  (let ((f (morph-jit (morph-grad (lambda (x scale)
                                    (morph-sum (morph* x x scale)))))))
    (assert-equal
     (make-list 8 #t)
     (on-eight-threads
      (lambda (i)
        (every (lambda (call)
                 (let ((n (expt 7 (modulo (+ call i) 6))))
                   (= (* i n (1- n))
                      (morph->scalar
                       (morph-sum (f (morph-iota n #:dtype 'f64)
                                     (exact->inexact i)))))))
               (iota 120)))))))

(define (assert-true-elsewhere . body)
  "Assert that BODY is true in a new Guile, which a deadlock would not end."
  (receive (status output)
      (run-guile
       `(begin
          (use-modules (morph) (support workloads) (ice-9 threads)
                       (srfi srfi-1))
          (define x (workload-input))
          (define (right? result expected)
            (< (abs (- (fingerprint result) expected)) (* 1e-6 expected)))
          (define (all-right?)
            (every (lambda (entry expected) (right? ((cdr entry) x) expected))
                   workloads ',expected))
          (define (beside-kernels thunk)
            (let* ((done? #f)
                   (worker (begin-thread
                            (let loop () (and (all-right?) (or done? (loop))))))
                   (result (thunk)))
              (set! done? #t)
              (and (join-thread worker) result)))
          (exit (let () ,@body)))
       #:env '(("MORPH_NUM_THREADS" . "2")))
    (assert-equal '(0 "") (list status output))))

(test "commands run while another thread is in kernels"
  (assert-true-elsewhere
   '(all-right?)
   '(beside-kernels
     (lambda () (every (lambda (_) (zero? (system* "true"))) (iota 60))))))

(test "a child forked during a kernel finishes it, and so does its parent"
  (assert-true-elsewhere
   '(define child #f)
   '(define ones (realize (morph-ones 60000 #:dtype 'f32)))
   '(define sums (morph-sum (morph* (morph-unsqueeze ones 1) ones) #:axis 1))
   ;; Guile warns of the thread that delivers signals.
   '(current-warning-port (%make-void-port "w"))
   '(sigaction SIGALRM (lambda (_) (set! child (primitive-fork))))
   '(setitimer ITIMER_REAL 0 0 0 30000)
   '(realize sums)
   '(while (not child) (usleep 1000))
   '(define fine? (and (morph-all? (morph= sums 60000)) (all-right?)))
   '(when (zero? child) (primitive-_exit (if fine? 0 1)))
   '(and fine? (zero? (cdr (waitpid child))))))

(test "after Ctrl-C at any moment, the same morphism can be realized"
  (assert-true-elsewhere
   '(all-right?)
   '(define armed? #f)
   '(define (interrupt _)
      (when armed?
        (set! armed? #f)
        (throw 'interrupt)))
   '(sigaction SIGINT interrupt)
   '(sigaction SIGALRM (lambda (_) (kill (getpid) SIGINT)))
   '(define (survives? work expected microseconds)
      (let ((result (work x)))
        (catch 'interrupt
          (lambda ()
            (set! armed? #t)
            (setitimer ITIMER_REAL 0 0 0 microseconds)
            (while #t
              (set! result (work x))
              (realize result)))
          noop)
        (right? result expected)))
   `(every (lambda (entry expected)
             (every (lambda (microseconds)
                      (survives? (cdr entry) expected microseconds))
                    '(50 200 700 2000)))
           workloads ',expected)))
