;;; The table of derivatives: constructors, realization and the transforms.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivatives values)
  #:use-module (morph)
  #:use-module (support derivative-rows)
  #:export (rows exceptions))

(define (wave x y)
  (morph-sum (morph-sin (morph* x y))))

(define scaled-exp
  (morph-custom-vjp (lambda (x scale) (morph* scale (morph-map exp x)))
                    (lambda (arguments value cotangent)
                      (let ((product (morph* value cotangent)))
                        (list product
                              (morph/ (morph-sum product) (cadr arguments)))))))

(define rows
  (list
   (row morph (lambda (x) (morph x #:dtype 'c64)) (reals 2 3))
   (row morph (lambda (x y) (morph (list x (list y 1 y)))) (reals 3) (reals))
   (row morph-from-list
        (lambda (x y) (morph-from-list (list x y 2 x) '(2 2) 'f64))
        (reals) (reals))
   (row (morph-full morph-full-like)
        (lambda (x y) (list (morph-full '(2 3) y) (morph-full-like x y)))
        (reals 2) (reals))
   (row (morph-zeros-like morph-ones-like)
        (lambda (x)
          (morph* (morph+ x (morph-zeros-like x)) (morph-ones-like x)))
        (reals 3))
   (row morph-linspace
        (lambda (a b)
          (list (morph-linspace a b 4) (morph-linspace +i b 3 #:endpoint? #f)))
        (reals) (reals 1))
   (without '(vmap)                     ;the length depends on the values
            (row morph-range (lambda (start step) (morph-range start 7 step))
                 (reals) (positives)))
   (row morph-meshgrid morph-meshgrid (reals 2) (reals 3))
   (row morph-check
        (lambda (x y) (morph-check x (morph> y 0) "y is not positive"))
        (reals 3) (positives 2))
   (row realize (lambda (x) (morph-sin (realize (morph* x x)))) (reals 3))
   (row morph-tree-map
        (lambda (x y) (morph-tree-map morph* (list x y) (list y y)))
        (reals 3) (reals))
   (row morph-grad (morph-grad wave #:argnums '(1 0)) (reals 2 3) (reals 3))
   (row morph-value-and-grad (morph-value-and-grad wave) (reals 3) (reals))
   (row morph-jvp (lambda (x y t) (morph-jvp wave (list x y) (list t t)))
        (reals 3) (reals 3) (reals 3))
   (row morph-vjp
        (lambda (x cotangent)
          (call-with-values (lambda () (morph-vjp morph-softmax x))
            (lambda (value pullback) (pullback cotangent))))
        (reals 3) (reals 3))
   (row morph-jacobian (morph-jacobian morph* #:argnums '(0 1))
        (reals 3 1) (reals 2))
   (row morph-hessian (morph-hessian wave) (reals 2) (reals 3 1))
   (row morph-vmap (morph-vmap wave #:in-axes '(1 #f)) (reals 2 3) (reals 2))
   (row morph-stop-gradient
        (lambda (x) (morph* x (morph-stop-gradient (morph-floor x)))) (reals 5))
   (row morph-custom-vjp scaled-exp (reals 3) (positives))
   (row morph-checkpoint
        (lambda (x y)
          ((morph-checkpoint
            (lambda (x)
              (list (morph-argmax x)
                    (scaled-exp ((morph-checkpoint morph-tanh) x) y))))
           x))
        (reals 3) (positives))))

(define exceptions
  '(("makes an array from Scheme data alone"
     make-morphism array->morph morph-zeros morph-ones morph-iota morph-eye)
    ("returns Scheme data, or prints"
     morph->array morph->srfi-4 morph->list morph->scalar morph-ref
     realize-into! morph-shape morph-dtype morph-rank morph-size morph-strides
     morph-nbytes
     get-morphism-shape get-morphism-dtype array-morphism? concrete-array?
     abstract-morphism? morph-equal? morph-close? morph-any? morph-all?
     morph-tree-leaves morph-plan-stats morph-explain morph->dot morph-profile
     morph-check-grad)
    ("takes no array"
     morph-error? morph-error-kind morph-threads morph-native morph-memory-stats
     call-with-progress slice)
    ("reads or writes a file"
     morph-load morph-load-metadata morph-save morph-read-csv morph-read-columns
     morph-write-csv)))
