;;; Public procedures: sliding windows, and their adjoint.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops windows)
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
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (morph-windows
            morph-overlap-add))

(define (line-up size step dilation axis what)
  "Return a user's SIZE, STEP, DILATION and AXIS as lists of one length.  A lone
number serves every axis; the axes are by default the last.  WHAT names a size."
  (let* ((given (map plain (list size step dilation)))
         (lists (map ->entries
                     (remove number? `(,@given ,(plain (or axis -1))))))
         (count (if (null? lists) 1 (length (car lists)))))
    (define (stretch argument what least)
      (->integers (if (number? argument) (make-list count argument) argument)
                  what least))
    (let ((sizes (stretch (first given) what 0))
          (steps (stretch (second given) "a step" 1))
          (dilations (stretch (third given) "a dilation" 1))
          (axes (if axis (->entries axis) (iota count (- count)))))
      (unless (apply = (map length (list sizes steps dilations axes)))
        (raise-morph-error
         'shape "~a, the steps ~a, the dilations ~a and the axes ~a are not \
equally many"
         (brief sizes) (brief steps) (brief dilations) (brief axes)))
      (values sizes steps dilations axes))))

(define (span size dilation)
  "Return the length of the stretch that a window of SIZE elements covers."
  (if (eqv? dilation 1) size (max 0 (1+ (* dilation (1- size))))))

(define (with-entries shape axes entries)
  (fold (lambda (axis entry shape) (with-entry shape axis entry))
        shape axes entries))

(define (window-walks counts axes steps sizes dilations)
  "Return the walks of sliding windows along AXES, whose leading axes have the
extents COUNTS."
  (let* ((all (iota (vector-length counts)))
         (steps (with-entries (make-vector (length all) 1) axes steps)))
    (append (map (lambda (axis)
                   (walk-along axis (vector-ref steps axis)
                               (vector-ref counts axis)))
                 all)
            (map walk-along axes dilations sizes))))

(define-operation (morph-windows x size #:key (step 1) (dilation 1) axis)
  "Return the view of the windows of @var{size} elements, @var{step} apart, that
fit along @var{axis} of @var{x}, by default the last.  That axis then counts the
windows, and a new last one runs through each, by elements that are
@var{dilation} apart.  All four may be lists."
  (let*-values (((x) (->morphism x))
                ((sizes steps dilations axes)
                 (line-up size step dilation axis "a window's size"))
                ((axes) (->axes axes (rank-of x))))
    (define (window-count size step axis)
      (when (> size (extent-of x axis))
        (raise-morph-error 'shape "a window of ~a is longer than axis ~a of ~a"
                           (brief size) axis (shape-list x)
                           #:hint "morph-pad lengthens an axis"))
      (1+ (quotient (- (extent-of x axis) size) step)))
    (let ((counts (with-entries (shape-of x) axes
                                (map window-count (map span sizes dilations)
                                     steps axes))))
      (make-view x (list->vector (append (vector->list counts) sizes))
                 (window-walks counts axes steps sizes dilations)
                 (make-list (rank-of x) 0)))))

(define (check-reach count size step extent)
  (let ((reach (* (min count 1) (+ (* (1- count) step) size))))
    (when (> reach extent)
      (raise-morph-error
       'shape "~a windows of ~a at a step of ~a need a length of ~a, not ~a"
       count size (brief step) (brief reach) extent))))

(define-operation (morph-overlap-add windows length
                                     #:key (step 1) (dilation 1) axis)
  "Return the sum of @var{windows}, each laid @var{step} after the one before
along an @var{axis} of @var{length} elements: the adjoint of
@code{morph-windows}.  @var{axis} is an axis of the result, by default the last.
@var{dilation} is as there, and all four may be lists."
  (let*-values (((windows) (->morphism windows))
                ((dtype) (widened-dtype (dtype-of windows)))
                ((lengths steps dilations axes)
                 (line-up length step dilation axis "a length"))
                ((rank) (- (rank-of windows) (length+ axes))))
    (when (eq? dtype 'bool)
      (raise-morph-error 'dtype "cannot add windows of bool"
                         #:hint "convert them with morph-cast"))
    (when (< rank (length+ axes))
      (raise-morph-error
       'shape "windows along ~a axes have at least ~a axes, not the shape ~a"
       (length+ axes) (* 2 (length+ axes)) (shape-list windows)))
    (let* ((axes (->axes axes rank))
           (counts (shape-select (shape-of windows) (iota rank)))
           (sizes (drop (shape-list windows) rank))
           (shape (check-shape (with-entries counts axes lengths))))
      (for-each check-reach (vector->list (shape-select counts axes))
                (map span sizes dilations) steps lengths)
      (if (known-zero? (size-of windows))
          (filled-beside windows 0 dtype shape)
          (cast (make-fold (cast windows (compute-dtype dtype)) shape
                           (window-walks counts axes steps sizes dilations)
                           (make-list rank 0))
                dtype)))))
