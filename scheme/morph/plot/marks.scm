;;; Marks: what a panel holds.  Here are those of series and of counts.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot marks)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core records)
  #:use-module (morph graph coerce)
  #:use-module (morph ops arguments axes)
  #:use-module (morph plot layers)
  #:use-module (morph plot ranges)
  #:use-module (morph plot series)
  #:use-module (morph plot text)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:use-module (srfi srfi-26)
  #:export (make-mark
            mark?
            mark-place
            mark-color
            mark-labels
            mark-trait?
            mark-names
            line-mark
            point-mark
            error-bar-mark
            bar-mark
            histogram-mark))

(define-record-type <mark>
  (%make-mark place color labels traits names)
  mark?
  (place mark-place)
  (color mark-color)
  (labels mark-labels)
  (traits mark-traits)
  (names mark-names))

(set-record-type-printer! <mark> (lambda (mark port) (display "#<mark>" port)))

(define* (make-mark place #:key color (labels '()) (traits '()) names)
  "Return a mark.  (PLACE x-log? y-log? color-log?) returns, for each of those
three axes, a list of arrays of the positions that it must hold; and
(DRAW frame pens), which returns the layers.  It gets a pen for each of LABELS,
in COLOR if that is not #f.  NAMES are the ticks of x.  The TRAITS are:
  grounded  y begins at 0             tight   the axes need no margins
  downward  y rises downwards         square  x and y have one scale
  image     it covers the background"
  (%make-mark place color labels traits names))

(define (mark-trait? mark trait)
  (memq trait (mark-traits mark)))

;;; Lines and points

(define (placed-series columns x-log? y-log?)
  (pair-up (positions (first columns) x-log?)
           (positions (second columns) y-log?)))

(define (series-mark series label color layers-for)
  (make-mark (lambda (x-log? y-log? color-log?)
               (let ((series (map (cut placed-series <> x-log? y-log?) series)))
                 (values (map first series) (map second series) '()
                         (lambda (frame pens)
                           (append-map (cut layers-for frame <> <>)
                                       series pens)))))
             #:labels (->labels label (length series))
             #:color (->color color)))

(define-operation (line-mark x #:optional y #:key label color dashed?)
  "Return the mark of lines through @var{y} against @var{x}, or through a lone
argument against its positions.  Each column of a matrix, or each morphism in a
list, is a series.  @var{label} is a name for the legend, or a list of them."
  (series-mark (if y (->series x y) (->series #f x)) label color
               (cut line-layers <> <> <> dashed?)))

(define (dots series label color)
  (series-mark series label color (compose list point-layer)))

(define (classes-of color)
  "Return the list of the values in COLOR if they are a few integers, else #f."
  (and (not (dtype-inexact? (morph-dtype color)))
       (let-values (((classes _) (morph-unique color)))
         (and (<= (morph-size classes) most-distinct) (morph->list classes)))))

(define (lone-series series what)
  (match series
    ((columns) columns)
    (_ (raise-morph-error 'shape "~a is for one series, not ~a"
                          what (length series)))))

(define (check-each-point object what columns)
  (unless (equal? (shape-list object) (shape-list (car columns)))
    (raise-morph-error 'shape "~a has the shape ~a, for ~a points"
                       what (shape-list object) (morph-size (car columns)))))

(define (shaded-dots columns shades)
  (make-mark (lambda (x-log? y-log? color-log?)
               (match (placed-series columns x-log? y-log?)
                 ((x y)
                  (let ((shades (positions shades color-log?)))
                    (values (list x) (list y) (list shades)
                            (lambda (frame pens)
                              (shaded-layers frame (list x y shades))))))))))

(define (colored-dots columns color label)
  (check-each-point color "#:color" columns)
  (cond ((classes-of color)
         => (lambda (classes)
              (dots (map (lambda (class)
                           (rows-where (morph= color class) columns))
                         classes)
                    (or label (map object->string classes))
                    #f)))
        (label
         (raise-morph-error 'value "labels need a #:color of at most ~a \
different integers"
                            most-distinct
                            #:hint "morph-cast makes integers of floats"))
        (else (shaded-dots columns (->reals color "#:color")))))

(define-operation (point-mark x y #:key label color)
  "Like @code{line-mark}, with a dot for each point.  @var{color} may have a
value for each: up to ten different integers are classes, each with its colour
and its label, and other values are shades on a scale."
  (let ((series (->series x y)))
    (if (or (not color) (string? color) (symbol? color))
        (dots series label color)
        (colored-dots (lone-series series "#:color") (->fixed color) label))))

;;; Error bars

(define (bar-ends centres error what)
  "Return the list of the low and high ends that a user's ERROR gives CENTRES."
  (define (reach object)
    (let ((x (->reals object what)))
      (unless (zero? (morph-rank x))
        (check-each-point x what (list centres)))
      (when (morph-any? (morph< x 0))
        (raise-morph-error 'value "~a must not be negative" what))
      (morph-where (morph-isnan x) 0 x)))
  (match (match error
           (((? array-morphism?) (? array-morphism?))
            (if (several-series? error) error (list error error)))
           (_ (list error error)))
    ((below above)
     (list (morph- centres (reach below)) (morph+ centres (reach above))))))

(define-operation (error-bar-mark x y error #:key x-error label color)
  "Return the mark of a dot for each point, with a bar that reaches @var{error}
below and above it.  That is a number, a vector, or a list of two morphisms, for
below and above.  @var{x-error} is the same for a bar across."
  (let* ((columns (lone-series (->series x y) "an error bar"))
         (x-ends (if x-error
                     (bar-ends (first columns) x-error "#:x-error")
                     '()))
         (y-ends (bar-ends (second columns) error "the error")))
    (make-mark
     (lambda (x-log? y-log? color-log?)
       (let ((columns (placed-series columns x-log? y-log?))
             (x-ends (map (cut end-positions <> x-log?) x-ends))
             (y-ends (map (cut end-positions <> y-log?) y-ends)))
         (values (cons (first columns) x-ends) (cons (second columns) y-ends)
                 '()
                 (lambda (frame pens)
                   (list (error-bar-layer
                          frame (append columns x-ends y-ends) (car pens)
                          (if x-error "xyerrorbars" "yerrorbars")))))))
     #:labels (->labels label 1) #:color (->color color))))

;;; Bars

(define most-bars 10000)

(define (check-bar-count count what)
  (when (> count most-bars)
    (raise-morph-error 'value "cannot draw ~a ~a: the limit is ~a"
                       count what most-bars))
  count)

(define (bars bars-for labels color names)
  "Return a mark of bars.  (BARS-FOR x-log?) lists, for each series, the
positions of their left and right sides, and their heights."
  (make-mark
   (lambda (x-log? y-log? color-log?)
     (let ((series
            (map (match-lambda
                   ((left right height)
                    (cons* left right
                           (map (cut end-positions <> y-log?)
                                (list (morph-zeros-like height) height)))))
                 (bars-for x-log?))))
       (values (append-map (cut take <> 2) series)
               (append-map (cut drop <> 2) series)
               '()
               (lambda (frame pens)
                 (map (cut bar-layer frame <> <>) series pens)))))
   #:labels labels #:color (->color color) #:names names #:traits '(grounded)))

(define (least-spacing arrays)
  "Return the least distance between different values of ARRAYS, or else 1."
  (let ((steps (morph-diff (morph-sort (morph-concat arrays)))))
    (match (finite-ends (morph-where (morph> steps 0) steps +nan.0))
      ((least _) least)
      (() 1))))

(define (side-by-side series x-log?)
  (let* ((xs (map (lambda (columns) (positions (first columns) x-log?)) series))
         (count (length series))
         (width (if (null? xs) 0 (/ (* 0.8 (least-spacing xs)) count))))
    (map (lambda (x columns number)
           (let ((left (morph+ x (* width (- number (/ count 2))))))
             (list left (morph+ left width) (second columns))))
         xs series (iota count))))

(define-operation (bar-mark x #:optional y #:key label color)
  "Like @code{line-mark}, with a bar from 0 to each of @var{y}.  The bars of
several series stand side by side.  @var{x} may be a list of names."
  (let* ((entries (if (and y (or (list? x) (vector? x))) (->entries x) '()))
         (names (and (any (lambda (x) (or (string? x) (symbol? x))) entries)
                     (map (lambda (name) (shortened (or (->line name) "") 24))
                          entries)))
         (series (cond (names (->series (morph-iota (length names)) y))
                       (y (->series x y))
                       (else (->series #f x)))))
    (check-bar-count (apply + (map (compose morph-size car) series)) "bars")
    (bars (lambda (x-log?)
            (when (and names x-log?)
              (raise-morph-error 'value "names cannot be on a log axis"))
            (side-by-side series x-log?))
          (->labels label (length series)) color names)))

;;; Histograms

(define (even-edges range count)
  (morph-linspace (car range) (cdr range) (1+ count)))

(define (integer-edges x)
  "Return the edges of a bin for each integer that X spans, or #f if too many."
  (match (finite-ends x)
    ((low high) (and (< (- high low) 100) (< (abs low) 1e12)
                     (even-edges (cons (- low 0.5) (+ high 0.5))
                                 (inexact->exact (1+ (- high low))))))
    (() #f)))

(define (usual-bin-count x)
  ;; Rice's rule, with an odd count so that a constant lies inside a bin.
  (min 99 (1+ (* 2 (inexact->exact (round (expt (morph-size x) 1/3)))))))

(define (->bins bins)
  "Return a user's BINS as #f, their number, or their edges."
  (cond ((not bins) #f)
        ((number? bins)
         (check-bar-count (check-integer bins "#:bins" 1) "bins"))
        (else
         (let ((edges (->reals bins "#:bins")))
           (check-bar-count (1- (morph-size edges)) "bins")
           (realize (morph-check edges (morph-isfinite edges)
                                 "the edges must be finite"))))))

(define (binned x bins integers? log?)
  "Return the list of the counts of X, and of the positions of their edges."
  (if (array-morphism? bins)
      (let-values (((counts edges) (morph-histogram x #:bins bins)))
        (list counts (end-positions edges log?)))
      (let ((x (positions x log?)))
        (call-with-values
            (lambda ()
              (morph-histogram
               x #:bins (or (and integers? (not bins) (not log?)
                                 (integer-edges x))
                            (even-edges (data-range (list x))
                                        (or bins (usual-bin-count x))))))
          list))))

(define-operation (histogram-mark x #:key bins density? label color)
  "Return the mark of how many of the finite elements of @var{x} fall in each of
@var{bins}, their number or their edges, which by default suit the data.  With
@var{density?}, the bars have an area of 1."
  (let* ((given (->fixed x))
         (x (morph-flatten (->reals given "x")))
         (bins (->bins bins)))
    (bars (lambda (log?)
            (match (binned x bins (not (dtype-inexact? (morph-dtype given)))
                           log?)
              ((counts edges)
               (let ((counts (morph-cast counts 'f64)))
                 (list (list (morph-index edges (slice #f -1))
                             (morph-index edges (slice 1 #f))
                             (if density?
                                 (morph/ counts (morph-sum counts)
                                         (morph-diff (values-at edges log?)))
                                 counts)))))))
          (->labels label 1) color #f)))
