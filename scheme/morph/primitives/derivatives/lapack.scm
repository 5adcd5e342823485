;;; How the routines of linear algebra are differentiated and batched.
;;; Operations take make-lapack from here, so that it comes with these rules.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives derivatives lapack)
  #:use-module (ice-9 match)
  #:use-module ((morph graph primitive) #:select (add-rules!))
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives lapack)
  #:use-module (morph primitives lapack factorizations)
  #:use-module (morph primitives lapack inverses)
  #:use-module (morph primitives lapack matrices)
  #:use-module (morph primitives lines)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:re-export (lapack-result-types make-lapack))

(define (as-result results)
  "Return a list with an entry for each of a routine's results, as a rule does."
  (if (null? (cdr results)) (car results) results))

(define (lapack-jvp operands tangents result params _)
  (let ((a (first operands))
        (da (first tangents)))
    (define (by rule)
      (as-result (rule a da (if (list? result) result (list result))
                       (cdr params))))
    (case (car params)
      ((cholesky) (by cholesky-tangents))
      ((lu) (by lu-tangents))
      ((qr) (by qr-tangents))
      ((svd) (by svd-tangents))
      ((eigh) (by eigh-tangents))
      ((eig) (by eig-tangents))
      ((determinant) (by determinant-tangents))
      ((solve solve-triangular)
       (solution-tangent a da (second tangents) result params))
      ((least-squares)
       (list (apply least-squares-tangent a (second operands) da
                    (second tangents) result)
             #f)))))

(define (lapack-transpose cotangent operands linear params _)
  ;; Only the square solves are ever applied to a tangent, as their B.
  (let ((params (match params
                  (('solve . _) params)
                  (('solve-triangular . options)
                   (cons 'solve-triangular
                         (lset-xor eq? options '(upper)))))))
    (cons #f
          (make-lapack (list (transposed (car operands)) cotangent) params))))

(define (lapack-batch operands batched size params _)
  (let ((all (ensure-all-batched operands batched size)))
    (cond ((zero? size)
           (as-result (map (match-lambda ((dtype . shape) (zeros dtype shape)))
                           (lapack-result-types all params))))
          ((and (not (car batched))
                (memq (car params) '(solve solve-triangular)))
           ;; One factorization serves all the right-hand sides.
           (call-with-batch-in-rows
            (second operands)
            (lambda (b) (car (make-lapack (list (first operands) b) params)))))
          (else (as-result (make-lapack all params))))))

(add-rules! lapack-primitive
            #:jvp lapack-jvp #:transpose lapack-transpose #:batch lapack-batch)
