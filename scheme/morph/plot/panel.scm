;;; A panel: marks within axes.  Here it gets its ranges and its layers.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot panel)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (morph core errors)
  #:use-module (morph core records)
  #:use-module (morph plot layers)
  #:use-module (morph plot marks)
  #:use-module (morph plot ranges)
  #:use-module (morph plot series)
  #:use-module (morph plot text)
  #:use-module (morph plot ticks)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-26)
  #:export (option
            panel-keywords
            make-panel
            panel?
            with-defaults
            axis-label
            axis-range
            axis-names
            axis-ticks
            panel->chart
            chart-title
            chart-axes
            chart-palette
            chart-square?
            chart-layers))

(define* (option options keyword #:optional default)
  "Return the last value of KEYWORD in the list OPTIONS."
  (match options
    (() default)
    ((key value . rest)
     (option rest keyword (if (eq? key keyword) value default)))))

;;; Panels, as users describe them

(define panel-keywords
  '(#:title #:x-label #:y-label #:color-label #:x-limits #:y-limits
    #:color-limits #:x-log? #:y-log? #:color-log? #:palette #:square?))

(define-record-type <panel>
  (%make-panel marks options)
  panel?
  (marks panel-marks)
  (options panel-options))

(set-record-type-printer! <panel>
                          (lambda (panel port) (display "#<panel>" port)))

(define palettes
  ;; The first goes from dark to light, so that it reads in grey too.
  '((color "#1c1646" "#2f5f98" "#25a08a" "#9ccc4c" "#fbe35a")
    (grey "#000000" "#ffffff")
    (gray "#000000" "#ffffff")
    (diverging "#1d4f91" "#7fb0d5" "#f5f5f5" "#eb9c7a" "#a51c30")))

(define (checked-option keyword value)
  (case keyword
    ((#:title #:x-label #:y-label #:color-label) (->text value))
    ((#:x-limits #:y-limits #:color-limits)
     (and value (->ends value (object->string keyword) #t)))
    ((#:palette)
     (unless (assq value palettes)
       (raise-morph-error 'value "there is no palette ~a" (brief value)
                          #:hint "there are color, grey and diverging"))
     value)
    (else value)))

(define (checked-options options)
  (match options
    (() '())
    ((keyword value . rest)
     (cons* keyword (checked-option keyword value) (checked-options rest)))))

(define (make-panel marks options)
  (%make-panel marks (checked-options options)))

(define (with-defaults panel options)
  "Return PANEL with those of OPTIONS that it does not have itself."
  (%make-panel (panel-marks panel)
               (append (checked-options options) (panel-options panel))))

;;; Axes

;; RANGE has the positions at its start and end.  NAMES may be #f.
(define-record-type <axis>
  (make-axis label log? range names)
  axis?
  (label axis-label)
  (log? axis-log?)
  (range axis-range)
  (names axis-names))

(define (axis-ticks axis fits?)
  (match (ascending (axis-range axis))
    ((low . high)
     (cond ((axis-names axis) => (cut named-ticks <> low high fits?))
           ((axis-log? axis) (log-ticks low high fits?))
           (else (linear-ticks low high fits?))))))

(define (holding-range marks arrays log?)
  "Return a range for ARRAYS, which has a list for each of MARKS."
  (define (ends tight?)
    (append-map (lambda (mark arrays)
                  (if (eq? tight? (not (not (mark-trait? mark 'tight))))
                      (append-map finite-ends arrays)
                      '()))
                marks arrays))
  (let ((tight (ends #t)) (loose (ends #f)))
    (if (null? loose)
        (spanning-range tight log?)
        (match (spanning-range (append tight loose) log?)
          ((and range (low . high))
           (match (with-margins range)
             ((lower . higher)
              (cons (if (any (cut <= <> low) tight) low lower)
                    (if (any (cut >= <> high) tight) high higher)))))))))

(define (grounded range arrays log?)
  "Return RANGE, without a margin at the side on which bars stand."
  (let ((ends (append-map finite-ends arrays)))
    (cond (log? (cons (min (car range) (- (fold min +inf.0 ends) 0.3))
                      (cdr range)))
          ((every (cut >= <> 0) ends) (cons 0.0 (cdr range)))
          ((every (cut <= <> 0) ends) (cons (car range) 0.0))
          (else range))))

(define (limited range limits log? keyword)
  "Return RANGE with those ends that a user's LIMITS, a list or #f, give."
  (define (position limit)
    (cond ((not (and limit log?)) limit)
          ((positive? limit) (log10 limit))
          (else (raise-morph-error
                 'value "~a must be positive on a log axis, not ~a"
                 keyword limit))))
  (match (map position (or limits '(#f #f)))
    ((#f #f) range)
    ((#f high) (spanning-range (list (min (car range) high) high) log?))
    ((low #f) (spanning-range (list low (max (cdr range) low)) log?))
    ((start end)
     (when (= start end)
       (raise-morph-error 'value "the two ~a are equal" keyword))
     ((if (< start end) identity flipped)
      (spanning-range (list start end) log?)))))

(define (common-names marks)
  (match (delete-duplicates (filter-map mark-names marks))
    (() #f)
    ((names) names)
    (_ (raise-morph-error 'value "the bars of one panel have different names"
                          #:hint "give one bar-mark several series"))))

(define (panel-axes panel xs ys shades)
  "Return the axes x and y, and that of the shades or #f, for the positions in
XS, YS and SHADES, which have a list of arrays for each mark."
  (define marks (panel-marks panel))
  (define (given keyword) (option (panel-options panel) keyword))
  (define (some? trait) (any (cut mark-trait? <> trait) marks))
  (define (range-for range limits log?)
    (limited range (given limits) (given log?) limits))
  (let* ((y-range (holding-range marks ys (given #:y-log?)))
         (y-range (range-for (if (some? 'grounded)
                                 (grounded y-range (concatenate ys)
                                           (given #:y-log?))
                                 y-range)
                             #:y-limits #:y-log?)))
    (list (make-axis (given #:x-label) (given #:x-log?)
                     (range-for (holding-range marks xs (given #:x-log?))
                                #:x-limits #:x-log?)
                     (common-names marks))
          (make-axis (given #:y-label) (given #:y-log?)
                     (if (some? 'downward) (flipped y-range) y-range)
                     #f)
          (and (any pair? shades)
               (make-axis (given #:color-label) (given #:color-log?)
                          (range-for (data-range (concatenate shades)
                                                 (given #:color-log?))
                                     #:color-limits #:color-log?)
                          #f)))))

;;; Charts: panels that are ready to be drawn

(define-record-type <chart>
  (make-chart title axes palette square? layers)
  chart?
  (title chart-title)
  (axes chart-axes)
  (palette chart-palette)
  (square? chart-square?)
  (layers chart-layers))

(define (mark-pens marks)
  "Return a list of pens for each of MARKS, whose colours go on in turn."
  (let next ((marks marks) (number 0))
    (match marks
      (() '())
      ((mark . rest)
       (let ((labels (mark-labels mark)))
         (cons (map (cut make-pen <> (mark-color mark) <>)
                    (iota (length labels) number) labels)
               (next rest (+ number (length labels)))))))))

(define (panel->chart panel text? size)
  "Return the chart of PANEL in text, or on about SIZE, a list of pixels."
  (let* ((marks (panel-marks panel))
         (options (panel-options panel))
         (logs (map (cut option options <>) '(#:x-log? #:y-log? #:color-log?)))
         (placed (map (lambda (mark)
                        (call-with-values
                            (lambda () (apply (mark-place mark) logs))
                          list))
                      marks))
         (axes (panel-axes panel (map first placed) (map second placed)
                           (map third placed)))
         (frame (make-frame text? size
                            (map (lambda (axis)
                                   (and axis (ascending (axis-range axis))))
                                 axes)
                            logs (any (cut mark-trait? <> 'image) marks))))
    (make-chart (option options #:title) axes
                (assq-ref palettes (option options #:palette 'color))
                (option options #:square?
                        (any (cut mark-trait? <> 'square) marks))
                (remove (lambda (layer) (zero? (morph-size (layer-data layer))))
                        (append-map (lambda (placed pens)
                                      ((fourth placed) frame pens))
                                    placed (mark-pens marks))))))
