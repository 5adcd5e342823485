;;; Loops and branches inside a plan.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness) (srfi srfi-1) (srfi srfi-11)
             ((morph run cache) #:select (plans-made)))

(define (lists . arrays) (map morph->list arrays))
(define-syntax-rule (all-lists expression)
  (call-with-values (lambda () expression) lists))

(test "morph-for threads its seeds, and counts from its first bound"
  (assert-equal '(45) (all-lists (morph-for 0 10 morph+ 0)))
  (assert-equal '(55 89)
                (all-lists
                 (morph-for 0 10 (lambda (i a b) (values b (morph+ a b))) 0 1)))
  (assert-equal '(-5) (all-lists (morph-for -3 2 morph+ 0)))
  (assert-equal '((1. 2.)) (all-lists (morph-for 5 2 morph+ #f64(1 2))))
  (assert-equal '(6) (all-lists (morph-for (morph 1) (morph 4) morph+ 0))))

(test "seeds are trees, and are left as they were"
  (let* ((x (morph '(1. 2. 3.)))
         (state (morph-for 0 3 (lambda (i state)
                                 `((x . ,(morph-set (assq-ref state 'x) 0 i))
                                   (n . ,(morph+ (assq-ref state 'n) 2))))
                           `((x . ,x) (n . 1)))))
    (assert-equal '((0. 0. 0.) 7 (1. 2. 3.))
                  (lists (assq-ref state 'x) (assq-ref state 'n) x))))

(test "a number takes the dtype that the body gives it, and the counter is weak"
  (let ((x (morph '(1 2 3) #:dtype 'f32)))
    (let ((sum (morph-for 0 3 (lambda (i sum) (morph+ sum (morph-index x i)))
                          0)))
      (assert-equal '(f32 6.) (list (morph-dtype sum) (morph->scalar sum))))
    (let ((y (morph-for 0 3 morph+ x)))
      (assert-equal '(f32 (4. 5. 6.))
                    (list (morph-dtype y) (morph->list y))))))

(test "equal, swapped, constant and empty states"
  (assert-equal '((8.) (8.) (2.) (1.) 7. ())
                (all-lists
                 (morph-for 0 3 (lambda (i a b c d e f)
                                  (let ((twice (morph* a 2)))
                                    (values twice twice d c 7 f)))
                            #f64(1) #f64(0) #f64(1) #f64(2) 0. #f64()))))

(test "an update in place spares a state that is also returned"
  (assert-equal '((1. 2. 3.) (1. 2. 0.) (2. 4. 0.))
                (all-lists
                 (morph-for 0 3 (lambda (i a b c)
                                  (let ((cleared (morph-put a '(2) 0)))
                                    (values a cleared (morph* cleared 2))))
                            #f64(1 2 3) #f64(0 0 0) #f64(0 0 0)))))

(test "slices may end at the counter, so a triangular solve is as in NumPy"
  (let ((l (morph '((2. 0. 0.) (1. 4. 0.) (3. 2. 1.))))
        (b (morph '(2. 9. 10.))))
    (assert-equal
     '((1. 2. 3.))
     (all-lists
      (morph-for 0 3
                 (lambda (i x)
                   (morph-set x (morph/ (morph- (morph-index b i)
                                                (morph-dot
                                                 (morph-index l i (slice 0 i))
                                                 (morph-index x (slice 0 i))))
                                        (morph-index l i i))
                              i))
                 (morph-zeros '(3)))))))

(define (row-sums starts entries)
  (morph-for 0 (1- (morph-size starts))
             (lambda (i y)
               (morph-set y (morph-sum
                             (morph-index entries
                                          (slice (morph-index starts i)
                                                 (morph-index starts
                                                              (morph+ i 1)))))
                          i))
             (morph-zeros (1- (morph-size starts)))))

(test "or at integers that are read from data, which are clamped as in NumPy"
  (assert-equal '((3. 0. 3. 9. 0. 5.))
                (all-lists (row-sums (morph '(0 2 2 3 9 -1 5))
                                     (morph '(1. 2. 3. 4. 5.))))))

(test "such slices work under morph-jit, and outside any transform"
  (let* ((head (lambda (x n) (morph-sum (morph-index x (slice 0 n)))))
         (jitted (morph-jit head)))
    (for-each (lambda (f)
                (assert-equal '(0. 1. 3. 6. 6.)
                              (map (lambda (n)
                                     (morph->scalar (f #f64(1 2 3) (morph n))))
                                   (iota 5))))
              (list head jitted))
    (assert-equal '(6. 0. 3.)
                  (morph->list ((morph-vmap head #:in-axes '(#f 0))
                                #f64(1 2 3) (morph '(3 0 2)))))))

(test "the counter serves as a shift, a negative index and a bound"
  (assert-equal '((2 3 0 1))
                (all-lists (morph-for 0 4 (lambda (i x) (morph-roll x i))
                                      (morph-iota 4))))
  (assert-equal '(321)
                (all-lists
                 (morph-for 1 4 (lambda (i n)
                                  (morph+ (morph* n 10)
                                          (morph-index #s64(1 2 3) (morph- i))))
                            0)))
  (assert-equal '(10)
                (all-lists
                 (morph-for 0 5 (lambda (i n) (morph-for 0 i morph+ n)) 0))))

(define (collatz-steps n)
  (let-values (((n steps)
                (morph-while (lambda (n steps) (morph> n 1))
                             (lambda (n steps)
                               (values (morph-if (morph= (morph-modulo n 2) 0)
                                                 (morph-floor-quotient n 2)
                                                 (morph+ (morph* n 3) 1))
                                       (morph+ steps 1)))
                             n 0)))
    steps))

(test "morph-while and morph-if count the steps of Collatz's sequences"
  (assert-equal '(0 1 7 111)
                (map (compose morph->scalar collatz-steps) '(1 2 3 27)))
  (assert-equal '(0 1 7 111)
                (morph->list ((morph-vmap collatz-steps) (morph '(1 2 3 27)))))
  (assert-equal 111 (morph->scalar ((morph-jit collatz-steps) (morph 27)))))

(test "only the chosen branch runs, also for each example"
  (define (safely i)
    (morph-if (morph< i 3) (morph-index #f64(4 5 6) i) -1))
  (assert-equal '(5. -1.) (lists (safely (morph 1)) (safely (morph 7))))
  (assert-equal '(4. -1. 6.)
                (morph->list ((morph-vmap safely) (morph '(0 9 2)))))
  (assert-equal '(13.)
                (all-lists
                 (morph-for 0 5 (lambda (i sum) (morph+ sum (safely i))) 0))))

(test "morph-fold-map stacks its outputs in the order of its inputs"
  (define (step x sum) (values (morph+ sum x) (list sum (morph* x 2))))
  (let-values (((sum outputs) (morph-fold-map step 0 #f64(1 2 3))))
    (assert-equal '(6. (0. 1. 3.) (2. 4. 6.)) (apply lists sum outputs)))
  (let-values (((sum outputs)
                (morph-fold-map step 0 #f64(1 2 3) #:reverse? #t)))
    (assert-equal '(6. (5. 3. 0.) (2. 4. 6.)) (apply lists sum outputs)))
  (let-values (((sum outputs) (morph-fold-map step 1 #f64())))
    (assert-equal '(1. () ()) (apply lists sum outputs))))

(test "each turn draws its own random numbers, which the seed decides"
  (define (draws)
    (morph-seed! 3)
    (morph->list
     (morph-for 0 5 (lambda (i x) (morph-set x (morph-uniform '()) i))
                (morph-zeros '(5)))))
  (assert-equal 5 (length (delete-duplicates (draws))))
  (assert-equal (draws) (draws)))

(test "procedures and checks in Scheme run at each turn"
  (assert-equal '((16. 81.))
                (all-lists (morph-for 0 2 (lambda (i x) (morph-map * x x))
                                      #f64(2 3))))
  (assert-error 'value 'morph-check
                (realize (morph-for 0 9 (lambda (i x)
                                          (morph-check (morph* x 2)
                                                       (morph< x 8)
                                                       "too large"))
                                    1.))
                "at turn 3, too large"))

(test "the body is traced once, and planned once for any count and numbers"
  (define calls 0)
  (define (run count rate)
    (morph->list (morph-for 0 count (lambda (i x)
                                      (set! calls (1+ calls))
                                      (morph+ x rate))
                            #f64(0))))
  (assert-equal '(500000.) (run 1000000 0.5))
  (let ((before (plans-made)))
    (assert-equal '(250000.) (run 1000000 0.25))
    (assert-equal (list 2 before) (list calls (plans-made)))))

;;; Derivatives

(define (power x n) (morph-for 0 n (lambda (i y) (morph* y x)) 1.))

(define (newton-root a)
  (morph-while (lambda (x) (morph> (morph-abs (morph- (morph* x x) a)) 1e-13))
               (lambda (x) (morph* 0.5 (morph+ x (morph/ a x))))
               a))

(define (slope f)
  (lambda (x) (let-values (((y dy) (morph-jvp f (list x) '(1.)))) dy)))

(test "derivatives of any order and mode go through loops"
  (for-each
   (lambda (wrap)
     (for-each
      (lambda (d e)
        (define (at f x) (morph->scalar ((wrap f) x)))
        (assert-close 80. (at (d (lambda (x) (power x 5))) 2.))
        (assert-close 160. (at (d (e (lambda (x) (power x 5)))) 2.))
        (assert-close 120. (at (d (e (d (lambda (x) (power x 5))))) (sqrt 2)))
        (assert-close 1/4 (at (d newton-root) 4.))
        (assert-close -1/32 (at (d (e newton-root)) 4.)))
      (list morph-grad morph-grad slope slope)
      (list morph-grad slope morph-grad slope)))
   (list identity morph-jit)))

(test "a loop keeps its value when its tangents or cotangents are batched"
  (define (fourth-power x) (morph-for 0 2 (lambda (i x) (morph* x x)) x))
  (define (forward tangent) (morph-jvp fourth-power '(2.) (list tangent)))
  (define-values (value pullback) (morph-vjp fourth-power 2.))
  (assert-equal '((16. 16.) (32. 96.))
                (all-lists ((morph-vmap forward) #f64(1 3))))
  (assert-equal '((32. 96.) 16.)
                (lists (car ((morph-vmap pullback) #f64(1 3))) value)))

(test "and through branches, and slices that are read from data"
  (define (f x) (morph-if (morph> x 0) (morph* x x) (morph-sin x)))
  (assert-close (list 6 (cos -1)) (morph->list ((morph-vmap (morph-grad f))
                                                #f64(3 -1))))
  (define (g x) (morph-dot (row-sums (morph '(0 2 2 3)) x) #f64(1 2 3)))
  (assert-equal '(1. 1. 3. 0.) (morph->list ((morph-grad g) #f64(5 6 7 8)))))

(test "morph-explain shows the body, which sets its element in place"
  (define (next i x)
    (morph-set x (morph-exp (morph-index x (morph- i 1))) i))
  (let ((text (call-with-output-string
                (lambda (port)
                  (morph-explain
                   (morph-for 1 100 next (realize (morph-zeros '(100))))
                   port)))))
    (assert-true (string-contains text "body\n     1. map f64 (), on cpu"))
    (assert-false (string-contains text "2."))))

;;; Bad input

(test "a state that changes is an error that names its leaf"
  (assert-error 'shape 'morph-for
                (morph-for 0 2 (lambda (i a b) (values a `((w . ,#f64(1 2 3)))))
                           1 `((w . ,#f64(1 2))))
                "seed 1, at (w), is (2), but the body returns (3)")
  (assert-error 'dtype 'morph-while
                (morph-while (const #t) (lambda (x) (morph/ x 2)) (morph 8))
                "seed 0 is s64, but the body returns f64")
  (assert-error 'shape 'morph-for (morph-for 0 2 (lambda (i a b) a) 1 2)
                "with `values'")
  (assert-error 'shape 'morph-fold-map (morph-fold-map morph+ 0 #f64(1))
                "two values")
  (assert-error 'shape 'morph-fold-map
                (morph-fold-map values 0 (list #f64(1) #f64(1 2)))
                "one length"))

(test "so are branches that disagree, and a test that is no bool of rank 0"
  (assert-error 'shape 'morph-if
                (morph-if #t (list 1 #f64(1)) (list 2 #f64(1 2)))
                "value 0, at (1), is (1) in one branch, and (2) in the other")
  (assert-error 'dtype 'morph-if (morph-if #t (morph 1) (morph 1.)) "s64")
  (assert-error 'shape 'morph-if (morph-if #t (list 1) 2) "one branch gives")
  (assert-error 'dtype 'morph-if (morph-if (morph 1) 1 2) "bool")
  (assert-error 'shape 'morph-while
                (morph-while morph-isfinite identity #f64(1)) "rank 0")
  (assert-error 'dtype 'morph-for (morph-for 0 2. morph+ 0) "bound"))

(test "and reading a traced value, inside the body or after it"
  (define escaped #f)
  (assert-error 'value 'morph->scalar
                (morph-for 0 2 (lambda (i x) (morph->scalar i)) 0) "counter")
  (assert-error 'value 'morph-for
                (morph-for 0 2 (lambda (i x) (morph->scalar x)) 0) "traced")
  (assert-error 'value 'morph-size
                (morph-for 0 3 (lambda (i n)
                                 (morph-size
                                  (morph-index #f64(1 2) (slice 0 i))))
                           0)
                "run time")
  (morph-for 0 2 (lambda (i x) (set! escaped i) x) 0)
  (assert-error 'value 'morph->list (morph->list escaped) "counter"))

(test "an index out of range names its call and its turn, and spares the seeds"
  (let ((x (morph '(1. 2. 3.))))
    (define (run . arguments) (realize (apply morph-for arguments)))
    (define (head i) (morph-index x (slice 0 i)))
    (define (inner i sum)
      (morph-for 0 3 (lambda (j sum) (morph+ sum (morph-index x (morph+ i j))))
                 sum))
    (assert-error 'index 'morph-set (run 0 5 (lambda (i x) (morph-set x 0 i)) x)
                  "at turn 3, the index 3 is out of range for axis 0 of (3)")
    (assert-error 'index 'morph-index (run 0 2 inner 0) "at turn 2 of turn 1")
    (assert-error 'index 'morph-index
                  (run 0 2 (lambda (i y)
                             (morph-index x (morph-index #s64(1 8) i)))
                       0)
                  "at turn 1")
    (assert-error 'shape 'morph+
                  (run 2 4 (lambda (i y) (morph+ y (head i))) #f64(0 0))
                  "at turn 3, lengths that must agree")
    (assert-error 'shape 'morph-max
                  (run 0 2 (lambda (i y) (morph-max (head i))) 0)
                  "at turn 0, an empty axis")
    (assert-equal '(1. 2. 3.) (morph->list x))))

(test "large states are mapped in place, and may still read each other"
  (define seed (realize (morph-iota 5000 #:dtype 'f64)))
  (define (turn _ a b) (values (morph+ a b) (morph* 0.5 (morph- a b))))
  (define (unrolled a b count)
    (if (zero? count)
        (list a b)
        (call-with-values (lambda () (turn #f a b))
          (lambda (a b) (unrolled a b (1- count))))))
  (assert-equal (map morph->list (unrolled seed seed 5))
                (map morph->list
                     (call-with-values
                         (lambda () (morph-for 0 5 turn seed seed))
                       list)))
  (assert-equal (iota 5000 0.) (morph->list seed)))
