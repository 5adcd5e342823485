;;; The examples that train a network.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support examples)
             (support files)
             (support harness)
             (ice-9 receive)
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

(define (convolutional-losses checkpoint . options)
  (numbers-in (apply example-output "train.scm" "--network=convolutional"
                     "--data=." "--epochs=3" "--batch=16" "--checkpoint"
                     checkpoint options)
              "loss ([0-9.]+)"))

(test-in-folder
    "a convolutional network learns, and resumes as if it had not stopped"
  (write-patterns 250 50)
  ;; Each run's last loss is that of the weights as reloaded.
  (let* ((unbroken (convolutional-losses "unbroken.npz"))
         (before (convolutional-losses "broken.npz" "--until=1"))
         (after (convolutional-losses "broken.npz"))
         (contents (lambda (file)
                     (morph-tree-map morph->list (morph-load file)))))
    (assert-true (< (third unbroken) (/ (first unbroken) 2)))
    (assert-equal (list (third unbroken)) (drop unbroken 3))
    (assert-equal unbroken (append (drop-right before 1) after))
    (assert-true (equal? (contents "unbroken.npz") (contents "broken.npz"))))
  (receive (status output)
      (run-guile (example-program "train.scm" "--data=." "--network=dense"
                                  "--checkpoint=broken.npz"))
    (assert-equal 1 status)
    (assert-true (string-contains output "weights.w1"))))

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
