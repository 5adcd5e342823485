;;; The contract's small cases, whose values follow from the definitions.
;;;
;;; A fact is (NAME PROCEDURE ARGUMENTS RESULTS [GRADIENTS]).  The gradients are
;;; of the sum of the first result, by each inexact argument.  A refusal is
;;; (NAME PROCEDURE ARGUMENTS KIND ORIGIN TEXT).
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support contract facts)
  #:use-module (morph)
  #:export (facts refusals))

(define-syntax-rule (cases (name procedure datum ...) ...)
  (list (list name procedure 'datum ...) ...))

(define facts
  (cases
   ("a map broadcasts, and takes numbers and vectors"
    (lambda (x y) (morph+ (morph* x y) 1 #f32(10 20 30)))
    (#2f32((1 2 3) (4 5 6)) #2f32((2) (-1)))
    (((13 25 37) (7 16 25)))
    (((2 2 2) (-1 -1 -1)) ((6) (15))))
   ("a cast rounds to even, and saturates"
    (lambda (x) (list (morph-cast x 'f16) (morph-cast x 's8)))
    (#f32(2049 -1.5 0.25))
    ((2048 -1.5 0.25) (127 -1 0)))
   ("views only pick elements"
    (lambda (x) (morph-reverse (morph-transpose (morph-index x #t '(1 2)))))
    (#2f32((1 2 3) (4 5 6)))
    (((6 3) (5 2))))
   ("an empty array stays empty, and sums to zero"
    (lambda (x) (list (morph+ x 1) (morph-sum x)))
    (#f32())
    (() 0))
   ("reductions share a pass"
    (lambda (x)
      (list (morph-max x #:axis 1) (morph-sum x #:axis 1)
            (morph-argmin x #:axis 1) (morph-var x #:axis 1)))
    (#2f32((1 7 1) (6 3 0)))
    ((7 6) (9 9) (0 2) (8 6))
    (((0 1 0) (1 0 0))))
   ("a row program normalizes"
    (lambda (x) (morph/ x (morph-sum x #:axis 1 #:keepdims? #t)))
    (#2f32((1 3) (2 2)))
    (((0.25 0.75) (0.5 0.5)))
    (((0 0) (0 0))))
   ("pieces are assembled over a fill"
    (lambda (x y) (morph-pad (morph-concat (list x y x)) '((1 1)) 'constant 9))
    (#f32(1 2) #f32(3))
    ((9 1 2 3 1 2 9))
    ((2 2) (1)))
   ("windows fold back by adding"
    (lambda (x) (morph-overlap-add (morph-windows x 2) 4))
    (#f32(1 2 3 4))
    ((1 4 6 4))
    ((1 2 2 1)))
   ("matrices multiply"
    morph-matmul
    (#2f32((1 2 3) (4 5 6)) #2f32((1 0) (0 1) (2 -1)))
    (((7 -1) (16 -1)))
    (((1 1 1) (1 1 1)) ((5 5) (7 7) (9 9))))
   ("each segment of rows has its own matrix"
    morph-ragged-matmul
    (#2f32((1 2) (3 4) (5 6)) #3f32(((1) (0)) ((0) (2))) #s64(0 1 3))
    (((1) (8) (12)))
    (((1 0) (0 2) (0 2)) (((1) (2)) ((8) (10)))))
   ("equal scores attend equally, to what came before"
    (lambda (q k v) (attention-morphism q k v #:causal? #t))
    (#2f32((0 0) (0 0)) #2f32((1 2) (1 2)) #2f32((2 4) (6 0)))
    (((2 4) (4 2)))
    (((0 0) (0 0)) ((0 0) (0 0)) ((1.5 1.5) (0.5 0.5))))
   ("a convolution slides its filter"
    morph-conv
    (#3f32(((1 2 3 4))) #3f32(((1 -2))))
    ((((-3 -4 -5))))
    ((((1 -1 -1 -2))) (((6 9)))))
   ("a scan runs from either end"
    (lambda (x)
      (list (morph-cumsum x) (morph-cumsum x #:reverse? #t #:exclusive? #t)))
    (#f32(1 2 3 4))
    ((1 3 6 10) (9 7 4 0))
    ((4 3 2 1)))
   ("a gather counts negative indices from the end"
    morph-take
    (#2f32((1 2) (3 4) (5 6)) #s64(2 -1 0))
    (((5 6) (5 6) (1 2)))
    (((1 1) (0 0) (2 2))))
   ("the last update of an element wins"
    (lambda (x i u) (morph-put x i u #:out-of-range 'drop))
    (#f32(1 2 3) #s64(1 7 1) #f32(10 20 30))
    ((1 30 3)))
   ("a mask picks its true places"
    (lambda (x) (morph-index x (morph> x 2)))
    (#f32(5 1 3 2))
    ((5 3)))
   ("a sort is stable, with NaN last"
    (lambda (x) (list (morph-sort x) (morph-argsort x)))
    (#f32(2 +nan.0 0.0 -1 -0.0 2))
    ((-1 0 0 2 2 +nan.0) (3 2 4 0 5 1)))
   ("top-k prefers the first of equals"
    (lambda (x) (morph-top-k x 2))
    (#2f32((1 5 5 2) (4 3 2 9)))
    (((5 5) (9 4)) ((1 2) (3 0)))
    (((0 1 1 0) (1 0 0 1))))
   ("a search finds places in a sorted row"
    morph-searchsorted
    (#f32(1 2 2 5) #f32(0 2 3 9))
    ((0 1 3 4)))
   ("the expert plan packs routes in order"
    (lambda (choices)
      (let ((plan (morph-expert-plan choices 3)))
        (list (expert-plan-offsets plan) (expert-plan-tokens plan)
              (expert-plan-inverse plan))))
    (#2s64((2 0) (0 2) (2 1)))
    ((0 2 3 6) (0 1 2 0 1 2) (3 0 1 4 5 2)))
   ("the bias moves against the load"
    (lambda (bias choices)
      (morph-routing-bias-update bias (morph-top-k-mask choices 3) 2 0.5))
    (#f32(0 0 0) #2s64((2 0) (0 2) (2 1)))
    ((0 0.5 -0.5)))
   ;; Random123 publishes #x6627e8d5 and #xe169c58d for a key and counter of 0.
   ("random bits are Philox's"
    (lambda (key)
      (morph* (morph-uniform '(2) #:key key #:dtype 'f32) #x1000000))
    (#u32(0 0))
    ((#x6627e8 #xe169c5)))
   ("bytes are read as a wider dtype"
    (lambda (x) (morph-bitcast x 'u16))
    (#2u8((1 1) (7 7)))
    (((257) (1799))))
   ("a Scheme procedure sees each element"
    (lambda (x) (morph-map (lambda (element) (* element element)) x))
    (#f32(1 2 3))
    ((1 4 9)))
   ("an impulse has a flat spectrum"
    morph-rfft
    (#f32(2 0 0 0))
    ((2 2 2)))
   ("a system is solved"
    morph-solve
    (#2f32((2 0) (1 4)) #f32(2 9))
    ((1 2)))))

(define refusals
  (cases
   ("an index out of range is an error"
    (lambda (x i) (morph+ (morph-take x i) 1))
    (#2f32((1 2) (3 4) (5 6)) #s64(0 3 1))
    index morph-take "3 is out of range")
   ("dividing an integer by zero is an error"
    (lambda (x y) (morph+ (morph-modulo x y) 1))
    (#s64(1 2) #s64(1 0))
    value morph-modulo "zero")
   ("a failed check is an error"
    (lambda (x) (morph-check x (morph> x 0) "not positive"))
    (#f32(1 -2))
    value morph-check "not positive")))
