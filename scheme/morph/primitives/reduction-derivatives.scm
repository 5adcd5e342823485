;;; The derivatives of the reducers.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives reduction-derivatives)
  #:use-module (morph core morphism)
  #:use-module (morph core shapes)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives lengths)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-11)
  #:export (reduce-jvp
            reduce-transpose))

(define (count-along x axes)
  (shape-size (shape-select (shape-of x) axes)))

(define (product-tangent x t)
  "Return the tangent of the product of each row of the matrix X, whose own is
T.  Halves are multiplied, since dividing the product would fail at a zero."
  (let ((rows (extent-of x 0)))
    (define (columns x start count)
      (make-view x (vector rows count) (identity-walks '(0 1)) (list 0 start)))
    (define (times x t y u)
      (values (multiply x y) (add (multiply t y) (multiply x u))))
    (let loop ((x x) (t t) (count (extent-of x 1)) (spare '()))
      (cond ((> count 1)
             (let ((half (quotient count 2)))
               (define-values (product tangent)
                 (times (columns x 0 half) (columns t 0 half)
                        (columns x half half) (columns t half half)))
               (loop product tangent half
                     (if (odd? count)
                         (acons (columns x (1- count) 1)
                                (columns t (1- count) 1) spare)
                         spare))))
            ((pair? spare)
             (let-values (((x t) (times x t (caar spare) (cdar spare))))
               (loop x t 1 (cdr spare))))
            (else t)))))

(define (as-rows x axes)
  "Return X as a matrix with a row for each result of a reduction over AXES."
  (let ((kept (other-axes axes (rank-of x))))
    (reshape (permute x (append kept axes))
             (vector (count-along x kept) (count-along x axes)))))

(define (reduce-jvp operands tangents result params argument)
  (let ((x (car operands))
        (t (car tangents))
        (axes (cdr params)))
    (case (car params)
      ((sum) (sum-along t axes))
      ((prod) (reshape (product-tangent (as-rows x axes) (as-rows t axes))
                       (shape-of result)))
      ((max min)
       ;; Ties share evenly.
       (let ((chosen (same x (restore-axes result axes))))
         (divide (sum-along (where chosen t 0) axes)
                 (sum-along (cast chosen (dtype-of x)) axes))))
      ((deviation)
       (let ((mean (divide (sum-along x axes)
                           (length-operand
                            (vector->list (shape-select (shape-of x) axes))
                            (dtype-of x)))))
         (multiply (sum-along (multiply t (subtract x (restore-axes mean axes)))
                              axes)
                   2))))))

(define (reduce-transpose cotangent operands linear params argument)
  (list (broadcast (restore-axes cotangent (cdr params))
                   (shape-of (car operands)))))
