;;; Random nests of loops and branches.  A nest is a list of statements on four
;;; arrays: the vectors 0 and 1, the matrix 2 and the scalar 3.  It runs with
;;; the library's forms, or step by step with Scheme's loops and integers.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support nests)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:use-module (support harness)
  #:export (step-by-step?
            for repeat-while fold-map choose
            tangents cotangents batches replays
            random-nest
            check-nest))

(define n 5)

;;; Making one

(define (random-nest seed)
  (define state (seed->random-state seed))
  (define (below limit) (random limit state))
  (define-syntax-rule (one-of choice ...)
    (let ((thunks (list (lambda () choice) ...)))
      ((list-ref thunks (below (length thunks))))))
  (define (counter) `(counter ,(below 3)))
  (define (index)
    (one-of (counter) (counter) (below n) `(back ,(counter))
            `(wrap ,(counter) ,(below n)) `(wrap (table ,(counter)) 0)))
  (define (end)
    (one-of (counter) (counter) (index) `(table ,(counter)) '(count)
            `(plus ,(counter) ,(- (below 7) 3))))
  (define (range)
    (one-of (list #f (end) 1) (list (end) #f 1) (list (end) (end) 1)
            (list (end) (end) (one-of 2 -1 -2))))
  (define (row)
    (one-of (below 2) (below 2) (below 2) `(row ,(index)) `(column ,(index))
            (one-of `(mix ,(row) ,(row)) `(mix ,(row) ,(scalar))
                    `(reverse ,(row)) `(roll ,(row) ,(end))
                    `(old ,(below 2)) `(product ,(row)))))
  (define (scalar)
    (one-of 3 `(at ,(row) ,(index)) `(at ,(row) ,(index))
            `(sum ,(row) ,(range)) `(dot ,(row) ,(row) ,(range))
            (one-of `(mix ,(scalar) ,(scalar)) `(number ,(counter)) '(old 3))))
  (define (condition)
    (one-of `(less ,(counter) ,(below n)) `(greater ,(scalar) ,(scalar))))
  (define (update)
    (one-of `(set ,(below 2) ,(row)) `(set 3 ,(scalar)) '(swap) '(transpose)
            `(element ,(below 2) ,(index) ,(scalar))
            `(part ,(below 2) ,(range) ,(row))
            `(fill ,(below 2) ,(range) ,(scalar))
            `(shift ,(below 2) ,(counter) ,(one-of 0 1))
            `(cell ,(index) ,(index) ,(scalar))
            `(row-part ,(index) ,(range) ,(row))
            `(block ,(range) ,(range) ,(row))
            `(scatter ,(below 2) ,(row))
            '(keep)))
  (define (nested depth)
    (one-of `(for ,(one-of 0 0 (counter)) ,(one-of n 3 (counter) '(count))
                  ,@(block depth))
            `(for 0 ,n ,@(block depth))
            `(while ,(one-of '(less 0 1) (condition)) ,@(block depth))
            `(fold ,(below 2) ,(one-of #t #f) ,@(block depth))
            `(if ,(condition) ,(block depth) ,(one-of '() (block depth)))))
  (define (block depth)
    (list-tabulate (1+ (below 3))
                   (lambda (_)
                     (if (< (below 5) depth) (nested (1- depth)) (update)))))
  (list (nested 2) (update)))

;;; The two ways of running it

(define step-by-step? (make-parameter #f))

(define (integer x)
  (if (and (step-by-step?) (array-morphism? x)) (morph->scalar x) x))

(define (for from to proc state)
  (if (step-by-step?)
      (fold (lambda (i state) (realize (proc i state))) state
            (iota (max 0 (- to from)) from))
      (morph-for from to proc state)))

(define (repeat-while test proc state)
  (if (step-by-step?)
      (let next ((i 0) (state state))
        (if (morph->scalar (test i state)) (next (1+ i) (proc i state)) state))
      (let-values (((i state)
                    (morph-while test
                                 (lambda (i state)
                                   (values (morph+ i 1) (proc i state)))
                                 0 state)))
        state)))

(define (fold-map proc state xs reverse?)
  (define count (vector-ref (get-morphism-shape xs) 0))
  (define order (if reverse? reverse identity))
  (if (step-by-step?)
      (let next ((positions (order (iota count))) (state state) (outputs '()))
        (match positions
          (() (values state (morph-stack (order (reverse outputs)))))
          ((i . rest)
           (let-values (((state output)
                         (proc (list i (morph-index xs i)) state)))
             (next rest state (cons output outputs))))))
      (morph-fold-map proc state (list (morph-iota count) xs)
                      #:reverse? reverse?)))

(define (choose test consequent alternative)
  (cond ((not (step-by-step?)) (morph-if test (consequent) (alternative)))
        ((morph->scalar test) (consequent))
        (else (alternative))))

;;; Transforms of a procedure from one list of arrays to another

(define (tangents f)
  (lambda (state)
    (call-with-values
        (lambda () (morph-jvp f (list state) (list (map morph-cos state))))
      append)))

(define (cotangents f)
  (lambda (state)
    (call-with-values (lambda () (morph-vjp f state))
      (lambda (value pullback)
        (append value (car (pullback (map morph-cos value))))))))

(define (examples state)
  (list state (map morph-cos state) (map morph-reverse state)))

(define (stacked trees)
  (apply map (lambda parts (morph-stack parts)) trees))

(define (batches f)
  (lambda (state)
    (if (step-by-step?)
        (stacked (map f (examples state)))
        ((morph-vmap f) (stacked (examples state))))))

(define (replays f)
  (lambda (state) ((if (step-by-step?) f (morph-jit f)) state)))

;;; What it means

(define table '(2 -2 9 0 -7))

(define (mix a b) (morph-sin (morph+ a (morph* 0.7 b))))

(define (evaluate expression counters state old)
  "Return EXPRESSION's value.  OLD is the state at the last `keep'."
  (define (value x) (evaluate x counters state old))
  (define (whole x) (if (pair? x) (integer (value x)) x))
  (define (part x range) (morph-index (value x) (value `(slice ,@range))))
  (match expression
    ((? integer?) (list-ref state expression))
    (('old k) (list-ref old k))
    (('whole x) (whole x))
    (('counter k) (list-ref counters (modulo k (length counters))))
    (('back i) (morph- -1 (whole i)))
    (('plus i k) (morph+ (whole i) k))
    (('wrap i k) (morph-modulo (morph+ (whole i) k) n))
    (('table i) (morph-index (morph table) (whole i)))
    (('count) (morph-sum (morph> (first state) 0.1)))
    (('slice from to step) (slice (whole from) (whole to) step))
    (('number i) (morph-cast (morph (whole i)) 'f64))
    (('row i) (morph-index (third state) (whole i)))
    (('column i) (morph-index (third state) #t (whole i)))
    (('mix a b) (mix (value a) (value b)))
    (('reverse a) (morph-reverse (value a)))
    (('roll a i) (morph-roll (value a) (whole i)))
    (('product a) (morph-sin (morph-sum (morph* (third state) (value a))
                                        #:axis 1)))
    (('at a i) (morph-index (value a) (whole i)))
    (('sum a range) (morph-sin (morph-sum (part a range))))
    (('dot a b range)
     (morph-sin (morph-sum (morph* (part a range) (part b range)))))
    (('less i k) (morph< (morph (whole i)) k))
    ;; With a margin, so that rounding decides nothing between equals.
    (('greater a b) (morph> (morph+ (value a) 0.123) (value b)))))

(define (replaced state k x)
  (append (take state k) (list x) (drop state (1+ k))))

(define (perform statement counters state old)
  (define (value x) (evaluate x counters state old))
  (define (whole x) (value `(whole ,x)))
  (define (spec range) (value `(slice ,@range)))
  (define (set k x . specs)
    (replaced state k (apply morph-set (list-ref state k) x specs)))
  (define (turn body)
    (lambda (i state) (run body (cons i counters) state old)))
  (match statement
    (('set k x) (replaced state k (value x)))
    (('swap) (cons* (second state) (first state) (drop state 2)))
    (('transpose) (replaced state 2 (morph-transpose (third state))))
    (('element k i x) (set k (value x) (whole i)))
    (('part k range x)
     (set k (morph-index (value x) (spec range)) (spec range)))
    (('fill k range x) (set k (value x) (spec range)))
    (('shift k i from)
     (let ((window (lambda (start) (spec `(,start (plus ,i ,start) 1)))))
       (set k (morph-index (value k) (window from)) (window (- 1 from)))))
    (('cell i j x) (set 2 (value x) (whole i) (whole j)))
    (('row-part i range x)
     (set 2 (morph-index (value x) (spec range)) (whole i) (spec range)))
    (('block rows columns x)
     (set 2 (mix (morph-index (morph-transpose (third state))
                              (spec rows) (spec columns))
                 (morph-index (value x) (spec columns)))
          (spec rows) (spec columns)))
    (('scatter k x)
     (replaced state k (morph-put (value k) '(3 1)
                                  (morph-index (value x) (slice 1 3)))))
    (('for from to . body) (for (whole from) (whole to) (turn body) state))
    (('while condition . body)
     (repeat-while (lambda (i state)
                     (morph-and (morph< i 3)
                                (evaluate condition (cons i counters) state
                                          old)))
                   (turn body) state))
    (('fold k reverse? . body)
     (let-values (((state outputs)
                   (fold-map (match-lambda*
                               (((i x) state)
                                (let ((next ((turn body) i state)))
                                  (values next (mix x (fourth next))))))
                             state (value k) reverse?)))
       (replaced state (- 1 k) outputs)))
    (('if condition consequent alternative)
     (choose (value condition)
             (lambda () (run consequent counters state old))
             (lambda () (run alternative counters state old))))))

(define (run statements counters state old)
  (match statements
    (() state)
    ((('keep) . rest) (run rest counters state state))
    ((statement . rest)
     (run rest counters (perform statement counters state old) old))))

(define* (check-nest nest transform #:key (tolerance 0) native?
                     (placement (morph-device 'cpu)))
  "Assert that TRANSFORM of NEST gives the same in both ways, and
leaves its arguments as they were.  The library's way runs on PLACEMENT.
With NATIVE?, the two ways are the interpreter and native code."
  (define (ramp shape)
    (morph-reshape (morph+ (morph-iota (apply * shape)) 1.) shape))
  (define (arguments)
    (realize (map (lambda (shape k) (morph-sin (morph* k (ramp shape))))
                  `((,n) (,n) (,n ,n) ()) '(1.3 2.9 0.7 4.1))))
  (define (outcome)
    (let* ((state (arguments))
           (results ((transform (lambda (state) (run nest '(2) state state)))
                     state)))
      (map morph->list (append (realize results) state))))
  (assert-close (cons nest (parameterize ((step-by-step? (not native?))
                                          (morph-native 'off))
                             (outcome)))
                (cons nest (parameterize ((morph-default-placement placement)
                                          (morph-native
                                           (if native? 'wait (morph-native))))
                             ;; The first run finds the plans to be compiled.
                             (when native? (outcome))
                             (outcome)))
                #:rtol tolerance #:atol tolerance))
