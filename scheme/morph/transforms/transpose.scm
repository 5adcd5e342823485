;;; Reverse mode: the transpose of forward mode.
;;;
;;; Pushing stand-ins through a function as its tangents gives a second
;;; function, all of whose steps are linear in them.  What that captures are the
;;; values that the derivative needs.  Cotangents go through it backwards.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms transpose)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph core trace)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph results)
  #:use-module (morph graph stand-in)
  #:use-module (morph primitives arithmetic)
  #:use-module ((morph primitives place) #:select (make-place))
  #:use-module (morph transforms jvp)
  #:use-module (srfi srfi-1)
  #:export (make-pullback))

(define (composed-cotangents node cotangent operands linear)
  (let next ((linear linear)
             (found (transpose-function
                     (composed-function node operands linear stand-in-for)
                     (->list cotangent))))
    (cond ((null? linear) '())
          ((car linear) (cons (car found) (next (cdr linear) (cdr found))))
          (else (cons #f (next (cdr linear) found))))))

(define (operand-cotangents entry cotangent linear)
  (let* ((node (entry-node entry))
         (primitive (primitive-of node)))
    (cond ((primitive-transpose primitive)
           => (lambda (rule)
                (rule cotangent (entry-operands entry) linear (params-of node)
                      (entry-argument entry))))
          ((primitive-composed primitive)
           (composed-cotangents node cotangent (entry-operands entry) linear))
          (else (raise-morph-error
                 'unsupported "~a has no derivative in reverse mode"
                 (operation-name node)
                 #:hint "give it one with morph-custom-vjp")))))

(define (spread cotangent x)
  "Return COTANGENT, sharded also along the axes that X is, as far as that moves
no data.  Each device then computes only its part of it."
  (if (and (morphism? cotangent) (mesh-of x)
           (or (not (placement-of cotangent))
               (eq? (mesh-of cotangent) (mesh-of x))))
      (let ((own (axes-of cotangent)))
        (define (choose name wanted)
          (or name (and (not (memq wanted own)) wanted)))
        (make-place cotangent
                    (with-axes (placement-of x) (map choose own (axes-of x)))))
      cotangent))

(define (transpose-function function cotangents)
  "Return the cotangents of the inputs of the linear FUNCTION, given the
COTANGENTS of its outputs.  In both, #f stands for zero."
  (define inputs (function-inputs function))
  (define steps (reverse (function-steps function)))
  ;; From each linear node to the sum of its cotangents so far, or #f.
  (define table (make-hash-table))
  (define (linear? x)
    (and (hashq-get-handle table x) #t))
  (define (accumulate! x cotangent)
    (when (and cotangent (linear? x))
      (let ((sum (hashq-ref table x))
            (cotangent (spread cotangent x)))
        (hashq-set! table x (cond ((not sum) cotangent)
                                  ((list? sum) (map add-tangents sum cotangent))
                                  (else (add sum cotangent)))))))
  (for-each (lambda (x) (hashq-set! table x #f))
            (append inputs (map entry-node steps)))
  (for-each accumulate! (function-outputs function) cotangents)
  (for-each
   (lambda (entry)
     (let* ((node (entry-node entry))
            (cotangent (hashq-ref table node))
            (operands (entry-operands entry)))
       (when cotangent
         ;; A long backward pass is realized as it goes, and must not be held.
         (hashq-remove! table node)
         (for-each (lambda (x cotangent)
                     (accumulate! x (check-rule 'transpose node cotangent
                                                (dtype-of x) (shape-of x))))
                   operands
                   (operand-cotangents entry cotangent
                                       (map linear? operands))))))
   steps)
  (map (lambda (x) (hashq-ref table x)) inputs))

(define (make-pullback function)
  "Return the procedure from a list of cotangents of FUNCTION's outputs to that
of its inputs.  In both, #f stands for zero."
  (let ((linear (trace-function
                 (make-trace 'rule)
                 (map stand-in-for (function-inputs function))
                 (lambda (tangents)
                   (push-tangents function tangents #:to-transpose? #t)))))
    (lambda (cotangents)
      (with-redistribution (transpose-function linear cotangents)))))
