;;; Long products beside the rest of a process: OpenBLAS's thread setting, other
;;; threads, forks and interrupts; other builds of it, and little memory.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support caps)
             (support harness)
             (ice-9 popen)
             (ice-9 receive)
             (ice-9 textual-ports))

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

;;; Other builds

(define (build-folder name)
  "Return the folder of Debian's build of OpenBLAS called NAME, or skip."
  (let ((folder (string-append
                 (or (getenv "MORPH_TEST_OPENBLAS")
                     (string-append "/usr/lib/" (utsname:machine (uname))
                                    "-linux-gnu"))
                 "/openblas-" name)))
    (unless (file-exists? (in-vicinity folder "libopenblas.so.0"))
      (skip (string-append "libopenblas0-" name " is not installed")))
    folder))

(define solves-in-threads
  '(begin
     (use-modules (morph) (ice-9 threads))
     (define (right? batch n)
       (let* ((noise (morph-normal `(,@batch ,n ,n) #:dtype 'f64))
              (a (realize (morph+ noise (morph* n (morph-eye n))))))
         (define-values (q r) (morph-qr a))
         (and (morph-close? (morph-matmul q r) a)
              (morph-close? (morph-matmul a (morph-inv a))
                            (morph-broadcast-to (morph-eye n)
                                                (morph-shape a))))))
     (define (all-right?)
       (and (right? '(2000) 20) (right? '(100) 60) (right? '() 500)))
     (exit (and-map join-thread
                    (list (begin-thread (all-right?))
                          (begin-thread (all-right?)))))))

(for-each
 (lambda (name)
   (test (string-append "solves in threads are right on the build " name)
     (receive (status output)
         (run-guile solves-in-threads
                    #:env `(("LD_LIBRARY_PATH" . ,(build-folder name))
                            ("MORPH_NUM_THREADS" . "4")))
       (assert-equal '(0 "") (list status output)))))
 '("serial" "openmp" "pthread"))

;;; Little address space

(define (outcomes-under option kilobytes)
  "Return how several routes into OpenBLAS end under ulimit's OPTION."
  (define program
    '(begin
       (use-modules (morph) (morph blas))
       (define (outcome thunk)
         (with-exception-handler morph-error-kind thunk #:unwind? #t))
       (define (twice n) (morph* 2 (morph-eye n)))
       (define (inverts? n)
         (lambda () (= 0.5 (morph-ref (morph-inv (twice n)) 1 1))))
       (define x (morph-ones '(100 100)))
       (write
        (map outcome
             (list (inverts? 3)
                   (lambda () (= 100 (morph-ref (execute-blas-gemm x x) 0 0)))
                   (inverts? 300)
                   (inverts? 700)
                   (lambda ()
                     (= 2 (morph-ref (morph-svdvals (twice 300)) 0))))))))
  (skip-without-caps)
  (let* ((pipe (open-pipe* OPEN_READ "sh" "-c" "ulimit $0 $1 && \
MORPH_NUM_THREADS=4 exec timeout 60 \"$GUILE\" -c \"$2\""
                           option (number->string kilobytes)
                           (object->string program)))
         (output (get-string-all pipe)))
    (assert-equal 0 (close-pipe pipe))
    (call-with-input-string output read)))

(test "with no room for OpenBLAS, products work, and LAPACK is a memory error"
  (assert-equal '(#t #t memory memory memory) (outcomes-under "-v" 230000))
  (assert-equal '(#t #t memory memory memory) (outcomes-under "-d" 150000)))

(test "with room for one caller, threads take turns"
  (assert-equal '(#t #t #t #t #t) (outcomes-under "-v" 700000)))

(test "in between, each call works or is a memory error"
  (assert-equal '() (delete 'memory (delete #t (outcomes-under "-v" 400000)))))
