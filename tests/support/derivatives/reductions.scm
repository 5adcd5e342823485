;;; The table of derivatives: reductions and normalizations.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives reductions)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define-syntax-rule (rows-along axis argument name ...)
  (list (row name (lambda (x) (name x #:axis axis)) argument) ...))

(define (with-holes x mask)
  (morph-where (morph-and mask '(#t #t #f)) +nan.0 x))

(define rows
  (append
   (rows-along '(0 2) (reals 2 2 3)
               morph-sum morph-prod morph-mean morph-max morph-min morph-argmax
               morph-argmin morph-logsumexp morph-var morph-std morph-moments)
   (rows-along #f (complexes 5)
               morph-sum morph-prod morph-mean morph-logsumexp morph-var)
   (rows-along '() (reals 3) morph-sum morph-prod morph-max morph-logsumexp)
   (rows-along 1 (reals 2 0) morph-sum morph-prod)
   (rows-along 0 (booleans 2 4) morph-any morph-all morph-count-nonzero)
   (rows-along 0 (reals 3 2) morph-softmax morph-log-softmax)
   (rows-along -1 (reals 2 4) morph-softmax morph-log-softmax)
   (list
    (row morph-prod (lambda (x) (morph-prod (morph- x (morph-index x 2))))
         (reals 7))
    (row morph-reduce (lambda (x) (morph-reduce 'max x '(1) #t)) (reals 2 3))
    (row morph-var (lambda (x) (morph-var x #:axis 0 #:ddof 1 #:keepdims? #t))
         (reals 4 2))
    (row (morph-nansum morph-nanmean)
         (lambda (x mask)
           (list (morph-nansum (with-holes x mask))
                 (morph-nanmean (with-holes x mask) #:axis 1)))
         (reals 3 3) (booleans 3 3))
    (row morph-layer-norm
         (lambda (x weight bias)
           (morph-layer-norm x #:weight weight #:bias bias))
         (reals 2 4) (reals 4) (reals 4))
    (row morph-rms-norm (lambda (x weight) (morph-rms-norm x #:weight weight))
         (reals 2 4) (reals 4)))))

(define exceptions '())
