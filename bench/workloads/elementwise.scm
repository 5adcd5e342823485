;;; Our side of the workloads in elementwise.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads elementwise)
  #:use-module (morph)
  #:use-module (timing row))

(define-rows ("add-4") (a b)
  (realize (morph+ a b)))

(define-rows ("chain-1e4" "chain-1e6" "chain-1e7") (a b c d e)
  (realize (morph- (morph+ (morph* a b) (morph* c d)) e)))

(define-rows ("gelu") (x)
  (realize (morph-gelu x #:approximate? #t)))

(define (normal-cdf d)
  (morph+ 0.5 (morph* 0.5 (morph-erf (morph* d (sqrt 0.5))))))

(define-rows ("black-scholes") (spot strike years)
  (let* ((rate 0.02)
         (volatility 0.3)
         (spread (morph* volatility (morph-sqrt years)))
         (drift (morph* (+ rate (/ (* volatility volatility) 2)) years))
         (d1 (morph/ (morph+ (morph-log (morph/ spot strike)) drift) spread)))
    (realize (morph- (morph* spot (normal-cdf d1))
                     (morph* strike
                             (morph-exp (morph* (- rate) years))
                             (normal-cdf (morph- d1 spread)))))))
