;;; The primitives that write arrays into windows of a new one.  Windows are
;;; described in (morph primitives view).
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives assemble)
  #:use-module (ice-9 match)
  #:use-module (morph core shapes)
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
            make-concatenation
            make-fold))

(define (windows-type operands params)
  (values (dtype-of (car operands)) (car params)))

(define (pieces-of operands params starts)
  "Return the pieces of an assemble node, as make-assemble takes them."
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

(define (transpose-assemble cotangent operands linear params starts)
  (let ((pieces (pieces-of operands params starts)))
    (define (of-piece piece)
      (match piece
        ((x walks starts) (make-view cotangent (shape-of x) walks starts))))
    (define (of-base)
      (make-assemble (car params) cotangent
                     (map (lambda (piece)
                            (cons (zeros-like (car piece)) (cdr piece)))
                          pieces)))
    (map (lambda (piece linear?)
           (and linear? (if piece (of-piece piece) (of-base))))
         (if (cadr params) (cons #f pieces) pieces)
         linear)))

(define (batch-assemble operands batched size params starts)
  (let ((operands (map (lambda (x batched?) (ensure-batched x batched? size))
                       operands batched)))
    (make-assemble (batch-shape size (car params))
                   (and (cadr params) (car operands))
                   (map (match-lambda
                          ((x walks starts)
                           (list x (batch-walks walks) (cons 0 starts))))
                        (pieces-of operands params starts)))))

;; Operands: the base, if any, then the pieces.
;; Params: (shape base? walks ...).  Argument: each piece's starts, appended.
(define-primitive (assemble-primitive assemble)
  #:type windows-type
  #:jvp 'linear
  #:transpose transpose-assemble
  #:batch batch-assemble)

(define (make-assemble shape base pieces)
  "Return the array of SHAPE that is BASE, broadcast, with PIECES written over
it.  Each piece is a list (morphism walks starts), whose window lies inside
SHAPE and overlaps neither itself nor another.  BASE is #f if they cover all of
it.  All have one dtype."
  (define (empty? piece) (zero? (size-of (first piece))))
  (let* ((filled (remove empty? pieces))
         (kept (if (or base (pair? filled)) filled (list (car pieces)))))
    (fold beside
          (if (null? kept)
              (broadcast base shape)
              (apply-primitive assemble-primitive
                               (append (if base
                                           (list (broadcast base shape))
                                           '())
                                       (map first kept))
                               (cons* shape (and base #t) (map second kept))
                               (append-map third kept)))
          (map first (filter empty? pieces)))))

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

;; Params: (shape . walks).  Argument: the starts.
(define-primitive (fold-primitive fold)
  #:type windows-type
  #:jvp 'linear
  #:transpose (lambda (cotangent operands linear params starts)
                (list (make-view cotangent (shape-of (car operands))
                                 (cdr params) starts)))
  #:batch (lambda (operands batched size params starts)
            (make-fold (car operands) (batch-shape size (car params))
                       (batch-walks (cdr params)) (cons 0 starts))))

(define (make-fold x shape walks starts)
  "Return zeros of SHAPE, with each element of X added at its place in the
window of WALKS and STARTS, which may overlap itself.  This is the adjoint of a
view.  X is not bool."
  (apply-primitive fold-primitive (list x) (cons shape walks) starts))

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

(define (transpose-view cotangent operands linear params starts)
  (let* ((source (car operands))
         (shape (shape-of source))
         (axes (iota (rank-of cotangent)))
         (long (filter (lambda (axis)
                         (may-exceed-1? (extent-of cotangent axis)))
                       axes))
         (moving (filter (lambda (axis) (pair? (list-ref (cdr params) axis)))
                         long))
         (walks (map (lambda (axis) (list-ref (cdr params) axis)) moving))
         (moved (map car (concatenate walks))))
    (list
     (if (zero? (size-of cotangent))
         (zeros-like source)
         (let ((x (reshape (sum-along cotangent (lset-difference = long moving))
                           (shape-select (shape-of cotangent) moving))))
           (cond ((not (equal? moved (delete-duplicates moved)))
                  (make-fold x shape walks starts))
                 ((eqv? (size-of x) (size-of source))
                  (undo-window x shape walks starts))
                 (else (make-assemble shape (zeros-like source)
                                      (list (list x walks starts))))))))))

(add-rules! view-primitive #:transpose transpose-view)
