;;; Syntax for index specs, with colons as in NumPy.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops indexing notation)
  #:use-module (morph ops indexing)
  #:export (at at-set at-update))

(define-syntax index-spec
  (lambda (form)
    "Expand to the value of a spec of `at'.  A colon is known by its name, since
SRFI-42 and others bind it."
    (define (named? name object)
      (eq? (syntax->datum object) name))
    (define (refuse spec)
      (syntax-violation 'at "a slice is (start : stop) or (start : stop : \
step), with spaces around each colon" spec))
    (define (run-together? object)
      "Return true for the likes of 1:3, which is read as one symbol."
      (let ((text (and (identifier? object)
                       (symbol->string (syntax->datum object)))))
        (and text (string-index text #\:) (string-any char-numeric? text)
             (string-every (string->char-set "0123456789-:") text))))
    (define (split items)
      "Return the lists of ITEMS between their colons."
      (if (null? items)
          '(())
          (let ((rest (split (cdr items))))
            (cond ((named? ': (car items)) (cons '() rest))
                  ((named? ':: (car items)) (cons* '() '() rest))
                  (else (cons (cons (car items) (car rest)) (cdr rest)))))))
    (define (slice-of spec parts)
      (define (bound part)
        (syntax-case part () (() #'#f) ((x) #'x) (_ (refuse spec))))
      (define (literal? x)
        (or (exact-integer? (syntax->datum x)) (not (syntax->datum x))))
      (syntax-case (map bound parts) ()
        ;; A constant needs no call of `slice'.
        ((start stop) (and (literal? #'start) (literal? #'stop))
         #''(slice start stop))
        ((start stop) #'(slice start stop))
        ((start stop step) #'(slice start stop step))
        (_ (refuse spec))))
    (syntax-case form ()
      ((_ spec) (named? ': #'spec) #'#t)
      ((_ spec) (named? '... #'spec) #''spec)
      ((_ spec) (run-together? #'spec) (refuse #'spec))
      ((_ (item ...))
       (let* ((items #'(item ...))
              (parts (split items)))
         (cond ((or-map run-together? items) (refuse #'(item ...)))
               ((null? (cdr parts)) (syntax-case form () ((_ spec) #'spec)))
               (else (slice-of #'(item ...) parts)))))
      ((_ spec) #'spec))))

(define-syntax-rule (at x spec ...)
  "Return the part of @var{x} that the specs select, by @code{morph-index}.  A
spec is @code{:}, @code{(start : stop)}, @code{(start : stop : step)} with any
part left out, or an expression."
  (morph-index x (index-spec spec) ...))

(define-syntax-rule (at-set x (spec ...) value)
  "Return an array like @var{x}, but with @var{value} in the part that the specs
select, as in @code{at}."
  (morph-set x value (index-spec spec) ...))

(define-syntax-rule (at-update x (spec ...) proc argument ...)
  "Return an array like @var{x}, but with @code{(@var{proc} @var{part}
@var{argument} @dots{})} in the @var{part} that the specs select, as in
@code{at}."
  (let ((array x)
        (specs (list (index-spec spec) ...)))
    (apply morph-set array (proc (apply morph-index array specs) argument ...)
           specs)))
