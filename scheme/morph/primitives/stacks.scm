;;; Stacks: arrays that a loop reads or fills, a row at each turn.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives stacks)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (blank-stack
            blank?
            row
            rows-between
            with-row
            row-window?
            row-piece?))

;; Memory that no step writes.  Params: (dtype . shape).
(define-primitive (blank-primitive blank)
  #:type (lambda (operands type) (values (car type) (cdr type))))

(define (blank-stack x count)
  "Return room for COUNT arrays like X.  It must be the seed of a loop that
writes each row once, by with-row, and reads none."
  (apply-primitive blank-primitive '()
                   (cons (dtype-of x) (batch-shape count (shape-of x)))))

(define (blank? x)
  (eq? (primitive-of x) blank-primitive))

(define (row-axes stack)
  (iota (1- (rank-of stack)) 1))

(define (row-params stack)
  (cons (vector-copy (shape-of stack) 1) (identity-walks (row-axes stack))))

(define (row-starts stack position)
  (cons position (make-list (1- (rank-of stack)) 0)))

(define (row stack position)
  (let ((params (row-params stack)))
    (make-view stack (car params) (cdr params) (row-starts stack position))))

(define (rows-between stack from to)
  (make-view stack (batch-shape (- to from) (car (row-params stack)))
             (identity-walks (iota (rank-of stack))) (row-starts stack from)))

(define (with-row stack position x)
  (make-assemble (shape-of stack) stack
                 (list (list x (identity-walks (row-axes stack))
                             (row-starts stack position)))))

(define (row-window? stack position params starts)
  "Return true if the view of STACK with PARAMS and STARTS is the row at
POSITION."
  (and (positive? (rank-of stack))
       (equal? starts (row-starts stack position))
       (equal? params (row-params stack))))

(define (row-piece? x stack position walks starts)
  "Likewise for the piece X, from view-piece, which has no axes of length 1."
  (let ((axes (filter (lambda (axis) (may-exceed-1? (extent-of stack axis)))
                      (row-axes stack))))
    (equal? (list (shape-of x) walks starts)
            (list (shape-select (shape-of stack) axes) (identity-walks axes)
                  (row-starts stack position)))))
