;;; The primitives whose value is that of their first operand, and which differ
;;; only to transforms.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives alias)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph weak)
  #:use-module (morph primitives view)
  #:export (alias
            disguise
            stop-gradient
            barrier))

(define (alias x)
  "Return X's value as a new morphism, which a trace can tell from X."
  (cond ((weak? x) (weaken x))
        ((exposed? x) (operand-snapshot x))
        ((and (concrete? x) (not (traced? x)))
         (with-storage x (buffer-storage (buffer-of x))))
        (else (lazy-copy x))))

(define (disguise x model)
  "Return a morphism that is computed as X, but that transforms take for MODEL,
which has the same type and is never computed."
  (let ((node (planning (lazy-copy x))))
    (record-node! node (list model) #f)
    node))

(define-primitive (stop-gradient-primitive stop-gradient)
  #:kind 'reshape
  #:type first-operand-type
  #:jvp 'zero
  #:batch (lambda (operands . _) (stop-gradient (car operands))))

(define (stop-gradient x)
  "Return X's value, with a derivative of zero."
  (if (traced? x)
      ((if (weak? x) weaken identity)
       (apply-primitive stop-gradient-primitive (list x) #f))
      x))

;; Operands: the value, then those that it waits for.
(define-primitive (barrier-primitive barrier)
  #:kind 'reshape
  #:type first-operand-type
  #:jvp (lambda (operands tangents . _) (car tangents))
  #:batch (lambda (operands batched size . _)
            (barrier (ensure-batched (car operands) (car batched) size)
                     (cdr operands))))

(define (barrier x others)
  "Return X's value as a term that the planner does not merge with X.  What is
built on it is computed after those of the list OTHERS that are where it is."
  (apply-primitive barrier-primitive
                   (cons x (filter (lambda (other)
                                     (eq? (device-of other) (device-of x)))
                                   others))
                   #f))
