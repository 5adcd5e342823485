;;; The way back through a branch or a scope, inside a loop.  If that read the
;;; loop's state, the loop would stack all of it at each turn.  So a first part
;;; picks out what is needed, and the loop can stack that instead.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms control branches)
  #:use-module (morph graph function)
  #:use-module ((morph primitives arithmetic) #:select (zeros-like))
  #:use-module (morph primitives control)
  #:use-module (morph transforms control residuals)
  #:use-module (srfi srfi-1)
  #:export (in-two-parts))

(define (in-two-parts bodies variables inputs count choose)
  "Return the outputs, for INPUTS, of the chosen one of BODIES, which take
VARIABLES.  The first COUNT inputs are states, and the rest cotangents.  (CHOOSE
proc) returns the results of a branch or a scope with (PROC body) for each."
  (define (own-inputs body) (function-inputs (body-function body)))
  (define (outputs body) (function-outputs (body-function body)))
  (define (picked body)
    (define-values (states cotangents) (split-at (own-inputs body) count))
    (lset-difference eq?
                     (residuals body variables states '()
                                (frontier body (outputs body)
                                          (dependence-test body cotangents))
                                '())
                     states))
  (define nodes (append-map picked bodies))
  (define (pick body)
    (let ((image (body-images body (own-inputs body) inputs)))
      (map-in-order (lambda (x)
                      (if (body-entry body x) (image x) (zeros-like x)))
                    nodes)))
  (let ((parts (if (null? nodes) '() (choose pick))))
    (choose (lambda (body) (apply-body body inputs nodes parts)))))
