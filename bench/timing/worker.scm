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

(define (now)
  (/ (get-internal-real-time) 1.0 internal-time-units-per-second))

(define (collections)
  (assq-ref (gc-stats) 'gc-times))

(define (repeat thunk calls)
  (do ((left calls (1- left))) ((zero? left))
    (thunk)))

(define (calls-in thunk seconds)
  "Return a number of calls of THUNK that takes SECONDS or a little more."
  (let loop ((calls 1))
    (let ((start (now)))
      (repeat thunk calls)
      (if (< (- (now) start) seconds) (loop (* 2 calls)) calls))))

(define (time-batch thunk stride limit)
  "Return the seconds a call in a batch that ends with a garbage collection, and
so pays its share of them.  That is the first after 20 ms, or a forced one after
LIMIT seconds.  The clock is read every STRIDE calls."
  (let ((start (now)))
    (let loop ((calls stride) (before (collections)))
      (repeat thunk stride)
      (let ((seconds (- (now) start))
            (after (collections)))
        (cond ((and (> seconds 0.02) (> after before)) (/ seconds calls))
              ((> seconds limit) (gc) (/ (- (now) start) calls))
              (else (loop (+ calls stride) after)))))))

(define (best-time thunk budget)
  "Return the least seconds a call, over BUDGET seconds and 2 batches or more."
  (thunk)
  (let* ((stride (calls-in thunk 2e-4))
         (batch (lambda () (time-batch thunk stride (* 2 budget)))))
    (batch)                             ;So that the next starts as it ends.
    (let ((end (+ (now) budget)))
      (let loop ((best (batch)))
        (let ((best (min best (batch))))
          (if (< (now) end) (loop best) best))))))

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
  (repeat (lambda () (realize (morph-ones 1000000))) 64))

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
