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
             (morph dlpack))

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
             (use-modules (morph) (morph dlpack) (support allocation-failures)
                          (support workloads))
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
            (cons "a.csv" (lambda (x)
                            (morph-write-csv "a.csv" (morph-index x '(0 1 2)))
                            (values (morph-read-csv "a.csv"))))
            (cons 'dlpack (lambda (x)
                            (let ((tensor (morph->dlpack
                                           (morph-quantize x 'nf4))))
                              (dlpack->morph
                               tensor #:sidecar (dlpack-sidecar tensor)))))))))
