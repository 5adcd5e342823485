;;; Users' index arrays, and the common ways to gather and scatter by them.  The
;;; terms are those of (morph primitives gather).
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops indexing indices)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops arguments fill)
  #:use-module ((morph ops conversion) #:select (morph->scalar))
  #:use-module ((morph ops realization) #:select (realize))
  #:use-module ((morph ops reductions) #:select (morph-count-nonzero))
  #:use-module (morph primitives gather)
  #:use-module (morph primitives map)
  #:use-module ((morph primitives place) #:select (beside))
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (->indices
            check-choice
            label-mode
            select-axes
            select-along
            gather-selection
            scatter-selection
            sum-segments
            count-indices
            mark-indices
            true-positions))

(define (->indices object)
  "Return a user's OBJECT as an index array."
  (let ((indices (->morphism object)))
    (case (dtype-kind (dtype-of indices))
      ((bool complex)
       (raise-morph-error
        'dtype "indices must be integers, not ~a" (dtype-of indices)
        #:hint (and (eq? (dtype-of indices) 'bool)
                    "morph-index takes a mask, and morph-nonzero gives its \
positions")))
      (else (widened indices)))))

(define (check-choice object keyword choices)
  "Return OBJECT if it is among the symbols CHOICES that KEYWORD takes."
  (unless (memq object choices)
    (raise-morph-error 'value "~s must be one of ~a, not ~a"
                       keyword choices (brief object)))
  object)

(define (label-mode out-of-range)
  "Return the mode for labels, which never count from the end, that a user's
OUT-OF-RANGE asks for."
  (if (eq? (check-choice out-of-range #:out-of-range '(error drop)) 'drop)
      'skip
      'strict))

;;; A selection is the list (indices shape along axes).

(define (select-axes table indices axes place)
  "Return the selection in which the list INDICES, broadcast together, index the
AXES of TABLE.  Their shape comes after PLACE of the other axes."
  (let* ((others (other-axes axes (rank-of table)))
         (before (list-head others place))
         (after (list-tail others place))
         (common (vector->list
                  (reduce broadcast-shapes #() (map shape-of indices)))))
    (define (extents axes)
      (map (lambda (axis) (extent-of table axis)) axes))
    (define (align index)
      (reshape index
               (list->vector
                (append (make-list (- (+ place (length common)) (rank-of index))
                                   1)
                        (shape-list index)
                        (map (const 1) after)))))
    (list (map align indices)
          (check-shape
           (list->vector (append (extents before) common (extents after))))
          (append before (map (const #f) common) after)
          axes)))

(define (select-along table indices axis)
  "Return the selection in which each line of INDICES along AXIS indexes the
same line of TABLE.  Their other axes broadcast."
  (unless (and (= (rank-of indices) (rank-of table))
               (every (lambda (other)
                        (let ((m (extent-of table other))
                              (n (extent-of indices other)))
                          (or (eqv? m 1) (eqv? n 1) (= m n) (= m 1) (= n 1))))
                      (other-axes (list axis) (rank-of table))))
    (raise-morph-error
     'shape "indices of shape ~a do not fit ~a: they need its rank, and \
extents that broadcast with its own apart from axis ~a"
     (shape-list indices) (shape-list table) axis))
  (let ((lines (with-entry (shape-of table) axis 1)))
    (list (list indices)
          (broadcast-shapes (shape-of indices) lines)
          (map (lambda (other)
                 (and (not (known= (vector-ref lines other) 1)) other))
               (iota (rank-of table)))
          (list axis))))

(define (gather-selection table selection mode)
  (make-gather table (first selection) (second selection) (third selection)
               (fourth selection) mode))

(define (scatter-selection combine table selection updates mode)
  "Return TABLE with a user's UPDATES combined into SELECTION."
  (let ((updates (->fill updates (dtype-of table) (second selection))))
    (cond ((known-zero? (size-of updates))
           (fold beside table (cons updates (first selection))))
          ((eq? combine 'add)
           (make-scatter-add table updates (first selection) (third selection)
                             (fourth selection) mode))
          (else
           (make-scatter combine table updates (first selection)
                         (third selection) (fourth selection) mode)))))

(define (sum-segments x ids length mode)
  "Return LENGTH sums, as morph-sum makes them, of the parts of X that have each
of IDS, whose shape is that of X's first axes."
  (let* ((dtype (case (dtype-kind (dtype-of x))
                  ((bool signed) 's64)
                  ((unsigned) 'u64)
                  (else (widened-dtype (dtype-of x)))))
         (zeros (filled 0 (compute-dtype dtype)
                        (list->vector
                         (cons length (drop (shape-list x) (rank-of ids)))))))
    (cast (scatter-selection (if (dtype-inexact? dtype) 'sum 'add) zeros
                             (select-axes zeros (list ids) '(0) 0) x mode)
          dtype)))

(define (count-indices indices length mode)
  "Return how often each index below LENGTH occurs in INDICES."
  (sum-segments (filled 1 's64 (shape-of indices)) indices length mode))

(define (mark-indices indices extent dtype mode)
  "Return the array of DTYPE whose last axis, of EXTENT, has 1 at the INDICES
along theirs, and 0 elsewhere."
  (let* ((axis (1- (rank-of indices)))
         (zeros (filled 0 dtype (with-entry (shape-of indices) axis extent))))
    (scatter-selection 'set zeros (select-along zeros indices axis) 1 mode)))

(define (true-positions mask)
  "Return the row-major positions of the true elements of the bool array MASK,
which this realizes."
  (note-values-read!)
  (let ((mask (realize (flatten mask))))
    (make-nonzero mask (morph->scalar (morph-count-nonzero mask)))))
