;;; An element as text, in as few digits as tell it from its dtype's others.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops support digits)
  #:use-module (morph core dtypes)
  #:use-module (morph core extension)
  #:export (element->string))

(define (rounded-to dtype x)
  (let ((storage (%make-storage dtype 1)))
    (%element-set! storage dtype 0 (exact->inexact x))
    (%element-ref storage dtype 0)))

(define (decimal-exponent x)
  "Return the floor of the base-10 logarithm of the exact, positive X."
  (let ((guess (inexact->exact (round (log10 (exact->inexact x))))))
    (if (< x (expt 10 guess)) (1- guess) guess)))

(define (shortest-decimal x dtype precision)
  "Return the shortest decimal that rounds to the positive X in DTYPE, or else X
to PRECISION digits, as an integer and the power of ten that scales it."
  (let* ((exact (inexact->exact x))
         (exponent (decimal-exponent exact)))
    (let loop ((digits 1))
      (let* ((power (- exponent digits -1))
             (unit (expt 10 power))
             (nearest (round (/ exact unit))))
        (define (reads-back? integer)
          (= x (rounded-to dtype (* integer unit))))
        (cond ((reads-back? nearest) (values nearest power))
              ;; Above a power of two, floats are twice as far apart as below.
              ((reads-back? (1+ nearest)) (values (1+ nearest) power))
              ((= digits precision) (values nearest power))
              (else (loop (1+ digits))))))))

(define (decimal->string integer power precision)
  (let* ((text (number->string integer))
         (exponent (+ power (string-length text) -1))
         (digits (string-trim-right text #\0)))
    (define (with-point before)
      (let ((digits (string-pad-right
                     digits (max (1+ before) (string-length digits)) #\0)))
        (string-append (string-take digits before) "."
                       (string-drop digits before))))
    (cond ((<= 0 exponent (1- precision)) (with-point (1+ exponent)))
          ((<= -4 exponent -1)
           (string-append "0." (make-string (- -1 exponent) #\0) digits))
          (else (string-append (with-point 1) "e" (number->string exponent))))))

(define (real->string x dtype precision)
  (cond ((or (zero? x) (not (finite? x))) (number->string x))
        ((negative? x) (string-append "-" (real->string (- x) dtype precision)))
        (else (call-with-values (lambda () (shortest-decimal x dtype precision))
                (lambda (integer power)
                  (decimal->string integer power precision))))))

(define (element->string element dtype precision)
  "Return ELEMENT of DTYPE in Scheme's syntax, in at most PRECISION significant
digits if it is inexact."
  (define (part->string part)
    ;; The 28 of an f6e3m2 is shown in full, though 30 would round to it.
    (real->string (exact->inexact (part element))
                  (widened-dtype (real-dtype dtype)) precision))
  (case (dtype-kind dtype)
    ((float) (part->string real-part))
    ((complex)
     (let ((imaginary (part->string imag-part)))
       (string-append (part->string real-part)
                      (if (memv (string-ref imaginary 0) '(#\+ #\-)) "" "+")
                      imaginary "i")))
    (else (object->string element))))
