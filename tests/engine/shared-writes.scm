;;; A write to a shared vector changes its array and that array's views, and
;;; nothing else.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph dlpack)
             (rnrs bytevectors)
             (srfi srfi-1)
             (srfi srfi-71)
             (support counting)
             (support derivative-rows)
             (support derivative-table)
             (support harness))

(define (shared . elements)
  (let ((vector (list->f64vector elements)))
    (values vector (make-morphism vector (length elements) 'f64))))

(define (live-bytes) (assq-ref (morph-memory-stats) 'live-bytes))

;;; Vectors that come in

(test "a vector that is refilled in a loop is seen as it is at each call"
  (let ((vector x (shared 0 0)))
    (define (total f)
      (fold (lambda (i sum) (array-fill! vector i) (morph+ sum (f x)))
            0 '(1. 2. 3.)))
    (assert-elements 12.0 (total morph-sum))
    (assert-elements (6.0 6.0) (total identity))
    (assert-elements ((6.0 12.0) (6.0 12.0))
                     (total (lambda (x) (morph-outer x '(1 2)))))))

(test "views follow the vector, and results that equal their operand do not"
  (let* ((vector x (shared 1 2 3 4))
         (views (list (morph-reverse x) (morph-reshape x '(2 2))
                      (morph-index x (slice 0 2))))
         (results (list (morph-cast x 'f64) (morph+ x) (morph-pow x 1)
                        (morph-concat (list x)) (morph-roll x 0)
                        (morph-sum x #:axis '()) (morph-full 4 x)
                        (morph-set (morph-zeros 4) x '...) (morph-diff x #:n 0)
                        (morph-pad x 0) (morph-tile x 1))))
    (f64vector-set! vector 0 9)
    (assert-equal '((4. 3. 2. 9.) ((9. 2.) (3. 4.)) (9. 2.))
                  (map morph->list views))
    (for-each (lambda (y) (assert-elements (1. 2. 3. 4.) y)) results)))

(test "nor does a cotangent that a pullback only passes on"
  (let* ((vector x (shared 1 2))
         (_ pullback (morph-vjp (lambda (y) (morph+ y 1)) #f64(0 0)))
         (cotangent (car (pullback x))))
    (f64vector-set! vector 0 9)
    (assert-elements (1. 2.) cotangent)))

(test "nor do the bodies of loops and branches that close over it"
  (let* ((vector x (shared 1 2))
         (true (realize (morph> (morph 1) 0)))
         (results
          (list (morph-if true x (morph- x))
                (morph-if true (morph-reverse (morph-reverse x)) (morph- x))
                (morph-if true (morph-if true (morph* x 1) x) (morph- x))
                (morph-for 0 1 (lambda (i sum) (morph+ sum x)) (morph-zeros 2))
                (morph-for 0 1 (lambda (i _) x) (morph-zeros 2))
                (morph-for 0 2
                           (lambda (i y) (morph-set y (morph-index x i) i))
                           (morph-zeros 2))
                (morph-for 0 1
                           (lambda (i y)
                             (morph-if (morph= i 0) (morph-abs x) y))
                           (morph-zeros 2))
                (morph-for 0 0 (lambda (i y) y) x))))
    (f64vector-set! vector 0 9)
    (for-each (lambda (y) (assert-elements (1. 2.) y)) results)))

(define views
  '(morph-reshape morph-flatten morph-squeeze morph-unsqueeze morph-transpose
    morph-matrix-transpose morph-swap-axes morph-move-axis morph-reverse
    morph-broadcast-to morph-broadcast-arrays morph-diagonal morph-split
    morph-unstack morph-slice morph-index morph-windows morph-meshgrid
    morph-diag morph-place morph-stop-gradient))

(test "no operation but a view sees a later write"
  (for-each
   (lambda (row)
     (define (results arguments)
       (morph-tree-leaves
        (call-with-values (lambda () (apply (row-procedure row) arguments))
          list)))
     (let* ((arguments ((row-arguments row)))
            (vectors (map (lambda (x) (morph->srfi-4 (morph x))) arguments))
            (found (results (map (lambda (vector x)
                                   (make-morphism vector (morph-shape x)
                                                  (morph-dtype x)))
                                 vectors arguments))))
       (for-each (lambda (vector) (bytevector-fill! vector 0)) vectors)
       (assert-equal (cons (row-title row)
                           (map morph->list (results arguments)))
                     (cons (row-title row) (map morph->list found)))))
   (remove (lambda (row) (any (lambda (name) (memq name views))
                              (row-names row)))
           (append-map subject-rows subjects))))

(test "the smaller of the result and the operand is what gets stored"
  (let* ((x (make-morphism (make-f64vector 1000000 1) 1000000 'f64))
         (before (begin (gc) (live-bytes)))
         (total (morph-sum x)))
    (assert-true (< (- (live-bytes) before) 100000))
    (let ((pairs (morph+ (morph-unsqueeze x 1) x))
          (windows (morph* 2 (morph-broadcast-to x '(1000 1000000))
                           (morph-ones '(2 1 1)))))
      (assert-true (< (- (live-bytes) before) (* 4 8000000)))
      (assert-elements 2.0 (morph-index pairs 5 7))
      (assert-elements 1e6 total))))

(test "a frozen vector keeps expressions pending"
  (let* ((vector (f64vector 1 2))
         (x (morph '(1. 2.))))
    (morph->srfi-4 x #:frozen? #t)
    (morph->array x #:frozen? #t)
    (for-each (lambda (x) (assert-true (abstract-morphism? (morph-exp x))))
              (list x (make-morphism vector 2 'f64 #:frozen? #t)
                    (array->morph vector #:frozen? #t)
                    (dlpack->morph (morph->dlpack x #:frozen? #t)
                                   #:frozen? #t)))))

(test "an imported tensor is seen as it is at each call"
  (let* ((vector x (shared 1 2))
         (imported (dlpack->morph (morph->dlpack x)))
         (y (morph* imported 2)))
    (f64vector-set! vector 0 9)
    (assert-elements (9.0 2.0) imported)
    (assert-elements (2.0 4.0) y)))

(test "quantized blocks are seen as they are at each call"
  (let* ((bytes (make-bytevector 34 1))
         (x (begin (bytevector-u16-native-set! bytes 0 #x3c00)
                   (make-quantized bytes 'q8_0 '(32))))
         (total (morph-sum x))
         (table (morph-outer x '(1 1))))
    (bytevector-u8-set! bytes 2 5)
    (assert-elements 32.0 total)
    (assert-elements 64.0 (morph-sum table))
    (assert-elements 36.0 (morph-sum x))))

(test "a gradient is taken at the elements of the call"
  (let* ((vector x (shared 1 2))
         (value pullback
                (morph-vjp (lambda (a b) (morph* a b x)) x (morph '(3. 4.)))))
    (array-fill! vector 0)
    (assert-equal '((3. 8.) (1. 4.))
                  (map morph->list (pullback (morph-ones 2))))))

(test "jit reads a shared vector at each call, captured or as an argument"
  (let* ((vector x (shared 1 2))
         (f (morph-jit (lambda (s y)
                         (list (morph* s x) (morph* s (morph-sum x)) y)))))
    (f 1. x)
    (f64vector-set! vector 0 10)
    (assert-equal '((10. 2.) 12. (10. 2.)) (map morph->list (f 1. x)))))

;;; Vectors that go out

(test "a write changes no expression, whenever that was built"
  (let* ((x (morph+ '(1. 2.) 0))
         (before (morph* x 10))
         (view (morph-reverse (realize x)))
         (on-view (morph* view 10))
         (vector (morph->srfi-4 x))
         (after (morph* x 10)))
    (f64vector-set! vector 0 5)
    (assert-equal '((5. 2.) (2. 5.) (10. 20.) (20. 10.) (10. 20.) (50. 20.))
                  (map morph->list
                       (list x view before on-view after (morph* x 10))))
    (assert-elements (5. 2.) ((morph-jit identity) x))))

(test "a write through a part or an array reaches the whole"
  (let* ((x (morph '((1 2) (3 4))))
         (pending (morph-sum x)))
    (s64vector-set! (morph->srfi-4 (morph-index x 1)) 0 0)
    (array-set! (morph->array (morph-transpose x)) 7 1 0)
    (assert-elements ((1 7) (0 4)) x)
    (assert-elements 10 pending)))

(test "equal results have vectors of their own"
  (let ((a (morph-zeros 3)) (b (morph-zeros 3)))
    (realize (list a b))
    (realize-into! '(1. 2. 3.) (morph->srfi-4 a))
    (assert-elements (1. 2. 3.) a)
    (assert-elements (0. 0. 0.) b))
  (let ((a b ((morph-jit (lambda (x) (values x x))) #f64(1))))
    (f64vector-set! (morph->srfi-4 a) 0 2)
    (assert-elements (1.) b)))

(test "a write changes neither a jitted constant nor a frozen vector"
  (let* ((x (morph '(1. 2.)))
         (f (morph-jit (lambda (s) (morph* s x))))
         (frozen (begin (f 1.) (morph->srfi-4 x #:frozen? #t))))
    (array-fill! (morph->srfi-4 x) 0)
    (assert-elements (1. 2.) (f 1.))
    (assert-equal #f64(1 2) frozen)))

(test "an array that nothing else reads is handed out without a copy"
  (let* ((x (realize (morph-iota 1000000)))
         (before (begin (gc) (live-bytes))))
    (morph->srfi-4 (morph-index x (slice 5 #f)))
    (assert-true (< (- (live-bytes) before) 100000))))
