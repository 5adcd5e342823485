;;; Public procedures: questions about morphisms, with Scheme values as answers.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops queries)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module ((morph core shapes) #:select (shape=?))
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module ((morph graph quantized) #:select (stored?))
  #:use-module ((morph ops conversion) #:select (morph->scalar))
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops reductions) #:select (morph-all morph-any))
  #:use-module ((morph primitives map) #:select (cast))
  #:use-module ((morph run realize) #:select (realized))
  #:export (array-morphism?
            concrete-array?
            abstract-morphism?
            morph-shape
            morph-dtype
            morph-rank
            morph-size
            morph-nbytes
            morph-strides
            get-morphism-shape
            get-morphism-dtype
            morph-any?
            morph-all?
            morph-equal?
            morph-close?))

(define (array-morphism? object)
  "Return true if @var{object} is a morphism."
  (morphism? object))

(define (concrete-array? object)
  "Return true if @var{object} is a morphism that has storage."
  (and (morphism? object) (stored? object)))

(define (abstract-morphism? object)
  "Return true if @var{object} is a morphism that is still to be computed."
  (and (morphism? object) (not (stored? object))))

(define-operation (morph-shape x)
  "Return the extents of @var{x}, as a new vector.  For a bounded axis it has
the extent itself."
  (vector-copy (map-sizes (lambda (size)
                            (or (variable-name size) (size->integer size)))
                          (shape-of (->morphism x)))))

(define-operation (morph-dtype x)
  "Return the dtype of @var{x}, a symbol."
  (dtype-of (->morphism x)))

(define-operation (morph-rank x)
  "Return the number of axes of @var{x}."
  (rank-of (->morphism x)))

(define-operation (morph-size x)
  "Return the number of elements of @var{x}."
  (size->integer (size-of (->morphism x))))

(define-operation (morph-nbytes x)
  "Return the bytes that the elements of @var{x} take when they are stored one
after another; for a quantized array, those of its blocks and its scale."
  (let ((x (->morphism x)))
    (size->integer (if (quantized? x)
                       (apply + (map bytes-of (operands-of x)))
                       (bytes-of x)))))

(define-operation (morph-strides x)
  "Return the step in storage along each axis of @var{x}, in elements, as a new
vector.  An abstract @var{x} is realized, since it has no storage before that."
  (vector-copy (buffer-strides (buffer-of (realized (->morphism x))))))

(define-operation (get-morphism-shape x)
  "Return the extents of @var{x}, as @code{morph-shape} does."
  (morph-shape x))

(define-operation (get-morphism-dtype x)
  "Return the dtype of @var{x}, as @code{morph-dtype} does."
  (morph-dtype x))

(define-operation (morph-any? x)
  "Return @code{#t} if some element of @var{x} is true or not zero."
  (morph->scalar (morph-any x)))

(define-operation (morph-all? x)
  "Return @code{#t} if every element of @var{x} is true or not zero."
  (morph->scalar (morph-all x)))

(define (out-of-range? operand other)
  "Return true if OPERAND is an integer that the dtype of OTHER cannot hold."
  (and (exact-integer? operand)
       (morphism? other)
       (let ((dtype (promote-weak (dtype-of other) operand)))
         (and (dtype-integer? dtype)
              (call-with-values (lambda () (integer-range dtype))
                (lambda (least greatest) (not (<= least operand greatest))))))))

(define-operation (morph-equal? a b)
  "Return @code{#t} if @var{a} and @var{b} have the same shape and equal
elements, whatever their dtypes.  NaN equals nothing."
  (define (shape operand)
    (if (morphism? operand) (shape-of operand) #()))
  (let ((a (->operand a))
        (b (->operand b)))
    (and (shape=? (shape a) (shape b))
         (not (out-of-range? a b))
         (not (out-of-range? b a))
         (morph-all? (morph= a b)))))

(define (check-tolerance keyword tolerance)
  (unless (and (real? tolerance) (>= tolerance 0))
    (raise-morph-error 'value "~s is a real number from 0 up, not ~a"
                       keyword (brief tolerance))))

(define-operation (morph-close? a b #:key (rtol 1e-5) (atol 1e-8) equal-nan?)
  "Return @code{#t} if, with broadcasting, each element of @var{a} is within
@var{atol} plus @var{rtol} times the magnitude of its counterpart in @var{b}.
An infinity is close only to itself, and NaN only to NaN if @var{equal-nan?}."
  (make-plain! rtol atol)
  (check-tolerance #:rtol rtol)
  (check-tolerance #:atol atol)
  (let* ((operands (list (->operand a) (->operand b)))
         (dtype (compute-dtype (inexact-dtype (result-dtype operands))))
         (a (cast (car operands) dtype))
         (b (cast (cadr operands) dtype))
         (near (morph<= (morph-abs (morph- a b))
                        (morph+ atol (morph* rtol (morph-abs b)))))
         (close (morph-or (morph-and near (morph-isfinite b)) (morph= a b))))
    (morph-all? (if equal-nan?
                    (morph-or close (morph-and (morph-isnan a) (morph-isnan b)))
                    close))))
