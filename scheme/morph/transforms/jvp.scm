;;; Forward mode: tangents, pushed through a function by the primitives' jvp
;;; rules.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms jvp)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph core trace)
  #:use-module (morph graph build)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph results)
  #:use-module (morph primitives alias)
  #:use-module (morph primitives arithmetic)
  #:use-module (srfi srfi-1)
  ;; These add rules to primitives.
  #:use-module ((morph primitives assemble) #:select ())
  #:use-module ((morph primitives derivatives elementwise) #:select ())
  #:use-module ((morph primitives derivatives gather) #:select ())
  #:use-module ((morph primitives derivatives reductions) #:select ())
  #:export (differentiable
            push-tangents
            push-through-step
            only-to-transpose?))

(define (differentiable procedure primals)
  "Like trace-function, for the derivative of PROCEDURE at the list PRIMALS."
  (trace-function (make-trace 'derivative) (map alias primals) procedure))

(define (apply-to-tangents node operands tangents argument)
  (results-or-node
   (node-like node
              (map (lambda (x tangent)
                     (if (dtype-inexact? (dtype-of x)) (or-zeros tangent x) x))
                   operands tangents)
              argument)))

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
            (list->results node
                           (walk (composed-function node operands tangents
                                                    alias)
                                 (filter identity tangents))))
           (else (raise-morph-error
                  'unsupported "~a has no derivative" (operation-name node)
                  #:hint "give it one with morph-custom-vjp, or leave it out \
with morph-stop-gradient")))
     (dtype-of node) (shape-of node))))

(define (walk function tangents)
  (propagate entry-tangent function tangents #:follow? has-tangent?))

(define %only-to-transpose? (make-fluid #f))

(define (only-to-transpose?)
  "Return true in a jvp rule whose tangents will never be computed."
  (fluid-ref %only-to-transpose?))

(define (push-through-step entry tangents)
  "Return the tangent of ENTRY's node, to be transposed, given its operands'."
  (with-fluids ((%only-to-transpose? #t))
    (entry-tangent entry tangents)))

(define* (push-tangents function tangents #:key to-transpose?)
  "Return the tangents of FUNCTION's outputs, given the TANGENTS of its inputs.
In both, #f stands for zero."
  (with-fluids ((%only-to-transpose? to-transpose?))
    (with-redistribution (walk function tangents))))
