;;; Checkpoints: steps that the backward pass takes again, so that their values
;;; need not be kept for it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms checkpoint)
  #:use-module (morph core trace)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives alias)
  #:use-module ((morph primitives arithmetic) #:select (inexact-array?))
  #:use-module (morph transforms custom)
  #:use-module (morph transforms jvp)
  #:use-module (morph transforms transpose)
  #:use-module (srfi srfi-1)
  #:export (checkpointed))

(define (recompute entry copies)
  (if (primitive-effects? (primitive-of (entry-node entry)))
      (entry-node entry)
      (reapply entry copies)))

(define (checkpointed function)
  "Return the values of FUNCTION's outputs, whose pullback goes through it once
more."
  (define inputs (function-inputs function))
  (define captures (filter traced? (function-captures function)))
  (define (backward arguments results cotangents)
    (define (again x) (barrier x cotangents))
    (define copies (map again arguments))
    (define (replace copies variables)
      (cond ((null? copies) '())
            ((inexact-array? (car copies))
             (cons (car variables) (replace (cdr copies) (cdr variables))))
            (else (cons (car copies) (replace (cdr copies) variables)))))
    (define replayed
      (differentiable (lambda (variables)
                        (propagate recompute function (replace copies variables)
                                   #:captures captures))
                      (filter inexact-array? copies)))
    (map (lambda (x cotangent) (and (inexact-array? x) cotangent))
         copies (replace copies ((make-pullback replayed) cotangents))))
  (for-each forgo! (lset-difference eq?
                                    (map entry-node (function-steps function))
                                    (function-outputs function)))
  (with-backward (append inputs captures)
                 (map stop-gradient (function-outputs function))
                 backward))
