;;; Our side of a benchmark row.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (timing row)
  #:use-module ((morph) #:select (realize))
  #:export (define-prepared-rows
            define-rows
            define-placed-rows
            define-programs
            row-preparer))

(define rows (make-hash-table))

(define (register-rows! names prepare)
  (for-each (lambda (name) (hash-set! rows name prepare)) names))

(define-syntax-rule (define-prepared-rows (name ...) inputs body ...)
  "Define the rows NAME ..., which time the thunk that BODY returns.  INPUTS are
formals for the arrays that the row's workload in bench/workloads/ makes.  The
thunk returns a concrete morphism, a tree of them, or a SRFI-4 vector."
  (register-rows! '(name ...) (lambda inputs body ...)))

(define-syntax-rule (define-rows names inputs body ...)
  "Like define-prepared-rows, but BODY itself is timed."
  (define-prepared-rows names inputs (lambda () body ...)))

(define-syntax-rule (define-placed-rows names place (input ...) body ...)
  "Like define-rows, but each input has gone through PLACE before the timing."
  (define-prepared-rows names (input ...)
    (let ((input (place input)) ...)
      (lambda () body ...))))

(define-syntax-rule (define-programs (name procedure) ...)
  "Define each row NAME, which realizes what PROCEDURE makes of the inputs."
  (begin (define-rows (name) inputs (realize (apply procedure inputs))) ...))

(define (row-preparer name)
  "Return the procedure from the inputs of row @var{name} to its timed thunk.
What follows a colon in the name only tells inputs apart."
  (or (hash-ref rows (car (string-split name #\:)))
      (error "no file of workloads/ defines" name)))
