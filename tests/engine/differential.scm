;;; Random expressions against NumPy: values, shapes, dtypes and errors.
;;; MORPH_TEST_EXPRESSIONS sets how many; see tests/python/differential.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 regex)
             (support harness)
             (support python))

(define total (string->number (or (getenv "MORPH_TEST_EXPRESSIONS") "2000")))

(define (check-expressions first count . settings)
  (let* ((report (apply program-output "env"
                        `(,@settings
                          ,(string-append "PYTHONPATH="
                                          (source-file "tests/python"))
                          ,(test-python) "-B" "-m" "differential.compare"
                          ,(number->string first) ,(number->string count))))
         (counts (string-match "([0-9]+) exact, ([0-9]+) rounded, ([0-9]+) ref"
                               report)))
    (simple-format #t "~a\n" report)
    (assert-equal count
                  (apply + (map (lambda (group)
                                  (string->number
                                   (match:substring counts group)))
                                '(1 2 3))))
    (assert-true (string-suffix? " 0 differences" report))))

(define tenth (quotient total 10))

(test "random expressions agree with NumPy"
  (check-expressions (* 2 tenth) (- total (* 2 tenth))))

(test "so do others on the baseline kernels"
  (check-expressions 0 tenth "MORPH_CPU=baseline"))

(test "and others on at most AVX2"
  (check-expressions tenth tenth "MORPH_CPU=avx2"))
