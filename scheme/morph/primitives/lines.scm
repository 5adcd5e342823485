;;; Parts of the lines along one axis, and their extremes, for rules.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives lines)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives view)
  #:export (line-part
            reverse-lines
            write-lines
            join-lines
            call-with-batch-in-rows
            attains))

(define (with-extent x axis extent)
  "Return the shape of X, but with EXTENT for AXIS."
  (let ((shape (vector-copy (shape-of x))))
    (vector-set! shape axis extent)
    shape))

(define (line-window x axis start step)
  (let ((axes (iota (rank-of x))))
    (list (map (lambda (own) (list (cons own (if (= own axis) step 1)))) axes)
          (map (lambda (own) (if (= own axis) start 0)) axes))))

(define* (line-part x axis start count #:optional (step 1))
  "Return COUNT elements of each line of X along AXIS, from START by STEP."
  (apply make-view x (with-extent x axis count)
         (line-window x axis (if (known-zero? count) 0 start) step)))

(define (reverse-lines x axis)
  (line-part x axis (1- (extent-of x axis)) (extent-of x axis) -1))

(define (write-lines axis extent base . pieces)
  "Return lines of EXTENT along AXIS that are BASE, or #f, under PIECES.  Each
is a list (morphism start step)."
  (make-assemble (with-extent (caar pieces) axis extent) base
                 (map (lambda (piece)
                        (cons (car piece)
                              (apply line-window (car piece) axis (cdr piece))))
                      pieces)))

(define (join-lines a b axis)
  (make-concatenation (list a b) axis))

(define (call-with-batch-in-rows x procedure)
  "Map PROCEDURE over the first axis of X by one call, with the examples side by
side along the last.  It keeps the shape, and treats each column by itself."
  (let* ((last (1- (rank-of x)))
         (middle (iota (1- last) 1))
         (moved (permute x `(,@middle 0 ,last)))
         (joined (vector-copy (with-extent x last (* (extent-of x 0)
                                                     (extent-of x last)))
                              1)))
    (permute (reshape (procedure (reshape moved joined)) (shape-of moved))
             `(,(1- last) ,@(map 1- middle) ,last))))

(define (attains x extreme)
  "Return the mask of where X is EXTREME, a maximum or minimum that X took part
in.  A NaN always is."
  (elementwise 'or (same x extreme) (elementwise 'not-equal x x)))
