;;; Python as a witness: the system's for NumPy alone, and the tests' own for
;;; PyTorch, safetensors and gguf too.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support python)
  #:use-module (ice-9 popen)
  #:use-module (ice-9 textual-ports)
  #:use-module (support harness)
  #:export (test-python
            program-output
            run-python
            run-numpy))

(define (test-python)
  "Return the file that MORPH_TEST_PYTHON names, or skip the current test."
  (let ((file (getenv "MORPH_TEST_PYTHON")))
    (if (and file (file-exists? file))
        file
        (skip "run build-aux/make-test-env, or set MORPH_TEST_PYTHON"))))

(define (program-output program . arguments)
  "Run PROGRAM, which must succeed, and return what it prints."
  (let* ((pipe (apply open-pipe* OPEN_READ program arguments))
         (output (get-string-all pipe))
         (status (close-pipe pipe)))
    (unless (eqv? 0 (status:exit-val status))
      (error "A program failed:" (cons program arguments) status output))
    (string-trim-right output)))

(define (run-python . lines)
  "Run the Python LINES, and return what they print."
  (program-output (test-python) "-B" "-c" (string-join lines "\n")))

(define system-python "/usr/bin/python3")

(define (run-numpy . lines)
  "Run the Python LINES, with NumPy as np, and return what they print.  Skip the
test if there is no NumPy."
  (unless (file-exists? system-python)
    (skip (string-append system-python " is missing")))
  (let* ((pipe (open-pipe* OPEN_READ system-python "-c"
                           (string-join `("try: import numpy as np"
                                          "except ImportError: exit(77)"
                                          ,@lines)
                                        "\n")))
         (output (get-string-all pipe)))
    (case (status:exit-val (close-pipe pipe))
      ((0) (string-trim-right output))
      ((77) (skip (string-append system-python " has no NumPy")))
      (else (error "Python failed on" lines)))))
