;;; Jacobians: a function's derivative, batched over a basis.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms jacobian)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives leaves)
  #:use-module ((morph primitives place) #:select (beside))
  #:use-module (morph primitives view)
  #:use-module (morph transforms batch)
  #:use-module (morph transforms jvp)
  #:use-module (morph transforms transpose)
  #:use-module (srfi srfi-1)
  #:export (jacobian-blocks))

(define (basis x)
  "Return the arrays like X that have a single 1, along a new first axis."
  (let* ((size (size-of x))
         (places (make-iota size)))
    (reshape (cast (same (reshape places (vector size 1)) places) (dtype-of x))
             (batch-shape size (shape-of x)))))

(define (over-bases linear-map from)
  "Return, for each of the list FROM, LINEAR-MAP's list of results on its basis,
as matrices with a row for each element; or #f for zeros."
  (map (lambda (x position)
         (map (lambda (rows)
                (and rows (positive? (size-of rows))
                     (reshape rows (vector (size-of x)
                                           (/ (size-of rows) (size-of x))))))
              (batch-call (lambda (unit)
                            (linear-map (map (lambda (other)
                                               (and (= other position)
                                                    (car unit)))
                                             (iota (length from)))))
                          (list (basis x)) (size-of x))))
       from (iota (length from))))

(define (forward? inputs outputs)
  (define (complex? x) (dtype-complex? (dtype-of x)))
  (define (size all) (apply + (map (compose present-size shape-of) all)))
  (cond ((and (any complex? inputs) (any complex? outputs))
         (raise-morph-error
          'dtype "both the argument and the value are complex"
          #:hint "differentiate the value's morph-real and morph-imag apart"))
        ((any complex? inputs) #f)
        ((any complex? outputs) #t)
        (else (< (size inputs) (size outputs)))))

(define (jacobian-blocks function)
  "Return, for each of FUNCTION's outputs, the list of its derivatives by the
inputs.  Each has the output's axes, then the input's."
  (define inputs (function-inputs function))
  (define outputs (function-outputs function))
  (define (block matrix output input)
    (let ((dtype (promote-dtypes (dtype-of output) (dtype-of input)))
          (shape (list->vector (append (vector->list (shape-of output))
                                       (vector->list (shape-of input))))))
      (if matrix
          (reshape (cast matrix dtype) shape)
          (beside input (zeros dtype shape)))))
  (map (lambda (output matrices)
         (map (lambda (matrix input) (block matrix output input))
              matrices inputs))
       outputs
       (if (forward? inputs outputs)
           (apply map
                  (lambda columns
                    (map (lambda (x) (and x (permute x '(1 0)))) columns))
                  (over-bases (lambda (tangents)
                                (push-tangents function tangents))
                              inputs))
           (over-bases (make-pullback function) outputs))))
