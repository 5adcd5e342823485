;;; Our side of a benchmark row.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (timing row)
  #:use-module ((morph) #:select (morph-jit realize))
  #:export (define-prepared-rows
            define-rows
            define-placed-rows
            define-programs
            define-jitted-variants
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

(define programs (make-hash-table))

(define (define-program name procedure)
  (hash-set! programs name procedure)
  (register-rows! (list name)
                  (lambda inputs
                    (lambda () (realize (apply procedure inputs))))))

(define-syntax-rule (define-programs (name procedure) ...)
  "Define each row NAME, which realizes what PROCEDURE makes of the inputs."
  (begin (define-program name procedure) ...))

(define (define-jitted-variants way . names)
  "Define the variant WAY of each of the programs NAMES, under morph-jit."
  (for-each (lambda (name)
              (define-program
                (string-append (car (string-split name #\+)) "+" way)
                (morph-jit (hash-ref programs name))))
            names))

(define (row-preparer name)
  "Return the procedure from the inputs of row @var{name} to its timed thunk.
What follows a colon in the name only tells inputs apart."
  (or (hash-ref rows (car (string-split name #\:)))
      (error "no file of workloads/ defines" name)))
