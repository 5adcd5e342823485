;;; The reader of StableHLO's test cases, whose format the data folder's
;;; SOURCES.md describes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support stablehlo)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (support harness)
  #:export (test-stablehlo))

(define (read-cases file)
  (call-with-input-file (shared-data (string-append "stablehlo/" file ".sexp"))
    (lambda (port)
      (unfold eof-object? identity (lambda (_) (read port)) (read port)))))

(define (element->scheme dtype)
  (case dtype
    ((bool) (lambda (value) (and value (not (eqv? value 0)))))
    ((f16 bf16 f32 f64 c32 c64) exact->inexact)
    (else identity)))

(define array->morphism
  (match-lambda
    (('array dtype shape elements)
     (morph-from-list (map (element->scheme dtype) elements) shape dtype))))

(define (check-result name expected actual tolerance)
  ;; Both sides begin with the case's name, so that a failure shows it.
  (match expected
    (('array dtype shape elements)
     (let ((elements (map (element->scheme dtype) elements)))
       (assert-close (list name dtype shape elements)
                     (list name (morph-dtype actual)
                           (vector->list (morph-shape actual))
                           (morph->list (morph-flatten actual)))
                     #:rtol 0
                     #:atol (if tolerance
                                (* tolerance
                                   (fold max 1 (filter finite?
                                                       (map magnitude
                                                            elements))))
                                0))))))

(define (test-stablehlo file procedure)
  "Test every case of @var{file}, such as \"pad\", or skip without the data.
@code{(@var{procedure} inputs param)} gets the list of a case's input morphisms
and a procedure from a parameter's name to its value, or @code{#f} if it has
none; @code{result-dtype} is the dtype of the first result.  It returns the
resulting morphism, or a list of them."
  (test (format #f "StableHLO's cases of ~a give their published results" file)
    (for-each
     (match-lambda
       (('case name . clauses)
        (define (value-in alist key)
          (and=> (assq-ref alist key) car))
        (let* ((expected (assq-ref clauses 'expect))
               (params (cons (list 'result-dtype (second (first expected)))
                             (or (assq-ref clauses 'params) '())))
               (result (procedure
                        (map array->morphism (assq-ref clauses 'inputs))
                        (lambda (key) (value-in params key))))
               (results (if (list? result) result (list result))))
          (assert-equal (list name (length expected))
                        (list name (length results)))
          (for-each (lambda (expected actual)
                      (check-result name expected actual
                                    (value-in clauses 'tolerance)))
                    expected results))))
     (read-cases file))))
