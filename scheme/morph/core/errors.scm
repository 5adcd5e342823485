;;; Errors, and the name of the user's call that they carry.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core errors)
  #:use-module (ice-9 exceptions)
  #:export (morph-error?
            morph-error-kind
            raise-morph-error
            set-error-observer!
            current-origin
            with-origin
            check-keywords
            check-procedure
            define-operation
            brief))

(define-exception-type &morph-error &error
  make-morph-error %morph-error?
  (kind %morph-error-kind))

(define (morph-error? object)
  "Return true if @var{object} is an exception raised by this library."
  (and (exception? object) (%morph-error? object)))

;; The symbol of the outermost public operation in progress, or #f.
(define %origin (make-thread-local-fluid #f))

(define (current-origin)
  (fluid-ref %origin))

(define-syntax-rule (with-origin origin body ...)
  "Evaluate BODY as part of the public operation ORIGIN.  Call a user's own
procedure with the origin #f, so that the operations in it name themselves."
  (with-fluids ((%origin origin)) body ...))

(define (check-keywords arguments keywords)
  "Raise an error unless ARGUMENTS alternate between KEYWORDS and values."
  (unless (null? arguments)
    (unless (and (memq (car arguments) keywords) (pair? (cdr arguments)))
      (raise-morph-error
       'value (cond ((memq (car arguments) keywords) "~a has no value")
                    ((keyword? (car arguments)) "there is no keyword ~a")
                    (else "expected a keyword, got ~a"))
       (brief (car arguments))
       #:hint (string-join (cons "it takes" (map object->string keywords)))))
    (check-keywords (cddr arguments) keywords)))

(define (check-procedure object)
  (unless (procedure? object)
    (raise-morph-error 'value "expected a procedure, got ~a" (brief object))))

(define-syntax define-operation
  (lambda (form)
    "Like define*, for a public procedure.  Errors in it, and in the morphisms
that it builds, name it unless another operation called it."
    (define (keywords-of formals)
      (let ((keys (and (list? formals)
                       (not (memq #:rest formals))
                       (not (memq #:allow-other-keys formals))
                       (memq #:key formals))))
        (and keys
             (map (lambda (key)
                    (symbol->keyword (if (pair? key) (car key) key)))
                  (cdr keys)))))
    (syntax-case form ()
      ;; Guile's own error for a wrong keyword does not name the procedure.
      ((_ (name formal ...) docstring body ...)
       (keywords-of (syntax->datum #'(formal ...)))
       #`(define* (name formal ... #:allow-other-keys . keywords)
           docstring
           (with-origin (or (current-origin) 'name)
             (check-keywords
              keywords '#,(keywords-of (syntax->datum #'(formal ...))))
             (let () body ...))))
      ((_ (name . formals) docstring body ...)
       #'(define* (name . formals)
           docstring
           (with-origin (or (current-origin) 'name) (let () body ...)))))))

(define (brief object)
  "Return a short text for OBJECT, which may be huge or circular."
  (call-with-output-string
    (lambda (port)
      ((module-ref (resolve-interface '(ice-9 pretty-print)) 'truncated-print)
       object #:port port #:width 60))))

(define make-throw-arguments
  (record-constructor (@@ (guile) &exception-with-kind-and-args)))

(define error-observer (make-variable identity))

(define (set-error-observer! procedure)
  "Have PROCEDURE called with the kind of each error, before it is raised."
  (variable-set! error-observer procedure))

(define (raise-morph-error kind template . arguments)
  "Raise an error of KIND, whose message is TEMPLATE formatted with ARGUMENTS by
simple-format.  They may end with #:hint and a string that gives the remedy."
  (let* ((hint (memq #:hint arguments))
         (arguments (if hint
                        (list-head arguments
                                   (- (length arguments) (length hint)))
                        arguments))
         (origin (or (current-origin) 'morph))
         (message (string-append
                   (apply simple-format #f template arguments)
                   (if (and hint (cadr hint))
                       (string-append "\nhint: " (cadr hint))
                       ""))))
    ((variable-ref error-observer) kind)
    ;; Handlers and the nested REPL run inside this call.
    (with-origin #f
      (raise-exception
       (make-exception (make-morph-error kind)
                       (make-exception-with-origin origin)
                       (make-exception-with-message message)
                       (make-exception-with-irritants '())
                       (make-throw-arguments
                        'morph-error
                        (list origin "~a" (list message) (list kind))))))))

(define-operation (morph-error-kind error)
  "Return the kind of @var{error}: one of the symbols @code{shape},
@code{dtype}, @code{index}, @code{value}, @code{memory}, @code{format},
@code{io}, @code{device}, @code{unsupported} and @code{donated}."
  (unless (morph-error? error)
    (raise-morph-error 'value "expected a morph-error, got ~a" (brief error)))
  (%morph-error-kind error))

(set-exception-printer!
 'morph-error
 (lambda (port key arguments print-default)
   (if (and (= (length arguments) 4) (pair? (caddr arguments)))
       (simple-format port "~a: ~a" (car arguments) (caaddr arguments))
       (print-default))))
