;;; Setting a small part of an array at once, and in place; see (morph graph
;;; revision).
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops indexing updates)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph graph build)
  #:use-module (morph graph donation)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph graph revision)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives view)
  #:use-module ((morph run growth) #:select (cut-as-usual!))
  #:use-module (morph run realize)
  #:use-module (srfi srfi-1)
  #:export (revisable?
            revise-plainly
            updatable?
            update-elements
            note-update!
            update-at-once))

;; A few updates of a pending array, such as those of its edges, are done in
;; place by its own plan.  This many are taken for the beginning of a loop.
(define long-run 8)

(define (ordinary? x)
  (and (on-host? x) (not (traced? x)) (not (quantized? x)) (not (donated? x))))

(define (revisable? x)
  "Return true if X is a morphism that an update has just made."
  (and (morphism? x) (not (primitive-of x))
       (let ((buffer (buffer-of x)))
         (and buffer (revision? (raw-storage buffer))
              (not (concrete-view? x)) (not (exposed? x))))))

(define (revise-plainly x specs value)
  "Return the revisable X with VALUE in the part that SPECS select; or #f if
anything needs a closer look."
  (cond ((number? value)
         (%revise-at x specs
                     (with-origin 'morph-set
                       (scalar->element value (dtype-of x)))
                     cpu-device))
        ((and (morphism? value) (eq? (dtype-of value) (dtype-of x))
              (or (placement-of x) (not (placement-of value)))
              (or (eq? (rank-of value) 0) (small-part? value x))
              (ordinary? value) (not (exposed? value)))
         (or (concrete? value) (realize-at-once! value)
             (with-origin 'morph-set (realized value)))
         (%revise-at x specs value cpu-device))
        (else #f)))

(define (in-long-run? x most)
  "Return true if X comes of many updates in a row, and not of a donation within
MOST of them."
  (let next ((x x) (count 0))
    (let ((operands (operands-of x)))
      (if (and (< count most) (small-update? x))
          (next (car operands) (1+ count))
          (and (>= count long-run) (not (donation? x)))))))

(define (note-update! x)
  "Note that X gets a pending update.  If a gradient's loop is filling it in,
one late cut would store every version."
  (when (and (being-differentiated? x) (in-long-run? x long-run))
    (note-values-read!)
    (cut-as-usual!)))

(define (as-revision x)
  "Return the value of X, a pending array that nothing else has seen."
  (let* ((buffer (buffer-of (realized (lazy-copy x))))
         (result (make-concrete (dtype-of x) (shape-of x)
                                (first-revision (dtype-of x)
                                                (peek-storage buffer))
                                0 (buffer-strides buffer) (placement-of x))))
    ;; Neither a user nor a donation may write to it: earlier revisions read it.
    (share-buffer! (buffer-of result))
    result))

;; Updating an element takes as long as copying this many bytes.
(define element-bytes 2048)

(define (updatable? x)
  "Return true if X is a stored array that is worth updating in place."
  (and (concrete? x) (ordinary? x) (not (exposed? x)) (not (donation? x))
       (not (planning?)) (not (dtype-narrow? (dtype-of x)))
       (>= (present-bytes x) element-bytes)))

(define (revise-each x places elements)
  (define storage (peek-storage (buffer-of places)))
  (define (element array position)
    (make-concrete-view array #() position #()))
  (fold (lambda (position x)
          (let ((place (%element-ref storage 's64 position)))
            (and x (>= place 0)
                 (%revise x (element x place) (element elements position)))))
        x (iota (present-size (shape-of places)))))

(define (update-elements x places elements whole)
  "Return the updatable X with ELEMENTS at PLACES in its storage, one after
another; or #f if they are many.  (WHOLE) is the same, pending."
  (define count (present-size (shape-of places)))
  (and (<= element-bytes (* count element-bytes) (present-bytes x))
       (ordinary? places) (ordinary? elements)
       (begin
         (note-values-read!)
         (or (and (revisable? x)
                  (or (placement-of x)
                      (not (or (placement-of places) (placement-of elements))))
                  (revise-each x (realized (lazy-copy places))
                               (realized (lazy-copy elements))))
             (as-revision (whole))))))

(define (update-at-once x piece walks starts)
  "Return X with PIECE in the window of WALKS and STARTS, realized; or #f if
that is better left to a plan."
  (and (small-part? piece x)
       (positive? (present-size (shape-of piece)))
       (ordinary? x) (ordinary? piece) (not (planning?))
       (not (donation? x)) (not (dtype-narrow? (dtype-of x)))
       (or (concrete? x) (in-long-run? x most-positive-fixnum))
       (begin (note-values-read!)
              (or (and (revisable? x)
                       (or (placement-of x) (not (placement-of piece)))
                       (%revise x (make-view x (shape-of piece) walks starts)
                                (realized (snapshot piece))))
                  (as-revision
                   (make-assemble (shape-of x) x
                                  (list (list piece walks starts))))))))
