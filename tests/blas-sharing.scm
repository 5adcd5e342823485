;;; Long products beside the rest of a process: OpenBLAS's thread setting, other
;;; threads, forks and interrupts.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness))

(define (assert-exits-well . body)
  "Assert that BODY is true in a new Guile, which a deadlock would not end."
  (call-with-values
      (lambda ()
        (run-guile
         `(begin
            (use-modules (morph) (morph blas) (ice-9 threads) (system foreign))
            (define (openblas name result . arguments)
              (pointer->procedure
               result (dynamic-func name (dynamic-link "libopenblas.so.0"))
               arguments))
            (define set-threads! (openblas "openblas_set_num_threads" void int))
            (define threads (openblas "openblas_get_num_threads" int))
            (define x (morph (make-typed-array 'f32 1 300 300)))
            (define (right?)
              (morph-all? (morph= 300 (execute-blas-gemm x x))))
            (exit (let () ,@body)))
         #:timeout 60))
    (lambda (status output)
      (assert-equal '(0 "") (list status output)))))

(test "products in several threads leave OpenBLAS's setting as it was"
  (assert-exits-well
   '(set-threads! 3)
   '(and (and-map join-thread
                  (map (lambda (_)
                         (begin-thread
                          (and-map (lambda (_) (right?)) (iota 20))))
                       (iota 3)))
         (= 3 (threads)))))

(test "a command can be run while another thread multiplies"
  (assert-exits-well
   '(define done? #f)
   '(define worker
      (begin-thread (let loop () (and (right?) (or done? (loop))))))
   '(do ((i 0 (1+ i))) ((= i 20)) (system* "true"))
   '(set! done? #t)
   '(join-thread worker)))

(test "a forked child can multiply"
  (assert-exits-well
   '(right?)
   '(let ((child (primitive-fork)))
      (when (zero? child)
        (primitive-_exit (if (right?) 0 1)))
      (and (zero? (cdr (waitpid child))) (right?)))))

(test "a product of hours can be interrupted, and leaves all as it was"
  (assert-exits-well
   '(set-threads! 3)
   '(sigaction SIGALRM (lambda (_) (throw 'stop)))
   '(define (stops? dtype m k)
      (let ((a (morph-broadcast-to (morph 1 #:dtype dtype) (list m k))))
        (catch 'stop
          (lambda ()
            (setitimer ITIMER_REAL 0 0 0 100000)
            (realize (morph-matmul a (morph-transpose a)))
            #f)
          (const #t))))
   '(and (stops? 'f32 500 (expt 2 33))
         (stops? 'f64 1 (expt 2 45))
         (stops? 'c32 500 (expt 2 33))
         (stops? 'f16 500 (expt 2 33))
         (= 3 (threads))
         (right?))))
