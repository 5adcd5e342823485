;;; A wrong keyword argument is an error that names the call.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness))

(test "a misspelled keyword is an error that lists the right ones"
  (assert-error 'value 'morph-sum (morph-sum '(1 2) #:axes 0) "#:keepdims?")
  (assert-error 'value 'morph-eye (morph-eye 2 #:type 'f32) "#:type")
  (assert-error 'value 'morph-meshgrid (morph-meshgrid '(1) #:index 'ij)
                "#:indexing")
  (assert-error 'value 'morph-sort (morph-sort '(1) #:axis 0 #:reverse? #t)))

(test "an argument too many is an error"
  (assert-error 'value 'morph-sum (morph-sum '(1 2) 0) "expected a keyword")
  (assert-error 'value 'morph-concat (morph-concat '((1)) 0 1)))
