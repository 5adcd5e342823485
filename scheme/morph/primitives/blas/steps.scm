;;; The steps of a plan that a user's BLAS backend computes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives blas steps)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives blas backend)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:autoload (morph primitives blas calls)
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

(define (backend-for-product routine dtype rows terms columns)
  "Return the user's backend that is to do ROUTINE in DTYPE, on matrices of ROWS
by TERMS and of TERMS by COLUMNS; or #f."
  (let ((backend (user-backend routine dtype)))
    (and backend
         (positive? (* rows terms columns))
         (or (eq? routine 'dot)
             (>= (* rows (if (eq? routine 'gemv) terms columns))
                 (size-threshold)))
         backend)))

(define (for-each-member procedure rank arrays)
  "Call PROCEDURE on the parts of the concrete ARRAYS at each position along
their first RANK axes."
  (define (part x i)
    (let ((rank (1- (rank-of x))))
      (make-view x (vector-copy (shape-of x) 1) (identity-walks (iota rank 1))
                 (cons i (make-list rank 0)))))
  (if (zero? rank)
      (apply procedure arrays)
      (do ((i 0 (1+ i))) ((= i (extent-of (car arrays) 0)))
        (for-each-member procedure (1- rank)
                         (map (lambda (x) (part x i)) arrays)))))

(define (backend-step routine flops rank procedure)
  "Return the step that calls PROCEDURE on the output, as a vector, and then the
inputs, for each position along their first RANK axes."
  (host-call (symbol-append 'backend- routine)
             (lambda (argument inputs outputs)
               (for-each-member
                (lambda (output . inputs)
                  (apply procedure (storage-part output (size-of output))
                         inputs))
                rank (cons (car outputs) inputs)))
             #:flops flops))

(define (product-step backend routine flops rank)
  "Return the step in which BACKEND does ROUTINE, on two batches of matrices
with one dtype and RANK batch axes.  A vector is a matrix's only row or column."
  (backend-step
   routine flops rank
   (lambda (output a b)
     (case routine
       ((gemm) (call-gemm! backend a b output))
       ((gemv) (call-gemv! backend a b output))
       ((dot) (array-set! output (call-dot backend a b) 0))))))

(define (axpy-step backend flops rank)
  (backend-step
   'axpy flops rank
   (lambda (output alpha x y)
     (let ((buffer (buffer-of alpha)))
       (call-axpy! backend
                   (%element-ref (buffer-storage buffer) (dtype-of alpha)
                                 (buffer-offset buffer))
                   x y output)))))

(define (scaled-sum alpha x y)
  (let ((alpha (if (zero? (rank-of alpha))
                   alpha
                   (reshape alpha (list->vector
                                   (append (vector->list (shape-of alpha))
                                           (make-list (- (rank-of y)
                                                         (rank-of alpha))
                                                      1)))))))
    (make-map-2 (scalar-op 'add) (make-map-2 (scalar-op 'multiply) alpha x) y)))

;; Operands: ALPHA, X and Y.  ALPHA has a number for each position along some
;; leading axes of the others: none, outside morph-vmap.  This is its composed
;; form, unless a user's backend is in use when it is realized.
(define-primitive (axpy-primitive axpy)
  #:type (lambda (operands params)
           (values (dtype-of (last operands)) (shape-of (last operands))))
  #:lower (lambda (operands params)
            (let* ((y (last operands))
                   (backend (user-backend 'axpy (dtype-of y))))
              (and backend
                   (positive? (size-of y))
                   (axpy-step backend (* 2 (size-of y))
                              (rank-of (first operands))))))
  #:composed (lambda (operands params) (apply scaled-sum operands))
  #:batch (lambda (operands batched size params argument)
            (let ((alpha (first operands))
                  (all (ensure-all-batched operands batched size)))
              (apply-primitive axpy-primitive
                               (if (or (first batched)
                                       (positive? (rank-of alpha)))
                                   all
                                   (cons alpha (cdr all)))
                               #f))))

(define (make-axpy alpha x y)
  "Return ALPHA times X plus Y.  All have one dtype, and X and Y one shape."
  (if (blas-dtype? (dtype-of y))
      (apply-primitive axpy-primitive (list alpha x y) #f)
      (scaled-sum alpha x y)))
