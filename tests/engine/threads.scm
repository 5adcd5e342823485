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

;; A donated array serves one realization, and is lost if that is interrupted.
(define procedures (map cdr (alist-delete 'donation workloads)))
(define expected (map (lambda (work) (fingerprint (work x))) procedures))

(define (wait-for box)
  (or (atomic-box-swap! box #f)
      (begin (usleep 500) (wait-for box))))

(define (start-worker)
  "Start a thread, and return its boxes for a thunk and for that one's result."
  (let ((job (make-atomic-box #f))
        (result (make-atomic-box #f)))
    (begin-thread
     (let deep ((n 20000)) (if (zero? n) 0 (1+ (deep (1- n)))))
     (atomic-box-set! result #t)
     (while #t
       (atomic-box-set! result (list (with-exception-handler describe-exception
                                       (wait-for job)
                                       #:unwind? #t)))))
    (wait-for result)
    (cons job result)))

;; Guile 3.0.8 itself can crash if it collects while threads grow their stacks
;; and end.  So these grow theirs now, and never end.
(gc-disable)
(define workers (list-tabulate 8 (lambda (_) (start-worker))))
(gc-enable)

(define (on-eight-threads proc)
  "Call PROC on each of 0 to 7, at once.  Return the results, or errors' texts."
  (for-each (lambda (worker i)
              (atomic-box-set! (car worker) (lambda () (proc i))))
            workers (iota 8))
  (map (compose car wait-for cdr) workers))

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
          (define works (alist-delete 'donation workloads))
          (define (right? result expected)
            (< (abs (- (fingerprint result) expected)) (* 1e-6 expected)))
          (define (all-right?)
            (every (lambda (entry expected) (right? ((cdr entry) x) expected))
                   works ',expected))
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
           works ',expected)))
