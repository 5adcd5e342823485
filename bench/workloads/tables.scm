;;; Our side of the workloads in tables.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads tables)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 receive)
  #:use-module (morph)
  #:use-module (timing row))

(define (bytes->port bytes)
  (let ((port (tmpfile)))
    (put-bytevector port (morph->srfi-4 bytes))
    (force-output port)
    port))

(define-placed-rows ("read-columns") bytes->port (port)
  (receive (columns levels)
      (morph-read-columns (format #f "/dev/fd/~a" (fileno port)))
    (map (lambda (name) (assoc-ref columns name)) '("count" "price" "paid"))))

(define (grouping op)
  (lambda (keys x)
    (receive (keys results) (morph-group-by op keys x #:ddof 1)
      (cadr (realize (list keys results))))))

(define-programs
  ("group-count" (grouping 'count))
  ("group-sum" (grouping 'sum))
  ("group-mean" (grouping 'mean))
  ("group-max" (grouping 'max))
  ("group-var" (grouping 'var))
  ("group-median" (grouping 'median)))
