;;; The primitive that picks one of a node's several results.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives results)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:export (result-primitive
            results-of))

;; Params: the result's position.
(define-primitive (result-primitive result)
  #:type (lambda (operands position)
           (let ((type (list-ref (dtype-of (car operands)) position)))
             (values (car type) (cdr type))))
  #:jvp (lambda (operands tangents result position _)
          (list-ref (car tangents) position))
  #:transpose (lambda (cotangent operands linear position _)
                (list (map (lambda (other) (and (= other position) cotangent))
                           (iota (length (dtype-of (car operands)))))))
  #:batch (lambda (operands batched size position _)
            (list-ref (car operands) position)))

(define (results-of node)
  "Return the list of the results of NODE, whose primitive has several.  They
are computed together, once, whichever is realized first."
  (unless (mark-of node)
    (set-mark! node
               (map (lambda (position)
                      (apply-primitive result-primitive (list node) position))
                    (iota (length (dtype-of node))))))
  (mark-of node))
