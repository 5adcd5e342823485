;;; Arguments, tables and errors, for the examples beside this file.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (script)
  #:use-module (ice-9 exceptions)
  #:use-module (ice-9 rdelim)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:export (answer-help
            data-file
            picture-file
            complete-rows
            seconds-since
            fail
            with-plain-errors))

(define (show-opening-comment port)
  (let ((line (read-line port)))
    (when (string-prefix? ";;;" line)
      (unless (string-contains line "SPDX")
        (write-line (string-drop line (min 4 (string-length line)))))
      (show-opening-comment port))))

(define (answer-help file)
  "With --help among the arguments, print FILE's opening comment, and exit."
  (when (member "--help" (command-line))
    (call-with-input-file file show-opening-comment)
    (exit 0)))

(define (picture? name)
  (or (string-suffix? ".png" name) (string-suffix? ".svg" name)))

(define (picture-file)
  "Return the argument that names a picture, or #f."
  (find picture? (cdr (command-line))))

(define (data-file)
  "Return the first argument that is neither a picture nor an option, or #f."
  (find (lambda (name) (not (or (picture? name) (string-prefix? "--" name))))
        (cdr (command-line))))

(define (complete-rows file)
  "Return the complete rows of FILE's columns of numbers, and their names."
  (define-values (table names _) (morph-read-csv file #:text 'skip))
  (values (morph-index table (morph-all (morph-isfinite table) #:axis 1))
          (or names (iota (vector-ref (morph-shape table) 1)))))

(define (seconds-since start)
  "Return the time since START, a value of get-internal-real-time."
  (/ (- (get-internal-real-time) start) 1.0 internal-time-units-per-second))

(define (fail template . arguments)
  "Print the message that @code{format} makes of the arguments, and exit."
  (format (current-error-port) "~a: ~a~%" (basename (car (command-line)))
          (string-trim-right (apply format #f template arguments)))
  (exit 1))

(define (describe error)
  (call-with-output-string
    (lambda (port)
      (print-exception port #f (exception-kind error) (exception-args error)))))

(define-syntax-rule (with-plain-errors body ...)
  "Evaluate BODY; after an error, exit with its message and no backtrace."
  (with-exception-handler (lambda (error) (fail "~a" (describe error)))
    (lambda () body ...)
    #:unwind? #t #:unwind-for-type &error))
