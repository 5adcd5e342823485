;;; Records, written as in SRFI-9, whose accessors are plain procedures.
;;; SRFI-9's are macros, and the syntax that they keep is marked by every
;;; garbage collection: it came to a third of each one's time.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core records)
  #:export (define-record-type
            set-record-type-printer!
            refuse-record))

(define (refuse-record accessor object)
  (scm-error 'wrong-type-arg accessor "Wrong type argument: ~S"
             (list object) (list object)))

(define-syntax define-record-type
  (lambda (form)
    (syntax-case form ()
      ((_ type (make argument ...) is? (field get setter ...) ...)
       (let ((indices (iota (length #'(field ...))))
             (given (syntax->datum #'(argument ...))))
         (with-syntax (((index ...) indices)
                       ((initial ...)
                        (map (lambda (field)
                               (and (memq (syntax->datum field) given) field))
                             #'(field ...)))
                       ((((set set-index) ...) ...)
                        (map (lambda (setters index)
                               (map (lambda (set) (list set index)) setters))
                             #'((setter ...) ...) indices)))
           #'(begin
               ;; No tree goes into an opaque record.
               (define type (make-record-type 'type '(field ...) #:opaque? #t))
               (define (make argument ...)
                 (make-struct/simple type initial ...))
               (define (is? object)
                 (and (struct? object) (eq? (struct-vtable object) type)))
               (define (get record)
                 (if (eq? (struct-vtable record) type)
                     (struct-ref record index)
                     (refuse-record 'get record)))
               ...
               (define (set record value)
                 (if (eq? (struct-vtable record) type)
                     (struct-set! record set-index value)
                     (refuse-record 'set record)))
               ... ...)))))))

(define (set-record-type-printer! type printer)
  "Have PRINTER, of a record and a port, print the records of TYPE."
  (struct-set! type vtable-index-printer printer))
