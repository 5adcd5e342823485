;;; Derivatives: trees, conventions, nesting and bad input.  Each operation's
;;; own is checked in derivatives.scm.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 threads)
             (morph)
             (srfi srfi-1)
             (srfi srfi-11)
             (support harness))

(define (->lists tree) (morph-tree-map morph->list tree))
(define (gradient f . arguments) (->lists (apply (morph-grad f) arguments)))
(define (summed f) (compose morph-sum f))
(define (f32 data) (morph data #:dtype 'f32))

(define (derivative f order)
  (if (zero? order) f (derivative (morph-grad f) (1- order))))

;;; Trees

(test "a gradient has its argument's structure, and other leaves pass through"
  (assert-equal
   '((w . (3.0 3.0)) (layers . two) #(3.0 "name" (0.0)))
   (gradient (lambda (tree)
               (morph-sum (morph* (cdar tree) (vector-ref (third tree) 0))))
             `((w . ,(morph '(1.0 2.0))) (layers . two)
               #(3.0 "name" #f32(7))))))

(test "SRFI-4 vectors and typed arrays are arrays"
  (assert-equal '(2.0 4.0) (gradient (summed morph-square) #f32(1 2)))
  (assert-equal '((2.0) (4.0)) (gradient (summed morph-square) #2f64((1) (2)))))

(test "a gradient has its argument's dtype"
  (for-each (lambda (dtype)
              (let ((x (morph '(1 2 3 4) #:dtype dtype)))
                (for-each (lambda (f)
                            (let ((g ((morph-grad f) x)))
                              (assert-equal dtype (morph-dtype g))
                              (assert-equal '(0.25 0.25 0.25 0.25)
                                            (morph->list g))))
                          (list morph-mean
                                (lambda (x) (morph-mean (morph* x #f64(1))))))))
            '(f16 bf16 f32 f64)))

(test "an inexact number stays weak"
  (let-values (((value slope)
                ((morph-value-and-grad
                  (lambda (s)
                    (morph-sum (morph+ (morph* s (f32 '(1 2)))
                                       (morph* (f32 '(1 2)) s s)))))
                 2.0)))
    (assert-equal '(f32 18.0 15.0)
                  (list (morph-dtype value) (morph->scalar value)
                        (morph->scalar slope)))))

(test "argnums picks one argument or a list, from either end"
  (define (by argnums)
    (->lists ((morph-grad morph* #:argnums argnums) 2.0 3.0 5)))
  (assert-equal '(15.0 10.0 (10.0 15.0) (15.0) 10.0)
                (map by '(0 1 (1 0) (0) -2))))

(test "value-and-grad takes argnums too"
  (define-values (value gradient)
    ((morph-value-and-grad morph* #:argnums '(1 0)) 2.0 3.0))
  (assert-equal '(6.0 (2.0 3.0)) (->lists (list value gradient))))

(test "one array in two places gets two gradients, and none as a constant"
  (let ((x (morph 3.0)))
    (assert-equal '(6.0 6.0)
                  (gradient (lambda (xs) (apply morph* 2 xs)) (list x x)))
    (assert-equal 3.0 (gradient (lambda (y) (morph* x y)) x))))

(test "a constant procedure has a gradient of zeros"
  (assert-equal '(0.0 0.0) (gradient (const 1) #f64(1 2)))
  (assert-equal '() (gradient morph-sum (morph-zeros '(0)))))

(test "a loss may be a Scheme number that is constant"
  (define (loss x) (morph-sum (morph-square x)))
  (define (capped x)
    (if (morph-all? (morph>= (loss x) 5.0)) 5.0 (loss x)))
  (assert-equal '(0.0 0.0) (gradient capped #f64(1 2)))
  (assert-equal '(2.0 2.0) (gradient capped #f64(1 1)))
  (assert-equal '(0.0) (gradient (lambda (x) (morph->scalar (loss #f64(3))))
                                 #f64(1))))

(test "jvp and vjp take trees, with #f for zeros"
  (define (f a b) `((sum . ,(morph+ a b)) ,(morph* a b) ,(morph< a b)))
  (let-values (((value tangent) (morph-jvp f '(2.0 3.0) '(1 #f))))
    (assert-equal '((sum . 5.0) 6.0 #t) (->lists value))
    (assert-equal '((sum . 1.0) 3.0 #f) (->lists tangent)))
  (let-values (((value pullback) (morph-vjp f 2.0 3.0)))
    (assert-equal '(31.0 21.0) (->lists (pullback '((sum . 1) 10 #f))))
    (realize value)
    (assert-equal '(3.0 2.0) (->lists (pullback '(#f 1.0 #f))))))

(test "a Jacobian has the value's axes, then the argument's, in either mode"
  (assert-equal '(((1.0 0.0) (0.0 1.0)) ((2.0 0.0) (0.0 2.0)))
                (->lists ((morph-jacobian (lambda (x) (morph* x '((1) (2)))))
                          #f64(5 6))))
  (assert-equal '(((2.0 1.0) 0.0) ((0.0 0.0) 1.0))
                (->lists ((morph-jacobian
                           (lambda (x y) (list (morph-prod x) y))
                           #:argnums '(0 1))
                          #f64(1 2) 3.0)))
  (assert-equal #(2 0)
                (morph-shape ((morph-jacobian (const #f64(1 2))) #f64()))))

;;; Conventions

(test "ties share a gradient evenly"
  (assert-equal '(0.5 0.5 0.0) (gradient morph-max #f64(0.6 0.6 0.3)))
  (assert-equal '(0.0 0.5 0.5) (gradient morph-min #f64(0.6 0.3 0.3)))
  (assert-equal '(0.0 0.5 1.0)
                (gradient (summed (lambda (x) (morph-maximum x 0)))
                          #f64(-1 0 1)))
  (assert-equal 1.0 (gradient (lambda (x) (morph-minimum x x)) 2.0)))

(test "the slopes at 0 are those documented"
  (assert-equal '(0.0 1.0 0.0 0.0 1.0 0.0)
                (map (lambda (f) (gradient f 0.0))
                     (list morph-relu morph-abs
                           (lambda (x) (morph-hypot x x))
                           (lambda (x) (morph-pow x 0))
                           (lambda (x) (morph-pow x (morph 1.0)))
                           (lambda (x) (morph-pow 0 (morph+ x 2)))))))

(test "a branch not taken does not make NaN of a norm of zero"
  (assert-close '((0.6 0.8) (0.0 0.0))
                (gradient (lambda (x)
                            (let ((n (morph-norm x #:axis 1)))
                              (morph-sum (morph-where (morph> n 0.5) n 1))))
                          #2f64((3 4) (0 0)))))

(test "a product's gradient is right at zeros"
  (assert-equal '(0.0 10.0 0.0) (gradient morph-prod #f64(2 0 5)))
  (assert-equal '(0.0 0.0 0.0) (gradient morph-prod #f64(0 0 5))))

(test "saturated functions have finite slopes"
  (for-each (lambda (f slopes)
              (assert-close slopes (gradient (summed f) #f32(-1e4 1e4))))
            (list morph-sigmoid morph-tanh morph-softplus morph-silu morph-gelu
                  (lambda (x) (morph-gelu x #:approximate? #t))
                  morph-logsumexp (lambda (x) (morph-logaddexp x 0)))
            (append (make-list 2 '(0.0 0.0)) (make-list 6 '(0.0 1.0))))
  (assert-equal '(0.0 1.0) (gradient morph-logsumexp #f64(-inf.0 3))))

(test "a complex gradient is not conjugated"
  (assert-close 6-8i (gradient (compose morph-square morph-abs) 3.0+4.0i)))

(test "lgamma's derivatives are the polygamma functions"
  (let ((pi (acos -1)))
    (assert-close (list -0.5772156649015329 (/ (* pi pi) 6) -2.4041138063191885)
                  (map (lambda (order)
                         (morph->scalar ((derivative morph-lgamma order) 1.0)))
                       '(1 2 3))
                  #:rtol 1e-13)
    (assert-close 0.03648997397857652 (gradient morph-lgamma -0.5)
                  #:rtol 1e-12)))

;;; Looking, nesting, and long computations

(test "looking at a value does not cut its gradient"
  (for-each
   (lambda (look)
     (assert-equal '(3.0 12.0)
                   (gradient (lambda (x)
                               (let ((y (morph* x x)))
                                 (look x)
                                 (look y)
                                 (morph-sum (morph* (morph-reverse (morph y))
                                                    (morph-reverse x)))))
                             (make-morphism #f64(1 2) '(2) 'f64))))
   (list realize morph-strides morph-any?
         (compose morph->srfi-4 morph-stop-gradient)
         (lambda (x) (object->string x display)))))

(test "arrays built on other threads are differentiated"
  ;; Start the workers outside the procedure, so that they inherit nothing.
  (par-map usleep '(1000 1000))
  (assert-equal '(2.0 4.0 6.0)
                (gradient (lambda (x)
                            (apply morph+
                                   (par-map (lambda (i)
                                              (usleep 1000)
                                              (morph-square (morph-index x i)))
                                            (iota 3))))
                          #f64(1 2 3))))

(test "nested gradients do not confuse their variables"
  (assert-equal 1.0 (gradient (lambda (x)
                                (morph* x
                                        ((morph-grad (lambda (y) (morph+ x y)))
                                         x)))
                              5.0))
  (assert-equal 10.0 (gradient (lambda (x)
                                 (morph* x
                                         ((morph-grad (lambda (y) (morph* x y)))
                                          x)))
                               5.0)))

(test "derivatives go to any order"
  (assert-close (list (cos 1) (- (sin 1)) (- (cos 1)) (sin 1) (cos 1))
                (map (lambda (order)
                       (morph->scalar ((derivative morph-sin order) 1.0)))
                     (iota 5 1))))

(test "a loop that is realized as it goes is differentiated to its start"
  (assert-close (expt 1.001 3000)
                (gradient (lambda (x)
                            (fold (lambda (_ x) (morph* x 1.001)) x
                                  (iota 3000)))
                          1.0)))

(test "a check holds for a gradient that is realized alone"
  (assert-error 'value 'morph-grad
                (gradient (lambda (x) (morph-check x (morph> x 0) "too low"))
                          -1.0)
                "too low"))

(test "an elementwise backward pass is one kernel"
  (let ((x (realize (morph-linspace 0 1 1000))))
    (assert-equal '((kernels . 1) (scratch-bytes . 0))
                  (morph-plan-stats
                   ((morph-grad (lambda (x)
                                  (morph-sum (morph* x (morph-sin x)))))
                    x)))))

;;; Bad input

(test "a gradient needs a real scalar"
  (assert-error 'shape 'morph-grad (gradient identity #f64(1 2)) "(2)")
  (assert-error 'shape 'morph-grad (gradient list 1.0) "one number")
  (assert-error 'dtype 'morph-grad (gradient morph-argmax #f64(1 2)) "s64")
  (assert-error 'dtype 'morph-value-and-grad
                ((morph-value-and-grad identity) 1.0+2.0i) "c64")
  (assert-error 'value 'morph-grad (gradient morph-moments #f64(1 2))
                "2 values"))

(test "integers cannot be differentiated by"
  (assert-error 'dtype 'morph-grad (gradient morph-sum (morph '(1 2))) "s64")
  (assert-error 'dtype 'morph-grad (gradient morph-sum '(1 2)) "1, at (0)")
  (assert-error 'dtype 'morph-jvp (morph-jvp morph-sin '(1) '(1)) "2.0 for 2")
  (assert-error 'dtype 'morph-vjp (morph-vjp morph-sin #s32(1)) "s32")
  (assert-error 'dtype 'morph-hessian ((morph-hessian morph-sin) 1) "to 1"))

(test "tangents must match their trees"
  (assert-error 'shape 'morph-jvp (morph-jvp morph+ '(1.0 2.0) '(1.0)) "differ")
  (assert-error 'shape 'morph-jvp (morph-jvp cdr '((a . 1.0)) '((b . 1.0))) "b")
  (assert-error 'shape 'morph-jvp (morph-jvp morph+ '(#f64(1 2)) '(1.0)) "(2)")
  (assert-error 'dtype 'morph-jvp (morph-jvp morph+ '(1.0) '(+i)) "c64")
  (assert-error 'value 'morph-jvp (morph-jvp morph+ 1.0 1.0) "list")
  (let-values (((value pullback) (morph-vjp list 1.0)))
    (assert-error 'shape 'morph-vjp (pullback 1.0) "differ")))

(test "procedures and argnums are checked"
  (assert-error 'value 'morph-grad (morph-grad 1) "procedure")
  (assert-error 'value 'morph-grad (morph-grad morph+ #:argnums 'x) "argnums")
  (assert-error 'value 'morph-grad ((morph-grad morph+ #:argnums 1) 1.0)
                "has 1")
  (assert-error 'value 'morph-grad
                ((morph-grad morph+ #:argnums '(0 -1)) 1.0) "repeats")
  (assert-error 'dtype 'morph-jacobian ((morph-jacobian morph+) +i) "complex"))

(test "an error in the procedure names its own operation"
  (assert-error 'shape 'morph+
                (gradient (lambda (x) (morph+ x '(1 2 3))) #f64(1 2)) "(3)"))

(test "Scheme's own arithmetic on a variable says what to use"
  (assert-error 'value 'morph-grad (gradient sin 1.0) "(morph operators)")
  (assert-error 'value 'morph-vmap ((morph-vmap (lambda (x) (* x x))) #f64(1))
                "* cannot take"))

(test "a procedure's own exceptions and handlers work as usual"
  (assert-equal 'wrong-type-arg
                (catch #t (lambda () (gradient (lambda (x) (car 1)) 1.0))
                  (lambda (key . _) key)))
  (assert-equal 2.0 (gradient (lambda (x)
                                (catch 'wrong-type-arg (lambda () (* x x))
                                  (lambda _ (morph* x x))))
                              1.0)))

(test "what has no derivative points to morph-custom-vjp, if it matters"
  (define (mapped x) (morph-map abs x))
  (assert-error 'unsupported 'morph-grad (gradient mapped 1.0)
                "morph-custom-vjp")
  (assert-error 'unsupported 'morph-grad
                (gradient (lambda (x) (morph-sum (morph-bitcast x 'f32)))
                          #f64(1))
                "morph-bitcast")
  (assert-equal 2.0 (gradient (lambda (x)
                                (mapped x)
                                (morph* x (morph> (mapped x) 0)
                                        (morph-stop-gradient (mapped x))))
                              2.0)))

;;; A second value

(define (cubes-and-squares x)
  (values (morph-sum (morph* x x x))
          `((squares . ,(morph* x x)) (rate . 0.5) done)))

(define (all-values procedure . arguments)
  (morph-tree-map morph->list
                  (call-with-values (lambda () (apply procedure arguments))
                    list)))

(test "a second value follows the gradient, as it is"
  (let ((aux '((squares 1.0 4.0) (rate . 0.5) done)))
    (assert-equal `((3.0 12.0) ,aux)
                  (all-values (morph-grad cubes-and-squares #:aux? #t)
                              #f64(1 2)))
    (assert-equal `(9.0 (3.0 12.0) ,aux)
                  (all-values (morph-value-and-grad cubes-and-squares #:aux? #t)
                              #f64(1 2)))))

(test "outer transforms see the second value"
  (define (squares x)
    (define-values (gradient aux) ((morph-grad cubes-and-squares #:aux? #t) x))
    (assq-ref aux 'squares))
  (let ((jitted (morph-jit squares)))
    (jitted #f64(1 2))
    (assert-equal '((9.0 16.0)) (all-values jitted #f64(3 4))))
  (assert-equal '((9.0 16.0)) (all-values (morph-vmap squares) #f64(3 4)))
  (assert-equal '(6.0) (all-values (morph-grad squares) 3.0)))

(test "the second value needs no derivative"
  (assert-equal '((1.0) (3.0))
                (all-values (morph-grad (lambda (x)
                                          (values (morph-sum x)
                                                  (morph-map 1+ x)))
                                        #:aux? #t)
                            #f64(2))))

(test "a second value is an error without #:aux?, and so is its lack with it"
  (assert-error 'value 'morph-grad ((morph-grad cubes-and-squares) 1.0)
                "#:aux?")
  (assert-error 'value 'morph-grad ((morph-grad morph-sin #:aux? #t) 1.0)
                "1 value, not two"))
