;;; Boxes: the rectangular parts of an array.  A box is a list with a range,
;;; (start . count), for each axis.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding boxes)
  #:use-module (morph graph node)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (range-start range-count range-end range-between block-range
            whole-box box-shape box-empty? box-inside? box-overlap box-hull
            relative-to
            cut-box
            join-boxes))

(define range-start car)
(define range-count cdr)

(define (range-end range)
  (+ (range-start range) (range-count range)))

(define (range-between start end)
  (cons start (max 0 (- end start))))

(define (block-range extent blocks index)
  "Return the range of block number INDEX, when EXTENT is cut into BLOCKS.  The
first ones are longer by one if it does not divide."
  (let ((short (quotient extent blocks))
        (longer (remainder extent blocks)))
    (cons (+ (* index short) (min index longer))
          (if (< index longer) (1+ short) short))))

(define (whole-box shape)
  (map (lambda (extent) (cons 0 extent)) (vector->list shape)))

(define (box-shape box)
  (list->vector (map range-count box)))

(define (box-empty? box)
  (any (lambda (range) (zero? (range-count range))) box))

(define (box-inside? inner outer)
  (or (box-empty? inner)
      (every (lambda (inner outer)
               (<= (range-start outer) (range-start inner)
                   (range-end inner) (range-end outer)))
             inner outer)))

(define (combine-boxes start end a b)
  (map (lambda (a b)
         (range-between (start (range-start a) (range-start b))
                        (end (range-end a) (range-end b))))
       a b))

(define (box-overlap a b)
  "Return the box that A and B have in common, or #f."
  (let ((box (combine-boxes max min a b)))
    (and (not (box-empty? box)) box)))

(define (box-hull a b)
  (combine-boxes min max a b))

(define (relative-to box index)
  "Return the array's INDEX, a list, as an index of its BOX."
  (map (lambda (i range) (- i (range-start range))) index box))

(define (corner inner outer)
  (relative-to outer (map range-start inner)))

(define (all-walks box)
  (identity-walks (iota (length box))))

(define* (cut-box x box #:optional (held (whole-box (shape-of x))))
  "Return an array's BOX, out of X, which is its box HELD."
  (if (box-empty? box)
      (zeros (dtype-of x) (box-shape box))
      (make-view x (box-shape box) (all-walks box) (corner box held))))

(define (join-boxes dtype box pieces)
  "Return an array's BOX, from the alist PIECES of the boxes that cover it and
their elements."
  (cond ((null? pieces) (zeros dtype (box-shape box)))
        ((null? (cdr pieces)) (cdar pieces))
        (else (make-assemble (box-shape box) #f
                             (map (lambda (piece)
                                    (list (cdr piece) (all-walks box)
                                          (corner (car piece) box)))
                                  pieces)))))
