;;; The primitives that write arrays into windows of a new one.  Windows are
;;; described in (morph primitives view).
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives assemble)
  #:use-module (ice-9 match)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module ((morph primitives place) #:select (beside))
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (pieces-of
            make-assemble
            small-share?
            small-part?
            small-update?
            make-concatenation
            add-pieces
            make-fold
            view-piece
            piece-through-view
            fills?
            sum-pieces))

(define (windows-type operands params)
  (values (dtype-of (car operands)) (car params)))

(define (pieces-of operands params starts)
  "Return the pieces of an assemble or a fold, as make-assemble takes them."
  (match params
    ((shape base? . walks)
     (let next ((operands (if base? (cdr operands) operands))
                (walks walks)
                (starts starts))
       (if (null? operands)
           '()
           (cons (list (car operands) (car walks)
                       (take starts (vector-length shape)))
                 (next (cdr operands) (cdr walks)
                       (drop starts (vector-length shape)))))))))

(define (empty? piece)
  (known-zero? (size-of (first piece))))

(define (apply-to-pieces primitive shape base pieces)
  (apply-primitive primitive
                   (append (if base (list (broadcast base shape)) '())
                           (map first pieces))
                   (cons* shape (and base #t) (map second pieces))
                   (append-map third pieces)))

(define (transpose-rule of-base)
  "Return the rule that gives the base (OF-BASE cotangent pieces)."
  (lambda (cotangent operands linear params starts)
    (let ((pieces (pieces-of operands params starts)))
      (define of-operand
        (match-lambda
          (#f (of-base cotangent pieces))
          ((x walks starts) (make-view cotangent (shape-of x) walks starts))))
      (map (lambda (piece linear?) (and linear? (of-operand piece)))
           (if (cadr params) (cons #f pieces) pieces)
           linear))))

(define (clear-pieces x pieces)
  (make-assemble (shape-of x) x
                 (map (lambda (piece)
                        (cons (zeros-like (car piece)) (cdr piece)))
                      pieces)))

(define (batch-rule make)
  (lambda (operands batched size params starts)
    (let ((operands (ensure-all-batched operands batched size)))
      (make (batch-shape size (car params))
            (and (cadr params) (car operands))
            (map (match-lambda
                   ((x walks starts)
                    (list x (batch-walks walks) (cons 0 starts))))
                 (pieces-of operands params starts))))))

;; Operands: the base, if any, then the pieces.
;; Params: (shape base? walks ...).  Argument: each piece's starts, appended.
(define-primitive (assemble-primitive assemble)
  #:type windows-type
  #:jvp 'linear
  #:transpose (transpose-rule clear-pieces)
  #:batch (batch-rule (lambda arguments (apply make-assemble arguments))))

(define (make-assemble shape base pieces)
  "Return the array of SHAPE that is BASE, broadcast, with PIECES written over
it.  Each piece is a list (morphism walks starts), whose window lies inside
SHAPE and overlaps neither itself nor another.  BASE is #f if they cover all of
it.  All have one dtype."
  (let* ((filled (remove empty? pieces))
         (kept (if (or base (pair? filled)) filled (list (car pieces)))))
    (fold beside
          (if (null? kept)
              (broadcast base shape)
              (apply-to-pieces assemble-primitive shape base kept))
          (map first (filter empty? pieces)))))

;; A larger share of an array is cheaper to write into a copy.
(define least-ratio 8)

(define (small-share? count whole)
  (<= (* least-ratio count) whole))

(define (small-part? part x)
  (small-share? (present-size (shape-of part)) (present-size (shape-of x))))

(define (small-update? x)
  "Return true if X is pending, and writes a small part over another array."
  (let ((operands (operands-of x)))
    (and (pair? operands) (eq? (kind-of x) 'assemble) (second (params-of x))
         (small-part? (last operands) x))))

(define (make-concatenation arrays axis)
  "Return the list ARRAYS, which differ only along AXIS, joined end to end."
  (let ((shape (vector-copy (shape-of (car arrays))))
        (axes (iota (rank-of (car arrays)))))
    (define (piece x)
      (let ((start (vector-ref shape axis)))
        (vector-set! shape axis (+ start (extent-of x axis)))
        (list x (identity-walks axes)
              (map (lambda (own) (if (= own axis) start 0)) axes))))
    (vector-set! shape axis 0)
    (make-assemble shape #f (map-in-order piece arrays))))

(define (add-pieces shape base pieces)
  "Like make-assemble, but add the PIECES, in order, to BASE or to zeros.  Their
windows may overlap."
  (apply-to-pieces fold-primitive shape base pieces))

;; Operands, params and argument are as for assemble.
(define-primitive (fold-primitive fold)
  #:type windows-type
  #:jvp 'linear
  #:transpose (transpose-rule (lambda (cotangent pieces) cotangent))
  #:batch (batch-rule add-pieces))

(define (make-fold x shape walks starts)
  "Return zeros of SHAPE, with each element of X added at its place in the
window of WALKS and STARTS, which may overlap itself.  This is the adjoint of a
view.  X is not bool."
  (add-pieces shape #f (list (list x walks starts))))

;;; The transpose of a view is a fold, but seldom needs one

(define (undo-window x shape walks starts)
  "Return the array of SHAPE whose window is X, which has each element once."
  (make-view x shape
             (map (lambda (axis)
                    (filter-map (lambda (walk own)
                                  (and=> (assv-ref walk axis)
                                         (lambda (step) (cons own step))))
                                walks (iota (length walks))))
                  (iota (vector-length shape)))
             (map (lambda (walk) (list-ref starts (caar walk))) walks)))

(define (all-move? shape walks)
  (let next ((walks walks) (axis 0))
    (or (null? walks)
        (and (pair? (car walks)) (may-exceed-1? (vector-ref shape axis))
             (next (cdr walks) (1+ axis))))))

(define (view-piece cotangent walks starts)
  "Return the piece that the COTANGENT of a view adds to its array's.  Unless it
is empty, each of its axes moves."
  (if (or (all-move? (shape-of cotangent) walks)
          (known-zero? (size-of cotangent)))
      (list cotangent walks starts)
      (let* ((long (filter (lambda (axis)
                             (may-exceed-1? (extent-of cotangent axis)))
                           (iota (rank-of cotangent))))
             (moving (filter (lambda (axis) (pair? (list-ref walks axis)))
                             long)))
        (list (reshape (sum-along cotangent (lset-difference = long moving))
                       (shape-select (shape-of cotangent) moving))
              (map (lambda (axis) (list-ref walks axis)) moving)
              starts))))

(define (piece-through-view piece walks starts)
  "Return PIECE, of the view with WALKS and STARTS, as one of the array itself."
  (define axes (iota (length starts)))
  (define (distance moves axis)
    (apply + (map (match-lambda
                    ((own . count)
                     (* count (or (assv-ref (list-ref walks own) axis) 0))))
                  moves)))
  (define (outer-walk moves)
    (remove (lambda (move) (eqv? (cdr move) 0))
            (map (lambda (axis) (cons axis (distance moves axis))) axes)))
  (match piece
    ((x own-walks own-starts)
     (let ((moves (map cons (iota (length own-starts)) own-starts)))
       (view-piece x (map outer-walk own-walks)
                   (map (lambda (start axis) (+ start (distance moves axis)))
                        starts axes))))))

(define (may-overlap-itself? piece)
  "Return true if two of PIECE's moves are along one axis."
  (let next ((walks (second piece)) (moves '()) (moved 0))
    (cond ((pair? moves)
           (or (logbit? (caar moves) moved)
               (next walks (cdr moves) (logior moved (ash 1 (caar moves))))))
          (else (and (pair? walks) (next (cdr walks) (car walks) moved))))))

(define (fills? piece shape)
  "Return true if PIECE, from view-piece, has each element of SHAPE once."
  (and (eqv? (size-of (first piece)) (shape-size shape))
       (not (may-overlap-itself? piece))))

(define (piece-bounds piece)
  "Return the least and the greatest index of PIECE's window along each axis."
  (define shape (shape-of (first piece)))
  (define (bounds start axis)
    (let next ((walks (second piece)) (own 0) (low start) (high start))
      (if (null? walks)
          (cons low high)
          (let ((move (* (1- (vector-ref shape own))
                         (or (assv-ref (car walks) axis) 0))))
            (next (cdr walks) (1+ own)
                  (+ low (min move 0)) (+ high (max move 0)))))))
  (map bounds (third piece) (iota (length (third piece)))))

(define (apart? boxes)
  "Return true if cuts along one axis after another part all of BOXES, which are
as piece-bounds gives them."
  (or (null? (cdr boxes))
      (and (pair? (car boxes))
           (let next ((left (sort boxes (lambda (a b) (< (caar a) (caar b)))))
                      (run '())
                      (end -1))
             (cond ((and (pair? left) (or (null? run) (<= (caaar left) end)))
                    (next (cdr left) (cons (cdar left) run)
                          (max end (cdaar left))))
                   (else (and (apart? run)
                              (or (null? left) (next left '() -1)))))))))

(define (disjoint? pieces)
  "Return true if no element is in PIECES twice, whatever the run-time sizes."
  (define (sized? piece)
    (has-sizes? (cons (shape-of (first piece)) (cdr piece))))
  (and (not (any may-overlap-itself? pieces))
       (or (null? (cdr pieces))
           (and (not (any sized? pieces))
                (apart? (map piece-bounds pieces))))))

(define (sum-pieces shape base pieces)
  "Like add-pieces, for PIECES from view-piece, but adding only if it must."
  (let ((x (caar pieces))
        (filled (remove empty? pieces)))
    (cond ((null? filled) (or base (zeros (dtype-of x) shape)))
          ((or base (not (disjoint? filled))) (add-pieces shape base filled))
          ((not (eqv? (apply + (map (compose size-of first) filled))
                      (shape-size shape)))
           (make-assemble shape (zeros (dtype-of x) shape) filled))
          ((pair? (cdr filled)) (make-assemble shape #f filled))
          (else (match filled
                  (((x walks starts)) (undo-window x shape walks starts)))))))

(define (transpose-view cotangent operands linear params starts)
  (list (sum-pieces (shape-of (car operands)) #f
                    (list (view-piece cotangent (cdr params) starts)))))

(add-rules! view-primitive #:transpose transpose-view)
