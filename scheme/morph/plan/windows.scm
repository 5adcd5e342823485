;;; The groups that compute an assemble or a fold: each writes a window of the
;;; result, or a few that interleave.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan windows)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph plan groups)
  #:use-module (morph plan inline)
  #:use-module (morph plan loops)
  #:use-module (morph plan template)
  #:use-module (morph plan values)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (plan-assemble!
            plan-fold!))

;; Below this many elements times its rank, the steps for an array's borders
;; cost more than writing its inside twice.
(define least-worth-sparing 2048)

(define (write-window! group term value position)
  (set-group-outputs!
   group
   (cons (list term (value-buffer value)
               (position-offset position
                                (contiguous-strides (value-shape value))))
         (group-outputs group))))

;; A piece is the list (value walks starts slot), for its window.
(define (list-pieces value)
  (define rank (vector-length (value-shape value)))
  (let next ((rest ((if (base-of value) cdr identity) (value-operands value)))
             (walks (cddr (value-params value)))
             (starts (value-argument value))
             (slot (value-argument-slot value))
             (pieces '()))
    (if (null? rest)
        (reverse! pieces)
        (next (cdr rest) (cdr walks) (drop starts rank) (+ slot rank)
              (cons (list (car rest) (car walks) (take starts rank) slot)
                    pieces)))))

(define (interleaved? a b)
  "Return true if the pieces A and B have one shape, and alternate in memory."
  (and (equal? (value-shape (first a)) (value-shape (first b)))
       (equal? (second a) (second b))
       (eqv? (car (third a)) (car (third b)))))

(define (count-interleaved pieces)
  "Return how many of the first PIECES to write together, in one pass."
  (let next ((rest (cdr pieces)) (count 1))
    (if (and (pair? rest) (< count most-outputs)
             (interleaved? (car pieces) (car rest)))
        (next (cdr rest) (1+ count))
        count)))

(define (box-extents shape window walks)
  "Return the extents, within SHAPE, of a window that is a box walked forwards
without gaps; or #f."
  (let ((extents (make-vector (vector-length shape) 1)))
    (and (every (lambda (walk extent)
                  (or (= extent 1)
                      (match walk
                        (((axis . 1)) (vector-set! extents axis extent) #t)
                        (_ #f))))
                walks (vector->list window))
         (vector->list extents))))

(define (boxes-around shape starts extents)
  "Return the boxes, each (starts . extents), that cover SHAPE but for one."
  (let ((whole (vector->list shape)))
    (append-map
     (lambda (axis start extent size)
       (filter-map
        (lambda (from count)
          (and (positive? count)
               (cons (append (take starts axis) (list from)
                             (make-list (- (length whole) axis 1) 0))
                     (append (take extents axis) (list count)
                             (drop whole (1+ axis))))))
        (list 0 (+ start extent))
        (list start (- size start extent))))
     (iota (length whole)) starts extents whole)))

(define (base-of value)
  (and (cadr (value-params value)) (car (value-operands value))))

(define (take-over-base! value)
  "Let VALUE's base be computed in VALUE's buffer, if it is stored and nothing
else reads it.  Returns true if so."
  (let ((base (base-of value)))
    (and base
         (memq (value-kind base) '(assemble fold call))
         (= (value-uses base) 1)
         (not (value-buffer base))
         (begin (set-value-buffer! base (value-buffer value)) #t))))

(define (plan-assemble! graph table new-group! value)
  "Make the groups for the assemble VALUE, last first, with (NEW-GROUP! role
value)."
  (define shape (value-shape value))
  (define rank (vector-length shape))
  (define base (base-of value))
  (define pieces ((if base cdr identity) (value-operands value)))
  (define walks (cddr (value-params value)))
  (define slot (value-argument-slot value))

  (define (write-pieces! some first?)
    (let* ((group (new-group! (if first? 'fused 'piece) value))
           (window (value-shape (caar some)))
           (position (add-loops! (group-nest group) window)))
      (for-each (match-lambda
                  ((piece walks starts slot)
                   (write-window! group (request! table group piece position #f)
                                  value
                                  (window-position position window walks starts
                                                   slot shape))))
                some)))

  (define (write-base! starts extents first?)
    (let* ((group (new-group! (if first? 'fused 'piece) value))
           (window (list->vector extents))
           (position (window-position (add-loops! (group-nest group) window)
                                      window (identity-walks (iota rank))
                                      starts #f shape)))
      (write-window! group (request! table group base position #f)
                     value position)))

  (let* ((in-place? (take-over-base! value))
         (hole (and base (not in-place?) (null? (cdr pieces))
                    (not (has-sizes? (list shape (value-shape (car pieces))
                                           (value-argument value))))
                    (>= (value-size value) (* rank least-worth-sparing))
                    (> (* 2 (value-size (car pieces))) (value-size value))
                    (box-extents shape (value-shape (car pieces))
                                 (car walks)))))
    (let next ((left (remove (lambda (piece) (zero? (value-size (car piece))))
                             (list-pieces value))))
      (when (pair? left)
        (let* ((count (count-interleaved left))
               (rest (drop left count)))
          (write-pieces! (take left count) (null? rest))
          (next rest))))
    (cond (in-place?)
          (hole
           (for-each (lambda (slot) (pin! (graph-frame graph) slot))
                     (iota rank slot))
           (for-each (lambda (box) (write-base! (car box) (cdr box) #f))
                     (boxes-around shape (value-argument value) hole)))
          (base (write-base! (make-list rank 0) (vector->list shape) #t)))))

(define (overlapping-axes window walks)
  "Return axes of a window such that it does not overlap itself along the rest."
  (define (long? axis) (>= (vector-ref window axis) 16))
  ;; Vectors run along the free axes: prefer the last, unless it is short.
  (let next ((axes (let ((axes (reverse (iota (vector-length window)))))
                     (append (filter long? axes)
                             (sort (remove long? axes)
                                   (lambda (a b)
                                     (> (vector-ref window a)
                                        (vector-ref window b)))))))
             (taken '()))
    (if (null? axes)
        '()
        (let ((moved (map car (list-ref walks (car axes)))))
          (if (or (null? moved) (any (lambda (axis) (memv axis taken)) moved))
              (cons (car axes) (next (cdr axes) taken))
              (next (cdr axes) (append moved taken)))))))

(define (plan-fold! graph table new-group! value)
  "Make the groups for the fold VALUE, like plan-assemble!."
  (define (own-term group position) (make-term group value position #f))

  (define (add-piece! x walks starts slot)
    (let* ((group (new-group! 'serial value))
           (nest (group-nest group))
           (inside (add-loops! nest (value-shape x)))
           (position (window-position inside (value-shape x) walks starts slot
                                      (value-shape value))))
      (set-nest-serial!
       nest (position-loops nest (map (lambda (axis) (list-ref inside axis))
                                      (overlapping-axes (value-shape x)
                                                        walks))))
      (write-window! group
                     (resolve-term! (own-term group position)
                                    'apply (scalar-op 'add)
                                    (list (load! (own-term group position)
                                                 (value-buffer value))
                                          (request! table group x inside #f)))
                     value position)))

  (define (initial-term group position)
    (if (base-of value)
        (request! table group (base-of value) position #f)
        (resolve-term! (own-term group position) 'constant
                       (add-literal! (graph-frame graph)
                                     (scalar->element 0 (value-dtype value)))
                       '())))

  (for-each (lambda (piece)
              (unless (zero? (value-size (car piece)))
                (apply add-piece! piece)))
            (reverse (list-pieces value)))
  (unless (take-over-base! value)
    (let* ((group (new-group! 'fused value))
           (position (add-loops! (group-nest group) (value-shape value))))
      (write-window! group (initial-term group position) value position))))
