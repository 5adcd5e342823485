;;; (morph blas): users' backends, and the switches.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph blas)
             (support harness)
             (support products)
             (ice-9 exceptions)
             (ice-9 match)
             (ice-9 threads)
             (srfi srfi-1))

(define slots
  `((gemm . ,blas-backend-gemm-f64) (gemm . ,blas-backend-gemm-f32)
    (strided . ,blas-backend-gemm-strided-f64)
    (strided . ,blas-backend-gemm-strided-f32)
    (gemv . ,blas-backend-gemv-f64) (gemv . ,blas-backend-gemv-f32)
    (dot . ,blas-backend-dot-f64) (dot . ,blas-backend-dot-f32)
    (axpy . ,blas-backend-axpy-f64) (axpy . ,blas-backend-axpy-f32)))

(define calls '())

(define (spy . names)
  "Return a backend with the slots NAMES, which note their calls."
  (apply make-blas-backend 'spy
         (map (lambda (slot)
                (and (memq (car slot) names)
                     (lambda arguments
                       (set! calls (cons (car slot) calls))
                       (apply ((cdr slot) (make-fallback-backend)) arguments))))
              slots)))

(define everything (spy 'gemm 'strided 'gemv 'dot 'axpy))

(define (calls-for backend build . settings)
  "Return the slots that realizing (BUILD) calls, having checked its value."
  (let ((expected (realize (build))))
    (set! calls '())
    (apply with-backend backend
           (lambda () (assert-true (morph-equal? expected (realize (build)))))
           settings)
    (reverse calls)))

(define a (random-array '(8 5) 'f32))
(define b (random-array '(5 8) 'f32))
(define v (random-array '(5) 'f32))
(define (plain) (morph-matmul a b))
(define (transposed) (morph-matmul a (morph-transpose a)))

(test "OpenBLAS is active on load"
  (assert-equal '(openblas #t #t)
                (list (blas-backend-name (active-blas-backend))
                      (blas-available?) (blas-enabled?))))

(test "realize calls the slot that fits the operation and the layout"
  (define (check expected build)
    (assert-equal expected (calls-for everything build #:threshold 0)))
  (check '(gemm) plain)
  (check '(strided) transposed)
  (check '(gemm) (lambda () (morph-matmul a v)))
  (check '(gemm) (lambda () (morph-relu (morph-matmul (morph-abs a) b))))
  (check '(gemv) (lambda () (morph-matvec (morph-transpose b) v)))
  (check '(dot) (lambda () (morph-dot v (morph-reverse v 0))))
  (check '(axpy) (lambda () (morph-axpy 3 a (morph-transpose b)))))

(test "either kind of gemm serves for both, and for any strides"
  (for-each
   (lambda (name)
     (for-each (lambda (build)
                 (assert-equal (list name) (calls-for (spy name) build)))
               (append (list plain transposed)
                       (map (lambda (_)
                              (let ((a (random-view '(9 4) 'f64))
                                    (b (random-view '(4 8) 'f64)))
                                (lambda () (morph-matmul a b))))
                            (iota 20)))))
   '(gemm strided)))

(test "the threshold counts each matrix of a batch, and a matvec's matrix"
  (let* ((batch (random-array '(3 8 5) 'f32))
         (batched (lambda () (morph-matmul batch b)))
         (matvec (lambda () (morph-matvec a v))))
    (assert-equal '(gemm gemm gemm) (calls-for everything batched))
    (assert-equal '() (calls-for everything batched #:threshold 65))
    (assert-equal '(gemm gemm gemm)
                  (calls-for everything (lambda () (morph-matmul b batch))
                             #:threshold 25))
    (assert-equal '(gemv) (calls-for everything matvec #:threshold 40))
    (assert-equal '() (calls-for everything matvec #:threshold 41))))

;; Each is (slots procedure shape ...), with the slots that one example calls.
(define products
  `(((gemm) ,morph-matmul (8 5) (5 8))
    ((gemm gemm) ,morph-matmul (2 8 5) (5 8))
    ((gemm gemm) ,morph-matmul (2 8 5) (2 5 8))
    ((gemv) ,morph-matvec (8 8) (8))
    ((dot) ,morph-dot (5) (5))
    ((axpy) ,(lambda (alpha x) (morph-axpy alpha x (morph-abs x))) () (2 4))))

