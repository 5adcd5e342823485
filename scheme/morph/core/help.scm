;;; Docstrings as the REPL shows them: a signature, and then plain text.
;;; Loading this module teaches that to `,describe' and `help'.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core help)
  #:use-module (ice-9 documentation)
  #:use-module (ice-9 match)
  #:use-module ((ice-9 session) #:select (add-value-help-handler!))
  #:use-module (srfi srfi-1)
  #:use-module ((system repl command) #:select (define-meta-command))
  #:use-module ((system repl common) #:select (repl-eval repl-parse))
  #:use-module ((system vm program) #:select (program-arguments-alists))
  #:autoload (texinfo) (texi-fragment->stexi)
  #:autoload (texinfo plain-text) (stexi->plain-text)
  #:export (description))

(define (public? name value)
  "Return true if (morph), or a module just below it, exports VALUE as NAME."
  (define top (resolve-module '(morph) #f))
  (any (lambda (module)
         (let* ((interface (module-public-interface module))
                (variable (and interface (module-variable interface name))))
           (and variable (eq? (variable-ref variable) value))))
       (cons top (hash-map->list (lambda (name module) module)
                                 (module-submodules top)))))

(define (formals clause)
  "Return the words that show CLAUSE, one of `program-arguments-alists'."
  (define (bracketed name) (format #f "[~a]" name))
  (append (map symbol->string (assq-ref clause 'required))
          (map bracketed (assq-ref clause 'optional))
          (match (assq-ref clause 'rest)
            ;; The one that define-operation adds only finds wrong keywords.
            ((or #f 'keywords) '())
            (rest (list (format #f "~a ..." rest))))
          (map (compose bracketed car) (assq-ref clause 'keyword))))

(define (signatures value)
  "Return a list of words for each way to use VALUE."
  (cond ((macro? value)
         (map (lambda (pattern) (map object->string pattern))
              (or (procedure-property (macro-transformer value) 'patterns)
                  '())))
        ((parameter? value) '(()))
        (else (map formals (program-arguments-alists value)))))

(define (call-text name words)
  "Return the call of NAME on WORDS, in lines that fit a terminal."
  (define (add word text)
    (let ((column (- (string-length text)
                     (or (string-rindex text #\newline) 0))))
      (string-append text
                     (if (< (+ column (string-length word)) 78) " " "\n    ")
                     word)))
  (string-append (fold add (format #f "(~a" name) words) ")\n"))

(define (description name value)
  "Return the text that describes VALUE, if this library exports it as NAME."
  (cond ((not (public? name value)) #f)
        ((object-documentation value)
         => (lambda (docstring)
              (string-append
               (string-concatenate (map (lambda (words) (call-text name words))
                                        (signatures value)))
               "\n"
               (string-trim-right
                (stexi->plain-text (texi-fragment->stexi docstring))))))
        (else (format #f "~a is ~s." name value))))

(add-value-help-handler! description)

;; Guile's own command asks no handler, and fails on the name of a macro.
(define-meta-command (describe repl (form))
  "describe OBJ
Show description/documentation."
  (let* ((input (repl-parse repl form))
         (name (syntax->datum input))
         (value (if (symbol? name)
                    (module-ref (current-module) name)
                    (repl-eval repl input))))
    (display (or (and (symbol? name) (description name value))
                 (object-documentation value)))
    (newline)))
