;;; Public procedures of (morph blas): products in plain Scheme, summed in f64.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph blas scheme)
  #:use-module (morph blas operands)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core shapes)
  #:use-module (morph graph node)
  #:use-module (morph run realize)
  #:export (execute-scheme-gemm
            execute-scheme-gemv
            execute-scheme-dot
            execute-scheme-axpy))

(define (element-reader x)
  "Return a procedure from a row-major position in X to the element there."
  (let* ((buffer (buffer-of (realized-contiguous x)))
         (storage (buffer-storage buffer)))
    (lambda (position)
      (%element-ref storage (dtype-of x) (+ (buffer-offset buffer) position)))))

(define (tabulate dtype shape element)
  "Return the morphism that holds (ELEMENT position) at each position."
  (let* ((size (shape-size (check-shape shape)))
         (storage (%make-storage dtype size)))
    (do ((position 0 (1+ position)))
        ((= position size) (make-concrete dtype shape storage))
      (array-set! storage (element position) position))))

(define (product a b columns shape)
  "Return the product, of SHAPE, of A and of B, which has so many COLUMNS."
  (let ((a-ref (element-reader a))
        (b-ref (element-reader b))
        (terms (extent-of b 0)))
    (tabulate (dtype-of a) shape
              (lambda (position)
                (let ((i (quotient position columns))
                      (j (remainder position columns)))
                  (do ((p 0 (1+ p))
                       (sum 0.0 (+ sum (* (a-ref (+ (* i terms) p))
                                          (b-ref (+ (* p columns) j))))))
                      ((= p terms) sum)))))))

(define-operation (execute-scheme-gemm a b)
  "Like @code{execute-blas-gemm}, but computed in plain Scheme."
  (call-with-factors a 2 b 2
    (lambda (a b)
      (product a b (extent-of b 1) (vector (extent-of a 0) (extent-of b 1))))))

(define-operation (execute-scheme-gemv a v)
  "Like @code{execute-blas-gemv}, but computed in plain Scheme."
  (call-with-factors a 2 v 1
    (lambda (a v) (product a v 1 (vector (extent-of a 0))))))

(define-operation (execute-scheme-dot u v)
  "Like @code{execute-blas-dot}, but computed in plain Scheme."
  (call-with-factors u 1 v 1
    (lambda (u v) (product u v 1 #()))))

(define-operation (execute-scheme-axpy alpha x y)
  "Like @code{execute-blas-axpy}, but computed in plain Scheme."
  (call-with-addends alpha x y
    (lambda (alpha x y)
      (let ((x-ref (element-reader x))
            (y-ref (element-reader y)))
        (tabulate (dtype-of x) (shape-of x)
                  (lambda (position)
                    (+ (* alpha (x-ref position)) (y-ref position))))))))
