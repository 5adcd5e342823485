;;; Plots, read back as text and as SVG.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support files)
             (support pictures)
             (ice-9 match)
             (ice-9 regex)
             (ice-9 textual-ports)
             (morph)
             (morph plot)
             (srfi srfi-1)
             (sxml simple))

(unsetenv "COLUMNS")

(define (contents file)
  (call-with-input-file file get-string-all #:encoding "UTF-8"))

(define (shown plot . arguments)
  (with-output-to-string (lambda () (apply plot arguments))))

(define (canvas plot . arguments)
  "Return the rows inside the frame of a plot in text, from the top."
  (filter-map (lambda (line)
                (and=> (string-match "\\|(.*)\\|" line)
                       (lambda (found) (match:substring found 1))))
              (string-split (apply shown plot arguments) #\newline)))

(define (columns-of character rows)
  "Return the first column of CHARACTER in each of ROWS that has one."
  (filter-map (lambda (row) (string-index row character)) rows))

(define (placed-texts plot . arguments)
  "Return the list (TEXT X Y) for each text in a plot, which must be well-formed
XML.  Y goes down."
  (apply plot (append arguments '(#:file "texts.svg")))
  (let walk ((tree (xml->sxml (contents "texts.svg")
                              #:namespaces
                              '((svg . "http://www.w3.org/2000/svg"))))
             (place '(0 0)))
    (match tree
      (('svg:text parts ...)
       (list (cons (string-concatenate (filter string? parts)) place)))
      (('svg:g ('@ attributes ...) parts ...)
       (walk parts
             (match (assq 'transform attributes)
               ((_ text) (map (compose string->number match:substring)
                              (list-matches "[-0-9.]+" text)))
               (#f place))))
      ((parts ...) (append-map (lambda (part) (walk part place)) parts))
      (_ '()))))

(define (svg-texts plot . arguments)
  (map car (apply placed-texts plot arguments)))

(define (x-of text texts) (second (assoc text texts)))
(define (y-of text texts) (third (assoc text texts)))

(define (each-plot xs proc)
  "Call PROC with each kind of plot, and the arguments that make it draw XS."
  (proc plot-lines xs)
  (proc plot-points xs xs)
  (proc plot-points xs xs #:color xs)
  (proc plot-histogram xs)
  (proc plot-image (morph-unsqueeze xs 0)))

;;; What is drawn

(test "a line rises with its values, and breaks at a gap"
  (let ((columns (columns-of #\* (canvas plot-lines '(1 2 3)))))
    (assert-true (and (> (length columns) 10) (apply > columns))))
  (for-each (lambda (gap)
              (assert-true (any (lambda (row) (string-match "\\* {20,}\\*" row))
                                (canvas plot-lines (list 1 1 gap 1 1)))))
            '(+nan.0 +inf.0 -inf.0)))

(test "a point with no neighbour is still seen"
  (assert-equal 1 (length (columns-of #\* (canvas plot-lines '(+nan.0 5))))))

(test "each class of points has its own mark and label"
  (let ((rows (canvas plot-points '(0 1 2) '(0 1 2) #:color '(7 3 7))))
    (assert-equal '(1 2) (map (lambda (mark) (length (columns-of mark rows)))
                              '(#\* #\o))))
  (assert-true (string-match "\\* +low.*o +high"
                             (shown plot-points '(0 1) '(0 1) #:color '(7 3)
                                    #:labels '(low high)))))

(test "shades go from light to heavy marks"
  (let ((rows (canvas plot-points '(0 1) '(0 1) #:color '(-2.5 4.0))))
    (assert-true (< (car (columns-of #\. rows)) (car (columns-of #\@ rows))))))

(test "a histogram's bars are as tall as their counts"
  (let* ((rows (canvas plot-histogram '(0 1 1 1 +nan.0 +inf.0) #:bins 2))
         (left (count (lambda (column) (< column 10)) (columns-of #\* rows))))
    (assert-close 1/3 (/ left (length (columns-of #\* rows))) #:atol 0.06)))

(test "an image has its first row on top, unless its ranges say otherwise"
  (define (corners . options)
    (let ((rows (apply canvas plot-image '((9 0) (0 +nan.0)) options)))
      (list->string (append-map (lambda (row)
                                  (list (string-ref row 5) (string-ref row 60)))
                                (list (second rows) (second (reverse rows)))))))
  (assert-equal "@.. " (corners))
  (assert-equal ". @." (corners #:y-range '(0 1)))
  (assert-equal ".@ ." (corners #:x-range '(5 4) #:y-range '(1 0))))

(test-in-folder "columns, and morphisms in a list, are series"
  (for-each (lambda (y)
              (assert-equal '("a" "b")
                            (take-right (svg-texts plot-lines y #:labels '(a b))
                                        2)))
            (list '((1 2) (3 4) (5 6))
                  (list (morph '(1 2 3)) (morph '(4 5))))))

(test-in-folder "ticks differ even where values are close"
  (let ((texts (svg-texts plot-lines '(1700000000 1700000010) '(0 1))))
    (assert-true (member "1700000004" texts))))

(test-in-folder "large data makes a small file, and keeps its spikes"
  (let ((y (morph-set (morph-uniform 1000000 #:key (morph-key 1)) 50 654321)))
    (plot-lines y #:file "lines.svg")
    (assert-true (< (stat:size (stat "lines.svg")) 200000))
    (plot-points (morph-iota 1000000) y #:file "points.svg")
    (assert-true (< (stat:size (stat "points.svg")) 500000))
    (for-each (lambda (rows) (assert-close 45 (car (columns-of #\* rows))
                                           #:atol 2))
              (list (canvas plot-lines y)
                    (canvas plot-points (morph-iota 1000000) y)))))

(test "a large image is averaged"
  (let* ((stripes (morph-modulo (morph-iota 6400) 2))
         (rows (canvas plot-image (morph-broadcast-to stripes '(99 6400)))))
    (assert-true (string-every #\+ (string-concatenate rows)))))

(test-in-folder "empty, constant, extreme and undefined data are drawn"
  (for-each (lambda (xs)
              (each-plot xs (lambda (plot . arguments)
                              (assert-true (pair? (apply svg-texts plot
                                                         arguments))))))
            '(() (0) (1e20 1e20) (+nan.0 -inf.0) (-1e300 1e300) (1e-320 2e-320)
              (1 1.0000000000000002) (#t #f))))

;;; Several marks, and axes

(define (cells-of character rows)
  "Return the list (X Y), each from 0 to 1, of each CHARACTER in ROWS."
  (append-map (lambda (row index)
                (filter-map (lambda (column)
                              (and (char=? (string-ref row column) character)
                                   (list (/ (+ column 1.)
                                            (1+ (string-length row)))
                                         (- 1 (/ (+ index 1.)
                                                 (1+ (length rows)))))))
                            (iota (string-length row))))
              rows (iota (length rows))))

(define (assert-cells expected character rows)
  (assert-close (concatenate expected) (concatenate (cells-of character rows))
                #:atol 0.04))

(define (assert-spans expected cells)
  "Check the least and greatest x, and then y, of CELLS."
  (assert-close expected
                (append-map (lambda (xs) (list (apply min xs) (apply max xs)))
                            (apply map list cells))
                #:atol 0.04))

(test "marks share their axes, and each has a symbol of its own"
  (let ((rows (canvas plot (point-mark '(1) '(3)) (list (point-mark '(3) '(1)))
                      #:x-limits '(0 4) #:y-limits '(0 4))))
    (assert-cells '((0.25 0.75)) #\* rows)
    (assert-cells '((0.75 0.25)) #\o rows)))

(test "limits cut, may be open, and reverse an axis"
  (assert-cells '((0.75 0.5)) #\*
                (canvas plot-points '(1 9) '(1 1) #:x-limits '(4 0)))
  (assert-cells '((0.5 0.9)) #\*
                (canvas plot-points '(1 1) '(-9 9)
                        #:y-limits (list (morph 0) 10)))
  (assert-cells '((0.97 0.5)) #\*
                (canvas plot-points '(1) '(1) #:x-limits '(-3 #f))))

(test "a line whose ends are far outside the limits keeps its slope"
  (let ((cells (cells-of #\* (canvas plot-lines '(0 2e15) '(0 1e15)
                                     #:x-limits '(0 1) #:y-limits '(0 1)))))
    (assert-true (> (length cells) 50))
    (assert-close (map (lambda (cell) (/ (first cell) 2)) cells)
                  (map second cells) #:atol 0.06)))

(test "thinning looks only at what is within the limits"
  (let ((y (morph-set (morph-zeros 1000000) 1 500025)))
    (assert-spans '(0.25 0.25 0.5 0.5)
                  (cells-of #\* (canvas plot-points (morph-iota 1000000) y
                                        #:x-limits '(500000 500100)
                                        #:y-limits '(0.5 1.5))))))

(test "a log axis places by logarithms, and leaves out what has none"
  (assert-cells '((0.75 0.75) (0.25 0.25)) #\*
                (canvas plot-points '(10 1000 0 -5) '(1e-3 1e-1 0.01 0.01)
                        #:x-log? #t #:y-log? #t
                        #:x-limits '(1 1e4) #:y-limits '(1e-4 1))))

(test-in-folder "ticks are round numbers, where their values lie"
  (define (ticks limits log?)
    (let ((texts (placed-texts plot #:x-limits limits #:x-log? log?
                               #:y-limits '(-2 -1))))
      (remove (lambda (text) (string-prefix? "-" (car text))) texts)))
  (assert-equal '("0" "0.05" "0.1" "0.15" "0.2" "0.25" "0.3")
                (map car (ticks '(0 0.3) #f)))
  (assert-equal '("0" "5e-21" "1e-20" "1.5e-20" "2e-20")
                (map car (ticks '(0 2e-20) #f)))
  (assert-equal '("1" "2" "5" "10" "20") (map car (ticks '(1 30) #t)))
  (let ((texts (ticks '(0.1 1000) #t)))
    (assert-close (- (x-of "1" texts) (x-of "0.1" texts))
                  (- (x-of "1000" texts) (x-of "100" texts)) #:atol 0.5)))

(test "error bars reach below and above, and across"
  (define (spans error . options)
    (cells-of #\* (canvas plot (apply error-bar-mark '(5) '(5) error options)
                          #:x-limits '(0 10) #:y-limits '(0 10))))
  (assert-spans '(0.5 0.5 0.3 0.7) (spans 2))
  (assert-spans '(0.2 0.8 0.4 0.9)
                (spans (list (morph '(1)) (morph '(4))) #:x-error 3)))

(test "bars go from 0, and those of two series stand side by side"
  (let ((rows (canvas plot (bar-mark '("one") '((3 -1)))
                      #:x-limits '(-1 1) #:y-limits '(-2 4))))
    (assert-spans '(0.3 0.5 0.333 0.833) (cells-of #\* rows))
    (assert-spans '(0.5 0.7 0.167 0.333) (cells-of #\# rows))))

(test-in-folder "bars may have names, which are text"
  (let ((names '("50% %s" "`touch made`" "&#x41;")))
    (assert-equal names (lset-intersection
                         string=? names
                         (svg-texts plot (bar-mark names '(1 2 3)))))))

(test "a density has the area 1, and a log axis has even bins"
  (assert-spans '(0.1 0.9 0.05 0.5)
                (cells-of #\* (canvas plot-histogram '(1 5 9) #:bins 1
                                      #:density? #t #:x-limits '(0 10)
                                      #:y-limits '(-0.0139 0.264))))
  (assert-spans '(0.03 0.97 0.1 0.5)
                (cells-of #\* (canvas plot-histogram '(1 5 20 100) #:bins 2
                                      #:x-log? #t #:y-limits '(-0.5 4.5)))))

(test "a paraboloid's contour is a circle, also when it is averaged"
  (for-each
   (lambda (count)
     (let* ((x (morph-linspace -1 3 count))
            (z (morph+ (morph* x x) (morph-unsqueeze (morph* x x) 1)))
            (cells (cells-of #\* (canvas plot
                                         (contour-mark z #:levels '(4)
                                                       #:x-range '(-1 3)
                                                       #:y-range '(-1 3))))))
       (assert-true (> (length cells) 20))
       (assert-close (map (const 2) cells)
                     (map (match-lambda
                            ((x y) (magnitude (make-rectangular (1- (* 4 x))
                                                                (1- (* 4 y))))))
                          cells)
                     #:atol 0.15)))
   '(15 700)))

(test "an image follows limits and log axes"
  (define (row . options)
    (list-ref (apply canvas plot-image '((0 4 8)) options) 5))
  (assert-true (string-every #\+ (row #:x-limits '(0.6 1.4))))
  (assert-true (string-every #\@ (row #:color-limits '(-2 -1))))
  ;; The second cell begins at 20, which is 0.43 of the way from 10 to 50.
  (let ((text (row #:x-range '(10 50) #:x-log? #t #:x-limits '(10 50))))
    (assert-close 0.43 (/ (string-index text #\+) (string-length text))
                  #:atol 0.03)))

(test "a picture's white depends on its dtype, and shows through alpha"
  (for-each (match-lambda
              ((pixel dtype shade)
               (assert-equal shade
                             (string-ref
                              (fifth (canvas plot-image
                                             (morph `((,pixel)) #:dtype dtype)))
                              30))))
            '(((0.5) f32 #\+) ((128 128 128) u8 #\+) ((32768) u16 #\+)
              ((0 0) u8 #\@) ((0 0 0 255) u8 #\.))))

;;; Figures

(test-in-folder "the legend lies between the title and the axes"
  (let ((texts (placed-texts plot-lines '(7 8) #:labels '(name) #:title 'title
                             #:y-limits '(7 8))))
    (assert-true (< (y-of "title" texts) (y-of "name" texts)
                    (y-of "8" texts)))))

(test-in-folder "a legend that is too long counts the rest"
  (let* ((texts (svg-texts plot-lines (morph-ones '(2 100))
                           #:labels (make-list 100 "name")))
         (rest (any (lambda (text) (string-match "and ([0-9]+) more" text))
                    texts)))
    (assert-equal 100 (+ (count (lambda (text) (string-prefix? "name" text))
                                texts)
                         (string->number (match:substring rest 1))))))

(test-in-folder "panels fill rows, line up, and take the figure's keywords"
  (let ((texts (placed-texts plot (panel #:title 'a #:y-limits '(0 123456))
                             (panel #:title 'b #:x-label 'own)
                             (panel #:title 'c)
                             #:columns 2 #:title 'all #:x-label 'shared)))
    (assert-true (< (y-of "all" texts) (y-of "a" texts) (y-of "c" texts)))
    (assert-equal (y-of "a" texts) (y-of "b" texts))
    (assert-equal (x-of "a" texts) (x-of "c" texts))
    (assert-true (< (x-of "a" texts) 400 (x-of "b" texts)))
    (assert-equal '("shared" "own" "shared")
                  (filter (lambda (text) (member text '("shared" "own")))
                          (map car texts)))))

(test "in text, panels follow each other"
  (assert-true (string-match "^all\n.*one.*two"
                             (shown plot (panel #:title 'one)
                                    (panel #:title 'two) #:title 'all))))

(test-in-folder "square axes give x and y one scale"
  (let ((texts (placed-texts plot #:x-limits '(10 12) #:y-limits '(0 4)
                             #:square? #t)))
    (assert-close (* 2 (- (x-of "12" texts) (x-of "10" texts)))
                  (- (y-of "0" texts) (y-of "4" texts)) #:atol 1)))

(test-in-folder "every mark draws odd data, on every kind of axis"
  (for-each
   (lambda (xs)
     (let* ((matrix (morph-stack (list (morph xs) (morph xs))))
            (marks (list (line-mark xs xs) (point-mark xs xs #:color xs)
                         (error-bar-mark xs xs 1 #:x-error 1) (bar-mark xs xs)
                         (histogram-mark xs #:density? #t) (image-mark matrix)
                         (if (null? xs) (panel) (contour-mark matrix)))))
       (for-each (lambda (log?)
                   (assert-true
                    (pair? (svg-texts plot (panel) marks #:size '(100 100)
                                      #:x-log? log? #:y-log? log?
                                      #:color-log? log?))))
                 '(#f #t))))
   '(() (0. 0.) (+nan.0 -inf.0) (1e-299 1e299) (1 1.0000000000000002))))

;;; Where it goes

(test-in-folder "a figure has the size asked for, also as a PDF"
  (plot-lines '(1 2) #:size '(960 480) #:file "a.png")
  (assert-equal '(960 480) (png-size "a.png"))
  (plot-lines '(1 2) #:size '(960 480) #:file "a.pdf")
  (assert-true (string-prefix? "%PDF" (call-with-input-file "a.pdf" get-line
                                        #:binary #t))))

(test-in-folder "each plot saves a PNG"
  (each-plot '(1 2.5 3)
             (lambda (plot . arguments)
               (apply plot (append arguments '(#:file "a.PNG")))
               (assert-equal '(800 600) (png-size "a.PNG"))
               (delete-file "a.PNG"))))

(test "in Geiser, a plot names an image to show"
  (call-with-values
      (lambda ()
        (run-guile '(begin (define-module* '(geiser emacs))
                           ((@ (morph plot) plot-lines) '(1 2)))
                   #:env '(("TMPDIR" . "/no such folder"))))
    (lambda (status output)
      (let ((file (match:substring
                   (string-match "^#<Image: ([-+./_0-9a-zA-Z]+)>\n$" output)
                   1)))
        (assert-equal '(800 600) (png-size file))
        (delete-file file)
        (rmdir (dirname file))))))

;;; Text stays text

(define awkward-texts
  '("`touch made`" "\"; system 'touch made" "'" "a\\" "\\n\\101"
    "@x a_b^c ~{/d}" "|touch made"
    "# %s $1 -1.50" "<b>&amp; &#x41; ]]>" "\xe9\u03b1"))

(test-in-folder "titles and labels are drawn as they are"
  (for-each (lambda (text)
              (assert-equal 4 (count (lambda (drawn) (string=? drawn text))
                                     (svg-texts plot-lines '(1 2) #:title text
                                                #:x-label text #:y-label text
                                                #:labels (list text))))
              (assert-true (string-contains
                            (shown plot-lines '(1 2) #:title text) text)))
            awkward-texts)
  (assert-equal '("texts.svg") (folder-files)))

(test-in-folder "a newline starts a line, and other controls are blank"
  (let ((texts (svg-texts plot-lines '(1 2)
                          #:title "one\n!touch made\x1b.\x00.")))
    (assert-equal '("one" "!touch made . .") (take-right texts 2))))

(test-in-folder "a very long title is cut"
  (let ((title (make-string 100000 #\x1f600)))
    (plot-lines '(1 2) #:title title #:labels title #:file "a.png")
    (assert-true (png-size "a.png"))
    (assert-true (string-suffix? "..." (last (svg-texts plot-lines '(1 2)
                                                        #:title title))))))

(test-in-folder "a file has exactly the name given"
  (let ((names '("\"a'\nb.svg" "-@x.svg" "`touch made`.svg" "|touch made.svg")))
    (for-each (lambda (name) (plot-lines '(1 2) #:file name)) names)
    (assert-true (lset= string=? names (folder-files)))))

;;; Failures

(define (with-path path thunk)
  (let ((old (getenv "PATH")))
    (dynamic-wind (lambda () (setenv "PATH" path))
                  thunk
                  (lambda () (setenv "PATH" old)))))

(test-in-folder "without a working gnuplot, the old file stays whole"
  (define (draw)
    (with-path (getcwd) (lambda () (plot-lines '(1 2) #:file "old.svg"))))
  (write-file "old.svg" "old")
  (assert-error 'unsupported 'plot-lines (draw) "gnuplot-nox")
  (for-each (lambda (script complaint)
              (write-file "gnuplot" (string-append "#!/bin/sh\n" script))
              (chmod "gnuplot" #o755)
              (assert-error 'io 'plot-lines (draw) complaint))
            '("echo '<svg'; echo no cairo >&2; exit 1" "kill -9 $$" "true")
            '("failed: no cairo" "signal 9" "drew nothing"))
  (assert-equal "old" (contents "old.svg"))
  (assert-equal '("gnuplot" "old.svg") (folder-files)))

(test-in-folder "bad arguments are errors"
  (assert-error 'value 'plot-lines (plot-lines '(1) #:file "a.jpg") ".png")
  (assert-error 'value 'plot-lines (plot-lines '(1) #:file 'a) "file name")
  (assert-error 'io 'plot-lines (plot-lines '(1) #:file "no/a.svg") "no/a.svg")
  (assert-error 'value 'plot-lines (plot-lines '(1) #:title '(a)) "string")
  (assert-error 'value 'plot-lines (plot-lines '(0 1e308)) "1e300")
  (assert-error 'dtype 'plot-lines (plot-lines '(1+i)) "morph-abs")
  (assert-error 'shape 'plot-lines (plot-lines '(1 2) '(1 2 3)) "y has 3")
  (assert-error 'shape 'plot-lines (plot-lines '(((1)))) "matrix")
  (assert-error 'shape 'plot-lines (plot-lines (morph-ones '(2 999)))
                "transpose")
  (assert-error 'shape 'plot-lines (plot-lines '(1) #:labels '(a b)) "2 labels")
  (assert-error 'shape 'plot-points (plot-points '(1) '(1) #:color '(1 2)))
  (assert-error 'value 'plot-points
                (plot-points '(1) '(1) #:color '(0.5) #:labels '(a)) "integers")
  (assert-error 'value 'plot-histogram (plot-histogram '(1) #:bins 0) "#:bins")
  (assert-error 'value 'plot-histogram (plot-histogram '(1) #:bins #e1e9)
                "limit")
  (assert-error 'value 'plot-histogram (plot-histogram '(1) #:bins '(2 1)))
  (assert-error 'shape 'plot-image (plot-image '(1 2)) "matrix")
  (assert-error 'value 'plot-image (plot-image '((1)) #:x-range 3)
                "two finite")
  (assert-error 'value 'plot (plot '(1 2)) "line-mark")
  (assert-error 'value 'panel (panel (panel)) "a mark")
  (assert-error 'value 'panel (panel #:file "a.png") "no keyword")
  (assert-error 'value 'plot-lines (plot-lines '(1) #:bins 2) "#:labels")
  (assert-error 'value 'plot (plot #:x-limits '(1 1)) "equal")
  (assert-error 'value 'plot (plot #:y-limits '(0 1) #:y-log? #t) "positive")
  (assert-error 'value 'plot (plot #:palette 'jet) "grey")
  (assert-error 'value 'plot (plot #:size 5) "#:size")
  (assert-error 'value 'plot (plot (bar-mark '(a) 1) (bar-mark '(b) 1)) "names")
  (assert-error 'value 'line-mark (line-mark '(1) #:color "#';pwd#") "rrggbb")
  (assert-error 'value 'error-bar-mark (error-bar-mark 1 1 -1) "negative")
  (assert-error 'shape 'error-bar-mark (error-bar-mark 1 1 '(1 2)) "1 points")
  (assert-error 'shape 'image-mark (image-mark (morph-ones '(2 2 5)))
                "channels")
  (assert-error 'shape 'contour-mark (contour-mark '((1 2))) "2 by 2"))
