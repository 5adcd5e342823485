;;; The marks of values on a grid: images and contours.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot grids)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core records)
  #:use-module (morph graph coerce)
  #:use-module (morph ops arguments axes)
  #:use-module (morph plot layers)
  #:use-module (morph plot marks)
  #:use-module (morph plot ranges)
  #:use-module (morph plot series)
  #:use-module (morph plot thinning)
  #:use-module (morph plot ticks)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:use-module (srfi srfi-26)
  #:export (image-mark
            contour-mark))

;;; The sides of a grid

;; COUNT cells of the width STEP, which may be negative, begin at EDGE.
(define-record-type <side>
  (make-side edge step count)
  side?
  (edge side-edge)
  (step side-step)
  (count side-count))

(define (->side object what count)
  "Return the side whose first and last cells have a user's coordinates."
  (match (if object (->ends object what #f) (list 0.0 (max 0.0 (1- count))))
    ((start end)
     (let* ((half (if (and (> count 1) (not (= start end)))
                      (abs (- (/ end (1- count) 2) (/ start (1- count) 2)))
                      0.5))
            (range (drawable-range (- (min start end) half)
                                   (+ (max start end) half)))
            (step (/ (range-span range) (max 1 count))))
       (if (<= start end)
           (make-side (car range) step count)
           (make-side (cdr range) (- step) count))))))

(define (coordinates side indices)
  "Return where SIDE has INDICES, which count cells from its edge."
  (morph+ (side-edge side) (morph* (side-step side) indices)))

(define (cells-at side coordinates)
  (morph-cast (morph-clip (morph-floor (morph/ (morph- coordinates
                                                       (side-edge side))
                                               (side-step side)))
                          0 (1- (side-count side)))
              's64))

(define (grid-sides x x-range y-range)
  (map ->side (list x-range y-range) '("#:x-range" "#:y-range")
       (reverse (take (shape-list x) 2))))

;;; Images

(define (side-positions side log?)
  "Return the positions of SIDE's edges and centres."
  (let ((count (max 1 (side-count side))))
    (positions (coordinates side (if log?
                                     (morph-linspace 0 count (1+ (* 2 count)))
                                     (morph (list 0 count) #:dtype 'f64)))
               log?)))

(define (seen-part side range log?)
  "Return the range of positions that both SIDE and RANGE cover, or #f."
  (match (finite-ends (side-positions side log?))
    ((low high) (let ((low (max low (car range))) (high (min high (cdr range))))
                  (and (< low high) (cons low high))))
    (() #f)))

(define (pixel-centres range count)
  (morph+ (car range) (morph* (morph+ (morph-iota count #:dtype 'f64) 0.5)
                              (/ (range-span range) count))))

(define (sample-rows x side centres log?)
  "Return the rows of X, which lie along SIDE, at the positions CENTRES.  If
there are more rows than those, they are averaged."
  (let* ((cells (realize (cells-at side (values-at centres log?))))
         (start (morph->scalar (morph-min cells)))
         (end (1+ (morph->scalar (morph-max cells))))
         (group (if log?
                    1
                    (ceiling-quotient (- end start) (morph-size centres))))
         (start (* group (quotient start group))))
    (morph-take (averaged-rows
                 (morph-index x (slice start
                                       (min (side-count side)
                                            (* group
                                               (ceiling-quotient end group)))))
                 group)
                (morph-floor-quotient (morph- cells start) group))))

(define (text-pixels frame pixels centres picture?)
  (match (map morph-flatten (apply morph-meshgrid centres))
    ((x y)
     (if picture?
         (map (cut relabel <> #f)
              (character-layers x y (morph-flatten (morph-mean pixels #:axis 2))
                                '(0 . 255) #f))
         (character-layers x y (morph-flatten pixels)
                           (third (frame-ranges frame))
                           (third (frame-logs frame)))))))

(define (image-layers frame x sides)
  "Return the layers of X, a matrix of shades or a picture of red, green and
blue up to 255.  It is sampled at about the frame's pixels, so that no viewer
blurs a few cells."
  (define logs (frame-logs frame))
  (define picture? (= (morph-rank x) 3))
  (define ranges (map seen-part sides (frame-ranges frame) logs))
  (define counts (if (frame-text? frame) '(160 48) (frame-size frame)))
  (if (or (zero? (morph-size x)) (memq #f ranges))
      '()
      (let* ((centres (map pixel-centres ranges counts))
             (pixels (fold (lambda (side centres log? x)
                             (sample-rows (morph-swap-axes x 0 1) side centres
                                          log?))
                           x sides centres logs)))
        (if (frame-text? frame)
            (text-pixels frame pixels centres picture?)
            (list (make-layer
                   pixels
                   (apply simple-format #f
                          "array=(~a,~a) dx=~a dy=~a origin=(~a,~a) format=~a"
                          `(,@counts
                            ,@(map / (map range-span ranges) counts)
                            ,@(map (cut morph-ref <> 0) centres)
                            ,(if picture?
                                 "'%3float64' with rgbimage"
                                 "'%float64' with image")))
                   #f))))))

(define (red-green-blue picture)
  "Return PICTURE, of grey or colour and perhaps alpha, as it looks on white."
  (let* ((dtype (morph-dtype picture))
         (x (morph/ (->reals picture "the image")
                    (cond ((or (dtype-inexact? dtype) (eq? dtype 'bool)) 1)
                          ((eq? dtype 'u16) 65535)
                          (else 255))))
         (x (morph-where (morph-isnan x) 1 (morph-clip x 0 1)))
         (channels (third (shape-list x)))
         (ink (morph- 1 (morph-index x #t #t
                                     (slice 0 (if (< channels 3) 1 3)))))
         (alpha (if (even? channels) (morph-index x #t #t (slice -1 #f)) 1)))
    (morph-broadcast-to (morph* 255 (morph- 1 (morph* ink alpha)))
                        (append (take (shape-list x) 2) '(3)))))

(define-operation (image-mark x #:key x-range y-range)
  "Return the mark of @var{x}, with its first row on top: a matrix as shades on
a scale, or an array of height, width and 1 to 4 channels as a picture.
@var{x-range} and @var{y-range} are lists of the coordinates of its first and
last column and row; with @var{y-range}, coordinates rise upwards."
  (let* ((given (->fixed x))
         (picture? (= (morph-rank given) 3))
         (x (match (shape-list given)
              ((_ _) (->reals given "the matrix"))
              ((_ _ (or 1 2 3 4)) (red-green-blue given))
              (shape (raise-morph-error
                      'shape "expected a matrix, or a picture of height, width \
and 1 to 4 channels, got the shape ~a"
                      shape))))
         (sides (grid-sides x x-range y-range)))
    (make-mark
     (lambda (x-log? y-log? color-log?)
       (let ((x (if picture? x (positions x color-log?))))
         (values (list (side-positions (first sides) x-log?))
                 (list (side-positions (second sides) y-log?))
                 (if picture? '() (list x))
                 (lambda (frame pens) (image-layers frame x sides)))))
     #:traits `(image tight
                      ,@(if y-range '() '(downward))
                      ,@(if (and picture? (not x-range) (not y-range))
                            '(square)
                            '())))))

;;; Contours

(define most-levels 100)
(define most-contour-cells 300)

(define (crossings matrix level)
  "Return the list of the columns and rows at which the edges of MATRIX's
squares cross LEVEL.  Each two of these in turn are the ends of a segment."
  (define (corners . places)
    (morph-stack (map (lambda (place)
                        (apply morph-index matrix
                               (map (lambda (later?)
                                      (if later? (slice 1 #f) (slice 0 -1)))
                                    place)))
                      places)
                 2))
  ;; Marching squares: a square is crossed on 0, 2 or 4 of its edges.
  (let* ((from (corners '(#f #f) '(#f #t) '(#t #t) '(#t #f)))
         (to (morph-roll from -1 #:axis 2))
         (found (morph-nonzero
                 (morph-and (morph-all (morph-isfinite from)
                                       #:axis 2 #:keepdims? #t)
                            (morph-xor (morph>= from level)
                                       (morph>= to level)))))
         (from (apply morph-index from found))
         (share (morph/ (morph- level from)
                        (morph- (apply morph-index to found) from))))
    (map (lambda (square starts directions)
           (morph+ square (morph-take starts (third found))
                   (morph* share (morph-take directions (third found)))))
         (list (second found) (first found))
         '((0. 1. 1. 0.) (0. 0. 1. 1.))
         '((1. 0. -1. 0.) (0. 1. 0. -1.)))))

(define (contour-segments matrix sides levels logs)
  "Return the list of the x, y and level at the ends of the contours' segments."
  (let* ((groups (map (lambda (side)
                        (ceiling-quotient (side-count side) most-contour-cells))
                      sides))
         (matrix (realize (fold (lambda (group x)
                                  (averaged-rows (morph-transpose x) group))
                                matrix groups))))
    (define (segments level)
      (let ((ends (map (lambda (side group indices log?)
                         (positions (coordinates side
                                                 (morph* (morph+ indices 0.5)
                                                         group))
                                    log?))
                       sides groups (crossings matrix level) logs)))
        (append (apply pair-up ends)
                (list (morph-full-like (car ends) level)))))
    (apply map (lambda parts (morph-concat parts)) (map segments levels))))

(define (->levels levels)
  "Return a user's LEVELS as #f, their number, or a vector."
  (let ((levels (cond ((not levels) #f)
                      ((exact-integer? levels)
                       (check-integer levels "#:levels" 1))
                      (else (morph-flatten (->reals levels "#:levels"))))))
    (when (and levels
               (> (if (number? levels) levels (morph-size levels)) most-levels))
      (raise-morph-error 'value "cannot draw more than ~a levels" most-levels))
    levels))

(define (level-positions levels matrix log?)
  (if (array-morphism? levels)
      (filter finite? (morph->list (positions levels log?)))
      (match (data-range (list matrix) log?)
        ((low . high)
         (if levels
             (let ((step (/ (- high low) (1+ levels))))
               (iota levels (+ low step) step))
             (map car (filter cdr ((if log? log-ticks linear-ticks)
                                   low high
                                   (lambda (ticks)
                                     (<= (length ticks) 14))))))))))

(define-operation (contour-mark matrix #:key levels x-range y-range label color)
  "Return the mark of the curves along which @var{matrix} has each of
@var{levels}, their number or their values.  They are shaded by level, unless
they have a @var{color} or a @var{label}, or lie on an image.  The ranges are
those of @code{image-mark}."
  (let ((matrix (->reals matrix "the matrix"))
        (levels (->levels levels))
        (color (->color color)))
    (unless (and (= (morph-rank matrix) 2) (every (cut > <> 1)
                                                  (shape-list matrix)))
      (raise-morph-error 'shape "expected a matrix of at least 2 by 2, got the \
shape ~a"
                         (shape-list matrix)))
    (let ((sides (grid-sides matrix x-range y-range))
          (shaded? (not (or color label))))
      (define (centres side log?)
        (positions (coordinates side (morph+ (morph-iota (side-count side)
                                                         #:dtype 'f64)
                                             0.5))
                   log?))
      (make-mark
       (lambda (x-log? y-log? color-log?)
         (let* ((matrix (positions matrix color-log?))
                (levels (level-positions levels matrix color-log?)))
           (define (draw frame pens)
             (let ((segments (contour-segments matrix sides levels
                                               (list x-log? y-log?))))
               (list (cond ((not shaded?)
                            (segment-layer frame (take segments 2) (car pens)))
                           ((frame-image? frame)
                            (segment-layer frame (take segments 2)
                                           (make-pen 3 #f #f)))
                           (else
                            (segment-layer frame segments
                                           (make-pen 0 #f #f)))))))
           (values (list (centres (first sides) x-log?))
                   (list (centres (second sides) y-log?))
                   (if shaded? (list matrix) '())
                   (if (null? levels) (const '()) draw))))
       #:labels (if shaded? '() (->labels label 1)) #:color color
       #:traits `(tight ,@(if y-range '() '(downward)))))))
