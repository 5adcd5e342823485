;;; The Python that has NumPy, PyTorch, safetensors and gguf, as a witness.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support python)
  #:use-module (ice-9 popen)
  #:use-module (ice-9 textual-ports)
  #:use-module (support harness)
  #:export (test-python
            program-output
            run-python))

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
