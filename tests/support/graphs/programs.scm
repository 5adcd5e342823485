;;; Programs: expression graphs written as Scheme, which the library and the
;;; reference both evaluate.
;;;
;;; A program is a list of steps (NAME FORM), as in let*.  A form is a call of a
;;; public procedure or of `sample', on the names of earlier steps and on data.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs programs)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (support graphs numbers)
  #:export (sample
            form-operator
            form-operands
            evaluate-in-library
            evaluate-in-reference
            steps-for
            program->text))

(define (sample seed shape dtype)
  "Return a concrete morphism of seeded data."
  (morph-from-list (sample-elements seed (apply * shape) dtype) shape dtype))

(define (form-operator form)
  (match form
    (('list-ref parts _) (form-operator parts))
    ((operator . _) operator)))

(define (form-operands form)
  "Return the names of the steps that FORM uses."
  (match form
    (('quote _) '())
    ((_ . arguments) (append-map form-operands arguments))
    ((? symbol?) (list form))
    (_ '())))

(define (evaluator . modules)
  (define (procedure-named name)
    (or (any (lambda (module)
               (and=> (module-variable (resolve-interface module) name)
                      variable-ref))
             (append modules '((guile))))
        (error "no such operation:" name)))
  (lambda (form bindings)
    (let walk ((form form))
      (match form
        (('quote datum) datum)
        ((operator . arguments)
         (apply (procedure-named operator) (map walk arguments)))
        ((? symbol?) (assq-ref bindings form))
        (_ form)))))

;; Each takes a form and the alist of the earlier steps' values.
(define evaluate-in-library
  (evaluator '(morph) '(support graphs programs)))

(define evaluate-in-reference
  (evaluator '(support graphs reference-views)
             '(support graphs reference-arithmetic)
             '(support graphs reference-kernels)))

(define (steps-for roots program)
  "Return the steps of PROGRAM that the list of names ROOTS depends on."
  (let loop ((steps (reverse program)) (needed roots) (kept '()))
    (match steps
      (() kept)
      (((and step (name form)) . earlier)
       (if (memq name needed)
           (loop earlier (append (form-operands form) needed) (cons step kept))
           (loop earlier needed kept))))))

(define (form->text form)
  (match form
    (('quote datum) (format #f "'~s" datum))
    ((_ . _) (format #f "(~a)" (string-join (map form->text form))))
    (_ (object->string form))))

(define (program->text program roots)
  "Return Scheme that realizes the ROOTS of PROGRAM."
  (format #f "(use-modules (morph) (support graphs programs))
(let* (~a)
  (realize ~a))"
          (string-join (map form->text program) "\n       ")
          (cons 'list roots)))
