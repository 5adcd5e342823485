;;; Public procedures: resampling to other extents, as Pillow does it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops resize)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module ((morph core extension) #:select (%make-storage))
  #:use-module (morph core shapes)
  #:use-module ((morph core size) #:select (size? size->integer))
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops constructors)
  #:use-module (morph ops contractions)
  #:use-module (morph ops control)
  #:use-module (morph ops elementwise)
  #:use-module (morph ops gather)
  #:use-module (morph ops reductions)
  #:use-module (morph ops views)
  #:use-module (morph ops windows)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-4)
  #:use-module (srfi srfi-11)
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

(define (working-dtype dtype)
  (cond ((dtype-inexact? dtype) (compute-dtype dtype))
        ((<= (dtype-size dtype) 2) 'f32)
        (else 'f64)))

(define (bands from to block radius filter)
  "Cut TO outputs into blocks of BLOCK, each made from a window of FROM inputs.
Return where the windows start, and the weights by block, output and input.  The
filter widens as it shrinks, so that every input counts."
  (let* ((scale (/ from to))
         (width (max 1 scale))
         (reach (* radius width))
         (count (ceiling-quotient to block))
         (size (min from (ceiling (+ (* scale (1- block)) (* 2 reach)))))
         ;; The last block is filled up with the last output.
         (outputs (morph-minimum (morph-iota (* count block) #:dtype 'f64)
                                 (1- to)))
         (centres (morph-reshape (morph* (morph+ outputs 0.5) scale)
                                 (list count block 1)))
         (starts (morph-clip (morph-floor (morph+ (narrow centres 1 0 1)
                                                  (- 1/2 reach)))
                             0 (- from size)))
         (distances (morph- (morph+ starts (morph-iota size) 0.5) centres))
         (weights (filter (morph/ (morph-abs distances) width))))
    (values (morph-cast (morph-flatten starts) 's64)
            (morph/ weights (morph-sum weights #:axis 2 #:keepdims? #t)))))

(define (by-products x axis starts weights)
  "Return the WEIGHTS' sums of X's windows along AXIS, by a product for each
block.  The last block is whole."
  (let* ((shape (shape-list x))
         (rank (rank-of x))
         (count (extent-of weights 0))
         (block (extent-of weights 1))
         ;; A window's entries are copied in the order in which they lie.
         (place (if (= axis (1- rank)) rank (1+ axis)))
         (windows (morph-move-axis
                   (morph-windows x (extent-of weights 2) #:axis axis)
                   (list axis -1) (list 0 place)))
         (chosen (morph-cast (morph-take windows starts)
                             (working-dtype (dtype-of x))))
         (sums (morph-contract weights chosen #:batch '((0) (0))
                               #:contracting `((2) (,place)))))
    (morph-reshape (morph-move-axis sums '(0 1) (list axis (1+ axis)))
                   `(,@(take shape axis) ,(* count block)
                     ,@(drop shape (1+ axis))))))

(define (by-sums x axis starts weights)
  "Like by-products, for blocks of one.  A NaN without weight is left out."
  (let* ((size (extent-of weights 2))
         (places (morph+ (morph-unsqueeze starts 1) (morph-iota size)))
         (weights (morph-reshape weights
                                 (cons* -1 size
                                        (make-list (- (rank-of x) axis 1) 1))))
         (chosen (morph-cast (morph-take x places #:axis axis)
                             (working-dtype (dtype-of x)))))
    (morph-sum (morph-where (morph= weights 0) 0 (morph* chosen weights))
               #:axis (1+ axis))))

(define (filtered x axis from to method products?)
  (let*-values (((dtype) (dtype-of x))
                ((starts weights)
                 (apply bands from to (if products? (min to 16) 1)
                        (assq-ref filters method)))
                ((sums) ((if products? by-products by-sums)
                         x axis starts
                         (morph-cast weights
                                     (real-dtype (working-dtype dtype)))))
                ((sums) (narrow sums axis 0 to)))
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
        ((= i to) (make-concrete 's64 (vector to) places 0 #(1) #f))
      (s64vector-set! places i
                      (min (1- from) (inexact->exact (floor centre)))))))

(define (resized-axis x axis to method products?)
  (let ((from (size->integer (extent-of x axis))))
    (cond ((= from to) x)
          ((zero? to) (narrow x axis 0 0))
          ((zero? from)
           (raise-morph-error 'shape "cannot resize the empty axis ~a of ~a"
                              axis (shape-list x)))
          ((eq? method 'nearest)
           (morph-take x (nearest-places from to) #:axis axis))
          (else (filtered x axis from to method products?)))))

(define (known length)
  (if (size? length) 1 length))

(define (worth-products? x targets)
  "Return true if X has enough lines along each axis to pay for the weights of
whole blocks, and it or its result is not small.  Products are then faster
than sums."
  (let* ((old (map known (shape-list x)))
         (new (map (lambda (to from) (known (or to from))) targets old))
         (size (apply * old)))
    (and (>= (max size (apply * new)) (ash 1 16))
         (every (lambda (to from) (or (not to) (>= size (* 16 from))))
                targets old))))

(define (resized x targets method)
  "Return a new array: X with the extents TARGETS, where those are not #f."
  (define (attempt products?)
    ;; From the last axis to the first, as Pillow does: integers are rounded and
    ;; clipped after each.
    (fold-right (lambda (axis to x)
                  (if to
                      (resized-axis x axis (size->integer to) method products?)
                      x))
                x (iota (rank-of x)) targets))
  (cond ((or (eq? method 'nearest) (not (worth-products? x targets)))
         (morph-cast (attempt #f) (dtype-of x)))
        ((dtype-inexact? (dtype-of x))
         ;; A product spreads a NaN or an infinity over its whole block.
         (let* ((y (attempt #t))
                (smaller (if (< (known (size-of x)) (known (size-of y))) x y)))
           (morph-if (morph-all (morph-isfinite smaller)) y (attempt #f))))
        (else (morph-cast (attempt #t) (dtype-of x)))))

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
      (resized x targets method))))
