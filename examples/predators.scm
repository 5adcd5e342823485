;;; Fit Lotka and Volterra's equations to counts of prey and predators, by the
;;; gradient through their solution.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile predators.scm [TABLE.csv] [PICTURE.png|.svg]
;;; The table's columns are years, and thousands of prey and of predators.  By
;;; default the data are made up, from the rates 0.55, 0.028, 0.8 and 0.024.

(add-to-load-path (dirname (current-filename)))

(use-modules (morph)
             (morph operators)
             (morph plot)
             (morph solve)
             (script)
             (ice-9 format)
             (ice-9 match))

(answer-help (current-filename))

(define (populations rates start years)
  (define (slope year counts)
    (match (morph-unstack rates)
      ((birth hunting death feeding)
       (* counts (morph-stack (list (- birth (* hunting (at counts 1)))
                                    (- (* feeding (at counts 0)) death)))))))
  (integrate-ode slope start years))

(define (made-up-table)
  (morph-seed! 1)
  (let* ((years (morph-range 0. 21.))
         (counts (populations #f64(0.55 0.028 0.8 0.024) #f64(30 4) years)))
    (morph-concat (list (morph-unsqueeze years 1)
                        (* counts (exp (* 0.05 (morph-normal '(21 2))))))
                  1)))

(with-plain-errors
 (define-values (table . _)
   (if (data-file) (complete-rows (data-file)) (made-up-table)))
 (define years (at table : 0))
 (define counts (at table : (1 : 3)))
 ;; The unknowns are logarithms, which keeps the rates and the start positive.
 (define (model logs years)
   (populations (exp (car logs)) (exp (cadr logs)) years))
 (define (misfit logs)
   (morph-mean (morph-square (log (/ (model logs years) counts)))))
 ;; A population's mean is where the other one stands still.
 (define means (morph-mean counts #:axis 0))
 (define guess
   (* 0.6 (morph-stack (list 1 (/ (at means 1)) 1 (/ (at means 0))))))
 (define-values (best info)
   (minimize misfit (list (log guess) (log (at counts 0))) #:tolerance 1e-6))
 (define all-years (morph-linspace (at years 0) (at years -1) 400))
 (format #t "~:{~8a ~,4f~%~}" (map list '(birth hunting death feeding)
                                  (morph->list (exp (car best)))))
 (plot (point-mark years counts #:label '("prey" "predators"))
       (line-mark all-years (model best all-years) #:color 'grey)
       #:x-label "year" #:y-label "thousands" #:file (picture-file)))
