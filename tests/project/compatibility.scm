;;; What programs rely on stays as it is: the public names, and the interface
;;; for C.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; After adding an export, an argument or a keyword, record it:
;;;   build/pre-inst-env guile -c '((@ (support interface) record-exports))'
;;; A new name in an installed header gets a line in programs/kept-interface.c.
;;; Rows of ops.def need neither: that table only grows, and is its own record.

(use-modules (support files)
             (support functions)
             (support harness)
             (support interface)
             (support python)
             (ice-9 regex)
             (srfi srfi-1))

(test "a signature may widen, but neither narrow nor go away"
  (define (met-by? signature)
    (null? (unmet '(((m) (f 1 2 #:axis))) `(((m) ,signature)))))
  (assert-true (every met-by? '((f 1 2 #:axis) (f 0 3 #:axis #:dtype)
                                (f 1 * #:axis))))
  (assert-false (any met-by? '((g 1 2 #:axis) (f 2 2 #:axis) (f 1 1 #:axis)
                               (f 1 2 #:dtype) (f syntax)))))

(test "every export is kept, with its arguments and keywords"
  (assert-equal '() (unmet (kept-interface) (current-interface))))

(test "every export is on record; if not, run: build/pre-inst-env guile -c \
'((@ (support interface) record-exports))'"
  (assert-equal '() (remove (lambda (entry) (assq (caadr entry) functions))
                            (unmet (current-interface) (kept-interface)))))

(define program
  (canonicalize-path (source-file "tests/programs/kept-interface.c")))

(define (compile-program flags)
  (program-output "sh" "-c"
                  (string-append "cc \"$0\" $(pkg-config --cflags --libs \
guile-morph) 2>&1 " flags)
                  program))

(test "the C interface keeps its functions, constants and layouts"
  (in-scratch-folder
   (compile-program "")
   (assert-equal "" (program-output "./a.out"))))

(define (public-names text)
  (delete-duplicates
   (map (lambda (found) (match:substring found 1))
        (list-matches "[^a-zA-Z_]((morph|MORPH)_[a-zA-Z0-9_]+)" text))))

(test "every name in the C headers has a line in programs/kept-interface.c"
  (assert-equal '() (lset-difference
                     (lambda (name kept)
                       (or (string=? name kept)
                           (string-prefix? "MORPH_OP_" name)))
                     (append-map public-names
                                 (string-split (compile-program "-E -P")
                                               #\newline))
                     (public-names (file-text program)))))
