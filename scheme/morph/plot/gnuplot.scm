;;; Running gnuplot, and writing text in its language.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot gnuplot)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 popen)
  #:use-module (ice-9 textual-ports)
  #:use-module (morph core errors)
  #:use-module (morph io sources)
  #:use-module (rnrs bytevectors)
  #:export (quoted
            run-gnuplot))

(define (quoted text)
  "Return a string constant for TEXT.  Even between quotes gnuplot runs commands
in backquotes, so each byte but a letter is written in octal: digits too, or
they would continue the escape before them."
  (define (spell byte)
    (if (or (<= 65 byte 90) (<= 97 byte 122))
        (string (integer->char byte))
        (string-append "\\" (string-pad (number->string byte 8) 3 #\0))))
  (string-append "\""
                 (string-concatenate
                  (map spell (bytevector->u8-list (string->utf8 text))))
                 "\""))

(define (find-gnuplot)
  (or (search-path (filter absolute-file-name?
                           (parse-path (or (getenv "PATH") "")))
                   "gnuplot")
      (raise-morph-error 'unsupported "plots need gnuplot, which is not in PATH"
                         #:hint "install it; Debian's package is gnuplot-nox")))

(define (call-with-scratch-file proc)
  (call-with-cleanup tmpfile proc close-port))

(define (last-line port)
  (seek port 0 SEEK_SET)
  (set-port-conversion-strategy! port 'substitute)
  (let* ((text (string-trim-right (get-string-all port)))
         (start (string-rindex text #\newline)))
    (string-trim (if start (substring text start) text))))

(define (refuse-run status complaints)
  (raise-morph-error 'io "gnuplot ~a: ~a"
                     (cond ((status:term-sig status)
                            => (lambda (signal)
                                 (simple-format #f "died of signal ~a" signal)))
                           ((zero? (status:exit-val status)) "drew nothing")
                           (else "failed"))
                     (let ((line (last-line complaints)))
                       (if (string-null? line) "it gave no reason" line))))

(define (output-of program script complaints)
  "Return what PROGRAM writes when it reads the file port SCRIPT."
  (let* ((status #f)
         (output
          (call-with-cleanup
           (lambda ()
             (parameterize ((current-input-port script)
                            (current-error-port complaints))
               (open-pipe* OPEN_READ program "--default-settings")))
           (lambda (pipe)
             (setvbuf pipe 'block)
             (get-bytevector-all pipe))
           (lambda (pipe) (set! status (close-pipe pipe))))))
    ;; Guile gives no output as the end of file, or from 3.0.11 as no bytes.
    (if (and (zero? status) (bytevector? output)
             (positive? (bytevector-length output)))
        output
        (refuse-run status complaints))))

(define (run-gnuplot commands)
  "Return the bytes that gnuplot draws for the list of COMMANDS, each a string
or a bytevector of the data that the string before it reads."
  (let ((program (find-gnuplot)))
    ;; Files, unlike pipes, cannot deadlock, or kill us if gnuplot ends early.
    (call-with-io-errors
     "gnuplot"
     (lambda ()
       (call-with-scratch-file
        (lambda (script)
          (for-each (lambda (command)
                      (if (string? command)
                          (put-string script (string-append command "\n"))
                          (put-bytevector script command)))
                    commands)
          (force-output script)
          (seek script 0 SEEK_SET)
          (call-with-scratch-file
           (lambda (complaints) (output-of program script complaints)))))))))
