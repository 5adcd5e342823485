;;; The examples that train a network.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness)
             (support files)
             (ice-9 regex)
             (srfi srfi-1))

(define examples (canonicalize-path (source-file "examples")))

(define (run-example name . arguments)
  "Return the exit status of the example NAME, and what it prints."
  (run-guile `(begin (set-program-arguments ',(cons name arguments))
                     (primitive-load ,(in-vicinity examples name)))))

(define (numbers pattern output)
  (map (lambda (found) (string->number (match:substring found 1)))
       (list-matches pattern output)))

(test "one epoch learns Fashion-MNIST, and the saved weights do as well"
  (unless (file-exists? "/usr/share/datasets/fashion-mnist")
    (skip "Debian's dataset-fashion-mnist is not installed"))
  (call-in-scratch-folder
   (lambda ()
     (define-values (status output)
       (run-example "train.scm" "--epochs" "1" "--weights" "w.npz"))
     (assert-equal (list 0 output) (list status output))
     (let ((percents (numbers "([0-9.]+)% right" output)))
       (assert-true (> (first percents) 83))
       (assert-equal (list (first percents)) (cdr percents)))
     (assert-equal #(784 256)
                   (morph-shape (assoc-ref (morph-load "w.npz") "w1"))))))

(test "training without the data set says where to get it"
  (define-values (status output) (run-example "train.scm" "--data" examples))
  (assert-equal 1 status)
  (assert-true (string-contains output "dataset-fashion-mnist")))

(test "the mixture of experts learns its task"
  (define-values (status output) (run-example "mixture-of-experts.scm"))
  (assert-equal (list 0 output) (list status output))
  (let ((losses (numbers "loss ([0-9.]+)" output)))
    (assert-true (< (last losses) (/ (first losses) 5)))))
