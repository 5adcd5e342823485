;;; The gradients of convolution and pooling.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 match)
             (morph)
             (srfi srfi-1)
             (support harness)
             (support layer-gradients)
             (support layers))

(morph-seed! 1)

(define (shape-list x)
  (vector->list (morph-shape x)))

(define (convolver . options)
  (lambda (x w) (apply morph-conv x w options)))

(define (adjoint? f x w)
  "Return true if the gradients of F, which is linear in X and in W, have the
inner products that define them, with random directions."
  (let* ((dtype (morph-dtype x))
         (like (lambda (x) (apply normal dtype (shape-list x))))
         (cotangent (like (f x w)))
         (dx (like x))
         (dw (like w)))
    (define (equal-products? gradient direction change)
      (let ((terms (morph* (widened gradient) (widened direction))))
        (and (eq? (morph-dtype gradient) dtype)
             (<= (magnitude (morph->scalar
                             (morph- (morph-sum terms)
                                     (morph-sum (morph* change cotangent)))))
                 (* (case dtype ((bf16) 2e-2) ((f32) 3e-6) (else 1e-13))
                    (1+ (morph->scalar (morph-norm (morph-flatten terms)))))))))
    (every equal-products? (pull-back f (list x w) cotangent) (list dx dw)
           (list (f (widened dx) (widened w)) (f (widened x) (widened dw))))))

(test "a correlation's gradients are a convolution and a correlation"
  (assert-equal '(((1. 12. 23. 30.)) (((14. 20.))))
                (map morph->list
                     (pull-back morph-conv
                                (list (morph '((1. 2. 3. 4.)))
                                      (morph '(((1. 10.)))))
                                (morph '((1. 2. 3.)))))))

(test "gradients are adjoint with random strides, padding, dilation and groups"
  (assert-equal
   '()
   (remove (lambda (seed)
             (seed-cases! seed)
             (match (random-convolution
                     (list-ref '(f64 f32 f64 bf16 f64 c64) (modulo seed 6)))
               ((x w strides paddings dilations groups)
                (adjoint? (convolver #:stride strides #:padding paddings
                                     #:dilation dilations #:groups groups)
                          x w))))
           (iota 150))))

(test "gradients are adjoint with many positions, channels, filters or taps"
  (for-each (match-lambda
              ((images filters . options)
               (for-each (lambda (dtype)
                           (assert-true
                            (adjoint? (apply convolver options)
                                      (apply normal dtype images)
                                      (apply normal dtype filters))))
                         '(f32 f64))))
            '(((3 2 170 160) (3 2 3 3) #:padding 1)
              ((2 50 7 7) (131 50 3 3) #:stride 2)
              ((2 2 900) (2 2 401) #:padding same)
              ((3 5 4 7 6) (4 5 1 1 1))
              ((3 5 4 7 6) (4 5 2 1 1) #:padding (0 (0 1) 0))
              ((2 6 33 35) (4 3 8 8) #:stride 8 #:padding 2 #:groups 2)
              ((1 1 4) (1 1 2) #:stride 9 #:padding 3))))

(test "a step or a dilation that is never taken may be of any size"
  (assert-true (adjoint? (convolver #:stride (list (expt 10 30) 1)
                                    #:dilation (list 1 (expt 10 30)))
                         (normal 'f64 2 2 4 3) (normal 'f64 3 2 2 1))))

(define (gradients f)
  (morph-grad (lambda (x w) (morph-sum (morph-sin (f x w)))) #:argnums '(0 1)))

(test "no bit depends on the number of threads"
  (let ((x (normal 'f32 4 3 70 70)) (w (normal 'f32 8 3 3 3)))
    (assert-true (same-on-any-threads?
                  (lambda () ((gradients morph-conv) x w))))))

(test "gradients plan no scratch for the columns"
  (let ((x (realize (morph-ones '(4 8 64 64) #:dtype 'f32)))
        (w (realize (morph-ones '(8 8 7 7) #:dtype 'f32))))
    ;; The columns would take 49 times the room of X, or 12 with the stride.
    (for-each (lambda (stride)
                (assert-true
                 (< (scratch-bytes
                     ((gradients (convolver #:padding 3 #:stride stride)) x w))
                    (* 3 4 (morph-size x)))))
              '(1 2))))

(test "each image's own gradients are those of a loop, for any number of images"
  (let* ((each (gradients (convolver #:stride 2 #:groups 2)))
         (mapped (morph-vmap each #:in-axes '(0 #f)))
         (images (list-tabulate 3 (lambda (_) (normal 'f64 4 6 5))))
         (w (normal 'f64 6 2 3 2)))
    (assert-true (every near?
                        (apply map (lambda parts (morph-stack parts))
                               (map (lambda (x) (each x w)) images))
                        (mapped (morph-stack images) w)))
    (assert-equal '((0 4 6 5) (0 6 2 3 2))
                  (map shape-list (realize (mapped (normal 'f64 0 4 6 5) w))))))

;;; Pooling

(define (pool-gradient x . arguments)
  (morph->list
   ((morph-grad (lambda (x) (morph-sum (apply morph-pool 'max x arguments))))
    (morph x))))

(test "the first of a window's equal maxima gets its whole gradient"
  (assert-equal '(((1. 0. 0. 1.) (0. 0. 0. 0.)))
                (pool-gradient '(((0. 0. 1. 5.) (0. 0. 5. 5.))) '(2 2)))
  (assert-equal '((2. 1. 0.))
                (pool-gradient '((7. 7. 7.)) 3 #:stride 1 #:padding 1))
  (assert-equal `((0. 1. ,@(make-list 38 0.)))
                (pool-gradient `((1. ,@(make-list 39 2.))) 40)))

(test "NaN wins a window's gradient, as it wins its maximum"
  (assert-equal '((0. 1. 0.)) (pool-gradient '((1. +nan.0 2.)) 3))
  (assert-equal `((0. 1. ,@(make-list 38 0.)))
                (pool-gradient `((1. +nan.0 ,@(make-list 38 2.))) 40)))

(test "ties go to the first maximum when the pooling is mapped"
  (let ((pool (morph-vmap (lambda (x) (morph-pool 'max x 2)))))
    (assert-equal '(((1. 0.)) ((1. 0.)))
                  (morph->list ((morph-grad (compose morph-sum pool))
                                (morph-ones '(2 1 2)))))))

(test "padding takes no gradient from a maximum of minus infinity"
  (define (gradient size x)
    (morph->list
     ((morph-grad (lambda (x) (morph-sum (morph-pool 'max x size #:padding 1))))
      (morph x))))
  (assert-equal '((1. 0. 1.)) (gradient 2 '((-inf.0 -inf.0 2.))))
  (assert-equal `((1. ,@(make-list 38 0.)))
                (gradient 40 (list (make-list 39 -inf.0)))))
