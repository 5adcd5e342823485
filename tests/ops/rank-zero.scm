;;; An array of rank 0 serves wherever a number does.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (support files)
             (support harness)
             (support odd-calls))

(test-in-folder "each procedure that takes a number takes an array of rank 0"
  (define (tried? entry)
    (and (module-variable (resolve-interface '(morph)) (car entry))
         ;; An array keeps its dtype as a seed, and a list of arrays is several
         ;; keys.
         (not (memq (car entry) '(morph-fold-map morph-group-by)))))
  (assert-equal '() (append-map (lambda (entry)
                                  (calls-that-need-numbers (car entry)
                                                           (cdr entry)))
                                (filter tried? (public-procedures)))))

(test "a count or an axis is read anew at each call"
  (define m (morph '((1 2 3) (4 5 6))))
  (assert-equal '((5 7 9) (6 15) (5 7 9) (5 7 9) (6 15))
                (map (lambda (axis)
                       (morph->list (morph-sum m #:axis (morph axis))))
                     '(0 1 0 0 1)))
  (assert-equal 6 (apply morph-ref m
                         (morph-unravel-index (morph-argmax m) '(2 3))))
  (assert-equal #(6 2) (morph-shape (morph-zeros (list (morph-max m) 2)))))

(test "a number that shapes a result cannot be traced, nor a float stand for it"
  (assert-error 'value 'morph-jit ((morph-jit morph-zeros) (morph 2)) "traced")
  (assert-error 'shape 'morph-zeros (morph-zeros (morph 2.)) "integers"))
