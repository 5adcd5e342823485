;;; What must hold of each row of the table of derivatives.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivative-checks)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:use-module (support derivative-rows)
  #:use-module (support harness)
  #:export (check-row))

(define (inexact-array? x)
  (memq (morph-dtype x) '(f32 f64 c32 c64)))

(define (noise-like x)
  (morph-cast (apply (if (memq (morph-dtype x) '(c32 c64)) complexes reals)
                     (vector->list (morph-shape x)))
              (morph-dtype x)))

(define (elements arrays)
  (append-map (lambda (x) (morph->list (morph-flatten x)))
              (realize arrays)))

(define (assert-near what expected actual tolerance)
  "Assert that two lists of arrays agree, to TOLERANCE of their largest
element."
  (assert-equal (list what (map morph-shape expected))
                (list what (map morph-shape actual)))
  (let* ((expected (elements expected))
         (actual (elements actual))
         (scale (fold (lambda (x scale)
                        (if (and (number? x) (finite? (magnitude x)))
                            (max scale (magnitude x))
                            scale))
                      1 expected)))
    (assert-equal (list what #f)
                  (list what
                        (any (lambda (a b)
                               (and (not (eqv? a b))
                                    (not (and (number? a)
                                              (<= (magnitude (- a b))
                                                  (* tolerance scale))))
                                    (list 'expected a 'got b)))
                             expected actual)))))

(define (pairing as bs)
  (real-part (apply + (map * (elements as) (elements bs)))))

(define (call-for-arrays procedure arguments)
  (call-with-values (lambda () (apply procedure arguments))
    (lambda results (morph-tree-leaves results))))

(define (of-inexact procedure arguments)
  "Return PROCEDURE from a list of the inexact ARGUMENTS to its inexact
results."
  (lambda (variables)
    (filter inexact-array?
            (call-for-arrays procedure
                             (map-in-order
                              (lambda (x)
                                (if (inexact-array? x)
                                    (let ((next (car variables)))
                                      (set! variables (cdr variables))
                                      next)
                                    x))
                              arguments)))))

(define step 1e-6)

(define (differences f point direction)
  (define (at distance)
    (f (realize (map (lambda (x t) (morph+ x (morph* t distance)))
                     point direction))))
  (map (lambda (above below) (morph/ (morph- above below) (* 2 step)))
       (at step) (at (- step))))

(define (pull f point cotangents)
  (let-values (((value pullback) (morph-vjp f point)))
    (car (pullback cotangents))))

(define (check-derivative what f point)
  "Check F's jvp against differences, and its vjp against its jvp."
  (let*-values (((direction) (map noise-like point))
                ((value tangents) (morph-jvp f (list point) (list direction)))
                ((cotangents) (map noise-like value))
                ((gradients) (pull f point cotangents)))
    (assert-near (list what 'jvp) (differences f point direction) tangents 1e-6)
    (assert-near (list what 'adjoint)
                 (list (morph (pairing cotangents tangents)))
                 (list (morph (pairing gradients direction)))
                 1e-10)))

(define (check-each-alone f point)
  "Check F by each of its arguments, where the others' tangents are absent."
  (for-each (lambda (x)
              (check-derivative
               'alone
               (lambda (one) (f (map (lambda (y) (if (eq? y x) (car one) y))
                                     point)))
               (list x)))
            point))

(define (check-f32 f point)
  (define (narrow x)
    (morph-cast x (if (eq? (morph-dtype x) 'c64) 'c32 'f32)))
  (let* ((cotangents (map noise-like (f point)))
         (gradients (pull f (map narrow point) cotangents)))
    (assert-equal (map (compose morph-dtype narrow) point)
                  (map morph-dtype gradients))
    (assert-near 'f32 (pull f point cotangents) gradients 1e-3)))

(define (check-vmap what procedure examples mapped)
  "Check vmap against a loop over EXAMPLES, lists of arguments.  Where the list
MAPPED has #f, all take the first example's."
  (let* ((examples (map (lambda (example)
                          (map (lambda (x first mapped?) (if mapped? x first))
                               example (car examples) mapped))
                        examples))
         (stack (lambda (lists)
                  (apply map (lambda parts (morph-stack parts)) lists)))
         (expected (stack (map (lambda (example)
                                 (call-for-arrays procedure example))
                               examples)))
         (actual (call-for-arrays
                  (morph-vmap procedure
                              #:in-axes (map (lambda (mapped?) (and mapped? 0))
                                             mapped))
                  (map (lambda (all first mapped?) (if mapped? all first))
                       (stack examples) (car examples) mapped))))
    (assert-equal (map morph-dtype expected) (map morph-dtype actual))
    (assert-near (list what mapped) expected actual 1e-10)))

(define (check-batching row examples)
  (let* ((count (length (car examples)))
         (positions (iota count)))
    (for-each (lambda (mapped)
                (check-vmap 'vmap (row-procedure row) examples mapped))
              (delete-duplicates
               (cons (make-list count #t)
                     (map (lambda (position)
                            (map (lambda (other) (= other position)) positions))
                          positions))))))

(define (check-row row)
  (define (wanted? check)
    (not (memq check (row-skips row))))
  (parameterize ((sample-state (seed->random-state 1)))
    (let* ((examples (map-in-order (lambda (_) (realize ((row-arguments row))))
                                   (iota 3)))
           (point (filter inexact-array? (car examples)))
           (f (of-inexact (row-procedure row) (car examples))))
      (when (wanted? 'vmap)
        (check-batching row examples))
      (when (and (wanted? 'derivative) (pair? point) (pair? (f point)))
        (check-derivative 'first-order f point)
        (when (pair? (cdr point))
          (check-each-alone f point))
        (when (wanted? 'f32)
          (check-f32 f point))
        (let ((cotangents (map noise-like (f point))))
          ;; Scaling them by the value makes even a linear F's pullback vary.
          (define (gradient f point)
            (pull f point
                  (map (lambda (c y) (morph* c (morph-cos (morph-real y))))
                       cotangents (f point))))
          (when (wanted? 'second-order)
            (check-derivative 'second-order (lambda (point) (gradient f point))
                              point))
          (when (wanted? 'vmap)
            (check-vmap 'vmap-of-vjp
                        (lambda arguments
                          (gradient (of-inexact (row-procedure row) arguments)
                                    (filter inexact-array? arguments)))
                        examples (map (const #t) (car examples)))))))))
