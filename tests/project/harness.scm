;;; The harness fails what it should.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (morph core errors)
             (srfi srfi-1))

(define (outcome . forms)
  "Run FORMS as a test file, and return its exit status and last line."
  (call-with-values
      (lambda ()
        (run-guile `(begin (use-modules (support harness) (morph core errors))
                           ,@forms)))
    (lambda (status output)
      (list status
            (last (string-split (string-trim-right output) #\newline))))))

(test "a file with no test fails"
  (assert-equal '(1 "0 passed, 0 failed") (outcome)))

(test "skipped tests are counted apart"
  (assert-equal '(0 "1 passed, 0 failed, 1 skipped")
                (outcome '(test "a" (assert-true #t))
                         '(test "b" (shared-data "no/such/file")))))

(test "false assertions, exceptions and the lack of an assertion all fail"
  (let ((bodies '(42
                  (assert-true #f)
                  (assert-false 0)
                  (assert-equal 1 1.0)
                  (assert-equal #f (error "raised"))
                  (begin (assert-true #t) (false-if-exception (assert-true #f)))
                  (assert-close 1.0 1.1 #:rtol 0.01)
                  (assert-close '(1 2) '(1))
                  (assert-close 1.0 +nan.0 #:atol 1)
                  (assert-close +inf.0 1e308 #:rtol 1)
                  (assert-close +inf.0 -inf.0)
                  (assert-close 1+2i 1-2i)
                  (assert-error 'shape 'morph 1)
                  (assert-error 'shape 'morph (raise-morph-error 'dtype "a"))
                  (assert-error 'shape 'other (raise-morph-error 'shape "a"))
                  (assert-error 'shape 'morph (raise-morph-error 'shape "a")
                                "b")
                  (assert-error 'shape 'morph (car '())))))
    (assert-equal (list 1 (format #f "0 passed, ~a failed" (length bodies)))
                  (apply outcome (map (lambda (body) `(test "bad" ,body))
                                      bodies)))))

(test "closeness reaches into lists and vectors, and NaN matches NaN"
  (assert-close '(1 #(+nan.0 -inf.0) (1+2i #t))
                '(1.0001 #f32(+nan.0 -inf.0) (1.0001+2i #t))
                #:rtol 1e-3))

(test "an error of the stated kind, origin and text passes"
  (assert-error 'shape 'morph (raise-morph-error 'shape "too long") "long"))

(test "another process gets its variables and reports its status"
  (assert-equal '(3 "two words")
                (call-with-values
                    (lambda ()
                      (run-guile '(begin (display (getenv "WORDS")) (exit 3))
                                 #:env '(("WORDS" . "two words"))))
                  list)))
