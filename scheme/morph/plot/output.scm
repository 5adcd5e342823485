;;; Where a picture goes: to a file, to the terminal, or into Geiser's REPL.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot output)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 iconv)
  #:use-module (morph core errors)
  #:use-module (morph io saving)
  #:use-module (morph io sources)
  #:export (medium-for
            terminal-command
            deliver))

(define (in-geiser?)
  (and=> (resolve-module '(geiser emacs) #f #:ensure #f)
         module-public-interface))

(define (medium-for file)
  "Return png, svg or text: the kind of picture for a user's FILE, or for #f."
  (when file
    (check-file-name file))
  (cond ((not file) (if (in-geiser?) 'png 'text))
        ((string-suffix-ci? ".png" file) 'png)
        ((string-suffix-ci? ".svg" file) 'svg)
        (else (raise-morph-error 'value "cannot tell the format of ~s" file
                                 #:hint "end the name with .png or .svg"))))

(define (terminal-columns)
  (let* ((text (or (getenv "COLUMNS") ""))
         (columns (and (string-every char-set:digit text)
                       (string->number text))))
    (1- (max 40 (min 160 (or columns 80))))))

(define (terminal-command medium)
  ;; Enhanced text would give a meaning to _ ^ @ & ~ and braces.
  (string-append
   "set terminal "
   (case medium
     ((png) "pngcairo size 800,600 font 'sans,11'")
     ((svg) "svg size 800,600 font 'sans-serif,14' background 'white'")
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

(define (deliver bytes medium file)
  "Save the picture BYTES as FILE, or show it if that is #f."
  (cond (file (save bytes file))
        ((eq? medium 'text)
         (for-each (lambda (line) (display (string-trim-right line)) (newline))
                   (string-split
                    (string-trim-right
                     (bytevector->string bytes "UTF-8" 'substitute))
                    #\newline)))
        (else (let ((file (new-image-file)))
                (save bytes file)
                (simple-format #t "#<Image: ~a>~%" file)))))
