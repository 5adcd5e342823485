;;; The reduce primitive.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives reduce)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:export (make-reduce))

;; Params: (reducer . axes).
(define-primitive (reduce-primitive reduce)
  #:type (lambda (operands params)
           (let ((x (car operands)))
             (values (case (car params)
                       ((argmax argmin) 's64)
                       (else (dtype-of x)))
                     (shape-select (shape-of x)
                                   (other-axes (cdr params) (rank-of x))))))
  #:jvp (deferred-rule (morph primitives reduction-derivatives) reduce-jvp)
  #:transpose (deferred-rule (morph primitives reduction-derivatives)
                             reduce-transpose)
  #:batch (lambda (operands batched size params _)
            (make-reduce (car params) (car operands) (map 1+ (cdr params)))))

(define (make-reduce reducer x axes)
  "Return X reduced over the list of distinct AXES, none of extent 0, which the
result lacks.  The reducers, and the dtypes that they take, are:

  sum prod       s64 u64 f32 f64 c32 c64
  max min        all but f16 and bf16
  argmax argmin  all but those and bool; the row-major position within AXES
  deviation      f32 f64; the sum of squared distances from the mean"
  (apply-primitive reduce-primitive (list x) (cons reducer (sort axes <))))
