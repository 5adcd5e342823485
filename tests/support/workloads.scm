;;; One computation for each kind of kernel, large enough for threads to share,
;;; for the tests that disturb them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support workloads)
  #:use-module (morph)
  #:use-module ((morph core extension) #:select (%have-fftw?))
  #:use-module (srfi srfi-1)
  #:export (workloads
            workload-input
            fingerprint))

(define (workload-input)
  (realize (morph-uniform '(256 256) #:key (morph-key 7) #:dtype 'f32)))

(define (rows x) (morph-cast (morph* (morph-index x 0) 255) 's32))
(define (corner x) (morph-index x (slice 0 48) (slice 0 48)))
(define (images x) (morph-reshape x '(4 4 64 64)))
(define (filters x) (morph-reshape (morph-index x 0) '(4 4 4 4)))

(define (loss x)
  (let ((heads (morph-reshape x '(8 128 64))))
    (morph+ (morph-sum (attention-morphism heads heads heads #:causal? #t))
            (morph-sum (morph-pool 'max (morph-conv (images x) (filters x))
                                   2)))))

(define step
  (morph-jit (lambda (x) (morph-tanh (morph-matmul x (morph/ x 99))))))

(define (on-mesh x)
  (let* ((cpu (morph-device 'cpu))
         (mesh (make-mesh (list cpu cpu) '(2) '(x))))
    (morph-place (morph-sum (morph-place x (sharded mesh '(x #f))) #:axis 0)
                 cpu)))

(define-syntax-rule (procedures-of x (name expression) ...)
  (list (cons 'name (lambda (x) expression)) ...))

(define every-workload
  (procedures-of
   x
   (map (morph+ (morph-exp x) (morph-transpose x)))
   (chain (morph* (morph+ x 1) x))
   (reduce (morph-var x #:axis 0))
   (rows (morph-softmax x))
   (scan (morph-cumsum (morph-flatten x)))
   (sort (morph-argsort (morph-flatten x)))
   (top-k (values (morph-top-k x 5)))
   (gather (morph-take x (rows x)))
   (scatter (morph-put x (rows x) x #:combine 'add))
   (nonzero (car (morph-nonzero (morph> x 0.5))))
   (assemble (morph-pad (morph-concat (list x x)) '((1 1) (2 2)) 'reflect))
   (product (morph-matmul x x))
   (narrow (morph-matmul (morph-cast x 'f4e2m1) (morph-cast x 'bf16)))
   (quantized (morph-matmul (morph-quantize x 'q4_0) (morph-index x 0)))
   (layers (loss x))
   (gradient ((morph-grad loss) x))
   (fourier (morph-abs (morph-rfft x #:n 250)))
   (solve (morph-solve (morph+ x (morph* 99 (morph-eye 256))) x))
   (spectrum (morph-svdvals (corner x)))
   (least-squares (values (morph-lstsq (corner x) (corner x))))
   (random (morph-normal '(256 256) #:key (morph-key 1)))
   (jit (step (step x)))
   (donation (morph-set (morph-donate (realize (morph+ x 1))) 0 3))
   (mesh (on-mesh x))))

;; An alist of names and procedures, from the input to a morphism.
(define workloads
  (if (%have-fftw?) every-workload (alist-delete 'fourier every-workload)))

(define (fingerprint x)
  "Return a number that depends on each element of X, and on its position."
  (let ((x (morph-flatten (morph-cast (realize x) 'f64))))
    (morph->scalar
     (morph-sum (morph* (morph-abs x)
                        (morph+ 1 (morph-iota (morph-size x))))))))
