;;; Run test files, each in a process of its own, and add up their counts.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: pre-inst-env guile run-tests.scm SOURCE-FOLDER LOG-FOLDER FILE...
;;; A FILE in C stands for its program, under the current folder.  That is one
;;; test, which exits with 0 if it passes and 1 if it fails.

(use-modules (ice-9 match)
             (ice-9 regex)
             (ice-9 textual-ports)
             (srfi srfi-1))

(define (setting name default)
  (or (and=> (getenv name) string->number) default))

;; A test runs once, so compiling it would only take time.
(setenv "GUILE_AUTO_COMPILE" "0")

(define jobs (setting "TEST_JOBS" 2))
(define seconds-allowed (setting "TEST_TIMEOUT" 300))

;; What `timeout' exits with when time runs out.
(define timeout-status 124)

(define (c-test? file)
  (string-suffix? ".c" file))

(define (test-command source-folder file)
  (if (c-test? file)
      (list (string-drop-right file 2))
      `(,(getenv "GUILE")
        ,@(if (getenv "TEST_COLLECT")
              (list "-l" (in-vicinity source-folder "build-aux/collect.scm"))
              '())
        "-s" ,(in-vicinity source-folder file))))

(define (start command log)
  "Start COMMAND with its output going to LOG, and return its process."
  (flush-all-ports)
  (let ((pid (primitive-fork)))
    (when (zero? pid)
      (let ((output (open-fdes log (logior O_WRONLY O_CREAT O_TRUNC) #o666)))
        (dup2 (open-fdes "/dev/null" O_RDONLY) 0)
        (dup2 output 1)
        (dup2 output 2)
        (setenv "XDG_CACHE_HOME" (in-vicinity (getcwd) "test-cache"))
        (apply execlp "timeout" "timeout" "--kill-after=5"
               (number->string seconds-allowed) command)))
    pid))

(define (parse-counts line)
  "Return the list (passed failed skipped) that LINE reports, or #f."
  (let ((found (string-match
                "^([0-9]+) passed, ([0-9]+) failed(, ([0-9]+) skipped)?$"
                line)))
    (and found
         (map (lambda (group)
                (string->number (or (match:substring found group) "0")))
              '(1 2 4)))))

(define (format-counts counts)
  (match counts
    ((passed failed 0) (format #f "~a passed, ~a failed" passed failed))
    ((passed failed skipped)
     (format #f "~a passed, ~a failed, ~a skipped" passed failed skipped))))

(define (mishap status counts)
  "Say what went wrong with a file as a whole, or return #f."
  (cond ((status:term-sig status)
         => (lambda (signal) (format #f "killed by signal ~a" signal)))
        ((= (status:exit-val status) timeout-status)
         (format #f "still running after ~a seconds" seconds-allowed))
        ((not counts) "stopped before its end")
        ((every zero? counts) "ran no test")
        ((and (zero? (second counts)) (positive? (status:exit-val status)))
         (format #f "exited with status ~a" (status:exit-val status)))
        (else #f)))

(define (report file log status)
  "Print how FILE did, and return its counts."
  (let* ((lines (string-split (string-trim-right
                               (call-with-input-file log get-string-all))
                              #\newline))
         (counts (cond ((not (c-test? file)) (any parse-counts (reverse lines)))
                       ((zero? status) '(1 0 0))
                       ((eqv? (status:exit-val status) 1) '(0 1 0))
                       (else #f)))
         (trouble (mishap status counts))
         (failed? (or trouble (positive? (second counts)))))
    (format #t "~a ~a: ~a~%" (if failed? "FAIL" "ok  ") file
            (or trouble (format-counts counts)))
    (for-each (lambda (line)
                (when (or (string-prefix? "SKIP " line)
                          (and failed?
                               (not (string-prefix? "PASS " line))
                               (not (parse-counts line))))
                  (format #t "     ~a~%" line)))
              lines)
    (map + (or counts '(0 0 0)) (list 0 (if trouble 1 0) 0))))

(define (run-files source-folder log-folder files)
  "Run FILES, a few at a time, and return the sum of their counts."
  (define (log-of file)
    (string-append log-folder "/"
                   (string-join (string-split file #\/) "-") ".log"))
  (let loop ((waiting files) (running '()) (totals '(0 0 0)))
    (cond ((and (pair? waiting) (< (length running) jobs))
           (let* ((file (car waiting))
                  (pid (start (test-command source-folder file) (log-of file))))
             (loop (cdr waiting) (acons pid file running) totals)))
          ((pair? running)
           (match (waitpid WAIT_ANY)
             ((pid . status)
              (let ((file (assv-ref running pid)))
                (loop waiting
                      (alist-delete pid running)
                      (map + totals (report file (log-of file) status)))))))
          (else totals))))

(match (command-line)
  ((_ source-folder log-folder files ...)
   (unless (file-exists? log-folder)
     (mkdir log-folder))
   (setvbuf (current-output-port) 'line)
   (let ((totals (run-files source-folder log-folder files)))
     (format #t "~a~%" (format-counts totals))
     (exit (and (positive? (first totals)) (zero? (second totals)))))))
