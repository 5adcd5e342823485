;;; Recipes: a call that has been made before gives what the first one would.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 threads)
             (morph)
             ((morph run growth) #:select (depth-limit))
             ((morph graph node)
              #:select (buffer-of depth-of params-of peek-storage))
             (srfi srfi-1)
             (srfi srfi-4)
             (srfi srfi-34)
             (support counting)
             (support harness))

(define (repeatedly thunk)
  "Call THUNK until its operations have recipes, and return its last value."
  (thunk) (thunk) (thunk) (thunk))

(define (storage x)
  (peek-storage (buffer-of (realize x))))

(test "a repeated call copies the nodes of an earlier one"
  (let ((x (counting 2 3)))
    (repeatedly (lambda () (morph-cumsum x #:axis 1)))
    (assert-true (eq? (params-of (morph-cumsum x #:axis 1))
                      (params-of (morph-cumsum (counting 2 3) #:axis 1))))))

(define mesh (make-mesh (make-list 2 (morph-device 'cpu)) '(2) '(x)))

(test "a sharding takes no recipes from arrays that are not on it"
  (let ((x (counting 2 4)))
    (morph-place x (sharded mesh '(x)))
    (repeatedly (lambda () (morph-cumsum x #:axis 1)))
    (assert-true (eq? (params-of (morph-cumsum x #:axis 1))
                      (params-of (morph-cumsum x #:axis 1))))))

(test "operands that a derivative may redistribute stay an error elsewhere"
  (let* ((x (morph-cast (counting 2 2) 'f64))
         (rows (morph-place x (sharded mesh '(x))))
         (columns (morph-place x (sharded mesh '(#f x))))
         (f (morph-custom-vjp morph-sum
                              (lambda _ (list (morph+ rows columns))))))
    (repeatedly
     (lambda ()
       (assert-elements ((0.0 2.0) (4.0 6.0)) ((morph-grad f) rows))))
    (assert-error 'device 'morph+ (morph+ rows columns))))

(test "a recipe reads the new operands"
  (for-each (lambda (n)
              (let ((x (morph (list n (* 2 n)))))
                (assert-equal (list (* 11 n) (* 21 n))
                              (morph->list (morph+ (morph* x 10) n)))
                (assert-equal (* 3/2 n 1.0) (morph->scalar (morph-mean x)))))
            '(1 1 1 1 2 2 2 2 1 2 3)))

(test "calls that differ in a dtype, a number or a keyword are told apart"
  (let ((x (counting 2 3)))
    (repeatedly
     (lambda ()
       (assert-elements (3 5 7) (morph-sum x #:axis 0))
       (assert-elements (3 12) (morph-sum x #:axis 1))
       (assert-elements ((3) (12)) (morph-sum x #:axis 1 #:keepdims? #t))
       (assert-equal 's64 (morph-dtype (morph* x 2)))
       (assert-equal 'f64 (morph-dtype (morph* x 2.0)))
       (assert-equal 'f32 (morph-dtype (morph* (morph-cast x 'f32) 2.0)))
       (assert-elements (+inf.0) (morph/ (morph '(1.0)) 0.0))
       (assert-elements (-inf.0) (morph/ (morph '(1.0)) -0.0))))))

(test "one operand given twice is told from two"
  (let ((x (counting 3))
        (y (morph '(5 5 5))))
    (repeatedly (lambda () (assert-elements (0 0 0) (morph- x x))))
    (repeatedly (lambda () (assert-elements (5 4 3) (morph- y x))))
    (assert-elements (0 0 0) (morph- y y))))

(test "a view follows its operand's offset and strides"
  (let ((x (counting 6 6)))
    (for-each
     (lambda (row)
       (let ((start (* 6 row)))
         (assert-equal (list (+ start 2) (+ start 4))
                       (morph->list (morph-index (morph-index x row)
                                                 (slice 2 #f 2))))
         (assert-equal (list (+ row 12) (+ row 24))
                       (morph->list (morph-index (morph-index x #t row)
                                                 (slice 2 #f 2))))
         (assert-elements () (morph-index (morph-index x row) (slice 3 3)))))
     '(5 4 3 2 1 0 5))))

(test "views of two parts of one array are not confused"
  (let ((x (counting 4 2)))
    (for-each (lambda (i j)
                (assert-equal (map (lambda (a)
                                     (list (* a 2 j) (* a (1+ (* 2 j)))))
                                   (list (* 2 i) (1+ (* 2 i))))
                              (morph->list
                               (morph-contract (morph-index x i)
                                               (morph-index x j)))))
              '(0 0 0 0 1 3 2) '(1 1 1 1 0 2 3))))

(test "a view is concrete if its operand is, and only then"
  (repeatedly
   (lambda ()
     (assert-true (concrete-array? (morph-transpose (counting 2 3))))
     (assert-false (concrete-array?
                    (morph-transpose (pending (counting 2 3))))))))

(test "a mask is counted at every call"
  (let ((x (counting 3)))
    (for-each (lambda (mask selected)
                (repeatedly
                 (lambda ()
                   (let ((mask (morph mask)))
                     (assert-equal selected (morph->list (morph-index x mask)))
                     (assert-equal (map (lambda (i)
                                          (if (memv i selected) (* 10 i) i))
                                        '(0 1 2))
                                   (morph->list
                                    (morph-set x (morph* (morph selected) 10)
                                               mask)))))))
              '((#f #f #f) (#t #f #t) (#f #t #t) (#t #t #t))
              '(() (0 2) (1 2) (0 1 2)))))

(test "lists and vectors are read at every call"
  (let ((x (counting 2))
        (numbers (s64vector 1 2))
        (axes (list 0 1)))
    (repeatedly (lambda () (morph+ x numbers)))
    (s64vector-set! numbers 0 7)
    (assert-elements (7 3) (morph+ x numbers))
    (repeatedly (lambda () (assert-elements (4 6) (morph+ x '(4 5)))))
    (repeatedly (lambda () (morph-transpose (counting 2 3) axes)))
    (set-car! axes 1)
    (set-car! (cdr axes) 0)
    (assert-shape (3 2) (morph-transpose (counting 2 3) axes))))

(test "long, deep and circular arguments are no trouble"
  (repeatedly
   (lambda ()
     (assert-equal 300 (morph-size (morph-concat
                                    (list-tabulate 100
                                                   (lambda (_) (counting 3))))))
     (assert-elements (0 40) (apply morph+ (make-list 40 (counting 2))))
     (assert-error 'shape 'morph-sum
                   (morph-sum (counting 3) #:axis (circular-list 0))))))

(test "errors name the user's call"
  (let ((x (counting 3)))
    (repeatedly
     (lambda ()
       (assert-error 'index 'morph-take (realize (morph-take x (morph '(3)))))
       (assert-error 'index 'morph-index (realize (morph-index x (morph '(3)))))
       (assert-error 'value 'morph-sum (morph-sum x #:axes 0))))))

(test "donation sees the views and the readers that a recipe makes"
  (for-each
   (lambda (use expected)
     (repeatedly
      (lambda ()
        (let* ((x (realize (pending (counting 3))))
               (before (storage x))
               (other (use x)))
          (assert-false (eq? before
                             (storage (morph-set (morph-donate x) 9 1))))
          (assert-equal expected (morph->list other))
          (assert-error 'donated 'morph-negate (morph-negate x))))))
   (list morph-reverse morph-negate)
   '((2 1 0) (0 -1 -2))))

(test "a transform hears of every call"
  (let ((x (morph '(1.0 2.0)))
        (f (lambda (x) (morph-sum (morph* x x)))))
    (repeatedly (lambda () (f x)))
    (repeatedly (lambda () (assert-elements (2.0 4.0) ((morph-grad f) x))))))

(test "a loop that never realizes stays shallow"
  (let ((x (fold (lambda (_ x) (morph+ x 1)) (counting 2) (iota 3000))))
    (assert-true (<= (depth-of x) (1+ (* 2 depth-limit))))
    (assert-elements (3000 3001) x)))

(test "threads share the recipes"
  (assert-equal
   (map (lambda (n) (* 200 n (1+ n))) (iota 4 1))
   (map join-thread
        (map (lambda (n)
               (call-with-new-thread
                (lambda ()
                  (fold (lambda (_ total)
                          (+ total (morph->scalar
                                    (morph-sum (morph* (counting (1+ n)) 2)))))
                        0 (iota 200)))))
             (iota 4 1)))))

(test "a recipe for a run-time length gives a plain slice's result at any"
  (define x (morph-cast (counting 12) 'f64))
  (define (outcome f v)
    (guard (error ((morph-error? error) (morph-error-kind error)))
      (morph->list (f v))))
  (for-each
   (lambda (f)
     (let ((n (make-extent 'n #:capacity 12)))
       (for-each (lambda (length)
                   (assert-equal (outcome f (morph-index x (slice 0 length)))
                                 (with-extents ((n length))
                                   (outcome f (morph-bound x 0 n)))))
                 '(5 5 5 7 12 2 1 1 1 0 0 0 3 6 6 1 0 9))))
   (list morph-softmax morph-max morph-mean morph-argmax morph-cumsum
         (lambda (v) (morph-index v (slice 1 4)))
         (lambda (v) (morph-index v 4))
         (lambda (v) (morph-index v -1))
         (lambda (v) (morph-concat (list v v)))
         (lambda (v) (morph-matmul v v)))))

(test "a recipe keeps the guards of the operations inside it"
  (let ((n (make-extent 'n #:capacity 4))
        (m (make-extent 'm #:capacity 4))
        (x (morph '(1. 2. 3. 4.)))
        (low (morph '(0. 0. 0. 0.))))
    (define (clipped length others)
      (with-extents ((n length) (m others))
        (morph-clip (morph-bound x 0 n) (morph-bound low 0 m) 9.)))
    (assert-elements (1. 1. 1. 1.) (repeatedly (lambda () (clipped 1 4))))
    (assert-elements (1. 2. 3. 4.) (clipped 4 1))
    (assert-error 'shape 'morph-clip (clipped 4 3))))
