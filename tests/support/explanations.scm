;;; Reading what morph-explain prints.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support explanations)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:export (native-lines))

(define (native-lines tree)
  "Return what morph-explain says of native code for TREE."
  (filter-map (lambda (line)
                (let ((line (string-trim line)))
                  (and (string-prefix? "native " line)
                       (string-trim (substring line 7)))))
              (string-split (call-with-output-string
                              (lambda (port) (morph-explain tree port)))
                            #\newline)))
