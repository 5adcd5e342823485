;;; Public procedures: a progress bar.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops progress)
  ;; Not (ice-9 atomic): it loads the compiler, which slows every collection.
  #:use-module ((ice-9 threads) #:select (make-mutex with-mutex))
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:export (call-with-progress))

(define bar-width 24)
(define redraw-interval (quotient internal-time-units-per-second 10))

;; Bars inside another would fight it for the line, and are not shown.
(define %bar-shown? (make-fluid #f))

(define (clock-text seconds)
  (let ((whole (inexact->exact (round seconds))))
    (simple-format #f "~a:~a" (quotient whole 60)
                   (string-pad (number->string (remainder whole 60)) 2 #\0))))

(define (bar-text done total seconds)
  (let* ((fraction (if (>= done total) 1 (/ done total)))
         (percent (number->string (floor (* 100 fraction)))))
    (simple-format #f "[~a] ~a% ~a/~a ~a~a"
                   (string-pad-right
                    (make-string (floor (* bar-width fraction)) #\#)
                    bar-width #\.)
                   (string-pad percent 3) done total (clock-text seconds)
                   (if (< 0 fraction 1)
                       (simple-format
                        #f ", ~a left"
                        (clock-text (* seconds (1- (/ fraction)))))
                       ""))))

(define (check-steps steps)
  (unless (and (exact-integer? steps) (>= steps 0))
    (with-origin 'call-with-progress
      (raise-morph-error
       'value "a number of steps is an integer from 0 up, not ~a"
       (brief steps)))))

(define (call-with-bar port total proc)
  "Call PROC with a procedure that adds its argument to a bar on PORT."
  (define start (get-internal-real-time))
  (define done 0)
  (define drawn start)
  (define lock (make-mutex 'recursive))
  (define open? #f)
  (define width 0)
  (define (draw ending)
    (let ((text (bar-text done total
                          (/ (- (get-internal-real-time) start)
                             internal-time-units-per-second))))
      (set! width (max width (string-length text)))
      (display (string-append "\r" (string-pad-right text width) ending) port)
      (force-output port)))
  (define (advance steps)
    (with-mutex lock
      (set! done (+ done steps))
      (let ((now (get-internal-real-time)))
        (when (and open? (>= (- now drawn) redraw-interval))
          (set! drawn now)
          (draw "")))))
  (dynamic-wind
    (lambda () (set! open? #t) (draw ""))
    (lambda () (with-fluids ((%bar-shown? #t)) (proc advance)))
    (lambda () (set! open? #f) (draw "\n"))))

(define-operation (call-with-progress total proc)
  "Call @var{proc} with a procedure that advances a bar of @var{total} steps, by
one or by its argument, and return the values of @var{proc}.  The bar is drawn
on the current error port, and only if that is a terminal."
  (make-plain! total)
  (define (run advance)
    (with-origin #f
      (proc (lambda* (#:optional (steps 1))
              (make-plain! steps)
              (check-steps steps)
              (advance steps)))))
  (check-steps total)
  (check-procedure proc)
  (if (and (isatty? (current-error-port)) (not (fluid-ref %bar-shown?)))
      (call-with-bar (current-error-port) total run)
      (run (const *unspecified*))))
