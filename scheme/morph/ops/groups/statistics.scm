;;; The statistics of morph-group-by.  Values are scattered by their ids into a
;;; table, whose unused entries are left out at the end.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops groups statistics)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph graph coerce)
  #:use-module ((morph graph node) #:select (traced?))
  #:use-module (morph ops arguments fill)
  #:use-module ((morph ops constructors) #:select (morph-iota))
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops gather) #:select (morph-take))
  #:use-module (morph ops groups keys)
  #:use-module ((morph ops indexing) #:select (morph-index slice))
  #:use-module (morph ops indexing indices)
  #:use-module (morph ops queries)
  #:use-module ((morph ops realization) #:select (realize))
  #:use-module (morph ops reductions)
  #:use-module ((morph ops reductions common) #:select (check-ddof midpoint))
  #:use-module ((morph ops scans) #:select (morph-cumsum))
  #:use-module ((morph ops sorting)
                #:select (morph-searchsorted morph-sort))
  #:use-module ((morph ops views) #:select (morph-flatten morph-reshape))
  #:use-module ((morph primitives alias) #:select (stop-gradient))
  #:use-module ((morph primitives map) #:select (cast widened))
  #:use-module (srfi srfi-1)
  #:export (group-by))

;; X and IDS are vectors here, and a table has an entry for each id below SIZE.

