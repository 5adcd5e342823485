;;; Every operation, given a bounded axis or one whose length a loop changes,
;;; does as it does on a plain slice.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 regex)
             (morph)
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

(define (cutting cut procedure arguments length)
  "Return PROCEDURE, after (CUT axis x) of each axis of LENGTH in ARGUMENTS."
  (lambda roomy
    (apply procedure
           (map (lambda (x model) (fold cut x (axes-of-length length model)))
                roomy arguments))))

(define (slicer count)
  (lambda (axis x)
    (apply morph-index x `(,@(make-list axis #t) ,(slice 0 count)))))

(define (transforms-for arguments)
  (cons identity (if (float? (car arguments)) (list gradient-of) '())))

(define (check-length procedure arguments length)
  "Check PROCEDURE where all axes of LENGTH in its ARGUMENTS are bounded."
  (define n (make-extent 'n #:capacity (+ length 2)))
  (define roomy (map (lambda (x) (with-room length x)) arguments))
  (define bounded
    (cutting (lambda (axis x) (morph-bound x axis n)) procedure arguments
             length))
  (define (sliced count) (cutting (slicer count) procedure arguments length))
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
   (transforms-for arguments)))

;;; In a loop

(define (in-fixed-shape x)
  "Return X's size, and its elements at the start of a long vector."
  (let ((size (morph-sum (morph-ones-like x #:dtype 's64))))
    (list size (morph-set (morph-zeros '(1024) #:dtype (morph-dtype x))
                          (morph-flatten x) (slice 0 size)))))

;; What the manual says may refuse some lengths.  None may give other values.
(define choosy
  '(attention-morphism morph-contract morph-conv morph-corrcoef morph-cov
    morph-cross morph-eigh morph-group-by morph-hessian morph-jacobian morph-lu
    make-mesh morph-matrix-rank morph-pinv morph-quantile morph-quantize
    morph-resize morph-squeeze morph-svd morph-unstack morph-convolve
    morph-conv-transpose))

(define (choosy? row)
  (or (memq (car (row-names row)) choosy)
      (string-contains (object->string (row-title row)) "#:ceil?")))

(define (check-turns procedure arguments length choosy?)
  "Like check-length, for slices whose end a loop reads from an array."
  (define roomy (map (lambda (x) (with-room length x)) arguments))
  (define (check transform)
    (define (sliced count)
      (transform (cutting (slicer count) procedure arguments length)))
    (define (results count)
      (map in-fixed-shape
           (morph-tree-leaves
            (call-with-values (lambda () (apply (sliced count) roomy)) list))))
    (define looped
      (morph-jit
       (lambda (counts)
         (morph-fold-map (lambda (count state) (values state (results count)))
                         '() counts))))
    (define (refusal? key origin template texts kinds)
      ;; A run-time length of 1 does not broadcast.
      (or choosy?
          (string-match "must agree are (1 and|.* and 1$)" (car texts))))
    (define (agrees? count)
      (let ((expected (outcome (lambda () (results count)))))
        (or (not expected)
            (catch 'morph-error
              (lambda ()
                (list= same? expected
                       (arrays-of (lambda () (looped (morph (list count)))))))
              refusal?))))
    (assert-equal '()
                  (if (outcome (lambda ()
                                 (apply (morph-jit (sliced length)) roomy)))
                      (remove agrees? (delete-duplicates (list length 2 1 0)))
                      '())))
  (for-each check (transforms-for arguments)))

(for-each (lambda (row)
            (define arguments (realize ((row-arguments row))))
            (define lengths
              (delete-duplicates (append-map shape-list arguments)))
            (when (pair? lengths)
              (test (format #f "~s takes a bounded axis" (row-title row))
                (for-each (lambda (length)
                            (check-length (row-procedure row) arguments length))
                          lengths)))
            (when (pair? (delete 1 lengths))
              (test (format #f "~s takes a loop's slice" (row-title row))
                (for-each (lambda (length)
                            (check-turns (row-procedure row) arguments length
                                         (choosy? row)))
                          (delete 1 lengths)))))
          (append-map subject-rows (delq 'extents subjects)))
