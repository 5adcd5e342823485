;;; Read the manual's sources.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support manual)
  #:use-module ((ice-9 ftw) #:select (scandir))
  #:use-module ((ice-9 textual-ports) #:select (get-string-all))
  #:use-module ((support harness) #:select (source-file))
  #:export (manual-files manual-lines))

(define (manual-files)
  "Return the names of the Texinfo files in doc/."
  (scandir (source-file "doc") (lambda (name) (string-suffix? ".texi" name))))

(define (manual-lines name)
  "Return the lines of the file @var{name} in doc/."
  (string-split (call-with-input-file (source-file (in-vicinity "doc" name))
                  get-string-all #:encoding "UTF-8")
                #\newline))
