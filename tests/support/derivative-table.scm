;;; The table of derivatives as a whole: every module in support/derivatives.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivative-table)
  #:use-module ((ice-9 ftw) #:select (scandir))
  #:use-module ((support harness) #:select (source-file))
  #:export (subjects
            subject-rows
            subject-exceptions))

(define subjects
  (map (lambda (file) (string->symbol (basename file ".scm")))
       (scandir (source-file "tests/support/derivatives")
                (lambda (file) (string-suffix? ".scm" file)))))

(define (subject-ref subject name)
  (module-ref (resolve-interface `(support derivatives ,subject)) name))

(define (subject-rows subject) (subject-ref subject 'rows))
(define (subject-exceptions subject) (subject-ref subject 'exceptions))
