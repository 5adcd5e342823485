;;; The examples that train a network.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support examples)
             (support files)
             (support harness)
             (srfi srfi-1))

(test-in-folder
    "one epoch learns Fashion-MNIST, and the saved weights do as well"
  (skip-without-fashion-mnist)
  (let ((percents (numbers-in (example-output "train.scm" "--epochs" "1"
                                              "--weights" "w.npz")
                              "([0-9.]+)% right")))
    (assert-true (> (first percents) 83))
    (assert-equal (list (first percents)) (cdr percents)))
  (assert-equal #(784 256) (morph-shape (assoc-ref (morph-load "w.npz") "w1"))))

(test-in-folder "training without the data set says where to get it"
  (define-values (status output)
    (run-guile (example-program "train.scm" "--data" ".")))
  (assert-equal 1 status)
  (assert-true (string-contains output "dataset-fashion-mnist")))

(test "the mixture of experts learns, matches a dense one, and evens its loads"
  (define output (example-output "mixture-of-experts.scm"))
  (define (figures label)
    (numbers-in output (string-append label " +([0-9.eE+-]+)")))
  (assert-true (< (last (figures "loss")) (/ (first (figures "loss")) 5)))
  (assert-true (< (apply max (figures "difference")) 1e-4))
  (assert-true (> (first (figures "imbalance")) 1.8))
  (assert-true (< (last (figures "imbalance")) 1.2)))
