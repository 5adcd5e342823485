;;; StableHLO's dimension numbers for gather and scatter, checked and turned
;;; into selections, which (morph ops indexing indices) describes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops indexing dimension-numbers)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph graph trees)
  #:use-module (morph ops arguments axes)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (gather-numbers->selection
            scatter-numbers->selection))

;; Gather and scatter have different keywords for the same lists, so each list
;; comes as a pair of its keyword and what the user gave for it.

(define (read-axes given rank ordered?)
  (let ((keyword (car given))
        (axes (->entries (cdr given))))
    (define (require holds? what)
      (unless holds?
        (raise-morph-error 'shape "~s must ~a, but is ~a"
                           keyword what (brief (cdr given)))))
    (require (every (lambda (axis)
                      (and (exact-integer? axis) (< -1 axis rank)))
                    axes)
             (simple-format #f "list axes from 0 and below the rank ~a" rank))
    (require (and (<= (length axes) rank)
                  (equal? axes (delete-duplicates axes)))
             "not repeat an axis")
    (require (or (not ordered?) (sorted? axes <)) "be in increasing order")
    axes))

(define (check-disjoint a a-axes b b-axes)
  (let ((shared (find (lambda (axis) (memv axis b-axes)) a-axes)))
    (when shared
      (raise-morph-error 'shape "axis ~a is in both ~s and ~s"
                         shared (car a) (car b)))))

(define (read-vector-axis given indices)
  (let ((axis (or given (max 0 (1- (rank-of indices))))))
    (unless (and (exact-integer? axis) (<= 0 axis (rank-of indices)))
      (raise-morph-error
       'shape
       "#:index-vector-dim must be from 0 to the indices' rank ~a, not ~a"
       (rank-of indices) (brief given)))
    axis))

(define (read-batching x indices vector-axis of-x of-indices)
  "Return the alist from the batching axes of INDICES to those of X."
  (let ((x-axes (read-axes of-x (rank-of x) #t))
        (index-axes (read-axes of-indices (rank-of indices) #f)))
    (check-disjoint of-indices index-axes
                    '(#:index-vector-dim) (list vector-axis))
    (unless (same-sizes? (shape-select (shape-of x) x-axes)
                         (shape-select (shape-of indices) index-axes))
      (raise-morph-error
       'shape "~s ~a of ~a and ~s ~a of ~a must have the same extents"
       (car of-x) x-axes (shape-list x)
       (car of-indices) index-axes (shape-list indices)))
    (map cons index-axes x-axes)))

(define (read-numbers x indices window collapsed index-map vector-axis
                      x-batching index-batching)
  "Return the source of each axis of the slices, the axes of X that are indexed,
and the axis of INDICES that holds index vectors.  A source is a pair of an axis
of INDICES and one of X, either of which may be #f."
  (let* ((vector-axis (read-vector-axis vector-axis indices))
         (batching (read-batching x indices vector-axis
                                  x-batching index-batching))
         (collapsed-axes (read-axes collapsed (rank-of x) #t))
         (axes (read-axes index-map (rank-of x) #f))
         (batch-axes (other-axes (list vector-axis) (rank-of indices)))
         (kept-axes (other-axes (append collapsed-axes (map cdr batching))
                                (rank-of x)))
         (width (if (< vector-axis (rank-of indices))
                    (extent-of indices vector-axis)
                    1)))
    (check-disjoint collapsed collapsed-axes x-batching (map cdr batching))
    (check-disjoint index-map axes x-batching (map cdr batching))
    (unless (= (length axes) width)
      (raise-morph-error
       'shape "~s is ~a, but an index vector has ~a entries: the indices have \
shape ~a and #:index-vector-dim is ~a"
       (car index-map) axes width (shape-list indices) vector-axis))
    (unless (= (length (->entries (cdr window))) (length kept-axes))
      (raise-morph-error
       'shape "~s must have an entry for each of the ~a axes of ~a that are in \
neither ~s nor ~s, but is ~a"
       (car window) (length kept-axes) (shape-list x) (car collapsed)
       (car x-batching) (brief (cdr window))))
    (let* ((rank (+ (length batch-axes) (length kept-axes)))
           (window-axes (read-axes window rank #t))
           (sources
            (append (map (lambda (axis kept) (cons* axis #f kept))
                         window-axes kept-axes)
                    (map (lambda (axis batch)
                           (cons* axis batch (assv-ref batching batch)))
                         (other-axes window-axes rank) batch-axes))))
      (values (map (lambda (axis) (assv-ref sources axis)) (iota rank))
              axes vector-axis))))

(define (selection indices shape sources axes vector-axis)
  (define (component number)
    (make-view indices
               (list->vector
                (map (lambda (source)
                       (if (car source) (extent-of indices (car source)) 1))
                     sources))
               (map (lambda (source)
                      (if (car source) (list (cons (car source) 1)) '()))
                    sources)
               (start-at (rank-of indices) vector-axis number)))
  (list (map component (iota (length axes))) (check-shape shape)
        (map cdr sources) axes))

(define (check-something-to-pair x shape sources sizes)
  "Refuse slices of SHAPE that have elements, though one of SIZES is 0 on an
axis of X that they do not run along."
  (for-each (lambda (axis size)
              (when (and (zero? size)
                         (not (memv axis (map cdr sources)))
                         (positive? (shape-size shape)))
                (raise-morph-error
                 'shape "cannot collapse axis ~a of ~a, where a slice is empty"
                 axis (shape-list x))))
            (iota (rank-of x)) sizes))

(define (read-sizes x given sources)
  (let ((sizes (->entries given))
        (windows (filter-map (lambda (source)
                               (and (not (car source)) (cdr source)))
                             sources)))
    (unless (and (= (length sizes) (rank-of x))
                 (every (lambda (size extent)
                          (and (exact-integer? size) (<= 0 size extent)))
                        sizes (shape-list x)))
      (raise-morph-error
       'shape "#:slice-sizes must have a size for each axis of ~a, from 0 to \
its extent, but is ~a"
       (shape-list x) (brief given)))
    (for-each (lambda (axis)
                (when (> (list-ref sizes axis) 1)
                  (raise-morph-error
                   'shape "axis ~a is collapsed or batching, so #:slice-sizes \
~a must not exceed 1 there"
                   axis sizes)))
              (other-axes windows (rank-of x)))
    sizes))

(define (gather-numbers->selection x indices sizes . numbers)
  "Return the selection for a gather from X of slices of SIZES.  NUMBERS are the
last arguments of read-numbers."
  (let*-values (((sources axes vector-axis)
                 (apply read-numbers x indices numbers))
                ((sizes) (read-sizes x sizes sources))
                ((shape) (list->vector
                          (map (lambda (source)
                                 (if (car source)
                                     (extent-of indices (car source))
                                     (list-ref sizes (cdr source))))
                               sources))))
    (check-something-to-pair x shape sources sizes)
    (selection indices shape sources axes vector-axis)))

(define (scatter-numbers->selection x indices shape . numbers)
  "Return the selection for a scatter into X of updates of SHAPE.  NUMBERS are
the last arguments of read-numbers."
  (let-values (((sources axes vector-axis)
                (apply read-numbers x indices numbers)))
    (unless (= (vector-length shape) (length sources))
      (raise-morph-error
       'shape
       "the updates have shape ~a, but the dimension numbers need rank ~a"
       (vector->list shape) (length sources)))
    (for-each
     (lambda (source extent axis)
       (unless (if (car source)
                   (= extent (extent-of indices (car source)))
                   (<= extent (extent-of x (cdr source))))
         (raise-morph-error
          'shape "axis ~a of the updates ~a must ~a axis ~a of ~a ~a"
          axis (vector->list shape)
          (if (car source) "be as long as" "be no longer than")
          (or (car source) (cdr source))
          (if (car source) "the indices" "the array")
          (shape-list (if (car source) indices x)))))
     sources (vector->list shape) (iota (length sources)))
    (selection indices shape sources axes vector-axis)))
