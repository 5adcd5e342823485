;;; Time our side of some rows, for run.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (timing worker)
  #:use-module (ice-9 binary-ports)
  #:use-module ((ice-9 ftw) #:select (scandir))
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (rnrs bytevectors)
  #:use-module (timing row)
  #:export (main))

(define (load-rows)
  (let ((bench (dirname (dirname (%search-load-path "timing/row.scm")))))
    (for-each (lambda (file)
                (resolve-interface
                 `(rows ,(string->symbol (basename file ".scm")))))
              (scandir (in-vicinity bench "rows")
                       (lambda (file) (string-suffix? ".scm" file))))))

(define (read-inputs stem)
  "Return the arrays that STEM.inputs lists, in the library's own storage."
  (map (match-lambda
         ((suffix dtype shape)
          (let ((elements (make-typed-array dtype 0 (apply * shape))))
            (call-with-input-file (string-append stem suffix)
              (lambda (port)
                (get-bytevector-n! port elements 0
                                   (bytevector-length elements)))
              #:binary #t)
            (realize (morph-reshape (morph elements) shape)))))
       (call-with-input-file (string-append stem ".inputs") read)))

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

(define (now)
  (/ (get-internal-real-time) 1.0 internal-time-units-per-second))

(define (collections)
  (assq-ref (gc-stats) 'gc-times))

(define (time-batch thunk calls)
  (let ((start (now)))
    (do ((left calls (1- left))) ((zero? left))
      (thunk))
    (- (now) start)))

(define (batch-size thunk)
  "Return how many calls a batch needs to pay its share of garbage collection:
enough for three collections, or for a second if they are rarer than that."
  (let loop ((calls 1))
    (let* ((before (collections))
           (seconds (time-batch thunk calls)))
      (if (or (> seconds 1)
              (and (> seconds 0.02) (>= (- (collections) before) 3)))
          calls
          (loop (* 2 calls))))))

(define (best-time thunk budget)
  "Return the least seconds a call, over BUDGET seconds and 2 batches or more."
  (let* ((calls (batch-size thunk))
         (end (+ (now) budget)))
    (let loop ((best (time-batch thunk calls)))
      (let ((best (min best (time-batch thunk calls))))
        (if (< (now) end) (loop best) (/ best calls))))))

(define (time-row folder name budget)
  (let* ((stem (in-vicinity folder name))
         (thunk (apply (row-preparer name) (read-inputs stem)))
         (seconds (best-time thunk budget)))
    ;; After the timing, the result comes from a cached plan and used buffers.
    (write-result stem (result-vectors (thunk)))
    (format #t "~a\tours\t~a~%" name seconds)
    (force-output)))

(define (main)
  "Obey the command line: @code{--list}, or @code{FOLDER BUDGET ROW...}."
  (load-rows)
  (match (cdr (command-line))
    (("--list")
     (for-each (lambda (name) (format #t "~a~%" name)) (row-names)))
    ((folder budget names ...)
     (for-each (lambda (name) (time-row folder name (string->number budget)))
               names))))
