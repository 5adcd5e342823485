;;; Reverse mode: the transpose of forward mode.
;;;
;;; Pushing stand-ins through a trace as its tangents gives a second trace, all
;;; of whose steps are linear in them.  Its other operands are the values that
;;; the derivative needs.  Cotangents go through it backwards.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms transpose)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core placement)
  #:use-module (morph core primitive)
  #:use-module (morph core trace)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives stand-in)
  #:use-module (morph transforms jvp)
  #:use-module (morph transforms walk)
  #:use-module (srfi srfi-1)
  #:export (make-pullback))

(define (composed-cotangents node cotangent operands linear)
  (let* ((operands (map (lambda (x linear?) (if linear? (stand-in-for x) x))
                        operands linear))
         (inputs (filter-map (lambda (x linear?) (and linear? x))
                             operands linear)))
    (define-values (outputs trace) (trace-composed node operands inputs))
    (transpose-trace trace operands outputs (->list cotangent))))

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

(define sharded-like (deferred-rule (morph sharding placements) sharded-like))

(define (spread cotangent x)
  "Return X's COTANGENT, which no device computes more of than it holds of X."
  (if (and (morphism? cotangent) (sharding? (placement-of x)))
      (sharded-like cotangent x)
      cotangent))

(define (transpose-trace trace inputs outputs cotangents)
  "Return the cotangents of INPUTS, given the COTANGENTS of the linear TRACE's
OUTPUTS.  Any of the last three may be #f, for zero."
  (define table (make-hash-table))
  (define (linear? x)
    (and x (trace-has? trace x) #t))
  (define (accumulate! x cotangent)
    (when (and cotangent (linear? x))
      (let ((sum (hashq-ref table x))
            (cotangent (spread cotangent x)))
        (hashq-set! table x (cond ((not sum) cotangent)
                                  ((list? sum) (map add-tangents sum cotangent))
                                  (else (add sum cotangent)))))))
  (for-each accumulate! outputs cotangents)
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
   (trace-entries trace))
  (map (lambda (x) (hashq-ref table x)) inputs))

(define (make-pullback trace inputs outputs)
  "Return the procedure from a list of cotangents of TRACE's OUTPUTS to that of
its INPUTS.  In both, #f stands for zero."
  (let ((stand-ins (map stand-in-for inputs)))
    (define-values (tangents linear-trace)
      (call-with-trace stand-ins
                       (lambda ()
                         (push-tangents trace inputs stand-ins outputs
                                        #:to-transpose? #t))
                       #:values? #f))
    (lambda (cotangents)
      (with-redistribution
       (transpose-trace linear-trace stand-ins tangents cotangents)))))
