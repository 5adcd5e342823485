;;; Bounded arrays at the capacity of their extents, where nothing in their
;;; layout depends on an extent's value.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops bundles capacity)
  #:use-module (morph core dtypes)
  #:use-module (morph core extents)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module ((morph primitives arithmetic) #:select (zeros))
  #:use-module ((morph primitives assemble) #:select (make-assemble))
  #:use-module ((morph primitives view) #:select (identity-walks))
  #:use-module ((rnrs bytevectors) #:select (bytevector-length))
  #:use-module (srfi srfi-1)
  #:export (bounds-of
            capacity-shape
            padded-to-capacity
            widened-to-capacity))

(define (bounds-of x)
  "Return #f, or the list of the extent, or #f, that each axis of X has."
  (let ((bounds (map variable-name (vector->list (shape-of x)))))
    (and (any identity bounds) bounds)))

(define (capacity-shape x)
  (check-shape (map-sizes (lambda (size)
                            (if (variable-name size)
                                (extent-capacity (variable-name size))
                                (present-value size)))
                          (shape-of x))))

(define (padded-to-capacity x)
  "Return X, followed by zeros along each bounded axis."
  (if (bounds-of x)
      (make-assemble (capacity-shape x) (zeros (dtype-of x) #())
                     (list (list x (identity-walks (iota (rank-of x)))
                                 (make-list (rank-of x) 0))))
      (with-fixed-shape x)))

(define (widened-to-capacity x)
  "Return the view that goes on from the concrete X to its capacity, or #f if
its storage has no room for that."
  (define buffer (buffer-of x))
  (define storage (buffer-storage buffer))
  (define wide
    (make-concrete (dtype-of x) (capacity-shape x) storage
                   (buffer-offset buffer) (buffer-strides buffer)))
  (define-values (low high) (storage-span wide))
  ;; An empty view has forgotten its layout.
  (and (or (positive? (size-of x)) (zero? (size-of wide)))
       (>= low 0)
       (<= high (dtype-capacity (dtype-of x) (bytevector-length storage)))
       wide))
