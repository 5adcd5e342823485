;;; The reduce primitive.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives reduce)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:export (reduce-primitive
            empty-reduction
            make-reduce))

(define dividing-reducers '(mean rms variance std))

(define (plain-quotient operands params)
  (match-let (((x divisor) operands)
              ((reducer . axes) params))
    (define (divided reducer x)
      (make-map (scalar-op 'divide)
                (make-reduce reducer x axes) (cast divisor (dtype-of x))))
    (define (root x) (make-map (scalar-op 'sqrt) x))
    (case reducer
      ((mean) (divided 'sum x))
      ((rms) (root (divided 'sum (make-map (scalar-op 'multiply) x x))))
      ((variance) (divided 'deviation x))
      ((std) (root (divided 'deviation x))))))

(define (empty-reduction operands params)
  "Return the reduction of an array whose run-time length has come to be 0."
  (let* ((x (car operands))
         (shape (shape-select (shape-of x)
                              (other-axes (cdr params) (rank-of x))))
         (position? (memq (car params) '(argmax argmin))))
    (define (filled value)
      (broadcast (make-constant value (if position? 's64 (dtype-of x))) shape))
    (cond ((eq? (car params) 'prod) (filled 1))
          ((memq (car params) dividing-reducers)
           (plain-quotient operands params))
          ((or (memq (car params) '(sum deviation)) (zero? (shape-size shape)))
           (filled 0))
          ;; These stand for `all' and `any'.
          ((eq? (dtype-of x) 'bool) (filled (eq? (car params) 'min)))
          (else (raise-morph-error 'shape "an empty axis has no ~a"
                                   (car params))))))

(define (reduce-batch operands batched size params _)
  (let ((x (ensure-batched (car operands) (car batched) size)))
    (apply make-reduce (car params) x (map 1+ (cdr params))
           (map (lambda (divisor batched?)
                  (if (zero? (rank-of divisor))
                      divisor
                      (ensure-batched divisor batched? size)))
                (cdr operands) (cdr batched)))))

;; Operands: the array, and for some reducers a divisor.
;; Params: (reducer . axes).
;; (morph primitives derivatives reductions) adds its other rules.
(define-primitive (reduce-primitive reduce)
  #:type (lambda (operands params)
           (let ((x (car operands)))
             (values (case (car params)
                       ((argmax argmin) 's64)
                       (else (dtype-of x)))
                     (shape-select (shape-of x)
                                   (other-axes (cdr params) (rank-of x))))))
  #:plain (lambda (params)
            (and (memq (car params) dividing-reducers) plain-quotient))
  #:batch reduce-batch)

(define* (make-reduce reducer x axes #:optional divisor)
  "Return X reduced over the list of distinct AXES, none of extent 0, which the
result lacks.  The reducers, and the dtypes that they take, are:

  sum prod       s64 u64 f32 f64 c32 c64
  max min        all but f16 and bf16
  argmax argmin  all but those and bool; the row-major position within AXES
  deviation      f32 f64; the sum of squared distances from the mean

These take a DIVISOR: a number, or reals of rank 0 or of the result's shape.
They overflow or vanish only if their results do.

  mean           f32 f64 c32 c64; the sum over the divisor
  rms            f32 f64; the root of the sum of squares over the divisor
  variance std   f32 f64; the deviation over the divisor, and its root"
  (apply-primitive reduce-primitive
                   (cond ((not divisor) (list x))
                         ((morphism? divisor) (list x divisor))
                         (else (list x (make-constant
                                        divisor (real-dtype (dtype-of x))))))
                   (cons reducer (sort axes <))))
