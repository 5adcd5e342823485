;;; Indices and row-major positions, for references that go element by element.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support positions)
  #:use-module (srfi srfi-1)
  #:export (index-space
            flat))

(define (index-space shape)
  "Return every index into SHAPE, in row-major order."
  (fold-right (lambda (extent tails)
                (append-map (lambda (i)
                              (map (lambda (tail) (cons i tail)) tails))
                            (iota extent)))
              '(()) shape))

(define (flat index shape)
  "Return the row-major position of INDEX in SHAPE."
  (fold (lambda (i extent position) (+ (* position extent) i)) 0 index shape))
