;;; The reference evaluator's dtypes and elements, in plain Scheme and by NumPy
;;; 2's rules.  An element is a boolean, an exact integer or an inexact number.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs numbers)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:export (kind-of
            inexact-type?
            epsilon
            underflow
            common-type
            weak-type
            converter
            size-of-element
            sample-elements))

;; Name, kind and bits of precision, each before those that can hold it.
(define types
  '((bool bool 1) (s8 signed 7) (u8 unsigned 8) (s16 signed 15)
    (u16 unsigned 16) (s32 signed 31) (u32 unsigned 32) (s64 signed 63)
    (u64 unsigned 64) (f16 float 11) (bf16 float 8) (f32 float 24)
    (f64 float 53) (c32 complex 24) (c64 complex 53)))

(define (kind-of type) (second (assq type types)))
(define (precision type) (third (assq type types)))

(define (inexact-type? type)
  (and (memq (kind-of type) '(float complex)) #t))

(define (epsilon type)
  (expt 2.0 (- 1 (precision type))))

(define (underflow type)
  "Return the spacing of the smallest numbers of TYPE."
  (case type ((f16) 6e-8) ((bf16) 1e-40) ((f32 c32) 2e-45) (else 5e-324)))

(define (holds? wide narrow)
  (and (memq (kind-of narrow)
             (case (kind-of wide)
               ((bool) '(bool))
               ((unsigned) '(bool unsigned))
               ((signed) '(bool unsigned signed))
               ((float) '(bool unsigned signed float))
               ((complex) '(bool unsigned signed float complex))))
       (not (and (eq? wide 'f16) (eq? narrow 'bf16)))
       (or (>= (precision wide) (precision narrow)) (memq wide '(f64 c64)))))

(define (common-type . some)
  "Return the first type that holds the values of each of SOME."
  (reduce (lambda (a b)
            (find (lambda (type) (and (holds? type a) (holds? type b)))
                  (cons* a b (map first types))))
          'bool some))

(define (weak-type type scalar)
  "Return the type of an array of TYPE combined with the real Scheme SCALAR."
  (cond ((or (boolean? scalar) (inexact-type? type)) type)
        ((not (exact-integer? scalar)) 'f64)
        ((eq? type 'bool) 's64)
        (else type)))

;;; Conversion

(define scratch (make-bytevector 8))

(define (round-to-single x)
  (bytevector-ieee-single-native-set! scratch 0 x)
  (bytevector-ieee-single-native-ref scratch 0))

(define (round-to-half bits least-exponent overflow)
  (lambda (x)
    (bytevector-ieee-double-set! scratch 0 x (endianness big))
    (let* ((exponent (- (bit-extract (bytevector-u16-ref scratch 0
                                                         (endianness big))
                                     4 15)
                        1023))
           (unit (expt 2.0 (- (max exponent least-exponent) (1- bits))))
           (rounded (* unit (round (/ x unit)))))
      (cond ((not (finite? x)) x)
            ((zero? rounded) (* 0.0 x))
            ((>= (abs rounded) overflow) (* x +inf.0))
            (else rounded)))))

(define (float-converter type)
  (let ((bits (precision type))
        (narrow (case type
                  ((f16) (round-to-half 11 -14 65536.0))
                  ((bf16) (round-to-half 8 -126 (expt 2.0 128)))
                  ((f32 c32) round-to-single)
                  (else identity))))
    (lambda (x)
      (narrow (if (exact-integer? x)
                  ;; Going through f64 would round a long integer twice.
                  (let ((unit (ash 1 (max 0 (- (integer-length x) bits)))))
                    (exact->inexact (* unit (round-quotient x unit))))
                  (exact->inexact x))))))

(define (integer-converter type)
  (let* ((limit (ash 1 (precision type)))
         (least (if (eq? (kind-of type) 'signed) (- limit) 0)))
    (lambda (x)
      (cond ((exact? x) (+ least (modulo (- x least) (- limit least))))
            ((nan? x) 0)
            ((>= x limit) (1- limit))
            ((<= x least) least)
            (else (inexact->exact (truncate x)))))))

(define (converter type)
  "Return the procedure that casts an element to TYPE."
  (let ((convert
         (case (kind-of type)
           ((bool) (negate zero?))
           ((float) (float-converter type))
           ((complex)
            (let ((part (float-converter type)))
              (lambda (z)
                (make-rectangular (part (real-part z)) (part (imag-part z))))))
           (else (integer-converter type)))))
    (lambda (x)
      (convert (case x ((#t) 1) ((#f) 0) (else x))))))

(define (size-of-element x)
  "Return the magnitude of X as a float, or 0.0 for NaN."
  (let ((size (if (boolean? x) 1.0 (exact->inexact (magnitude x)))))
    (if (nan? size) 0.0 size)))

;;; Data

(define (sample-elements seed count type)
  "Return a list of COUNT elements of TYPE that depends only on the arguments.
By SEED, they are small with many ties, or dense, or include special values."
  (define state (seed->random-state seed))
  (define style (list-ref '(ties dense dense special) (random 4 state)))
  (define (special?)
    (and (eq? style 'special) (zero? (random 12 state))))
  (define (real)
    (if (eq? style 'ties)
        (/ (- (random 17 state) 8) 4.0)
        (* 2.0 (random:normal state))))
  (define (element)
    (case (kind-of type)
      ((bool) (zero? (random 2 state)))
      ((complex) (let* ((re (real)) (im (real))) (make-rectangular re im)))
      ((float)
       (if (special?)
           (vector-ref #(+nan.0 +inf.0 -inf.0 -0.0 0.0 1e-7 300.0)
                       (random 7 state))
           (real)))
      (else
       (cond ((special?) (- (ash 1 (precision type)) (random 2 state)))
             ((eq? style 'ties) (random 5 state))
             (else (- (random 200 state)
                      (if (eq? (kind-of type) 'signed) 100 0)))))))
  (let ((convert (converter type)))
    (list-tabulate count (lambda (_) (convert (element))))))
