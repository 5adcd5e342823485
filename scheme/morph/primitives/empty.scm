;;; Operations that go another way on empty arrays.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives empty)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph results)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:autoload (morph primitives control) (make-branch)
  #:export (if-zero))

(define (choose size empty general)
  (define several? #f)
  (define (listing thunk)
    (lambda ()
      (let ((result (thunk)))
        (set! several? (list? result))
        (->list result))))
  (let ((results (make-branch (cast (make-constant size 's64) 'bool)
                              (listing general) (listing empty))))
    (if several? results (car results))))

(define-syntax-rule (if-zero expression empty general)
  "Return EMPTY if the size EXPRESSION is 0, and else GENERAL.  Each is a
morphism or a list of them.  Where a loop changes the size, each turn chooses."
  (let ((size expression)
        (of-empty (lambda () empty))
        (of-general (lambda () general)))
    (cond ((and (dynamic? size) (not (known<= 1 size)))
           (choose size of-empty of-general))
          ((zero? size) (of-empty))
          (else (of-general)))))
