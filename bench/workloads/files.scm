;;; Our side of the workloads in files.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads files)
  #:use-module (morph)
  #:use-module (timing row))

(define files (make-hash-table))

(define (file-of x save)
  "Return the name of a temporary file, into which SAVE has put X.  It is
written in a row's first call, which is not timed."
  (let* ((known (hashq-ref files x))
         (port (or known (hashq-set! files x (tmpfile))))
         (name (format #f "/dev/fd/~a" (fileno port))))
    (unless known
      (save name x))
    name))

(define-rows ("read-csv") (table)
  (call-with-values (lambda () (morph-read-csv (file-of table morph-write-csv)))
    (lambda (matrix names levels) matrix)))

(define-rows ("load-npy") (array)
  (morph-load (file-of array morph-save)))
