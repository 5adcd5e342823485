;;; Every operation, given a bounded axis, does as it does on a slice.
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

(define (check-length procedure arguments length)
  "Check PROCEDURE where all axes of LENGTH in its ARGUMENTS are bounded."
  (define n (make-extent 'n #:capacity (+ length 2)))
  (define roomy (map (lambda (x) (with-room length x)) arguments))
  (define (cutting cut)
    (lambda roomy
      (apply procedure
             (map (lambda (x model) (fold cut x (axes-of-length length model)))
                  roomy arguments))))
  (define bounded (cutting (lambda (axis x) (morph-bound x axis n))))
  (define (sliced count)
    (cutting (lambda (axis x)
               (apply morph-index x
                      `(,@(make-list axis #t) ,(slice 0 count))))))
  (for-each
   (lambda (transform)
     (define (outcome-of procedure)
       (outcome (lambda () (apply procedure roomy))))
     (define jitted (morph-jit (transform bounded)))
     (define traceable? (outcome-of (morph-jit (transform (sliced length)))))
     (for-each
      (lambda (value)
        (define expected (outcome-of (transform (sliced value))))
        (define (check procedure)
          (let ((found (with-extents ((n value)) (outcome-of procedure))))
            (assert-true (if expected
                             (and found (list= same? expected found))
                             (not found)))))
        (check (transform bounded))
        (when traceable?
          (check jitted)))
      (delete-duplicates (list length (max 0 (1- length)) 1 0 length))))
   (cons identity (if (float? (car arguments)) (list gradient-of) '()))))

(for-each (lambda (row)
            (define arguments (realize ((row-arguments row))))
            (when (any (lambda (x) (positive? (morph-rank x))) arguments)
              (test (format #f "~s takes a bounded axis" (row-title row))
                (for-each (lambda (length)
                            (check-length (row-procedure row) arguments length))
                          (delete-duplicates
                           (append-map shape-list arguments))))))
          (append-map subject-rows (delq 'extents subjects)))
