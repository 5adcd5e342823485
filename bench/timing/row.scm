;;; Our side of a benchmark row.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (timing row)
  #:export (define-rows define-placed-rows row-preparer))

(define rows (make-hash-table))

(define (register-rows! names prepare)
  (for-each (lambda (name) (hash-set! rows name prepare)) names))

(define-syntax-rule (define-rows (name ...) (input ...) body ...)
  "Define the rows NAME ..., which time BODY.  It sees the arrays that the row's
workload in bench/workloads/ makes as INPUT ..., and returns a concrete
morphism, a tree of them, or a SRFI-4 vector."
  (register-rows! '(name ...) (lambda (input ...) (lambda () body ...))))

(define-syntax-rule (define-placed-rows (name ...) place (input ...) body ...)
  "Like define-rows, but each input has gone through PLACE before the timing."
  (register-rows! '(name ...)
                  (lambda (input ...)
                    (let ((input (place input)) ...)
                      (lambda () body ...)))))

(define (row-preparer name)
  "Return the procedure from the inputs of row @var{name} to its timed thunk.
What follows a colon in the name only tells inputs apart."
  (or (hash-ref rows (car (string-split name #\:)))
      (error "no file of workloads/ defines" name)))
