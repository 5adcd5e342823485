;;; What the operations of linear algebra share: checks, dtypes, and the empty
;;; matrices that the lapack primitive leaves out.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops linalg matrices)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops arguments fill)
  #:use-module (morph ops constructors)
  #:use-module (morph ops elementwise)
  #:use-module (morph primitives empty)
  #:use-module (morph primitives map)
  #:use-module ((morph primitives place) #:select (beside))
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:autoload (morph primitives derivatives lapack)
  (lapack-result-types make-lapack)
  #:export (->matrices
            ->square-matrices
            check-tolerance
            rows-of
            columns-of
            batch-of
            adjoint
            identity-like
            squared-magnitude
            ->working
            round-like
            call-lapack
            call-lapack-on))

(define (rows-of a) (extent-of a (- (rank-of a) 2)))
(define (columns-of a) (extent-of a (- (rank-of a) 1)))
(define (batch-of a) (drop-right (shape-list a) 2))

(define (->matrices object)
  (check-matrices (->morphism object)))

(define (->square-matrices object)
  (let ((a (->matrices object)))
    (unless (= (rows-of a) (columns-of a))
      (raise-morph-error 'shape "expected square matrices, got the shape ~a"
                         (shape-list a)))
    a))

(define (check-tolerance object what)
  "Return OBJECT, inexact, if it is a real number from 0 up; or #f if it is."
  (make-plain! object)
  (unless (or (not object) (and (real? object) (>= object 0)))
    (raise-morph-error 'value "~a must be a real number from 0 up, not ~a"
                       what (brief object)))
  (and object (exact->inexact object)))

(define (adjoint a)
  (transposed (if (dtype-complex? (dtype-of a)) (morph-conj a) a)))

(define (identity-like a)
  "Return matrices of A's shape and dtype, with ones on the diagonal."
  (beside a (broadcast (morph-eye (rows-of a) (columns-of a)
                                  #:dtype (dtype-of a))
                       (shape-of a))))

(define (squared-magnitude x)
  (if (dtype-complex? (dtype-of x))
      (morph+ (morph-square (morph-real x)) (morph-square (morph-imag x)))
      (morph-square x)))

(define (->working x)
  "Return X in a dtype that LAPACK has."
  (cast x (compute-dtype (inexact-dtype (dtype-of x)))))

(define (round-like result dtype)
  "Return RESULT, computed from operands of DTYPE, in no more than their
precision.  Complex numbers have no half precision."
  (let ((dtype (inexact-dtype dtype)))
    (case (dtype-kind (dtype-of result))
      ((float) (cast result (real-dtype dtype)))
      ((complex) (cast result (complex-dtype dtype)))
      (else result))))

(define (results-for-empty operands params)
  (define (filled value) (lambda (zeros) (morph-full-like zeros value)))
  (define (in-order zeros)
    (broadcast (morph-iota (last (shape-list zeros))) (shape-of zeros)))
  (map (match-lambda*
         (((dtype . shape) make)
          (beside (first operands) (make (morph-zeros shape #:dtype dtype)))))
       (lapack-result-types operands params)
       (append (case (first params)
                 ((lu) (list identity in-order))
                 ((qr) (list identity-like))
                 ((svd) (list identity identity-like identity-like))
                 ((determinant) (list (filled 1)))
                 (else '()))
               (circular-list identity))))

(define (call-lapack operands . params)
  "Like make-lapack, for matrices that may be empty.  Params that are #f are
left out."
  (let ((params (filter identity params)))
    (if-zero (size-of (first operands))
        (results-for-empty operands params)
        (make-lapack operands params))))

(define (call-lapack-on a . params)
  "Like call-lapack, for one operand A of any dtype."
  (map (lambda (result) (round-like result (dtype-of a)))
       (apply call-lapack (list (->working a)) params)))
