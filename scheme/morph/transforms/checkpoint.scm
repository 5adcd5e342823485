;;; Checkpoints: steps that the backward pass takes again, so that their values
;;; need not be kept for it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms checkpoint)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core trace)
  #:use-module (morph primitives alias)
  #:use-module (morph primitives results)
  #:use-module (morph transforms custom)
  #:use-module (morph transforms jvp)
  #:use-module (morph transforms transpose)
  #:use-module (morph transforms walk)
  #:use-module (srfi srfi-1)
  #:export (checkpointed))

(define (reapply entry copies)
  "Return ENTRY's step again, on those COPIES of its operands that are not #f."
  (let* ((node (entry-node entry))
         (primitive (primitive-of node))
         (operands (map (lambda (copy x) (or copy x))
                        copies (entry-operands entry))))
    (cond ((eq? primitive result-primitive)
           (list-ref (car operands) (params-of node)))
          ((eq? primitive custom-primitive)
           (reapply-custom operands (params-of node) (entry-argument entry)))
          (else (with-origin (origin-of node)
                  (results-or-node
                   (make-node primitive (params-of node) operands
                              (entry-argument entry) (dtype-of node)
                              (shape-of node) (seed-of node))))))))

(define (traced-sources entries outputs)
  "Return the morphisms of open traces that ENTRIES and OUTPUTS start from: the
procedure's arguments, and those that it closes over."
  (let ((seen (make-hash-table)))
    (for-each (lambda (entry) (hashq-set! seen (entry-node entry) #t)) entries)
    (filter (lambda (x)
              (and (not (hashq-ref seen x))
                   (hashq-set! seen x #t)
                   (traced? x)))
            (append (append-map entry-operands entries) outputs))))

(define (checkpointed trace inputs outputs)
  "Return the values of OUTPUTS, whose pullback goes through TRACE once more
from its INPUTS."
  (define entries (needed-entries trace outputs))
  (define sources (traced-sources entries outputs))
  ;; What depends on constant arguments alone is computed again too.
  (define constants (remove traced? inputs))
  (define (backward arguments results cotangents)
    (define (again x) (barrier x cotangents))
    (define-values (copies replayed replay)
      (trace-call (lambda (copies)
                    (propagate reapply entries (append sources constants)
                               (append copies (map again constants)) outputs))
                  (map again arguments)))
    (let* ((inexact (filter (lambda (x) (dtype-inexact? (dtype-of x))) copies))
           (found (map cons inexact
                       ((make-pullback replay inexact replayed) cotangents))))
      (map (lambda (x) (assq-ref found x)) copies)))
  (with-backward sources (map stop-gradient outputs) backward))
