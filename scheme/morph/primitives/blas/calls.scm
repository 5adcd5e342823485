;;; Calling a BLAS backend's procedures on concrete f32 and f64 morphisms.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives blas calls)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph graph node)
  #:use-module (morph primitives blas backend)
  #:use-module (rnrs bytevectors)
  #:use-module (system foreign)
  #:export (blas-dtype?
            serves?
            storage-part
            matrix-params
            call-gemm!
            call-gemv!
            call-dot
            call-axpy!))

(define (blas-dtype? dtype)
  (or (eq? dtype 'f32) (eq? dtype 'f64)))

(define (serves? backend routine dtype)
  "Return true if BACKEND has a procedure for ROUTINE: gemm, gemv, dot or axpy."
  (or (backend-slot backend routine dtype)
      (and (eq? routine 'gemm) (backend-slot backend 'gemm-strided dtype))))

(define (storage-part x count)
  "Return the SRFI-4 vector that shares COUNT elements of X's storage, from X's
first."
  (let* ((dtype (dtype-of x))
         (storage (buffer-storage (buffer-of x)))
         (start (* (buffer-offset (buffer-of x)) (dtype-size dtype))))
    (cond ((zero? count) (%make-storage dtype 0))
          ((and (zero? start)
                (eq? (array-type storage) dtype)
                (= (array-length storage) count))
           storage)
          (else (pointer->bytevector (bytevector->pointer storage start)
                                     count 0 dtype)))))

(define (readable-part x count)
  "Like storage-part, but a copy if writing to the storage would crash."
  (let ((part (storage-part x count)))
    (if (%storage-writable? (buffer-storage (buffer-of x)))
        part
        (let ((copy (%make-storage (dtype-of x) count)))
          (bytevector-copy! part 0 copy 0 (bytevector-length part))
          copy))))

(define (row-major x)
  "Return X's elements in row-major order, as a SRFI-4 vector."
  (if (contiguous? x)
      (readable-part x (size-of x))
      (let* ((dtype (dtype-of x))
             (buffer (buffer-of x))
             (copy (%make-storage dtype (size-of x))))
        (let walk ((axis 0) (from (buffer-offset buffer)) (to 0))
          (if (= axis (rank-of x))
              (begin
                (%element-set! copy dtype to
                               (%element-ref (buffer-storage buffer) dtype
                                             from))
                (1+ to))
              (let ((stride (vector-ref (buffer-strides buffer) axis)))
                (do ((i 0 (1+ i))
                     (to to (walk (1+ axis) (+ from (* i stride)) to)))
                    ((= i (extent-of x axis)) to)))))
        copy)))

(define (matrix-params x)
  "Return (vector trans lda) for the matrix X, or #f if BLAS cannot read it."
  (define (lines along across trans)
    (let* ((strides (buffer-strides (buffer-of x)))
           (count (extent-of x across))
           (length (extent-of x along))
           (stride (if (> count 1) (vector-ref strides across) length)))
      (and (or (= length 1) (= (vector-ref strides along) 1))
           (>= stride length)
           (list (readable-part x (+ (* (1- count) stride) length))
                 trans stride))))
  (if (zero? (size-of x))
      (list (storage-part x 0) 'no-trans (max 1 (extent-of x 1)))
      (or (lines 1 0 'no-trans) (lines 0 1 'trans))))

(define (call-slot procedure . arguments)
  ;; The operations in a user's procedure name themselves.
  (with-origin #f (apply procedure arguments)))

(define (clear! vector)
  ;; A procedure may well multiply what the result held by a beta of 0.
  (bytevector-fill! vector 0))

(define* (call-gemm! backend a b c #:key strided?)
  "Set the vector C to the product of the matrices A and B.  If STRIDED?, prefer
BACKEND's gemm-strided even for contiguous ones."
  (define (params x)
    (or (matrix-params x) (list (row-major x) 'no-trans (extent-of x 1))))
  (let ((gemm (backend-slot backend 'gemm (dtype-of a)))
        (gemm-strided (backend-slot backend 'gemm-strided (dtype-of a)))
        (m (extent-of a 0))
        (n (extent-of b 1))
        (k (extent-of a 1)))
    (clear! c)
    (if (and gemm (or (not gemm-strided)
                      (and (not strided?) (contiguous? a) (contiguous? b))))
        (call-slot gemm m n k 1.0 (row-major a) (row-major b) 0.0 c)
        (let ((a (params a))
              (b (params b)))
          (call-slot gemm-strided m n k 1.0 (car a) (caddr a) (cadr a)
                     (car b) (caddr b) (cadr b) 0.0 c)))))

(define (call-gemv! backend a x y)
  "Set the vector Y to the product of the matrix A and the vector X."
  (clear! y)
  (call-slot (backend-slot backend 'gemv (dtype-of a))
             (extent-of a 0) (extent-of a 1) 1.0 (row-major a) (row-major x)
             0.0 y))

(define (call-dot backend x y)
  "Return the inner product of the vectors X and Y."
  (let ((result (call-slot (backend-slot backend 'dot (dtype-of x))
                           (size-of x) (row-major x) (row-major y))))
    (unless (real? result)
      (raise-morph-error
       'value "the dot of the BLAS backend ~a returned ~a, not a real number"
       (brief (backend-name backend)) (brief result)))
    (exact->inexact result)))

(define (call-axpy! backend alpha x y result)
  "Set the vector RESULT to the number ALPHA times X, plus Y."
  (bytevector-copy! (row-major y) 0 result 0 (bytevector-length result))
  (call-slot (backend-slot backend 'axpy (dtype-of x))
             (size-of x) alpha (row-major x) result))
