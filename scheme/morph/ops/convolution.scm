;;; Public procedures: convolution, pooling, and images as columns of windows.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops convolution)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core shapes)
  #:use-module ((morph core size) #:select (size->integer))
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
  #:autoload (morph primitives convolution)
             (convolution-shape make-convolution image-cotangent)
  #:autoload (morph primitives pooling) (window-means window-maxima)
  #:autoload (morph primitives slides)
             (make-slide slide-stride slide-low slide-high slide-dilation
              slide-span slide-count last-extents padded-shape window-walks
              sliding-windows)
  #:export (im2col-morph
            col2im-morph
            morph-conv
            morph-conv-transpose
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

(define (->slides sizes stride padding dilation)
  "Return the slides of windows of SIZES, for a user's STRIDE, PADDING and
DILATION."
  (let ((strides (->positives stride (length sizes) "the stride"))
        (dilations (->positives dilation (length sizes) "the dilation")))
    (map (lambda (stride widths dilation)
           (make-slide stride (first widths) (second widths) dilation))
         strides (->paddings padding sizes strides dilations) dilations)))

(define (check-fit shape sizes slides)
  "Return SLIDES, if with them a window of SIZES fits in an array of SHAPE."
  (let ((spans (map slide-span slides sizes))
        (padded (last-extents (padded-shape shape slides) slides)))
    (unless (every <= spans padded)
      (raise-morph-error
       'shape "a window that spans ~a does not fit in the padded extents ~a"
       (brief spans) padded
       #:hint "channels come before the spatial axes; padding makes room"))
    slides))

(define (with-padding slide low high)
  (make-slide (slide-stride slide) low high (slide-dilation slide)))

;;; Columns

(define (column-slides shape sizes stride padding)
  (unless (<= 3 (vector-length shape) 4)
    (raise-morph-error 'shape "images are (N C H W) or (C H W), not ~a"
                       (vector->list shape)))
  (check-fit shape sizes (->slides sizes stride padding 1)))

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

(define (check-filters x w groups transposed?)
  (define layout (if transposed? "(C O/groups K ...)" "(O C/groups K ...)"))
  (unless (and (<= 3 (rank-of w) 5) (<= 0 (- (rank-of w) (rank-of x)) 1))
    (raise-morph-error
     'shape "cannot convolve images of shape ~a with filters of shape ~a"
     (shape-list x) (shape-list w)
     #:hint (string-append "images are (N C S ...) or (C S ...), and filters "
                           layout ", with one to three spatial axes")))
  (let ((channels (extent-of x (- (rank-of x) (rank-of w) -1)))
        (taken (if transposed? (extent-of w 0) (* groups (extent-of w 1)))))
    (unless (= channels taken)
      (raise-morph-error
       'shape "images of shape ~a have ~a channels, but filters of shape ~a \
in ~a group~a take ~a"
       (shape-list x) channels (shape-list w) (brief groups)
       (if (= groups 1) "" "s") (brief taken)
       #:hint (string-append "filters are " layout
                             ", and channels come first"))))
  (unless (zero? (remainder (extent-of w 0) groups))
    (raise-morph-error 'shape "~a filters do not divide into ~a groups"
                       (extent-of w 0) (brief groups)))
  (when (any zero? (cddr (shape-list w)))
    (raise-morph-error 'shape "filters of shape ~a have an empty spatial axis"
                       (shape-list w))))

(define (call-with-batch x w procedure)
  "Return PROCEDURE's images for X, which it gets with a batch axis even where
the filters W show that X has none."
  (if (= (rank-of x) (rank-of w))
      (procedure x)
      (let ((y (procedure (reshape x (list->vector (cons 1 (shape-list x)))))))
        (reshape y (list->vector (cdr (shape-list y)))))))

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
    (check-filters x w (check-integer groups "the number of groups" 1) #f)
    (let* ((sizes (cddr (shape-list w)))
           (slides (check-fit (shape-of x) sizes
                              (->slides sizes stride padding dilation))))
      (call-with-batch x w (lambda (x) (convolve x w groups slides))))))

