;;; Questions about morphisms have Scheme values as answers.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness))

(test "shape, dtype, rank and size are known without computing"
  (let ((x (morph-ones '(2 3) #:dtype 'f32)))
    (assert-equal '(#(2 3) #(2 3) f32 f32 2 6)
                  (map (lambda (query) (query x))
                       (list morph-shape get-morphism-shape morph-dtype
                             get-morphism-dtype morph-rank morph-size)))
    (assert-true (abstract-morphism? x))))

(test "the predicates take any object"
  (define (answers object)
    (map (lambda (is?) (is? object))
         (list array-morphism? concrete-array? abstract-morphism?)))
  (assert-equal '(#t #t #f) (answers (morph 1)))
  (assert-equal '(#t #f #t) (answers (morph-iota 2)))
  (assert-equal '(#f #f #f) (answers #f32(1))))

(test "strides count elements, and have a sign"
  (let ((x (morph '((1 2 3) (4 5 6)))))
    (assert-equal #(3 1) (morph-strides x))
    (assert-equal #(-1 -3) (morph-strides (morph-reverse (morph-transpose x))))
    (assert-equal #(1) (morph-strides (morph-iota 3)))))

(test "changing a shape or strides, given or returned, changes no morphism"
  (let* ((shape (vector 2))
         (strides (vector 1))
         (x (make-morphism #s8(1 2) shape 's8 #:strides strides)))
    (for-each (lambda (vector) (vector-fill! vector 99))
              (list shape strides (morph-shape x) (morph-strides x)))
    (assert-equal '(1 2) (morph->list x))))

(test "any and all test for zero, and hold vacuously"
  (assert-equal '(#t #f #t #f #t)
                (map morph-any? '((#f #t) (0 0) (0 +nan.0) () (0 +i))))
  (assert-equal '(#f #t #t #t) (map morph-all? '((#f #t) (1 -2) () 0.5))))

(test "equality needs one shape, but not one dtype"
  (assert-equal #t (morph-equal? '((1 2)) #2f32((1 2))))
  (assert-equal #t (morph-equal? '(0.0) '(-0.0)))
  (assert-equal #t (morph-equal? '() '()))
  (assert-equal #t (morph-equal? (morph 0.1 #:dtype 'f32) 0.1))
  (assert-false (morph-equal? '(1 2) '(1 3)))
  (assert-false (morph-equal? '(1 1) '(1)))
  (assert-false (morph-equal? '(1 2) '(1 2 3)))
  (assert-false (morph-equal? '(+nan.0) '(+nan.0))))

(test "integers compare exactly, whatever their dtypes"
  (assert-false (morph-equal? (list (1- (expt 2 63))) (list (expt 2 63))))
  (assert-false (morph-equal? #s64(-1) (list (1- (expt 2 64)))))
  (assert-false (morph-equal? (morph 44 #:dtype 'u8) 300)))

(test "closeness is relative to the second operand, and broadcasts"
  (assert-equal #t (morph-close? '(1.000009 0.999991) 1))
  (assert-false (morph-close? '(1.00002) '(1.0)))
  (assert-equal #t (morph-close? 1e-9 0))
  (assert-false (morph-close? 1e-9 0 #:atol 0))
  (assert-equal #t (morph-close? 1 2 #:rtol 1/2))
  (assert-false (morph-close? 2 1 #:rtol 1/2))
  (assert-equal #t (morph-close? #u8(1) #u8(2) #:atol 1))
  (assert-equal #t (morph-close? '(3+4i) 0 #:atol 5))
  (assert-error 'shape 'morph-close? (morph-close? '(1 2) '(1 2 3)))
  (assert-error 'value 'morph-close? (morph-close? 1 1 #:rtol -1)))

(test "an infinity is close only to itself, and NaN only on request"
  (assert-equal #t (morph-close? '(+inf.0 -inf.0) '(+inf.0 -inf.0)))
  (assert-false (morph-close? 1e308 +inf.0))
  (assert-false (morph-close? -inf.0 +inf.0))
  (assert-false (morph-close? +nan.0 +nan.0))
  (assert-equal #t (morph-close? +nan.0 +nan.0 #:equal-nan? #t)))
