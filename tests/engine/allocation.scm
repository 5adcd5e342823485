;;; Whichever allocation fails, the result is right or the error is `memory',
;;; and the same morphism can be realized afterwards.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support caps)
             (support files)
             (support harness)
             ((support python) #:select (program-output))
             (support workloads)
             (ice-9 receive)
             (morph)
             (morph dlpack)
             (morph optim))

(define allocator (canonicalize-path
                   (source-file "tests/programs/failing-allocator.c")))

(define (assert-survives pool procedures)
  "Fail the allocations of each in the alist that the expression PROCEDURES
gives, with MORPH_POOL set to POOL."
  (define x (workload-input))
  (skip-without-caps)
  (in-scratch-folder
   (program-output "cc" "-D_GNU_SOURCE" "-shared" "-fPIC" allocator
                   "-o" "failing.so" "-ldl")
   (let ((expected (map (lambda (entry) (fingerprint ((cdr entry) x)))
                        (eval procedures (current-module)))))
     (receive (status output)
         (run-guile
          `(begin
             (use-modules (morph) (morph dlpack) (morph optim) (ice-9 receive)
                          (support allocation-failures) (support workloads))
             (define x (workload-input))
             (write (apply + (map (lambda (entry expected)
                                    (fail-each-allocation
                                     (car entry) (lambda () ((cdr entry) x))
                                     expected))
                                  ,procedures ',expected)))
             (exit 0))
          #:env `(("LD_PRELOAD" . ,(canonicalize-path "failing.so"))
                  ("MORPH_POOL" . ,pool)
                  ("MORPH_NUM_THREADS" . "2"))
          #:timeout 280)
       (format #t "failures tried: ~a~%" output)
       (assert-equal 0 status)
       (assert-true (> (or (string->number output) 0) (length expected)))))))

(test "each allocation of each kind of kernel may fail"
  (assert-survives "malloc" 'workloads))

(test "so may the pool's own"
  (assert-survives "arenas" '(list-head workloads 6)))

(test "so may those of the layers of networks, and of a step of training"
  (assert-survives
   "malloc"
   '(let ((images (lambda (x) (morph-reshape x '(32 8 16 16))))
          (row (lambda (x) (morph-index x 0))))
      `((images
         . ,(lambda (x)
              (let ((w (morph-reshape (row x) '(8 8 2 2))))
                (morph-pool 'mean (morph-batch-norm
                                   (morph-conv-transpose (images x) w))
                            2 #:dilation 2 #:stride 3 #:ceil? #t))))
        (attention
         . ,(lambda (x)
              (let ((q (morph-rope (images x) (morph-iota 16))))
                (attention-morphism q q q #:window 3 #:softcap 2))))
        (training
         . ,(lambda (x)
              (define (loss x)
                (let ((y (morph-dropout (morph-leaky-relu x) 1/4
                                        #:key (morph-key 1))))
                  (values (morph-sum (morph-cross-entropy
                                      y (morph-iota 256) #:ignore 0
                                      #:smoothing 0.1))
                          y)))
              (define optimizer (rmsprop (cosine-schedule 0.1 5)))
              (receive (gradient y) ((morph-grad loss #:aux? #t) x)
                (values (optimizer-step optimizer (optimizer-init optimizer y) y
                                        (clip-by-norm gradient 1))))))))))

(test "so may each allocation of saving, loading and sharing"
  (assert-survives
   "malloc"
   '(let ((named (lambda (file)
                   (cons file (lambda (x)
                                (morph-save file `((x . ,x)))
                                (cdar (morph-load file)))))))
      (list (named "a.npz") (named "a.safetensors") (named "a.gguf")
            (cons "a.npy" (lambda (x)
                            (morph-save "a.npy" x)
                            (morph-load "a.npy")))
            (cons 'tree (lambda (x)
                          (morph-save "a.npz" (list x 1))
                          (car (morph-load "a.npz" #:like (list x 0)))))
            (cons "a.csv" (lambda (x)
                            (morph-write-csv "a.csv" (morph-index x '(0 1 2)))
                            (values (morph-read-csv "a.csv"))))
            (cons 'dlpack (lambda (x)
                            (let ((tensor (morph->dlpack
                                           (morph-quantize x 'nf4))))
                              (dlpack->morph
                               tensor #:sidecar (dlpack-sidecar tensor)))))))))
