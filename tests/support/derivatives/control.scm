;;; The table of derivatives: loops and branches.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives control)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define (layer x w) (morph-tanh (morph-matmul x w)))

(define (shrink x)
  (morph-while (lambda (x) (morph> (morph-sum (morph-square x)) 0.5))
               (lambda (x) (morph* 0.7 (morph-sin x)))
               x))

(define (either a b)
  (morph-if (morph> (morph-sum a) 0) (morph* a b) (morph-sin b)))

(define (running-sums x w)
  (morph-for 0 3
             (lambda (i x)
               (morph-set x (morph-dot (morph-index w (slice 0 i))
                                       (morph-sin (morph-index x (slice 0 i))))
                          i))
             x))

(define rows
  (list (row morph-for
             (lambda (x w) (morph-for 0 3 (lambda (i x) (layer x w)) x))
             (reals 2 3) (reals 3 3))
        (row morph-for running-sums (reals 4) (reals 4))
        (row morph-for
             (lambda (z count)
               (morph-for 0 count (lambda (i y) (morph+ (morph* y z) i)) z))
             (complexes 2) (integers 4))
        (row morph-for
             (lambda (x ends)
               (morph-for 0 2
                          (lambda (i sum)
                            (let ((part (slice i (morph-index ends i))))
                              (morph+ (morph-sin sum)
                                      (morph-sum (morph-square
                                                  (morph-index x part))))))
                          0))
             (reals 4) (integers 5 3))
        (row morph-while shrink (reals 3))
        (row morph-if either (reals 3) (reals 3))
        (row morph-fold-map
             (lambda (xs h w)
               (morph-fold-map (lambda (x h)
                                 (values (layer (morph+ h x) w) (morph* h x)))
                               h xs))
             (reals 4 2) (reals 2) (reals 2 2))
        (row (morph-fold-map morph-if morph-while)
             (lambda (xs h)
               (morph-fold-map (morph-checkpoint
                                (lambda (x h) (values (either x h) (shrink h))))
                               h xs #:reverse? #t))
             (reals 3 2) (reals 2))
        (row (morph-for morph-if)
             (morph-checkpoint
              (lambda (x w)
                (morph-for 0 2
                           (lambda (i x)
                             (morph-if (morph= i 0)
                                       ((morph-jit running-sums) x w)
                                       ((morph-vmap shrink) (morph* x w))))
                           x)))
             (reals 4) (reals 4))
        (row morph-for
             (lambda (x w)
               (define (loss x) (morph-sum (running-sums x w)))
               (morph-for 0 2 (lambda (i x) (morph- x ((morph-grad loss) x)))
                          x))
             (reals 4) (reals 4))))

(define exceptions '())
