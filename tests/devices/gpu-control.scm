;;; Loops and branches on a GPU, against the CPU.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support gpu) (support harness) (support nests)
             (srfi srfi-1))

(define (recurrent xs h w)
  (call-with-values
      (lambda ()
        (morph-fold-map (lambda (x h)
                          (values (morph-tanh (morph+ x (morph-matmul h w))) h))
                        h xs))
    list))

(test "a recurrent network and its gradient"
  (define (loss . arguments)
    (apply morph+ (map morph-sum (apply recurrent arguments))))
  (assert-agrees 1e-5
                 (lambda (xs h w)
                   (cons ((morph-grad loss #:argnums 2) xs h w)
                         (recurrent xs h w)))
                 (noise 'f32 6 2 4) (noise 'f32 2 4) (noise 'f32 4 4)))

(test "a number as a seed, a test on the device, and one on the host"
  (assert-agrees
   1e-6
   (lambda (x)
     (list (morph-for 0 4 (lambda (i sum) (morph+ sum (morph-index x i))) 0)
           (morph-while (lambda (x) (morph> (morph-max x) 0.1))
                        (lambda (x) (morph* x 0.5)) x)
           (morph-if (morph> (morph-index x 0) 0) x (morph- x))
           (morph-if (morph #t) x (morph- x))
           (morph-for 0 (morph 2) morph+ x)
           (morph-sum (morph-index x (slice 0 (morph 3))))
           (morph-for 0 2 (lambda (i x) (morph-map - x)) x)))
   (noise 'f32 9)))

(test "states on two devices stay there, and so do their derivatives"
  (define (run place)
    (define (loss near far)
      (define (turn i near far)
        (values (morph+ (morph-sin near) (from-device (morph-sum far)) i)
                (morph* far (morph-place (morph-index near i)
                                         (morph-placement far)))))
      (call-with-values (lambda () (morph-for 0 2 turn near far))
        (lambda (near far)
          (morph+ (morph-sum near) (from-device (morph-sum far))))))
    (let* ((arguments (list (noise 'f64 2) (place (noise 'f64 5))))
           (slopes (apply (morph-grad loss #:argnums '(0 1)) arguments)))
      (assert-equal (map morph-placement arguments)
                    (map morph-placement slopes))
      (map morph->list (cons (apply loss arguments) slopes))))
  (assert-close (run identity) (run on-device)))

(test "random nests are those of Scheme's loops"
  (for-each (lambda (seed)
              (check-nest (random-nest seed) identity #:tolerance 1e-9
                          #:placement (gpu-device)))
            (iota 6 1)))

(test "an index out of range is an error, and spares the seed"
  (let ((x (realize (on-device #f32(1 2 3))))
        (places (on-device #s64(0 1 7 2))))
    (assert-error 'index 'morph-set
                  (realize (morph-for 0 4 (lambda (i x) (morph-set x 0 i)) x))
                  "at turn 3")
    (assert-error 'index 'morph-for
                  (realize (morph-for 0 4 (lambda (i x)
                                            (morph-set x 0
                                                       (morph-index places i)))
                                      x)))
    (assert-equal '(1. 2. 3.) (morph->list x))))

(test "a signal's handler can end an endless loop, and the device goes on"
  (let ((x (realize (on-device (morph-ones 100000 #:dtype 'f32)))))
    (define (run count)
      (realize (morph-for 0 count (lambda (i x) (morph-sin x)) x)))
    (define expected (run 2))
    (sigaction SIGALRM (lambda (signal) (throw 'stop)))
    (setitimer ITIMER_REAL 0 0 0 100000)
    (assert-equal 'stop (catch 'stop (lambda () (run (expt 2 50))) identity))
    (assert-true (morph-equal? expected (run 2)))))

(test "the host waits no more often for more turns of a morph-for"
  (assert-passes-with-driver
   "counting-driver.c"
   '(define driver-waits
      ((@ (system foreign) pointer->procedure)
       (@ (system foreign) int) (dynamic-func "driver_waits" (dynamic-link))
       '()))
   '(define w (realize (on-device (noise 'f32 64 64))))
   '(define (waits turn count)
      (let ((before (driver-waits)))
        (realize (morph-for 0 count turn w))
        (- (driver-waits) before)))
   '(for-each
     (lambda (turn)
       (waits turn 60)
       (assert-true (positive? (waits turn 5)))
       (assert-equal (waits turn 5) (waits turn 60)))
     (list (lambda (i x) (morph-tanh (morph+ (morph-matmul x w) i)))
           (lambda (i x) (morph-set x (morph* 0.5 (morph-index w i)) #t i))
           (lambda (i x)
             (morph-set x (morph-sum (morph-index x i (slice 0 i))) i i))
           (lambda (i x) (morph-for 0 2 morph+ x))))))
