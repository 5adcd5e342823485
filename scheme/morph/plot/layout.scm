;;; Where the parts of a figure lie, in pixels from its top left corner.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Gnuplot's own layout puts a legend above the title, and does not align the
;;; axes of neighbouring panels.

(define-module (morph plot layout)
  #:use-module (ice-9 match)
  #:use-module (morph core records)
  #:use-module (morph plot layers)
  #:use-module (morph plot panel)
  #:use-module (morph plot ranges)
  #:use-module (morph plot text)
  #:use-module (morph plot ticks)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-26)
  #:export (character-width
            line-height
            scale-gap
            scale-width
            text-height
            ticks-width
            measure-chart
            layout-chart
            layout-ticks
            layout-slanted?
            layout-legend
            legend-rows
            ticks-height
            arrange))

(define character-width 9)
(define line-height 20)
(define padding 12)

;; The scale of shades stands to the right of the axes.
(define scale-gap 16)
(define scale-width 18)

(define (text-height text)
  (* line-height (line-count text)))

(define (ticks-width ticks)
  (* character-width (+ 2 (widest-text ticks))))

;; TICKS has a list for each axis.  The legend has the texts of LEGEND, which
;; has an entry for each layer, in ROWS.
(define-record-type <layout>
  (make-layout chart ticks slanted? legend rows)
  layout?
  (chart layout-chart)
  (ticks layout-ticks)
  (slanted? layout-slanted?)
  (legend layout-legend)
  (rows legend-rows))

(define (fit-across width)
  (lambda (ticks)
    (<= (* (length ticks) (max 70 (ticks-width ticks))) width)))

(define (fit-spaced length spacing)
  (lambda (ticks) (<= (* (count cdr ticks) spacing) length)))

(define (abridged labels most)
  "Return LABELS with at most MOST texts, the last of which counts the others."
  (match labels
    (() '())
    ((#f . rest) (cons #f (abridged rest most)))
    ((label . rest)
     (let ((others (count identity rest)))
       (if (and (= most 1) (positive? others))
           (cons (simple-format #f "~a, and ~a more" label others)
                 (map (const #f) rest))
           (cons label (abridged rest (1- most))))))))

(define (legend-columns labels width)
  (max 1 (quotient width
                   (* character-width
                      (+ 8 (widest-text (map (cut cons 0 <>) labels)))))))

(define (fitting-legend labels width rows)
  "Return LABELS, abridged until they fit in ROWS rows of WIDTH."
  (let try ((most (* rows (legend-columns labels width))))
    (let* ((legend (abridged labels most))
           (room (* rows (legend-columns legend width))))
      (if (<= most room) legend (try room)))))

(define (measure-chart chart size text?)
  "Return the layout of CHART, in a cell of SIZE."
  (match-let* (((width height) (map - size '(100 60)))
               ((x y shades) (chart-axes chart))
               (names (axis-names x))
               (labels (map layer-label (chart-layers chart)))
               (legend (if text?
                           labels
                           (fitting-legend
                            labels width
                            (max 1 (quotient height (* 3 line-height))))))
               (upright (axis-ticks
                         x (if names
                               (lambda (ticks)
                                 (<= (* (length ticks) character-width
                                        (1+ (widest-text ticks)))
                                     width))
                               (fit-across width))))
               (slanted? (and names (not text?)
                              (< (length upright)
                                 (length (axis-ticks x (const #t))))))
               (down (fit-spaced height (min 48 (max 24 (/ height 7))))))
    (make-layout chart
                 (list (if slanted?
                           (axis-ticks x (fit-spaced width line-height))
                           upright)
                       (axis-ticks y down)
                       (if shades (axis-ticks shades down) '()))
                 slanted? legend
                 (ceiling-quotient (count identity legend)
                                   (legend-columns legend width)))))

(define (ticks-height layout)
  "Return the room under the axes that the ticks of x take."
  (+ line-height 10
     (if (layout-slanted? layout)
         (* 0.7 character-width (widest-text (first (layout-ticks layout))))
         0)))

(define (insets layout)
  "Return the room that LAYOUT needs left, right, above and below its axes."
  (match-let* ((chart (layout-chart layout))
               ((x y shades) (chart-axes chart))
               ((x-ticks y-ticks shade-ticks) (layout-ticks layout)))
    (map (cut + padding <>)
         (list (+ (text-height (axis-label y)) (ticks-width y-ticks))
               (cond (shades (+ scale-gap scale-width (ticks-width shade-ticks)
                                (text-height (axis-label shades))))
                     ((axis-names x) padding)
                     (else (max padding
                                (* 1/2 character-width (widest-text x-ticks)))))
               (+ (text-height (chart-title chart)) 4
                  (* line-height (legend-rows layout)))
               (+ (ticks-height layout) (text-height (axis-label x)))))))

(define (inner-span start length before after)
  "Return the start and length of what BEFORE and AFTER leave, at least a
fifth."
  (let ((scale (min 1 (/ (* 0.8 length) (+ before after)))))
    (list (+ start (* scale before)) (- length (* scale (+ before after))))))

(define (squared box chart)
  "Return the largest part of BOX, about its centre, in which a unit of x is as
long as one of y."
  (match-let* (((left width top height) box)
               ((across down) (map (lambda (axis)
                                     (abs (range-span (axis-range axis))))
                                   (take (chart-axes chart) 2)))
               (narrow (max 4 (min width (* height (/ across down)))))
               (low (max 4 (min height (* width (/ down across))))))
    (list (+ left (/ (- width narrow) 2)) narrow
          (+ top (/ (- height low) 2)) low)))

(define (arrange layouts columns cell top)
  "Return the box (LEFT WIDTH TOP HEIGHT) of the axes of each of LAYOUTS.  They
fill rows of COLUMNS cells of the size CELL, from TOP down, and line up."
  (define all-insets (map insets layouts))
  (define indices (iota (length layouts)))
  (define (span line-of index origin length before after)
    (define line (line-of index columns))
    (define (largest side)
      (apply max (filter-map (lambda (other insets)
                               (and (= (line-of other columns) line)
                                    (side insets)))
                             indices all-insets)))
    (inner-span (+ origin (* line length)) length
                (largest before) (largest after)))
  (map (lambda (layout index)
         (let ((chart (layout-chart layout))
               (box (append (span remainder index 0 (first cell) first second)
                            (span quotient index top (second cell)
                                  third fourth))))
           (if (chart-square? chart) (squared box chart) box)))
       layouts indices))
