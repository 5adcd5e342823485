;;; Where a picture goes: to a file, to the terminal, or into Geiser's REPL.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot output)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 iconv)
  #:use-module (morph core errors)
  #:use-module (morph io saving)
  #:use-module (morph io sources)
  #:use-module (srfi srfi-1)
  #:export (medium-for
            terminal-columns
            terminal-command
            show-text
            deliver))

(define (in-geiser?)
  (and=> (resolve-module '(geiser emacs) #f #:ensure #f)
         module-public-interface))

(define (medium-for file)
  "Return png, svg, pdf or text: the medium for a user's FILE, or for #f."
  (when file
    (check-file-name file))
  (cond ((not file) (if (in-geiser?) 'png 'text))
        ((string-suffix-ci? ".png" file) 'png)
        ((string-suffix-ci? ".svg" file) 'svg)
        ((string-suffix-ci? ".pdf" file) 'pdf)
        (else (raise-morph-error 'value "cannot tell the format of ~s" file
                                 #:hint
                                 "end the name with .png, .svg or .pdf"))))

(define (terminal-columns)
  (let* ((text (or (getenv "COLUMNS") ""))
         (columns (and (string-every char-set:digit text)
                       (string->number text))))
    (1- (max 40 (min 160 (or columns 80))))))

(define (terminal-command medium size)
  ;; Enhanced text would give a meaning to _ ^ @ & ~ and braces.
  (string-append
   "set terminal "
   (case medium
     ((png) (apply simple-format #f "pngcairo size ~a,~a font 'sans,11'" size))
     ((svg) (apply simple-format #f "svg size ~a,~a font 'sans-serif,14' \
background 'white'"
                   size))
     ((pdf) (apply simple-format #f "pdfcairo size ~ain,~ain font 'sans,11' \
fontscale 0.75 linewidth 1.5 pointscale 0.75"
                   (map (lambda (pixels) (/ pixels 96.0)) size)))
     ((text) (simple-format #f "dumb nofeed size ~a,24" (terminal-columns))))
   " noenhanced"))

;; Geiser sees an image only if its name is made of these.
(define geiser-characters
  (char-set-union (char-set-intersection char-set:letter+digit char-set:ascii)
                  (string->char-set "-+._/")))

(define (new-image-file)
  (let* ((wanted (or (getenv "TMPDIR") ""))
         (parent (if (and (absolute-file-name? wanted)
                          (string-every geiser-characters wanted))
                     wanted
                     "/tmp")))
    (call-with-io-errors
     parent
     (lambda ()
       (in-vicinity (mkdtemp (in-vicinity parent "morph-plot-XXXXXX"))
                    "plot.png")))))

(define (save bytes file)
  (call-with-replacement file (lambda (port) (put-bytevector port bytes))))

(define (show-text title pictures)
  "Show PICTURES, a list of the bytes of texts, under TITLE if that is not #f."
  (when title
    (simple-format #t "~a~%" title))
  (for-each (lambda (line) (display (string-trim-right line)) (newline))
            (append-map (lambda (bytes)
                          (string-split
                           (string-trim-right
                            (bytevector->string bytes "UTF-8" 'substitute))
                           #\newline))
                        pictures)))

(define (deliver bytes file)
  "Save the picture BYTES as FILE, or show it in Geiser if that is #f."
  (if file
      (save bytes file)
      (let ((file (new-image-file)))
        (save bytes file)
        (simple-format #t "#<Image: ~a>~%" file))))
