;;; The public module (morph plot): pictures of arrays, drawn by gnuplot.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (morph core errors)
  #:use-module (morph ops arguments axes)
  #:use-module (morph plot figure)
  #:use-module (morph plot grids)
  #:use-module (morph plot marks)
  #:use-module (morph plot panel)
  #:use-module (morph plot text)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:use-module (srfi srfi-26)
  #:re-export (call-with-progress
               line-mark
               point-mark
               error-bar-mark
               bar-mark
               histogram-mark
               image-mark
               contour-mark)
  #:export (plot
            panel
            plot-lines
            plot-points
            plot-histogram
            plot-image))

(define most-panels 100)
(define least-pixels 100)
(define most-pixels 10000)

(define plot-keywords (cons* #:file #:size #:columns panel-keywords))

(define (only keywords options)
  (match options
    (() '())
    ((keyword value . rest)
     (if (memq keyword keywords)
         (cons* keyword value (only keywords rest))
         (only keywords rest)))))

(define (split-arguments arguments part? what keywords)
  "Return the parts that begin ARGUMENTS, with lists spliced in, and the options
after them."
  (let*-values (((given options) (break keyword? arguments))
                ((parts) (append-map (lambda (x) (if (list? x) x (list x)))
                                     given)))
    (for-each (lambda (part)
                (unless (part? part)
                  (raise-morph-error
                   'value "expected ~a, got ~a" what (brief part)
                   #:hint "(line-mark x y) and its kin make marks of arrays")))
              parts)
    (check-keywords options keywords)
    (values parts options)))

(define-operation (panel . arguments)
  "Return a panel for @code{plot}: the marks that begin @var{arguments}, within
axes of their own.  The keywords after them are those of @code{plot} for titles,
labels, limits and scales."
  (call-with-values
      (lambda () (split-arguments arguments mark? "a mark" panel-keywords))
    make-panel))

(define (->columns columns count)
  (when (> count most-panels)
    (raise-morph-error 'value "cannot draw ~a panels: the limit is ~a"
                       count most-panels))
  (cond (columns (min count (check-integer columns "#:columns" 1)))
        ((<= count 3) 1)
        (else (inexact->exact (ceiling (sqrt count))))))

(define (->size size columns count)
  (match (if size
             (->entries size)
             (map (lambda (least cells pixels)
                    (min most-pixels (max least (* cells pixels))))
                  '(800 600) (list columns (ceiling-quotient count columns))
                  '(450 300)))
    ((and size ((? exact-integer?) (? exact-integer?))) (=> refuse)
     (if (every (cut <= least-pixels <> most-pixels) size) size (refuse)))
    (_ (raise-morph-error
        'value "#:size is a width and a height from ~a to ~a pixels, not ~a"
        least-pixels most-pixels (brief size)))))

(define-operation (plot . arguments)
  "Draw the marks, or the panels, that begin @var{arguments}, and save the
picture as @code{#:file}, a PNG, SVG or PDF, or else show it.  The other
keywords are @code{#:title}, @code{#:size}, @code{#:columns}, @code{#:palette}
and @code{#:square?}; and for each of @code{x}, @code{y} and @code{color} the
like of @code{#:x-label}, @code{#:x-limits} and @code{#:x-log?}."
  (let*-values (((parts options)
                 (split-arguments arguments
                                  (lambda (x) (or (mark? x) (panel? x)))
                                  "a mark or a panel" plot-keywords))
                ((grid?) (any panel? parts))
                ((panels)
                 (if grid?
                     (map (lambda (part)
                            (with-defaults
                             (if (panel? part)
                                 part
                                 (make-panel (list part) '()))
                             (only (delq #:title panel-keywords) options)))
                          parts)
                     (list (make-panel parts (only panel-keywords options)))))
                ((columns) (->columns (option options #:columns)
                                      (length panels))))
    (draw-figure panels (and grid? (->text (option options #:title))) columns
                 (->size (option options #:size) columns (length panels))
                 (option options #:file))))

;;; Short forms

(define (plot-one options keywords make-mark)
  "Plot the mark that MAKE-MARK returns for the values of KEYWORDS in OPTIONS."
  (check-keywords options (append keywords plot-keywords))
  (apply plot (apply make-mark (map (cut option options <>) keywords))
         (only plot-keywords options)))

(define-operation (plot-lines x . arguments)
  "Plot the @code{line-mark} of @var{x} and an optional @var{y}, whose series
@code{#:labels} may name.  The other keywords are those of @code{plot}."
  (let-values (((y options) (match arguments
                              (((? (negate keyword?) y) . options)
                               (values y options))
                              (options (values #f options)))))
    (plot-one options '(#:labels) (cut line-mark x y #:label <>))))

(define-operation (plot-points x y . options)
  "Plot the @code{point-mark} of @var{x} and @var{y}, with its @code{#:color}
and @code{#:labels}.  The other keywords are those of @code{plot}."
  (plot-one options '(#:color #:labels)
            (cut point-mark x y #:color <> #:label <>)))

(define-operation (plot-histogram x . options)
  "Plot the @code{histogram-mark} of @var{x}, with its @code{#:bins} and
@code{#:density?}.  The other keywords are those of @code{plot}."
  (plot-one options '(#:bins #:density?)
            (cut histogram-mark x #:bins <> #:density? <>)))

(define-operation (plot-image x . options)
  "Plot the @code{image-mark} of @var{x}, with its @code{#:x-range} and
@code{#:y-range}.  The other keywords are those of @code{plot}."
  (plot-one options '(#:x-range #:y-range)
            (cut image-mark x #:x-range <> #:y-range <>)))
