;;; The general gather and scatter, against StableHLO's specification.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (support counting)
             (support gather-spec)
             (support harness))

(define state (seed->random-state 4))

(define (pick . choices)
  (list-ref choices (random (length choices) state)))

(define (random-list shape draw)
  (list-tabulate (apply * shape) (lambda (_) (draw))))

(define (random-indices numbers)
  "Return the elements of indices for NUMBERS, in or out of range, and the
array."
  (let* ((dtype (pick 's64 's32 's8 'u8 'u64 'f32))
         (shape (numbers-indices-shape numbers))
         (wild (case dtype
                 ((s64) (list (- (expt 2 63)) (1- (expt 2 63)) -1 -2 4))
                 ((u64) (list (1- (expt 2 64)) (expt 2 63) 3 4))
                 ((u8) '(255 3 4))
                 (else '(-128 127 -1 -2 3 4))))
         (tame? (zero? (random 3 state)))
         (elements (random-list shape
                                (lambda ()
                                  (cond (tame? (pick 0 0 0 1))
                                        ((zero? (random 4 state))
                                         (apply pick wild))
                                        (else (random 3 state)))))))
    (values (list->vector elements)
            (in-random-layout elements shape dtype state))))

(define (assert-result keywords shape elements x)
  (assert-close (list keywords (list->vector shape) elements)
                (list keywords (morph-shape x) (morph->list (morph-flatten x)))
                #:rtol 0))

(test "random gathers agree with the specification"
  (do ((i 0 (1+ i))) ((= i 400))
    (let* ((numbers (random-numbers state))
           (shape (numbers-operand-shape numbers))
           (operand (random-list shape (lambda () (random 100 state))))
           (keywords (gather-keywords numbers)))
      (define-values (elements indices) (random-indices numbers))
      (assert-result keywords (numbers-slices-shape numbers)
                     (reference-gather numbers (list->vector operand) elements)
                     (apply morph-gather
                            (in-random-layout operand shape
                                              (pick 's8 'f16 'f32 's64 'c64)
                                              state)
                            indices keywords)))))

(test "random scatters agree with the specification, in index order"
  (do ((i 0 (1+ i))) ((= i 600))
    (let* ((numbers (random-numbers state))
           (shape (numbers-operand-shape numbers))
           (slices-shape (numbers-slices-shape numbers))
           (combine (pick 'set 'set 'add 'add 'mul 'max 'min))
           (operand (random-list shape (lambda () (random:normal state))))
           (updates (random-list slices-shape
                                 (lambda () (random:normal state))))
           (keywords `(#:combine ,combine ,@(scatter-keywords numbers))))
      (define-values (elements indices) (random-indices numbers))
      (assert-result keywords shape
                     (reference-scatter numbers
                                        (case combine
                                          ((set) (lambda (old new) new))
                                          ((add) +) ((mul) *)
                                          ((max) max) ((min) min))
                                        (list->vector operand) elements
                                        (list->vector updates))
                     (apply morph-scatter
                            (in-random-layout operand shape 'f64 state) indices
                            (in-random-layout updates slices-shape 'f64 state)
                            keywords)))))

;;; Bad dimension numbers

(define (gather . changes)
  (apply morph-gather (counting 2 3 4) (counting 2 5 1)
         #:offset-dims '(2) #:collapsed-slice-dims '(1) #:start-index-map '(1)
         #:index-vector-dim 2 #:slice-sizes '(1 1 4)
         #:operand-batching-dims '(0) #:start-indices-batching-dims '(0)
         changes))

(define (scatter updates . changes)
  (apply morph-scatter (counting 2 3 4) (counting 2 5 1) updates
         #:update-window-dims '(2) #:inserted-window-dims '(1)
         #:scatter-dims-to-operand-dims '(1) #:index-vector-dim 2
         #:input-batching-dims '(0) #:scatter-indices-batching-dims '(0)
         changes))

(test "gather checks each dimension number when it is built"
  (assert-shape (2 5 4) (gather))
  (for-each
   (lambda (entry)
     (assert-error 'shape 'morph-gather (apply gather (cdr entry)) (car entry)))
   `(("#:offset-dims must list axes" #:offset-dims (3))
     ("#:offset-dims must list axes" #:offset-dims (-1))
     ("#:offset-dims must list axes" #:offset-dims (2.0))
     ("#:offset-dims must have an entry" #:offset-dims (1 2))
     ("increasing order" #:offset-dims (3 2) #:collapsed-slice-dims ())
     ("not repeat" #:collapsed-slice-dims (1 1))
     ("increasing order" #:collapsed-slice-dims (2 1))
     ("in both" #:collapsed-slice-dims (0 1))
     ("in both" #:start-index-map (0))
     ("#:start-index-map must list" #:start-index-map (,(expt 2 64)))
     ("an index vector has 1 entries" #:start-index-map (1 2))
     ("#:index-vector-dim" #:index-vector-dim 4)
     ("#:index-vector-dim" #:index-vector-dim last)
     ("in both" #:start-indices-batching-dims (2))
     ("the same extents" #:start-indices-batching-dims (1))
     ("the same extents" #:start-indices-batching-dims ())
     ("#:slice-sizes" #:slice-sizes (1 1))
     ("#:slice-sizes" #:slice-sizes (1 1 5))
     ("#:slice-sizes" #:slice-sizes (1 1 -1))
     ("must not exceed 1" #:slice-sizes (1 2 4))
     ("must not exceed 1" #:slice-sizes (2 1 4))
     ("cannot collapse" #:slice-sizes (1 0 4)))))

(test "scatter checks its dimension numbers and updates when it is built"
  (assert-shape (2 3 4) (scatter (counting 2 5 3)))
  (assert-error 'shape 'morph-scatter (scatter (counting 2 5)) "need rank 3")
  (assert-error 'shape 'morph-scatter (scatter (counting 2 4 4)) "as long as")
  (assert-error 'shape 'morph-scatter (scatter (counting 2 5 5)) "no longer")
  (assert-error 'shape 'morph-scatter
                (scatter (counting 2 5 4) #:inserted-window-dims '(3))
                "#:inserted-window-dims")
  (assert-error 'value 'morph-scatter
                (scatter (counting 2 5 4) #:combine 'mean) "#:combine"))

(test "a result that is too large is refused when it is built"
  (assert-error 'shape 'morph-gather
                (morph-gather (morph-zeros (list 2 (expt 2 40)))
                              (morph-zeros (list (expt 2 40) 1) #:dtype 's64)
                              #:offset-dims '(1) #:collapsed-slice-dims '(0)
                              #:start-index-map '(0)
                              #:slice-sizes (list 1 (expt 2 40)))
                "too large"))
