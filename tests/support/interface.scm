;;; The public names and their signatures: as they are, and as they are kept in
;;; tests/kept/exports.txt.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; A signature is (NAME syntax), (NAME parameter), (NAME variable), or for a
;;; procedure (NAME LEAST MOST KEYWORD ...), with the counts of its positional
;;; arguments.  MOST may be *.  An interface is an alist from the names of
;;; modules to lists of signatures.

(define-module (support interface)
  #:use-module ((ice-9 ftw) #:select (scandir))
  #:use-module (ice-9 match)
  #:use-module (ice-9 regex)
  #:use-module (srfi srfi-1)
  #:use-module ((support harness) #:select (source-file))
  #:use-module ((support manual) #:select (manual-definitions))
  #:use-module ((system vm program) #:select (program-arguments-alists))
  #:export (public-modules
            current-interface
            kept-interface
            unmet
            record-exports))

(define public-modules
  (cons '(morph)
        (map (lambda (file) `(morph ,(string->symbol (basename file ".scm"))))
             (scandir (source-file "scheme/morph")
                      (lambda (file) (string-suffix? ".scm" file))))))

(define kept-file (source-file "tests/kept/exports.txt"))

(define (sorted-by-name name items)
  (sort items (lambda (a b) (string<? (object->string (name a))
                                      (object->string (name b))))))

(define definitions (delay (manual-definitions)))

(define (documented-keywords name)
  "Return the keywords in the manual's entry for NAME.  Nothing else shows those
of a procedure that parses its own arguments."
  (map (lambda (found) (call-with-input-string (match:substring found) read))
       (list-matches "#:[a-z0-9?-]+"
                     (or (assq-ref (force definitions) name) ""))))

(define (procedure-signature name procedure)
  (define clauses (program-arguments-alists procedure))
  (define (counts . keys)
    (map (lambda (clause)
           (length (append-map (lambda (key) (assq-ref clause key)) keys)))
         clauses))
  (define declared
    (append-map (lambda (clause) (map car (assq-ref clause 'keyword))) clauses))
  ;; The rest argument that define-operation adds takes only keywords.
  (define variadic?
    (any (lambda (clause) (not (memq (assq-ref clause 'rest) '(#f keywords))))
         clauses))
  (cons* name
         (apply min (counts 'required))
         (if variadic? '* (apply max (counts 'required 'optional)))
         (sorted-by-name identity
                         (if (and variadic? (null? declared))
                             (documented-keywords name)
                             declared))))

(define (signature name variable)
  (define value (variable-ref variable))
  (cond ((macro? value) (list name 'syntax))
        ((parameter? value) (list name 'parameter))
        ((procedure? value) (procedure-signature name value))
        (else (list name 'variable))))

(define (current-interface)
  (map (lambda (module)
         (cons module
               (sorted-by-name car (module-map signature
                                               (resolve-interface module)))))
       public-modules))

(define (kept-interface)
  (call-with-input-file kept-file
    (lambda (port)
      (unfold eof-object? identity (lambda (_) (read port)) (read port)))))

(define (covers? offered wanted)
  "Return true if the signature OFFERED takes every call that WANTED does."
  (match (list offered wanted)
    (((_ least most . keywords) (_ wanted-least wanted-most . wanted-keywords))
     (and (<= least wanted-least)
          (or (eq? most '*) (and (number? wanted-most) (>= most wanted-most)))
          (lset<= eq? wanted-keywords keywords)))
    (_ (equal? offered wanted))))

(define (unmet wanted offered)
  "Return each (MODULE SIGNATURE) of the interface WANTED that OFFERED lacks."
  (append-map (match-lambda
                ((module . signatures)
                 (filter-map
                  (lambda (signature)
                    (let ((found (assq (car signature)
                                       (or (assoc-ref offered module) '()))))
                      (and (not (and found (covers? found signature)))
                           (list module signature))))
                  signatures)))
              wanted))

(define (record-exports)
  "Add what is new to the kept interface.  Refuse to drop anything from it."
  (let* ((interface (current-interface))
         (lost (unmet (kept-interface) interface)))
    (unless (null? lost)
      (error "These must be kept:" lost))
    (call-with-output-file kept-file
      (lambda (port)
        (display ";;; The public names, which are kept for good; see \
tests/project/compatibility.scm.\n" port)
        (for-each (match-lambda
                    ((module . signatures)
                     (format port "\n(~s\n" module)
                     (for-each (lambda (signature)
                                 (format port " ~s\n" signature))
                               signatures)
                     (display " )\n" port)))
                  interface)))))
