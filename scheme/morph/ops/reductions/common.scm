;;; What the reductions share: their axes, their dtypes, and the cases of no
;;; axis and no element, which the reduce primitive leaves out.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops reductions common)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module ((morph ops arguments axes) #:select (check-real))
  #:use-module ((morph ops arguments fill) #:select (filled-beside))
  #:use-module ((morph primitives arithmetic)
                #:select (add divide elementwise multiply restore-axes subtract
                              where))
  #:use-module (morph primitives empty)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:re-export (restore-axes)
  #:export (reduced-axes
            reduced-count
            reduced-shape
            reduce-from
            reduce-elements
            reduce-dividing
            root-of-parts
            log-of-weights
            midpoint
            check-ddof
            ->real-morphism
            call-in-floats))

(define (reduced-axes x axis)
  "Return the list of X's axes that a user's AXIS names; #f names them all."
  (if axis (->axes axis (rank-of x)) (iota (rank-of x))))

(define (reduced-count x axes)
  "Return how many elements of X go into each result of a reduction over AXES."
  (fold (lambda (axis count) (* count (extent-of x axis))) 1 axes))

(define (reduced-shape x axes)
  (shape-select (shape-of x) (other-axes axes (rank-of x))))

(define (check-ddof ddof)
  (check-real ddof "#:ddof"))

(define (midpoint a b)
  (let ((sum (add a b)))
    (where (elementwise 'isfinite sum)
           (multiply 1/2 sum)
           (add (multiply 1/2 a) (multiply 1/2 b)))))

(define (reduce-from identity reducer x axes)
  "Like make-reduce, for any AXES, and a REDUCER that leaves a lone element as
it is.  The reduction of no elements is IDENTITY."
  (let ((count (reduced-count x axes)))
    (cond ((null? axes) x)
          ;; The planner knows these identities.
          ((and (dynamic? count)
                (or (memq reducer '(sum prod)) (eq? (dtype-of x) 'bool)))
           (make-reduce reducer x axes))
          (else (if-zero count
                    (filled-beside x identity (dtype-of x)
                                   (reduced-shape x axes))
                    (make-reduce reducer x axes))))))

(define (reduce-elements reducer x axes)
  "Like make-reduce, for a REDUCER that picks an element: an empty axis is the
user's error."
  (let ((empty (find (lambda (axis) (known-zero? (extent-of x axis))) axes)))
    (when empty
      (raise-morph-error
       'shape "cannot take the ~a of no elements: axis ~a of ~a is empty"
       reducer empty (vector->list (shape-of x))))
    (make-reduce reducer x axes)))

(define (reduce-dividing reducer x axes divisor)
  "Like make-reduce, for any AXES, and a REDUCER that takes a DIVISOR."
  (cond ((null? axes)
         (make-reduce reducer
                      (reshape x (list->vector
                                  (cons 1 (vector->list (shape-of x)))))
                      '(0) divisor))
        ((known-zero? (reduced-count x axes))
         (divide (reduce-from 0 'sum x axes) (cast divisor (dtype-of x))))
        (else (make-reduce reducer x axes divisor))))

(define (root-of-parts root x)
  "Return (ROOT x), the root of a sum of squares, for real or complex X."
  (if (dtype-complex? (dtype-of x))
      (elementwise 'hypot (root (elementwise 'real x))
                   (root (elementwise 'imag x)))
      (root x)))

(define (log-of-weights weights axes)
  "Return the logarithm of the sum over AXES of WEIGHTS, whose greatest is 1.
The ones are counted apart, since they would round small weights away."
  (let ((ones (elementwise 'floor weights)))
    (elementwise 'log1p (add (reduce-from 0 'sum (subtract weights ones) axes)
                             (subtract (reduce-from 0 'sum ones axes) 1)))))

(define (->real-morphism object)
  (let ((x (->morphism object)))
    (when (dtype-complex? (dtype-of x))
      (raise-morph-error 'dtype "expected real numbers, got ~a" (dtype-of x)
                         #:hint "take morph-real or morph-abs first"))
    x))

(define (call-in-floats x procedure)
  "Call PROCEDURE with X as f32, f64 or complex numbers.  If X is f16 or bf16,
round the result back to that."
  (let* ((dtype (inexact-dtype (dtype-of x)))
         (result (procedure (cast x (compute-dtype dtype)))))
    (if (dtype-half? dtype) (cast result dtype) result)))
