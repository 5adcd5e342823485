;;; Draw a table's rows along its first two principal components.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile principal-components.scm [TABLE.csv] [PICTURE.png|.svg]
;;; The table's first column of text, if any, colours the points.  By default
;;; the data are made up: three clusters.  Or try the Palmer penguins,
;;; from https://github.com/allisonhorst/palmerpenguins.

(add-to-load-path (dirname (current-filename)))

(use-modules (morph)
             (morph operators)
             (morph plot)
             (script)
             (ice-9 format)
             (srfi srfi-1)
             (srfi srfi-11))

(answer-help (current-filename))

(define (made-up-table)
  "Return measurements, each row's class, and the classes' names."
  (morph-seed! 1)
  (let* ((classes (morph-randint '(300) 0 3))
         (centres (morph* 3 (morph-normal '(3 6)))))
    (values (morph+ (morph-take centres classes) (morph-normal '(300 6)))
            classes '("first" "second" "third"))))

(define (read-table file)
  "Like made-up-table, for FILE's complete rows.  There may be no classes."
  (let*-values (((numbers . _) (morph-read-csv file #:text 'skip))
                ((codes names levels) (morph-read-csv file #:text 'encode))
                ((column) (and names (pair? levels)
                               (<= (length (cdar levels)) 10)
                               (list-index (lambda (name)
                                             (equal? name (caar levels)))
                                           names)))
                ((classes) (if column (at codes : column) 0))
                ((complete) (morph-and (morph-all (morph-isfinite numbers)
                                                  #:axis 1)
                                       (morph-isfinite classes))))
    (if column
        (let ((classes (morph-cast (at classes complete) 's64)))
          (values (at numbers complete) classes
                  (map (lambda (code) (list-ref (cdar levels) code))
                       (morph->list (morph-unique classes)))))
        (values (at numbers complete) #f #f))))

(define (standardize x)
  "Give each column of X mean 0 and, unless it is constant, deviation 1."
  (let ((deviations (morph-std x #:axis 0)))
    (morph/ (morph- x (morph-mean x #:axis 0))
            (morph-where (morph> deviations 0) deviations 1))))

(with-plain-errors
 (let*-values (((x classes names)
                (if (data-file) (read-table (data-file)) (made-up-table)))
               ((u s vh) (morph-svd (standardize x)))
               ((scores) (morph* u s))
               ((variances) (morph-square s))
               ((shares) (morph/ variances (morph-sum variances))))
   (define (caption i)
     (format #f "component ~a: ~,1f%" (1+ i) (* 100 (morph-ref shares i))))
   (format #t "Shares of the variance~%~a~%~a~%" (caption 0) (caption 1))
   (plot-points (at scores : 0) (at scores : 1)
                #:color classes #:labels names
                #:x-label (caption 0) #:y-label (caption 1)
                #:file (picture-file))))
