;;; The script that embed.c calls: the arithmetic, which can change without
;;; recompiling the application.  SAMPLES has a row for each frame and a column
;;; for each channel.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph))

(define (peaks samples)
  (morph-max (morph-abs samples) #:axis 0))

(define (normalize samples)
  (morph/ samples (peaks samples)))

(define (levels samples)
  (make-bundle
   `((peak . ,(peaks samples))
     (rms . ,(morph-sqrt (morph-mean (morph-square samples) #:axis 0))))))

(define (channel samples number)
  (morph-index samples #t number))
