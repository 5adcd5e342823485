;;; How many digits of NIST's certified values we get, on its Statistical
;;; Reference Datasets.  bench/nist.py does the same for NumPy.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support nist)
  #:use-module (ice-9 match)
  #:use-module (ice-9 textual-ports)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:export (nist-digits
            read-nonlinear-set))

(define header-lines 60)

(define (read-words file)
  "Return the list of the words on each line of FILE."
  (map string-tokenize
       (string-split (call-with-input-file file get-string-all) #\newline)))

(define (data-of body)
  (morph (map (lambda (words) (map string->number words)) (remove null? body))
         #:dtype 'f64))

(define (read-nonlinear-set file)
  "Return FILE's data, with y in the first column; a row for each start, for the
certified parameters and for their deviations; and the sum of squares."
  (define-values (header body) (split-at (read-words file) header-lines))
  (values (data-of body)
          (morph-transpose
           (data-of (filter-map (match-lambda
                                  ((_ "=" . (and numbers (_ _ _ _)))
                                   (and (every string->number numbers) numbers))
                                  (_ #f))
                                header)))
          (any (lambda (words)
                 (and=> (member "Squares:" words)
                        (compose string->number second)))
               header)))

(define (correct-digits value certified)
  "Return the digits of VALUE that agree with the text CERTIFIED, which has 15."
  (let* ((exact (string->number (string-append "#e" certified)))
         (error (abs (/ (- (inexact->exact value) exact) exact))))
    (max 0.0 (- (log10 (max error 1e-15))))))

(define (regression-digits coefficients data)
  "COEFFICIENTS is the list of each one's number and certified text."
  (let* ((x (morph-index data #t (slice 1 #f)))
         (design (if (= (vector-ref (morph-shape x) 1) 1)
                     (morph-pow x (map first coefficients))
                     (morph-pad x '((0 0) (1 0)) 'constant 1))))
    (define-values (fitted residuals rank)
      (morph-lstsq design (morph-index data #t 0)))
    (apply min (map correct-digits (morph->list fitted)
                    (map second coefficients)))))

(define (nist-digits file)
  "Return a list of correct digits: for a regression, those of the worst
coefficient, and for a sample, those of its mean and its standard deviation."
  (define-values (header body) (split-at (read-words file) header-lines))
  (define (certified label)
    (any (lambda (words) (and=> (member label words) second)) header))
  (define coefficient
    (match-lambda
      ((name estimate _)
       (and (string-prefix? "B" name)
            (and=> (string->number (string-drop name 1))
                   (lambda (number) (list number estimate)))))
      (_ #f)))
  (let ((data (data-of body)))
    (if (certified "ybar:")
        (map correct-digits
             (map morph->scalar (list (morph-mean data)
                                      (morph-std data #:ddof 1)))
             (list (certified "ybar:") (certified "s:")))
        (list (regression-digits (filter-map coefficient header) data)))))
