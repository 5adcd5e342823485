;;; Public procedures: resampling to other extents, as Pillow does it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops resize)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module ((morph core extension) #:select (%make-storage))
  #:use-module (morph core shapes)
  #:use-module ((morph core size) #:select (size->integer))
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops assembly)
  #:use-module (morph ops constructors)
  #:use-module (morph ops elementwise)
  #:use-module (morph ops gather)
  #:use-module (morph ops reductions)
  #:use-module (morph ops views)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-4)
  #:export (morph-resize))

(define (triangle distance)
  (morph-maximum 0 (morph- 1 distance)))

(define (keys-cubic distance)
  (let ((square (morph* distance distance)))
    (morph-where (morph< distance 1)
                 (morph+ (morph* square (morph- (morph* 1.5 distance) 2.5)) 1)
                 (let ((rest (morph-maximum 0 (morph- 2 distance))))
                   (morph* 0.5 rest rest (morph- 1 distance))))))

;; Each filter's radius, and its weight at a distance.
(define filters
  `((linear 1 ,triangle) (cubic 2 ,keys-cubic)))

(define (taps from to radius filter)
  "Return which of FROM inputs make each of TO outputs, and their weights, as
two matrices with a column for each output.  The filter widens as it shrinks, so
that every input counts."
  (let* ((scale (/ from to))
         (width (max 1 scale))
         (reach (* radius width))
         (centres (morph* (morph+ (morph-iota to #:dtype 'f64) 0.5) scale))
         (start (morph-maximum 0 (morph-floor (morph+ centres (- 1/2 reach)))))
         (count (min from (ceiling (* 2 reach))))
         (places (morph+ start (morph-unsqueeze (morph-iota count) 1)))
         (distances (morph-abs (morph- (morph+ places 0.5) centres)))
         (weights (morph-where (morph< places from)
                               (filter (morph/ distances width))
                               0))
         ;; An input without weight must not spread its NaN, so the nearest one
         ;; stands in for it.
         (places (morph-where (morph= weights 0) (morph-floor centres) places)))
    (values (morph-cast places 's64)
            (morph/ weights (morph-sum weights #:axis 0)))))

(define (working-dtype dtype)
  (cond ((dtype-inexact? dtype) (compute-dtype dtype))
        ((<= (dtype-size dtype) 2) 'f32)
        (else 'f64)))

(define (sum-along x axis)
  ;; Adding a few slices takes two thirds of the time of a reduction.
  (if (<= (extent-of x axis) 32)
      (apply morph+ (morph-unstack x axis))
      (morph-sum x #:axis axis)))

(define (filtered x axis from to radius filter)
  (define dtype (dtype-of x))
  (define-values (places weights) (taps from to radius filter))
  (let* ((inputs (morph-cast (morph-take x places #:axis axis)
                             (working-dtype dtype)))
         (weights (morph-reshape
                   (morph-cast weights (real-dtype (dtype-of inputs)))
                   (append (shape-list weights)
                           (make-list (- (rank-of x) axis 1) 1))))
         (sums (sum-along (morph* inputs weights) axis)))
    ;; A cast to integers saturates.
    (morph-cast (if (dtype-inexact? dtype) sums (morph-floor (morph+ sums 0.5)))
                dtype)))

(define (nearest-places from to)
  "Return the input under the centre of each output.  Pillow adds up the steps,
whose rounding decides where a centre lies between two inputs."
  (let ((places (%make-storage 's64 to))
        (step (exact->inexact (/ from to))))
    (do ((i 0 (1+ i))
         (centre (/ step 2) (+ centre step)))
        ((= i to) (make-concrete 's64 (vector to) places))
      (s64vector-set! places i
                      (min (1- from) (inexact->exact (floor centre)))))))

(define (resized-axis x axis to method)
  (let ((from (size->integer (extent-of x axis))))
    (cond ((= from to) x)
          ((zero? to) (narrow x axis 0 0))
          ((zero? from)
           (raise-morph-error 'shape "cannot resize the empty axis ~a of ~a"
                              axis (shape-list x)))
          ((eq? method 'nearest)
           (morph-take x (nearest-places from to) #:axis axis))
          (else (apply filtered x axis from to (assq-ref filters method))))))

(define (check-method method dtype)
  (unless (or (eq? method 'nearest) (assq method filters))
    (raise-morph-error 'value "there is no method ~a" (brief method)
                       #:hint "there are nearest, linear and cubic"))
  (when (and (eq? dtype 'bool) (not (eq? method 'nearest)))
    (raise-morph-error 'dtype "cannot interpolate between booleans"
                       #:hint "use #:method 'nearest, or morph-cast")))

(define-operation (morph-resize x extents #:key (method 'linear))
  "Return @var{x} with its last axes resampled to @var{extents}, in which
@code{#f} keeps an axis.  @var{method} is @code{nearest}, @code{linear} or
@code{cubic}; the last two smooth where they shrink.  Integers are rounded."
  (let* ((x (->morphism x))
         (given (->entries extents))
         (kept (- (rank-of x) (length given))))
    (check-method method (dtype-of x))
    (when (negative? kept)
      (raise-morph-error 'shape "there are ~a extents for the shape ~a"
                         (length given) (shape-list x)))
    (let ((targets (map (lambda (to) (and to (check-integer to "an extent" 0)))
                        (append (make-list kept #f) given))))
      (check-shape (list->vector (map (lambda (to from) (or to from))
                                      targets (shape-list x))))
      ;; From the last axis to the first, as Pillow does: integers are rounded
      ;; and clipped after each.  The result is a new array in any case.
      (morph-cast (fold-right (lambda (axis to x)
                                (if to
                                    (resized-axis x axis (size->integer to)
                                                  method)
                                    x))
                              x (iota (rank-of x)) targets)
                  (dtype-of x)))))
