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

(define (svg-texts plot . arguments)
  "Return the texts in a plot, which must be well-formed XML."
  (apply plot (append arguments '(#:file "texts.svg")))
  (let walk ((tree (xml->sxml (contents "texts.svg")
                              #:namespaces
                              '((svg . "http://www.w3.org/2000/svg")))))
    (match tree
      (('svg:text parts ...) (list (string-concatenate (filter string? parts))))
      ((parts ...) (append-map walk parts))
      (_ '()))))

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

;;; Where it goes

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
                "two finite"))
