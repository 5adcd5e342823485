;;; Forward mode: tangents, pushed through a trace by the primitives' jvp rules.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms jvp)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core placement)
  #:use-module (morph core primitive)
  #:use-module (morph core trace)
  #:use-module (morph primitives alias)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph transforms walk)
  #:use-module (srfi srfi-1)
  #:export (trace-call
            push-tangents
            only-to-transpose?))

(define (trace-call procedure primals)
  "Call PROCEDURE on a list with the values of the morphisms PRIMALS.  Return
that list, the procedure's value, and the trace from one to the other."
  (let ((inputs (map alias primals)))
    (call-with-values
        (lambda () (call-with-trace inputs (lambda () (procedure inputs))))
      (lambda (value trace) (values inputs value trace)))))

(define (has-tangent? node)
  (let ((dtype (dtype-of node)))
    (and (not (eq? (primitive-jvp (primitive-of node)) 'zero))
         (if (pair? dtype)
             (any (lambda (type) (dtype-inexact? (car type))) dtype)
             (dtype-inexact? dtype)))))

(define (apply-to-tangents node operands tangents argument)
  (results-or-node
   (make-node (primitive-of node) (params-of node)
              (map (lambda (x tangent)
                     (if (dtype-inexact? (dtype-of x)) (or-zeros tangent x) x))
                   operands tangents)
              argument (dtype-of node) (shape-of node) (seed-of node))))

(define (composed-tangent node operands tangents)
  (let ((inputs (filter-map (lambda (x tangent) (and tangent x))
                            operands tangents)))
    (define-values (outputs trace) (trace-composed node operands inputs))
    (list->results node
                   (walk trace inputs (filter identity tangents) outputs))))

(define (entry-tangent entry tangents)
  (let* ((node (entry-node entry))
         (operands (entry-operands entry))
         (primitive (primitive-of node))
         (rule (primitive-jvp primitive)))
    (check-rule
     'jvp node
     (cond ((eq? rule 'linear)
            (apply-to-tangents node operands tangents (entry-argument entry)))
           (rule (rule operands tangents (results-or-node node) (params-of node)
                       (entry-argument entry)))
           ((primitive-composed primitive)
            (composed-tangent node operands tangents))
           (else (raise-morph-error
                  'unsupported "~a has no derivative" (operation-name node)
                  #:hint "give it one with morph-custom-vjp, or leave it out \
with morph-stop-gradient")))
     (dtype-of node) (shape-of node))))

(define (walk trace inputs tangents outputs)
  (propagate entry-tangent (needed-entries trace outputs has-tangent?)
             inputs tangents outputs))

(define %only-to-transpose? (make-fluid #f))

(define (only-to-transpose?)
  "Return true in a jvp rule whose tangents will never be computed."
  (fluid-ref %only-to-transpose?))

(define* (push-tangents trace inputs tangents outputs #:key to-transpose?)
  "Return the tangents of TRACE's OUTPUTS, given the TANGENTS of its INPUTS.  In
both, #f stands for zero."
  (with-fluids ((%only-to-transpose? to-transpose?))
    (with-redistribution (walk trace inputs tangents outputs))))
