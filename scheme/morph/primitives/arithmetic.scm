;;; The arithmetic that primitives' rules are written in.  Nothing is promoted:
;;; morphisms have one dtype, which a Scheme number beside them takes.  Shapes
;;; broadcast.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives arithmetic)
  #:use-module (morph core dtypes)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:re-export (cast
               ensure-batched)
  #:replace (times)
  #:export (elementwise
            add subtract multiply divide negative over
            where same less
            conjugate real-of cast-cotangent
            inexact-array? zeros zeros-like or-zeros add-tangents
            sum-along restore-axes unbroadcast))

(define (apply-op op operands)
  (let ((dtype (dtype-of (find morphism? operands))))
    (apply make-map op
           (map (lambda (x) (if (morphism? x) x (cast x dtype)))
                operands))))

(define (elementwise name . operands)
  "Return the scalar operation NAME, a row of ops.def, of OPERANDS."
  (apply-op (scalar-op name) operands))

(define-syntax-rule (define-arithmetic (procedure operand ...) name)
  (define procedure
    (let ((op (scalar-op 'name)))
      (lambda (operand ...) (apply-op op (list operand ...))))))

(define-arithmetic (add a b) add)
(define-arithmetic (subtract a b) subtract)
(define-arithmetic (multiply a b) multiply)
(define-arithmetic (divide a b) divide)
(define-arithmetic (negative x) negate)
(define-arithmetic (same a b) equal)
(define-arithmetic (less a b) less)

;; Derivatives multiply and divide with these, in which a zero wins: it stays
;; zero whatever the slope, and so what is not used cannot make a gradient NaN.
(define-arithmetic (strong-multiply a b) strong-multiply)
(define-arithmetic (over a b) strong-divide)

(define (times a b)
  ;; A rule's own constants are finite and not zero.
  (if (or (number? a) (number? b)) (multiply a b) (strong-multiply a b)))

(define (where mask a b)
  "Return A where the bool MASK is true, else B.  One of them may be a number."
  (let ((dtype (dtype-of (if (morphism? a) a b))))
    (make-map (scalar-op 'where) mask (cast a dtype) (cast b dtype))))

(define (conjugate x)
  (if (dtype-complex? (dtype-of x)) (elementwise 'conj x) x))

(define (real-of x)
  (if (dtype-complex? (dtype-of x)) (elementwise 'real x) x))

(define (cast-cotangent cotangent dtype)
  "Return COTANGENT in DTYPE: the transpose of a cast from DTYPE."
  (cast (if (dtype-complex? dtype) cotangent (real-of cotangent)) dtype))

;;; Tangents, for which #f stands for zero

(define (inexact-array? x)
  (dtype-inexact? (dtype-of x)))

(define (zeros dtype shape)
  (broadcast (make-constant 0 dtype) shape))

(define (zeros-like x)
  (zeros (dtype-of x) (shape-of x)))

(define (or-zeros tangent x)
  "Return TANGENT, or if that is #f, zeros like X."
  (or tangent (zeros-like x)))

(define (add-tangents . tangents)
  "Return the sum of those TANGENTS that are not #f; or #f."
  (fold (lambda (tangent sum)
          (if (and sum tangent) (add sum tangent) (or sum tangent)))
        #f tangents))

;;; Sums, and their transposes

(define (sum-along x axes)
  "Return the inexact X summed over the list AXES, which may be empty."
  (let ((dtype (dtype-of x)))
    (cond ((null? axes) x)
          ((known-zero? (size-of x))
           (zeros dtype (shape-select (shape-of x)
                                      (other-axes axes (rank-of x)))))
          (else (cast (make-reduce 'sum (cast x (compute-dtype dtype)) axes)
                      dtype)))))

(define (restore-axes x axes)
  "Return X, a reduction over AXES, with those back at extent 1."
  (let ((shape (make-vector (+ (rank-of x) (length axes)) 1)))
    (for-each (lambda (axis extent) (vector-set! shape axis extent))
              (other-axes axes (vector-length shape))
              (vector->list (shape-of x)))
    (reshape x shape)))

(define (unbroadcast x shape)
  "Return X summed down to SHAPE: the transpose of broadcasting from SHAPE."
  (if (equal? shape (shape-of x))
      x
      (let ((extra (- (rank-of x) (vector-length shape))))
        (define (repeated? axis)
          (let ((own (if (< axis extra) 1 (vector-ref shape (- axis extra)))))
            (not (same-length? (extent-of x axis) own))))
        (reshape (sum-along x (filter repeated? (iota (rank-of x)))) shape))))
