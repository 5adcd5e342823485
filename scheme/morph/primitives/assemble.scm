;;; The primitives that write arrays into windows of a new one.  Windows are
;;; described in (morph primitives view).
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives assemble)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (assemble-primitive
            fold-primitive
            make-assemble
            make-fold))

(define (windows-type operands params)
  (values (dtype-of (car operands)) (car params)))

;; Operands: the base, if any, then the pieces.
;; Params: (shape base? walks ...).  Argument: each piece's starts, appended.
(define-primitive (assemble-primitive assemble)
  #:type windows-type)

(define (make-assemble shape base pieces)
  "Return the array of SHAPE that is BASE, broadcast, with PIECES written over
it.  Each piece is a list (morphism walks starts), whose window lies inside
SHAPE and overlaps neither itself nor another.  BASE is #f if they cover all of
it.  All have one dtype."
  (let* ((filled (remove (lambda (piece) (zero? (size-of (car piece)))) pieces))
         (pieces (if (or base (pair? filled)) filled (list (car pieces)))))
    (if (null? pieces)
        (broadcast base shape)
        (apply-primitive assemble-primitive
                         (append (if base (list (broadcast base shape)) '())
                                 (map first pieces))
                         (cons* shape (and base #t) (map second pieces))
                         (append-map third pieces)))))

;; Params: (shape . walks).  Argument: the starts.
(define-primitive (fold-primitive fold)
  #:type windows-type)

(define (make-fold x shape walks starts)
  "Return zeros of SHAPE, with each element of X added at its place in the window
of WALKS and STARTS, which may overlap itself.  This is the adjoint of a view.
X is not bool."
  (apply-primitive fold-primitive (list x) (cons shape walks) starts))
