;;; The progress bar is drawn on terminals only.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness)
             (ice-9 popen)
             (ice-9 textual-ports))

(define (on-terminal expression)
  "Return what a new Guile writes on a terminal as it evaluates EXPRESSION."
  (unless (search-path (parse-path (getenv "PATH")) "script")
    (skip "the program script, which makes a terminal, is missing"))
  (setenv "PROGRAM" (object->string `(begin (use-modules (morph)) ,expression)))
  (let* ((pipe (open-input-pipe
                "SHELL=/bin/sh script -qc '\"$GUILE\" -c \"$PROGRAM\"' \
/dev/null < /dev/null"))
         (output (get-string-all pipe)))
    (close-pipe pipe)
    output))

(test "away from a terminal nothing is drawn, and the values are returned"
  (assert-equal "" (with-error-to-string
                    (lambda ()
                      (call-with-progress 3
                        (lambda (advance) (advance) (advance 2))))))
  (assert-equal '(1 2) (call-with-values
                           (lambda ()
                             (call-with-progress 0 (lambda (_) (values 1 2))))
                         list)))

(test "on a terminal the bar starts empty, and ends where the work did"
  (let ((output (on-terminal
                 '(begin
                    (call-with-progress 4
                      (lambda (advance) (advance) (advance 3)))
                    (false-if-exception
                     (call-with-progress 10
                       (lambda (advance) (advance 5) (error "stop"))))))))
    (assert-true (string-contains output "[........................]   0% 0/4"))
    (assert-true (string-contains output "[########################] 100% 4/4"))
    (assert-true (string-contains output "[############............]  50%"))
    (assert-equal 2 (string-count output #\newline))))

(test "bad arguments are errors, and the procedure's errors are its own"
  (assert-error 'value 'call-with-progress (call-with-progress -1 identity))
  (assert-error 'value 'call-with-progress (call-with-progress 1 'work))
  (assert-error 'value 'call-with-progress
                (call-with-progress 1 (lambda (advance) (advance "1"))))
  (assert-error 'shape 'morph-iota
                (call-with-progress 1 (lambda (_) (morph-iota -1)))))
