;;; Plain arithmetic in place of the operations that guard against overflow and
;;; NaN, for a kernel set that lacks those.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives plain)
  #:use-module (ice-9 match)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:export (plain-form))

(define (plain-quotient operands params)
  (match-let (((x divisor) operands)
              ((reducer . axes) params))
    (define (divided reducer x)
      (divide (make-reduce reducer x axes) (cast divisor (dtype-of x))))
    (case reducer
      ((mean) (divided 'sum x))
      ((rms) (elementwise 'sqrt (divided 'sum (multiply x x))))
      ((variance) (divided 'deviation x))
      ((std) (elementwise 'sqrt (divided 'deviation x))))))

(define (plain-form node)
  "Return a rule like a composed form for NODE, or #f if it is plain already."
  (case (primitive-name (primitive-of node))
    ((reduce) (and (memq (car (params-of node)) dividing-reducers)
                   plain-quotient))
    ((map) (case (op-name (params-of node))
             ((strong-multiply) (lambda (operands _) (apply multiply operands)))
             ((strong-divide) (lambda (operands _) (apply divide operands)))
             (else #f)))
    (else #f)))
