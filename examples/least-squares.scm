;;; Fit a table's last column of numbers by the others, and draw the fit.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile least-squares.scm [TABLE.csv] [PICTURE.png|.svg]
;;; By default the data are made up: 2 + 3 a - b, with noise.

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
  (morph-seed! 1)
  (let* ((a (morph-uniform '(500) #:high 10))
         (b (morph-uniform '(500) #:high 10))
         (y (morph+ 2 (morph* 3 a) (morph-negate b) (morph-normal '(500)))))
    (values (morph-stack (list a b y) 1) '("a" "b" "y"))))

(with-plain-errors
 (let*-values (((table names)
                (if (data-file) (complete-rows (data-file)) (made-up-table)))
               ((y) (at table : -1))
               ;; A column of ones gives the constant term.
               ((terms) (morph-pad (at table : (: -1))
                                   '((0 0) (1 0)) 'constant 1))
               ((coefficients . _) (morph-lstsq terms y))
               ((fitted) (morph-matmul terms coefficients))
               ((unexplained) (morph/ (morph-var (morph- y fitted))
                                      (morph-var y))))
   (for-each (lambda (name value) (format #t "~12,4f  ~a~%" value name))
             (cons "constant" (drop-right names 1))
             (morph->list coefficients))
   (format #t "R squared: ~,4f~%" (- 1 (morph->scalar unexplained)))
   (plot-points fitted y #:x-label "fitted" #:y-label (last names)
                #:file (picture-file))))
