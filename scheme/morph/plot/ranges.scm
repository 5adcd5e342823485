;;; Positions along an axis, and their ranges.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; A value is its own position, or on a log axis its logarithm to the base 10
;;; is.  A range is a pair of the positions at two ends.

(define-module (morph plot ranges)
  #:use-module (morph)
  #:use-module (morph core errors)
  #:use-module (srfi srfi-1)
  #:export (positions
            end-positions
            values-at
            range-span
            flipped
            ascending
            drawable-range
            spanning-range
            finite-ends
            data-range
            with-margins))

(define (positions x log?)
  "Return the positions of X, or NaN for what has none."
  (let ((x (if log? (morph-log10 x) x)))
    (morph-where (morph-isfinite x) x +nan.0)))

(define (end-positions x log?)
  "Like positions, for the ends of bars, which may lie infinitely far."
  (if log? (morph-log10 (morph-maximum x 0)) x))

(define (values-at positions log?)
  (if log? (morph-pow 10.0 positions) positions))

;; Gnuplot's arithmetic on an axis overflows, or loses its ticks, past these.
(define largest-value 1e300)
(define smallest-span 1e-290)
(define smallest-relative-span 1e-13)

(define (range-span range)
  (- (cdr range) (car range)))

(define (range-magnitude range)
  (max (abs (car range)) (abs (cdr range))))

(define (flipped range)
  (cons (cdr range) (car range)))

(define (ascending range)
  (if (negative? (range-span range)) (flipped range) range))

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

(define (spanning-range ends log?)
  "Return a range that holds each of the list of positions ENDS."
  (if (null? ends)
      '(0.0 . 1.0)
      (let ((low (apply min ends)) (high (apply max ends)))
        (if (and log? (< (- high low) 1e-10))
            (cons (- low 0.5) (+ high 0.5))
            (drawable-range low high)))))

(define* (data-range arrays #:optional log?)
  "Return a range that holds each finite position in ARRAYS, of floats."
  (spanning-range (append-map finite-ends arrays) log?))

(define (with-margins range)
  (let ((margin (* 0.03 (range-span range))))
    (cons (- (car range) margin) (+ (cdr range) margin))))