(define (transposed-extents x sizes slides extras)
  "Return the spatial extents of the images whose convolution has those of X.
The stride leaves a choice, which EXTRAS make."
  (map (lambda (count size slide extra)
         (let ((extent (+ (* (1- count) (slide-stride slide))
                          (slide-span slide size) extra
                          (- (+ (slide-low slide) (slide-high slide))))))
           (unless (< extra (max (slide-stride slide) (slide-dilation slide)))
             (raise-morph-error 'value "the output padding ~a must be less \
than the stride or the dilation" (brief extra)))
           (unless (and (positive? count) (positive? extent))
             (raise-morph-error 'shape "images of shape ~a leave no result \
inside the padding" (shape-list x)))
           extent))
       (last-extents (shape-of x) slides) sizes slides extras))

(define (pad-at-ends x shape)
  (if (shape=? (shape-of x) shape)
      x
      (make-assemble shape (cast 0 (dtype-of x))
                     `((,x ,(identity-walks (iota (rank-of x)))
                           ,(make-list (rank-of x) 0))))))

(define (convolve-transposed x w groups slides extents)
  (let* ((dtype (widened-dtype (result-dtype (list x w))))
         (wide (if (eq? dtype 'bool) 's64 (compute-dtype dtype)))
         (shape (check-shape
                 (list->vector (cons* (extent-of x 0)
                                      (* groups (extent-of w 1)) extents))))
         ;; Output padding of a stride or more makes room for further windows.
         (counts (map slide-count slides extents (cddr (shape-list w)))))
    (if-zero (* (size-of x) (size-of w))
        (filled-beside x 0 dtype shape)
        (cast (image-cotangent
               (pad-at-ends (cast x wide)
                            (list->vector
                             (cons* (extent-of x 0) (extent-of x 1) counts)))
               (cast w wide) shape groups slides)
              dtype))))

(define-operation (morph-conv-transpose x w #:key (stride 1) (padding 0)
                                        (output-padding 0) (dilation 1)
                                        (groups 1))
  "Return the images in which each element of @var{x}, @code{(N C S @dots{})},
adds its multiple of the filters @var{w}, @code{(C O/groups K @dots{})}: the
adjoint of @code{morph-conv} with the same filters and keywords.  So
@var{stride} enlarges them and @var{padding} crops them.  @var{output-padding}
lengthens them at the high end."
  (make-plain! groups)
  (let ((x (->morphism x))
        (w (->morphism w)))
    (check-filters x w (check-integer groups "the number of groups" 1) #t)
    (let* ((sizes (cddr (shape-list w)))
           (slides (->slides sizes stride padding dilation))
           (what "the output padding")
           (extras (->integers (for-each-axis output-padding (length sizes)
                                              what)
                               what 0))
           (extents (transposed-extents x sizes slides extras)))
      (call-with-batch x w (lambda (x)
                             (convolve-transposed x w groups slides
                                                  extents))))))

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
  ;; With more, a window could lie wholly in the padding.
  (let ((spans (map slide-span slides sizes)))
    (unless (every (lambda (slide span)
                     (<= (* 2 (max (slide-low slide) (slide-high slide))) span))
                   slides spans)
      (raise-morph-error 'value "the padding is more than half the size ~a"
                         (brief spans)))))

(define (overhang slide extent size)
  "Return how far past the padding the last window reaches, if their count is
rounded up.  As in PyTorch, none begins after the end of EXTENT."
  (let* ((stride (slide-stride slide))
         (end (+ (slide-low slide) (size->integer extent)))
         (room (- (+ end (slide-high slide)) (slide-span slide size)))
         (start (* stride (ceiling-quotient room stride))))
    (if (< -1 start end) (- start room) 0)))

(define (pool-maxima x sizes slides dtype)
  (define (inside)
    (sliding-windows (broadcast (cast 1 'u8)
                                (list->vector (last-extents (shape-of x)
                                                            slides)))
                     sizes slides 0))
  (window-maxima (sliding-windows x sizes slides (lowest-value (dtype-of x)))
                 sizes dtype
                 (and (any (lambda (slide) (positive? (slide-low slide)))
                           slides)
                      inside)))

(define (pool-means x sizes slides dtype overhangs)
  "Return the means of windows, in which OVERHANGS of the padding do not count."
  (define (means x slides)
    (window-means (sliding-windows x sizes slides 0) sizes dtype))
  (if (every zero? overhangs)
      (means x slides)
      (let ((counted (map - (last-extents (padded-shape (shape-of x) slides)
                                          slides)
                          overhangs)))
        (make-map (scalar-op 'divide)
                  (means x slides)
                  (means (broadcast (cast 1 dtype) (list->vector counted))
                         (map (lambda (slide overhang)
                                (with-padding slide 0 overhang))
                              slides overhangs))))))

(define-operation (morph-pool op x size #:key stride (padding 0) (dilation 1)
                              ceil?)
  "Return the @code{max} or the @code{mean}, as @var{op} says, of each window of
@var{size} in the images @var{x}.  Windows begin @var{stride} apart, by default
@var{size}, and their elements are @var{dilation} apart.  The @var{padding}
never wins a maximum, and counts as zeros in a mean.  With @var{ceil?}, a last
window may reach past the end, and has only the elements before that."
  (make-plain! size)
  (unless (memq op '(max mean))
    (raise-morph-error 'value "~a is not a way to pool" (brief op)
                       #:hint "the ways are max and mean"))
  (let* ((x (widened (->morphism x)))
         (sizes (pool-sizes x size))
         (given (->slides sizes (or stride sizes) padding dilation))
         (extents (last-extents (shape-of x) given))
         (overhangs (map (if ceil? overhang (const 0)) given extents sizes))
         (slides (check-fit (shape-of x) sizes
                            (map (lambda (slide overhang)
                                   (with-padding slide (slide-low slide)
                                                 (+ (slide-high slide)
                                                    overhang)))
                                 given overhangs)))
         (dtype (if (eq? op 'max) (dtype-of x) (inexact-dtype (dtype-of x)))))
    (check-pool-padding given sizes)
    (when (any zero? extents)
      (raise-morph-error 'shape "cannot pool along an empty axis of ~a"
                         (shape-list x)))
    (cast (if (eq? op 'max)
              (pool-maxima x sizes slides (compute-dtype dtype))
              (pool-means x sizes slides (compute-dtype dtype) overhangs))
          dtype)))
