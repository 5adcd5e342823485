;;; A reference for the dtypes' values and roundings, in exact arithmetic.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support exact)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:export (integer-dtypes
            all-dtypes
            with-sign-of
            spacing
            convert
            mistakes
            cast-mistakes))

(define integer-dtypes '(s8 s16 s32 s64 u8 u16 u32 u64))
(define all-dtypes `(bool ,@integer-dtypes f16 bf16 f32 f64 c32 c64))

(define (integer-limits dtype)
  "Return DTYPE's least value, and its count of values."
  (let* ((name (symbol->string dtype))
         (count (ash 1 (string->number (substring name 1)))))
    (values (if (string-prefix? "s" name) (- (/ count 2)) 0) count)))

(define (float-format dtype)
  "Return DTYPE's bits of precision, and its greatest exponent."
  (case dtype
    ((f16) (values 11 15))
    ((bf16) (values 8 127))
    ((f32 c32) (values 24 127))
    ((f64 c64) (values 53 1023))))

(define (with-sign-of sign x)
  "Return X as a float, with the sign of the float SIGN, which may be -0.0."
  (define (minus? x) (or (< x 0) (eqv? x -0.0)))
  (let ((x (exact->inexact x)))
    (if (eq? (minus? sign) (minus? x)) x (* -1.0 x))))

(define (spacing x dtype)
  "Return the distance between the floats of DTYPE around the finite X."
  (define-values (precision greatest) (float-format dtype))
  (let* ((size (abs (inexact->exact x)))
         (guess (- (integer-length (numerator size))
                   (integer-length (denominator size))))
         (exponent (cond ((zero? size) (- greatest))
                         ((< size (expt 2 guess)) (1- guess))
                         (else guess))))
    (expt 2 (- (max exponent (- 1 greatest)) (1- precision)))))

(define (round-to x dtype)
  (define-values (precision greatest) (float-format dtype))
  (if (finite? x)
      (let* ((step (spacing x dtype))
             (rounded (* step (round (/ (inexact->exact x) step)))))
        (with-sign-of x (if (< (abs rounded) (expt 2 (1+ greatest)))
                            rounded
                            +inf.0)))
      x))

(define (to-integer x dtype)
  (define-values (least count) (integer-limits dtype))
  (cond ((exact? x) (+ least (modulo (- x least) count)))
        ((nan? x) 0)
        ((< x least) least)
        ((>= x (+ least count)) (+ least count -1))
        (else (inexact->exact (truncate x)))))

(define (convert x dtype)
  "Return the number or boolean X, cast to DTYPE."
  (let ((x (case x ((#t) 1) ((#f) 0) (else x))))
    (case dtype
      ((bool) (not (zero? x)))
      ((f16 bf16 f32 f64) (round-to (real-part x) dtype))
      ((c32 c64) (make-rectangular (round-to (real-part x) dtype)
                                   (round-to (imag-part x) dtype)))
      (else (to-integer (real-part x) dtype)))))

(define (both-signs numbers)
  (append numbers (map (lambda (x) (* -1 x)) numbers)))

(define (integer-edges dtype)
  (define-values (least count) (integer-limits dtype))
  (list 0 1 2 3 7 8 31 32 63 64 100 (1- (ash 1 51)) (1+ (ash 1 53))
        (quotient count 3) (1- (/ count 2)) (/ count 2)))

(define (edge-values dtype)
  (delete-duplicates
   (map (lambda (x) (convert x dtype))
        (both-signs
         (if (memq dtype integer-dtypes)
             (integer-edges dtype)
             '(0.0 1.0 0.1 0.5 1.5 2.5 3.0 7.0 1e-7 1e-40 1e-320 65504.0
                   8388609.0 1e17 3e38 1e308 +inf.0 +nan.0))))
   eqv?))

(define (cast-values dtype)
  "Return values of DTYPE at the integers' limits, and beside the floats' ties."
  (let* ((ties (append-map (lambda (bits) (list (1+ (expt 2 (- bits)))
                                                (1+ (* 3 (expt 2 (- bits))))))
                           '(8 11 24)))
         (exact (append (map (lambda (n) (expt 2 n)) '(7 8 15 16 31 32 63 64))
                        (list 65520 (expt 2 -25) (expt 2 -134))
                        (append-map (lambda (scale)
                                      (map (lambda (tie) (* tie scale)) ties))
                                    (list 1 (ash 1 30) (ash 1 62)))))
         (near (if (memq dtype (cons 'bool integer-dtypes))
                   (append-map (lambda (x) (iota 3 (1- (floor x)))) exact)
                   (append-map (lambda (x)
                                 (let ((step (spacing x dtype)))
                                   (iota 3 (- x step) step)))
                               exact))))
    (append (edge-values dtype)
            (map (lambda (x) (convert x dtype))
                 (both-signs (if (memq dtype '(c32 c64))
                                 (cons* +i 1.5-2.5i near)
                                 near))))))

(define (differences inputs expected result)
  "Return a few of (INPUT DTYPE EXPECTED ACTUAL), where RESULT is wrong."
  (let ((wrong (filter-map
                (lambda (input value actual)
                  (let ((wanted (convert value (morph-dtype result))))
                    (and (not (same? wanted actual))
                         (list input (morph-dtype result) wanted actual))))
                inputs expected (morph->list (morph-flatten result)))))
    (take wrong (min 3 (length wrong)))))

(define (same? a b)
  (if (and (number? a) (not (real? a)))
      (and (eqv? (real-part a) (real-part b))
           (eqv? (imag-part a) (imag-part b)))
      (eqv? a b)))

(define* (mistakes arity dtype operation reference
                   #:optional (allowed? number?))
  "Return some of the edge values of DTYPE on which OPERATION differs from
REFERENCE.  A second operand must be ALLOWED?.  Each operand is also tried as
a single value, which takes another path through the loops."
  (define (array elements) (morph elements #:dtype dtype))
  (define (check as bs a b)
    (differences (zip as bs) (map reference as bs) (operation a b)))
  (let* ((xs (edge-values dtype))
         (ys (filter allowed? xs)))
    (define (all-pairs xs ys)
      (let ((as (append-map (lambda (x) (map (const x) ys)) xs))
            (bs (append-map (const ys) xs)))
        (check as bs (array as) (array bs))))
    (define (small numbers)
      (filter (lambda (x) (< (abs x) (ash 1 51))) numbers))
    (if (= arity 1)
        (differences xs (map reference xs) (operation (array xs)))
        (let* ((long (concatenate (make-list 8 ys)))
               (y (third ys))
               (same (map (const y) long)))
          (append (all-pairs xs ys)
                  (all-pairs (small xs) (small ys))
                  (check long same (array long) (array y))
                  (check same long (array y) (array long)))))))

(define (cast-mistakes from to)
  "Return some of the values of the dtype FROM whose cast TO another is wrong."
  (let ((xs (assq-ref all-cast-values from)))
    (differences xs xs (morph-cast (morph xs #:dtype from) to))))

(define all-cast-values
  (map (lambda (dtype) (cons dtype (cast-values dtype))) all-dtypes))
