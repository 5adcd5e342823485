;;; Public procedures that rearrange axes without moving an element.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops views)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module ((morph graph build) #:select (lazy-copy))
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph ops arguments axes)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (morph-reshape
            morph-flatten
            morph-squeeze
            morph-unsqueeze
            morph-transpose
            morph-matrix-transpose
            morph-swap-axes
            morph-move-axis
            morph-reverse
            morph-broadcast-to
            morph-broadcast-arrays
            morph-diagonal
            morph-split
            morph-unstack))

;;; Reshaping

(define (infer-extent x extents)
  "Return EXTENTS with its -1 replaced by what makes it as large as X."
  (let ((others (remove (lambda (extent) (eqv? extent -1)) extents)))
    (when (> (length extents) (1+ (length others)))
      (raise-morph-error 'shape "only one extent may be -1 in ~a"
                         (brief extents)))
    (let ((known (shape-size (->shape others))))
      (unless (and (positive? known) (zero? (remainder (size-of x) known)))
        (raise-morph-error
         'shape "cannot reshape ~a to ~a: no one value of -1 gives ~a elements"
         (shape-list x) extents (size-of x)))
      (map (lambda (extent)
             (if (eqv? extent -1) (quotient (size-of x) known) extent))
           extents))))

(define-view (morph-reshape x shape #:key (copy? 'if-needed))
  "Return the elements of @var{x}, in row-major order, in @var{shape}.  One
extent may be -1, and is then inferred.  A @var{copy?} of @code{#t} forbids
sharing the memory of @var{x}, and one of @code{#f} demands it."
  (let* ((x (->morphism x))
         (extents (plain (->entries shape)))
         (shape (->shape (if (memv -1 extents)
                             (infer-extent x extents)
                             extents))))
    (unless (= (shape-size shape) (size-of x))
      (raise-morph-error
       'shape "cannot reshape ~a to ~a: they have ~a and ~a elements"
       (shape-list x) extents (size-of x) (shape-size shape)))
    (let ((result (reshape x shape)))
      (when (and (not copy?) (concrete? x) (not (concrete? result)))
        (refuse-copy "no strides describe that shape"))
      (if (eq? copy? #t) (lazy-copy result) result))))

(define-view (morph-flatten x)
  "Return the vector of the elements of @var{x}, in row-major order."
  (flatten (->morphism x)))

(define-view (morph-squeeze x #:optional axes #:key axis)
  "Return @var{x} without @var{axes}, whose extents must be 1; by default,
without every axis of extent 1."
  (let* ((x (->morphism x))
         (unit? (lambda (axis) (= 1 (extent-of x axis))))
         (axes (->axes (or (given-axis axes axis #f)
                           (filter unit? (iota (rank-of x))))
                       (rank-of x))))
    (for-each (lambda (axis)
                (unless (unit? axis)
                  (raise-morph-error
                   'shape "cannot remove axis ~a of ~a: its extent is not 1"
                   axis (shape-list x))))
              axes)
    (reshape x (shape-select (shape-of x) (other-axes axes (rank-of x))))))

(define (interleave rank places entries others)
  "Return the list of RANK that has ENTRIES at PLACES, and OTHERS around them."
  (let ((result (make-vector rank)))
    (for-each (lambda (place entry) (vector-set! result place entry))
              (append places (other-axes places rank))
              (append entries others))
    (vector->list result)))

(define-view (morph-unsqueeze x #:optional axes #:key axis)
  "Return @var{x} with a new axis of extent 1 at each of @var{axes}, an integer
or a list of positions in the result."
  (let* ((x (->morphism x))
         (given (->entries (or (given-axis axes axis #f)
                               (raise-morph-error
                                'value "the new axis's position is missing"))))
         (ones (map (const 1) given))
         (rank (vector-length (->shape (append ones (shape-list x))))))
    (reshape x (list->vector (interleave rank (->axes given rank) ones
                                         (shape-list x))))))

;;; Reordering

(define-view (morph-transpose x #:optional permutation)
  "Return the view of @var{x} whose axis @var{i} is axis
@code{(list-ref @var{permutation} @var{i})} of @var{x}.  By default, the axes
are reversed."
  (let* ((x (->morphism x))
         (rank (rank-of x))
         (axes (if permutation
                   (->axes (->entries permutation) rank)
                   (iota rank (1- rank) -1))))
    (unless (= (length axes) rank)
      (raise-morph-error 'shape "~a is not a permutation of the ~a axes of ~a"
                         (brief permutation) rank (shape-list x)
                         #:hint "morph-swap-axes exchanges two axes"))
    (permute x axes)))

(define-view (morph-swap-axes x i j)
  "Return the view of @var{x} with the axes @var{i} and @var{j} exchanged."
  (let* ((x (->morphism x))
         (i (->axis i (rank-of x)))
         (j (->axis j (rank-of x))))
    (permute x (map (lambda (axis)
                      (cond ((= axis i) j) ((= axis j) i) (else axis)))
                    (iota (rank-of x))))))

(define-view (morph-matrix-transpose x)
  "Return the view of @var{x} with its last two axes exchanged."
  (morph-swap-axes (check-matrices (->morphism x)) -1 -2))

(define-view (morph-move-axis x from to)
  "Return the view of @var{x} whose axis @var{to} is the axis @var{from} of
@var{x}, with the others in their order.  Both may be lists."
  (let* ((x (->morphism x))
         (rank (rank-of x))
         (from (->axes from rank))
         (to (->axes to rank)))
    (unless (= (length from) (length to))
      (raise-morph-error 'shape "cannot move the ~a axes ~a to the ~a places ~a"
                         (length from) from (length to) to))
    (permute x (interleave rank to from (other-axes from rank)))))

(define-view (morph-reverse x #:optional axes #:key axis)
  "Return the view of @var{x} that runs backwards along @var{axes}, by default
along all."
  (let* ((x (->morphism x))
         (all (iota (rank-of x)))
         (axes (->axes (given-axis axes axis all) (rank-of x))))
    (make-view x (shape-of x)
               (map (lambda (axis)
                      (list (cons axis (if (memv axis axes) -1 1))))
                    all)
               (map (lambda (axis)
                      (if (memv axis axes) (max 0 (1- (extent-of x axis))) 0))
                    all))))

(define-view (morph-broadcast-to x shape)
  "Return the view of @var{x} that repeats it to @var{shape}."
  (let ((x (->morphism x))
        (shape (->shape (->entries shape))))
    (unless (broadcastable? (shape-of x) shape)
      (raise-morph-error 'shape "cannot broadcast ~a to ~a"
                         (shape-list x) (vector->list shape)
                         #:hint "shapes line up at their last axes, and only \
an extent of 1 is repeated"))
    (broadcast x shape)))

(define-operation (morph-broadcast-arrays . arrays)
  "Return a list of views that repeat @var{arrays} to their common shape."
  (let* ((arrays (map ->morphism arrays))
         (shape (reduce broadcast-shapes #() (map shape-of arrays))))
    (map (lambda (x) (broadcast x shape)) arrays)))

;;; Parts

(define-view (morph-diagonal x #:key (offset 0) (axes '(0 1)))
  "Return the view of the diagonal of @var{x} that lies @var{offset} above the
main one.  The two @var{axes} of its rows and columns are removed, and the
diagonal is the last axis."
  (let* ((x (check-matrices (->morphism x)))
         (rank (rank-of x))
         (axes (->axes axes rank))
         (offset (check-integer offset "the offset")))
    (unless (= (length axes) 2)
      (raise-morph-error 'shape "a diagonal runs along two axes, not ~a" axes))
    (let* ((rows (first axes))
           (columns (second axes))
           (others (other-axes axes rank))
           (count (max 0 (min (- (extent-of x rows) (max 0 (- offset)))
                              (- (extent-of x columns) (max 0 offset))))))
      (make-view x
                 (list->vector
                  (append (map (lambda (axis) (extent-of x axis)) others)
                          (list count)))
                 (append (identity-walks others)
                         `(((,rows . 1) (,columns . 1))))
                 (start-at rank (if (negative? offset) rows columns)
                           (if (known-zero? count) 0 (abs offset)))))))

;; An axis of a broadcast or pending array may be longer than any list can be.
(define max-parts (expt 2 24))

(define (check-parts count)
  (when (> count max-parts)
    (raise-morph-error 'memory "cannot make a list of ~a parts: the limit is ~a"
                       (brief count) max-parts
                       #:hint "take the parts one at a time, with morph-index"))
  count)

(define (split-sizes count-or-sizes extent)
  "Return the extents of the parts into which a user divides EXTENT."
  (if (number? count-or-sizes)
      (let ((count (check-integer count-or-sizes "the count of parts" 1)))
        (unless (zero? (remainder extent count))
          (raise-morph-error
           'shape "cannot split an extent of ~a into ~a equal parts"
           extent (brief count) #:hint "give a list of the parts' sizes"))
        (make-list (check-parts count) (quotient extent count)))
      (let* ((sizes (->integers count-or-sizes "a part's size" 0))
             (total (fold + 0 sizes)))
        (unless (= total extent)
          (raise-morph-error
           'shape "the sizes ~a add up to ~a, but the extent is ~a"
           (brief sizes) (brief total) extent))
        sizes)))

(define-view (morph-split x count-or-sizes #:optional along #:key axis)
  "Return the list of the consecutive views into which @var{x} divides along an
axis, by default 0.  @var{count-or-sizes} is a number of equal parts, or the
list of their extents."
  (make-plain! count-or-sizes)
  (let* ((x (->morphism x))
         (axis (->axis (given-axis along axis 0) (rank-of x))))
    (let loop ((sizes (split-sizes count-or-sizes (extent-of x axis)))
               (start 0)
               (parts '()))
      (if (null? sizes)
          (reverse parts)
          (loop (cdr sizes) (+ start (car sizes))
                (cons (narrow x axis start (car sizes)) parts))))))

(define-view (morph-unstack x #:optional along #:key axis)
  "Return the list of the views of @var{x} at each position of an axis, by
default 0, which they lack."
  (let* ((x (->morphism x))
         (rank (rank-of x))
         (axis (->axis (given-axis along axis 0) rank))
         (others (other-axes (list axis) rank))
         (shape (shape-select (shape-of x) others))
         (walks (identity-walks others)))
    (list-tabulate (check-parts (size->integer (extent-of x axis)))
                   (lambda (position)
                     (make-view x shape walks (start-at rank axis position))))))
