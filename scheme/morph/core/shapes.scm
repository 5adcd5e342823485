;;; Shapes, axes and strides.  Inside the library, shapes and strides are
;;; vectors that nobody changes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core shapes)
  #:use-module (morph core errors)
  #:use-module (morph core extents)
  #:use-module (morph core numbers)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (srfi srfi-1)
  #:export (max-rank
            ->shape
            check-shape
            shape-size
            present-size
            sized?
            shape=?
            shape-select
            broadcast-shapes
            broadcastable?
            contiguous-strides
            contiguous-layout?
            ->axis
            ->axes
            other-axes
            combinations))

(define max-rank 32)

;; Any stride or size in bytes then fits in 63 bits.
(define max-size (expt 2 56))

(define (check-shape shape)
  "Return SHAPE, a vector of extents, unless it has too many axes or elements."
  (let ((rank (vector-length shape)))
    (when (> rank max-rank)
      (raise-morph-error 'shape "rank ~a is above the limit of ~a"
                         rank max-rank))
    (let loop ((axis 0) (size 1))
      (cond ((> size max-size)
             (raise-morph-error
              'shape "the shape ~a is too large: the limit is 2^56 elements"
              (brief (vector->list shape))))
            ((= axis rank) shape)
            (else (let ((extent (vector-ref shape axis)))
                    (loop (1+ axis)
                          (if (known-zero? extent) size (* size extent)))))))))

(define (->shape object)
  "Return a user's shape, a list or vector of extents or a single one, checked
and as a new vector."
  (let ((extents (map (lambda (n) (if (extent? n) (extent-size n) (plain n 0)))
                      (cond ((list? object) object)
                            ((vector? object) (vector->list object))
                            (else (list object))))))
    (unless (every (lambda (n) (and (exact-integer? n) (>= n 0))) extents)
      (raise-morph-error
       'shape "a shape is a list or vector of integers from 0 up, not ~a"
       (brief object)))
    (check-shape (list->vector extents))))

(define (shape-size shape)
  (let loop ((axis (vector-length shape)) (size 1))
    (if (zero? axis)
        size
        (loop (1- axis) (* size (vector-ref shape (1- axis)))))))

(define (present-size shape)
  (let loop ((axis (vector-length shape)) (size 1))
    (if (zero? axis)
        size
        (loop (1- axis)
              (* size (present-value (vector-ref shape (1- axis))))))))

(define (sized? shape)
  "Like has-sizes?, and quicker, for a shape or strides."
  (let loop ((axis (vector-length shape)))
    (and (> axis 0)
         (or (size? (vector-ref shape (1- axis))) (loop (1- axis))))))

(define (shape=? a b)
  (or (eq? a b)
      (let ((rank (vector-length a)))
        (and (= rank (vector-length b))
             (let loop ((axis 0))
               (or (>= axis rank)
                   (and (= (vector-ref a axis) (vector-ref b axis))
                        (loop (1+ axis)))))))))

(define (shape-select shape axes)
  "Return the vector of SHAPE's entries at AXES."
  (list->vector (map (lambda (axis) (vector-ref shape axis)) axes)))

(define* (broadcastable? from to #:optional strictly?)
  "Return true if an array of shape FROM broadcasts to shape TO; if STRICTLY?,
without any run-time length having to be 1."
  (let ((extra (- (vector-length to) (vector-length from))))
    (and (>= extra 0)
         (let loop ((axis (1- (vector-length from))))
           (or (< axis 0)
               (let ((extent (vector-ref from axis)))
                 (and (or (eq? extent 1)
                          (and (not (eq? (vector-ref to (+ axis extra)) 1))
                               (= extent (vector-ref to (+ axis extra))))
                          (and (not strictly?) (= extent 1)))
                      (loop (1- axis)))))))))

(define (broadcast-shapes a b)
  "Return the shape that A and B broadcast to."
  (cond
   ((or (eq? a b) (broadcastable? b a #t)) a)
   ((broadcastable? a b #t) b)
   (else
    (let ((rank (max (vector-length a) (vector-length b))))
      (define (padded shape)
        (append (make-list (- rank (vector-length shape)) 1)
                (vector->list shape)))
      (define (combine m n)
        (cond ((eq? n 1) m)
              ((eq? m 1) n)
              ((or (= m n) (= n 1)) m)
              ((= m 1) n)
              (else (raise-morph-error
                     'shape
                     "cannot broadcast ~a with ~a: the extents ~a and ~a differ"
                     (vector->list a) (vector->list b) m n
                     #:hint "shapes line up at their last axes; \
morph-unsqueeze adds an axis of extent 1"))))
      (check-shape (list->vector (map combine (padded a) (padded b))))))))

(define (contiguous-strides shape)
  "Return the strides of SHAPE's elements in row-major order."
  (let ((strides (make-vector (vector-length shape))))
    (let loop ((axis (1- (vector-length shape))) (stride 1))
      (cond ((< axis 0) strides)
            (else (vector-set! strides axis stride)
                  (let ((extent (vector-ref shape axis)))
                    (loop (1- axis)
                          (if (known-zero? extent)
                              stride
                              (* stride extent)))))))))

(define (contiguous-layout? shape strides)
  "Return true if STRIDES lay SHAPE's elements out in row-major order."
  (let loop ((axis (1- (vector-length shape))) (stride 1))
    (or (< axis 0)
        (let ((extent (vector-ref shape axis)))
          (if (or (= (vector-ref strides axis) stride) (= extent 1))
              (loop (1- axis) (* stride extent))
              (zero? (shape-size shape)))))))

(define (->axis axis rank)
  "Return a user's AXIS among RANK, checked and counted from the front."
  (cond ((not (exact-integer? axis))
         (if (exact-integer? (plain axis 0))
             (->axis (plain axis 0) rank)
             (raise-morph-error 'shape "an axis is an integer, not ~a"
                                (brief axis))))
        ((<= 0 axis (1- rank)) axis)
        ((<= (- rank) axis -1) (+ axis rank))
        (else (raise-morph-error 'shape "there is no axis ~a at rank ~a"
                                 (brief axis) rank))))

(define (->axes axes rank)
  "Return a user's AXES, an integer, list or vector, as a list of distinct axes
in the order given."
  (let* ((given (cond ((list? axes) axes)
                      ((vector? axes) (vector->list axes))
                      (else (list axes))))
         (axes (map (lambda (axis) (->axis axis rank)) given)))
    (unless (and (<= (length axes) rank)
                 (= (length axes) (length (delete-duplicates axes eq?))))
      (raise-morph-error 'shape "an axis is repeated in ~a" (brief given)))
    axes))

(define (other-axes axes rank)
  "Return, in order, the axes below RANK that are not among AXES."
  (let loop ((axis (1- rank)) (others '()))
    (cond ((< axis 0) others)
          ((memq axis axes) (loop (1- axis) others))
          (else (loop (1- axis) (cons axis others))))))

(define (combinations choices)
  "Return every list that takes one element from each of the lists CHOICES."
  (fold-right (lambda (options tails)
                (append-map (lambda (option)
                              (map (lambda (tail) (cons option tail)) tails))
                            options))
              '(()) choices))
