;;; Checks on the shapes of the factors of a product.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops arguments factors)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module ((morph ops arguments axes) #:select (shape-list))
  #:export (check-inner-extents
            check-product
            check-same-shape))

(define (check-inner-extents a b)
  "Raise an error unless the matrices or vectors in A and B can be multiplied."
  (define (from-end x n)
    (extent-of x (max 0 (- (rank-of x) n))))
  (define (transposing name x)
    (if (= (rank-of x) 2)
        (simple-format #f "did you mean (morph-transpose ~a)?" name)
        (simple-format #f "did you mean (morph-swap-axes ~a -1 -2)?" name)))
  (when (or (zero? (rank-of a)) (zero? (rank-of b)))
    (raise-morph-error 'shape "cannot multiply ~a by ~a: each needs an axis"
                       (shape-list a) (shape-list b)
                       #:hint "morph* multiplies by a number"))
  (unless (= (from-end a 1) (from-end b 2))
    (raise-morph-error
     'shape "cannot multiply ~a by ~a: the inner extents ~a and ~a differ"
     (shape-list a) (shape-list b) (from-end a 1) (from-end b 2)
     #:hint (cond ((= (from-end a 1) (from-end b 1)) (transposing 'b b))
                  ((= (from-end a 2) (from-end b 2)) (transposing 'a a))
                  (else #f)))))

(define (check-product a a-rank b b-rank)
  "Raise an error unless A and B have these ranks, 1 or 2, and can be
multiplied."
  (unless (and (= (rank-of a) a-rank) (= (rank-of b) b-rank))
    (raise-morph-error 'shape "expected ~a, got the shapes ~a and ~a"
                       (cond ((= a-rank 1) "two vectors")
                             ((= b-rank 1) "a matrix and a vector")
                             (else "two matrices"))
                       (shape-list a) (shape-list b)
                       #:hint "morph-matmul takes arrays of any rank from 1"))
  (check-inner-extents a b))

(define (check-same-shape x y)
  (unless (shape=? (shape-of x) (shape-of y))
    (raise-morph-error 'shape "x and y must have one shape, not ~a and ~a"
                       (shape-list x) (shape-list y))))
