;;; The table of derivatives: the layers of networks.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives layers)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define (masked q k v mask)
  (attention-morphism q k v #:mask mask))

(define (causal q k v scale)
  (attention-morphism q k v scale #:causal? #t))

(define rows
  (list
   (row attention-morphism attention-morphism
        (reals 4 2 3) (reals 2 3 3) (reals 2 3 2))
   (row attention-morphism causal (reals 4 2) (reals 2 3 2) (reals 3 2) (reals))
   (row attention-morphism masked
        (reals 2 3 2) (reals 5 2) (reals 5 3) (booleans 3 5))
   (row attention-morphism masked
        (reals 2 3 2) (reals 4 2) (reals 4 3) (reals 3 4))
   (row morph-conv morph-conv (reals 2 5) (reals 3 2 2))
   (row morph-conv morph-conv (complexes 2 2 4) (complexes 1 2 3))
   (row morph-conv
        (lambda (x w)
          (morph-conv x w #:stride '(2 1) #:padding '((1 2) 0)
                      #:dilation '(1 2) #:groups 2))
        (reals 2 2 4 4) (reals 4 1 3 2))
   (row morph-conv (lambda (x w) (morph-conv x w #:stride 3))
        (reals 1 2 7 3) (reals 2 2 3 3))
   (row morph-pool (lambda (x) (morph-pool 'max x 2)) (reals 1 2 4 5))
   (row morph-pool (lambda (x) (morph-pool 'max x 3 #:stride 2 #:padding 1))
        (reals 2 6))
   (row morph-pool (lambda (x) (morph-pool 'max x '(6 6) #:stride 1))
        (reals 1 6 7))
   (row morph-pool (lambda (x) (morph-pool 'mean x 3 #:stride 2 #:padding 1))
        (reals 1 2 4 3))
   (row morph-pool
        (lambda (x)
          (map (lambda (op)
                 (morph-pool op x 2 #:stride 3 #:dilation 2 #:ceil? #t))
               '(max mean)))
        (reals 2 7))
   (row morph-conv-transpose
        (lambda (x w)
          (morph-conv-transpose x w #:stride 2 #:padding 1 #:output-padding 1))
        (reals 2 2 3) (reals 2 3 3))
   (row attention-morphism
        (lambda (q k v) (attention-morphism q k v #:window 2))
        (reals 2 3 2) (reals 4 2) (reals 4 3))
   (row attention-morphism
        (lambda (q k v) (attention-morphism q k v #:softcap 1.5 #:causal? #t))
        (reals 2 3 2) (reals 4 2) (reals 4 3))
   (row morph-leaky-relu morph-leaky-relu (reals 2 3) (reals 3))
   (row morph-dropout (lambda (x) (morph-dropout x 1/3 #:key (morph-key 1)))
        (reals 3 4))
   (row morph-rope morph-rope (reals 2 3 4) (reals 3))
   (row morph-rope (lambda (x at) (morph-rope x at #:interleaved? #t))
        (reals 3 4) (integers 9 3))
   (row morph-batch-norm
        (lambda (x weight bias)
          (morph-batch-norm x #:weight weight #:bias bias))
        (reals 3 2 2) (reals 2) (reals 2))
   (row morph-batch-norm
        (lambda (x mean variance)
          (morph-batch-norm x #:mean mean #:variance variance))
        (reals 3 2) (reals 2) (positives 2))
   (row morph-resize
        (lambda (x)
          (map (lambda (method) (morph-resize x '(2 5) #:method method))
               '(nearest linear cubic)))
        (reals 2 5 3))
   (row im2col-morph (lambda (x) (im2col-morph x '(2 3) '(1 2) 1))
        (reals 2 3 4))
   (row col2im-morph (lambda (x) (col2im-morph x '(2 1 3 3) 2 1 '(0 1)))
        (reals 2 4 8))))

(define exceptions '())
