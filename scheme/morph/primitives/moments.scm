;;; Centring and scaling rows of f32 or f64, with no overflow on the way.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives moments)
  #:use-module (ice-9 match)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives reduce)
  #:export (half-deviations
            normalize-rows))

(define* (count-of x axes #:optional (times 1))
  (cast (* times (shape-size (shape-select (shape-of x) axes))) (dtype-of x)))

(define (half-deviations x axes)
  "Return half of X less its mean over AXES.  The whole might overflow."
  (subtract (multiply x 1/2)
            (restore-axes (make-reduce 'mean x axes (count-of x axes 2)) axes)))

;;; These primitives serve only for their derivatives.  Those of their composed
;;; forms pass through the inverse square of a row's size, which may not fit.
;;; Params: (eps . axes).

(define (padded-rms x params)
  (match-let* (((eps . axes) params)
               (rms (make-reduce 'rms x axes (count-of x axes))))
    (if (zero? eps) rms (elementwise 'hypot rms (sqrt eps)))))

(define (inverse-rms operands params)
  (divide 1 (padded-rms (car operands) params)))

(define (normalized operands params)
  (match-let (((x) operands)
              ((eps . axes) params))
    ;; A product is quicker, but only EPS keeps the inverse from overflowing.
    (if (< eps 1e-70)
        (divide x (restore-axes (padded-rms x params) axes))
        (multiply x (restore-axes (inverse-rms operands params) axes)))))

(define (mean-product t y axes)
  (make-reduce 'mean (times t y) axes (count-of y axes)))

(define (batch-rows primitive operands params)
  (apply-primitive primitive operands
                   (cons (car params) (map 1+ (cdr params)))))

(define-primitive (inverse-rms-primitive inverse-rms)
  #:type (lambda (operands params)
           (let ((x (car operands)))
             (values (dtype-of x)
                     (shape-select (shape-of x)
                                   (other-axes (cdr params) (rank-of x))))))
  #:composed inverse-rms
  #:jvp (lambda (operands tangents r params _)
          (let ((y (apply-primitive normalize-primitive operands params)))
            (times (times (mean-product (car tangents) y (cdr params)) r)
                   (negative r))))
  #:batch (lambda (operands batched size params _)
            (batch-rows inverse-rms-primitive operands params)))

(define-primitive (normalize-primitive normalize)
  #:type first-operand-type
  #:composed normalized
  #:jvp (lambda (operands tangents y params _)
          (let* ((axes (cdr params))
                 (r (apply-primitive inverse-rms-primitive operands params))
                 (t (times (car tangents) (restore-axes r axes))))
            (subtract t (times (restore-axes (mean-product t y axes) axes) y))))
  #:batch (lambda (operands batched size params _)
            (batch-rows normalize-primitive operands params)))

(define (normalize-rows x axes eps)
  "Return X over the root of the sum of EPS and its mean square over AXES."
  (if (traced? x)
      (apply-primitive normalize-primitive (list x) (cons eps axes))
      (normalized (list x) (cons eps axes))))
