;;; guile-morph: n-dimensional arrays.  This module is the public interface: all
;;; that the modules below export.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

;;; Commentary:
;;;
;;; N-dimensional arrays.  Operations build lazy expressions, which are fused
;;; and computed when their elements are read.  To begin:
;;;
;;;   (define x (morph '((1. 2. 3.) (4. 5. 6.))))
;;;   (morph-mean (morph* x x) #:axis 0)
;;;   (morph->list (morph-matmul x (morph-transpose x)))
;;;
;;;   ,describe morph-sum    what a procedure takes and does
;;;   ,apropos morph-.*sort  the names that match
;;;
;;; Most of NumPy's functions are here, with morph- before their names.  Next
;;; come morph-grad, morph-vmap and morph-jit, and morph-for for fast loops.
;;;
;;;   (morph operators)  indexing with colons, and Guile's own + and < on arrays
;;;   (morph plot)       figures
;;;   (morph solve)      fits, minima, roots and differential equations
;;;   (morph optim)      optimizers for training
;;;
;;; The manual, `info guile-morph', has a tutorial and a table of NumPy's names.
;;;
;;; Code:

(define-module (morph)
  #:use-module ((morph core errors) #:select (morph-error? morph-error-kind))
  #:use-module (morph ops constructors)
  #:use-module (morph ops conversion)
  #:use-module (morph ops queries)
  #:use-module (morph ops trees)
  #:use-module (morph ops printing)
  #:use-module (morph ops progress)
  #:use-module (morph ops realization)
  #:use-module (morph ops inspection)
  #:use-module (morph ops elementwise)
  #:use-module (morph ops views)
  #:use-module (morph ops indexing)
  #:use-module (morph ops assembly)
  #:use-module (morph ops windows)
  #:use-module (morph ops reductions)
  #:use-module (morph ops normalization)
  #:use-module (morph ops scans)
  #:use-module (morph ops sorting)
  #:use-module (morph ops quantiles)
  #:use-module (morph ops contractions)
  #:use-module (morph ops einsum)
  #:use-module (morph ops attention)
  #:use-module (morph ops convolution)
  #:use-module (morph ops resize)
  #:use-module (morph ops gather)
  #:use-module (morph ops routing)
  #:use-module (morph ops statistics)
  #:use-module (morph ops sets)
  #:use-module (morph ops groups)
  #:use-module (morph ops linalg factorizations)
  #:use-module (morph ops linalg solves)
  #:use-module (morph ops linalg products)
  #:use-module (morph ops linalg norms)
  #:use-module (morph ops polynomials)
  #:use-module (morph ops fft)
  #:use-module (morph ops signals)
  #:use-module (morph ops random)
  #:use-module (morph ops layers)
  #:use-module (morph ops losses)
  #:use-module (morph ops transforms)
  #:use-module (morph ops control)
  #:use-module (morph ops files)
  #:use-module (morph ops bundles)
  #:use-module (morph ops quantized)
  #:use-module (morph ops extents)
  #:use-module (morph ops placement)
  #:use-module (morph ops sharding)
  #:use-module (morph ops inquiries)
  #:re-export (morph-error? morph-error-kind))

(eval-when (expand load eval)
  (for-each (lambda (interface)
              (let ((name (module-name interface)))
                (when (and (eq? (car name) 'morph) (eq? (cadr name) 'ops))
                  (module-re-export! (current-module)
                                     (module-map (lambda (name variable) name)
                                                 interface)))))
            (module-uses (current-module))))

;; Only a REPL runs this hook, so a script pays nothing for it.
(add-hook! before-read-hook
           (lambda () (resolve-interface '(morph core help))))
