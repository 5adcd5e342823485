;;; Random expression graphs agree with a plain evaluator: fused and unfused, on
;;; one thread and two, on each CPU variant.  The parts are in support/graphs.
;;;
;;; TEST_GRAPHS=COUNT or COUNT:SEED sets how many graphs, and from which seed.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support graphs check)
             (support graphs generate)
             (support graphs programs)
             (ice-9 match)
             (srfi srfi-1)
             (srfi srfi-11))

(define (show-failure status output)
  (let-values (((begun reports)
                (partition (lambda (line) (string-prefix? "running " line))
                           (string-split output #\newline))))
    (display (string-join reports "\n"))
    (when (and (> status 1) (pair? begun))
      (match (map string->number (cdr (string-split (last begun) #\space)))
        ((seed variation)
         (format #t "the process died in seed ~a, variation ~a:~%~a~%"
                 seed variation
                 (call-with-values (lambda () (random-program seed variation))
                   program->text)))))))

(define (test-variant variant default-seed)
  (test (format #f "random graphs agree with the reference on ~a" variant)
    (define (run expression)
      (run-guile expression #:env `(("MORPH_CPU" . ,variant)) #:timeout 3600))
    (let-values (((_ chosen)
                  (run '(display ((@ (morph core extension) %cpu-variant))))))
      (when (and (member chosen '("baseline" "avx2"))
                 (not (string=? chosen variant)))
        (skip "this processor lacks the instructions")))
    (let*-values (((seed count) (seeds-to-check default-seed 128))
                  ((status output)
                   (run `(exit ((@ (support graphs check) check-seeds)
                                ,seed ,count)))))
      (unless (zero? status)
        (show-failure status output))
      (assert-equal 0 status))))

(test-variant "baseline" 0)
(test-variant "avx2" 1000000)
(test-variant "avx512" 2000000)
