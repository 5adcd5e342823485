;;; Every operation, given a bounded axis, is right or refuses.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (support derivative-rows)
             (support derivative-table)
             (support harness))

(define (shape-list x)
  (vector->list (morph-shape x)))

(define (axes-of-length length x)
  (filter (lambda (axis) (eqv? (list-ref (shape-list x) axis) length))
          (iota (morph-rank x))))

(define (with-room length x)
  "Return X with two more entries along each axis of LENGTH."
  (realize (morph-pad x (map (lambda (own) (if (= own length) '(0 2) '(0 0)))
                             (shape-list x))
                      'constant (if (eq? (morph-dtype x) 'bool) #t 99))))

(define (arrays-of thunk)
  (morph-tree-leaves (realize (call-with-values thunk list))))

(define (outcome thunk)
  "Return the arrays that THUNK gives, or #f after one of the library's errors."
  (catch 'morph-error (lambda () (arrays-of thunk)) (const #f)))

(define (same? a b)
  (and (= (morph-size a) (morph-size b))
       (morph-close? (morph-flatten a) (morph-flatten b)
                     #:rtol 1e-6 #:equal-nan? #t)))

(define (float? x)
  (memq (morph-dtype x) '(f32 f64)))

(define (gradient-of procedure)
  "Return the gradient of the sum of the floats that PROCEDURE returns."
  (morph-grad
   (lambda arguments
     (apply morph+ (morph 0.0)
            (map morph-sum
                 (filter float?
                         (morph-tree-leaves
                          (call-with-values
                              (lambda () (apply procedure arguments))
                            list))))))))

(define (check-row row)
  "Bound all axes of one length in ROW's arguments, for each of their lengths."
  (define arguments (realize ((row-arguments row))))
  (define expected
    (arrays-of (lambda () (apply (row-procedure row) arguments))))
  (for-each
   (lambda (length)
     (define n (make-extent 'n #:capacity (+ length 2)))
     (define (bounded . roomy)
       (apply (row-procedure row)
              (map (lambda (x model)
                     (fold (lambda (axis x) (morph-bound x axis n))
                           x (axes-of-length length model)))
                   roomy arguments)))
     (define roomy (map (lambda (x) (with-room length x)) arguments))
     (define (checked-outcome procedure)
       (let ((eager (outcome (lambda () (apply procedure roomy))))
             (jitted (outcome (lambda () (apply (morph-jit procedure) roomy)))))
         (assert-true (or (not jitted) (list= same? eager jitted)))
         eager))
     (with-extents ((n length))
       (assert-true (list= same? expected (checked-outcome bounded)))
       (when (float? (car arguments))
         (checked-outcome (gradient-of bounded)))))
   (delete-duplicates (append-map shape-list arguments))))

(for-each (lambda (row)
            (when (any (lambda (x) (positive? (morph-rank x)))
                       ((row-arguments row)))
              (test (format #f "~s is right or refuses" (row-title row))
                (check-row row))))
          (append-map subject-rows (delq 'extents subjects)))
