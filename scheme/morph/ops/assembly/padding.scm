;;; Extending an array past its ends, with a constant or with its own elements.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops assembly padding)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops indexing indices)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module ((morph primitives place) #:select (beside))
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (pad-constant
            gather-continued
            pad-from-self))

;; A run fills part of one axis of the result.  It copies COUNT positions, which
;; begin at SOURCE and are STEP apart, to those that begin at PLACE and are
;; SPACING apart; and does so REPEATS times, PERIOD further on each time.
(define-record-type <run>
  (make-run place spacing source step count repeats period)
  run?
  (place run-place)
  (spacing run-spacing)
  (source run-source)
  (step run-step)
  (count run-count)
  (repeats run-repeats)
  (period run-period))

(define (single-run place source step count)
  (make-run place 1 source step count 1 0))

(define (run-axes run axis)
  "Return (extent walk-in-source walk-in-result) for each axis that RUN, along
AXIS, gives a piece.  Extents of 1 are left out, to stay within the rank limit."
  (define (walk step)
    (if (known-zero? step) '() (list (cons axis step))))
  (remove (lambda (entry) (known= (first entry) 1))
          `((,(run-repeats run) () ,(walk (run-period run)))
            (,(run-count run) ,(walk (run-step run))
             ,(walk (run-spacing run))))))

(define (runs->piece x runs)
  "Return the piece for make-assemble that RUNS, one for each axis, take of X."
  (let ((axes (append-map run-axes runs (iota (rank-of x)))))
    (list (make-view x (list->vector (map first axes)) (map second axes)
                     (map run-source runs))
          (map third axes)
          (map run-place runs))))

;;; A constant

(define (surviving-run extent low interior padded)
  "Return the run of those of EXTENT positions that lie inside PADDED, once they
are INTERIOR apart and shifted by LOW."
  (let* ((spacing (1+ interior))
         (first (max 0 (ceiling-quotient (- low) spacing)))
         (end (min extent (ceiling-quotient (- padded low) spacing))))
    (make-run (+ low (* first spacing)) spacing first 1 (max 0 (- end first))
              1 0)))

(define (pad-constant x shape lows interiors fill)
  "Return the array of SHAPE that holds X, shifted by the list LOWS and with
gaps of INTERIORS between its elements, and the rank-0 FILL elsewhere."
  (let* ((runs (map surviving-run (shape-list x) lows interiors
                    (vector->list shape)))
         (counts (list->vector (map run-count runs))))
    (cond ((known-zero? (shape-size shape)) (empty-view x shape))
          ((known-zero? (shape-size counts)) (beside x (broadcast fill shape)))
          ((every known= (vector->list counts) (vector->list shape))
           (make-view x shape (identity-walks (iota (rank-of x)))
                      (map run-source runs)))
          (else (make-assemble shape fill (list (runs->piece x runs)))))))

;;; The array's own elements
;;;
;;; A mode continues an axis for ever in both directions.  The result is the
;;; stretch of that from FROM below TO, in at most four runs however long it is.

(define (edge-runs extent from to)
  (define (run begin end source step)
    (single-run (- begin from) source step (- end begin)))
  (list (run from (min to 0) 0 0)
        (run (max from 0) (min to extent) (max from 0) 1)
        (run (max from extent) to (1- extent) 0)))

(define (periodic-runs length phases from to)
  "Return the runs of an axis made of laps of LENGTH positions.  With two PHASES
every other lap goes backwards, from the position LENGTH."
  (define (run begin count repeats)
    (let ((backwards? (= 1 (modulo (floor-quotient begin length) phases)))
          (within (modulo begin length)))
      (make-run (- begin from) 1 (if backwards? (- length within) within)
                (if backwards? -1 1) count repeats (* phases length))))
  (let* ((laps-begin (min to (* length (ceiling-quotient from length))))
         (laps (quotient (- to laps-begin) length))
         (laps-end (+ laps-begin (* laps length))))
    (cons* (run from (- laps-begin from) 1)
           (run laps-end (- to laps-end) 1)
           (map (lambda (phase)
                  (run (+ laps-begin (* phase length)) length
                       (ceiling-quotient (- laps phase) phases)))
                (iota phases)))))

(define (mode-runs mode extent from to)
  (filter (lambda (run)
            (and (positive? (run-count run)) (positive? (run-repeats run))))
          (cond ((or (eq? mode 'edge) (= extent 1) (<= 0 from to extent))
                 (edge-runs extent from to))
                ((eq? mode 'wrap) (periodic-runs extent 1 from to))
                (else (periodic-runs (1- extent) 2 from to)))))

(define (copy-runs x shape runs-by-axis)
  (let ((pieces (map (lambda (runs) (runs->piece x runs))
                     (combinations runs-by-axis))))
    (if (null? (cdr pieces))
        (reshape (first (car pieces)) shape)
        (make-assemble shape #f pieces))))

;; The pieces multiply with each padded axis, so past this many the remaining
;; axes take another pass.
(define max-pieces 32)

(define (gather-continued x axis extent low mode)
  "Like pad-from-self along one AXIS, to EXTENT, where X's length or LOW, a size
or an array, is known only at run time."
  (define (array n) (if (morphism? n) (cast n 's64) (make-constant n 's64)))
  (define positions (subtract (make-iota extent) (array low)))
  (define (reflected)
    (let* ((period (array (max 1 (* 2 (1- (extent-of x axis))))))
           (within (elementwise 'modulo positions period)))
      (elementwise 'minimum within (subtract period within))))
  (gather-selection x (select-axes x (list (if (eq? mode 'reflect)
                                               (reflected)
                                               positions))
                                   (list axis) axis)
                    (if (eq? mode 'wrap) 'wrap 'clamp)))

(define (pad-from-self x shape lows mode)
  "Return the array of SHAPE that holds X, shifted by the list LOWS and
continued by MODE: edge, reflect or wrap.  X has elements if SHAPE has."
  (if (dynamic? (size-of x))
      (fold (lambda (axis extent low x)
              (if (and (known-zero? low) (known= extent (extent-of x axis)))
                  x
                  (gather-continued x axis extent low mode)))
            x (iota (rank-of x)) (vector->list shape) lows)
      (pad-by-runs x shape lows mode)))

(define (pad-by-runs x shape lows mode)
  (define (whole extent)
    (list (single-run 0 0 1 extent)))
  (if (zero? (shape-size shape))
      (empty-view x shape)
      (let loop ((x x) (axis 0) (reached (shape-of x)) (pieces 1)
                 (runs-by-axis (list->vector (map whole (shape-list x)))))
        (define (copy)
          (copy-runs x reached (vector->list runs-by-axis)))
        (if (= axis (rank-of x))
            (copy)
            (let* ((from (- (list-ref lows axis)))
                   (extent (vector-ref shape axis))
                   (runs (mode-runs mode (extent-of x axis) from
                                    (+ from extent))))
              (if (> (* pieces (length runs)) max-pieces)
                  (loop (copy) axis reached 1
                        (list->vector (map whole (vector->list reached))))
                  (loop x (1+ axis) (with-entry reached axis extent)
                        (* pieces (length runs))
                        (with-entry runs-by-axis axis runs))))))))
