;;; The check primitive: a value that is an error unless a condition holds.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives check)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (make-check
            make-status-check))

(define (element x index)
  (let* ((buffer (buffer-of x))
         (strides (vector->list (buffer-strides buffer))))
    (%element-ref (buffer-storage buffer) (dtype-of x)
                  (apply + (buffer-offset buffer) (map * index strides)))))

(define (first-failure status)
  "Return the index of the first element of STATUS that is not 0."
  (let search ((index '()) (extents (vector->list (shape-of status))))
    (if (null? extents)
        (and (positive? (element status index)) index)
        (any (lambda (i) (search (append index (list i)) (cdr extents)))
             (iota (car extents))))))

(define (report origin templates status . figures)
  (let ((index (first-failure status)))
    (with-origin origin
      (raise-morph-error
       'value "~a~a"
       (if (null? index)
           ""
           (simple-format #f "in example ~a of the batch, " index))
       (apply simple-format #f (list-ref templates (1- (element status index)))
              (map (lambda (x) (element x index)) figures))))))

(define (verify complaint inputs outputs)
  (unless (element (car inputs) '())
    (if (null? (cdr inputs))
        (raise-morph-error (car complaint) "~a" (cdr complaint))
        (apply report (car complaint) (cdr complaint) (cdr inputs)))))

;; Operands: the value, which the planner passes through; the condition; and
;; perhaps a status and figures, whose axes are those of batches.
;; Argument: (kind . message), or with a status (origin . templates).
(define-primitive (check-primitive check)
  #:type first-operand-type
  #:lower (lambda (operands params) (host-call 'check verify))
  ;; A derivative is checked too, since it may be realized without the value.
  #:jvp (lambda (operands tangents result params complaint)
          (and (car tangents) (check (car tangents) (cdr operands) complaint)))
  #:transpose (lambda (cotangent operands linear params complaint)
                (cons (check cotangent (cdr operands) complaint)
                      (map not (cdr operands))))
  #:batch (lambda (operands batched size params complaint)
            (check (ensure-batched (car operands) (car batched) size)
                   (cons (cond ((not (cadr batched)) (cadr operands))
                               ((zero? size) (make-constant #t 'bool))
                               (else (make-reduce 'min (cadr operands) '(0))))
                         (if (any identity (cddr batched))
                             (ensure-all-batched (cddr operands) (cddr batched)
                                                 size)
                             (cddr operands)))
                   complaint)))

(define (check x others complaint)
  (apply-primitive check-primitive (cons x others) #f complaint))

(define (make-check x condition kind message)
  "Return X, whose realization is an error of KIND with MESSAGE unless the
rank-0 bool CONDITION is true."
  (check x (list condition) (cons kind message)))

(define (make-status-check x status templates figures)
  "Return X, whose realization is a value error unless the integer STATUS is 0.
The message is that one of TEMPLATES, counting from 1, with the list FIGURES in
its places.  Those and STATUS have rank 0."
  (check x (cons* (same status 0) status figures)
         (cons (current-origin) templates)))
