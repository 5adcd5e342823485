;;; The public module (morph plot): pictures of arrays, drawn by gnuplot.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph graph coerce)
  #:use-module (morph ops arguments axes)
  #:use-module (morph plot figure)
  #:use-module (morph plot marks)
  #:use-module (morph plot ranges)
  #:use-module (morph plot series)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:re-export (call-with-progress)
  #:export (plot-lines
            plot-points
            plot-histogram
            plot-image))

;;; Lines and points

(define (series-ranges series)
  (values (with-margins (data-range (map first series)))
          (with-margins (data-range (map second series)))))

(define (draw-series page series labels layers-for)
  (let-values (((x-range y-range) (series-ranges series)))
    (draw-figure page
                 (append-map (lambda (columns number label)
                               (layers-for page columns number label
                                           x-range y-range))
                             series (iota (length series))
                             (->labels labels (length series)))
                 x-range y-range)))

(define-operation (plot-lines x #:optional y
                              #:key labels file title x-label y-label)
  "Draw lines through @var{y} against @var{x}, or through a lone argument
against its positions.  Each column of a matrix, or each morphism in a list, is
a series, which @var{labels} may name.  The picture is saved as @var{file}, a
PNG or an SVG, or else shown."
  (draw-series (make-page file title x-label y-label)
               (if y (->series x y) (->series #f x))
               labels line-layers))

(define (classes-of color)
  "Return the list of the values in COLOR if they are a few integers, else #f."
  (and (not (dtype-inexact? (morph-dtype color)))
       (let-values (((classes _) (morph-unique color)))
         (and (<= (morph-size classes) most-distinct) (morph->list classes)))))

(define (check-color color series)
  (match series
    (((x _))
     (unless (equal? (shape-list color) (shape-list x))
       (raise-morph-error 'shape "#:color has the shape ~a, for ~a points"
                          (shape-list color) (morph-size x))))
    (_ (raise-morph-error 'shape "#:color is for one series, not ~a"
                          (length series)))))

(define (draw-colored page series color labels)
  (check-color color series)
  (cond
   ((classes-of color)
    => (lambda (classes)
         (draw-series page
                      (map (lambda (class)
                             (rows-where (morph= color class) (car series)))
                           classes)
                      (or labels (map object->string classes))
                      (compose list point-layer))))
   (labels
    (raise-morph-error 'value "#:labels needs a #:color of at most ~a \
different integers"
                       most-distinct
                       #:hint "morph-cast makes integers of floats"))
   (else
    (let-values (((x-range y-range) (series-ranges series))
                 ((shades) (->reals color "#:color")))
      (let ((color-range (data-range (list shades))))
        (draw-figure page
                     (shaded-layers page (append (car series) (list shades))
                                    x-range y-range color-range)
                     x-range y-range #:color-range color-range))))))

(define-operation (plot-points x y
                               #:key color labels file title x-label y-label)
  "Like @code{plot-lines}, but draw a dot for each point.  @var{color} has a
value for each: up to ten different integers are classes, each with its colour
and one of @var{labels}, and other values are shades on a scale."
  (let ((page (make-page file title x-label y-label))
        (series (->series x y)))
    (if color
        (draw-colored page series (->fixed color) labels)
        (draw-series page series labels (compose list point-layer)))))

;;; Histograms

(define most-bins 10000)

(define (even-edges range count)
  (morph-linspace (car range) (cdr range) (1+ count)))

(define (check-bin-count count)
  (when (> count most-bins)
    (raise-morph-error 'value "cannot draw ~a bins: the limit is ~a"
                       count most-bins))
  count)

(define (given-edges x bins)
  (if (number? bins)
      (even-edges (data-range (list x))
                  (check-bin-count (check-integer bins "#:bins" 1)))
      (let ((edges (->reals bins "#:bins")))
        (check-bin-count (1- (morph-size edges)))
        (morph-check edges (morph-isfinite edges) "the edges must be finite"))))

(define (integer-edges x)
  "Return the edges of a bin for each integer that X spans, or #f if too many."
  (match (finite-ends x)
    ((low high) (and (< (- high low) 100) (< (abs low) 1e12)
                     (even-edges (cons (- low 0.5) (+ high 0.5))
                                 (inexact->exact (1+ (- high low))))))
    (() #f)))

(define (default-edges x)
  ;; Rice's rule, with an odd count so that a constant lies inside a bin.
  (let ((root (inexact->exact (round (expt (morph-size x) 1/3)))))
    (even-edges (data-range (list x)) (min 99 (1+ (* 2 root))))))

(define-operation (plot-histogram x #:key bins file title x-label y-label)
  "Draw how many of the finite elements of @var{x} fall in each of @var{bins},
their number or their edges, which by default suit the data.  The other keywords
are those of @code{plot-lines}."
  (let*-values (((page) (make-page file title x-label y-label))
                ((given) (->fixed x))
                ((x) (morph-flatten (->reals given "x")))
                ((integers?) (not (dtype-inexact? (morph-dtype given))))
                ((counts edges)
                 (morph-histogram x #:bins (cond (bins (given-edges x bins))
                                                 ((and integers?
                                                       (integer-edges x)))
                                                 (else (default-edges x))))))
    (draw-figure page (list (bar-layer page counts edges))
                 (with-margins (data-range (list edges)))
                 (cons 0 (* 1.05 (max 1 (morph->scalar (morph-max counts))))))))

;;; Images

(define (->centres object what count)
  "Return the coordinates of the first and last of COUNT pixels, as a list."
  (match (if object (->entries object) (list 0 (max 0 (1- count))))
    ((and ends ((? real? (? finite?)) (? real? (? finite?))))
     (map exact->inexact ends))
    (_ (raise-morph-error 'value "~a must be two finite numbers, not ~a"
                          what (brief object)))))

(define (outer-edges centres count)
  "Return the range that COUNT pixels cover, with the outermost at CENTRES."
  (let* ((low (apply min centres))
         (high (apply max centres))
         (half (if (and (> count 1) (< low high))
                   (/ (- high low) (1- count) 2)
                   0.5)))
    (drawable-range (- low half) (+ high half))))

(define-operation (plot-image matrix
                              #:key x-range y-range file title x-label y-label)
  "Draw @var{matrix} as shades on a scale, with its first row on top.
@var{x-range} and @var{y-range} are lists of the coordinates of its first and
last column and row; with @var{y-range}, coordinates rise upwards.  The other
keywords are those of @code{plot-lines}."
  (let ((page (make-page file title x-label y-label))
        (matrix (finite-or-nan (->reals matrix "the matrix"))))
    (unless (= (morph-rank matrix) 2)
      (raise-morph-error 'shape "expected a matrix, got the shape ~a"
                         (shape-list matrix)))
    (let* ((counts (reverse (shape-list matrix)))
           (centres (map ->centres (list x-range y-range)
                         '("#:x-range" "#:y-range") counts))
           (ranges (map outer-edges centres counts))
           (color-range (data-range (list matrix)))
           (descending (filter-map (lambda (ends axis)
                                     (and (apply > ends) axis))
                                   centres '(1 0))))
      (draw-figure page
                   (if (zero? (morph-size matrix))
                       '()
                       (image-layers page (morph-reverse matrix descending)
                                     (map car ranges)
                                     (map / (map range-span ranges) counts)
                                     color-range))
                   (first ranges)
                   (match (second ranges)
                     ((low . high)
                      (if y-range (cons low high) (cons high low))))
                   #:color-range color-range))))
