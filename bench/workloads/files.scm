;;; Our side of the workloads in files.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads files)
  #:use-module (morph)
  #:use-module (timing row))

(define (file-name port)
  (format #f "/dev/fd/~a" (fileno port)))

(define (saver save)
  "Return a procedure that puts an array in a temporary file with SAVE, and
returns the file's port."
  (lambda (x)
    (let ((port (tmpfile)))
      (save (file-name port) x)
      port)))

(define-placed-rows ("read-csv") (saver morph-write-csv) (port)
  (call-with-values (lambda () (morph-read-csv (file-name port)))
    (lambda (matrix names levels) matrix)))

(define-placed-rows ("load-npy") (saver morph-save) (port)
  (morph-load (file-name port)))
