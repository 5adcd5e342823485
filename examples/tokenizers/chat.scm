;;; Chat templates.  They are in Jinja, of which this is the part that simple
;;; ones use: for, if and set; strings, + and comparisons; subscripts, and trim.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (tokenizers chat)
  #:use-module (ice-9 match)
  #:use-module (ice-9 regex)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (render-chat))

(define (refuse what)
  (error "the chat template has what is not understood here:" what))

;;; Reading

(define tag-start (make-regexp "\\{([{%#])(-?)"))
(define lexeme
  (make-regexp "^[[:space:]]*(-?[%}]\\}|'([^'\\]|\\\\.)*'|\"([^\"\\]|\\\\.)*\"|\
[[:alnum:]_]+|[=!]=|.)"))

(define (word->token word)
  "Return the string, the number or the symbol that WORD stands for."
  (cond ((and (memv (string-ref word 0) '(#\' #\")) (> (string-length word) 1))
         (regexp-substitute/global
          #f "\\\\(.)" (substring word 1 (1- (string-length word)))
          'pre (lambda (found)
                 (match (match:substring found 1)
                   ("n" "\n") ("t" "\t") ("r" "\r")
                   ((and (or "'" "\"" "\\") itself) itself)
                   (_ (refuse (match:substring found)))))
          'post))
        ((string-every char-set:digit word) (string->number word))
        (else (or (assoc-ref '(("(" . <open>) (")" . <close>) ("[" . <index>)
                               ("]" . <end>) ("." . <dot>) ("|" . <pipe>))
                             word)
                  (string->symbol word)))))

(define (read-tag kind text)
  "Return the tokens of the tag that TEXT continues, and the text after it.  As
in Transformers, a newline after a statement or a comment is dropped."
  (define (after trim? text)
    (cond (trim? (string-trim text))
          ((and (not (string=? kind "{")) (string-prefix? "\n" text))
           (string-drop text 1))
          (else text)))
  (if (string=? kind "#")
      (let ((end (or (string-match "(-?)#\\}" text)
                     (refuse "an open comment"))))
        (values '(comment)
                (after (string=? "-" (match:substring end 1))
                       (match:suffix end))))
      (let loop ((text text) (tokens (if (string=? kind "{") '(print) '())))
        (let* ((found (or (regexp-exec lexeme text) (refuse "an open tag")))
               (word (match:substring found 1)))
          (if (member word '("}}" "%}" "-}}" "-%}"))
              (values (reverse tokens)
                      (after (string-prefix? "-" word) (match:suffix found)))
              (loop (match:suffix found) (cons (word->token word) tokens)))))))

(define (read-template text line-start?)
  "Return the tags of TEXT as lists of tokens, with the text between as prints."
  (define (unindented text)
    (let ((bare (string-trim-right text (char-set #\space #\tab))))
      (if (if (string-null? bare) line-start? (string-suffix? "\n" bare))
          bare
          text)))
  (match (regexp-exec tag-start text)
    (#f `((print ,text)))
    (found
     (let*-values (((kind) (match:substring found 1))
                   ((tag rest) (read-tag kind (match:suffix found))))
       (cons* (list 'print
                    ((cond ((string=? "-" (match:substring found 2))
                            string-trim-right)
                           ((string=? kind "{") identity)
                           (else unindented))
                     (match:prefix found)))
              tag
              (read-template rest (string-suffix?
                                   "\n" (string-drop-right
                                         text (string-length rest)))))))))

;;; Expressions, as procedures of an alist of variables.  A list is a vector, a
;;; dictionary an alist, and what is undefined is that symbol.

(define (true? value)
  (not (member value '(#f 0 "" #() () undefined none))))

(define (item container key)
  (match (cond ((and (vector? container) (exact-integer? key))
                (and (< key (vector-length container))
                     (cons key (vector-ref container key))))
               (else (and (list? container) (assoc key container))))
    ((_ . value) value)
    (#f 'undefined)))

(define (binary operator a b)
  (define (strict f) (lambda (scope) (f (a scope) (b scope))))
  (match operator
    ('or (lambda (scope) (let ((x (a scope))) (if (true? x) x (b scope)))))
    ('and (lambda (scope) (let ((x (a scope))) (if (true? x) (b scope) x))))
    ('== (strict equal?))
    ('!= (strict (negate equal?)))
    ('% (strict modulo))
    ('<index> (strict item))
    ('+ (strict (lambda (x y) ((if (string? x) string-append +) x y))))))

(define (parse-closed tokens closer)
  (let-values (((value rest) (parse tokens)))
    (match rest
      (((? (lambda (token) (eq? token closer))) . rest) (values value rest))
      (_ (refuse tokens)))))

(define (parse-operand tokens)
  (let-values
      (((value rest)
        (match tokens
          (((or (? string? x) (? number? x)) . rest) (values (const x) rest))
          (('<open> . rest) (parse-closed rest '<close>))
          (('raise_exception '<open> . rest)
           (let-values (((text rest) (parse-closed rest '<close>)))
             (values (lambda (scope)
                       (error "the chat template says:" (text scope)))
                     rest)))
          ((name . rest)
           (values (lambda (scope) (item scope (symbol->string name))) rest))
          (() (refuse "an unfinished expression")))))
    (let loop ((value value) (rest rest))
      (match rest
        (('<index> . rest)
         (let-values (((key rest) (parse-closed rest '<end>)))
           (loop (binary '<index> value key) rest)))
        ((or ('<pipe> 'trim . rest) ('<dot> 'strip '<open> '<close> . rest))
         (loop (compose string-trim-both value) rest))
        (('<dot> (? symbol? name) . rest)
         (loop (binary '<index> value (const (symbol->string name))) rest))
        (('is 'defined . rest)
         (loop (binary '!= value (const 'undefined)) rest))
        (('is 'not 'defined . rest)
         (loop (binary '== value (const 'undefined)) rest))
        (_ (values value rest))))))

(define* (parse tokens #:optional (levels '((or) (and) not (== !=) (+) (%))))
  "Return the expression that TOKENS start with, and the rest of them.  LEVELS
are the operators, from the loosest."
  (match (cons levels tokens)
    ((() . _) (parse-operand tokens))
    ((('not . _) 'not . rest)
     (let-values (((value rest) (parse rest levels)))
       (values (compose not true? value) rest)))
    ((('not . tighter) . _) (parse tokens tighter))
    (((operators . tighter) . _)
     (call-with-values (lambda () (parse tokens tighter))
       (letrec ((loop (lambda (a rest)
                        (if (and (pair? rest) (memq (car rest) operators))
                            (let-values (((b after) (parse (cdr rest) tighter)))
                              (loop (binary (car rest) a b) after))
                            (values a rest)))))
         loop)))))

(define (expression tokens)
  (let-values (((value rest) (parse tokens)))
    (if (null? rest) value (refuse tokens))))

;;; Statements, as procedures that print, and return the variables after them.

(define (for-statement name items body)
  (lambda (scope)
    (let ((items (vector->list (items scope))))
      (for-each (lambda (x i)
                  (body `((,name . ,x)
                          ("loop" ("index0" . ,i) ("index" . ,(1+ i))
                           ("first" . ,(zero? i))
                           ("last" . ,(= (1+ i) (length items))))
                          ,@scope)))
                items (iota (length items)))
      scope)))

(define (parse-if test tags)
  (let*-values (((test) (expression test))
                ((yes tags) (parse-block tags))
                ((no tags) (match tags
                             ((('elif . test) . tags) (parse-if test tags))
                             ((('else) . tags) (parse-body tags 'endif))
                             (_ (parse-body tags 'endif)))))
    (values (lambda (scope) ((if (true? (test scope)) yes no) scope)) tags)))

(define (parse-statement tag tags)
  (match tag
    (('comment) (values identity tags))
    (('print . (= expression value))
     (values (lambda (scope)
               (match (value scope)
                 ('undefined scope)
                 (value (display value) scope)))
             tags))
    (('set (? symbol? name) '= . (= expression value))
     (values (lambda (scope) (acons (symbol->string name) (value scope) scope))
             tags))
    (('if . test) (parse-if test tags))
    (('for (? symbol? name) 'in . (= expression items))
     (let-values (((body tags) (parse-body tags 'endfor)))
       (values (for-statement (symbol->string name) items body) tags)))
    (_ (refuse tag))))

(define (parse-block tags)
  "Return the statements that TAGS start with, as one, and the rest of TAGS."
  (match tags
    ((((or 'elif 'else 'endif 'endfor 'end) . _) . _) (values identity tags))
    ((tag . tags)
     (let*-values (((head tags) (parse-statement tag tags))
                   ((tail tags) (parse-block tags)))
       (values (compose tail head) tags)))))

(define (parse-body tags closer)
  (let-values (((block tags) (parse-block tags)))
    (if (equal? (car tags) (list closer))
        (values block (cdr tags))
        (refuse (format #f "~a in place of ~a" (caar tags) closer)))))

(define (render-chat template messages variables)
  "Return the text with which TEMPLATE asks for the reply to MESSAGES, which are
pairs of a role and its text.  VARIABLES is an alist, as of \"eos_token\"."
  (define text
    (if (string-suffix? "\n" template) (string-drop-right template 1) template))
  (define-values (run rest)
    (parse-body (append (read-template text #t) '((end))) 'end))
  (with-output-to-string
    (lambda ()
      (run `(("messages"
              . ,(list->vector
                  (map (match-lambda
                         ((role . text)
                          `(("role" . ,role) ("content" . ,text))))
                       messages)))
             ("add_generation_prompt" . #t)
             ("true" . #t) ("false" . #f) ("none" . none)
             ,@variables)))))
