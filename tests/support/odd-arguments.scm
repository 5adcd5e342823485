;;; Arguments for calls that should not be made.  Each is an expression, so that
;;; a call can be shown as it would be typed; evaluate them in this module.
;;;
;;; None can do harm: a string names at most a file in the current folder, and a
;;; pointer is null or comes from morph->dlpack.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support odd-arguments)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (morph blas)
  #:use-module (morph dlpack)
  #:use-module (morph optim)
  #:use-module (morph plot)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:use-module ((system foreign) #:select (%null-pointer))
  #:export (usual-values
            usual-calls
            extent-in-force
            odd-integers
            odd-values
            array-expression?
            array-changes))

;;; What the expressions call

(define (reals . shape)
  (realize (morph-reshape (morph-linspace 1 2 (apply * shape)) shape)))

(define (indices . shape)
  (realize (morph-reshape (morph-modulo (morph-iota (apply * shape)) 2) shape)))

(define (definite n)
  (realize (morph+ (morph-eye n) 1)))

(define (mask . shape)
  (realize (morph= (apply indices shape) 0)))

(define (vast . shape)
  (morph-broadcast-to (morph 1.) shape))

(define extent-in-force (make-extent 'n #:capacity 2))

(define (bounded x axis value)
  (let ((extent (make-extent
                 'n #:capacity (vector-ref (morph-shape x)
                                           (modulo axis (morph-rank x))))))
    (with-extents ((extent value)) (morph-bound x axis extent))))

(define (mesh)
  (make-mesh (make-list 2 (morph-device 'cpu)) '(2) '(x)))

(define one-mesh (delay (mesh)))

(define (on-mesh x)
  (morph-place x (sharded (force one-mesh)
                          (list-tabulate (morph-rank x)
                                         (lambda (i) (and (zero? i) 'x))))))

(define (circular-vector)
  (let ((vector (make-vector 1)))
    (vector-set! vector 0 vector)
    vector))

(define (nested depth)
  (fold (lambda (_ inner) (list inner)) 1. (iota depth)))

(define (donated)
  (let ((x (realize (morph+ (reals 2 2) 1))))
    (realize (morph+ (morph-donate x) 1))
    x))

(define (closed-port)
  (let ((port (open-output-string)))
    (close-port port)
    port))

(define (saved file x)
  (unless (file-exists? file)
    (morph-save file x))
  file)

(define (an-error)
  (with-exception-handler identity (lambda () (morph 'a)) #:unwind? #t))

(define (total . arguments)
  (apply morph+ 0. (map morph-sum (morph-tree-leaves arguments))))

;;; Arguments that make sense

(define (usual-values parameter)
  "Return values that a PARAMETER of this name in the manual often has."
  (case parameter
    ((axis axes from to i j argnums in-axes out-axes index offset ddof)
     '(0 0 1 -1))
    ((n m e length step steps stride dilation groups size kernel counts shift
        count count-or-sizes bins high stop total seed capacity rate gamma
        window)
     '(1 2 2))
    ((k) '(1 (reals 2 2)))
    ((q) '(0.5 (reals 2 2) (morph-quantize (reals 2 32) 'q8_0)))
    ((low start min padding output-padding skip-lines ignore warmup) '(0 1))
    ((p alpha eps rtol atol rcond tol momentum beta1 beta2 weight-decay spacing
        value fill missing left right softcap smoothing limit peak slope base)
     '(0.5))
    ((shape sizes ends) '('(2 2) '(4)))
    ((starts) '('(0 0) '(0)))
    ((permutation) '('(1 0)))
    ((spec) '(0 #t (slice 0 1) (indices 2) (mask 2) 'new))
    ((dtype accumulate) '('f32 'f64 's32))
    ((op) '('sum 'max 'mean))
    ((mode) '('constant 'edge 'reflect 'wrap))
    ((out-of-range) '('clamp 'wrap 'fill 'drop))
    ((combine) '('set 'add 'max))
    ((indices ids labels) '((indices 2) (indices 2 2)))
    ((mask condition) '((mask 2 2) (mask 2)))
    ((arrays primals tangents) '((list (reals 2 2) (reals 2 2))))
    ((f proc procedure thunk backward residuals) '(total))
    ((multiply) '(identity))
    ((x0 y0) '(1. (reals 2 2)))
    ((times) '('(0 1)))
    ((key) '((morph-key 1)))
    ((port) '((open-output-string)))
    ((name message title x-label y-label) '("a"))
    ((placement) '((morph-device 'cpu) (replicated (force one-mesh))))
    ((device) '((morph-device 'cpu)))
    ((kind) '('cpu))
    ((mesh) '((mesh)))
    ((variable) '(extent-in-force))
    ((backend) '((make-fallback-backend)))
    ((optimizer) '((sgd 0.1) (rmsprop 0.1) (adam 0.1)))
    ((plan) '((morph-expert-plan (indices 2 2) 2)))
    ((alist) '((list (cons "a" (reals 2)))))
    ((bundle) '((make-bundle (list (cons "a" (reals 2))))))
    ((pointer tensor) '((morph->dlpack (reals 2 2))))
    ((sidecar) '(#f))
    ((error) '((an-error)))
    ((vector) '((make-f64vector 4 0) (make-f64vector 2 0)))
    ((array data) '((make-f64vector 4 1)))
    ((file) '((saved "in.npy" (reals 2 2))
              (saved "in.gguf" `(("a" . ,(morph-cast (reals 2) 'f32))))))
    (else (if (string-suffix? "?" (symbol->string parameter))
              '(#t #f)
              '((reals 2 2) (reals 2 2) (definite 2) (reals 2) (reals 2)
                (indices 2) (reals 2 2 2))))))

;; For procedures whose arguments would seldom agree by chance.
(define usual-calls
  '((attention-morphism (reals 2 2 2) (reals 2 2 2) (reals 2 2 2) 0.5)
    (morph-conv (reals 2 2 4) (reals 2 2 2))
    (morph-pool 'max (reals 2 2 4 4) '(2 2))
    (morph-batch-norm (reals 2 2) #:weight (reals 2))
    (morph-dropout (reals 2 2) 0.5)
    (morph-rope (reals 2 2) (indices 2))
    (morph-cross-entropy (reals 2 2) (indices 2))
    (morph-cross-entropy (reals 2 2) (reals 2 2))
    (morph-conv-transpose (reals 2 2 4) (reals 2 2 2) #:stride 2)
    (im2col-morph (reals 2 2 4 4) '(2 2) '(1 1) '(0 0))
    (col2im-morph (reals 1 4 4) '(1 1 3 3) '(2 2) '(1 1) '(0 0))
    (morph-ragged-matmul (reals 2 2) (reals 2 2 2) '(0 1 2))
    (morph-einsum "ij,jk->ik" (reals 2 2) (reals 2 2))
    (morph-contract (reals 2 2) (reals 2 2) #:contracting '((1) (0))
                    #:batch '((0) (1)))
    (make-blas-backend 'mine #f #f #f #f #f #f #f #f #f #f)
    (make-extent 'n #:min 0 #:capacity 2)
    (morph-save "out.npy" (reals 2 2))
    (morph-save "out.png" (morph-cast (reals 2 2 3) 'u8))
    (morph-resize (reals 2 2) '(3 1) #:method 'cubic)
    (morph-resize (reals 2 2) '(3) #:method 'nearest)
    (morph-save "out.npz" (list (cons "a" (reals 2 2))))
    (morph-save "out.safetensors" (list (cons "a" (reals 2 2)))
                #:metadata '(("a" . "b")))
    (morph-save "out.gguf" (list (cons "a" (reals 2 2)))
                #:metadata '(("a" . 1)))
    (morph-read-csv (open-input-string "a,b\n1,2\n") #:columns '(0 1))
    (morph-read-columns (open-input-string "a,b\n1,x\n"))
    (morph-group-by 'median '(1 0 1) (reals 3))
    (morph-write-csv (open-output-string) (reals 2 2) #:names '("a" "b"))
    (morph-gather (reals 2 2) (indices 2 1) #:offset-dims '(1)
                  #:collapsed-slice-dims '(0) #:start-index-map '(0)
                  #:index-vector-dim 1 #:slice-sizes '(1 2)
                  #:operand-batching-dims '() #:start-indices-batching-dims '())
    (morph-scatter (reals 2 2) (indices 2 1) (reals 2 2)
                   #:update-window-dims '(1) #:inserted-window-dims '(0)
                   #:scatter-dims-to-operand-dims '(0) #:index-vector-dim 1
                   #:input-batching-dims '()
                   #:scatter-indices-batching-dims '())
    (morph-routing-bias-update (reals 2) (morph-eye 2) 1 0.5)
    (optimizer-step (adam 0.1) (optimizer-init (adam 0.1) (reals 2)) (reals 2)
                    (reals 2))
    (optimizer-step (rmsprop (cosine-schedule 0.1 2))
                    (optimizer-init (rmsprop 0.1) (reals 2)) (reals 2)
                    (reals 2))
    (clip-by-norm (list (reals 2) (reals 2 2)) 0.5)
    (morph-for 0 2 morph+ (reals 2))
    (morph-for 0 2 (lambda (i x) (morph-set x 0 i)) (reals 2 2))
    (morph-while (lambda (x) (morph-all (morph> x 1e3))) morph- (reals 2))
    (morph-fold-map (lambda (x y) (values (morph+ x y) x)) 0 (reals 3))
    (morph-cross (reals 2 3) (reals 3))
    (morph-convolve (reals 4) (reals 2) #:mode 'same)
    (morph-correlate (reals 2) (reals 4) #:method 'direct)
    (morph-lfilter (reals 2) '(1 0.5) (reals 2 4))
    (morph-butter 2 0.5)
    (morph-butter 2 '(0.2 0.5) #:type 'bandpass)
    (morph-polyfit (reals 4) (reals 4) 2)
    (morph-unravel-index (indices 2) '(2 2))
    (morph-choice '(2) 3 #:weights (reals 3) #:replace? #f)
    (morph-choice '(2) (reals 3 2))
    (morph-overlap-add (reals 2 2) 4 #:dilation 2)
    (morph-finfo 'f32)
    (morph-isdtype 'f32 'numeric)
    (morph-can-cast 's8 'f32)
    (morph-quantize (reals 2 32) 'q4_0)
    (morph-quantize (reals 2 32) 'nf4 #:block-size 16)
    (make-quantized (make-bytevector 68 1) 'q8_0 '(2 32))
    (make-quantized (make-bytevector 32 1) 'nf4 '(1 64) #:block-size 64
                    #:scale (morph-ones '(1 1) #:dtype 'f32))
    (make-mesh (make-list 2 (morph-device 'cpu)) '(2) '(x))
    (sharded (mesh) '(x #f))
    (morph-from-list '(1 2 3 4) '(2 2) 'f32)
    (make-morphism (make-f64vector 4 1) '(2 2) 'f64 #:strides '(2 1))
    (morph-ref (reals 2 2) 1 1)
    (morph->scalar (reals 1))
    (morph-pad (reals 2 2) '((1 1) (0 1)) 'reflect)
    (morph-pad (reals 2) (list '(1 1 1)) 'constant 0)
    (morph-split (reals 4) '(1 3))
    (morph-slice (reals 2 2) '(0 0) '(2 2) '(1 1))
    (morph-histogram (reals 4) #:range '(0 2))
    (morph-fftn (reals 2 2) #:shape '(2 2) #:axes '(0 1))
    (morph-norm (reals 2 2) #:ord 2)
    (error-bar-mark (reals 2) (reals 2) 0.5)
    (panel (line-mark (reals 2)) #:x-limits '(0 1))
    (plot (panel (bar-mark (reals 2))) (image-mark (reals 2 2))
          #:size '(200 200) #:y-limits '(1 2) #:file "out.svg")
    (plot-lines (reals 2) (reals 2) #:file "out.svg")))

;;; Arguments that do not

(define odd-integers
  (append '(0 -1 -2 3 33 -1000)
          (append-map (lambda (n) (list (1- n) n (- n)))
                      (map (lambda (power) (expt 2 power)) '(31 32 56 63 64)))
          (list (expt 2 40) (expt 2 62) (expt 10 30) '(expt 10 400))))

(define odd-values
  (append
   odd-integers
   '(+nan.0 +inf.0 -inf.0 -0. 1.5 2. 1e308 5e-324 1/3 1+2i
     #t #f #\a 'a 'f4e2m1 'bool 'c32 'u64 (symbol->keyword 'a)
     "" "a" "a\x00b" "~a~%" (if #f #f)
     '() '(()) '(1 . 2) '(1 (2)) '(a) '("a") '((a . 1)) '(0 0) '(-1 -1) '(1.5)
     '(#f #f) '(+nan.0) (iota 33) (make-list 33 1) (list (expt 2 40) 0)
     (list (expt 2 32) (expt 2 32)) (circular-list 1) (circular-vector)
     (nested 40) #() #(1 a) #vu8() #vu8(1 2) #*10 #2f32((1 2) (3 4))
     #1@1(1 2) #0(1) (make-hash-table) (open-input-string "") (closed-port)
     (const 'a) (lambda _ (values)) %null-pointer
     (morph-device 'cpu) (mesh) (sharded (mesh) '(x))
     (make-extent 'n #:capacity 2) (slice 1 0) (morph-key 0)
     (make-bundle `((a . ,(reals 2)))) (donated)
     (reals) (reals 0) (reals 0 0) (reals 2 0) (reals 0 2 2) (reals 1)
     (reals 3 5) (reals 2 1 2 1 2) (morph-ones (make-list 32 1)) (indices)
     (indices 0) (mask) (mask 0) (vast 0 (expt 2 40)) (vast (expt 2 40) 0)
     (vast (expt 2 40)) (vast (expt 2 28) (expt 2 28))
     (morph-quantize (reals 2 32) 'q4_0) (morph-quantize (reals 64) 'nf4))))

(define (array-expression? expression)
  (match expression
    (((or 'reals 'indices 'definite 'mask) _ ..1) #t)
    (_ #f)))

(define (array-changes x)
  "Return expressions for arrays that are nearly what X gives."
  (append (map (lambda (dtype) `(morph-cast ,x ',dtype))
               '(bool s8 u64 f16 bf16 f32 c32 f8e4m3fn f8e8m0 f6e2m3 s4))
          (map (lambda (value) `(morph-full (morph-shape ,x) ,value))
               (list +nan.0 +inf.0 0. -1 (1- (expt 2 63)) (- (expt 2 63))))
          `((morph-index ,x (slice 0 0))
            (morph-index ,x '... (slice 0 0))
            (morph-reverse ,x)
            (morph-unsqueeze ,x 0)
            (morph-quantize ,x 'nf4 #:block-size 2)
            (bounded ,x 0 0)
            (bounded ,x 0 2)
            (bounded ,x -1 1)
            (on-mesh ,x)
            (on-mesh (morph-index ,x (slice 0 0))))))
