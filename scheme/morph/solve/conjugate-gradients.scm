;;; Preconditioned conjugate gradients.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph solve conjugate-gradients)
  #:use-module (morph)
  #:use-module (morph solve closures)
  #:use-module (morph solve implicit)
  #:use-module (morph solve iteration)
  #:export (conjugate-gradients))

(define (iterate multiply precondition b tolerance limit name)
  ;; With B's length taken out, no square overflows or vanishes.
  (define size (morph-norm b))
  (define start (morph/ b (morph-where (morph= size 0) 1 size)))
  (define (unsolved? left) (morph-not (morph<= left tolerance)))
  (define (going? x residual direction product left curvature steps)
    (morph-and (unsolved? left) (morph> curvature 0) (morph< steps limit)))
  (define (turn x residual direction product left curvature steps)
    (let* ((guess (precondition residual))
           (new-product (inner residual guess))
           (direction (morph+ guess
                              (morph* (morph/ new-product product) direction)))
           (image (multiply direction))
           (curvature (inner direction image))
           (distance (morph/ new-product curvature))
           (residual (morph- residual (morph* distance image))))
      (values (morph+ x (morph* distance direction)) residual direction
              new-product
              (morph-where (morph> curvature 0)
                           (morph-sqrt (inner residual residual)) left)
              curvature (morph+ steps 1))))
  (define-values (x residual direction product left curvature steps)
    (let ((zeros (morph-zeros-like b))
          (one (morph-ones-like size)))
      (morph-while going? turn zeros start zeros one (morph-norm start) one
                   (counter))))
  (checked (list (morph* x size) steps)
           "after ~a steps, the residual is ~a of the right-hand side"
           (list steps left)
           (list (morph-isnan (morph+ left curvature))
                 "an infinity or a NaN has come up" #f)
           (list (morph<= curvature 0)
                 (string-append name " is not positive definite") #f)
           (list (unsolved? left) "it has not converged"
                 (string-append name " must be symmetric; if it is, it needs \
more steps or a preconditioner"))))

(define (conjugate-gradients multiply precondition b tolerance limit name)
  "Return the x that the closure MULTIPLY takes to B, and the count of steps.
PRECONDITION is a closure too.  Errors call the matrix NAME."
  (implicit-solution
   (list multiply precondition b tolerance limit)
   (lambda givens (apply iterate (append givens (list name))))
   (lambda (x multiply precondition b . _) (morph- (multiply x) b))
   ;; The matrix is its own transpose.
   (lambda (function cotangent multiply precondition b tolerance limit)
     (define-values (x steps)
       (conjugate-gradients (close-over multiply b) (close-over precondition b)
                            cotangent tolerance limit name))
     x)))
