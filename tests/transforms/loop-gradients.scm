;;; What loops do out of turn agrees with the unrolled programs: sums that grow
;;; in place, and products for all the turns at once.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (morph core minimum-cut) (support harness) (support nests)
             (ice-9 match) (ice-9 regex) (srfi srfi-1) (srfi srfi-11))

(define* (waves shapes #:optional (dtype 'f64))
  (define (wave shape k)
    (let ((steps (morph+ (morph-reshape (morph-iota (apply * shape)) shape)
                         1.)))
      (morph* 0.3 (if (eq? dtype 'c64)
                      (morph-exp (morph* steps steps (make-rectangular 0 k)))
                      (morph-sin (morph* steps steps k))))))
  (realize (map (lambda (shape k) (morph-cast (wave shape k) dtype))
                shapes (iota (length shapes) 1.3))))

(define* (assert-as-unrolled f arguments #:optional (tolerance 1e-10))
  (define (outcome) (map morph->list (realize (f arguments))))
  (assert-close (parameterize ((step-by-step? #t)) (outcome)) (outcome)
                #:rtol tolerance #:atol tolerance))

(define-syntax-rule (test-unrolled name ((x extent ...) ...) body ...)
  (test (string-append name ", as when unrolled")
    (for-each (lambda (transform)
                (assert-as-unrolled
                 (transform (match-lambda ((x ...) (list (let () body ...)))))
                 (waves '((extent ...) ...))))
              (list cotangents (compose replays cotangents)
                    (compose batches cotangents) (compose tangents cotangents)
                    (compose cotangents cotangents)))))

(define (mix . terms) (morph-sin (apply morph+ terms)))

(test-unrolled "what only a loop's test reads adds nothing to a gradient"
    ((x 3) (limit))
  (repeat-while (lambda (i x) (morph< (morph-sum x) (morph+ limit 9)))
                (lambda (i x) (morph+ x (morph-exp (morph-sin x))))
                x))

(test-unrolled "a loop of no turns does not fail in what needs no state"
    ((a 3 3) (x 3))
  (for 0 3
       (lambda (i x)
         ;; Both parts fail where I is 0.
         (define (turn j x)
           (mix x (morph-floor-quotient 12 i)
                (morph-solve (morph* i (morph+ a (morph-eye 3))) #f64(1 2 3))))
         (repeat-while (lambda (j x) (morph< j i)) turn (for 0 i turn x)))
       x))

(test "nor does morph-fold-map, or a body with random draws"
  (define (total term)
    (morph->scalar (morph-for 0 4 (lambda (i sum) (morph+ sum (term i))) 0)))
  (define (share i)
    (morph+ (morph-floor-quotient 12 i) (morph-randint '() 1 2)))
  (assert-equal 42 (total (lambda (i)
                            (morph-for 0 i (lambda (j n) (morph+ n (share i)))
                                       0))))
  (assert-equal 42 (total (lambda (i)
                            (morph-fold-map
                             (lambda (x n) (values (morph+ n (share i)) x))
                             0 (morph-index (morph-iota 3) (slice 0 i)))))))

;;; Sums that grow in place

(test-unrolled "nested loops add to a gradient between its other parts"
    ((a 4 4) (s))
  (mix (morph-index a 0 1)
       (for 0 4
            (lambda (i s)
              (morph* (morph-index a i i)
                      (for 0 i (lambda (j s) (mix s (morph-index a i j)))
                           (mix s (morph-index a i 0)))
                      (for 1 3 (lambda (j s) (mix s (morph-index a j i))) s)))
            (mix s (morph-index a 2 3)))
       (morph-index a 3 2) (morph-sum (morph* a a))))

(test-unrolled "so does a product of slices that grow to the whole array"
    ((a 3 3) (b 3 3))
  (for 0 4
       (lambda (k s)
         (mix s (morph-matmul (morph-index a #t (slice 0 k))
                              (morph-index b (slice 0 k)))))
       a))

(test-unrolled "so do branches, whether or not the chosen one reads the array"
    ((a 5) (s))
  (for 0 5
       (lambda (i s)
         (define (below? limit) (morph< (morph i) limit))
         (mix (morph-index a i)
              (choose (below? 3)
                      (lambda ()
                        (choose (below? 1)
                                (lambda () (morph* s (morph-sum a)))
                                (lambda () (morph* s (morph-index a 4)))))
                      (lambda () s))
              (morph-index a (morph- 4 i))))
       s))

(test-unrolled "and gathers, and a morph-while, for an array under two names"
    ((a 5) (s))
  (let ((b (morph-reverse a)))
    (for 0 3
         (lambda (i s)
           (mix (morph-sum (morph-take a (morph* i #s64(1 2 1))))
                (repeat-while (lambda (j s) (morph< (morph j) i))
                              (lambda (j s)
                                (mix s (morph* (morph-index a j)
                                               (morph-index b i))))
                              s)
                (morph-index a i)))
         s)))

;;; Products

(define (states step seed xs reverse?)
  (let-values (((last all)
                (fold-map (match-lambda*
                            (((i x) h) (let ((h (step x h))) (values h h))))
                          seed xs reverse?)))
    all))

(test-unrolled "weights on either side of a state have their gradients"
    ((xs 4 2 6) (h 2 6) (w 6 6) (v 6 6))
  (states (lambda (x h)
            (mix x (morph-matmul h w) (morph-matmul (morph-cos h) w)
                 (morph-transpose (morph-matmul v (morph-transpose h)))
                 (morph-index w 0)))
          h xs #t))

(test-unrolled "and those of vectors, and of batches of matrices"
    ((xs 3 1 4) (h 2 1 4) (w 2 4 4) (v 4 4))
  (states (lambda (x h)
            (mix x (morph-matmul h w) (morph-matvec v (morph-index h 0 0))))
          h xs #f))

(test-unrolled "and where the count of turns is 0, or is known only at run time"
    ((h 4) (w 4 4))
  (define (layer i h) (mix (morph-matvec w h)))
  (for 0 3
       (lambda (i h)
         (repeat-while (lambda (j h) (morph< (morph j) i)) layer
                       (for 1 i layer (for 2 2 layer h))))
       h))

(define (input-products xs h w v)
  (for 1 4
       (lambda (i h)
         (let ((x (morph-index xs i)))
           (mix h (morph-matvec v (morph-tanh (morph-matmul (morph* x 2) w)))
                (morph-matvec w (morph* x h)) (morph-matmul x v))))
       h))

(test-unrolled "products of rows and weights have their values and gradients"
    ((xs 5 24) (h 24) (w 24 24) (v 24 24))
  (input-products xs h w v))

(test "so have complex and narrow ones"
  (for-each (lambda (dtype tolerance)
              (assert-as-unrolled
               (cotangents (lambda (all) (list (apply input-products all))))
               (waves '((4 48) (48) (48 48) (48 48)) dtype) tolerance))
            '(c64 f32) '(1e-9 1e-4))
  (match-let (((h w) (waves '((2 8) (8 8)))))
    (define (loss w)
      (morph-sum (for 0 3 (lambda (i h) (mix (morph-matmul h w)))
                      (morph-cast h 'f32))))
    (assert-as-unrolled (lambda (all) (map (morph-grad loss) all))
                        (list (morph-cast w 'bf16)) 2e-2)))

(test "a body with such a product still draws numbers at each turn"
  (match-let (((xs w) (waves '((3 24) (24 24)))))
    (define (draws product)
      (morph-seed! 5)
      (states (lambda (x h) (morph+ (product x) (morph-uniform '(24))))
              (morph-zeros 24) xs #f))
    (assert-close (morph->list (morph+ (morph-matmul xs w) (draws (const 0))))
                  (morph->list (draws (lambda (x) (morph-matmul x w)))))))

(test "a row that is out of range is still an error that names its turn"
  (match-let (((xs h w) (waves '((3 24) (24) (24 24)))))
    (assert-error 'index 'morph-index (realize (input-products xs h w w))
                  "at turn 3")))

(define (runs kernel thunk)
  "Return how often morph-profile sees KERNEL run, for the value of THUNK."
  (apply + (filter-map (lambda (row)
                         (and (string-contains row kernel)
                              (string->number (cadr (string-tokenize row)))))
                       (string-split
                        (call-with-output-string
                          (lambda (port)
                            (morph-profile (lambda () (realize (thunk))) port)))
                        #\newline))))

(test "only the products that need the state are done at each turn"
  (match-let (((xs h . weights) (waves '((50 32) (32) (32 32) (32 32)))))
    (define (products wrap)
      (define (loss w v)
        (define (step x h) (mix (morph-matmul x w) (morph-matmul h v)))
        (morph-sum (morph-square (states (wrap step) h xs #f))))
      (runs "contract"
            (lambda () (apply (morph-grad loss #:argnums '(0 1)) weights))))
    ;; One each way for a turn; the inputs', and one for each gradient.
    (assert-equal 103 (products identity))
    ;; A checkpoint stacks no factor: two forward, those again, and one back.
    (assert-equal 250 (products morph-checkpoint))))

;;; Residuals

(define (buffer-sizes x)
  "Return the lengths of the buffers that morph-explain shows for X."
  (map (lambda (found) (string->number (match:substring found 1)))
       (list-matches ": ([0-9]+) f64"
                     (call-with-output-string
                       (lambda (port) (morph-explain x port))))))

(test "a gradient stacks one array for many cheap maps of it"
  (define (turn i x)
    (fold (lambda (k y) (morph* y (morph+ x k))) x '(1 2 3)))
  (define (loss x) (morph-sum (for 0 100 turn x)))
  (assert-equal '(100000)
                (filter (lambda (size) (> size 1000))
                        (buffer-sizes
                         ((morph-grad loss) (car (waves '((1000)))))))))

(define (partial-updates x)
  (define (turn i x)
    (define (at k) (morph-index x k))
    (define x*
      (choose (morph> (at i) 0)
              (lambda () (morph-set x (mix (at (morph- i 1)) (at 0)) i))
              (lambda () (morph-set x (morph* (at i) (at 1)) 0))))
    (define end (morph+ (morph> (at i) 0.1) 1))
    (morph-set x* (morph* (mix (morph-index x* i))
                          (morph-sum (morph-index x (slice 0 end))))
               -1))
  (for 1 8 turn x))

(test-unrolled "branches may read a little of a large state" ((x 40))
  (partial-updates x))

(test "and the state is then not stacked"
  (assert-equal 1000
                (apply max (buffer-sizes
                            ((morph-grad (compose morph-sum partial-updates))
                             (car (waves '((1000)))))))))

(test "a minimum cut costs no more than any other"
  (define state (seed->random-state 1))
  (define (cost edges inside?)
    (apply + (filter-map (match-lambda
                           ((from to capacity)
                            (and (inside? from) (not (inside? to)) capacity)))
                         edges)))
  ;; Of seven vertices, 0 and 1 are the sources and 6 is the sink.
  (for-each
   (lambda (_)
     (let ((vertices (list-tabulate 7 (lambda (_) (make-vertex))))
           (edges (list-tabulate 16 (lambda (_)
                                      (map (lambda (n) (random n state))
                                           '(7 7 9))))))
       (define (vertex k) (list-ref vertices k))
       (for-each (match-lambda
                   ((from to capacity)
                    (connect! (vertex from) (vertex to) capacity)))
                 edges)
       (let ((inside? (minimum-cut! (take vertices 2) (vertex 6))))
         (assert-equal '(#t #t #f) (map (compose inside? vertex) '(0 1 6)))
         (assert-equal (apply min (map (lambda (bits)
                                         (cost edges
                                               (lambda (k) (logbit? k bits))))
                                       (iota 16 3 4)))
                       (cost edges (compose inside? vertex))))))
   (iota 40)))
