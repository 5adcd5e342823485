;;; A newcomer gets help: at the REPL, and from each example.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support examples)
             (support files)
             (support harness)
             (support interface)
             (support python)
             (morph core help)
             (ice-9 ftw)
             (ice-9 regex)
             (srfi srfi-1))

(define (repl-output . lines)
  (program-output "sh" "-c" "printf '%s\\n' \"$0\" | \"$GUILE\" -q"
                  (string-join lines "\n")))

(define (assert-shows output . texts)
  (assert-equal '() (remove (lambda (text) (string-contains output text))
                            texts)))

(test ",describe shows a signature and plain text"
  (assert-shows
   (repl-output "(use-modules (morph))" ",describe morph-gelu"
                ",describe morph-pad" ",describe morph<"
                ",describe morph-threads" ",describe morph-e"
                ",describe morph-if"
                ",use (morph operators)" ",describe at-update"
                "(help morph-cast)" "(define (f) \"Mail me@home.\" 1)" ",d f")
   "(morph-gelu x [#:approximate?])\n\nReturn X times" "`tanh'."
   "(morph-pad x padding [mode] [value])\n"
   "(morph< a b)\n(morph< a b others ...)\n"
   "(morph-threads)\n" "morph-e is 2.718"
   "(morph-if test consequent alternative)\n\nReturn the value of CONSEQUENT"
   "(at-update x (spec ...) proc argument ...)\n" "(PROC PART"
   "(morph-cast x dtype" "Mail me@home."))

(test "every export's text has its signature, and no markup"
  (define (faulty-name name variable)
    (let* ((value (variable-ref variable))
           (text (description name value)))
      (and (or (procedure? value) (macro? value))
           (not (and text
                     (string-contains text (format #f "(~a" name))
                     (not (string-match "@[a-z@{}]|[{}]|keywords \\.\\.\\."
                                        text))))
           name)))
  (define interfaces (map resolve-interface public-modules))
  (assert-equal '() (append-map (lambda (interface)
                                  (filter identity
                                          (module-map faulty-name interface)))
                                interfaces)))

(test "a script does not load the help"
  (assert-equal "#f" (successful-output
                      run-guile
                      '(begin (use-modules (morph))
                              (write (resolve-module '(morph core help) #f #f
                                                     #:ensure #f))))))

(test "(help (morph)) says where to begin, and its example runs"
  (let* ((output (repl-output "(help (morph))"))
         (example (map (lambda (found) (match:substring found 1))
                       (list-matches "\n   (\\([^\n]*\\)\\))" output))))
    (assert-shows output "To begin" "info guile-morph")
    (assert-shows (apply repl-output "(use-modules (morph))" example)
                  "((14.0 32.0) (32.0 77.0))")))

(define (program? name)
  (and (string-suffix? ".scm" name)
       (not (string-contains (file-text (example-file name))
                             "(define-module "))))

(for-each
 (lambda (name)
   (test-in-folder
       (string-append name " answers --help, and says where its data are from")
     (let ((output (example-output name "--help")))
       (assert-shows output (string-append "Usage: guile " name))
       (assert-true (string-match "made up|https://|Hugging|Debian" output))
       (assert-equal '() (folder-files)))))
 (scandir (example-file "") program?))

(test-in-folder "pre-inst-env lets Guile compile a script"
  (write-file "script.scm" "(use-modules (morph) (system vm program))
                            (display (cadar (program-sources (lambda () 1))))")
  (assert-equal "script.scm"
                (basename
                 (program-output "sh" "-c" "unset GUILE_AUTO_COMPILE
XDG_CACHE_HOME=$PWD/cache \"$0\" \"$GUILE\" script.scm 2> log; rm -r cache"
                                 (build-file "pre-inst-env")))))
