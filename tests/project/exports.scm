;;; Every public name is documented, and can be imported without a clash.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support interface)
             (support manual)
             (srfi srfi-1))

(define names-in-manual (map car (manual-definitions)))

(define (standard-variable name)
  (any (lambda (module) (module-variable (resolve-interface module) name))
       '((guile) (srfi srfi-1) (srfi srfi-4) (srfi srfi-4 gnu))))

(define (exports-unless holds? module)
  "Return the names of MODULE's own exports of which (HOLDS? NAME VALUE) fails."
  (filter identity
          (module-map (lambda (name variable)
                        (and (not (eq? variable (standard-variable name)))
                             (not (holds? name (variable-ref variable)))
                             name))
                      (resolve-interface module))))

(define (has-docstring? name value)
  (cond ((macro? value) (has-docstring? name (macro-transformer value)))
        ((procedure? value)
         (or (procedure-documentation value)
             (object-property value 'documentation)))
        ;; A plain value has nowhere to keep one.
        (else #t)))

(for-each
 (lambda (module)
   (test (format #f "every export of ~a has a docstring" module)
     (assert-equal '() (exports-unless has-docstring? module)))
   (test (format #f "every export of ~a is in the manual" module)
     (assert-equal '() (exports-unless (lambda (name _)
                                         (memq name names-in-manual))
                                       module)))
   (test (format #f "~a shadows nothing of Guile, SRFI-1 or SRFI-4" module)
     (assert-equal '() (exports-unless (lambda (name _)
                                         (not (standard-variable name)))
                                       module))))
 public-modules)
