;;; Random operands for the moves of a program: leaves, shapes, axes and slices.
;;; An array is the name of a step.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs operands)
  #:use-module (srfi srfi-1)
  #:use-module (support graphs arrays)
  #:use-module (support graphs builder)
  #:use-module (support graphs numbers)
  #:export (shape type rank extent
            only-type only-extents data-seed
            some-axis some-axes some-type small-extent some-shape
            constant leaf operand-like thinned partner same-shape
            some-slice some-specs regrouped))

(define (shape x) (plain-shape (value-of x)))
(define (type x) (plain-type (value-of x)))
(define (rank x) (length (shape x)))
(define (extent x axis) (list-ref (shape x) axis))
(define (some-axis x) (below (rank x)))
(define (some-axes x) (filter (lambda (_) (chance 0.55)) (iota (rank x))))

;; What a whole program sticks to, or #f: one type; and a list of extents, which
;; gives square shapes, and reshapes and reductions that line up by chance.
(define only-type (make-parameter #f))
(define only-extents (make-parameter #f))

(define (some-type)
  (or (only-type)
      (pick-weighted
       '((14 . f32) (7 . f64) (3 . s32) (3 . s64) (3 . u8) (2 . bool) (2 . f16)
         (2 . bf16) (1 . s8) (1 . s16) (1 . u16) (1 . u32) (1 . u64) (1 . c32)
         (1 . c64)))))

(define (small-extent)
  (if (only-extents)
      (pick (only-extents))
      (pick-weighted `((1 . 0) (6 . 1) (30 . ,(between 2 5))
                       (6 . ,(between 6 19))
                       (2 . ,(pick '(8 16 31 32 33 64 65)))))))

(define (some-shape size)
  "Return a shape of about SIZE elements, or a small one if SIZE is #f."
  (if size
      (let* ((others (list-tabulate
                      (pick '(0 1 1 1 1 2 2))
                      (lambda (_)
                        (pick (list (between 1 4) (between 5 40)
                                    (between 41 130) (pick '(16 64 256)))))))
             (rest (max 1 (quotient size (apply * others)))))
        (shuffled (cons rest others)))
      (list-tabulate (pick (if (only-extents)
                               '(2 2 3 3 4)
                               '(0 1 1 1 2 2 2 2 2 3 3 3 4)))
                     (lambda (_) (small-extent)))))

(define (constant type)
  (case (kind-of type)
    ((bool) (detail-pick '(#t #f)))
    ((signed unsigned) (detail-below 10))
    (else (detail-pick '(0.0 1.0 -1.0 2.0 0.5 -0.75 0.1 3.3)))))

;; Leaves draw on a few seeds, so that two of them are at times the same array.
(define data-seed (make-parameter #f))

(define (leaf shape type)
  (define (data shape)
    (emit! `(sample ,(+ (data-seed) (sharing-below 4)) ',shape ',type)))
  (case (below 16)
    ((0) (emit! `(morph-full ',shape ,(constant type) #:dtype ',type)))
    ((1) (let ((numbers (emit! `(morph-iota ,(apply * shape) #:dtype 's64))))
           (emit! `(morph-cast ,(emit! `(morph-reshape ,numbers ',shape))
                               ',type))))
    ((2 3) (emit! `(morph-transpose ,(data (reverse shape))
                                    ',(reverse (iota (length shape))))))
    ((4) (let ((starts (map (lambda (_) (detail-below 2)) shape)))
           (emit! `(morph-slice ,(data (map 1+ shape)) ',starts
                                ',(map + starts shape)
                                ',(map (const 1) shape)))))
    (else (data shape))))

(define (operand-like x fits? new-shape)
  "Return an earlier step whose shape FITS?, or else a leaf of NEW-SHAPE."
  (let ((known (filter (lambda (name) (fits? (shape name))) (step-names))))
    (if (and (pair? known) (chance 0.6))
        (twin-of (pick known))
        (leaf new-shape (if (chance 0.75) (type x) (some-type))))))

(define (thinned shape)
  "Return SHAPE, or a shape that broadcasts to it."
  (if (chance 0.55)
      shape
      (map (lambda (extent) (if (chance 0.4) 1 extent))
           (drop shape (if (chance 0.5) 0 (below (1+ (length shape))))))))

(define (partner x)
  "Return a step or a constant that broadcasts with X."
  (if (chance 0.2)
      (let ((scalar (constant (if (chance 0.9) (type x) 'f64))))
        ;; A bare boolean is no operand of a quotient, nor beside numbers.
        (if (boolean? scalar)
            (emit! `(morph-full '() ,scalar #:dtype 'bool))
            scalar))
      (operand-like x
                    (lambda (other)
                      (unless-declined
                       (lambda () (common-shape other (shape x)))))
                    (thinned (map (lambda (extent)
                                    (if (= extent 1) (pick '(1 1 3)) extent))
                                  (shape x))))))

(define (same-shape x)
  (operand-like x (lambda (other) (equal? other (shape x))) (shape x)))

(define (some-slice extent)
  "Return (start stop step), inside EXTENT.  The offset is a detail."
  (let* ((step (pick '(1 1 1 1 1 -1 2 -2 3)))
         (most (ceiling-quotient extent (abs step)))
         (count (if (chance 0.5)
                    (max (min most 1) (- most (below 3)))
                    (below (1+ most))))
         (span (max 0 (1+ (* (1- count) (abs step)))))
         (low (detail-below (1+ (- extent span)))))
    (cond ((zero? count) (list low low 1))
          ((positive? step) (list low (+ low span) step))
          (else (list (+ low span -1) (and (positive? low) (1- low)) step)))))

(define (some-specs x)
  (let* ((specs (map (lambda (extent)
                       (case (below 8)
                         ((0 1) #t)
                         ((2) (- (detail-below (* 2 extent)) extent))
                         ((3) `'(slice ,(pick `(#f ,(between -7 7)))
                                       ,(pick `(#f ,(between -7 7)))
                                       ,(pick '(1 1 -1 2 -3))))
                         (else `'(slice ,@(some-slice extent)))))
                     (shape x)))
         (kept (below (1+ (rank x))))
         (specs (case (below 5)
                  ((0) (take specs kept))
                  ((1) (cons ''... (take-right specs kept)))
                  (else specs))))
    (if (chance 0.15)
        (insert-at specs (below (1+ (length specs))) ''new)
        specs)))

(define (regrouped shape)
  "Return another shape with as many elements, by merging or splitting an axis."
  (let* ((axis (below (length shape)))
         (extent (list-ref shape axis))
         (divisors (filter (lambda (n) (zero? (remainder extent n)))
                           (iota 15 2)))
         (changed
          (cond ((and (pair? divisors) (chance 0.4))
                 (let ((n (pick divisors)))
                   (append (take shape axis)
                           (shuffled (list n (quotient extent n)))
                           (drop shape (1+ axis)))))
                ((zero? axis) (shuffled shape))
                (else (replace-at (remove-at shape axis) (1- axis)
                                  (* extent (list-ref shape (1- axis))))))))
    (if (chance 0.3) (regrouped changed) changed)))
