;;; morph-vmap's axes, trees and errors.  Each operation's batching is checked
;;; in derivatives.scm.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness))

(define (->lists tree) (morph-tree-map morph->list tree))
(define m (morph '((1 2 3) (4 5 6))))

(test "any axis is mapped, and the results go along any axis"
  (assert-equal '(5 7 9) (->lists ((morph-vmap morph-sum #:in-axes -1) m)))
  (assert-equal '((3 6) (2 5) (1 4))
                (->lists ((morph-vmap morph-reverse #:out-axes 1) m))))

(test "an unmapped argument is passed as it is"
  (assert-equal '((2 4 6) (8 10 12))
                (->lists ((morph-vmap (lambda (x n) (morph* x (+ n 1)))
                                      #:in-axes '(0 #f))
                          m 1))))

(test "axes may be trees"
  (assert-equal
   '((1 4) . #(((10) (20)) 7))
   (->lists ((morph-vmap (lambda (tree)
                           (cons (morph-min (assq-ref tree 'a))
                                 (vector (assq-ref tree 'b) (morph 7))))
                         #:in-axes '(((a . 0) (b . 1)))
                         #:out-axes '(0 . #(0 #f)))
             `((a . ,m) (b . ,(morph-reshape #s32(10 20) '(1 2))))))))

(test "a result that does not vary is repeated, and several values stay so"
  (assert-equal '((1.5 1.5) (6 15) label)
                (call-with-values
                    (lambda ()
                      ((morph-vmap (lambda (x)
                                     (values 1.5 (morph-sum x) 'label)))
                       m))
                  (compose ->lists list))))

(test "nested maps keep their axes apart"
  (assert-equal '((10 20 30) (20 40 60))
                (->lists ((morph-vmap
                           (lambda (a)
                             ((morph-vmap (lambda (b) (morph* a b)))
                              #s32(10 20 30))))
                          #s32(1 2)))))

(test "a batch may be empty"
  (assert-equal #(0 3)
                (morph-shape (realize ((morph-vmap (morph-grad morph-logsumexp))
                                       (morph-zeros '(0 3)))))))

(test "the procedure is called once, and a batch is one kernel"
  (let* ((calls 0)
         (result ((morph-vmap (lambda (x)
                                (set! calls (1+ calls))
                                (morph-sum (morph-exp x))))
                  (realize (morph-ones '(100 10))))))
    (assert-equal '(1 1)
                  (list calls (assq-ref (morph-plan-stats result) 'kernels)))))

(test "a check fails if it does for any example"
  (assert-error 'value 'morph-vmap
                (realize ((morph-vmap
                           (lambda (x) (morph-check x (morph< x 6) "too high")))
                          m))
                "too high"))

(test "mapped axes must exist, and have one length"
  (assert-error 'shape 'morph-vmap ((morph-vmap morph+) m #s32(1 2 3)) "(2 3)")
  (assert-error 'shape 'morph-vmap ((morph-vmap morph+ #:in-axes 2) m) "axis 2")
  (assert-error 'shape 'morph-vmap ((morph-vmap morph+ #:out-axes 2) m)
                "axis 2")
  (assert-error 'shape 'morph-vmap ((morph-vmap morph+) m 1.0) "no axis")
  (assert-error 'value 'morph-vmap ((morph-vmap morph+) '(1 2)) "no argument"))

(test "the axes must match the arguments and the value"
  (assert-error 'shape 'morph-vmap ((morph-vmap morph+ #:in-axes '(0)) m m)
                "#:in-axes")
  (assert-error 'value 'morph-vmap (morph-vmap morph+ #:in-axes 'rows) "rows")
  (assert-error 'value 'morph-vmap ((morph-vmap morph+ #:out-axes #f) m)
                "varies"))

(test "an example has no value to read, inside the procedure or after it"
  (define kept #f)
  (assert-error 'value 'morph-vmap ((morph-vmap morph->list) m) "morph-where")
  ((morph-vmap (lambda (x)
                 (set! kept x)
                 (assert-equal "#<morph s64 (3) abstract>"
                               (object->string x display))
                 x))
   m)
  (assert-error 'value 'morph-vmap (morph->list kept) "escaped"))
