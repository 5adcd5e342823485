;;; Layers: the tables that gnuplot draws as lines, points, bars and segments.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Their data are positions, so every axis is linear to gnuplot.

(define-module (morph plot layers)
  #:use-module (morph)
  #:use-module (morph core errors)
  #:use-module (morph core records)
  #:use-module (morph plot gnuplot)
  #:use-module (morph plot ranges)
  #:use-module (morph plot thinning)
  #:use-module (srfi srfi-1)
  #:export (make-frame
            frame-text?
            frame-size
            frame-ranges
            frame-logs
            frame-image?
            most-distinct
            ->color
            make-pen
            make-layer
            layer-data
            layer-clause
            layer-label
            relabel
            rows-where
            line-layers
            point-layer
            error-bar-layer
            bar-layer
            segment-layer
            character-layers
            shaded-layers))

;; What a mark is drawn in.  SIZE is about the width and height in pixels.
;; RANGES, which ascend, and LOGS have an entry each for x, y and the shades.
(define-record-type <frame>
  (make-frame text? size ranges logs image?)
  frame?
  (text? frame-text?)
  (size frame-size)
  (ranges frame-ranges)
  (logs frame-logs)
  (image? frame-image?))

;;; Pens

;; Okabe and Ito's colours, which suit colour-blind readers, and three more.
(define colors
  '((blue . "#0072b2") (orange . "#e69f00") (green . "#009e73")
    (red . "#d55e00") (pink . "#cc79a7") (sky . "#56b4e9") (black . "#000000")
    (brown . "#8c6d31") (purple . "#7a4fc0") (grey . "#999999")))
(define most-distinct (length colors))

;; In text, what stands for those colours, and for shades from low to high.
(define symbols "*o+x#@%&$=")
(define shades ".:-=+*%#@")

