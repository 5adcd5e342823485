;;; Running a test file again on the lesser CPU variants.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support variants)
  #:use-module (support harness)
  #:use-module (srfi srfi-1)
  #:export (test-on-other-variants))

(define (test-on-other-variants file . more)
  "Test that FILE, named from the source tree's top, passes on each lesser
variant, and on MORE.  Do nothing if MORPH_CPU has chosen one already."
  (unless (getenv "MORPH_CPU")
    (for-each
     (lambda (variant)
       (test (string-append "all of the above holds with MORPH_CPU=" variant)
         (call-with-values
             (lambda ()
               (run-guile (source-file file) #:env `(("MORPH_CPU" . ,variant))))
           (lambda (status output)
             (assert-equal '(0) (cons status (complaints output)))))))
     (cons* "baseline" "avx2" more))))

(define (complaints output)
  (remove (lambda (line)
            (or (string-null? line)
                (string-prefix? "PASS" line)
                (string-prefix? "SKIP" line)
                (string-contains line "passed, 0 failed")))
          (string-split output #\newline)))
