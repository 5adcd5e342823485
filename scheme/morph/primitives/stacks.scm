;;; Stacks: arrays that a loop reads or fills, a row at each turn.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives stacks)
  #:use-module (morph graph node)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives view)
  #:export (empty-stack
            row
            with-row))

(define (empty-stack x count)
  "Return a stack with room for COUNT arrays like X."
  (zeros (dtype-of x) (batch-shape count (shape-of x))))

(define (row-walks stack)
  (identity-walks (iota (1- (rank-of stack)) 1)))

(define (row-starts stack position)
  (cons position (make-list (1- (rank-of stack)) 0)))

(define (row stack position)
  (make-view stack (vector-copy (shape-of stack) 1) (row-walks stack)
             (row-starts stack position)))

(define (with-row stack position x)
  (make-assemble (shape-of stack) stack
                 (list (list x (row-walks stack) (row-starts stack position)))))
