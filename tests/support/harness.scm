;;; Tests and assertions.  A test file prints a line for each test, then its
;;; counts, and exits with 0 only if it ran a test and none failed.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support harness)
  #:use-module (ice-9 exceptions)
  #:use-module (ice-9 match)
  #:use-module (ice-9 popen)
  #:use-module (ice-9 textual-ports)
  #:use-module ((morph core errors) #:select (morph-error? morph-error-kind))
  #:use-module ((morph core extension) #:select (%have-fftw?))
  #:use-module (srfi srfi-1)
  #:export (test
            skip
            assert-true
            assert-false
            assert-equal
            assert-close
            assert-error
            describe-exception
            source-file
            shared-data
            run-guile))

;;; Running a test

(define passed 0)
(define failed 0)
(define skipped 0)
(define assertions 0)

;; Not exceptions, so that a test's own handlers cannot swallow a failure.
(define verdict-tag (make-prompt-tag "test"))

(define (describe-exception exception)
  "Return the text that the REPL would show for @var{exception}."
  (string-trim-right
   (call-with-output-string
     (lambda (port)
       (print-exception port #f (exception-kind exception)
                        (exception-args exception))))))

(define (verdict-of thunk)
  "Run THUNK, and return (pass), (fail REASON) or (skip REASON)."
  (define before assertions)
  (define (run)
    (thunk)
    (if (> assertions before) '(pass) '(fail "made no assertion")))
  (define (raised exception)
    (let ((text (describe-exception exception)))
      (if (and (not (%have-fftw?)) (string-contains text "--without-fftw"))
          '(skip "the library was built without FFTW")
          (list 'fail (string-append "raised: " text)))))
  (call-with-prompt verdict-tag
    (lambda ()
      ;; TEST_BACKTRACE=1 stops at the first exception, with a backtrace.
      (if (getenv "TEST_BACKTRACE")
          (run)
          (with-exception-handler raised run #:unwind? #t)))
    (lambda (_ . verdict) verdict)))

(define (run-test name thunk)
  ;; TEST_ONLY=text runs the tests whose names contain that text.
  (when (string-contains name (or (getenv "TEST_ONLY") ""))
    (match (verdict-of thunk)
      (('pass)
       (set! passed (1+ passed))
       (format #t "PASS ~a~%" name))
      (('skip reason)
       (set! skipped (1+ skipped))
       (format #t "SKIP ~a: ~a~%" name reason))
      (('fail reason)
       (set! failed (1+ failed))
       (format #t "FAIL ~a~%  ~a~%" name reason)))
    (force-output)))

(define-syntax-rule (test name body ...)
  "Pass if BODY returns, having made at least one assertion."
  (run-test name (lambda () body ...)))

(define (skip reason)
  "Leave the current test, and report it as skipped for @var{reason}."
  (abort-to-prompt verdict-tag 'skip reason))

(define (finish)
  (format #t "~a passed, ~a failed~a~%" passed failed
          (if (zero? skipped) "" (format #f ", ~a skipped" skipped)))
  (exit (and (zero? failed) (positive? (+ passed skipped)))))

;; Guile has no hook for the end of a script, but it calls `quit' there.
(module-define! (resolve-module '(guile-user)) 'quit
                (lambda arguments
                  (if (and (null? arguments) (batch-mode?))
                      (finish)
                      (apply exit arguments))))

;;; Assertions

(define (abbreviate object)
  (let ((text (object->string object))
        (limit 600))
    (if (> (string-length text) limit)
        (string-append (string-take text limit) "...")
        text)))

(define (check holds? form template . objects)
  "Count an assertion, and fail the current test unless it HOLDS?."
  (set! assertions (1+ assertions))
  (unless holds?
    (abort-to-prompt verdict-tag 'fail
                     (string-append
                      (abbreviate form) "\n  "
                      (apply format #f template (map abbreviate objects))))))

(define-syntax-rule (assert-true expression)
  (check expression 'expression "expected a true value, got #f"))

(define-syntax-rule (assert-false expression)
  (let ((actual expression))
    (check (not actual) 'expression "expected #f, got ~a" actual)))

(define (check-equal form expected actual)
  (check (equal? expected actual) form "expected ~a\n  got      ~a"
         expected actual))

(define-syntax-rule (assert-equal expected actual)
  (check-equal 'actual expected actual))

(define (numbers-close? expected actual rtol atol)
  (define (finite-number? z)
    (and (finite? (real-part z)) (finite? (imag-part z))))
  (cond ((and (finite-number? expected) (finite-number? actual))
         (<= (magnitude (- expected actual))
             (+ atol (* rtol (magnitude expected)))))
        ((and (real? expected) (real? actual))
         (or (= expected actual) (and (nan? expected) (nan? actual))))
        (else
         (every (lambda (part)
                  (numbers-close? (part expected) (part actual) rtol atol))
                (list real-part imag-part)))))

(define (first-difference expected actual rtol atol)
  "Return the first corresponding parts that are not close, as a list, or #f."
  (define (vector-like? x)
    (and (array? x) (not (string? x))))
  (let walk ((expected expected) (actual actual))
    (cond ((and (number? expected) (number? actual))
           (and (not (numbers-close? expected actual rtol atol))
                (list expected actual)))
          ((and (pair? expected) (pair? actual))
           (or (walk (car expected) (car actual))
               (walk (cdr expected) (cdr actual))))
          ((and (vector-like? expected) (vector-like? actual))
           (walk (array->list expected) (array->list actual)))
          (else
           (and (not (equal? expected actual)) (list expected actual))))))

(define* (check-close form expected actual #:key (rtol 1e-9) (atol 0))
  (let ((difference (first-difference expected actual rtol atol)))
    (check (not difference) form
           "expected ~a\n  got      ~a\n  first difference ~a"
           expected actual difference)))

(define-syntax-rule (assert-close expected actual tolerance ...)
  "Assert that each number of ACTUAL is within #:atol (by default 0) plus #:rtol
(1e-9) times its counterpart in EXPECTED.  NaN matches NaN."
  (check-close 'actual expected actual tolerance ...))

(define* (check-error form kind origin thunk #:optional (text ""))
  (let ((exception
         (with-exception-handler identity
           (lambda ()
             (call-with-values thunk
               (lambda results
                 (check #f form "expected a ~a error, got no error" kind))))
           #:unwind? #t)))
    (unless (and (morph-error? exception)
                 (eq? kind (morph-error-kind exception))
                 (eq? origin (exception-origin exception))
                 (string-contains (exception-message exception) text))
      (check #f form "expected a ~a error from ~a that says ~a\n  got ~a ~a"
             kind origin text
             (if (morph-error? exception) (morph-error-kind exception) 'foreign)
             (describe-exception exception)))
    (set! assertions (1+ assertions))))

(define-syntax-rule (assert-error kind origin expression text ...)
  "Assert that EXPRESSION raises a morph-error of the symbol KIND from the
procedure named by the symbol ORIGIN, whose message contains TEXT if given."
  (check-error 'expression kind origin (lambda () expression) text ...))

;;; Files and processes

(define (source-file name)
  "Return the path of @var{name}, which is relative to the source tree's top."
  (let ((harness (%search-load-path "support/harness.scm")))
    (in-vicinity (dirname (dirname (dirname harness))) name)))

(define (shared-data name)
  "Return the path of @var{name} in the data folder that lies beside the source
tree, or skip the current test if it is not there."
  (let* ((relative (in-vicinity "../shared/data" name))
         (path (source-file relative)))
    (if (file-exists? path)
        path
        (skip (string-append relative " is missing")))))

(define* (run-guile program #:key (env '()) (timeout 120))
  "Run @var{program}, a file name or an expression, in a new Guile, with the
variables of the alist of strings @var{env} set.  Return its exit status (128
plus the signal that killed it; 124 after @var{timeout} seconds) and what it
wrote to standard output and error."
  (let* ((pipe (apply open-pipe* OPEN_READ
                      "sh" "-c" "exec \"$@\" 2>&1 < /dev/null" "sh"
                      "timeout" "--kill-after=5" (number->string timeout)
                      "env"
                      (append (map (match-lambda
                                     ((name . value)
                                      (format #f "~a=~a" name value)))
                                   env)
                              (list (getenv "GUILE"))
                              (if (string? program)
                                  (list "-s" program)
                                  (list "-c" (object->string program))))))
         (output (get-string-all pipe))
         (status (close-pipe pipe)))
    (values (or (status:exit-val status) (+ 128 (status:term-sig status)))
            output)))
