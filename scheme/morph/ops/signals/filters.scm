;;; Convolutions of vectors, and recursive filters.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops signals filters)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph ops arguments axes)
  #:use-module ((morph ops arguments fill) #:select (filled-beside))
  #:use-module ((morph ops assembly) #:select (morph-concat morph-pad))
  #:use-module ((morph ops control) #:select (morph-if))
  #:use-module ((morph ops conversion) #:select (morph->scalar))
  #:use-module (morph ops elementwise)
  #:use-module (morph ops fft)
  #:use-module ((morph ops indexing indices) #:select (check-choice))
  #:use-module ((morph ops realization) #:select (morph-check))
  #:use-module (morph ops reductions)
  #:use-module (morph ops views)
  #:use-module ((morph ops windows) #:select (morph-windows))
  #:use-module (morph primitives convolution)
  #:use-module (morph primitives empty)
  #:use-module (morph primitives map)
  #:use-module (morph primitives recurrence)
  #:use-module (morph primitives slides)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (convolve
            correlate
            linear-filter))

(define (->vector object what)
  "Return a user's number, or vector that is not empty.  WHAT names it."
  (let ((x (->morphism object)))
    (when (or (> (rank-of x) 1) (known-zero? (size-of x)))
      (raise-morph-error
       'shape "~a must be a vector with some elements, not of shape ~a"
       what (shape-list x)
       #:hint (and (> (rank-of x) 1)
                   "morph-vmap takes a batch, and morph-conv takes images")))
    (flatten x)))

