;;; Public procedures of (morph blas): making and choosing backends.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph blas backends)
  #:use-module (morph core errors)
  #:use-module (morph primitives blas backend)
  #:export (make-blas-backend
            blas-backend?
            blas-backend-name
            blas-backend-gemm-f64 blas-backend-gemm-f32
            blas-backend-gemm-strided-f64 blas-backend-gemm-strided-f32
            blas-backend-gemv-f64 blas-backend-gemv-f32
            blas-backend-dot-f64 blas-backend-dot-f32
            blas-backend-axpy-f64 blas-backend-axpy-f32
            make-openblas-backend
            make-fallback-backend
            register-blas-backend!
            active-blas-backend
            blas-available?
            blas-enabled?
            enable-blas!
            disable-blas!))

(define-operation (make-blas-backend name gemm-f64 gemm-f32
                                     gemm-strided-f64 gemm-strided-f32
                                     gemv-f64 gemv-f32 dot-f64 dot-f32
                                     axpy-f64 axpy-f32)
  "Return a BLAS backend called @var{name}.  Each other argument is a procedure
over row-major SRFI-4 vectors, or @code{#f} for the library's own kernel."
  (let ((procedures (list gemm-f64 gemm-f32 gemm-strided-f64 gemm-strided-f32
                          gemv-f64 gemv-f32 dot-f64 dot-f32 axpy-f64 axpy-f32)))
    (for-each (lambda (slot procedure)
                (unless (or (not procedure) (procedure? procedure))
                  (raise-morph-error
                   'value "~a-~a must be a procedure or #f, not ~a"
                   (car slot) (cdr slot) (brief procedure))))
              slot-names procedures)
    (make-backend name procedures)))

(define (blas-backend? object)
  "Return true if @var{object} is a BLAS backend."
  (backend? object))

(define (check-backend object)
  (unless (backend? object)
    (raise-morph-error 'value "expected a BLAS backend, got ~a" (brief object)
                       #:hint "make one with make-blas-backend"))
  object)

(define-operation (blas-backend-name backend)
  "Return the name of @var{backend}."
  (backend-name (check-backend backend)))

(define-syntax-rule (define-accessors (name routine dtype) ...)
  (begin
    (define-operation (name backend)
      "Return the procedure in this slot of @var{backend}, or @code{#f}."
      (backend-slot (check-backend backend) 'routine 'dtype))
    ...))

(define-accessors
  (blas-backend-gemm-f64 gemm f64)
  (blas-backend-gemm-f32 gemm f32)
  (blas-backend-gemm-strided-f64 gemm-strided f64)
  (blas-backend-gemm-strided-f32 gemm-strided f32)
  (blas-backend-gemv-f64 gemv f64)
  (blas-backend-gemv-f32 gemv f32)
  (blas-backend-dot-f64 dot f64)
  (blas-backend-dot-f32 dot f32)
  (blas-backend-axpy-f64 axpy f64)
  (blas-backend-axpy-f32 axpy f32))

(define (make-openblas-backend)
  "Return the backend on OpenBLAS, which is active when the library loads."
  openblas-backend)

(define (make-fallback-backend)
  "Return the backend on the library's own kernels."
  fallback-backend)

(define-operation (register-blas-backend! backend)
  "Make @var{backend} the active backend, for all threads."
  (set! *active-backend* (check-backend backend)))

(define (active-blas-backend)
  "Return the active backend, or @code{#f} if there is none."
  *active-backend*)

(define (blas-available?)
  "Return true if there is an active backend."
  (backend? *active-backend*))

(define (blas-enabled?)
  "Return true unless @code{disable-blas!} has switched the active backend off."
  *blas-enabled?*)

(define (enable-blas!)
  "Let products use the active backend again."
  (set! *blas-enabled?* #t))

(define (disable-blas!)
  "Make products use the library's own kernels, whichever backend is active."
  (set! *blas-enabled?* #f))
