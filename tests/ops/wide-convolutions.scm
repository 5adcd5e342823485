;;; Convolutions of many channels: depthwise ones, and those of 3 by 3 taps.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 match)
             (morph)
             (srfi srfi-1)
             (support harness)
             (support layer-gradients)
             (support layers)
             (support wide-convolutions))

(morph-seed! 1)

(define (padded x w . options)
  (apply morph-conv x w #:padding 1 options))

(test "random convolutions of whole numbers are exact, with their gradients"
  (assert-equal '() (failing-wide-convolutions 0 24)))

(test "they are exact on each CPU variant"
  (for-each
   (lambda (variant)
     (call-with-values
         (lambda ()
           (run-guile
            '(write ((@ (support wide-convolutions) failing-wide-convolutions)
                     100 6))
            #:env `(("MORPH_CPU" . ,variant))))
       (lambda (status output)
         (assert-equal '(0 "()") (list status output)))))
   '("baseline" "avx2")))

(test "they are exact when cut along rows, by rows, by planes and by images"
  (for-each (lambda (arguments)
              (assert-true (apply exact-convolution? 'f32 arguments)))
            '(((1 16 5 301) (16 16 3 3) #:padding 1)
              ((1 16 49 47) (17 16 3 3))
              ((2 16 11 9 9) (16 16 1 3 3) #:padding 1)
              ((150 16 3 3) (16 16 3 3) #:padding 1)
              ((1 9 5001) (9 1 3) #:groups 9)
              ((1 9 77 75) (9 1 3 3) #:groups 9 #:padding 1)
              ((1 9 20 21) (9 1 17 17) #:groups 9 #:padding 2)
              ((70 9 9 9) (9 1 2 2) #:groups 9 #:stride 2))))

(test "filters of 3 by 3 taps err by a few roundings of a window's products"
  (let* ((x (normal 'f32 2 80 9 9))
         (w (normal 'f32 16 80 3 3))
         ;; A result must not feel the large elements beside its window.
         (x (morph* x (morph '(1 1 1 1e20 1 1 1 1 0) #:dtype 'f32)))
         (bound (padded (morph-abs (widened x)) (morph-abs (widened w)))))
    (assert-true
     (morph-all? (morph<= (morph-abs (morph- (padded x w)
                                             (padded (widened x) (widened w))))
                          (morph* bound (expt 2. -22)))))))

(test "an infinity reaches only its own windows, and stays infinite"
  (let* ((ones (lambda shape (morph-ones shape #:dtype 'f32)))
         (x (realize (morph-set (ones 1 70 8 8) +inf.0 0 66 0 3)))
         (w (ones 16 70 3 3)))
    (assert-equal (plain-convolution x w '(1 1) '((1 1) (1 1)) '(1 1) 1)
                  (elements (padded x w)))
    (assert-equal '((+inf.0 +inf.0 +inf.0) (+inf.0 +inf.0 +inf.0) (49. 56. 49.))
                  (morph->list
                   (morph-index (second (pull-back padded (list x w)
                                                   (ones 1 16 8 8)))
                                5 66)))))

(test "a sum that fits does not overflow on the way"
  (let ((x (morph-full '(1 16 10 10) (expt 2. 127) #:dtype 'f32))
        (w (morph-full '(16 16 3 3) 1/256 #:dtype 'f32)))
    (assert-true (morph-all? (morph= (morph-conv (realize x) w)
                                     (* 144/256 (expt 2. 127)))))))

(test "no bit depends on the number of threads"
  (for-each (match-lambda
              ((filters . options)
               (let ((x (normal 'f32 6 20 30 30))
                     (w (apply normal 'f32 filters))
                     (f (lambda (x w) (apply padded x w options))))
                 (assert-true
                  (same-on-any-threads?
                   (lambda () (cons (f x w) (pull-back f (list x w) x))))))))
            '(((20 20 3 3)) ((20 1 3 3) #:groups 20))))
