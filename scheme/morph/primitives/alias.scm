;;; The primitives whose value is that of their first operand, and which differ
;;; only to transforms.  The planner knows a primitive by its name, and takes
;;; each of these for a reshape that changes nothing.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives alias)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core trace)
  #:use-module (morph core weak)
  #:use-module (morph primitives view)
  #:export (alias
            weaken
            disguise
            stop-gradient
            barrier))

(define (weakness x)
  (and (weak? x) 'weak))

(define (first-tangent operands tangents . _)
  (car tangents))

;; Params: weak, or #f.
(define-primitive (alias-primitive reshape)
  #:type first-operand-type
  #:jvp first-tangent
  #:transpose (lambda (cotangent . _) (list cotangent))
  #:batch (lambda (operands . _) (car operands)))

(define (alias x)
  "Return X's value as a new morphism, which a trace can tell from X."
  (let ((buffer (buffer-of x)))
    (if (and buffer (not (traced? x)) (not (weak? x)))
        (with-bounds x (bounds-of x))
        (apply-primitive alias-primitive (list x) (weakness x)))))

(define (weaken x)
  "Return X, of rank 0 and f64 or c64, as a weak morphism."
  (apply-primitive alias-primitive (list x) 'weak))

(define (disguise x model)
  "Return a morphism that is computed as X, but that transforms take for MODEL,
which has the same type and is never computed."
  (let ((node (call-without-traces
               (lambda () (apply-primitive alias-primitive (list x) #f)))))
    (record-node! node (list model) #f)
    node))

;; Params: weak, or #f.
(define-primitive (stop-gradient-primitive reshape)
  #:type first-operand-type
  #:jvp 'zero
  #:batch (lambda (operands . _) (stop-gradient (car operands))))

(define (stop-gradient x)
  "Return X's value, with a derivative of zero."
  (if (traced? x)
      (apply-primitive stop-gradient-primitive (list x) (weakness x))
      x))

;; Operands: the value, then those that it waits for.
(define-primitive (barrier-primitive reshape)
  #:type first-operand-type
  #:jvp first-tangent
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
