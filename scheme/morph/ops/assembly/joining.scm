;;; Joining many small arrays at once.  A plan would have a step for each, which
;;; takes far longer to make than to run.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops assembly joining)
  #:use-module (morph core dtypes)
  #:use-module (morph core extension)
  #:use-module (morph core shapes)
  #:use-module (morph core trace)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph run realize)
  #:use-module (srfi srfi-1)
  #:export (joinable?
            join-at-once))

(define many 32)
(define small-bytes (* 16 1024))

(define (joinable? pieces)
  (and (> (length pieces) many)
       (not (current-trace)) (not (planning?))
       (not (dtype-narrow? (dtype-of (car pieces))))
       (let ((most (/ small-bytes (dtype-size (dtype-of (car pieces))))))
         (every (lambda (x)
                  (and (on-host? x) (not (traced? x)) (not (quantized? x))
                       (not (exposed? x))
                       (<= (present-size (shape-of x)) most)))
                pieces))))

(define (join-at-once shape axis pieces)
  "Return the concrete array of SHAPE that has the list PIECES along AXIS."
  (define dtype (dtype-of (car pieces)))
  (note-values-read!)
  (realize-all! pieces)
  (%join! (make-concrete dtype (check-shape shape)
                         (%make-storage dtype (present-size shape)) 0
                         (contiguous-strides shape) (any placement-of pieces))
          axis pieces))
