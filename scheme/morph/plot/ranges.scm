;;; The range of an axis: a pair of the values at its two ends.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot ranges)
  #:use-module (morph)
  #:use-module (morph core errors)
  #:use-module (srfi srfi-1)
  #:export (range-span
            range-magnitude
            drawable-range
            finite-ends
            data-range
            with-margins))

;; Gnuplot's arithmetic on an axis overflows, or loses its ticks, past these.
(define largest-value 1e300)
(define smallest-span 1e-290)
(define smallest-relative-span 1e-13)

(define (range-span range)
  (- (cdr range) (car range)))

(define (range-magnitude range)
  (max (abs (car range)) (abs (cdr range))))

(define (drawable-range low high)
  "Return the range from LOW up to HIGH, widened if they are too close."
  (let ((size (range-magnitude (cons low high))))
    (when (> size largest-value)
      (raise-morph-error 'value "cannot draw a value of magnitude ~a" size
                         #:hint "the limit is 1e300; scale the values, or take \
their logarithms"))
    (if (> (- high low) (max smallest-span (* size smallest-relative-span)))
        (cons low high)
        (let ((room (if (> size smallest-span) (/ size 10) 1.0)))
          (cons (- low room) (+ high room))))))

(define (finite-ends x)
  "Return the list of X's least and greatest finite values, if it has any."
  (define (extreme reduce otherwise)
    (reduce (morph-where (morph-isfinite x) x otherwise)))
  (if (zero? (morph-size x))
      '()
      (filter finite?
              (map morph->scalar
                   (realize (list (extreme morph-min +inf.0)
                                  (extreme morph-max -inf.0)))))))

(define (data-range arrays)
  "Return a range that holds each finite value of ARRAYS, of floats."
  (let ((ends (append-map finite-ends arrays)))
    (if (null? ends)
        '(0.0 . 1.0)
        (drawable-range (apply min ends) (apply max ends)))))

(define (with-margins range)
  (let ((margin (* 0.03 (range-span range))))
    (cons (- (car range) margin) (+ (cdr range) margin))))
