;;; The derivatives of the reducers.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives derivatives reductions)
  #:use-module (ice-9 match)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module ((morph graph primitive) #:select (add-rules!))
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives moments)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives scan)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-11))

(define (count-along x axes)
  (shape-size (shape-select (shape-of x) axes)))

(define (product-tangent x t)
  "Return the tangent of the product of each row of the matrix X, whose own is
T.  Halves are multiplied, since dividing the product would fail at a zero."
  (let ((rows (extent-of x 0)))
    (define (columns x start count)
      (make-view x (vector rows count) (identity-walks '(0 1)) (list 0 start)))
    (define (join x t y u)
      (values (times x y) (add (times t y) (times x u))))
    (let loop ((x x) (t t) (count (extent-of x 1)) (spare '()))
      (cond ((> count 1)
             (let ((half (quotient count 2)))
               (define-values (product tangent)
                 (join (columns x 0 half) (columns t 0 half)
                       (columns x half half) (columns t half half)))
               (loop product tangent half
                     (if (odd? count)
                         (acons (columns x (1- count) 1)
                                (columns t (1- count) 1) spare)
                         spare))))
            ((pair? spare)
             (let-values (((x t) (join x t (caar spare) (cdar spare))))
               (loop x t 1 (cdr spare))))
            (else t)))))

(define (product-tangent-by-scans x t)
  "Like product-tangent, with the same steps for every length."
  (define (others reverse?)
    (make-scan 'prod x 1 #:reverse? reverse? #:exclusive? #t))
  (sum-along (times t (times (others #f) (others #t))) '(1)))

(define (as-rows x axes)
  "Return X as a matrix with a row for each result of a reduction over AXES."
  (let ((kept (other-axes axes (rank-of x))))
    (reshape (permute x (append kept axes))
             (vector (count-along x kept) (count-along x axes)))))

(define (reduce-jvp operands tangents result params argument)
  (let ((x (car operands))
        (t (car tangents))
        (axes (cdr params)))
    (define (divisor) (cadr operands))
    (define (spread y) (restore-axes y axes))
    (define (over-root y)
      ;; A root has no slope where it is 0.
      (over y (spread (where (same result 0) +inf.0 result))))
    (define (weighted slopes factor)
      (make-reduce 'mean (times t slopes) axes (divide (divisor) factor)))
    (case (car params)
      ((sum) (sum-along t axes))
      ((prod) (reshape ((if (dynamic? (count-along x axes))
                            product-tangent-by-scans
                            product-tangent)
                        (as-rows x axes) (as-rows t axes))
                       (shape-of result)))
      ((max min)
       ;; Ties share evenly.
       (let ((chosen (same x (restore-axes result axes))))
         (divide (sum-along (where chosen t 0) axes)
                 (sum-along (cast chosen (dtype-of x)) axes))))
      ((mean) (make-reduce 'mean t axes (divisor)))
      ((rms) (weighted (over-root x) 1))
      ((variance) (weighted (half-deviations x axes) 4))
      ((std) (weighted (over-root (half-deviations x axes)) 2)))))

(define (reduce-transpose cotangent operands linear params argument)
  (define (spread cotangent)
    (broadcast (restore-axes cotangent (cdr params)) (shape-of (car operands))))
  (match operands
    ((_) (list (spread cotangent)))
    ((x divisor)
     (list (spread (over cotangent (cast divisor (dtype-of x)))) #f))))

(add-rules! reduce-primitive #:jvp reduce-jvp #:transpose reduce-transpose)
