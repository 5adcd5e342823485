;;; The check primitive: a value that is an error unless a condition holds.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives check)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:export (check-primitive
            make-check))

(define (verify complaint inputs outputs)
  (let ((buffer (buffer-of (car inputs))))
    (unless (%element-ref (buffer-storage buffer) 'bool (buffer-offset buffer))
      (raise-morph-error (car complaint) "~a" (cdr complaint)))))

;; Operands: the value, which the planner passes through, and the condition,
;; which is the step's only input.  Argument: (kind . message).
(define-primitive (check-primitive check)
  #:type (lambda (operands params)
           (values (dtype-of (car operands)) (shape-of (car operands))))
  #:lower (lambda (operands params) (host-call 'check verify)))

(define (make-check x condition kind message)
  "Return X, whose realization is an error of KIND with MESSAGE unless the rank-0
bool CONDITION is true."
  (apply-primitive check-primitive (list x condition) #f (cons kind message)))
