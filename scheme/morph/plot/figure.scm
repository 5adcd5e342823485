;;; A figure: panels in a grid, written out as gnuplot's commands.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot figure)
  #:use-module (ice-9 match)
  #:use-module (ice-9 string-fun)
  #:use-module (morph)
  #:use-module (morph plot gnuplot)
  #:use-module (morph plot layers)
  #:use-module (morph plot layout)
  #:use-module (morph plot output)
  #:use-module (morph plot panel)
  #:use-module (morph plot text)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-26)
  #:export (draw-figure))

(define (command template . arguments)
  "Like simple-format, with fractions as floats: gnuplot's 1/2 is 0."
  (apply simple-format #f template
         (map (lambda (x)
                (if (and (number? x) (not (integer? x))) (exact->inexact x) x))
              arguments)))

(define (text-constant text medium)
  (quoted (drawable text medium)))

;;; What all media share

(define (tick-entry tick medium)
  (define (as-format text)
    ;; A text with a % is a format, whose result is cut at 49 bytes.
    (let ((format (string-replace-substring text "%" "%%")))
      (if (and (string-index text #\%) (> (string-utf8-length format) 49))
          (as-format (string-drop-right text 1))
          format)))
  (match tick
    ((position . #f) (command "'' ~a 1" position))
    ((position . text)
     (command "~a ~a" (quoted (as-format (drawable text medium))) position))))

(define (axis-commands layout medium)
  (append-map
   (lambda (name axis ticks)
     (if axis
         (list (command "set ~arange [~a:~a]" name
                        (car (axis-range axis)) (cdr (axis-range axis)))
               (if (null? ticks)
                   (command "unset ~atics" name)
                   (command "set ~atics (~a)" name
                            (string-join (map (cut tick-entry <> medium) ticks)
                                         ", "))))
         '()))
   '("x" "y" "cb") (chart-axes (layout-chart layout)) (layout-ticks layout)))

(define (plot-commands layout medium)
  "Return the commands that draw LAYOUT's axes and layers, and then their data."
  (define layers (chart-layers (layout-chart layout)))
  (define (clause layer label)
    (string-append "'-' binary " (layer-clause layer)
                   (if label
                       (string-append " title " (text-constant label medium))
                       " notitle")))
  `("set clip two"
    ,@(axis-commands layout medium)
    ,(if (null? layers)
         "plot NaN notitle"
         (string-append "plot "
                        (string-join (map clause layers (layout-legend layout))
                                     ", ")))
    ,@(map (lambda (layer) (morph->srfi-4 (layer-data layer) #:frozen? #t))
           layers)))

(define (run medium size commands)
  (run-gnuplot `("set encoding utf8" ,(terminal-command medium size)
                 ,@commands)))

;;; In text, where gnuplot finds room for the parts

(define (draw-in-text panel)
  (let* ((chart (panel->chart panel #t '(800 600)))
         (layout (measure-chart chart
                                (list (* (terminal-columns) character-width)
                                      400)
                                #t)))
    (run 'text #f
         `("set tics out nomirror scale 0"
           "set key below Left reverse samplen 2 width 2"
           "unset colorbox"
           ,@(filter-map (lambda (name text)
                           (and text (command "set ~a ~a" name (quoted text))))
                         '("title" "xlabel" "ylabel")
                         (cons (chart-title chart)
                               (map axis-label (take (chart-axes chart) 2))))
           ,@(plot-commands layout 'text)))))

;;; In pixels

(define (screen-place size x y)
  (command "screen ~a,~a" (/ x (first size)) (- 1 (/ y (second size)))))

(define* (label-commands medium size text x y #:optional (options ""))
  "Return the commands that centre the first line of TEXT, if any, at X and Y."
  (if text
      (list (command "set label ~a at ~a center front ~a"
                     (text-constant text medium) (screen-place size x y)
                     options))
      '()))

(define (box-commands layout box medium size)
  "Return the commands that put LAYOUT's axes in BOX, and its texts around it."
  (match-let* (((left width top height) box)
               ((page-width page-height) size)
               (chart (layout-chart layout))
               ((x y shades) (chart-axes chart))
               ((_ y-ticks shade-ticks) (layout-ticks layout))
               (right (+ left width))
               (bottom (+ top height))
               (centre (+ left (/ width 2)))
               (middle (+ top (/ height 2)))
               (half-line (/ line-height 2))
               (legend-top (- top 4 (* line-height (legend-rows layout))))
               (label (cut label-commands medium size <...>)))
    `(,@(map (cut command "set ~amargin at screen ~a" <> <>) '("l" "r" "t" "b")
             (list (/ left page-width) (/ right page-width)
                   (- 1 (/ top page-height)) (- 1 (/ bottom page-height))))
      ,(command "set key at ~a center bottom vertical maxrows ~a Left reverse \
samplen 2 width 2"
                (screen-place size centre (- top 4))
                (max 1 (legend-rows layout)))
      ,@(if (layout-slanted? layout) '("set xtics rotate by 45 right") '())
      ,@(label (axis-label x) centre (+ bottom (ticks-height layout) half-line))
      ,@(label (axis-label y)
               (- left (ticks-width y-ticks) (text-height (axis-label y))
                  (- half-line))
               middle "rotate by 90")
      ,@(if shades
            (cons (command "set colorbox user origin ~a size screen ~a,~a"
                           (screen-place size (+ right scale-gap) bottom)
                           (/ scale-width page-width) (/ height page-height))
                  (label (axis-label shades)
                         (+ right scale-gap scale-width
                            (ticks-width shade-ticks) half-line)
                         middle "rotate by 90"))
            '("unset colorbox"))
      ,@(label (chart-title chart) centre
               (- legend-top (text-height (chart-title chart)) -6)))))

(define (style-commands chart)
  (list "reset"
        "set tics out nomirror"
        "set border linecolor '#555555'"
        "set grid back linetype 1 linecolor '#e4e4e4'"
        (command "set palette defined (~a)"
                 (string-join (map (cut command "~a '~a'" <> <>)
                                   (iota (length (chart-palette chart)))
                                   (chart-palette chart))
                              ", "))))

(define (draw-in-pixels panels medium title columns size)
  (let* ((top (if title (min (+ (text-height title) 12) (/ (second size) 2)) 0))
         (cell (list (quotient (first size) columns)
                     (floor-quotient (- (second size) top)
                                     (ceiling-quotient (length panels)
                                                       columns))))
         (detail (map (lambda (pixels) (max 100 (min 2000 pixels))) cell))
         (layouts (map (lambda (panel)
                         (measure-chart (panel->chart panel #f detail) cell #f))
                       panels)))
    (run medium size
         `("set multiplot"
           ,@(append-map
              (lambda (layout box)
                (append (style-commands (layout-chart layout))
                        (box-commands layout box medium size)
                        (if (eq? layout (last layouts))
                            (label-commands medium size title (/ (first size) 2)
                                            line-height)
                            '())
                        (plot-commands layout medium)))
              layouts (arrange layouts columns cell top))
           "unset multiplot"))))

(define (draw-figure panels title columns size file)
  "Draw PANELS under TITLE, which may be #f, in rows of COLUMNS, on SIZE, a list
of pixels.  Save the picture as FILE, or show it if that is #f."
  (match (medium-for file)
    ('text (show-text title (map draw-in-text panels)))
    (medium (deliver (draw-in-pixels panels medium title columns size) file))))
