;;; Fit a cycle to yearly counts of sunspots, and draw it with its residuals.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile sunspots.scm [TABLE.csv] [PICTURE.png|.svg]
;;; The table's columns are years and counts.  By default the data are made up,
;;; with a period of 11 years.  Real counts are in the sunspots.csv of Python's
;;; statsmodels.

(add-to-load-path (dirname (current-filename)))

(use-modules (morph)
             (morph operators)
             (morph plot)
             (morph solve)
             (script)
             (ice-9 format)
             (ice-9 match))

(answer-help (current-filename))

(define (phase years period)
  (/ (* 2 morph-pi (- years (morph-mean years))) period))

(define (cycle years period mean a b)
  (+ mean (* a (cos (phase years period))) (* b (sin (phase years period)))))

(define (made-up-table)
  (morph-seed! 1)
  (let ((years (morph-range 1700. 2000.)))
    (morph-stack (list years (+ (cycle years 11 50 30 20)
                                (* 10 (morph-normal '(300)))))
                 1)))

(define (first-guess years counts)
  "Return the parameters of the strongest wave with a period of 4 to 30 years."
  (let* ((periods (morph-linspace 4 30 1000))
         (mean (morph-mean counts))
         (waves (exp (* +i (phase years (morph-unsqueeze periods 1)))))
         (sizes (* 2 (morph-mean (* waves (- counts mean)) #:axis 1)))
         (best (morph-argmax (abs sizes))))
    (list (at periods best) mean
          (morph-real (at sizes best)) (morph-imag (at sizes best)))))

(with-plain-errors
 (define-values (table . _)
   (if (data-file) (complete-rows (data-file)) (made-up-table)))
 (define years (at table : 0))
 (define counts (at table : 1))
 (define-values (best info)
   (least-squares (lambda (unknowns) (- (apply cycle years unknowns) counts))
                  (first-guess years counts)))
 (define fitted (apply cycle years best))
 (match (morph-tree-map morph->scalar best)
   ((period mean a b)
    (format #t "period ~,3f +/- ~,3f years, mean ~,1f, amplitude ~,1f~%" period
            (sqrt (morph-ref (assq-ref info 'covariance) 0 0)) mean
            (sqrt (+ (* a a) (* b b))))))
 (plot (panel (point-mark years counts #:label "data")
              (line-mark years fitted #:label "fit")
              #:y-label "sunspots")
       (panel (line-mark years (- counts fitted))
              #:x-label "year" #:y-label "residual")
       #:title "The sunspots' cycle" #:file (picture-file)))
