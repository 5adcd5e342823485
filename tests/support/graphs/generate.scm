;;; Random programs over the public interface.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs generate)
  #:use-module (srfi srfi-1)
  #:use-module (support graphs arrays)
  #:use-module (support graphs builder)
  #:use-module (support graphs moves)
  #:use-module (support graphs operands)
  #:export (random-program
            variations-of))

(define (move! moves x)
  (let ((new (emit! ((pick-weighted moves) x))))
    ;; Emptiness spreads to all that follows, so it is kept rare.
    (when (and (memv 0 (shape new)) (not (memv 0 (shape x))) (chance 0.75))
      (decline))
    new))

(define (grow! moves tips)
  "Emit one of MOVES, and return the new list of the TIPS: the unused results."
  (let* ((x (if (chance 0.8) (car tips) (twin-of (pick (step-names)))))
         (new (attempt (lambda () (move! moves x)))))
    (if new
        (cons new (delq x tips))
        (grow! moves tips))))

(define (first-leaf! size)
  (or (attempt (lambda () (leaf (some-shape size) (some-type))))
      (first-leaf! size)))

(define (size-for seed)
  "Return about how many elements the arrays of SEED have, or #f for few."
  (define (from least spread)
    (+ least (modulo (* seed 7919) spread)))
  (cond ((= (modulo seed 128) 63) (from 150000 200000)) ; several threads
        ((= (modulo seed 32) 7) (from 10000 50000))     ; several tiles
        ((memv (modulo seed 16) '(3 10)) (from 300 5000))
        (else #f)))

(define (variations-of seed)
  (if (size-for seed) '(0 1) '(0 1 2)))

(define (random-program seed variation)
  "Return a program, and the list of the names of its roots.  Programs with one
SEED and another VARIATION, 0 to 2, mostly have one structure."
  (define size (size-for seed))
  ;; Integers make every result exact, however the program goes on.
  (define planning? (zero? (modulo seed 3)))
  (define (steps-wanted)
    (between 1 (cond ((not size) 12) ((< size 10000) 7) (else 4))))
  (build-program
   seed variation (if size (+ 20000 (* 2 size)) 3000)
   (lambda ()
     (parameterize ((data-seed (detail-below 100000))
                    (only-type (and planning? (pick '(s64 s64 s32 f32))))
                    (only-extents (and planning?
                                       (pick '((2) (3) (4) (2 4) (2 3 6)
                                               (1 2 4 8) (4 16))))))
       (let ((tips (fold (lambda (_ tips)
                           (grow! (if planning? planning-moves all-moves) tips))
                         (list (first-leaf! size))
                         (iota (steps-wanted)))))
         (delete-duplicates
          (append tips (filter (lambda (_) (chance 0.04)) (step-names)))))))))
