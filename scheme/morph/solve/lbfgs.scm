;;; Minimization by L-BFGS.
;;;
;;; A turn tries one step, so the line search needs no loop of its own.  A step
;;; that does not descend enough is shortened.  One that does is taken, and then
;;; lengthened if the slope is still steep, or else remembered.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph solve lbfgs)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module ((morph primitives leaves) #:select (make-iota))
  #:use-module (morph solve iteration)
  #:export (lbfgs))

;;; The memory is (moves changes inverse products scale count).  The rows of the
;;; first two are a ring of the last steps s, and of the gradient's changes y.
;;; PRODUCTS has each s.y, and INVERSE inverts the triangle of s.y for each s
;;; and each y that is no older.  With it, the two loops of the usual recursion
;;; are products of matrices (Byrd, Nocedal and Schnabel, 1994).

(define depth 10)

(define (empty-memory x)
  (define (zeros . shape) (apply floating-zeros (morph-dtype x) shape))
  (let ((ring (zeros depth (morph-size x))))
    (list ring ring (zeros depth depth) (zeros depth) (zeros) (counter))))

(define (remember memory wanted? move change product)
  "Return MEMORY, with MOVE and CHANGE in place of the oldest if WANTED?."
  (match-let* (((moves changes inverse products scale count) memory)
               (slot (morph-and wanted? (morph= (make-iota depth) count)))
               (row (morph-unsqueeze slot 1))
               ;; The oldest pair's column has nothing outside its row.
               (kept (morph-where row 0 inverse))
               (column (morph/ (morph- slot (inner kept (inner moves change)))
                               product)))
    (list (morph-where row move moves) (morph-where row change changes)
          (morph-where slot (morph-unsqueeze column 1) kept)
          (morph-where slot product products)
          (morph-where wanted? (morph/ product (inner change change)) scale)
          (let ((next (morph+ count wanted?)))
            (morph-where (morph< next depth) next 0)))))

(define (quasi-newton-step memory gradient)
  (define (combine rows weights) (inner (morph-transpose rows) weights))
  (match-let* (((moves changes inverse products scale _) memory)
               (back (inner inverse (inner moves gradient)))
               (middle (morph* scale (morph- (combine changes back) gradient)))
               (forth (combine inverse (morph+ (morph* products back)
                                               (inner changes middle)))))
    (morph- middle (combine moves forth))))

(define (shortening slope change)
  "Return the share of a step at which a parabola is least, within bounds."
  (let ((share (morph/ slope (morph* 2 (morph- slope change)))))
    (morph-where (morph> share 0.1) (morph-minimum share 0.5) 0.1)))

;; It gives up after this many turns with no new low of value or gradient.
(define patience 30)

(define (lbfgs f start tolerance limit)
  "Return a minimum of F near START, and the count of steps."
  (define (point-at x)
    (define-values (value gradient) ((morph-value-and-grad f) x))
    (list x value gradient (largest gradient)))
  (define first-point (point-at start))
  (define-values (first-value first-gradient first-steepness)
    (apply values (cdr first-point)))
  (define sound? (morph-isfinite (morph+ first-value first-steepness)))
  (define goal (morph* tolerance (morph-minimum first-steepness 1)))
  (define horizon
    (morph/ (morph-maximum (largest start) 1) (expt (epsilon start) 2)))
  (define (going? point step memory lows idle steps)
    (match-let (((x _ _ steepness) point))
      (morph-and sound? (morph> steepness goal) (morph<= (largest x) horizon)
                 (morph< idle patience) (morph< steps limit))))
  (define (turn point step memory lows idle steps)
    (match-let* (((x value gradient _) point)
                 ((and trial (_ new-value new-gradient steepness))
                  (point-at (morph+ x step)))
                 (slope (inner gradient step))
                 (new-slope (inner new-gradient step))
                 (change (refined-change value new-value slope new-slope
                                         (epsilon x)))
                 (taken? (morph-and (morph< change (morph* 1e-4 slope))
                                    (morph-isfinite (morph+ change new-slope))))
                 (curved? (morph-and taken?
                                     (morph> new-slope (morph* 0.9 slope))))
                 (memory (remember memory curved? step
                                   (morph- new-gradient gradient)
                                   (morph- new-slope slope)))
                 (news (list new-value steepness))
                 (lower (map (lambda (new low)
                               (morph-and taken? (morph< new low)))
                             news lows)))
      (values (choose taken? trial point)
              (morph-where curved? (quasi-newton-step memory new-gradient)
                           (morph* step (morph-where taken? 4
                                                     (shortening slope
                                                                 change))))
              memory (map morph-where lower news lows)
              (morph-where (apply morph-or lower) 0 (morph+ idle 1))
              (morph+ steps 1))))
  (define-values (point step memory lows idle steps)
    (morph-while going? turn first-point
                 (morph* (morph/ first-gradient (morph-norm first-gradient))
                         (morph- (morph-maximum (morph* 1e-3 (largest start))
                                                1)))
                 (empty-memory start) (list first-value first-steepness)
                 (counter) (counter)))
  (match-let* (((x value _ steepness) point)
               (steep? (morph> steepness goal))
               ;; Rounding may keep the gradient of a large value from the goal.
               (level? (morph<= steepness
                                (morph* (morph-sqrt tolerance)
                                        (morph-maximum
                                         (morph/ (morph-abs value)
                                                 (morph-maximum (largest x) 1))
                                         (morph* (morph-sqrt tolerance)
                                                 first-steepness)
                                         1)))))
    (checked (list x steps)
             "after ~a steps, the value is ~a and the gradient reaches ~a"
             (list steps value steepness)
             (list (morph-not sound?)
                   "the value or its gradient is infinite or NaN at the start"
                   #f)
             (list (morph-and steep? (morph> (largest x) horizon))
                   "the value falls without end"
                   "if there is a minimum, start nearer its size")
             (out-of-steps (morph-and steep? (morph< idle patience)))
             (list (morph-and steep? (morph-not level?))
                   "the step has shrunk to nothing"
                   "the procedure may have a kink there, or give NaN just \
beyond"))))
