;;; The design of Butterworth filters.
;;;
;;; The analogue prototype is the product of 1 / (S - p) over its poles.  The
;;; bilinear transform, with the change of band, puts for S a quotient N / D of
;;; polynomials in the delay.  So each pair of poles gives a real section,
;;; D^2 / (N^2 + c N D + D^2), and an odd pole gives D / (N + D).
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops signals butterworth)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops indexing indices) #:select (check-choice))
  #:use-module ((morph ops queries) #:select (morph-all?))
  #:use-module ((morph ops realization) #:select (morph-check))
  #:use-module ((morph ops reductions) #:select (morph-sum))
  #:use-module ((morph ops signals filters) #:select (convolve))
  #:use-module ((morph ops views) #:select (morph-unstack))
  #:use-module ((morph primitives alias) #:select (stop-gradient))
  #:use-module ((morph primitives map) #:select (cast))
  #:use-module (srfi srfi-1)
  #:export (butterworth))

;; No filter of a higher order is stable, once its coefficients are rounded.
(define greatest-order 128)

(define (product a b)
  (convolve a b 'full 'direct))

(define (demand x condition template . arguments)
  "Return X, if the bool array CONDITION is all true.  Otherwise raise a value
error: now, or if CONDITION is traced, when X is realized."
  (define message (apply simple-format #f template arguments))
  (cond ((traced? condition) (morph-check x condition message))
        ((morph-all? condition) x)
        (else (raise-morph-error 'value "~a" message))))

(define (warped-edges cutoff type fs)
  "Return the vector of the analogue frequencies for a user's CUTOFF."
  (let ((edges (->morphism cutoff))
        (count (if (memq type '(low high)) 1 2)))
    (when (dtype-complex? (dtype-of edges))
      (raise-morph-error 'dtype "a cutoff must be real, not ~a"
                         (dtype-of edges)))
    (unless (and (<= (rank-of edges) 1) (= (size-of edges) count))
      (raise-morph-error 'value "a filter of the type ~a takes ~a, not ~a" type
                         (if (= count 1) "one cutoff" "two cutoffs")
                         (brief cutoff)))
    (let* ((edges (flatten (cast edges 'f64)))
           (rising? (apply morph< `(0 ,@(morph-unstack edges) ,(/ fs 2))))
           (edges (demand edges rising? "cutoffs must rise from above 0 to \
below ~a, half of #:fs" (/ fs 2))))
      (morph-tan (morph* (morph/ edges fs) morph-pi)))))

(define (substitution edges)
  "Return N and D for a filter that passes what is below, or between, EDGES; and
the magnitude of both at each edge."
  (let ((secants (morph-hypot edges 1)))
    (if (= (size-of edges) 1)
        (values (->morphism '(1. -1.)) (morph* edges '(1 1))
                (morph/ (morph* 2 edges) secants))
        (let* ((ends (morph-unstack edges))
               (width (morph- (second ends) (first ends))))
          (values (morph+ '(1 -2 1)
                          (morph* (first ends) (second ends) '(1 2 1)))
                  (morph* width '(1 0 -1))
                  (morph/ (morph* 4 width edges) (morph-square secants)))))))

(define (sections n d order)
  "Return the list of the denominators of the sections."
  (let ((squares (morph+ (product n n) (product d d)))
        (cross (product n d)))
    (append (if (odd? order) (list (morph+ n d)) '())
            (list-tabulate
             (quotient order 2)
             (lambda (k)
               (morph+ squares
                       (morph* (* 2 (sin (/ (* morph-pi (+ k 1/2)) order)))
                               cross)))))))

(define (design n d magnitudes order)
  (let* ((a (reduce product #f (sections n d order)))
         (b (reduce product #f (make-list order d)))
         (lead (narrow a 0 0 1))
         ;; On the unit circle the denominator is no less than MAGNITUDES to the
         ;; ORDER.  By Rouche's theorem, smaller errors take no pole across.
         (sound (morph< (morph* (morph-sum (morph-abs (stop-gradient a)))
                                (expt 2. -53))
                        (morph-pow (stop-gradient magnitudes) order)))
         (lead (demand lead sound "the filter of order ~a would be unstable, \
or far off, once its coefficients are rounded: lower the order, or move the \
cutoff away from the ends" order)))
    (values (morph/ b lead) (morph/ a lead))))

(define (butterworth order cutoff type fs)
  (let ((order (check-integer order "the order" 1))
        (type (check-choice type #:type '(low high bandpass bandstop)))
        (fs (check-real fs "#:fs")))
    (when (> order greatest-order)
      (raise-morph-error 'value "the order ~a is above the limit of ~a"
                         (brief order) greatest-order))
    (define-values (n d magnitudes)
      (substitution (warped-edges cutoff type fs)))
    ;; N and D have one scale, which is free: this keeps their powers in range.
    (let* ((unit (stop-gradient (narrow (morph+ n d) 0 0 1)))
           (n (morph/ n unit))
           (d (morph/ d unit))
           (magnitudes (morph/ magnitudes unit)))
      (if (memq type '(low bandpass))
          (design n d magnitudes order)
          (design d n magnitudes order)))))
