;;; Interrupting a routine of linear algebra, which LAPACK cannot do itself.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support matrices))

(define (output-after-signal handler . body)
  "Run BODY in a new Guile, where (spectrum) is a long routine during which the
expression HANDLER runs once, and (right? w) checks its result."
  (all-values
   (run-guile
    `(begin
       (use-modules (morph) (srfi srfi-1))
       ;; The second-difference matrix, whose eigenvalues are known.
       (define n 900)
       (define a (realize (morph- (morph* 2 (morph-eye n))
                                  (morph-diag (morph-ones (1- n)) -1))))
       (define (right? w)
         (morph-close? w (morph- 2 (morph* 2 (morph-cos
                                              (morph* (morph-range 1 (1+ n))
                                                      (/ (acos -1) (1+ n))))))))
       (define (live-bytes) (assq-ref (morph-memory-stats) 'live-bytes))
       (define (spectrum)
         (define-values (w v) (morph-eigh a))
         ;; The routine has begun once its workspace is live, beside V.
         (let ((begun (+ (live-bytes) (* 3 8 n n))))
           (sigaction SIGALRM
             (lambda (signal)
               (if (> (live-bytes) begun)
                   ,handler
                   (setitimer ITIMER_REAL 0 0 0 2000)))))
         (setitimer ITIMER_REAL 0 0 0 2000)
         (realize w))
       (define (interrupted?)
         (catch 'stop (lambda () (spectrum) #f) (const #t)))
       ,@body))))

(test "the library works at once after an interrupt, and forks"
  (assert-equal '(0 "(#t #t 0)")
                (output-after-signal
                 '(throw 'stop)
                 '(let* ((stopped? (interrupted?))
                         (works? (right? (morph-eigvalsh a))))
                    (display (list stopped? works? (system* "true")))))))

(test "the process exits cleanly while an abandoned routine runs"
  (assert-equal '(0 "#t")
                (output-after-signal '(begin (usleep 1) (throw 'stop))
                                     '(display (interrupted?)))))

(test "an abandoned routine frees its memory when it ends"
  (assert-equal '(0 "freed")
                (output-after-signal
                 '(throw 'stop begun)
                 '(let ((begun (catch 'stop spectrum (lambda (_ bytes) bytes))))
                    (while (> (live-bytes) begun) (usleep 20000))
                    (display "freed")))))

(test "a routine keeps its work for a caller that is long in a handler"
  (assert-equal '(0 "kept #t")
                (output-after-signal
                 '(begin
                    (sleep 2)
                    (when (> (live-bytes) begun) (display "kept ")))
                 '(display (right? (spectrum))))))

(test "a child that is forked in a handler finishes the routine too"
  (assert-equal '(0 "#t#t")
                (output-after-signal
                 '(parameterize ((current-warning-port (%make-void-port "w")))
                    (with-error-to-port (%make-void-port "w")
                      (lambda ()
                        (let ((child (primitive-fork)))
                          (unless (zero? child) (waitpid child))))))
                 '(display (right? (spectrum))))))
