;;; DLPack against the outside: its own header, NumPy and PyTorch.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support files)
             (support harness)
             (support python)
             (srfi srfi-1))

(define (top-file name)
  (canonicalize-path (source-file name)))

(test "our header has the layouts and the numbers of DLPack's own"
  (let ((folder (in-vicinity (dirname (dirname (test-python))) "include"))
        (ours (top-file "src/include"))
        (program (top-file "tests/programs/dlpack-abi.c")))
    (unless (file-exists? (in-vicinity folder "dlpack/dlpack.h"))
      (skip (string-append folder " has no dlpack/dlpack.h")))
    (in-scratch-folder
     (program-output "cc" "-Wall" "-Werror" "-I" ours "-I" folder program)
     (assert-equal "0 differences" (program-output "./a.out")))))

(define report
  (let ((script (top-file "tests/python/exchange.py"))
        (lines #f))
    (lambda ()
      (unless lines
        (let ((output (program-output (test-python) "-B" script)))
          (set! lines (string-split output #\newline))
          (simple-format #t "~a\n" output)))
      lines)))

(for-each
 (lambda (entry)
   (let ((prefix (string-append "check_" (car entry) " ")))
     (test (cdr entry)
       (assert-equal (string-append prefix "ok")
                     (find (lambda (line) (string-prefix? prefix line))
                           (report))))))
 '(("numpy_dtypes" . "NumPy and we share every dtype, at one address")
   ("torch_dtypes" . "PyTorch and we share every dtype, at one address")
   ("their_views" . "we read NumPy's and PyTorch's views in place")
   ("our_views" . "NumPy and PyTorch read our views in place")
   ("torch_fp4" . "we read PyTorch's pairs of fp4 in place")
   ("read_only" . "NumPy and we honour each other's read-only flag")
   ("other_threads" . "an export lives until a thread outside Guile deletes it")
   ("leaks" . "nothing leaks over 100,000 exchanges in each direction")))
