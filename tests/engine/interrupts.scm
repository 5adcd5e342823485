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

(define (stop-with-alarm thunk)
  (catch 'stop
    (lambda () (call-with-alarm (lambda () (throw 'stop)) thunk))
    (const 'stopped)))

(define (for-ever proc . seeds)
  (apply morph-for 0 (expt 2 50) proc seeds))

(test "it can end any loop, whose seeds are then as they were"
  (define seed (realize (morph-ones 1000)))
  (for-each
   (lambda (x)
     (assert-equal 'stopped (stop-with-alarm (lambda () (realize x))))
     (assert-true (abstract-morphism? x))
     (assert-equal 1000. (morph->scalar (morph-sum seed))))
   (list (for-ever (lambda (i x) x) seed)
         (for-ever (lambda (i x) (morph-set x 0 (morph-modulo i 1000))) seed)
         (for-ever (lambda (i x) (morph-for 0 0 morph+ x)) seed)
         (for-ever (lambda (i x) (morph-if (morph< i 0) (morph- x) x)) seed)
         (for-ever (lambda (i x) (morph-map - x)) seed)
         (for-ever (lambda (i x) (morph-sin x)) (morph-ones 1000000))
         (morph-while (const #t) identity seed)
         (morph-while (lambda (x) (morph-all (morph< x 2))) morph-sin seed))))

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
