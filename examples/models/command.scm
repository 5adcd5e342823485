;;; The command line of an example that runs a published model.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (models command)
  #:use-module (ice-9 getopt-long)
  #:use-module (ice-9 i18n)
  #:use-module (ice-9 iconv)
  #:use-module (ice-9 textual-ports)
  #:use-module (script)
  #:use-module (srfi srfi-1)
  #:export (parse-command-line
            number-option
            count?))

(define (utf-8-arguments)
  "Return the command line, and from now on take the C locale's text for UTF-8.
In that locale Guile has put a question mark for each byte that is not ASCII."
  (define (mangled bytes)
    (string-map (lambda (c) (if (char<? c #\x80) c #\?)) bytes))
  (define (restored argument bytes)
    (if (string=? argument (mangled bytes))
        (bytevector->string (string->bytevector bytes "latin1") "UTF-8"
                            'substitute)
        argument))
  (if (string=? (locale-encoding) "ANSI_X3.4-1968")
      (let ((given (call-with-input-file "/proc/self/cmdline" get-string-all
                     #:binary #t)))
        (setlocale LC_CTYPE "C.UTF-8")
        (set-port-encoding! (current-input-port) "UTF-8")
        (set-port-encoding! (current-output-port) "UTF-8")
        (set-port-encoding! (current-error-port) "UTF-8")
        (let ((backwards (cdr (reverse (string-split given #\nul))))
              (arguments (reverse (command-line))))
          (if (< (length backwards) (length arguments))
              (command-line)
              (reverse (map restored arguments backwards)))))
      (command-line)))

(define* (parse-command-line #:key (valued '()) (flags '()))
  "Return the operands, and an alist of the options among VALUED and FLAGS that
were given."
  (let* ((arguments (utf-8-arguments))
         (options (getopt-long
                   (cons (basename (car arguments)) (cdr arguments))
                   `(,@(map list flags)
                     ,@(map (lambda (name) `(,name (value #t))) valued)))))
    (values (assq-ref options '()) options)))

(define (number-option options name default valid? wanted)
  "Return the number that OPTIONS have for NAME, or DEFAULT.  It must be VALID?,
which the text WANTED describes."
  (let* ((text (assq-ref options name))
         (number (and text (string->number text))))
    (cond ((not text) default)
          ((and (real? number) (finite? number) (valid? number)) number)
          (else (fail "--~a takes ~a, not ~s" name wanted text)))))

(define (count? x)
  (and (exact-integer? x) (positive? x)))
