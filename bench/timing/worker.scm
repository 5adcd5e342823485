;;; Time our side of some rows, for run.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (timing worker)
  #:use-module (ice-9 binary-ports)
  #:use-module ((ice-9 ftw) #:select (scandir))
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (rnrs bytevectors)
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

(define (read-inputs stem)
  (let loop ((index 0))
    (let ((file (format #f "~a.input-~a.npy" stem index)))
      (if (file-exists? file)
          (cons (morph-load file) (loop (1+ index)))
          '()))))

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

(define (time-row folder name budget)
  (let* ((stem (in-vicinity folder name))
         (thunk (apply (row-preparer name) (read-inputs stem)))
         (seconds (best-time thunk budget)))
    ;; After the timing, the result comes from a cached plan and used buffers.
    (write-result stem (result-vectors (thunk)))
    (format #t "~a\tours\t~a~%" name seconds)
    (force-output)))

(define (fill-pool)
  "Touch the pool's pages, which a process does once, before any row is timed."
  (do ((left 64 (1- left))) ((zero? left))
    (realize (morph-ones 1000000))))

(define (main)
  "Obey the command line: @code{FOLDER [ROW BUDGET]...}."
  (load-rows)
  (fill-pool)
  (match (command-line)
    ((_ folder . rows)
     (let loop ((rows rows))
       (match rows
         (() #t)
         ((name budget . rows)
          (time-row folder name (string->number budget))
          (loop rows)))))))
