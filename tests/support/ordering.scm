;;; Plain references for sorts and scans, and seeded inputs for them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support ordering)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:export (every-dtype
            random-elements
            random-array
            below?
            stable-order
            running-totals
            rows-along))

(define every-dtype
  '(bool s8 s16 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f64 c32 c64))

(define (element-maker dtype state)
  "Return a thunk that draws an element of DTYPE: often an extreme one, a
repeat, or a near neighbour of another."
  (define (pick . choices)
    (list-ref choices (random (length choices) state)))
  (define (integer least bits)
    (lambda ()
      (let ((small (random 4 state)))
        (pick (+ least small)
              (+ least (ash 1 bits) -1 (- small))
              small
              (+ least (random (ash 1 bits) state))))))
  (define (real)
    (if (zero? (random 4 state))
        (pick 0.0 -0.0 +nan.0 +inf.0 -inf.0 1e-310 1e-42 6e-8)
        (pick (random:normal state)
              (exact->inexact (- (random 5 state) 2))
              (+ 1.0 (* (random 9 state) (expt 2.0 -52))))))
  (case dtype
    ((bool) (lambda () (pick #t #f)))
    ((s8) (integer (- (ash 1 7)) 8))
    ((s16) (integer (- (ash 1 15)) 16))
    ((s32) (integer (- (ash 1 31)) 32))
    ((s64) (integer (- (ash 1 63)) 64))
    ((u8) (integer 0 8))
    ((u16) (integer 0 16))
    ((u32) (integer 0 32))
    ((u64) (integer 0 64))
    ((c32 c64) (lambda () (make-rectangular (real) (real))))
    (else real)))

(define (random-elements count seed draw)
  "Return a list of @var{count} values of @code{(@var{draw} state)}."
  (let ((state (seed->random-state seed)))
    (list-tabulate count (lambda (_) (draw state)))))

(define (random-array shape dtype seed)
  "Return a concrete array with many ties, extremes and special values."
  (let ((draw (element-maker dtype (seed->random-state seed))))
    (realize (morph-from-list (list-tabulate (apply * shape)
                                             (lambda (_) (draw)))
                              shape dtype))))

(define (below? a b)
  "Return true if the element @var{a} sorts before @var{b}, as in NumPy."
  (define (nans z)
    (+ (if (nan? (real-part z)) 2 0) (if (nan? (imag-part z)) 1 0)))
  (cond ((boolean? a) (and b (not a)))
        ((and (real? a) (real? b))
         (or (< a b) (and (nan? b) (not (nan? a)))))
        ((not (= (nans a) (nans b))) (< (nans a) (nans b)))
        ((< (real-part a) (real-part b)) #t)
        ((> (real-part a) (real-part b)) #f)
        (else (< (imag-part a) (imag-part b)))))

(define (stable-order row descending?)
  "Return a list of two lists: the positions of the list @var{row} in sorted
order, and its elements in that order."
  (let ((sorted (stable-sort (map cons (iota (length row)) row)
                             (if descending?
                                 (lambda (a b) (below? (cdr b) (cdr a)))
                                 (lambda (a b) (below? (cdr a) (cdr b)))))))
    (list (map car sorted) (map cdr sorted))))

(define (running-totals combine start row reverse? exclusive?)
  "Return the scan of the list @var{row} by @var{combine}, from @var{start}."
  (let loop ((row (if reverse? (reverse row) row)) (total start) (totals '()))
    (if (null? row)
        (if reverse? totals (reverse totals))
        (let ((next (combine total (car row))))
          (loop (cdr row) next (cons (if exclusive? total next) totals))))))

(define (rows-along x axis)
  "Return the list of the lists of elements of @var{x} along @var{axis}."
  (let loop ((rows (list (morph->list (morph-move-axis x axis -1))))
             (depth (1- (morph-rank x))))
    (if (zero? depth) rows (loop (concatenate rows) (1- depth)))))
