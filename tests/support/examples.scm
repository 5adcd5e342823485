;;; Running the programs in examples/, and reading the figures that they print.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support examples)
  #:use-module (ice-9 regex)
  #:use-module (support harness)
  #:export (example-file
            example-program
            example-output
            successful-output
            numbers-in
            skip-without-fashion-mnist))

;; Absolute, since the tests run them in scratch folders.
(define folder (canonicalize-path (source-file "examples")))

(define (example-file name)
  (in-vicinity folder name))

(define (example-program name . arguments)
  "Return the expression that runs the example NAME with these ARGUMENTS."
  `(begin (set-program-arguments ',(cons name arguments))
          (primitive-load ,(example-file name))))

(define (successful-output run . arguments)
  "Return the output of RUN, such as run-guile, on ARGUMENTS.  It must succeed."
  (define-values (status output) (apply run arguments))
  (assert-equal (list 0 output) (list status output))
  output)

(define (example-output name . arguments)
  "Return what the example NAME prints in a new Guile.  It must succeed."
  (successful-output run-guile (apply example-program name arguments)
                     #:timeout 300))

(define (numbers-in text pattern)
  "Return the number in the first group of each match of PATTERN in TEXT."
  (map (lambda (found) (string->number (match:substring found 1)))
       (list-matches pattern text)))

(define (skip-without-fashion-mnist)
  (unless (file-exists? "/usr/share/datasets/fashion-mnist")
    (skip "Debian's dataset-fashion-mnist is not installed")))
