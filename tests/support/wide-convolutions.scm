;;; Random convolutions with enough channels for the kernels whose vectors run
;;; across those.  Complex numbers have no kernel, and so give the results to
;;; expect.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support wide-convolutions)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (support layer-gradients)
  #:use-module (support layers)
  #:export (exact-convolution?
            failing-wide-convolutions))

(define (exact-convolution? dtype images filters . options)
  "Return true if a convolution of small whole numbers in DTYPE, with operands
of the shapes IMAGES and FILTERS, is exact; and so are its gradients, and the
same with a bias and a relu."
  (define (whole shape) (random-array shape 's8))
  (define (convolve x w) (apply morph-conv x w options))
  (let* ((x (whole images))
         (w (whole filters))
         (shape (vector->list (morph-shape (convolve x w))))
         (cotangent (whole shape))
         (bias (whole (cons (second shape) (map (const 1) (cddr shape))))))
    (define (results dtype)
      (define (in-dtype x) (realize (morph-cast x dtype)))
      (let ((x (in-dtype x)) (w (in-dtype w)))
        (map realize
             (cons* (convolve x w)
                    (morph-relu (morph+ (morph-real (convolve x w)) bias))
                    (pull-back convolve (list x w) (in-dtype cotangent))))))
    (every (lambda (expected actual) (morph-all? (morph= expected actual)))
           (results 'c32) (results dtype))))

(define (random-case-exact? state)
  (define (between low high) (+ low (random (- high low -1) state)))
  (define (pick . choices) (list-ref choices (random (length choices) state)))
  (define (each axes choose) (list-tabulate axes (lambda (_) (choose))))
  (define (paddings axes)
    (each axes (lambda () (list (between 0 2) (between 0 2)))))
  (if (pick #t #f)
      (let ((groups (pick 1 1 2))
            (channels (pick 16 (between 16 40) (between 60 70))))
        (exact-convolution?
         'f32 (list (between 1 3) (* groups channels) (between 4 12)
                    (between 4 19))
         (list (* groups (pick 16 (between 16 70))) channels 3 3)
         #:groups groups #:padding (paddings 2)))
      (let ((groups (between 9 40))
            (axes (pick 1 2 2 3)))
        (exact-convolution?
         (pick 'f32 'f64)
         (cons* (between 1 3) groups
                (each axes (lambda () (between 9 (quotient 36 axes)))))
         (cons* groups 1 (each axes (lambda () (between 1 (- 6 axes)))))
         #:groups groups #:padding (paddings axes)
         #:stride (each axes (lambda () (pick 1 1 2)))
         #:dilation (each axes (lambda () (pick 1 1 2)))))))

(define (failing-wide-convolutions seed count)
  "Return the seeds, of COUNT from SEED, whose cases are not exact."
  (remove (lambda (seed)
            (seed-cases! seed)
            (random-case-exact? (seed->random-state seed)))
          (iota count seed)))
