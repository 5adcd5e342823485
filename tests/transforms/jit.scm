;;; morph-jit: what is traced, what is replayed, and what is refused.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph blas)
             ((morph run cache) #:select (plans-made))
             (support counting)
             (support harness)
             (ice-9 threads)
             (srfi srfi-1)
             (srfi srfi-11))

(define (counted f)
  "Return F, jitted, and a thunk that says how often it has been traced."
  (let ((traces 0))
    (values (morph-jit (lambda arguments
                         (set! traces (1+ traces))
                         (apply f arguments)))
            (lambda () traces))))

(define (total x) (morph->scalar (morph-sum x)))

;;; Keys

(test "one trace serves new values, and a replay returns concrete arrays"
  (let-values (((f traces) (counted (lambda (a b) (morph+ (morph* a a) b)))))
    (assert-elements (11 24) (f (morph '(1 2)) (morph '(10 20))))
    (let* ((before (plans-made))
           (result (f (morph '(3 4)) (morph '(1 1)))))
      (assert-true (concrete-array? result))
      (assert-elements (10 17) result)
      (assert-equal before (plans-made)))
    (assert-equal 1 (traces))))

(test "arguments that were one array when traced may differ later"
  (let ((f (morph-jit (lambda (a b) (morph- (morph* a 2) (morph* b 2)))))
        (x (counting 2)))
    (assert-elements (0 0) (f x x))
    (assert-elements (-2 0) (f x (morph '(1 1))))))

(test "a new shape, dtype, structure or exact number is traced again"
  (let-values (((f traces)
                (counted (lambda (tree n)
                           (morph* n (last (morph-tree-leaves tree)))))))
    (do ((round 0 (1+ round))) ((= round 2))
      (assert-elements (0 2) (f (counting 2) 2))
      (assert-elements (0 3) (f (counting 2) 3))
      (assert-elements (0 2 4) (f (counting 3) 2))
      (assert-elements (0. 2.) (f (morph '(0. 1.)) 2))
      (assert-elements (0 2) (f (list (counting 2)) 2))
      (assert-elements (0 2) (f (vector (counting 2)) 2))
      (assert-elements (0 2) (f (vector 'a (counting 2)) 2)))
    (assert-equal 7 (traces))))

(test "keywords, procedures and strings are keys, even a string that is changed"
  (let-values (((f traces)
                (counted (lambda* (x name #:key (by morph+))
                           (by x (string->number name)))))
               ((name) (string-copy "1")))
    (assert-elements (1 2) (f (counting 2) name))
    (assert-elements (1 2) (f (counting 2) (string-copy "1")))
    (assert-equal 1 (traces))
    (string-set! name 0 #\5)
    (assert-elements (5 6) (f (counting 2) name))
    (assert-elements (0 5) (f (counting 2) name #:by morph*))
    (assert-elements (-5 -4) (f (counting 2) name #:by morph-))))

(test "any strides and offsets are served by one trace"
  (let-values (((f traces)
                (counted (lambda (x)
                           (list (morph-flatten x) (morph-matmul x x)
                                 (morph-sum (morph-index x (slice 1 #f)))))))
               ((big) (counting 8 8)))
    (for-each (lambda (x)
                (let ((rows (morph->list x)))
                  (assert-equal
                   (list (concatenate rows)
                         (map (lambda (row)
                                (apply map (lambda column
                                             (apply + (map * row column)))
                                       rows))
                              rows)
                         (apply + (concatenate (cdr rows))))
                   (map morph->list (f x)))))
              (cons* (counting 3 3)
                     (morph-transpose (counting 3 3))
                     (morph-reverse (counting 3 3))
                     (morph-broadcast-to (counting 3) '(3 3))
                     (morph-index (counting 2 3 3) 1)
                     (pending (counting 3 3))
                     (append-map
                      (lambda (step)
                        (map (lambda (start)
                               (morph-index big (slice start (+ start 3))
                                            (slice 0 (1+ (* 2 step)) step)))
                             '(0 4)))
                      '(1 2 3 1))))
    (assert-equal 1 (traces))))

(test "SRFI-4 vectors and typed arrays are arrays, and empty ones will do"
  (let ((f (morph-jit (lambda (x) (morph-sum (morph* x 2) #:axis 0)))))
    (assert-elements 6. (f #f32(1 2)))
    (assert-elements 14. (f (morph '(3 4) #:dtype 'f32)))
    (assert-elements (6 14) (f (transpose-array #2s32((1 2) (3 4)) 1 0)))
    (assert-elements 0. (f (morph-zeros '(0))))))

(test "the cache is bounded, and keeps what is in use"
  (let-values (((f traces) (counted morph+)) ((x) (counting 1)))
    (do ((n 1 (1+ n))) ((> n 100))
      (f x 0)
      (f x n))
    (assert-equal 101 (traces))
    (assert-elements (1) (f x 1))
    (assert-equal 102 (traces))))

;;; Numbers

(test "an inexact number is a weak run-time argument"
  (let-values (((f traces) (counted (lambda (x a b) (morph+ (morph* x a) b)))))
    (assert-elements (1.5 2.5) (f #f32(2 4) 0.5 0.5))
    (assert-elements (7. 13.) (f #f32(2 4) 3. 1.))
    (assert-equal 'f32 (morph-dtype (f #f32(2 4) 0.1 0.2)))
    (assert-equal 1 (traces))
    (assert-equal 'f64 (morph-dtype (f #f32(2 4) (morph 0.1) 0.2)))
    (assert-equal 'f64 (morph-dtype (f #s8(2 4) 0.1 0.2)))
    (assert-equal 'c32 (morph-dtype (f #f32(2 4) +1.i 0.)))
    (assert-elements (+2.i +4.i) (f #f32(2 4) +1.i 0.))))

(test "a number that is passed through comes back as a number"
  (let ((f (morph-jit (lambda (a b) (list b 7 1.5 a)))))
    (assert-equal '(2. 7 1.5 1.) (f 1. 2.))
    (assert-equal '(4. 7 1.5 3.) (f 3. 4.))))

(test "Scheme's arithmetic on a traced number is an error that says what to do"
  (for-each (lambda (misuse)
              (assert-error 'value 'morph-jit ((morph-jit misuse) 0.5)
                            "(morph operators)"))
            (list (lambda (rate) (* rate 2))
                  (lambda (rate) (if (< rate 1) 1 2))
                  (lambda (rate) (sqrt (morph* rate 2))))))

(test "with (morph operators), arithmetic on traced numbers stays weak"
  (let-values (((status output)
                (run-guile
                 '(begin
                    (use-modules (morph) (morph operators))
                    (define f (morph-jit (lambda (x a) (* x (sqrt (* a 2))))))
                    (f #f32(1) 2.)
                    (write (morph->srfi-4 (f #f32(1) 8.)))
                    (catch 'morph-error
                      (lambda () ((morph-jit (lambda (a) (< a 1))) 2.))
                      (lambda _ (display " refused")))))))
    (assert-equal "#f32(4.0) refused" output)))

;;; Results

(test "several values and trees come back with their structure"
  (let ((f (morph-jit (lambda (x)
                        (let-values (((best places) (morph-top-k x 1)))
                          (values `((best . ,best)) (vector 'at places)))))))
    (f #s64(0 0 0))
    (let-values (((alist vector) (f #s64(5 9 7))))
      (assert-equal '((best 9)) (morph-tree-map morph->list alist))
      (assert-equal #(at (1)) (morph-tree-map morph->list vector))))
  (assert-elements (2) ((morph-jit (lambda (x)
                                     (let-values (((_ at) (morph-top-k x 1)))
                                       (morph* at 2))))
                        #s64(5 9 7)))
  (assert-equal '() (call-with-values (morph-jit values) list)))

(test "no result shares storage with an argument, a constant or another call's"
  (let* ((captured (morph '(8. 9.)))
         (f (morph-jit (lambda (x)
                         (list x (morph-reverse x) (morph+ x 1) captured
                               (morph-ones '(2)) #f64(6 7)))))
         (buffer (f64vector 1 2))
         (first (f buffer))
         (expected '((1. 2.) (2. 1.) (2. 3.) (8. 9.) (1. 1.) (6. 7.))))
    (for-each (lambda (x) (array-fill! (morph->srfi-4 x) -1)) (f buffer))
    (assert-equal expected (map morph->list (f buffer)))
    (array-fill! buffer 0)
    (f buffer)
    (assert-equal expected (map morph->list first))))

(test "a call's arguments are not kept alive"
  (let ((f (morph-jit morph-sum)) (guardian (make-guardian)))
    (do ((size 1 (1+ size))) ((> size 20))
      (let ((vector (make-f64vector size 1)))
        (guardian vector)
        (f vector)))
    (gc)
    (gc)
    (assert-true (guardian))
    (assert-elements 1. (f #f64(1)))))

;;; What happens once, and what at each call

(test "work on captured arrays is done once, and the rest at each call"
  (let* ((calls '())
         (noting (lambda (x) (set! calls (cons x calls)) x))
         (captured (morph-map noting (morph '(10))))
         (f (morph-jit (lambda (x) (morph+ captured (morph-map noting x))))))
    (assert-elements (11) (f #s64(1)))
    (assert-elements (12) (f #s64(2)))
    (assert-equal '(2 1 10) calls)))

(test "a huge constant that is only reduced is not stored"
  (let ((f (morph-jit
            (lambda (x)
              (let ((i (morph-iota 4096 #:dtype 'f64)))
                (morph-max (morph* x (morph-sqrt (morph* (morph-unsqueeze i 1)
                                                         i))))))))
        (before (assq-ref (morph-memory-stats) 'live-bytes)))
    (assert-elements 8190. (f 2.))
    (assert-true (< (assq-ref (morph-memory-stats) 'live-bytes)
                    (+ before 1e7)))))

(test "draws without a key are those that the plain procedure would make"
  (let* ((draw (lambda (x)
                 (list (morph+ x (morph-normal '(3)))
                       (morph (list 1 (morph-uniform '()))))))
         (three (lambda (f)
                  (morph-seed! 7)
                  (map-in-order (lambda (x) (map morph->list (f x)))
                                '(0. 0. 0.))))
         (draws (three (morph-jit draw))))
    (assert-equal (three draw) draws)
    (assert-equal draws (delete-duplicates draws))))

(test "a check is made at each call, and a failure harms no later one"
  (let ((f (morph-jit (lambda (x i)
                        (morph-take (morph-check x (morph> x 0) "not positive")
                                    i)))))
    (assert-elements (2) (f #s64(1 2) #s64(1)))
    (assert-error 'value 'morph-check (f #s64(1 0) #s64(1)) "not positive")
    (assert-error 'index 'morph-take (f #s64(1 2) #s64(2)))
    (assert-elements (3) (f #s64(3 4) #s64(0)))))

(test "a replay follows a change of BLAS backend"
  (let* ((f (morph-jit morph-dot))
         (original (active-blas-backend))
         (fake (make-blas-backend 'fake #f #f #f #f #f #f (const 42.)
                                  #f #f #f)))
    (assert-elements 5. (f #f64(1 2) #f64(1 2)))
    (dynamic-wind
      (lambda () (register-blas-backend! fake))
      (lambda () (assert-elements 42. (f #f64(1 2) #f64(1 2))))
      (lambda () (register-blas-backend! original)))
    (assert-elements 5. (f #f64(1 2) #f64(1 2)))))

(test "a long unrolled loop that calls realize is one trace"
  (let ((f (morph-jit (lambda (x)
                        (fold (lambda (i x) (realize (morph+ x i)))
                              x (iota 2000))))))
    (assert-elements (1999000 1999001) (f (counting 2)))))

(test "threads share a procedure"
  (let* ((f (morph-jit (lambda (x scale) (morph-sum (morph* x scale)))))
         (work (lambda (scale)
                 (every (lambda (i)
                          (let ((size (1+ (modulo i 5))))
                            (= (* size scale)
                               (morph->scalar (f (make-f64vector size 1)
                                                 scale)))))
                        (iota 500)))))
    (assert-equal '(#t #t #t #t) (n-par-map 4 work '(1. 2. 3. 4.)))))

;;; With other transforms

(test "a jitted procedure inside another is part of its trace"
  (let* ((inner (morph-jit (lambda (x a) (morph* x a))))
         (outer (morph-jit (lambda (x a) (inner (inner x a) 10.)))))
    (assert-elements (20.) (outer #f32(1) 2.))
    (assert-elements (60.) (outer #f32(2) 3.))
    (assert-equal 'f32 (morph-dtype (outer #f32(2) 3.)))))

(test "jit nests in and around grad and vmap"
  (let* ((cube (lambda (x) (morph-sum (morph* x x x))))
         (fast (morph-jit cube)))
    (fast #f64(1 2))
    (for-each (lambda (gradient)
                (assert-elements (3. 12.) (gradient #f64(1 2)))
                (assert-elements (27. 48.) (gradient #f64(3 4))))
              (list (morph-jit (morph-grad cube))
                    (morph-grad fast)
                    (morph-vmap (morph-jit (morph-grad cube)))
                    (morph-jit (morph-vmap (morph-grad fast)))))))

(test "a gradient passes through a jitted procedure on another thread"
  (let* ((square (morph-jit morph-square))
         (f (lambda (x)
              (join-thread (call-with-new-thread (lambda () (square x)))))))
    (assert-elements 6. ((morph-grad f) 3.))
    (assert-elements 8. ((morph-jit (morph-grad f)) 4.))))

(test "a gradient reaches a variable that a jitted procedure captures"
  (let* ((scale (morph 1.))
         (f (morph-jit (lambda (x) (morph* x scale)))))
    (f 3.)
    (assert-elements 3. ((morph-grad (lambda (s) (set! scale s) (f 3.))) 2.))))

;;; Errors

(test "needing a traced value is an error, each time"
  (for-each (lambda (misuse)
              (let ((f (morph-jit misuse)))
                (assert-error 'value 'morph-jit (f #f64(1 -2)) "morph-where")
                (assert-error 'value 'morph-jit (f #f64(1 -2)) "morph-where")))
            (list (lambda (x) (morph* x (total x)))
                  (lambda (x) (if (morph-any? (morph< x 0)) x (morph- x)))
                  (lambda (x) (morph-index x (morph> x 0)))
                  (lambda (x) (morph-ref x 0))
                  (lambda (x) (morph* x (total (morph-uniform '(2))))))))

(test "a value that is not traced may be read while tracing"
  (assert-elements (3) ((morph-jit (lambda (x) (morph* x (total (counting 3)))))
                        #s64(1))))

(test "a stand-in that escapes has no value"
  (let ((leak #f))
    ((morph-jit (lambda (x) (set! leak (morph+ x 1)) x)) #f64(1))
    (assert-error 'value 'morph-jit (morph->list leak) "escaped")
    (assert-error 'value 'morph-jit ((morph-jit identity) leak) "escaped")
    (assert-error 'value 'morph-jit
                  ((morph-jit (lambda (x) (morph* x leak))) #f64(1)) "traced")))

(test "errors in the procedure reach the caller as they are"
  (assert-error 'shape 'morph+ ((morph-jit morph+) #f64(1 2) #f64(1 2 3)))
  (assert-equal 'wrong-type-arg
                (catch #t
                  (lambda () ((morph-jit (lambda (x) (+ 'a 1))) 1.))
                  (lambda (key . _) key)))
  (assert-equal 'mine
                (with-exception-handler identity
                  (lambda () ((morph-jit raise-exception) 'mine))
                  #:unwind? #t)))

(test "a non-procedure and a circular argument are refused"
  (assert-error 'value 'morph-jit (morph-jit 3) "procedure")
  (assert-error 'value 'morph-jit ((morph-jit identity) (circular-list 1.))
                "circular"))
