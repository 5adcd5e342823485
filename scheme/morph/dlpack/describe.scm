;;; A value as DLPack sees it: a base, which is a concrete array of whole bytes,
;;; and a sidecar, which is an alist that gives the rest of its meaning.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph dlpack describe)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extents)
  #:use-module (morph core placement)
  #:use-module (morph core shapes)
  #:use-module (morph graph build)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph quantized)
  #:use-module (morph ops bundles capacity)
  #:use-module (morph ops bundles record)
  #:use-module (morph run realize)
  #:use-module (srfi srfi-1)
  #:export (plain?
            describe))

(define (plain? x)
  "Return true if the morphism X has no sidecar."
  (not (or (quantized? x) (dtype-packed? (dtype-of x)) (bounds-of x))))

(define (describe-packed x)
  (define buffer (buffer-of x))
  (define dtype (dtype-of x))
  (define size (dtype-size dtype))
  (define-values (low high) (storage-span x))
  ;; The base starts with an element that starts a byte.
  (define first (- low (remainder low (denominator size))))
  (define extents (vector->list (shape-of x)))
  (define shape
    (if (and (contiguous? x) (= first low) (pair? extents)
             (integer? (* size (last extents))))
        (list->vector (append (drop-right extents 1)
                              (list (* size (last extents)))))
        (vector (dtype-bytes dtype (- high first)))))
  (values (make-concrete 'u8 shape (buffer-storage buffer) (* size first)
                         (contiguous-strides shape) (placement-of x))
          `((dtype (name . ,dtype)
                   (bits . ,(dtype-bits dtype))
                   (packing . low-bits-first)
                   (shape . ,(vector-copy (shape-of x)))
                   (strides . ,(vector-copy (buffer-strides buffer)))
                   (offset . ,(if (zero? high)
                                  0
                                  (- (buffer-offset buffer) first)))))))

(define (describe-quantized x)
  (let* ((parts (operands-of x))
         (scale (and (pair? (cdr parts)) (second parts)))
         (scheme (quant-scheme x)))
    (realize-all! parts)
    (values (first parts)
            `((quant (scheme . ,scheme)
                     (block-size . ,(quant-block-size x))
                     (block-bytes
                      . ,(scheme-block-bytes scheme (quant-block-size x)))
                     (axis . ,(quant-axis x))
                     (shape . ,(vector-copy (shape-of x)))
                     (scale . ,(and scale 0)))
              ,@(if scale
                    `((buffers ((name . scale) (array . ,scale))))
                    '())))))

(define (extents-of x slot)
  "Return the sidecar's entries for the bounded axes of X, which is in SLOT."
  (filter-map (lambda (extent axis)
                (and extent
                     `((name . ,(extent-name extent))
                       (min . ,(extent-minimum extent))
                       (capacity . ,(extent-capacity extent))
                       (axis . ,axis)
                       (slot . ,slot))))
              (or (bounds-of x) '())
              (iota (rank-of x))))

(define (add-extents sidecar extents)
  (if (null? extents) sidecar `(,@sidecar (extents ,@extents))))

(define (describe-bundle bundle)
  (define members (bundle-members bundle))
  (define (slot member offset)
    `((name . ,(car member))
      (dtype . ,(dtype-of (cdr member)))
      (shape . ,(vector-copy (capacity-shape (cdr member))))
      (byte-offset . ,offset)))
  (values (bundle-bytes bundle)
          (add-extents `((bundle ,@(map slot members (bundle-offsets bundle))))
                       (append-map extents-of (map cdr members)
                                   (iota (length members))))
          #f))

(define (describe-unbounded x)
  (cond ((quantized? x) (describe-quantized x))
        ((dtype-packed? (dtype-of x)) (describe-packed (realized x)))
        (else (values (realized x) #f))))

(define (describe-array x)
  (define wide
    (if (bounds-of x)
        (and (on-host? x) (widened-to-capacity (realized x)))
        (with-fixed-shape x)))
  (define-values (base sidecar)
    (describe-unbounded (or wide (padded-to-capacity x))))
  (values base
          (if (bounds-of x)
              (add-extents (or sidecar '()) (extents-of x #f))
              sidecar)
          (not wide)))

(define (check-on-one-device x)
  (unless (device? (device-of x))
    (raise-morph-error 'device "the array is spread over a mesh"
                       #:hint "export the shards that morph-local gives"))
  x)

(define (describe object)
  "Return the base of OBJECT, a bundle or an array; its sidecar, or #f; and
whether the base had to be a copy."
  (cond ((not (is-bundle? object))
         (describe-array (check-on-one-device
                          (check-readable (->morphism object)))))
        ((bundle-bytes object) (describe-bundle object))
        (else (describe-bundle (lay-out (bundle-members object))))))
