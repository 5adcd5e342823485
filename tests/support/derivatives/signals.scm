;;; The table of derivatives: Fourier transforms, filters and random numbers.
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
   (row (morph-hfft morph-ihfft)
        (lambda (x) (morph-ihfft (morph-square (morph-hfft x))))
        (complexes 3))
   (row (morph-convolve morph-correlate)
        (lambda (a v)
          (list (morph-convolve a v) (morph-correlate a v #:mode 'valid)))
        (reals 5) (reals 2))
   (row morph-lfilter
        (lambda (b a x) (morph-lfilter b a x #:axis 0))
        (reals 2) (morph+ '(4 0 0) (reals 3)) (reals 5 2))
   (row morph-lfilter (lambda (a x) (morph-lfilter 1 a x))
        (morph+ '(4 0) (complexes 2)) (complexes 4))
   (row morph-butter (lambda (cutoff) (morph-butter 3 cutoff))
        (between 0.2 0.8))
   (row morph-key-split morph-key-split (key))
   (row morph-uniform
        (lambda (key low high)
          (morph-uniform '(2 3) #:key key #:low low #:high high))
        (key) (between -1 0 3) (positives))
   (row morph-normal
        (lambda (key mean std)
          (morph-normal '(3 5) #:key key #:mean mean #:std std))
        (key) (reals) (positives))
   (row (morph-exponential morph-poisson morph-binomial)
        (lambda (key rate)
          (list (morph-exponential '(2 3) rate #:key key)
                (morph-poisson '(2 3) rate #:key key)
                (morph-binomial '(4) 50 0.4 #:key key)))
        (key) (positives 3))
   ;; Their derivatives keep the quantile, not the key; see ops/samplers.scm.
   (without '(derivative)
            (row (morph-gamma morph-beta)
                 (lambda (key k)
                   (list (morph-gamma '(2 3) k #:key key)
                         (morph-beta '(3) k 2 #:key key)))
                 (key) (positives)))
   (row morph-choice
        (lambda (key x weights)
          (list (morph-choice '(5) x #:weights weights #:key key)
                (morph-choice '(2) x #:replace? #f #:key key)))
        (key) (reals 4) (positives 4))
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
