;;; Signals and forks during and after kernels.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness))

;; Hours of work, in no memory.
(define (endless)
  (let ((x (realize (morph-iota 3000000 #:dtype 'f32))))
    (morph-sum (morph-sin (morph* (morph-unsqueeze x 1) x)))))

(define (call-with-alarm handler thunk)
  (sigaction SIGALRM (lambda (signal) (handler)))
  (setitimer ITIMER_REAL 0 0 0 100000)
  (thunk))

(define (sum-of-ones)
  (morph->scalar (morph-sum (morph-ones 5000000))))

(test "a signal's handler can end a long computation, on one thread or two"
  (for-each
   (lambda (threads)
     (parameterize ((morph-threads threads))
       (let ((x (endless)))
         (assert-equal 'stopped
                       (catch 'stop
                         (lambda ()
                           (call-with-alarm (lambda () (throw 'stop))
                                            (lambda () (realize x))))
                         (const 'stopped)))
         (assert-true (abstract-morphism? x))
         (assert-equal 5e6 (sum-of-ones)))))
   '(1 2)))

(test "a handler can compute while a kernel is suspended, as a nested REPL does"
  (let ((x (endless)))
    (assert-equal 5e6
                  (catch 'stop
                    (lambda ()
                      (call-with-alarm (lambda () (throw 'stop (sum-of-ones)))
                                       (lambda () (realize x))))
                    (lambda (key value) value)))))

(test "a kernel goes on correctly after a handler that computes and returns"
  (let* ((seen #f)
         (x (realize (morph-ones 60000 #:dtype 'f32)))
         (y (morph-sum (morph* (morph-unsqueeze x 1) x) #:axis 1)))
    (call-with-alarm (lambda () (set! seen (sum-of-ones)))
                     (lambda () (realize y)))
    (while (not seen) (usleep 1000))
    (assert-equal 5e6 seen)
    (assert-true (morph-all? (morph= y 60000)))))

(test "a forked child has a thread pool of its own"
  (define-values (status output)
    (run-guile '(begin
                  (use-modules (morph))
                  (define (sum)
                    (morph->scalar (morph-sum (morph-ones 5000000))))
                  (sum)
                  (let ((child (primitive-fork)))
                    (if (zero? child)
                        (primitive-_exit (if (= (sum) 5e6) 0 1))
                        (exit (status:exit-val (cdr (waitpid child)))))))
               #:env '(("MORPH_NUM_THREADS" . "2"))))
  (assert-equal 0 status))
