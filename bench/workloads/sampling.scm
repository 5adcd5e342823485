;;; Our side of the workloads in sampling.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads sampling)
  #:use-module (morph)
  #:use-module (timing row))

(define-rows ("normal") ()
  (let* ((x (realize (morph-normal '(10000000))))
         (sample (morph-index x (slice 0 100000))))
    (realize (morph-round (morph* 10 (morph-mean (morph-abs sample)))))))

(define count 1000000)

(define-syntax-rule (define-samples name (parameter ...) expression)
  "Define the row NAME, whose PARAMETERs are numbers or vectors."
  (define-prepared-rows (name) (mean parameter ...)
    (let ((parameter (if (= (morph-size parameter) 1)
                         (morph->scalar parameter)
                         parameter))
          ...)
      (lambda ()
        (let ((start (morph-index (realize expression) (slice 0 20000))))
          (realize (morph-round (morph/ (morph* 10 (morph-mean start))
                                        mean))))))))

(define-samples "exponential" (rate) (morph-exponential count rate))
(define-samples "gamma" (k) (morph-gamma count k))
(define-samples "beta" (a b) (morph-beta count a b))
(define-samples "poisson" (rate) (morph-poisson count rate))
(define-samples "binomial" (n p) (morph-binomial count n p))
(define-samples "choice" (x) (morph-choice count x))
(define-samples "choice-weighted" (x p) (morph-choice count x #:weights p))
(define-samples "choice-distinct" (n) (morph-choice n count #:replace? #f))
