;;; The table of derivatives: Fourier transforms and random numbers.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives signals)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define (key)
  (morph-key (morph->scalar (integers 1000000))))

(define rows
  (list
   (row morph-fft (lambda (x) (morph-fft x #:n 5 #:axis 0)) (reals 3 2))
   (row morph-ifft (lambda (x) (morph-ifft x #:norm 'ortho)) (complexes 2 3))
   (row morph-rfft
        (lambda (x)
          (list (morph-rfft x) (morph-rfft x #:axis 0 #:norm 'forward)
                (morph-rfft x #:n 1)))
        (reals 5 4))
   (row morph-irfft
        (lambda (x)
          (list (morph-irfft x) (morph-irfft x #:n 5 #:axis 0 #:norm 'ortho)
                (morph-irfft x #:n 1)))
        (complexes 3 4))
   (row (morph-fftn morph-ifftn)
        (lambda (x) (list (morph-fftn x) (morph-ifftn x #:shape '(2 2))))
        (complexes 2 3))
   (row morph-rfftn morph-rfftn (reals 3 4))
   (row morph-irfftn morph-irfftn (complexes 3 3))
   (row (morph-fftshift morph-ifftshift)
        (lambda (x) (list (morph-fftshift x) (morph-ifftshift x)))
        (reals 2 3))
   (row morph-key-split morph-key-split (key))
   (row morph-uniform
        (lambda (key low high)
          (morph-uniform '(2 3) #:key key #:low low #:high high))
        (key) (between -1 0 3) (positives))
   (row morph-normal
        (lambda (key scale) (morph* scale (morph-normal '(3 5) #:key key)))
        (key) (reals))
   (row morph-randint
        (lambda (key low high)
          (list (morph-randint '(2 3) low 9 #:key key)
                (morph-randint '(2 3) -1 high #:key key)
                (morph-randint '(5) 0 100 #:key key)))
        (key) (integers 5) (integers 50 3))
   (row morph-bernoulli (lambda (key p) (morph-bernoulli '(9) p #:key key))
        (key) (between 0 1))
   (row morph-permutation (lambda (key x) (morph-permutation x #:key key))
        (key) (reals 5 2))
   (row morph-categorical (lambda (key x) (morph-categorical x #:key key))
        (key) (reals 6 3))))

(define exceptions
  '(("makes an array from Scheme data alone"
     morph-fftfreq morph-rfftfreq morph-hann morph-key)
    ("takes no array" morph-seed!)))
