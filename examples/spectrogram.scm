;;; Draw how a signal's frequencies change with time.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile spectrogram.scm [SIGNAL.csv|.npy] [PICTURE.png|.svg]
;;; The signal is a vector, or a table's last column of numbers.  By default the
;;; data are made up: a steady tone and a rising one, in noise.

(add-to-load-path (dirname (current-filename)))

(use-modules (morph)
             (morph operators)
             (morph plot)
             (script)
             (ice-9 format))

(answer-help (current-filename))

(define (made-up-signal)
  (define (wave cycles) (morph-sin (morph* 2 (acos -1) cycles)))
  (let ((t (morph-iota 32000)))
    (morph+ (wave (morph/ t 8))
            (wave (morph/ (morph-pow t 3) 7e9))
            (morph* 0.2 (morph-normal '(32000) #:key (morph-key 1))))))

(define (read-signal file)
  (let ((x (if (string-suffix? ".npy" file)
               (morph-load file)
               (morph-read-csv file #:text 'skip))))
    (if (= (morph-rank x) 2) (at x : -1) x)))

(with-plain-errors
 (let* ((signal (if (data-file) (read-signal (data-file)) (made-up-signal)))
        (size (max 4 (min 512 (quotient (morph-size signal) 4))))
        (step (quotient size 4))
        (frames (morph-windows (morph- signal (morph-mean signal)) size
                               #:step step))
        (window (morph-hann size #:periodic? #t))
        (spectra (morph-rfft (morph* frames window)))
        (power (realize (morph-square (morph-abs spectra))))
        (decibels (morph* 10 (morph-log10 (morph/ power (morph-max power)))))
        (frequencies (morph-rfftfreq size))
        (strongest (morph->scalar (morph-argmax (morph-sum power #:axis 0))))
        (last-start (* step (1- (vector-ref (morph-shape frames) 0)))))
   (format #t "The strongest frequency is ~,4f cycles a sample~%"
           (morph-ref frequencies strongest))
   (plot-image (morph-transpose (morph-maximum decibels -60))
               #:x-range (list (/ size 2) (+ last-start (/ size 2)))
               #:y-range (list 0 (morph-ref frequencies -1))
               #:title "Power, in decibels"
               #:x-label "sample" #:y-label "cycles a sample"
               #:file (picture-file))))
