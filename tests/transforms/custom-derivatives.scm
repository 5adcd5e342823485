;;; Stopped, custom and checkpointed derivatives, and morph-check-grad.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (support harness))

(define (gradient f . arguments)
  (morph-tree-map morph->list (apply (morph-grad f) arguments)))

(define (with-slope slope)
  (morph-custom-vjp identity
                    (lambda (arguments value cotangent)
                      (list (morph* slope cotangent)))))

(test "stop-gradient makes constants of a tree, to every order"
  (define (f x) (apply morph* x x (morph-stop-gradient (list x x))))
  (assert-equal '(54.0 18.0)
                (list (gradient f 3.0) (gradient (morph-grad f) 3.0)))
  (assert-equal '(1 2) (morph->list (morph-stop-gradient #s32(1 2)))))

(test "a custom derivative replaces the procedure's own, in every mode"
  (let ((f (with-slope 7)))
    (assert-equal 2.0 (f 2.0))
    (assert-equal 7.0 (gradient f 2.0))
    (assert-equal '(2.0 7.0)
                  (map morph->scalar
                       (call-with-values (lambda () (morph-jvp f '(2.0) '(1.0)))
                         list)))
    (assert-equal '(7.0 7.0) (gradient (compose morph-sum (morph-vmap f))
                                       #f64(1 2)))
    (assert-equal 7.0 (gradient (morph-jit f) 2.0))
    (assert-equal 7.0 (morph->scalar ((morph-jit (morph-grad f)) 2.0)))))

(test "backward is called once, with trees, and may read values"
  (let* ((calls '())
         (f (morph-custom-vjp
             (lambda (pair label) (list (car pair) (morph* 2 (cdr pair))))
             (lambda all
               (set! calls (cons (morph-tree-map morph->list all) calls))
               '((5 . #f) #f)))))
    (assert-equal '(5.0 . 0.0)
                  (gradient (lambda (pair) (car (f pair 'label))) '(1.0 . 2.0)))
    (assert-equal '((((1.0 . 2.0) label) (1.0 4.0) (1.0 0.0))) calls)))

(test "backward may give a cotangent for an argument that is plain data"
  (assert-equal '(3.0 4.0)
                (gradient (lambda (x)
                            ((morph-custom-vjp
                              (compose morph-sum morph*)
                              (lambda (arguments value cotangent)
                                (map morph (reverse arguments))))
                             x '(3 4)))
                          #f64(1 2))))

(test "what a custom procedure closes over keeps its gradient"
  (assert-equal 103.0
                (gradient (lambda (x)
                            ((morph-custom-vjp (lambda (y) (morph* x y))
                                               (const '(100)))
                             x))
                          3.0)))

(test "a custom derivative holds at the end of a long chain"
  (assert-close (expt 1.001 700)
                (gradient (lambda (x)
                            (fold (lambda (_ x) ((with-slope 1.001) x))
                                  x (iota 700)))
                          1.0)))

(test "backward's value is checked"
  (define (returning value)
    (gradient (morph-custom-vjp morph-sum (const value)) #f64(1 2)))
  (assert-error 'value 'morph-custom-vjp (returning #f64(1 2)) "list of 1")
  (assert-error 'shape 'morph-custom-vjp (returning '(#f64(1))) "(2)")
  (assert-error 'value 'morph-custom-vjp (morph-custom-vjp morph-sum 1)
                "procedure"))

(test "check-grad tells a right derivative from a wrong one"
  (assert-true (morph-check-grad (with-slope 1) #f32(1 2 3)))
  (assert-true (morph-check-grad (lambda (x n z) (list (morph-pow x n) z))
                                 2.0 #s32(1 2) +i))
  (assert-error 'value 'morph-check-grad
                (morph-check-grad (with-slope 1.001) #f32(1 2 3)) "slope")
  (assert-error 'value 'morph-check-grad
                (morph-check-grad (with-slope +nan.0) 1.0) "slope")
  (assert-error 'dtype 'morph-check-grad (morph-check-grad morph-sin 1)
                "no inexact"))

;;; Checkpoints

(define (network wrap)
  "Return a loss through 5 blocks, each of 6 layers with the weights X.  With
more, the gradient would be cut, and its plan be only the last of several."
  (lambda (x)
    (define (layer _ y)
      (morph-tanh (morph-matmul y x)))
    (define (block y) (fold layer y (iota 6)))
    (morph-sum (fold (lambda (_ y) ((wrap block) y))
                     (morph-ones '(500 8)) (iota 5)))))

(test "a checkpoint gives the same gradient, in more kernels and less memory"
  (let* ((x (realize (morph-reshape (morph-linspace -1/4 1/2 64) '(8 8))))
         (plain ((morph-grad (network identity)) x))
         (saving ((morph-grad (network morph-checkpoint)) x))
         (stat (lambda (name x) (assq-ref (morph-plan-stats x) name))))
    (assert-true (> (stat 'kernels saving) (stat 'kernels plain)))
    (assert-true (< (* 3/2 (stat 'scratch-bytes saving))
                    (stat 'scratch-bytes plain)))
    (assert-true (morph-close? saving plain #:rtol 1e-12))))

(test "a checkpoint is called once, and its random numbers do not change"
  (let* ((masks '())
         (dropout (morph-checkpoint
                   (lambda (x)
                     (set! masks (cons (morph-uniform '(5)) masks))
                     (morph* x x (car masks)))))
         (slopes (gradient (compose morph-sum dropout) #f64(.5 .5 .5 .5 .5))))
    (assert-equal (list slopes) (map morph->list masks))))

(test "a checkpoint's procedure may depend only on what it closes over"
  (assert-equal 6.0 (gradient (lambda (x)
                                ((morph-checkpoint (lambda () (morph* x x)))))
                              3.0))
  (assert-equal 6.0 (gradient (lambda (x)
                                ((morph-checkpoint (lambda (y) (morph* y x x)))
                                 (morph 1)))
                              3.0)))
