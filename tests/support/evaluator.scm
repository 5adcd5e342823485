;;; Evaluate the expressions that tests/python/differential/compare.py sends.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support evaluator)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 exceptions)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:export (serve))

(define library (resolve-interface '(morph)))

(define (pool-reader folder)
  "Return a procedure that gives the bytes of a file in FOLDER, read once."
  (define pools (make-hash-table))
  (lambda (name)
    (or (hash-ref pools name)
        (hash-set! pools name
                   (call-with-input-file (in-vicinity folder name)
                     get-bytevector-all #:binary #t)))))

;; Guile's own `eval' would spend longer expanding than the library computing.
(define (evaluate expression pool)
  (let walk ((expression expression))
    (match expression
      (('quote datum) datum)
      (('pool name) (pool name))
      (('list . items) (map walk items))
      (('nth-value n call)
       (list-ref (call-with-values (lambda () (walk call)) list) n))
      ((name . arguments)
       (apply (module-ref library name) (map walk arguments)))
      (constant constant))))

(define (write-words words)
  (display (string-join (map (lambda (word) (object->string word display))
                             words)))
  (newline))

(define (write-array x)
  (let ((elements (morph->srfi-4 x)))
    (write-words (cons (morph-dtype x) (vector->list (morph-shape x))))
    (put-bytevector (current-output-port) elements)))

(define (write-error error)
  (write-words
   (list (if (morph-error? error) (morph-error-kind error) 'foreign)
         (object->string (if (exception-with-message? error)
                             (exception-message error)
                             error)))))

(define (serve folder)
  "Answer each expression on standard input with a line of its dtype and extents
and then its bytes, or with a line of its error's kind and message."
  (define pool (pool-reader folder))
  (let loop ()
    (let ((expression (read)))
      (unless (eof-object? expression)
        (with-exception-handler write-error
          (lambda () (write-array (evaluate expression pool)))
          #:unwind? #t)
        (force-output)
        (loop)))))
