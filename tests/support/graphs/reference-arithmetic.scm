;;; The reference for elementwise operations and reductions.  Arguments have the
;;; forms that the generator writes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs reference-arithmetic)
  #:use-module (ice-9 match)
  #:use-module (srfi srfi-1)
  #:use-module (support graphs arrays)
  #:use-module (support graphs numbers)
  #:export (summary
            sum))

(define integers '(signed unsigned))
(define reals (cons 'float integers))
(define numbers (cons 'complex reals))

(define (require-kind type kinds)
  (if (memq (kind-of type) kinds) type (decline)))

(define (as-inexact type)
  (if (inexact-type? type) type 'f64))

;;; Elementwise

(define* (elementwise procedure kinds #:key (retype identity) result ulps)
  "Return the operation that applies PROCEDURE to its promoted operands, whose
type is changed by RETYPE and must be of KINDS.  The RESULT's type is by default
the same.  It is correctly rounded, or within ULPS."
  (lambda operands
    (let* ((type (require-kind (retype (promoted operands)) kinds))
           (operands (map (lambda (x) (converted x type)) operands))
           (shape (reduce common-shape '() (map plain-shape operands)))
           (finish (converter (or result type))))
      (make-plain
       (or result type) shape
       (match (map (lambda (x) (stretched x shape)) operands)
         ((a) (lambda (index) (finish (procedure (plain-ref a index)))))
         ((a b) (lambda (index)
                  (finish (procedure (plain-ref a index)
                                     (plain-ref b index))))))
       (and ulps (inexact-type? type)
            (lambda (index value)
              (* ulps (+ (* (epsilon type) (size-of-element value))
                         (underflow type)))))))))

(define (flip x)
  ;; Guile compiles (- x) to (- 0 x), which loses the sign of zero.
  (if (real? x)
      (* x -1)
      (make-rectangular (flip (real-part x)) (flip (imag-part x)))))

(define (unordered? x)
  (and (number? x) (nan? x)))

(define (rank x)
  (case x ((#t) 1) ((#f) 0) (else x)))

(define (extremum better?)
  (lambda (a b)
    (if (or (unordered? a) (better? (rank a) (rank b))) a b)))

(define (comparison holds?)
  (elementwise (lambda (a b) (holds? (rank a) (rank b))) (cons 'bool reals)
               #:result 'bool))

(define (bitwise procedure)
  (elementwise (lambda (a b) (procedure (rank a) (rank b)))
               (cons 'bool integers)))

(define (transcendental procedure)
  (elementwise procedure '(float) #:retype as-inexact #:ulps 5))

(define (on-positive procedure)
  (lambda (x)
    (if (< x 0) +nan.0 (procedure x))))

(define-public morph+ (elementwise + numbers))
(define-public morph- (elementwise - numbers))
(define-public morph* (elementwise * reals))
(define-public morph/ (elementwise / '(float) #:retype as-inexact))
(define-public morph-negate (elementwise flip numbers))
(define-public morph-abs (elementwise magnitude reals))
(define-public morph-square (elementwise (lambda (x) (* x x)) reals))
(define-public morph-floor (elementwise floor '(float)))
(define-public morph-floor-quotient (elementwise floor-quotient integers))
(define-public morph-modulo (elementwise modulo integers))

;; No ulps, but either zero may win a tie.
(define-public morph-maximum (elementwise (extremum >) reals #:ulps 0))
(define-public morph-minimum (elementwise (extremum <) reals #:ulps 0))
(define-public (morph-relu x) (morph-maximum x (converted 0 (plain-type x))))

(define-public morph-sqrt
  (elementwise (on-positive sqrt) '(float) #:retype as-inexact))
(define-public morph-exp (transcendental exp))
(define-public morph-tanh (transcendental tanh))
(define-public morph-sin (transcendental sin))
(define-public morph-log (transcendental (on-positive (compose log abs))))

(define-public morph= (comparison =))
(define-public morph!= (comparison (negate =)))
(define-public morph< (comparison <))
(define-public morph>= (comparison >=))
(define-public morph-and (bitwise logand))
(define-public morph-or (bitwise logior))
(define-public morph-xor (bitwise logxor))
(define-public morph-not
  (elementwise (lambda (x) (if (boolean? x) (not x) (lognot x)))
               (cons 'bool integers)))

(define-public (morph-cast x type)
  (converted x type))

(define-public (morph-where mask . branches)
  (let* ((type (promoted branches))
         (branches (map (lambda (x) (converted x type)) branches))
         (shape (fold common-shape (plain-shape mask)
                      (map plain-shape branches))))
    (require-kind (plain-type mask) '(bool))
    (match (map (lambda (x) (stretched x shape)) (cons mask branches))
      ((mask a b)
       (make-plain type shape
                   (lambda (index)
                     (plain-ref (if (plain-ref mask index) a b) index)))))))

;;; Reductions

(define (real-sum terms)
  "Return the sum of TERMS, with Neumaier's compensation if they are inexact."
  (let loop ((terms terms) (sum 0) (lost 0))
    (if (null? terms)
        (if (finite? sum) (+ sum lost) sum)
        (let* ((term (car terms))
               (next (+ sum term)))
          (loop (cdr terms) next
                (+ lost (if (> (abs sum) (abs term))
                            (+ (- sum next) term)
                            (+ (- term next) sum))))))))

(define (sum terms)
  (if (and (pair? terms) (complex? (car terms)) (not (real? (car terms))))
      (make-rectangular (real-sum (map real-part terms))
                        (real-sum (map imag-part terms)))
      (real-sum (map rank terms))))

(define (mean terms)
  (/ (sum terms) (exact->inexact (length terms))))

(define (variance terms)
  (let ((centre (mean terms)))
    (mean (map (lambda (x) (expt (- (rank x) centre) 2)) terms))))

(define (position-of better?)
  (lambda (terms)
    (let ((best (reduce (lambda (x best) ((extremum better?) best x))
                        #f terms)))
      (list-index (if (unordered? best) unordered? (lambda (x) (= x best)))
                  terms))))

(define (summary type shape terms-at procedure scale)
  "Return the array of PROCEDURE of the list (TERMS-AT index).  Its rounding
error is a few times the epsilon of SCALE of the terms' magnitudes."
  (let ((finish (converter type))
        (working (if (memq type '(f16 bf16)) 'f32 type)))
    (make-plain type shape
                (lambda (index) (finish (procedure (terms-at index))))
                (and (inexact-type? type)
                     (lambda (index value)
                       (if scale
                           (+ (underflow type)
                              (* (epsilon type) (size-of-element value))
                              (* 16 (epsilon working)
                                 (scale (map size-of-element
                                             (terms-at index)))))
                           0))))))

(define* (reduction procedure kinds #:key (retype identity) scale empty?)
  "Return the operation that applies PROCEDURE to the list of the elements along
some axes, which may be EMPTY?."
  (lambda* (x #:key axis keepdims?)
    (let* ((axes (sort (if (list? axis) axis (list axis)) <))
           (extents (map (lambda (axis) (plain-extent x axis)) axes))
           (kept (fold-right (lambda (axis shape)
                               (if keepdims?
                                   (replace-at shape axis 1)
                                   (remove-at shape axis)))
                             (plain-shape x) axes))
           (place (if keepdims? replace-at insert-at)))
      (define (terms-at index)
        (reverse (fold-indices
                  (lambda (inner terms)
                    (cons (plain-ref x (fold (lambda (axis i index)
                                               (place index axis i))
                                             index axes inner))
                          terms))
                  '() extents)))
      (when (and (memv 0 extents) (not empty?))
        (decline))
      (summary (retype (require-kind (plain-type x) kinds)) kept terms-at
               procedure scale))))

(define (widened type)
  (case (kind-of type) ((bool signed) 's64) ((unsigned) 'u64) (else type)))

(define (wrapping-product terms)
  (fold (lambda (x product) (modulo (* x product) (ash 1 64))) 1 terms))

(define (extreme better?)
  (reduction (lambda (terms) (reduce (extremum better?) #f terms))
             (cons 'bool reals)))

(define-public morph-sum
  (reduction sum (cons 'bool numbers) #:retype widened #:scale sum #:empty? #t))
(define-public morph-prod
  (reduction wrapping-product integers #:retype widened #:empty? #t))
(define-public morph-mean
  (reduction mean (cons 'bool reals) #:retype as-inexact #:scale mean))
(define-public morph-var
  (reduction variance '(float)
             #:scale (lambda (sizes) (mean (map * sizes sizes)))))
(define-public morph-max (extreme >))
(define-public morph-min (extreme <))
(define-public morph-argmax
  (reduction (position-of >) reals #:retype (const 's64)))
(define-public morph-argmin
  (reduction (position-of <) reals #:retype (const 's64)))
(define-public morph-any
  (reduction (lambda (terms) (any identity terms)) '(bool) #:empty? #t))
(define-public morph-all
  (reduction (lambda (terms) (every identity terms)) '(bool) #:empty? #t))

(define-public (morph-overlap-add x extent _step step _axis axis)
  (let ((size (last (plain-shape x)))
        (count (plain-extent x axis)))
    (define (terms-at index)
      (let ((i (list-ref index axis)))
        (filter-map (lambda (window)
                      (and (< -1 window count)
                           (< (- i (* window step)) size)
                           (plain-ref x (append (replace-at index axis window)
                                                (list (- i (* window step)))))))
                    (iota (min (1+ (quotient i step)) size)
                          (quotient i step) -1))))
    (summary (require-kind (plain-type x) numbers)
             (replace-at (drop-right (plain-shape x) 1) axis extent)
             terms-at sum sum)))
