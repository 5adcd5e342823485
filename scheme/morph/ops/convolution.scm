;;; Public procedures: convolution, pooling, and images as columns of windows.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops convolution)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module ((morph ops arguments fill) #:select (filled-beside))
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives empty)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:autoload (morph primitives convolution) (convolution-shape make-convolution)
  #:autoload (morph primitives pooling) (window-means window-maxima)
  #:autoload (morph primitives slides)
             (make-slide slide-low slide-high slide-span slide-count
              last-extents padded-shape window-walks sliding-windows)
  #:export (im2col-morph
            col2im-morph
            morph-conv
            morph-pool))

;;; Arguments

(define (for-each-axis object count what)
  "Return a user's OBJECT, one entry for all of COUNT spatial axes or one for
each, as a list of COUNT.  WHAT names it."
  (let ((entries (->entries object)))
    (cond ((= (length entries) count) entries)
          ((= (length entries) 1) (make-list count (car entries)))
          (else (raise-morph-error
                 'shape "~a ~a has ~a entries, for ~a spatial ax~a"
                 what (brief object) (length entries) count
                 (if (= count 1) "is" "es"))))))

(define (->positives object count what)
  (->integers (for-each-axis object count what) what 1))

(define (->paddings padding sizes strides dilations)
  "Return a user's PADDING as a list (low high) for each axis."
  (case padding
    ((valid) (map (const '(0 0)) sizes))
    ((same)
     (unless (every (lambda (stride) (= stride 1)) strides)
       (raise-morph-error 'value "the padding same needs strides of 1, not ~a"
                          (brief strides) #:hint "give the padding in numbers"))
     (map (lambda (size dilation)
            (let ((total (* dilation (1- size))))
              (list (quotient total 2) (- total (quotient total 2)))))
          sizes dilations))
    (else
     (map (lambda (entry)
            (let ((widths (->integers entry "the padding" 0)))
              (unless (<= 1 (length widths) 2)
                (raise-morph-error
                 'value "an axis's padding is a number or (low high), not ~a"
                 (brief entry)))
              (list (first widths) (last widths))))
          (for-each-axis padding (length sizes) "the padding")))))

(define (->slides shape sizes stride padding dilation)
  "Return the slides for a user's STRIDE, PADDING and DILATION, with which
windows of SIZES must fit in an array of SHAPE."
  (let* ((strides (->positives stride (length sizes) "the stride"))
         (dilations (->positives dilation (length sizes) "the dilation"))
         (slides (map (lambda (stride widths dilation)
                        (make-slide stride (first widths) (second widths)
                                    dilation))
                      strides (->paddings padding sizes strides dilations)
                      dilations))
         (spans (map slide-span slides sizes))
         (padded (last-extents (padded-shape shape slides) slides)))
    (unless (every <= spans padded)
      (raise-morph-error
       'shape "a window that spans ~a does not fit in the padded extents ~a"
       (brief spans) padded
       #:hint "channels come before the spatial axes; padding makes room"))
    slides))

;;; Columns

(define (column-slides shape sizes stride padding)
  (unless (<= 3 (vector-length shape) 4)
    (raise-morph-error 'shape "images are (N C H W) or (C H W), not ~a"
                       (vector->list shape)))
  (->slides shape sizes stride padding 1))

(define (columns-shape shape sizes counts)
  "Return the shape of the columns of images of SHAPE."
  (let ((leading (drop-right (vector->list shape) 2)))
    (list->vector (append (drop-right leading 1)
                          (list (apply * (last leading) sizes)
                                (apply * counts))))))

(define (windows-first entries)
  "Return ENTRIES, one for each axis of two-dimensional windows, with those
within a window before those that count them."
  (append (drop-right entries 4) (take-right entries 2)
          (take (take-right entries 4) 2)))

(define-operation (im2col-morph x kernel #:optional (stride 1) (padding 0))
  "Return the windows of size @var{kernel} in the images @var{x},
@code{(N C H W)}, as the columns of @code{(N C*KH*KW OH*OW)}.  Windows begin
@var{stride} apart, in images with a @var{padding} of zeros.  The axis @code{N}
may be absent."
  (let* ((x (->morphism x))
         (sizes (->positives kernel 2 "the kernel"))
         (slides (column-slides (shape-of x) sizes stride padding))
         (windows (sliding-windows x sizes slides 0)))
    (reshape (permute windows (windows-first (iota (rank-of windows))))
             (columns-shape (shape-of x) sizes
                            (map slide-count slides
                                 (last-extents (shape-of x) slides) sizes)))))

(define (unpad padded shape slides)
  (make-view padded shape (identity-walks (iota (vector-length shape)))
             (append (make-list (- (vector-length shape) (length slides)) 0)
                     (map slide-low slides))))

(define-operation (col2im-morph columns shape kernel
                                #:optional (stride 1) (padding 0))
  "Return images of @var{shape} in which each of @var{columns} is added at the
place of its window: the adjoint of @code{im2col-morph} with the same
@var{kernel}, @var{stride} and @var{padding}."
  (let* ((columns (->morphism columns))
         (dtype (widened-dtype (dtype-of columns)))
         (shape (->shape shape))
         (sizes (->positives kernel 2 "the kernel"))
         (slides (column-slides shape sizes stride padding))
         (counts (map slide-count slides (last-extents shape slides) sizes))
         (expected (columns-shape shape sizes counts)))
    (unless (shape=? (shape-of columns) expected)
      (raise-morph-error
       'shape "the columns of images of shape ~a have the shape ~a, not ~a"
       (vector->list shape) (vector->list expected) (shape-list columns)))
    (when (eq? dtype 'bool)
      (raise-morph-error 'dtype "cannot add columns of bool"
                         #:hint "convert them with morph-cast"))
    (if (zero? (shape-size shape))
        (empty-view columns shape)
        (let ((windows (reshape (cast columns (compute-dtype dtype))
                                (list->vector
                                 (append (drop-right (vector->list shape) 2)
                                         sizes counts)))))
          (cast (unpad (make-fold windows (padded-shape shape slides)
                                  (windows-first
                                   (window-walks shape sizes slides))
                                  (make-list (vector-length shape) 0))
                       shape slides)
                dtype)))))

;;; Convolution

(define (check-filters x w groups)
  (unless (and (<= 3 (rank-of w) 5) (<= 0 (- (rank-of w) (rank-of x)) 1))
    (raise-morph-error
     'shape "cannot convolve images of shape ~a with filters of shape ~a"
     (shape-list x) (shape-list w)
     #:hint "images are (N C S ...) or (C S ...), and filters (O C K ...), \
with one to three spatial axes"))
  (let ((channels (extent-of x (- (rank-of x) (rank-of w) -1))))
    (unless (= channels (* groups (extent-of w 1)))
      (raise-morph-error
       'shape "images of shape ~a have ~a channels, but filters of shape ~a \
in ~a group~a take ~a"
       (shape-list x) channels (shape-list w) (brief groups)
       (if (= groups 1) "" "s") (brief (* groups (extent-of w 1)))
       #:hint "filters are (O C/groups K ...), and channels come first")))
  (unless (zero? (remainder (extent-of w 0) groups))
    (raise-morph-error 'shape "~a filters do not divide into ~a groups"
                       (extent-of w 0) (brief groups)))
  (when (any zero? (cddr (shape-list w)))
    (raise-morph-error 'shape "filters of shape ~a have an empty spatial axis"
                       (shape-list w))))

(define (convolve images w groups slides)
  (let ((dtype (widened-dtype (result-dtype (list images w)))))
    (if-zero (* (size-of images) (size-of w))
        (filled-beside images 0 dtype (convolution-shape images w slides))
        (cast (make-convolution (cast images (compute-dtype dtype))
                                (cast w (compute-dtype dtype)) groups slides)
              dtype))))

(define-operation (morph-conv x w #:key (stride 1) (padding 0) (dilation 1)
                              (groups 1))
  "Return the images @var{x}, @code{(N C S @dots{})}, correlated with the
filters @var{w}, @code{(O C/groups K @dots{})}, along one to three spatial axes.
The axis @code{N} may be absent.  @var{stride}, @var{padding} and @var{dilation}
have one entry for all spatial axes, or one for each.  With @var{groups}, each
group of filters sees only its own group of channels."
  (make-plain! groups)
  (let ((x (->morphism x))
        (w (->morphism w)))
    (check-filters x w (check-integer groups "the number of groups" 1))
    (let ((slides (->slides (shape-of x) (cddr (shape-list w))
                            stride padding dilation)))
      (if (= (rank-of x) (rank-of w))
          (convolve x w groups slides)
          (let ((y (convolve (reshape x (list->vector (cons 1 (shape-list x))))
                             w groups slides)))
            (reshape y (list->vector (cdr (shape-list y)))))))))

;;; Pooling

(define (lowest-value dtype)
  (case (dtype-kind dtype)
    ((bool) #f)
    ((float) -inf.0)
    ((complex) (make-rectangular -inf.0 -inf.0))
    (else (call-with-values (lambda () (integer-range dtype))
            (lambda (least greatest) least)))))

(define (pool-sizes x size)
  "Return a user's SIZE as a list.  A lone number serves all axes of X after the
batch and the channels."
  (let ((count (if (number? size)
                   (max 1 (- (rank-of x) 2))
                   (length (->entries size)))))
    (unless (and (<= 1 count 3) (<= 1 (- (rank-of x) count) 2))
      (raise-morph-error
       'shape "cannot pool an array of shape ~a in windows of ~a"
       (shape-list x) (brief size)
       #:hint "images are (N C S ...) or (C S ...), with one to three spatial \
axes"))
    (->positives size count "the size")))

(define (check-pool-padding slides sizes)
  ;; With more, a window could hold nothing but padding.
  (unless (every (lambda (slide size)
                   (<= (* 2 (max (slide-low slide) (slide-high slide))) size))
                 slides sizes)
    (raise-morph-error 'value "the padding is more than half the size ~a"
                       (brief sizes))))

(define-operation (morph-pool op x size #:key stride (padding 0))
  "Return the @code{max} or the @code{mean}, as @var{op} says, of each window of
@var{size} in the images @var{x}.  Windows begin @var{stride} apart, by default
@var{size}.  The @var{padding} never wins a maximum, and counts as zeros in a
mean."
  (make-plain! size)
  (unless (memq op '(max mean))
    (raise-morph-error 'value "~a is not a way to pool" (brief op)
                       #:hint "the ways are max and mean"))
  (let* ((x (widened (->morphism x)))
         (sizes (pool-sizes x size))
         (slides (->slides (shape-of x) sizes (or stride sizes) padding 1))
         (dtype (if (eq? op 'max) (dtype-of x) (inexact-dtype (dtype-of x))))
         (wide (compute-dtype dtype)))
    (define (windows fill)
      (sliding-windows x sizes slides fill))
    (define (inside)
      (sliding-windows (broadcast (cast 1 'u8)
                                  (list->vector
                                   (last-extents (shape-of x) slides)))
                       sizes slides 0))
    (check-pool-padding slides sizes)
    (when (any zero? (last-extents (shape-of x) slides))
      (raise-morph-error 'shape "cannot pool along an empty axis of ~a"
                         (shape-list x)))
    (cast (if (eq? op 'max)
              (window-maxima (windows (lowest-value dtype)) sizes wide
                             (and (any (lambda (slide)
                                         (positive? (slide-low slide)))
                                       slides)
                                  inside))
              (window-means (windows 0) sizes wide))
          dtype)))
