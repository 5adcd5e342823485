;;; The steps of a plan that a user's BLAS backend computes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives backend-steps)
  #:use-module (morph core backend)
  #:use-module (morph core dtypes)
  #:use-module (morph core extension)
  #:use-module (morph core morphism)
  #:use-module (morph core placement)
  #:use-module (morph core primitive)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:autoload (morph core blas-calls)
             (blas-dtype? serves? storage-part call-gemm! call-gemv! call-dot
              call-axpy!)
  #:export (backend-for-product
            product-step
            make-axpy))

(define (user-backend routine dtype)
  "Return the backend in use if it is a user's and serves ROUTINE on DTYPE.
Other devices have their own kernels."
  (let ((backend (backend-in-use)))
    (and (not (backend-engine backend))
         (eq? (lowering-device) cpu-device)
         (serves? backend routine dtype)
         backend)))

(define (from-end x n)
  "Return the extent of X's axis N from the end, or 1 if X is a vector."
  (if (= (rank-of x) 1) 1 (extent-of x (- (rank-of x) n))))

(define (backend-for-product routine a b)
  "Return the user's backend that is to do ROUTINE on A and B, or #f.  They are
as morph-matmul takes them, with equal batches unless one has none."
  (let ((backend (and routine
                      (user-backend routine (promote-dtypes (dtype-of a)
                                                            (dtype-of b))))))
    (and backend
         (positive? (* (size-of a) (size-of b)))
         (or (eq? routine 'dot)
             (>= (if (eq? routine 'gemv)
                     (size-of a)
                     (* (from-end a 2) (from-end b 1)))
                 (size-threshold)))
         backend)))

(define (matrices-of x vector-shape)
  "Return the list of the matrices in X, which has VECTOR-SHAPE if a vector."
  (case (rank-of x)
    ((1) (list (reshape x vector-shape)))
    ((2) (list x))
    (else
     (let ((rank (1- (rank-of x))))
       (append-map (lambda (i)
                     (matrices-of
                      (make-view x (vector-copy (shape-of x) 1)
                                 (identity-walks (iota rank 1))
                                 (cons i (make-list rank 0)))
                      #f))
                   (iota (extent-of x 0)))))))

(define (multiply-batches! backend a b output)
  (let* ((as (matrices-of a (vector 1 (size-of a))))
         (bs (matrices-of b (vector (size-of b) 1)))
         (count (max (length as) (length bs))))
    (define (repeated matrices)
      (if (null? (cdr matrices)) (make-list count (car matrices)) matrices))
    (for-each (lambda (a b c)
                (call-gemm! backend a b (storage-part c (size-of c))))
              (repeated as) (repeated bs)
              (matrices-of (reshape output (vector count (from-end a 2)
                                                   (from-end b 1)))
                           #f))))

(define (backend-step routine flops procedure)
  "Return the step that calls PROCEDURE on the output and then the inputs."
  (host-call (symbol-append 'backend- routine)
             (lambda (argument inputs outputs)
               (apply procedure (car outputs) inputs))
             #:flops flops))

(define (whole output)
  (storage-part output (size-of output)))

(define (product-step backend routine flops)
  "Return the step in which BACKEND does ROUTINE, on operands of one dtype."
  (backend-step
   routine flops
   (lambda (output a b)
     (case routine
       ((gemm) (multiply-batches! backend a b output))
       ((gemv) (call-gemv! backend a b (whole output)))
       ((dot) (array-set! (whole output) (call-dot backend a b) 0))))))

(define (axpy-step backend flops)
  (backend-step
   'axpy flops
   (lambda (output alpha x y)
     (let ((buffer (buffer-of alpha)))
       (call-axpy! backend
                   (%element-ref (buffer-storage buffer) (dtype-of alpha)
                                 (buffer-offset buffer))
                   x y (whole output))))))

(define (scaled-sum alpha x y)
  (make-map-2 (scalar-op 'add) (make-map-2 (scalar-op 'multiply) alpha x) y))

;; Operands: the rank-0 ALPHA, X and Y.  This is its composed form, unless a
;; user's backend is in use when it is realized.  Transforms use that form.
(define-primitive (axpy-primitive axpy)
  #:type (lambda (operands params)
           (values (dtype-of (last operands)) (shape-of (last operands))))
  #:lower (lambda (operands params)
            (let* ((y (last operands))
                   (backend (user-backend 'axpy (dtype-of y))))
              (and backend
                   (positive? (size-of y))
                   (axpy-step backend (* 2 (size-of y))))))
  #:composed (lambda (operands params) (apply scaled-sum operands)))

(define (make-axpy alpha x y)
  "Return ALPHA times X plus Y.  All have one dtype, and X and Y one shape."
  (if (blas-dtype? (dtype-of y))
      (apply-primitive axpy-primitive (list alpha x y) #f)
      (scaled-sum alpha x y)))
