;;; Public procedures that build an array from pieces: joining, padding, tiling,
;;; rolling, and triangular and diagonal matrices.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops assembly)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module ((morph graph build) #:select (with-fixed-shape))
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops arguments fill)
  #:use-module (morph ops assembly joining)
  #:use-module (morph ops assembly padding)
  #:use-module ((morph ops indexing specs) #:select (integer-array?))
  #:use-module ((morph ops views) #:select (morph-diagonal))
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (morph-concat
            morph-stack
            morph-pad
            morph-tile
            morph-roll
            morph-tril
            morph-triu
            morph-diag))

;;; Joining

(define (->pieces arrays)
  "Return a user's list or vector of ARRAYS as morphisms of one dtype."
  (let ((given (if (vector? arrays) (vector->list arrays) arrays)))
    (unless (list? given)
      (raise-morph-error 'value "expected a list of arrays, got ~a"
                         (brief arrays)))
    (when (null? given)
      (raise-morph-error 'value "expected at least one array, got none"))
    (let* ((operands (map ->operand given))
           (dtype (result-dtype operands)))
      (map (lambda (operand) (cast operand dtype)) operands))))

(define (with-few-lengths pieces)
  "Return PIECES, with fixed shapes if the lengths of more than two slices vary
among them.  Their sum would be an ever longer expression."
  (define (of-slice? size) (not (or (variable-name size) (dynamic? size))))
  (define (varying x) (filter of-slice? (datum-variables (shape-of x))))
  (if (> (length (append-map varying pieces)) 2)
      (map (lambda (x) (if (dynamic? (size-of x)) x (with-fixed-shape x)))
           pieces)
      pieces))

(define (check-pieces pieces fits? requirement)
  (let ((position (list-index (negate fits?) pieces)))
    (when position
      (raise-morph-error 'shape "array 0 has shape ~a and array ~a has ~a: ~a"
                         (shape-list (car pieces)) position
                         (shape-list (list-ref pieces position)) requirement))))

(define-pure-operation (morph-concat arrays #:optional along #:key axis)
  "Return the list @var{arrays} joined end to end along an axis, by default 0.
Their other extents must agree, and their dtypes are promoted."
  (let* ((pieces (with-few-lengths (->pieces arrays)))
         (model (car pieces))
         (rank (rank-of model)))
    (when (zero? rank)
      (raise-morph-error 'shape "cannot concatenate arrays of rank 0"
                         #:hint "morph-stack joins arrays along a new axis"))
    (let* ((axis (->axis (given-axis along axis 0) rank))
           (others (other-axes (list axis) rank)))
      (check-pieces pieces
                    (lambda (piece)
                      (and (= (rank-of piece) rank)
                           (every (lambda (other)
                                    (= (extent-of piece other)
                                       (extent-of model other)))
                                  others)))
                    (simple-format #f "they may differ only along axis ~a"
                                   axis))
      (cond ((null? (cdr pieces)) model)
            ((joinable? pieces)
             (join-at-once (with-entry (shape-of model) axis
                                       (fold (lambda (piece sum)
                                               (+ sum (extent-of piece axis)))
                                             0 pieces))
                           axis pieces))
            (else (make-concatenation pieces axis))))))

(define-pure-operation (morph-stack arrays #:optional along #:key axis)
  "Return the list @var{arrays} joined along a new axis, by default 0.  They
must have one shape, and their dtypes are promoted."
  (let* ((pieces (->pieces arrays))
         (model (car pieces))
         (rank (1+ (rank-of model)))
         (axis (->axis (given-axis along axis 0) rank))
         (walks (identity-walks (other-axes (list axis) rank)))
         (extents (shape-list model))
         (shape (list->vector (append (take extents axis)
                                      (list (length pieces))
                                      (drop extents axis)))))
    (check-pieces pieces
                  (lambda (piece) (shape=? (shape-of piece) (shape-of model)))
                  "all must have one shape")
    (cond ((null? (cdr pieces)) (reshape model shape))
          ((joinable? pieces) (join-at-once shape axis pieces))
          (else (make-assemble shape #f
                               (map (lambda (piece position)
                                      (list piece walks
                                            (start-at rank axis position)))
                                    pieces (iota (length pieces))))))))

;;; Padding

(define (->padding-entry entry)
  "Return a user's ENTRY for one axis as the list (low high interior)."
  (let ((widths (->integers entry "a width of padding")))
    (cond ((exact-integer? entry) (list entry entry 0))
          ((= (length widths) 2) (append widths '(0)))
          ((= (length widths) 3)
           (check-integer (third widths) "interior padding" 0)
           widths)
          (else (raise-morph-error
                 'shape "expected (low high) or (low high interior), got ~a"
                 (brief entry))))))

(define (->padding padding x)
  "Return a user's PADDING of X as a list (low high interior) for each axis."
  (let ((entries (->entries padding)))
    (cond ((and (pair? entries) (every number? entries))
           (when (> (length entries) 2)
             (raise-morph-error
              'shape "one entry for all axes is a width or (low high), not ~a"
              (brief padding)
              #:hint "give each axis a list: (low high), or (low high \
interior)"))
           (make-list (rank-of x) (->padding-entry padding)))
          ((= (length entries) (rank-of x)) (map ->padding-entry entries))
          (else (raise-morph-error
                 'shape "expected ~a entries of padding for shape ~a, got ~a"
                 (rank-of x) (shape-list x) (brief padding)
                 #:hint "the entry (0 0) leaves an axis as it is")))))

(define (spread-extent extent interior)
  (+ extent (* (max 0 (1- extent)) interior)))

(define (padded-shape x padding)
  (check-shape
   (list->vector
    (map (lambda (extent entry axis)
           (let ((padded (+ (first entry) (spread-extent extent (third entry))
                            (second entry))))
             (when (negative? padded)
               (raise-morph-error
                'shape "the padding ~a removes more than all of axis ~a of ~a"
                (brief entry) axis (shape-list x)))
             padded))
         (shape-list x) padding (iota (rank-of x))))))

(define-pure-operation (morph-pad x padding
                                  #:optional (mode 'constant) (value 0))
  "Return @var{x} with @var{padding} around it: for each axis, @code{(low high)}
or @code{(low high interior)}; or for all, a width or @code{(low high)}.  A
negative width crops.  The @var{mode} is @code{constant}, which fills with
@var{value}, or @code{edge}, @code{reflect} or @code{wrap}, which continue
@var{x}."
  (make-plain! padding)
  (let* ((x (->morphism x))
         (padding (->padding padding x))
         (shape (padded-shape x padding))
         (lows (map first padding))
         (interiors (map third padding))
         (fill (->fill value (dtype-of x) #())))
    (case mode
      ((constant) (pad-constant x shape lows interiors fill))
      ((edge reflect wrap)
       (when (any (lambda (extent padded)
                    (and (known-zero? extent) (> padded 0)))
                  (shape-list x) (vector->list shape))
         (raise-morph-error
          'shape "the mode ~a cannot extend an empty axis of ~a"
          mode (shape-list x) #:hint "use the mode constant"))
       (pad-from-self
        (pad-constant x (->shape (map spread-extent (shape-list x) interiors))
                      (make-list (rank-of x) 0) interiors fill)
        shape lows mode))
      (else (raise-morph-error
             'value "~a is not a mode of padding" (brief mode)
             #:hint "the modes are constant, edge, reflect and wrap; \
a value to fill with comes after the mode")))))

;;; Repeating

(define-pure-operation (morph-tile x counts)
  "Return @var{x} repeated whole, @var{counts} times along each axis.  The
counts line up with the last axes, and any beyond the rank add axes in front."
  (let* ((x (->morphism x))
         (counts (->integers counts "a count" 0))
         (rank (max (rank-of x) (length counts)))
         (widen (lambda (entries)
                  (append (make-list (- rank (length entries)) 1) entries)))
         (extents (widen (shape-list x)))
         (shape (->shape (map * (widen counts) extents))))
    (if (known-zero? (shape-size shape))
        (empty-view x shape)
        ;; Each axis is preceded by one that broadcasts it, and the two merge.
        (let ((axes (remove (lambda (axis) (known= (car axis) 1))
                            (append-map (lambda (count extent axis)
                                          `((,count) (,extent (,axis . 1))))
                                        (widen counts) extents
                                        (iota rank (- (rank-of x) rank))))))
          (reshape (make-view x (list->vector (map car axes)) (map cdr axes)
                              (make-list (rank-of x) 0))
                   shape)))))

(define (roll x shifts axes)
  (let ((totals (make-vector (rank-of x) 0))
        (count (if (= (length shifts) 1) (length axes) (length shifts))))
    (define (stretch entries)
      (cond ((= (length entries) count) entries)
            ((= (length entries) 1) (make-list count (car entries)))
            (else (raise-morph-error
                   'shape "the shifts ~a do not match the axes ~a"
                   (brief shifts) (brief axes)))))
    (define (shifted shift axis x)
      (let ((axis (->axis axis (rank-of x))))
        (cond ((morphism? shift)
               (gather-continued x axis (extent-of x axis) shift 'wrap))
              (else (vector-set! totals axis (+ shift (vector-ref totals axis)))
                    x))))
    (let ((x (fold shifted x (stretch shifts) (stretch axes))))
      (pad-from-self x (shape-of x) (vector->list totals) 'wrap))))

(define-pure-operation (morph-roll x shift #:key axis)
  "Return @var{x} with its elements moved @var{shift} positions up @var{axis},
those past the end coming round to the front.  Both may be lists.  Without
@var{axis}, the elements move in row-major order."
  (let ((x (->morphism x))
        (shifts (map (lambda (shift)
                       (if (integer-array? shift)
                           shift
                           (car (->integers (list shift) "a shift"))))
                     (->entries shift))))
    (if axis
        (roll x shifts (->entries axis))
        (reshape (roll (reshape x (vector (size-of x))) shifts '(0))
                 (shape-of x)))))

;;; Triangles and diagonals

(define (triangle x k lower?)
  (let* ((x (check-matrices (->morphism x)))
         (rows (extent-of x (- (rank-of x) 2)))
         (columns (extent-of x (- (rank-of x) 1)))
         (k (max (- rows) (min columns (check-integer k "the diagonal"))))
         (column (make-iota columns))
         (boundary (add (reshape (make-iota rows) (vector rows 1)) k)))
    (where (if lower?
               (elementwise 'less-equal column boundary)
               (elementwise 'less-equal boundary column))
           x 0)))

(define-pure-operation (morph-tril x #:optional (k 0))
  "Return @var{x} with zeros above the diagonal that lies @var{k} above the main
one, in each matrix of its last two axes."
  (triangle x k #t))

(define-pure-operation (morph-triu x #:optional (k 0))
  "Return @var{x} with zeros below the diagonal that lies @var{k} above the main
one, in each matrix of its last two axes."
  (triangle x k #f))

(define-operation (morph-diag x #:optional (k 0))
  "Of a vector @var{x}, return the square matrix that has it on the diagonal
@var{k} above the main one, and zeros elsewhere.  Of a matrix, return that
diagonal."
  (let ((x (->morphism x))
        (k (check-integer k "the diagonal")))
    (case (rank-of x)
      ((1) (make-assemble (->shape (make-list 2 (+ (size-of x) (abs k))))
                          (make-constant 0 (dtype-of x))
                          `((,x (((0 . 1) (1 . 1)))
                                (,(max 0 (- k)) ,(max 0 k))))))
      ((2) (morph-diagonal x #:offset k))
      (else (raise-morph-error
             'shape "expected a vector or a matrix, got the shape ~a"
             (shape-list x)
             #:hint "morph-diagonal takes the diagonals of a batch")))))
