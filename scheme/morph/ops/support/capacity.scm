;;; Bounded arrays at the capacity of their extents, where nothing in their
;;; layout depends on an extent's value.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops support capacity)
  #:use-module (morph core dtypes)
  #:use-module (morph core extents)
  #:use-module (morph core morphism)
  #:use-module (morph core shapes)
  #:use-module ((morph primitives arithmetic) #:select (zeros))
  #:use-module ((morph primitives assemble) #:select (make-assemble))
  #:use-module ((morph primitives view) #:select (identity-walks))
  #:use-module ((rnrs bytevectors) #:select (bytevector-length))
  #:use-module (srfi srfi-1)
  #:export (capacity-shape
            padded-to-capacity
            widened-to-capacity
            storage-span))

(define (capacity-shape x)
  (if (bounds-of x)
      (check-shape
       (list->vector (map (lambda (size extent)
                            (if extent (extent-capacity extent) size))
                          (vector->list (shape-of x))
                          (vector->list (bounds-of x)))))
      (shape-of x)))

(define (padded-to-capacity x)
  "Return X, followed by zeros along each bounded axis."
  (if (bounds-of x)
      (make-assemble (capacity-shape x) (zeros (dtype-of x) #())
                     (list (list x (identity-walks (iota (rank-of x)))
                                 (make-list (rank-of x) 0))))
      x))

(define (storage-span x)
  "Return the least position of an element of the concrete X, and one past the
greatest; 0 and 0 if it has none."
  (define buffer (buffer-of x))
  (define (reach extreme)
    (fold (lambda (extent stride position)
            (+ position (extreme 0 (* (1- extent) stride))))
          (buffer-offset buffer)
          (vector->list (shape-of x)) (vector->list (buffer-strides buffer))))
  (if (zero? (size-of x))
      (values 0 0)
      (values (reach min) (1+ (reach max)))))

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
