;;; The examples that analyse a file, on their defaults and on known data.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support examples)
             (support files)
             (support pictures)
             (ice-9 regex)
             (morph)
             ((morph core extension) #:select (%have-fftw?)))

(define pi (acos -1))

(define (figures-of name . arguments)
  "Return the decimal fractions that NAME prints as it draws a PNG."
  (let ((output (apply example-output name "picture.png" arguments)))
    (assert-true (png-size "picture.png"))
    (numbers-in output "(-?[0-9]+\\.[0-9]+)")))

(test "principal components are drawn on the terminal by default"
  (assert-true (string-match "first.*second.*third"
                             (example-output "principal-components.scm"))))

(test "the penguins' principal components are NumPy's"
  (let ((file (canonicalize-path (shared-data "datasets/penguins.csv"))))
    (in-scratch-folder
     (assert-equal '(55.4 19.9) (figures-of "principal-components.scm" file)))))

(test-in-folder "two proportional columns make one principal component"
  (morph-write-csv "table.csv" '((1 10 1 7) (1 10 -1 7) (3 30 1 7) (3 30 -1 7)))
  (assert-equal '(66.7 33.3)
                (figures-of "principal-components.scm" "table.csv")))

(test-in-folder "least squares finds the coefficients that made the data"
  (assert-close '(2 3 -1 0.99) (figures-of "least-squares.scm") #:atol 0.3)
  (morph-write-csv "table.csv" '((0 1) (1 3) (2 +nan.0) (2 5) (3 9))
                   #:names '("x" "y"))
  (assert-equal '(0.6 2.6 0.9657) (figures-of "least-squares.scm" "table.csv")))

(test-in-folder "heat decays at the rate of its slowest mode"
  (let ((arch (morph-sin (morph* (morph-range 1 50) (/ pi 50)))))
    (morph-save "plate.npy" (morph* 100 (morph-outer arch arch)))
    (assert-close (list (* 100 (expt (- 1 (* 4/5 (- 1 (cos (/ pi 50))))) 1000)))
                  (figures-of "heat.scm" "plate.npy") #:atol 1e-4))
  (assert-true (< 0 (car (figures-of "heat.scm")) 100)))

(test-in-folder "a spectrogram finds a steady tone"
  (unless (%have-fftw?) (skip "the library was built without FFTW"))
  (assert-equal '(0.125) (figures-of "spectrogram.scm"))
  (morph-write-csv "tone.csv" (morph-cos (morph* (morph-iota 400) 0.4 pi)))
  (assert-equal '(0.2) (figures-of "spectrogram.scm" "tone.csv")))

(test "the sunspots' period, deviation, mean and amplitude are SciPy's"
  (let ((file (canonicalize-path (shared-data "datasets/sunspots.csv"))))
    (in-scratch-folder
     (assert-equal '(10.999 0.02 49.9 30.0) (figures-of "sunspots.scm" file)))))

(test-in-folder "fits find the period and the rates that made the data"
  (assert-close 11 (car (figures-of "sunspots.scm")) #:atol 0.02)
  (assert-close '(0.55 0.028 0.8 0.024) (figures-of "predators.scm")
                #:rtol 0.05))

(test-in-folder "a bad file gets a message that names it, and no backtrace"
  (write-file "ragged.csv" "x,y\n1,2\n3,4,5\n6,7\n")
  (write-file "cut.npy" "\x93NUMPY")
  (morph-save "other.gguf" `((w . ,(morph-eye 2))))
  (for-each
   (lambda (command)
     (define-values (status output)
       (run-guile (apply example-program command)))
     (assert-equal (list 1 output) (list status output))
     (assert-true (string-prefix? (string-append (car command) ": ") output))
     (assert-true (string-contains output (cadr command)))
     (assert-false (string-contains output "Backtrace")))
   '(("least-squares.scm" "absent.csv")
     ("principal-components.scm" "ragged.csv")
     ("sunspots.scm" "ragged.csv")
     ("predators.scm" "absent.csv")
     ("heat.scm" "cut.npy")
     ("spectrogram.scm" "cut.npy")
     ("llama.scm" "ragged.csv" "1")
     ("llama.scm" "other.gguf" "1")
     ("gpt2.scm" "absent" "logits.npy" "1")
     ("gpt2.scm" "other.gguf" "logits.npy" "1"))))
