;;; Public procedures: traces, powers, and products other than matmul.
;;; These keep integers as they are.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops linalg products)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops assembly)
  #:use-module (morph ops contractions)
  #:use-module (morph ops elementwise)
  #:use-module (morph ops linalg matrices)
  #:use-module (morph ops linalg solves)
  #:use-module (morph ops reductions)
  #:use-module (morph ops views)
  #:use-module (morph primitives map)
  #:use-module (srfi srfi-1)
  #:export (morph-trace
            morph-matrix-power
            morph-kron
            morph-cross
            morph-vecdot
            morph-tensordot))

(define-operation (morph-trace a #:key (offset 0) dtype)
  "Return the sum of the diagonal of each matrix of @var{a}, or of the one
@var{offset} places above it."
  (morph-sum (morph-diagonal (->matrices a) #:offset offset #:axes '(-2 -1))
             #:axis -1 #:dtype dtype))

(define (power-by-squaring a n)
  (if (= n 1)
      a
      (let ((even-part (power-by-squaring (morph-matmul a a) (quotient n 2))))
        (if (odd? n) (morph-matmul even-part a) even-part))))

(define-operation (morph-matrix-power a n)
  "Return the product of @var{n} copies of the square @var{a}: for 0 the
identity, and for a negative @var{n} a power of the inverse."
  (make-plain! n)
  (let* ((a (->square-matrices a))
         (dtype (widened-dtype (dtype-of a))))
    (cond ((zero? (check-integer n "the power"))
           (identity-like (cast a dtype)))
          ((negative? n)
           (round-like (power-by-squaring (morph-inv (->working a)) (- n))
                       dtype))
          (else (cast (power-by-squaring (cast a (compute-dtype dtype)) n)
                      dtype)))))

(define-operation (morph-kron a b)
  "Return the Kronecker product: @var{a} with each element replaced by its
product with all of @var{b}, along every axis."
  (let* ((operands (list (->operand a) (->operand b)))
         (dtype (widened-dtype (result-dtype operands)))
         (a (cast (first operands) dtype))
         (b (cast (second operands) dtype))
         (rank (max (rank-of a) (rank-of b))))
    (define (extents x)
      (append (make-list (- rank (rank-of x)) 1) (shape-list x)))
    (morph-reshape
     (morph* (morph-reshape a (append-map (lambda (n) (list n 1)) (extents a)))
             (morph-reshape b (append-map (lambda (n) (list 1 n)) (extents b))))
     (map * (extents a) (extents b)))))

(define (components object axis)
  (let* ((x (->morphism object))
         (axis (->axis axis (rank-of x))))
    (unless (= (extent-of x axis) 3)
      (raise-morph-error
       'shape "expected vectors of 3 elements along axis ~a, got the shape ~a"
       axis (shape-list x)))
    (apply circular-list (morph-unstack x axis))))

(define-operation (morph-cross a b #:key (axis -1))
  "Return the cross products of the vectors of 3 elements that lie along
@var{axis} of @var{a} and @var{b}.  The other axes broadcast."
  (let ((u (components a axis))
        (v (components b axis)))
    (define (term i j) (morph* (list-ref u i) (list-ref v j)))
    (morph-stack (map (lambda (i) (morph- (term i (1+ i)) (term (1+ i) i)))
                      '(1 2 3))
                 axis)))

(define-operation (morph-vecdot a b #:key (axis -1))
  "Return the sums along @var{axis} of the conjugate of @var{a} times @var{b}.
The other axes broadcast."
  (let ((u (morph-move-axis (->morphism a) (check-integer axis "the axis") -1))
        (v (morph-move-axis (->morphism b) axis -1)))
    (unless (= (last (shape-list u)) (last (shape-list v)))
      (raise-morph-error 'shape "the extents ~a and ~a along axis ~a differ"
                         (last (shape-list u)) (last (shape-list v)) axis))
    (morph-squeeze (morph-matmul (morph-unsqueeze (morph-conj u) -2)
                                 (morph-unsqueeze v -1))
                   '(-2 -1))))

(define (summed-axes axes a b)
  "Return the axes of A and of B that AXES, as in morph-tensordot, pairs."
  (match axes
    ((? exact-integer? count)
     (unless (<= 0 count (min (rank-of a) (rank-of b)))
       (raise-morph-error 'shape "cannot sum over ~a axes of ~a and ~a"
                          (brief count) (shape-list a) (shape-list b)))
     (list (iota count (- count)) (iota count)))
    ((of-a of-b) (list (->entries of-a) (->entries of-b)))
    (_ (raise-morph-error
        'value "#:axes is a count, or a list of a's axes and b's, not ~a"
        (brief axes)))))

(define-operation (morph-tensordot a b #:key (axes 2))
  "Return the sums of products over the last @var{axes} axes of @var{a} and as
many first ones of @var{b}.  @var{axes} may instead be a list of @var{a}'s axes
and @var{b}'s."
  (make-plain! axes)
  (let ((a (->morphism a))
        (b (->morphism b)))
    (morph-contract a b #:contracting (summed-axes axes a b))))
