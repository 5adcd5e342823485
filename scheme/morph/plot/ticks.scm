;;; Where an axis has its ticks, and how their values are spelled.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; A tick is a pair of its position and its text, or #f for a minor one.  Each
;;; procedure returns the finest ticks of which FITS? is true.

(define-module (morph plot ticks)
  #:use-module (ice-9 match)
  #:use-module (srfi srfi-1)
  #:export (linear-ticks
            log-ticks
            named-ticks
            widest-text))

(define (widest texts)
  (fold max 0 (map string-length texts)))

(define (widest-text ticks)
  (widest (filter-map cdr ticks)))

;;; Spelling.  Values are exact, so that 0.3 has one digit, and a timestamp all.

(define (spellings value)
  "Return the list of the plain and the scientific text of the decimal VALUE."
  (let scale ((digits (abs value)) (power 0))
    (cond ((zero? digits) '("0" "0"))
          ((not (integer? digits)) (scale (* digits 10) (1- power)))
          ((zero? (remainder digits 10)) (scale (/ digits 10) (1+ power)))
          (else
           (let* ((text (number->string digits))
                  (whole (+ (string-length text) power))
                  (sign (if (negative? value) "-" "")))
             (define (point-after count)
               (if (= count (string-length text))
                   text
                   (string-append (string-take text count) "."
                                  (string-drop text count))))
             (list (string-append
                    sign
                    (cond ((>= power 0)
                           (string-append text (make-string power #\0)))
                          ((positive? whole) (point-after whole))
                          (else (string-append "0." (make-string (- whole) #\0)
                                               text))))
                   (simple-format #f "~a~ae~a" sign (point-after 1)
                                  (1- whole))))))))

(define (spelled numbers position)
  "Return a tick for each of NUMBERS, all in one notation."
  (let* ((both (map spellings numbers))
         (plain (map first both))
         (scientific (map second both)))
    (map cons (map position numbers)
         (if (<= (widest plain) (max 7 (widest scientific)))
             plain
             scientific))))

;;; Choosing

(define (multiples step low high)
  (let ((start (ceiling (/ low step))))
    (iota (- (1+ (floor (/ high step))) start) (* start step) step)))

(define (round-steps span)
  "Return the round numbers from about a twentieth of SPAN to about SPAN."
  (let ((unit (expt 10 (- (inexact->exact (floor (log10 span))) 1))))
    (filter (lambda (step) (<= (/ span 25) step span))
            (map (lambda (factor) (* unit factor)) '(1/2 1 2 5 10 20 50 100)))))

(define (finest choices fits?)
  "Return the first of CHOICES that FITS?, or else the last with two ticks."
  (match choices
    ((ticks next . _)
     (if (or (fits? (filter cdr ticks)) (< (count cdr next) 2))
         ticks
         (finest (cdr choices) fits?)))
    ((ticks) ticks)))

(define (even-ticks low high position fits?)
  (finest (map (lambda (step) (spelled (multiples step low high) position))
               (round-steps (- high low)))
          fits?))

(define (linear-ticks low high fits?)
  ;; A limit such as 0.3 may lie just beside the tick that it stands for.
  (let ((slack (/ (inexact->exact (- high low)) #e1e9)))
    (even-ticks (- (inexact->exact low) slack) (+ (inexact->exact high) slack)
                (lambda (value) (max low (min high (exact->inexact value))))
                fits?)))

(define (power-of-ten position)
  "Return ten to the POSITION, as an exact number, which cannot overflow."
  (let ((whole (floor position)))
    (* (expt 10 (inexact->exact whole))
       (inexact->exact (expt 10.0 (- position whole))))))

(define (log-ticks low high fits?)
  "Return the ticks of an axis whose positions are logarithms, to the base 10."
  (define slack (/ (- high low) 1e9))
  (define least (power-of-ten (- low slack)))
  (define most (power-of-ten (+ high slack)))
  (define (position value)
    (max low (min high (log10 value))))
  (define (decades stride factors)
    (filter (lambda (value) (<= least value most))
            (append-map (lambda (power)
                          (map (lambda (factor) (* factor (expt 10 power)))
                               factors))
                        (multiples stride (inexact->exact (floor low))
                                   (inexact->exact (ceiling high))))))
  (define (ticks stride factors)
    (let ((major (decades stride factors)))
      (append (spelled major position)
              (if (<= (- high low) 10)
                  (map (lambda (value) (cons (position value) #f))
                       (lset-difference = (decades 1 (iota 9 1)) major))
                  '()))))
  (if (< (- high low) 1)
      (even-ticks least most position fits?)
      (finest (append (if (< (- high low) 3) (list (ticks 1 '(1 2 5))) '())
                      (map (lambda (stride) (ticks stride '(1)))
                           (delete-duplicates
                            (map ceiling (round-steps (- high low))))))
              fits?)))

(define (named-ticks names low high fits?)
  "Return ticks for NAMES, which stand at the positions from 0 on."
  (let ((ticks (filter (lambda (tick) (<= low (car tick) high))
                       (map cons (iota (length names)) names))))
    (finest (map (lambda (stride)
                   (filter (lambda (tick) (zero? (remainder (car tick) stride)))
                           ticks))
                 '(1 2 3 5 10 20 50 100 200 500 1000 2000 5000))
            fits?)))
