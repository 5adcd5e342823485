;;; What all operations do with their arguments: a bare boolean is no number,
;;; and the caller's lists stay the caller's.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (morph)
             (srfi srfi-1))

(define x (morph '(1. 2. 3.)))
(define mask (morph '(#t #f #t)))
(define m (morph '((0. 1. 2.) (3. 4. 5.))))

;;; Booleans

;; The third call with the same key would follow a recipe.
(define-syntax-rule (assert-refused (name argument ...) ...)
  (do ((call 0 (1+ call))) ((= call 3))
    (assert-error 'dtype 'name (name argument ...) "did a look-up fail?")
    ...))

(test "a bare boolean is no operand of arithmetic"
  (for-each (lambda (b)
              (assert-refused
               (morph* x b) (morph+ b 1) (morph+ x x b) (morph/ b b)
               (morph+ b b) (morph* b b b) (morph+ b)
               (morph- b) (morph/ b) (morph-pow b 2) (morph-pow x b)
               (morph< x b) (morph= 1 b) (morph-and #u8(1) b) (morph-exp b)
               (morph-abs b) (morph-maximum x b) (morph-clip b 0 1)
               (morph-where mask b 1) (morph-cast b 'f32) (morph-close? x b)
               (morph-sum b) (morph-mean b) (morph-axpy b x x)
               (morph-matmul m b) (morph-kron x b) (morph-einsum "i,->i" x b)))
            '(#f #t)))

(test "a bare boolean is no array, no bound, and no element but of bool"
  (assert-refused
   (morph-shape #f) (morph->srfi-4 #f) (morph-transpose #f) (morph-take x #f)
   (morph-set x #f 0) (morph-put x '(0) #f) (morph-pad x 1 'constant #f)
   (morph-full '(2) #f #:dtype 'f32) (morph-full-like x #t)
   (morph-stack (list 1 #f)) (morph-searchsorted x #f) (morph-isin x #f)
   (morph-isin #f x) (morph-bernoulli '(2) #f)
   (morph-range #f 3) (morph-linspace 0 #f 3) (morph-cumsum x #:carry #t)))

(test "a boolean from morph-map's procedure is no number, unless converted"
  (assert-error 'dtype 'morph-map (realize (morph-map (const #f) x)) "#f")
  (assert-equal '(1 1 1) (morph->list (morph-map positive? x #:dtype 'u8))))

(test "a bare boolean serves where a bool is meant"
  (do ((call 0 (1+ call))) ((= call 3))
    (assert-equal
     '(2 (#t #f #t) (#f #t #f) #t (#f #f #t) (#t #t) (#t #f #t #t) (#f #t #f)
       #t #f (1. 2. 3.) (2. 2. 3.) (#f #t #f) (1. 2. 3.) (0. 0. 0.))
     (map morph->list
          (list (morph-where #f 1 2) (morph-and mask #t) (morph= mask #f)
                (morph-not #f) (morph-set mask #f 0) (morph-full '(2) #t)
                (morph-pad mask '(0 1) 'constant #t) (morph-where mask #f #t)
                (morph-all #t) (morph-cast #f 'bool) (morph-check x #t "no")
                (morph-clip x 2 #f) (morph-isin mask #f)
                (morph-map (lambda (v keep?) (if keep? v 0)) x #t)
                (morph* x (morph #f)))))))

;;; The caller's lists

(define (spoil! object)
  (cond ((pair? object)
         (spoil! (car object))
         (spoil! (cdr object))
         (set-car! object 'spoiled))
        ((vector? object) (vector-fill! object 'spoiled))
        ((string? object) (string-fill! object #\?))))

(define (fresh object)
  (cond ((pair? object) (cons (fresh (car object)) (fresh (cdr object))))
        ((vector? object) (vector-copy object))
        ((string? object) (string-copy object))
        (else object)))

(define (assert-keeps-nothing procedure . arguments)
  "Assert that PROCEDURE's value, an array or a procedure of `m' and `x', is the
same if the ARGUMENTS are overwritten before it is used."
  (define (call afterwards)
    (let* ((own (fresh arguments))
           (value (apply procedure own)))
      (afterwards own)
      (map morph->list
           (morph-tree-leaves (if (procedure? value) (value m x) value)))))
  ;; The spoiled calls come first, and so make the plan and the recipe.
  (let ((spoiled (list-tabulate 3 (lambda (_) (call spoil!)))))
    (assert-equal (make-list 3 (call identity)) spoiled)))

(test "morph-gather keeps none of the caller's lists"
  (let* ((axes (list 0 1))
         (slices (morph-gather '((0 1 2) (3 4 5)) '((0 1) (1 0))
                               #:offset-dims '(1) #:collapsed-slice-dims '(0)
                               #:start-index-map axes #:slice-sizes '(1 2))))
    (set-car! axes 1)
    (set-car! (cdr axes) 0)
    (assert-equal '((1 2) (3 4)) (morph->list slices))))

(test "no expression keeps a list, vector or string of its caller's"
  (define y (morph-exp m))
  (define images (morph-reshape y '(1 1 2 3)))
  (for-each
   (lambda (call) (apply assert-keeps-nothing call))
   `((,morph-scatter ,y ((0 1)) ((7 8)) #:update-window-dims (1)
                     #:inserted-window-dims (0)
                     #:scatter-dims-to-operand-dims (0 1))
     (,morph-reshape ,y #(3 2)) (,morph-transpose ,y (1 0))
     (,morph-broadcast-to ,y #(2 2 3)) (,morph-full #(2) 1)
     (,morph-slice ,y (0 1) (2 3) (1 1)) (,morph-index ,y (slice 1 2) (0 2))
     (,morph-set ,y (7 8 9) (slice 1 2)) (,morph-sum ,y #:axis (1))
     (,morph-pad ,y ((1 0) (0 1 1))) (,morph-roll ,y (1 1) #:axis (0 1))
     (,morph-tile ,y (2 1)) (,morph-concat (,y ,y)) (,morph-split ,y (1 1))
     (,morph-dynamic-slice ,y (0 1) #(1 2))
     (,morph-windows ,y (2 2) #:step (1 1) #:axis (0 1))
     (,morph-contract ,y ,y #:contracting ((1) (1)) #:batch ((0) (0)))
     (,morph-tensordot ,y ,y #:axes ((1) (1))) (,morph-einsum "ij->ji" ,y)
     (,morph-conv ,images ,images #:stride (1 2) #:padding ((1 1) (1 1)))
     (,morph-pool max ,images (2 2) #:stride (1 1)))))

(test "no transform keeps a list of its caller's"
  (define (f a b) (morph-sum (morph* a b)))
  (assert-keeps-nothing morph-grad f #:argnums '(0 1))
  (assert-keeps-nothing morph-jacobian f #:argnums '(1))
  (assert-keeps-nothing morph-hessian f #:argnums '(1))
  (assert-keeps-nothing morph-vmap (lambda (a b) (list (f a b)))
                        #:in-axes '(0 #f) #:out-axes '(0)))
