;;; The table of derivatives: scans.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives scans)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define-syntax-rule (scan-rows op ...)
  (append
   (list (row morph-scan (lambda (x) (morph-scan 'op x)) (reals 2 7))
         (row morph-scan
              (lambda (x carry)
                (morph-scan 'op x #:axis 0 #:carry carry #:reverse? #t
                            #:exclusive? #t))
              (reals 3 2) (reals 2)))
   ...))

(define rows
  (append
   (scan-rows sum prod max min logsumexp)
   (list
    (row morph-cumsum
         (lambda (x carry) (morph-cumsum x #:carry carry #:reverse? #t))
         (complexes 2 3) (complexes))
    (row morph-cumprod (lambda (x carry) (morph-cumprod x #:carry carry))
         (complexes 3) (complexes))
    (row morph-cumprod (lambda (x) (morph-cumprod x #:exclusive? #t))
         (morph* (reals 6) '(1 0 1 1 0 1)))
    (row morph-cumprod morph-cumprod (reals 2 1))
    (row morph-cumprod morph-cumprod (reals 2 0))
    (row morph-scan
         (lambda (x)
           (morph-exp (morph-scan 'logsumexp
                                  (morph+ x '(-inf.0 -inf.0 0 -inf.0 0)))))
         (reals 5))
    (row morph-diff (lambda (x) (morph-diff x #:n 2)) (reals 2 5)))))

(define exceptions '())
