;;; Public procedures that read and write arrays at the positions that other
;;; arrays give.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops gather)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops arguments fill)
  #:use-module ((morph ops conversion) #:select (morph->scalar))
  #:use-module (morph ops elementwise)
  #:use-module (morph ops indexing indices)
  #:use-module ((morph ops realization) #:select (realize))
  #:use-module ((morph ops reductions) #:select (morph-min morph-sum))
  #:use-module ((morph ops scans) #:select (morph-cumsum))
  #:use-module ((morph primitives gather) #:select (combiners))
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:autoload (morph ops indexing dimension-numbers)
             (gather-numbers->selection scatter-numbers->selection)
  #:export (morph-take
            morph-take-along
            morph-put
            morph-put-along
            morph-gather
            morph-scatter
            morph-dynamic-slice
            morph-dynamic-update-slice
            morph-repeat
            morph-one-hot
            morph-segment-sum))

;;; Along one axis

(define (select-axis x indices axis)
  (select-axes x (list indices) (list axis) axis))

(define (take-or-fill x selection extent fill)
  (let ((slices (gather-selection x selection 'skip))
        (fill (or fill (and (dtype-inexact? (dtype-of x)) +nan.0))))
    (if (memv fill '(#f 0))
        slices
        ;; Every index that is in range is exact as an s64, and no other one
        ;; comes into range.
        (let ((index (cast (caar selection) 's64)))
          (morph-where (morph-and (morph>= index 0)
                                  (morph< index (cast extent 's64)))
                       slices
                       (->fill fill (dtype-of x) (shape-of slices)))))))

(define (take-by select x indices axis mode fill)
  (let* ((x (->morphism x))
         (axis (->axis axis (rank-of x)))
         (selection (select x (->indices indices) axis)))
    (check-choice mode #:out-of-range '(error clamp wrap fill))
    (cond ((eq? mode 'fill) (take-or-fill x selection (extent-of x axis) fill))
          (fill (raise-morph-error
                 'value "#:fill has no effect when #:out-of-range is ~a" mode
                 #:hint "add #:out-of-range 'fill"))
          (else (gather-selection x selection mode)))))

(define (put-by select x indices updates axis combine mode)
  (let ((x (->morphism x)))
    (check-choice mode #:out-of-range '(error clamp wrap drop))
    (scatter-selection (check-choice combine #:combine combiners) x
                       (select x (->indices indices) (->axis axis (rank-of x)))
                       updates (if (eq? mode 'drop) 'skip mode))))

(define-pure-operation (morph-take x indices
                                   #:key (axis 0) (out-of-range 'error) fill)
  "Return the parts of @var{x} at @var{indices} along @var{axis}, which the
shape of @var{indices} replaces.  @var{out-of-range} is @code{error},
@code{clamp}, @code{wrap} or @code{fill}; @var{fill} is by default NaN for
floats, else 0."
  (take-by select-axis x indices axis out-of-range fill))

(define-pure-operation (morph-take-along x indices
                                         #:key (axis -1)
                                         (out-of-range 'error) fill)
  "Return, from each line of @var{x} along @var{axis}, the elements that the
same line of @var{indices} names.  The other keywords are those of
@code{morph-take}."
  (take-by select-along x indices axis out-of-range fill))

(define-pure-operation (morph-put x indices updates
                                  #:key (axis 0) (combine 'set)
                                  (out-of-range 'error))
  "Return an array like @var{x}, but with @var{updates} where @code{morph-take}
would read, in the order of @var{indices}.  @var{combine} is @code{set},
@code{add}, @code{mul}, @code{max} or @code{min}; @var{out-of-range} is
@code{error}, @code{clamp}, @code{wrap} or @code{drop}."
  (put-by select-axis x indices updates axis combine out-of-range))

(define-pure-operation (morph-put-along x indices updates
                                        #:key (axis -1) (combine 'set)
                                        (out-of-range 'error))
  "Return an array like @var{x}, but with @var{updates} where
@code{morph-take-along} would read.  The other keywords are those of
@code{morph-put}."
  (put-by select-along x indices updates axis combine out-of-range))

;;; StableHLO's general forms

(define-operation (morph-gather x indices
                                #:key (offset-dims '())
                                (collapsed-slice-dims '()) (start-index-map '())
                                index-vector-dim (slice-sizes '())
                                (operand-batching-dims '())
                                (start-indices-batching-dims '()))
  "Return StableHLO's gather of slices of @var{x} that start at @var{indices}.
A start is clamped so that its slice fits.  @var{index-vector-dim} is by default
the last axis of @var{indices}."
  (make-plain! offset-dims collapsed-slice-dims start-index-map
               index-vector-dim slice-sizes operand-batching-dims
               start-indices-batching-dims)
  (let ((x (->morphism x)))
    (gather-selection
     x
     (gather-numbers->selection
      x (->indices indices) slice-sizes
      (cons #:offset-dims offset-dims)
      (cons #:collapsed-slice-dims collapsed-slice-dims)
      (cons #:start-index-map start-index-map)
      index-vector-dim
      (cons #:operand-batching-dims operand-batching-dims)
      (cons #:start-indices-batching-dims start-indices-batching-dims))
     'clamp)))

(define-operation (morph-scatter x indices updates
                                 #:key (update-window-dims '())
                                 (inserted-window-dims '())
                                 (scatter-dims-to-operand-dims '())
                                 index-vector-dim (input-batching-dims '())
                                 (scatter-indices-batching-dims '())
                                 (combine 'add) unique? (out-of-range 'drop))
  "Return StableHLO's scatter of @var{updates} into @var{x}, in windows that
start at @var{indices}.  An element that falls outside @var{x} is dropped; or if
@var{out-of-range} is @code{clamp}, its window is moved until it fits.
@var{combine} is as in @code{morph-put}.  @var{unique?} promises that no updates
meet; the result does not depend on it."
  (make-plain! update-window-dims inserted-window-dims
               scatter-dims-to-operand-dims index-vector-dim input-batching-dims
               scatter-indices-batching-dims)
  (unless (boolean? unique?)
    (raise-morph-error 'value "#:unique? must be #t or #f, not ~a"
                       (brief unique?)))
  (let* ((x (->morphism x))
         (updates (->values updates (dtype-of x))))
    (scatter-selection
     (check-choice combine #:combine combiners) x
     (scatter-numbers->selection
      x (->indices indices) (shape-of updates)
      (cons #:update-window-dims update-window-dims)
      (cons #:inserted-window-dims inserted-window-dims)
      (cons #:scatter-dims-to-operand-dims scatter-dims-to-operand-dims)
      index-vector-dim
      (cons #:input-batching-dims input-batching-dims)
      (cons #:scatter-indices-batching-dims scatter-indices-batching-dims))
     updates
     (if (eq? (check-choice out-of-range #:out-of-range '(drop clamp)) 'drop)
         'skip
         'clamp))))

;;; Windows whose corner is an array

(define (->starts starts x)
  "Return a user's STARTS as a list of one-element index arrays, one for each
axis of X."
  (define (refuse)
    (raise-morph-error 'shape "expected a start for each axis of ~a, got ~a"
                       (shape-list x) (brief starts)))
  (define (->start start)
    ;; A start is clamped, so it need not fit in any dtype.
    (let ((start (->indices (if (exact-integer? start)
                                (max 0 (min start (1- (expt 2 63))))
                                start))))
      (if (= (size-of start) 1) start (refuse))))
  (if (or (list? starts) (vector? starts))
      (let ((entries (->entries starts)))
        (if (= (length entries) (rank-of x)) (map ->start entries) (refuse)))
      (let ((all (->indices starts)))
        (unless (same-sizes? (shape-list all) (list (rank-of x)))
          (refuse))
        (map (lambda (axis) (narrow all 0 axis 1)) (iota (rank-of x))))))

(define (select-window x starts shape)
  (let ((axes (iota (rank-of x))))
    (unless (and (= (vector-length shape) (rank-of x))
                 (every <= (vector->list shape) (shape-list x)))
      (raise-morph-error 'shape "a window of shape ~a does not fit in ~a"
                         (vector->list shape) (shape-list x)))
    (list (map (lambda (start) (reshape start (make-vector (rank-of x) 1)))
               (->starts starts x))
          shape axes axes)))

(define-operation (morph-dynamic-slice x starts sizes)
  "Return the window of @var{x} that has the shape @var{sizes} and begins at
@var{starts}: an index vector or a list of scalars, which may be pending.  They
are clamped so that the window fits."
  (let ((x (->morphism x)))
    (gather-selection x (select-window x starts (->shape sizes)) 'clamp)))

(define-operation (morph-dynamic-update-slice x update starts)
  "Return an array like @var{x}, but with @var{update} in the window that begins
at @var{starts}, which are as in @code{morph-dynamic-slice}."
  (let* ((x (->morphism x))
         (update (->values update (dtype-of x))))
    (scatter-selection 'set x (select-window x starts (shape-of update))
                       update 'clamp)))

;;; Repeating

(define (repeat-evenly x count axis)
  (let ((shape (check-shape
                (with-entry (shape-of x) axis (* count (extent-of x axis))))))
    (define (insert entry entries)
      `(,@(take entries (1+ axis)) ,entry ,@(drop entries (1+ axis))))
    (if (known-zero? (shape-size shape))
        (empty-view x shape)
        (reshape (make-view x (list->vector (insert count (shape-list x)))
                            (insert '() (identity-walks (iota (rank-of x))))
                            (make-list (rank-of x) 0))
                 shape))))

(define (repeat-each x counts axis)
  (let ((least (morph->scalar (morph-min counts)))
        ;; An integer sum might wrap; this one is exact while it matters.
        (total (morph->scalar (morph-sum (cast counts 'f64)))))
    (check-integer least "a count" 0)
    (check-shape (with-entry (shape-of x) axis (inexact->exact total)))
    ;; A position comes from the part whose number is that of the parts that end
    ;; at or before it.
    (let ((ends (count-indices (morph-cumsum counts) (inexact->exact total)
                               'skip)))
      (gather-selection x (select-axis x (morph-cumsum ends) axis) 'strict))))

(define-operation (morph-repeat x counts #:optional along #:key axis)
  "Return @var{x} with each part along @var{axis} repeated in place.
@var{counts} is one integer for all, or a vector with one for each part, which
this realizes.  Without @var{axis}, @var{x} is flattened first."
  (let* ((given (given-axis along axis #f))
         (x (if given (->morphism x) (flatten (->morphism x))))
         (axis (->axis (or given 0) (rank-of x))))
    (if (scalar? counts)
        (repeat-evenly x (check-integer counts "a count" 0) axis)
        (let ((counts (->morphism counts)))
          (unless (or (zero? (size-of counts))
                      (dtype-integer? (dtype-of counts)))
            (raise-morph-error 'dtype "counts must be integers, not ~a"
                               (dtype-of counts)))
          (unless (broadcastable? (shape-of counts) (vector (extent-of x axis)))
            (raise-morph-error
             'shape "counts of shape ~a do not match axis ~a of ~a"
             (shape-list counts) axis (shape-list x)))
          (case (size-of counts)
            ((0) x)
            ((1) (morph-repeat x (morph->scalar counts) axis))
            (else (repeat-each x (realize counts) axis)))))))

;;; Labels

(define-pure-operation (morph-one-hot indices n
                                      #:key (dtype 'f32) (out-of-range 'error))
  "Return @var{indices} with a new last axis of extent @var{n}, which has 1 at
each index and 0 elsewhere.  An index below 0 or from @var{n} up is an error, or
gives zeros if @var{out-of-range} is @code{drop}."
  (let* ((indices (->indices indices))
         (n (check-integer n "the number of classes" 0)))
    (define (with-last extent)
      (check-shape (list->vector `(,@(shape-list indices) ,extent))))
    (mark-indices (reshape indices (with-last 1)) n (check-dtype dtype)
                  (label-mode out-of-range))))

(define-pure-operation (morph-segment-sum x ids n #:key (out-of-range 'error))
  "Return @var{n} sums, of the parts of @var{x} that have each id.  @var{ids}
has the shape of the first axes of @var{x}.  An id below 0 or from @var{n} up is
an error, or is left out if @var{out-of-range} is @code{drop}."
  (let ((x (->morphism x))
        (ids (->indices ids))
        (n (check-integer n "the number of segments" 0)))
    (unless (and (<= (rank-of ids) (rank-of x))
                 (every = (shape-list ids) (shape-list x)))
      (raise-morph-error
       'shape "ids of shape ~a do not match the first axes of ~a"
       (shape-list ids) (shape-list x)))
    (sum-segments x ids n (label-mode out-of-range))))
