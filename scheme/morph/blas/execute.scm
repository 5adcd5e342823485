;;; Public procedures of (morph blas): products done at once by a backend.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph blas execute)
  #:use-module (morph blas operands)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph graph borrow)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph primitives blas backend)
  #:use-module (morph primitives blas calls)
  #:use-module (morph primitives contract)
  #:use-module (morph primitives map)
  #:use-module (morph run realize)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:export (execute-blas-gemm execute-blas-gemm/into!
            execute-blas-gemm-strided execute-blas-gemm-strided/into!
            execute-blas-gemv execute-blas-gemv/into!
            execute-blas-dot
            execute-blas-axpy
            execute-blas-operation
            matmul-concrete?
            array->gemm-blas-params))

(define (backend-for routine x y)
  "Return the backend that does ROUTINE on X and Y.  A user's never sees an
empty array."
  (let ((backend (backend-in-use)))
    (if (and (serves? backend routine (dtype-of x))
             (positive? (* (size-of x) (size-of y))))
        backend
        fallback-backend)))

(define (new-result dtype shape fill!)
  "Return a morphism whose storage has been given to FILL!."
  (let ((storage (%make-storage dtype (shape-size (check-shape shape)))))
    (fill! storage)
    (make-concrete dtype shape storage)))

(define (check-destination vector dtype shape)
  (unless (and (bytevector? vector) (eq? (array-type vector) dtype))
    (raise-morph-error 'dtype "the result needs an ~avector, not ~a"
                       dtype (brief vector)))
  (unless (>= (array-length vector) (shape-size shape))
    (raise-morph-error 'shape "a vector of ~a elements cannot hold the shape ~a"
                       (array-length vector) (vector->list shape)))
  (unless (%storage-writable? vector)
    (raise-morph-error 'value
                       "the vector is a constant, which cannot be written")))

(define (into vector)
  "Return a procedure like new-result, which writes to the start of VECTOR and
is also given the operands, in case they lie there."
  (lambda (dtype shape fill! . operands)
    (check-destination vector dtype shape)
    (let* ((result (make-concrete dtype shape vector))
           (part (storage-part result (size-of result))))
      (if (any (lambda (x)
                 (%storage-overlaps? part (buffer-storage (buffer-of x))))
               operands)
          (bytevector-copy! (buffer-storage
                             (buffer-of (new-result dtype shape fill!)))
                            0 part 0 (bytevector-length part))
          (fill! part))
      result)))

(define (fresh dtype shape fill! . operands)
  (new-result dtype shape fill!))

(define (gemm a b strided? destination)
  (call-with-factors a 2 b 2
    (lambda (a b)
      (destination (dtype-of a) (vector (extent-of a 0) (extent-of b 1))
                   (lambda (c)
                     (call-gemm! (backend-for 'gemm a b) a b c
                                 #:strided? strided?))
                   a b))))

(define (gemv a v destination)
  (call-with-factors a 2 v 1
    (lambda (a v)
      (destination (dtype-of a) (vector (extent-of a 0))
                   (lambda (y) (call-gemv! (backend-for 'gemv a v) a v y))
                   a v))))

(define-operation (execute-blas-gemm a b)
  "Return the concrete product of the f32 or f64 matrices @var{a} and @var{b},
from the active backend."
  (gemm a b #f fresh))

(define-operation (execute-blas-gemm-strided a b)
  "Like @code{execute-blas-gemm}, but use the backend's strided slot even for
contiguous matrices."
  (gemm a b #t fresh))

(define-operation (execute-blas-gemv a v)
  "Return the concrete product of the f32 or f64 matrix @var{a} and the vector
@var{v}, from the active backend."
  (gemv a v fresh))

(define-operation (execute-blas-gemm/into! a b vector)
  "Like @code{execute-blas-gemm}, but write the product to the start of the
SRFI-4 @var{vector}, which the result shares."
  (gemm a b #f (into vector)))

(define-operation (execute-blas-gemm-strided/into! a b vector)
  "Like @code{execute-blas-gemm-strided}, but write the product to the start of
the SRFI-4 @var{vector}, which the result shares."
  (gemm a b #t (into vector)))

(define-operation (execute-blas-gemv/into! a v vector)
  "Like @code{execute-blas-gemv}, but write the product to the start of the
SRFI-4 @var{vector}, which the result shares."
  (gemv a v (into vector)))

(define-operation (execute-blas-dot u v)
  "Return the inner product of the f32 or f64 vectors @var{u} and @var{v}, from
the active backend, as a concrete morphism of rank 0."
  (call-with-factors u 1 v 1
    (lambda (u v)
      (new-result (dtype-of u) #()
                  (lambda (result)
                    (array-set! result (call-dot (backend-for 'dot u v) u v)
                                0))))))

(define-operation (execute-blas-axpy alpha x y)
  "Return the concrete value of @var{alpha} times @var{x} plus @var{y}, from the
active backend.  The f32 or f64 arrays @var{x} and @var{y} are unchanged."
  (call-with-addends alpha x y
    (lambda (alpha x y)
      (new-result (dtype-of x) (shape-of x)
                  (lambda (result)
                    (call-axpy! (backend-for 'axpy x y) alpha x y result))))))

(define (pending-product? x)
  (let ((operands (operands-of x)))
    (cond ((concrete? x) #f)
          ((eq? (primitive-of x) contract-primitive)
           (and (contract-routine (params-of x))
                (every concrete? operands)))
          ;; A product of narrow dtypes ends with a cast from its accumulator's.
          (else (and (eq? (primitive-of x) map-primitive)
                     (pair? operands)
                     (eq? (origin-of x) (origin-of (car operands)))
                     (pending-product? (car operands)))))))

(define-operation (execute-blas-operation x)
  "If @var{x} is a pending @code{morph-matmul}, @code{morph-matvec} or
@code{morph-dot} of concrete operands, realize it and return it.  Otherwise
return @code{#f}."
  (and (morphism? x) (pending-product? x) (realized x)))

(define (blas-matrix? x)
  (and (morphism? x) (concrete? x) (on-host? x) (= (rank-of x) 2)
       (blas-dtype? (dtype-of x))))

(define (matmul-concrete? a b)
  "Return true if @var{a} and @var{b} are concrete matrices, both f32 or both
f64, that can be multiplied."
  (and (blas-matrix? a)
       (blas-matrix? b)
       (eq? (dtype-of a) (dtype-of b))
       (size=? (extent-of a 1) (extent-of b 0))))

(define-operation (array->gemm-blas-params a)
  "Return the list @code{(vector trans lda)} with which a strided gemm reads the
concrete f32 or f64 matrix @var{a} in place, or @code{#f} if it cannot.  The
vector shares the storage of @var{a}, from its first element."
  (and (blas-matrix? a)
       (let ((a (check-readable (with-fixed-shape a))))
         (handed-out a (or (not (writable? a)) (traced? a)))
         (matrix-params a))))
