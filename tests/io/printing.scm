;;; How morphisms print, and when printing may compute them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             ((morph graph build) #:select (apply-primitive))
             (morph graph primitive)
             (support harness)
             (ice-9 pretty-print)
             (srfi srfi-1)
             (system repl repl))

(define (displayed x)
  (object->string x display))

(define (lines-of x)
  (string-split (displayed x) #\newline))

(define (repl-output . expressions)
  "Return all that a REPL writes when it is given EXPRESSIONS, which are text."
  (call-with-output-string
    (lambda (port)
      (parameterize ((current-input-port
                      (open-input-string (string-join expressions "\n")))
                     (current-output-port port)
                     (current-error-port port)
                     (current-warning-port port))
        (start-repl)))))

(test "a scalar or short vector takes one line, with dtype and shape"
  (assert-equal "#<morph f64 (): 0.30000000000000004>"
                (displayed (morph (+ 0.1 0.2))))
  (assert-equal "#<morph s64 (3): (0 1 2)>" (displayed (morph-iota 3)))
  (assert-equal "#<morph bool (2): (#t #f)>" (displayed (morph '(#t #f))))
  (assert-equal "#<morph c32 (2): (0.1-2.0i 1.0+nan.0i)>"
                (displayed (morph '(0.1-2i 1+nan.0i) #:dtype 'c32)))
  (assert-equal "#<morph f64 (2 0) empty>" (displayed (morph-zeros '(2 0)))))

(test "columns line up at the decimal point"
  (assert-equal '("#<morph f64 (2 2)"
                  "  ((   1.0    -20.125)"
                  "   ( 300.5   +nan.0  ))>")
                (lines-of (morph '((1 -20.125) (300.5 +nan.0))))))

(test "floats have the fewest digits that identify them, and at most eight"
  (define (texts dtype . numbers)
    (let ((text (object->string (morph numbers #:dtype dtype))))
      (string-tokenize (substring text (+ 3 (string-index text #\:))
                                  (- (string-length text) 2)))))
  (assert-equal '("0.1" "16777216.0" "3.4028235e38" "1.0e-45" "-0.0")
                (texts 'f32 0.1 16777216 3.4028235e38 1e-45 -0.0))
  (assert-equal '("0.1" "0.3333" "65500.0" "6.0e-8")
                (texts 'f16 0.1 1/3 65504 6e-8))
  (assert-equal '("0.1" "3.14") (texts 'bf16 0.1 3.14159))
  (assert-equal '("0.33333333" "1.0" "0.0001" "1.0e-5" "1.2345679e8" "1000.0")
                (texts 'f64 1/3 0.9999999999 1e-4 1e-5 123456789 1000)))

(test "a printed f64 scalar has the digits that Guile gives it"
  (let ((state (seed->random-state 1)))
    (for-each (lambda (exponent)
                (let ((x (* (+ 1 (random 1.0 state)) (expt 10.0 exponent))))
                  (assert-equal (format #f "#<morph f64 (): ~a>" x)
                                (displayed (morph x)))))
              '(-300 -100 -20 -2 -1 0 1 5 30 300))))

(test "a blank line parts the matrices of a higher rank"
  (assert-equal '("#<morph s64 (2 1 2)" "  ((( 1  2))" "" "   (( 3 40)))>")
                (lines-of (morph '(((1 2)) ((3 40)))))))

(test "long rows wrap, and lose no element"
  (let ((lines (lines-of (morph-iota 1000))))
    (assert-true (every (lambda (line) (<= (string-length line) 80)) lines))
    (assert-equal (iota 1000)
                  (call-with-input-string (string-join (cdr lines)) read))))

(test "a large array shows its corners"
  (assert-equal '("#<morph s64 (100 100)"
                  "  ((   0    1    2 ...   97   98   99)"
                  "   ( 100  101  102 ...  197  198  199)"
                  "   ( 200  201  202 ...  297  298  299)"
                  "   ..."
                  "   (9700 9701 9702 ... 9797 9798 9799)"
                  "   (9800 9801 9802 ... 9897 9898 9899)"
                  "   (9900 9901 9902 ... 9997 9998 9999))>")
                (lines-of (morph-reshape (morph-iota 10000) '(100 100)))))

(test "only what is shown of a huge abstract array is computed"
  (let ((x (morph-eye 100000000 100000 #:dtype 'u8)))
    (assert-equal "   (0 1 0 ... 0 0 0)" (third (lines-of x)))
    (assert-true (abstract-morphism? x)))
  (assert-equal 8 (length (lines-of (morph-zeros '(100000000 100000)))))
  (assert-true (< (length (lines-of (morph-ones (make-list 32 3)))) 400)))

(test "write, truncated-print and error messages compute nothing"
  (let ((x (morph-iota 3)))
    (define (message thunk)
      (with-exception-handler describe-exception thunk #:unwind? #t))
    (for-each
     (lambda (text)
       (assert-true (string-contains text "#<morph s64 (3) abstract>")))
     (list (object->string (list x))
           (with-output-to-string (lambda () (truncated-print x)))
           (message (lambda () (car x)))
           (message (lambda () (error "bad" x)))
           (message (lambda () (scm-error 'misc-error #f "~a" (list x) #f)))
           (message (lambda () (morph-zeros (list x))))))
    (assert-true (abstract-morphism? x))))

(test "the REPL shows values, but its backtraces do not compute"
  (let ((output (repl-output "(list (morph-iota 4))"
                             "(define pending (morph-iota 5))"
                             "(vector-ref pending 0)"
                             ",bt" ",locals" ",q"
                             "(abstract-morphism? pending)")))
    (assert-true (string-contains output "(#<morph s64 (4): (0 1 2 3)>)"))
    (assert-true (string-contains output "#<morph s64 (5) abstract>"))
    (assert-true (string-contains output "= #t"))))

(test "a node with several results prints as such"
  (define-primitive (pair-primitive pair)
    #:type (lambda _ (values '((f32 . #(2)) (s64 . #())) #())))
  (assert-equal "#<morph with 2 results>"
                (displayed (apply-primitive pair-primitive '() #f))))

(define (failing)
  (morph-check (morph-iota 2) #f "no good"))

(test "the REPL shows a failure to compute in place, and display raises it"
  (let ((output (repl-output "(failing)" "(morph-iota 2)")))
    (assert-true (string-contains output "failed in morph-check: no good"))
    (assert-true (string-contains output "#<morph s64 (2): (0 1)>"))
    (assert-false (string-contains output "new prompt")))
  (assert-error 'value 'morph-check (displayed (failing))))
