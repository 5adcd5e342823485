;;; The public module of BLAS backends, and of products that are done at once.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph blas)
  #:use-module (morph blas backends)
  #:use-module (morph blas execute)
  #:use-module (morph blas scheme)
  #:use-module ((morph primitives blas backend) #:select (*active-backend*
                                               *blas-size-threshold*))
  #:re-export (*active-backend*
               *blas-size-threshold*
               make-blas-backend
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
               disable-blas!

               execute-blas-gemm execute-blas-gemm/into!
               execute-blas-gemm-strided execute-blas-gemm-strided/into!
               execute-blas-gemv execute-blas-gemv/into!
               execute-blas-dot
               execute-blas-axpy
               execute-blas-operation
               matmul-concrete?
               array->gemm-blas-params

               execute-scheme-gemm
               execute-scheme-gemv
               execute-scheme-dot
               execute-scheme-axpy))