(define (convolve-lines lines taps start count)
  "Return COUNT elements, from number START, of the full convolution of each of
LINES, along the last axis, with the vector TAPS."
  (define (of-parts line-part tap-part)
    (convolve-lines (line-part lines) (tap-part taps) start count))
  (define (complex? x) (dtype-complex? (dtype-of x)))
  (cond ((complex? taps)
         (morph-complex (morph- (of-parts morph-real morph-real)
                                (of-parts morph-imag morph-imag))
                        (morph+ (of-parts morph-real morph-imag)
                                (of-parts morph-imag morph-real))))
        ((complex? lines)
         (morph-complex (of-parts morph-real identity)
                        (of-parts morph-imag identity)))
        (else
         (let ((others (drop-right (shape-list lines) 1))
               (extent (last (shape-list lines))))
           (reshape (make-convolution
                     (reshape lines (vector (apply * others) 1 extent))
                     (reshape (morph-reverse taps) (vector 1 1 (size-of taps)))
                     1 (list (make-slide 1 (- (size-of taps) 1 start)
                                         (- (+ start count) extent) 1)))
                    (list->vector `(,@others ,count)))))))

;;; Convolution

(define (by-overlaps long short start count)
  "Return the sums of only the products in which LONG and SHORT overlap."
  (define (windows x)
    (narrow (morph-windows (morph-pad x (1- (size-of short))) (size-of short))
            0 start count))
  (define present (filled-beside long #t 'bool (shape-of long)))
  (morph-sum (morph-where (windows present)
                          (morph* (windows long) (morph-reverse short))
                          0)
             #:axis 1))

(define (all-finite x)
  "Return whether all of X is finite; as an array, if that is not yet known."
  (or (not (dtype-inexact? (dtype-of x)))
      (let ((answer (morph-all (morph-isfinite x))))
        (if (variable-array? x) answer (morph->scalar answer)))))

;; The kernel's zeros around LONG would make NaN of a tap that is not finite.
(define (by-kernel long short start count finite)
  (define (quickly) (convolve-lines long short start count))
  (cond ((eq? finite #t) (quickly))
        ((not finite) (by-overlaps long short start count))
        (else
         (morph-if finite (quickly) (by-overlaps long short start count)))))

(define (by-shifts long short start count finite)
  "Like by-kernel, but the middle is a sum of shifted copies of LONG."
  (let* ((reach (1- (size-of short)))
         (inside (- (size-of long) reach)))
    (define (end from start count)
      (if (zero? count)
          '()
          (list (by-kernel (narrow long 0 from reach) short start count
                           finite))))
    (morph-concat
     `(,@(end 0 start (- reach start))
       ,(apply morph+ (map (lambda (tap shift)
                             (morph* tap (narrow long 0 shift inside)))
                           (morph-unstack short) (iota (1+ reach) reach -1)))
       ,@(end inside reach (- (+ start count) (size-of long)))))))

(define (directly long short start count finite)
  ;; A few taps over a long signal are quickest as one fused pass.
  ((if (and (number? (size-of short)) (<= (size-of short) 12)
            (known<= 4096 (size-of long)))
       by-shifts
       by-kernel)
   long short start count finite))

(define (quick-length least)
  "Return a length from LEAST up, not much more, that has only small factors."
  (apply min (map (lambda (odd)
                    (ash odd (integer-length
                              (1- (ceiling-quotient least odd)))))
                  '(1 3 5 9 15 25))))

(define (by-fft long short start count)
  (unless (dtype-inexact? (dtype-of long))
    (raise-morph-error 'dtype "the method fft needs floats, not ~a"
                       (dtype-of long) #:hint "convert them with morph-cast"))
  (let ((n (quick-length
            (size->integer (+ (size-of long) (size-of short) -1)))))
    (define (product transform)
      (morph* (transform long #:n n) (transform short #:n n)))
    (narrow (if (dtype-complex? (dtype-of long))
                (morph-ifft (product morph-fft))
                (morph-irfft (product morph-rfft) #:n n))
            0 start count)))

(define (convolve-vectors a v mode method mirrored? finite)
  "Return the convolution of A and V.  If MIRRORED?, the mode same leaves out
the odd element at the start where V is the longer, as NumPy's correlation
does.  FINITE is as all-finite gives it, for the shorter."
  (let* ((dtype (widened-dtype (result-dtype (list a v))))
         (swap? (< (size-of a) (size-of v)))
         (long (cast (if swap? v a) (compute-dtype dtype)))
         (short (cast (if swap? a v) (compute-dtype dtype)))
         (n (size-of long))
         (m (size-of short))
         (part (lambda (start count)
                 (if (eq? (check-choice method #:method '(direct fft)) 'fft)
                     (by-fft long short start count)
                     (directly long short start count finite)))))
    (cast (case (check-choice mode #:mode '(full same valid))
            ((full) (part 0 (+ n m -1)))
            ((same) (part (quotient (if (and swap? mirrored?) m (1- m)) 2) n))
            ((valid) (part (1- m) (- n m -1))))
          dtype)))

(define (convolve-any a v mode method correlate?)
  (let* ((a (->vector a "each operand"))
         (v (->vector v "each operand"))
         (finite (or (eq? mode 'valid) (eq? method 'fft)
                     (all-finite (if (< (size-of a) (size-of v)) a v)))))
    (by-recipe morph-convolve #f (a v mode method correlate? finite)
      (convolve-vectors a (if correlate? (morph-conj (morph-reverse v)) v)
                        mode method correlate? finite))))

(define (convolve a v mode method) (convolve-any a v mode method #f))
(define (correlate a v mode method) (convolve-any a v mode method #t))

;;; Recursive filters

(define (normalized coefficients lead)
  (let ((quotients (morph/ coefficients lead)))
    (morph-check quotients
                 (morph-and (morph-isfinite quotients) (morph-isfinite lead))
                 "a filter's coefficients must be finite, and the first of its \
denominator must not be 0")))

(define (filter-lines b a lines)
  (let* ((lead (reshape (narrow a 0 0 1) #()))
         (axis (1- (rank-of lines)))
         (order (1- (size-of a)))
         (terms (convolve-lines lines (normalized b lead) 0
                                (extent-of lines axis))))
    (if (known-zero? order)
        terms
        (make-recurrence
         terms
         (broadcast (cast (narrow (normalized a lead) 0 1 order)
                          (dtype-of terms))
                    (with-entry (shape-of lines) axis order))))))

(define (linear-filter b a x axis)
  (let* ((x (->morphism x))
         (axis (->axis axis (rank-of x)))
         (dtype (inexact-dtype (result-dtype (list (->operand b) (->operand a)
                                                   x))))
         (b (->vector b "the numerator"))
         (a (->vector a "the denominator")))
    ;; Feedback magnifies rounding errors, so all is done in double precision.
    (define (wide y . others)
      (cast y (result-dtype (cons* (cast 0 'f64) y others))))
    (if-zero (size-of x)
        (filled-beside x 0 dtype (shape-of x))
        (cast (morph-move-axis (filter-lines (wide b a) (wide a)
                                             (morph-move-axis (wide x a b)
                                                              axis -1))
                               -1 axis)
              dtype))))