(define (scatter combine table x ids)
  (scatter-selection combine table
                     (select-along table ids (1- (morph-rank ids))) x 'strict))

(define (fold-groups combine start x ids size)
  "Return the table that COMBINE, which is sum, min or max, makes of X from
START.  Threads cannot share a table, so each part of a long X has its own."
  (define parts 8)
  ;; Threads that write within a page of each other fight over cache lines.
  (define padded (+ size 512))
  (define cut (* parts (quotient (morph-size x) parts)))
  (define (head x)
    (morph-reshape (morph-index x (slice 0 cut)) (list parts -1)))
  (define (tail x)
    (morph-index x (slice cut #f)))
  (define (table . extents)
    (filled start (morph-dtype x) (list->vector extents)))
  (if (< cut (* 64 (+ size 1024)))
      (scatter combine (table size) x ids)
      (scatter combine
               ((case combine ((min) morph-min) ((max) morph-max)
                      (else morph-sum))
                (morph-index (scatter combine (table parts padded)
                                      (head x) (head ids))
                             #t (slice 0 size))
                #:axis 0)
               (tail x) (tail ids))))

(define (may-have? test x)
  "Return false if TEST is sure to hold for no element of X."
  (or (traced? x) (morph-any? (test x))))

(define (huge? x)
  (morph> (morph-abs x) 1e100))

(define (tiny? x)
  (morph-and (morph< (morph-abs x) 1e-100) (morph!= x 0)))

(define (units x ids size)
  "Return the table of powers of two that keep the sums and squares of X in
range, or #f if none is needed."
  (and (may-have? (lambda (x) (morph-or (huge? x) (tiny? x))) x)
       (let ((top (fold-groups 'max 0 (morph-abs (stop-gradient x)) ids size)))
         (morph-where (huge? top) (expt 2. 600)
                      (morph-where (tiny? top) (expt 2. -600) 1.)))))

(define (scaled-moment op x ids size counts ddof unit)
  (define (average x ddof)
    (morph/ (fold-groups 'sum 0 x ids size)
            (morph-maximum 0 (morph- (cast counts 'f64) ddof))))
  (let* ((x (if unit (morph/ x (morph-take unit ids)) x))
         (mean (average x 0)))
    (define (scale y)
      (if unit (morph* y unit) y))
    (define (variance)
      (average (morph-square (morph- x (morph-take mean ids))) ddof))
    (case op
      ((mean) (scale mean))
      ((var) (scale (scale (variance))))
      ((std) (scale (morph-sqrt (variance)))))))

(define (moment op x ids size counts ddof)
  "Return the means, variances or deviations of the f64 X.  Results of a usual
size show that X needs no units, which spares a pass over it."
  (let* ((in (lambda (unit) (scaled-moment op x ids size counts ddof unit)))
         (plain (and (not (traced? x)) (realize (in #f)))))
    (if (and plain
             (morph-all? (morph-or (morph= counts 0)
                                   (morph-and (morph< (morph-abs plain) 1e100)
                                              (morph> (morph-abs plain)
                                                      1e-100)))))
        plain
        (or (and=> (units x ids size) in) plain))))

(define (starts counts)
  (morph- (morph-cumsum counts) counts))

(define (entries sorted positions)
  (morph-take sorted positions #:out-of-range 'clamp))

(define (middles x ids low high)
  "Return the midpoints between the elements of X that are at the positions LOW
and HIGH, in the order of ids and then of values: that of complex numbers."
  (let ((sorted (morph-sort (morph-complex (cast ids 'f64) x))))
    (midpoint (morph-imag (entries sorted low))
              (morph-imag (entries sorted high)))))

(define (middles-of-few x ids size low high)
  "Do the same for large groups.  Integers with an id and a value's leading bits
sort much faster, and leave only the few values that tie with a middle one."
  (let* ((shift (1+ (integer-length size)))
         (bits (morph-bitcast x 's64))
         (ordered (morph-where (morph< bits 0) (morph- (ash -1 63) bits) bits))
         (rough (realize (morph+ (morph-shift-left (cast ids 's64) (- 64 shift))
                                 (morph-shift-right ordered shift))))
         (sorted (realize (morph-sort rough)))
         (least (entries sorted low))
         (most (entries sorted high))
         (rows (true-positions
                (morph-and (morph>= rough (morph-take least ids))
                           (morph<= rough (morph-take most ids)))))
         (ids (morph-take ids rows))
         (offset (morph- (starts (count-indices ids size 'strict))
                         (morph-searchsorted sorted least))))
    (middles (morph-take x rows) ids (morph+ low offset) (morph+ high offset))))

(define (median x ids size counts)
  (define (position rank)
    (morph+ (starts counts) (morph-shift-right rank 1)))
  (let ((low (position (morph- counts 1)))
        (high (position counts)))
    (cond ((zero? (morph-size x)) counts)
          ((or (traced? x) (< (morph-size x) (* 16 (+ size 1024))))
           (middles x ids low high))
          (else (middles-of-few x ids size low high)))))

(define (statistic op x ids size counts ddof)
  (define dtype (morph-dtype x))
  (define (unless-empty table)
    (morph-where (morph> counts 0) (cast table (inexact-dtype dtype)) +nan.0))
  (define (extreme least greatest)
    (fold-groups op (if (eq? op 'max) least greatest) x ids size))
  (case op
    ((count) counts)
    ((sum) (if (dtype-inexact? dtype)
               (let ((x (cast x (compute-dtype dtype))))
                 (cast (fold-groups 'sum 0 x ids size) dtype))
               (sum-segments x ids size 'strict)))
    ((min max)
     (cond ((dtype-inexact? dtype) (unless-empty (extreme -inf.0 +inf.0)))
           ((eq? dtype 'bool) (extreme #f #t))
           (else (call-with-values (lambda () (integer-range dtype)) extreme))))
    ((median) (unless-empty (median (cast x 'f64) ids size counts)))
    (else (unless-empty (moment op (cast x 'f64) ids size counts ddof)))))

(define (per-column op x ids size counts ddof)
  "Return the table with OP of each column of the array X.  NaNs go to one more
group, which is then left out."
  (let* ((rest (cdr (vector->list (morph-shape x))))
         (width (apply * rest))
         (total (* size width))
         (x (morph-flatten x))
         (gaps? (and (dtype-inexact? (morph-dtype x))
                     (may-have? morph-isnan x))))
    (morph-reshape
     (if (and (= width 1) (not gaps?))
         (statistic op x ids size counts ddof)
         (let* ((ids (morph-flatten
                      (morph+ (morph* (morph-index ids #t 'new) width)
                              (morph-iota width #:dtype 's64))))
                (ids (if gaps? (morph-where (morph-isnan x) total ids) ids))
                (ids (cast ids (if (< total (ash 1 30)) 's32 's64))))
           (morph-index (statistic op x ids (1+ total)
                                   (count-indices ids (1+ total) 'strict) ddof)
                        (slice 0 total))))
     (cons size rest))))

(define (->real object what)
  (let ((x (widened (->fixed object))))
    (when (dtype-complex? (morph-dtype x))
      (raise-morph-error 'dtype "~a must be real, not ~a" what (morph-dtype x)))
    x))

(define (->key object x)
  (let* ((key (->real object "keys"))
         (shapes (map (compose vector->list morph-shape) (list key x))))
    (match shapes
      (((rows) (rows . _)) (realize (stop-gradient key)))
      (_ (apply raise-morph-error 'shape "expected a vector with a key for \
each row of the values, got the shapes ~a and ~a" shapes)))))

(define (without-nan-keys x keys)
  "Return the list of X and the KEYS, less the rows in which a key is NaN."
  (let ((known (reduce morph-and #f
                       (filter-map (lambda (key)
                                     (and (dtype-inexact? (morph-dtype key))
                                          (morph= key key)))
                                   keys))))
    (if (or (not known) (morph-all? known))
        (cons x keys)
        (let ((rows (true-positions known)))
          (map (lambda (x) (morph-take x rows)) (cons x keys))))))

(define (group-by op keys x ddof)
  "Do the work of morph-group-by."
  (unless (memq op '(count sum mean min max var std median))
    (raise-morph-error 'value "the operation is count, sum, mean, min, max, \
var, std or median, not ~a" (brief op)))
  (check-ddof ddof)
  (match-let* ((several? (and (pair? keys) (list? keys)
                              (not (any scalar? keys))))
               (x (->real x "values"))
               ((x . keys)
                (without-nan-keys x (map (lambda (key) (->key key x))
                                         (if several? keys (list keys)))))
               ((ids size decode) (number-keys (realize keys)))
               (counts (realize (count-indices (realize ids) size 'strict)))
               (used (true-positions (morph> counts 0))))
    (values ((if several? identity car) (decode used))
            (morph-take (per-column op x ids size counts ddof) used))))