(define (->color object)
  "Return a user's colour as a string #rrggbb, or #f for #f."
  (cond ((not object) #f)
        ((assq-ref `((white . "#ffffff") (gray . "#999999") ,@colors)
                   (if (string? object) (string->symbol object) object)))
        ((and (string? object) (= (string-length object) 7)
              (string-prefix? "#" object)
              (string-every char-set:hex-digit object 1))
         (string-copy object))
        (else (raise-morph-error
               'value "there is no colour ~a" (brief object)
               #:hint (simple-format #f "give \"#rrggbb\", white, or one of ~a"
                                     (map car colors))))))

;; How one series looks.  NUMBER is its place among a panel's, and LABEL its
;; name in the legend, or #f.
(define-record-type <pen>
  (%make-pen number color label)
  pen?
  (number pen-number)
  (color pen-color)
  (label pen-label))

(define (make-pen number color label)
  (let ((number (modulo number most-distinct)))
    (%make-pen number (or color (cdr (list-ref colors number))) label)))

(define (color-option frame pen)
  (if (frame-text? frame)
      (simple-format #f " linetype ~a" (1+ (pen-number pen)))
      (simple-format #f " linecolor '~a'" (pen-color pen))))

(define (character-option character)
  (string-append " pointtype " (quoted (string character))))

(define dot-option " pointtype 7 pointsize 0.7")

(define (point-options frame pen)
  (if (frame-text? frame)
      (character-option (string-ref symbols (pen-number pen)))
      (string-append dot-option (color-option frame pen))))

;;; Layers

;; CLAUSE says how to read and draw DATA, an array of f64.  LABEL may be #f.
(define-record-type <layer>
  (make-layer data clause label)
  layer?
  (data layer-data)
  (clause layer-clause)
  (label layer-label))

(define (relabel layer label)
  (make-layer (layer-data layer) (layer-clause layer) label))

(define (table-layer columns label . style)
  "Return the layer that draws the list of vectors COLUMNS in gnuplot's STYLE."
  (make-layer (morph-stack columns 1)
              (simple-format #f
                             "record=(~a) format='%~afloat64' \
using ~a with ~a"
                             (morph-size (car columns)) (length columns)
                             (string-join (map number->string
                                               (iota (length columns) 1))
                                          ":")
                             (string-concatenate style))
              label))

(define (rows-where mask columns)
  (let ((positions (car (morph-nonzero mask))))
    (map (lambda (column) (morph-take column positions)) columns)))

(define (within x range)
  (morph-and (morph>= x (car range)) (morph<= x (cdr range))))

(define (clipped x range)
  (morph-clip x (car range) (cdr range)))

(define (visible-points frame columns)
  "Return the rows of COLUMNS, a list of x, y and any more, that can be seen."
  (let ((ranges (take (frame-ranges frame) 2)))
    (thin-points (rows-where (apply morph-and (map within columns ranges))
                             columns)
                 ranges (frame-size frame))))

(define (point-layer frame columns pen)
  (table-layer (visible-points frame columns) (pen-label pen)
               "points" (point-options frame pen)))

(define (broken-line starts ends)
  "Return a coordinate of the line that joins each of STARTS to one of ENDS."
  (morph-flatten (morph-stack (list starts ends (morph-full-like ends +nan.0))
                              1)))

(define (cut-end ends others ranges)
  "Return ENDS, a list of x and y, moved towards OTHERS until within RANGES."
  (let* ((inside (map within ends ranges))
         (share (apply morph-minimum
                       (map (lambda (inside end other range)
                              (morph-where
                               (morph-or inside (morph= end other)) 1
                               (morph/ (morph- (clipped end range) other)
                                       (morph- end other))))
                            inside ends others ranges))))
    (map (lambda (end other range)
           (clipped (morph-where (apply morph-and inside) end
                                 (morph+ other (morph* (morph-clip share 0 1)
                                                       (morph- end other))))
                    range))
         ends others ranges)))

(define (nearby-line columns ranges)
  "Return the x and y of the line COLUMNS, cut where it goes far outside RANGES.
Gnuplot drops a segment whose end overflows its integers."
  (let ((ranges (map (lambda (range)
                       (let ((room (* 100 (range-span range))))
                         (cons (- (car range) room) (+ (cdr range) room))))
                     (take ranges 2)))
        (starts (map (lambda (x) (morph-index x (slice #f -1))) columns))
        (ends (map (lambda (x) (morph-index x (slice 1 #f))) columns)))
    (if (morph-all? (morph-or (morph-isnan (car columns))
                              (apply morph-and (map within columns ranges))))
        columns
        (map broken-line
             (cut-end starts ends ranges) (cut-end ends starts ranges)))))

(define (line-layer frame columns pen dashed?)
  (if (or (frame-text? frame) dashed? (<= (morph-size (car columns)) 10000))
      (table-layer columns (pen-label pen)
                   "lines linewidth 1.5" (color-option frame pen)
                   (if dashed? " dashtype 2" ""))
      ;; A stroke takes time for each crossing of itself.  Giving each segment a
      ;; colour makes it a stroke of its own.
      (let ((rgb (string->number (string-drop (pen-color pen) 1) 16)))
        (table-layer (append columns (list (morph-full-like (car columns) rgb)))
                     (pen-label pen)
                     "lines linewidth 1.5 linecolor rgb variable"))))

(define (line-layers frame columns pen dashed?)
  "Return the layers of a line, with a dot where a point has no neighbour."
  (let* ((gaps (morph-pad (morph-isnan (car columns)) '((1 1)) 'constant #t))
         (alone (morph-and (morph-index gaps (slice #f -2))
                           (morph-index gaps (slice 2 #f)))))
    (list (line-layer frame
                      (nearby-line (thin-line (first columns) (second columns)
                                              (first (frame-ranges frame))
                                              (first (frame-size frame)))
                                   (frame-ranges frame))
                      pen dashed?)
          (relabel (point-layer frame (rows-where alone columns) pen) #f))))

(define (error-bar-layer frame columns pen style)
  "Return the layer for COLUMNS: x and y, and then the ends of the bars, in the
order of gnuplot's STYLE."
  (let ((columns (visible-points frame columns))
        (x-range (first (frame-ranges frame)))
        (y-range (second (frame-ranges frame))))
    (table-layer (map clipped columns
                      (if (= (length columns) 4)
                          (list x-range y-range y-range y-range)
                          (list x-range y-range x-range x-range y-range
                                y-range)))
                 (pen-label pen) style (point-options frame pen))))

(define (bar-layer frame sides pen)
  "Return the layer of the bars whose SIDES are left, right, base and top."
  (define x-range (first (frame-ranges frame)))
  (define y-range (second (frame-ranges frame)))
  (let* ((sides (map clipped sides (list x-range x-range y-range y-range)))
         (shown (rows-where (morph-and (morph< (first sides) (second sides))
                                       (morph-isfinite (fourth sides)))
                            sides)))
    (table-layer (cons* (first shown) (third shown) shown) (pen-label pen)
                 "boxxyerror" (color-option frame pen)
                 (if (frame-text? frame)
                     ""
                     " fillstyle transparent solid 0.6 border"))))

(define (segment-layer frame columns pen)
  "Return the layer of the segments between each two rows of COLUMNS: x, y and
perhaps the shade."
  (let ((columns (map (lambda (x)
                        (broken-line (morph-index x (slice 0 #f 2))
                                     (morph-index x (slice 1 #f 2))))
                      columns)))
    (if (and (= (length columns) 3) (not (frame-text? frame)))
        (table-layer columns #f "lines linewidth 1.5 linecolor palette")
        (line-layer frame (take columns 2) pen #f))))

;;; Shades

(define (character-layers x y value range log?)
  "Return layers that draw each point as the character for its VALUE in RANGE."
  (define (rounded number scale)
    (let ((unit (expt 10 (- (inexact->exact (floor (log10 scale))) 2))))
      (exact->inexact (* unit (round (/ (inexact->exact number) unit))))))
  (define (label end)
    (number->string
     (if log?
         (let ((number (expt 10.0 (max -307 (min 308 end)))))
           (rounded number number))
         (rounded end (range-span range)))))
  (let* ((count (string-length shades))
         (level (morph-clip (morph-floor (morph* (morph- value (car range))
                                                 (/ count (range-span range))))
                            0 (1- count))))
    (list-tabulate count
                   (lambda (i)
                     (table-layer (rows-where (morph= level i) (list x y))
                                  (cond ((= i 0) (label (car range)))
                                        ((= i (1- count)) (label (cdr range)))
                                        (else #f))
                                  "points"
                                  (character-option (string-ref shades i)))))))

(define (shaded-layers frame columns)
  "Return the layers for points whose x, y and shade are COLUMNS."
  (let ((columns (visible-points
                  frame (rows-where (morph-isfinite (third columns)) columns))))
    (if (frame-text? frame)
        (character-layers (first columns) (second columns) (third columns)
                          (third (frame-ranges frame))
                          (third (frame-logs frame)))
        (list (table-layer columns #f "points" dot-option " palette")))))
