;;; The check primitive: a value that is an error unless a condition holds.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives check)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:export (make-check))

(define (verify complaint inputs outputs)
  (let ((buffer (buffer-of (car inputs))))
    (unless (%element-ref (buffer-storage buffer) 'bool (buffer-offset buffer))
      (raise-morph-error (car complaint) "~a" (cdr complaint)))))

;; Operands: the value, which the planner passes through, and the condition,
;; which is the step's only input.  Argument: (kind . message).
(define-primitive (check-primitive check)
  #:type first-operand-type
  #:lower (lambda (operands params) (host-call 'check verify))
  ;; A derivative is checked too, since it may be realized without the value.
  #:jvp 'linear
  #:transpose (lambda (cotangent operands linear params complaint)
                (list (check cotangent (cadr operands) complaint) #f))
  #:batch (lambda (operands batched size params complaint)
            (check (ensure-batched (car operands) (car batched) size)
                   (cond ((not (cadr batched)) (cadr operands))
                         ((zero? size) (make-constant #t 'bool))
                         (else (make-reduce 'min (cadr operands) '(0))))
                   complaint)))

(define (check x condition complaint)
  (apply-primitive check-primitive (list x condition) #f complaint))

(define (make-check x condition kind message)
  "Return X, whose realization is an error of KIND with MESSAGE unless the
rank-0 bool CONDITION is true."
  (check x condition (cons kind message)))
