;;; The layers that draw lines, points, bars and pixels.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot marks)
  #:use-module (morph)
  #:use-module (morph ops arguments axes)
  #:use-module (morph plot figure)
  #:use-module (morph plot gnuplot)
  #:use-module (morph plot ranges)
  #:use-module (morph plot thinning)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (most-distinct
            rows-where
            line-layers
            point-layer
            shaded-layers
            bar-layer
            image-layers))

;; Okabe and Ito's colours, which suit colour-blind readers, and three more.
(define colors
  #("#0072b2" "#e69f00" "#009e73" "#d55e00" "#cc79a7" "#56b4e9" "#000000"
    "#8c6d31" "#7a4fc0" "#999999"))
(define most-distinct (vector-length colors))

;; In text, what stands for those colours, and for shades from low to high.
(define symbols "*o+x#@%&$=")
(define shades ".:-=+*%#@")

(define (color-of number)
  (vector-ref colors (modulo number most-distinct)))

(define (color-option number)
  (simple-format #f " linecolor '~a'" (color-of number)))

(define (character-style character)
  (string-append "points pointtype " (quoted (string character))))

(define dot-style "points pointtype 7 pointsize 0.7")

(define (point-style page number)
  (if (page-text? page)
      (character-style (string-ref symbols (modulo number most-distinct)))
      (string-append dot-style (color-option number))))

(define (rows-where mask columns)
  (let ((positions (car (morph-nonzero mask))))
    (map (lambda (column) (morph-take column positions)) columns)))

(define (point-layer page columns number label x-range y-range)
  "Return the layer for the points of series NUMBER, whose x and y are COLUMNS."
  (table-layer (thin-points (rows-where (morph-isfinite (car columns)) columns)
                            x-range y-range)
               (point-style page number) label))

(define (line-layer page columns number label)
  (cond
   ((page-text? page)
    (table-layer columns (simple-format #f "lines linetype ~a" (1+ number))
                 label))
   ((<= (morph-size (car columns)) 10000)
    (table-layer columns
                 (string-append "lines linewidth 1.5" (color-option number))
                 label))
   ;; A stroke takes time for each crossing of itself.  Giving each segment a
   ;; colour makes it a stroke of its own.
   (else
    (let ((rgb (string->number (string-drop (color-of number) 1) 16)))
      (table-layer (append columns (list (morph-full-like (car columns) rgb)))
                   "lines linewidth 1.5 linecolor rgb variable"
                   label)))))

(define (line-layers page columns number label x-range y-range)
  "Like point-layer, for a line, and a dot where a point has no neighbour."
  (let* ((gaps (morph-pad (morph-isnan (car columns)) '((1 1)) 'constant #t))
         (alone (morph-and (morph-index gaps (slice #f -2))
                           (morph-index gaps (slice 2 #f)))))
    (list (line-layer page (thin-line (first columns) (second columns) x-range)
                      number label)
          (point-layer page (rows-where alone columns) number #f
                       x-range y-range))))

(define (character-layers x y value range)
  "Return layers that draw each point as the character for its VALUE in RANGE."
  (define (shorten end)
    (let ((unit (expt 10 (- (inexact->exact (floor (log10 (range-span range))))
                            2))))
      (exact->inexact (* unit (round (/ (inexact->exact end) unit))))))
  (let* ((count (string-length shades))
         (level (morph-minimum (1- count)
                               (morph-floor (morph* (morph- value (car range))
                                                    (/ count
                                                       (range-span range)))))))
    (list-tabulate count
                   (lambda (i)
                     (table-layer (rows-where (morph= level i) (list x y))
                                  (character-style (string-ref shades i))
                                  (cond ((= i 0) (shorten (car range)))
                                        ((= i (1- count)) (shorten (cdr range)))
                                        (else #f)))))))

(define (shaded-layers page columns x-range y-range color-range)
  "Return the layers for points whose x, y and shade are COLUMNS."
  (let ((columns (thin-points (rows-where (apply morph-and
                                                 (map morph-isfinite columns))
                                          columns)
                              x-range y-range)))
    (if (page-text? page)
        (apply character-layers (append columns (list color-range)))
        (list (table-layer columns (string-append dot-style " palette"))))))

(define (bar-layer page counts edges)
  (let ((left (morph-index edges (slice #f -1)))
        (right (morph-index edges (slice 1 #f))))
    (table-layer (list (morph/ (morph+ left right) 2) (morph-cast counts 'f64)
                       (morph- right left))
                 (if (page-text? page)
                     "boxes"
                     (string-append "boxes" (color-option 0)
                                    " fillstyle solid 0.6 border")))))

(define (image-layers page matrix corner steps color-range)
  "Return the layers for MATRIX, whose first element has its lower left CORNER
at a list (x y), and whose elements have the positive width and height STEPS."
  ;; Repeating keeps viewers from blurring few pixels, and in text gives each
  ;; character at least one.
  (let*-values (((tall row-share)
                 (apply fit-pixels matrix
                        (if (page-text? page) '(24 48) '(300 600))))
                ((wide column-share)
                 (apply fit-pixels (morph-transpose tall)
                        (if (page-text? page) '(160 320) '(400 800)))))
    (let* ((counts (shape-list wide))
           (steps (map (compose exact->inexact *) steps
                       (list column-share row-share)))
           (origin (map (lambda (edge step) (+ edge (/ step 2))) corner steps))
           (pixels (morph-transpose wide)))
      (define (centres count first step)
        (morph+ first (morph* step (morph-iota count))))
      (if (page-text? page)
          (let ((grid (apply morph-meshgrid (map centres counts origin steps))))
            (apply character-layers
                   (append (map morph-flatten (append grid (list pixels)))
                           (list color-range))))
          (list (make-layer pixels
                            (apply simple-format #f "array=(~a,~a) dx=~a dy=~a \
origin=(~a,~a) format='%float64' with image"
                                   (append counts steps origin))
                            #f))))))
