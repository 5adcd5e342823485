;;; The manual's examples do what they show.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; The @lisp blocks of a file are evaluated in order, in one fresh module that
;;; imports (morph).  An expression may be followed by any of:
;;;   @result{} DATUM   its value, by `equal?'; one for each of several values
;;;   @print{} LINE     its whole output, a line each
;;;   @error{} TEXT     a part of the error that it must raise
;;; A block with the line `@c needs' and any of the words fftw, opencl and
;;; pictures is skipped without that.

(use-modules (support files)
             (support harness)
             (support manual)
             (support gpu)
             (support pictures)
             (ice-9 exceptions)
             (ice-9 regex)
             ((morph core extension) #:select (%have-fftw?))
             (srfi srfi-1))

(define (plain-text line)
  "Undo Texinfo's escapes in LINE."
  (regexp-substitute/global #f "@([@{}])" line 'pre 1 'post))

(define (readable-line line)
  "Turn the marks in LINE into keywords, each with a datum after it."
  (cond ((string-match "^@(group|end group|c |cindex )" line) "")
        ((string-match "@(print|error)\\{\\} ?(.*)" line)
         => (lambda (found)
              (format #f "~a #:~a ~s" (plain-text (match:prefix found))
                      (match:substring found 1)
                      (string-trim-right
                       (plain-text (match:substring found 2))))))
        (else
         (plain-text (regexp-substitute/global #f "@result\\{\\}" line
                                               'pre " #:result " 'post)))))

(define (read-examples lines)
  "Return a list of (EXPRESSION (MARK . DATUM) ...) for a block's LINES."
  (call-with-input-string (string-join (map readable-line lines) "\n")
    (lambda (port)
      (let loop ((examples '()))
        (let ((datum (read port)))
          (cond ((eof-object? datum) (reverse (map reverse examples)))
                ((keyword? datum)
                 (loop (cons (acons datum (read port) (car examples))
                             (cdr examples))))
                (else (loop (cons (list datum) examples)))))))))

(define (on-one-line text)
  (string-join (string-tokenize text)))

(define (output-lines text)
  (map string-trim-right (string-split (string-trim-right text) #\newline)))

(define (faults example module)
  "Evaluate EXAMPLE in MODULE, and list how it differs from what it shows."
  (define (shown mark)
    (map cdr (filter (lambda (entry) (eq? (car entry) mark)) (cdr example))))
  (define output (open-output-string))
  (define outcome
    (with-exception-handler identity
      (lambda ()
        (parameterize ((current-output-port output))
          (call-with-values (lambda () (eval (car example) module)) list)))
      #:unwind? #t))
  (define (compare mark actual)
    (if (or (null? (shown mark)) (equal? (shown mark) actual))
        '()
        `((,(car example) ,mark ,@actual))))
  (define (error-faults text)
    (if (and (pair? (shown #:error))
             (every (lambda (part) (string-contains text (on-one-line part)))
                    (shown #:error)))
        '()
        `((,(car example) #:error ,text))))
  (append (compare #:print (output-lines (get-output-string output)))
          (cond ((exception? outcome)
                 (error-faults (on-one-line (describe-exception outcome))))
                ((pair? (shown #:error)) `((,(car example) raised nothing)))
                (else (compare #:result outcome)))))

(define (block-faults lines module)
  (append-map (lambda (example) (faults example module))
              (read-examples lines)))

(define (lisp-blocks lines)
  "Return each @lisp block of LINES as (LINE-NUMBER LINE ...)."
  (filter-map (lambda (tail number)
                (and (string=? (string-trim-both (car tail)) "@lisp")
                     (cons number
                           (take-while (lambda (line)
                                         (not (string-contains line
                                                               "@end lisp")))
                                       (cdr tail)))))
              (unfold null? identity cdr lines)
              (iota (length lines) 1)))

(test "an example is right only if it shows what happens"
  (define (right? . lines)
    (null? (block-faults lines (make-fresh-user-module))))
  (assert-true (right? "(values 1 '(2 3)) @result{} 1" "@result{} (2" "3)"))
  (assert-true (right? "(display \"a@@\\n b\")" "@print{} a@@" "@print{}  b"))
  (assert-true (right? "(error \"no good\")" "@error{} no good"))
  (assert-false (right? "(+ 1 1) @result{} 3"))
  (assert-false (right? "(display 1)" "@print{} 2"))
  (assert-false (right? "(error \"no good\")"))
  (assert-false (right? "(error \"no good\")" "@error{} other"))
  (assert-false (right? "1" "@error{} no good")))

(define (module-with-morph)
  (let ((module (make-fresh-user-module)))
    (module-use! module (resolve-interface '(morph)))
    module))

(define (skip-without-needs lines)
  (define (needs? part)
    (any (lambda (line)
           (and (string-prefix? "@c needs " line) (string-contains line part)))
         lines))
  (when (and (needs? "fftw") (not (%have-fftw?)))
    (skip "the library was built without FFTW"))
  (when (needs? "pictures")
    (skip-without-pictures))
  (when (needs? "opencl")
    (gpu-device 'opencl)))

(for-each
 (lambda (file)
   (define module (delay (module-with-morph)))
   (for-each (lambda (block)
               (test-in-folder
                   (format #f "the example at doc/~a:~a does what it shows"
                           file (car block))
                 (skip-without-needs (cdr block))
                 (assert-equal '() (block-faults (cdr block) (force module)))))
             (lisp-blocks (manual-lines file))))
 (manual-files))

(test "the README's example does what its comments show"
  (define (marked line)
    (cond ((string-match "; an error.*" line)
           => (lambda (found) (string-append (match:prefix found) "@error{}")))
          (else (regexp-substitute/global #f "; " line
                                          'pre "@result{} " 'post))))
  (define lines
    (string-split (file-text (source-file "README.md")) #\newline))
  (assert-equal '() (block-faults
                     (map marked
                          (take-while (lambda (line) (not (equal? line "```")))
                                      (cdr (member "```scheme" lines))))
                     (make-fresh-user-module))))
