;;; Read the manual's sources.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support manual)
  #:use-module ((ice-9 ftw) #:select (scandir))
  #:use-module (ice-9 regex)
  #:use-module ((ice-9 string-fun) #:select (string-replace-substring))
  #:use-module ((ice-9 textual-ports) #:select (get-string-all))
  #:use-module (srfi srfi-1)
  #:use-module ((support harness) #:select (source-file))
  #:export (manual-files
            manual-text
            manual-lines
            manual-definitions))

(define (manual-files)
  "Return the names of the Texinfo files in doc/."
  (scandir (source-file "doc") (lambda (name) (string-suffix? ".texi" name))))

(define (manual-text name)
  "Return the text of the file @var{name} in doc/."
  (call-with-input-file (source-file (in-vicinity "doc" name))
    get-string-all #:encoding "UTF-8"))

(define (manual-lines name)
  (string-split (manual-text name) #\newline))

(define definition-line
  (make-regexp "^@def(fn|vr)x? +(\\{[^}]*\\}|[^ ]+) +([^ ]+)"))

(define (manual-definitions)
  "Return an alist from each name that the manual defines to the text of its
parameters, or to #f for a variable."
  (define (joined-lines name)
    (string-split (string-replace-substring (manual-text name) " @\n" " ")
                  #\newline))
  (define (entry found)
    (cons (string->symbol (match:substring found 3))
          (and (string=? (match:substring found 1) "fn") (match:suffix found))))
  (filter-map (lambda (line) (and=> (regexp-exec definition-line line) entry))
              (append-map joined-lines (manual-files))))
