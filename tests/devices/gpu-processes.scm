;;; What a GPU's kernel set does with signals, threads and forks.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support gpu)
             (morph)
             (ice-9 threads)
             (srfi srfi-1))

(test "the driver keeps none of the process's signals"
  (gpu-device)
  (assert-passes
   '()
   '(use-modules (system foreign) (rnrs bytevectors))
   '(define sigaction*
      (pointer->procedure int (dynamic-func "sigaction" (dynamic-link))
                          (list int '* '*)))
   '(define (handlers)
      (map (lambda (signal)
             (let ((action (make-bytevector 256 0)))
               (sigaction* signal %null-pointer (bytevector->pointer action))
               (pointer-address
                (dereference-pointer (bytevector->pointer action)))))
           (iota 31 1)))
   '(sigaction SIGINT (const #t))
   '(define before (handlers))
   '(assert-equal '(2 3) (morph->list (morph+ (on-device '(1 2)) 1)))
   '(assert-equal before (handlers))))

(test "a forked child gets an error, not a hang"
  (gpu-device)
  (assert-passes
   '()
   '(define x (realize (morph+ (on-device '(1 2)) 1)))
   '(define (refused? thunk)
      (catch 'morph-error (lambda () (thunk) #f)
        (lambda (key origin template messages kinds)
          (string-contains (car messages) "forked"))))
   '(define child (primitive-fork))
   '(when (zero? child)
      (primitive-exit (if (and (refused? (lambda () (morph->list x)))
                               (refused? (lambda () (realize (morph+ x 1))))
                               (refused? (lambda () (on-device (iota 9999))))
                               (equal? '(2) (morph->list (morph+ '(1) 1))))
                          0
                          1)))
   '(assert-equal 0 (cdr (waitpid child)))
   '(assert-equal '(2 3) (morph->list x))))

(test "threads share a device, and each sees only its own faults"
  (let ((a (on-device (iota 1000))))
    (define (attempts divisor)
      (let ((b (on-device (make-list 1000 divisor))))
        (call-with-new-thread
         (lambda ()
           (delete-duplicates
            (map (lambda (_)
                   (catch 'morph-error
                     (lambda () (last (morph->list (morph-modulo a b))))
                     (const 'error)))
                 (iota 50)))))))
    (assert-equal '((error) (9) (error) (5))
                  (map join-thread (map attempts '(0 10 0 7))))))
