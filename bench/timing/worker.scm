;;; Time our side of some rows, for run.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (timing worker)
  #:use-module (ice-9 binary-ports)
  #:use-module ((ice-9 ftw) #:select (scandir))
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:use-module ((support usage) #:select (peak-resident-bytes))
  #:use-module (timing clock)
  #:use-module (timing row)
  #:export (main))

(define (load-rows)
  (let ((bench (dirname (dirname (%search-load-path "timing/row.scm")))))
    (for-each (lambda (file)
                (resolve-interface
                 `(workloads ,(string->symbol (basename file ".scm")))))
              (scandir (in-vicinity bench "workloads")
                       (lambda (file) (string-suffix? ".scm" file))))))

(define (place x)
  (morph-place x (morph-default-placement)))

(define (read-inputs stem)
  "Return the inputs: an array for a .npy file, and an alist for a .npz file."
  (let loop ((index 0))
    (match (find file-exists?
                 (map (lambda (type)
                        (format #f "~a.input-~a.~a" stem index type))
                      '(npy npz)))
      (#f '())
      (file (cons (morph-tree-map place (morph-load file))
                  (loop (1+ index)))))))

(define (write-result stem result)
  (for-each (lambda (leaf index)
              (call-with-output-file (format #f "~a.ours-~a" stem index)
                (lambda (port) (put-bytevector port leaf))
                #:binary #t))
            result (iota (length result))))

(define (result-vectors result)
  (define (elements leaf)
    (unless (concrete-array? leaf)
      (error "a row must realize its result"))
    (morph->srfi-4 leaf))
  (if (bytevector? result)
      (list result)
      (map elements (morph-tree-leaves result))))

(define (time-row folder name batches seconds)
  ;; The variant ROW+WAY has the inputs of ROW.
  (let* ((base (car (string-split name #\+)))
         (thunk (apply (row-preparer name)
                       (read-inputs (in-vicinity folder base))))
         (first-call (seconds-for thunk 1))
         (steady (best-time thunk batches seconds))
         (peak (peak-resident-bytes)))
    ;; After the timing, the result comes from a cached plan and used buffers.
    (write-result (in-vicinity folder name) (result-vectors (thunk)))
    (format #t "~a\tours\t~a\t~a\t~a~%" name steady first-call peak)
    (force-output)))

(define (main)
  "Obey the command line: @code{FOLDER BATCHES SECONDS ROW...}.
The variable BENCH_DEVICE names the kind of device."
  (morph-default-placement
   (morph-device (string->symbol (or (getenv "BENCH_DEVICE") "cpu"))))
  (load-rows)
  (match (command-line)
    ((_ folder (= string->number batches) (= string->number seconds) . names)
     (for-each (lambda (name) (time-row folder name batches seconds)) names))))