(define (examples-of sizes shape)
  (random-array (append sizes shape) 'f64))

(test "under morph-vmap, each example calls the backend"
  (for-each
   (match-lambda
     ((slots procedure a-shape b-shape)
      (for-each
       (lambda (axes)
         (let ((a (examples-of (if (first axes) '(3) '()) a-shape))
               (b (examples-of (if (second axes) '(3) '()) b-shape)))
           (assert-equal
            ;; One call serves all the examples that share an alpha.
            (if (and (equal? slots '(axpy)) (not (first axes)))
                slots
                (append slots slots slots))
            (calls-for (spy 'gemm 'gemv 'dot 'axpy)
                       (lambda ()
                         ((morph-vmap procedure #:in-axes axes) a b))))))
       '((0 0) (0 #f) (#f 0)))))
   products))

(test "so it does under two, and under morph-jit"
  (for-each
   (match-lambda
     ((slots procedure a-shape b-shape)
      (let ((a (examples-of '(2) a-shape))
            (b (examples-of '(3) b-shape))
            (table (morph-jit
                    (morph-vmap (morph-vmap procedure #:in-axes '(0 #f))
                                #:in-axes '(#f 0)))))
        (assert-equal (concatenate (make-list 6 slots))
                      (calls-for (spy 'gemm 'gemv 'dot 'axpy)
                                 (lambda () (table a b)))))))
   products))

(test "the sums of products in a gradient go to gemm"
  (for-each
   (match-lambda
     ((count procedure a-shape b-shape)
      (let* ((operands (list (examples-of '() a-shape)
                             (examples-of '() b-shape)))
             (loss (lambda (operands) (morph-sum (apply procedure operands)))))
        (assert-equal (make-list count 'gemm)
                      (calls-for (spy 'gemm)
                                 (lambda ()
                                   (morph-concat
                                    (map (lambda (x) (morph-reshape x '(-1)))
                                         ((morph-grad loss) operands))))
                                 #:threshold 0)))))
   `((2 ,morph-matmul (8 5) (5 7))
     (4 ,morph-matmul (3 8 5) (5 7))
     (1 ,morph-matmul (5) (5 7))
     (1 ,morph-matvec (8 5) (5))
     (2 ,(morph-vmap morph-matvec #:in-axes '(#f 0)) (8 5) (3 5))
     (4 ,(morph-vmap morph-matmul #:in-axes '(#f 0)) (8 5) (3 5 7)))))

(test "mixed operands are converted, and other dtypes never reach a backend"
  (define (with dtype)
    (lambda () (morph-matmul (morph-cast a 's8) (morph-cast b dtype))))
  (assert-equal '(gemm) (calls-for everything (with 'f64)))
  (for-each (lambda (dtype)
              (assert-equal '() (calls-for everything (with dtype))))
            '(s32 f16 c32)))

(test "empty slots, empty arrays and disabled BLAS call nothing"
  (assert-equal '() (calls-for (spy 'dot) plain))
  (assert-equal '() (calls-for everything plain #:enabled? #f))
  (assert-equal '() (calls-for everything
                               (lambda () (morph-dot #f64() #f64())))))

(test "settings take effect on cached plans and on pending morphisms"
  (with-backend everything
    (lambda ()
      (define (count-after change!)
        (let ((pending (list (plain) (morph-axpy 2 v v))))
          (change!)
          (set! calls '())
          (realize pending)
          (length calls)))
      (assert-equal
       '(2 0 2 1 2 0 0 2)
       (map-in-order count-after
                     (list noop disable-blas! enable-blas!
                           (lambda () (set! *blas-size-threshold* 65))
                           (lambda () (set! *blas-size-threshold* 64))
                           (lambda ()
                             (register-blas-backend! (make-openblas-backend)))
                           (lambda () (set! *active-backend* #f))
                           (lambda () (set! *active-backend* everything))))))))

(define (with-gemm gemm thunk)
  (with-backend (make-blas-backend 'mine #f gemm #f #f #f #f #f #f #f #f)
    thunk))

(test "a slot runs on the realizing thread, on exact vectors, and may realize"
  (let ((seen #f)
        (rows (morph-index (random-array '(20 5) 'f32) (slice 3 11))))
    (with-gemm (lambda (m n k alpha a b beta c)
                 (set! seen (list (current-thread) m n k alpha beta
                                  (map array-type (list a b c))
                                  (map f32vector-length (list a b c))
                                  (morph->scalar (morph-sum (morph-abs c))))))
      (lambda () (realize (morph-matmul rows b))))
    (assert-equal (list (current-thread) 8 8 5 1.0 0.0 '(f32 f32 f32)
                        '(40 40 64) 0.0)
                  seen)))

(test "a slot's exception reaches the user, and the morphism can be realized"
  (let ((pending (morph+ 1 (plain))))
    (assert-equal 'mine
                  (with-gemm (lambda _ (raise-exception 'mine))
                    (lambda ()
                      (guard (exception (#t exception)) (realize pending)))))
    (assert-true (morph-equal? (morph+ 1 (summed-products a b 'f32)) pending))))

(test "bad backends and settings are errors"
  (assert-error 'value 'make-blas-backend
                (make-blas-backend 'bad #f 5 #f #f #f #f #f #f #f #f)
                "gemm-f32")
  (assert-error 'value 'register-blas-backend! (register-blas-backend! 'mkl))
  (assert-error 'value 'blas-backend-dot-f32 (blas-backend-dot-f32 #f))
  (with-backend (make-blas-backend 'bad #f #f #f #f #f #f #f (const 'x) #f #f)
    (lambda ()
      (assert-error 'value 'morph-dot (realize (morph-dot v v)) "returned x")))
  (with-backend everything
    (lambda ()
      (assert-error 'value 'morph-matmul (realize (plain)) "threshold"))
    #:threshold 'large)
  (with-backend everything
    (lambda ()
      (set! *active-backend* 'mkl)
      (assert-error 'value 'morph-matmul (realize (plain)) "no BLAS backend"))))

(test "the execute procedures use the active backend at any size"
  (set! calls '())
  (with-backend everything
    (lambda ()
      (execute-blas-gemm b a)
      (execute-blas-gemm-strided b a)
      (execute-blas-gemv a v)
      (execute-blas-dot v v)
      (execute-blas-axpy 2 v v)
      (execute-scheme-gemm a b)))
  (assert-equal '(gemm strided gemv dot axpy) (reverse calls)))

(test "blas-backend? tells a backend from its name"
  (assert-true (blas-backend? (make-fallback-backend)))
  (assert-false (blas-backend? (blas-backend-name (make-fallback-backend)))))
