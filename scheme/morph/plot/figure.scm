;;; A figure: layers of data within axes, written out as gnuplot's commands.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot figure)
  #:use-module (ice-9 string-fun)
  #:use-module (morph core records)
  #:use-module (morph)
  #:use-module (morph core errors)
  #:use-module (morph plot gnuplot)
  #:use-module (morph plot output)
  #:use-module (morph plot ranges)
  #:use-module (srfi srfi-1)
  #:export (make-page
            page-text?
            make-layer
            table-layer
            draw-figure))

;;; Text

(define longest-text 400)

(define (drawable-text object medium)
  "Return a user's label as the text that makes gnuplot draw it on MEDIUM."
  (let* ((text (cond ((string? object) object)
                     ((symbol? object) (symbol->string object))
                     ((number? object) (number->string object))
                     (else (raise-morph-error
                            'value "a title or label is a string, not ~a"
                            (brief object)))))
         (text (string-map (lambda (c)
                             (if (and (or (char-set-contains?
                                           char-set:iso-control c)
                                          (char<=? #\xfffe c #\xffff))
                                      (not (char=? c #\newline)))
                                 #\space
                                 c))
                           (if (> (string-length text) longest-text)
                               (string-append (string-take text longest-text)
                                              "...")
                               text))))
    ;; Gnuplot lets XML's character references through, and escapes no `>'.
    (if (eq? medium 'svg)
        (string-replace-substring
         (string-replace-substring text "&#x" "&#x26;#x") "]]>" "]]&#x3e;")
        text)))

;; What all kinds of plot are told.  SETTINGS are the commands for its texts.
(define-record-type <page>
  (%make-page file medium settings)
  page?
  (file page-file)
  (medium page-medium)
  (settings page-settings))

(define (make-page file title x-label y-label)
  (let ((medium (medium-for file)))
    (%make-page file medium
                (filter-map (lambda (name text)
                              (and text
                                   (string-append
                                    "set " name " "
                                    (quoted (drawable-text text medium)))))
                            '("title" "xlabel" "ylabel")
                            (list title x-label y-label)))))

(define (page-text? page)
  (eq? (page-medium page) 'text))

;;; Layers

;; CLAUSE says how to read and draw DATA, an array of f64.  LABEL may be #f.
(define-record-type <layer>
  (make-layer data clause label)
  layer?
  (data layer-data)
  (clause layer-clause)
  (label layer-label))

(define* (table-layer columns style #:optional label)
  "Return the layer that draws the list of vectors COLUMNS in gnuplot's STYLE."
  (make-layer (morph-stack columns 1)
              (simple-format #f
                             "record=(~a) format='%~afloat64' \
using ~a with ~a"
                             (morph-size (car columns)) (length columns)
                             (string-join (map number->string
                                               (iota (length columns) 1))
                                          ":")
                             style)
              label))

(define (layer-command layer medium)
  (define (one-line label)
    ;; The legend has no room for a second.
    (string-replace-substring (drawable-text label medium) "\n" " "))
  (string-append "'-' binary " (layer-clause layer)
                 (if (layer-label layer)
                     (string-append " title "
                                    (quoted (one-line (layer-label layer))))
                     " notitle")))

;;; Figures

(define (axis-commands name range)
  ;; Enough digits to tell neighbouring ticks apart, as among timestamps.
  (let ((digits (+ 3 (inexact->exact
                      (ceiling (log10 (/ (range-magnitude range)
                                         (abs (range-span range)))))))))
    (list (simple-format #f "set ~arange [~a:~a]" name
                         (exact->inexact (car range))
                         (exact->inexact (cdr range)))
          (simple-format #f "set format ~a '%.~ag'" name (max 7 digits)))))

(define (style-commands page)
  (cons* "set tics out nomirror"
         "set key Left reverse samplen 2 width 2"
         (if (page-text? page)
             '("set key below" "unset colorbox" "set tics scale 0")
             '("set key above"
               "set border linecolor '#555555'"
               "set grid back linetype 1 linecolor '#e4e4e4'"
               ;; From dark to light, so that it reads in grey too.
               "set palette defined (0 '#1c1646', 1 '#2f5f98', 2 '#25a08a', \
3 '#9ccc4c', 4 '#fbe35a')"))))

(define* (draw-figure page layers x-range y-range #:key color-range)
  "Draw LAYERS on PAGE, and save or show the picture."
  (let* ((medium (page-medium page))
         (layers (remove (lambda (layer)
                           (zero? (morph-size (layer-data layer))))
                         layers))
         (commands
          `("set encoding utf8"
            ,(terminal-command medium)
            ,@(style-commands page)
            ,@(page-settings page)
            ,@(axis-commands "x" x-range)
            ,@(axis-commands "y" y-range)
            ,@(if color-range (axis-commands "cb" color-range) '())
            ,(if (null? layers)
                 "plot NaN notitle"
                 (string-append
                  "plot "
                  (string-join (map (lambda (layer)
                                      (layer-command layer medium))
                                    layers)
                               ", "))))))
    (deliver (run-gnuplot commands
                          (map (lambda (layer)
                                 (morph->srfi-4 (layer-data layer)
                                                #:frozen? #t))
                               layers))
             medium (page-file page))))
