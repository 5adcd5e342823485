;;; Seeded matrices, and assertions about them, for the tests of linear algebra.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support matrices)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (support harness)
  #:export (lapack-dtypes
            all-values
            shape-list
            random-matrices
            positive-definite
            conjugate-transpose
            assert-near
            assert-orthonormal-columns))

(define lapack-dtypes '(f32 f64 c32 c64))

(define-syntax-rule (all-values expression)
  (call-with-values (lambda () expression) list))

(define (shape-list x)
  (vector->list (morph-shape x)))

(define state (seed->random-state 5))

(define (random-matrices dtype shape)
  "Return an array of normal numbers."
  (morph-from-list (list-tabulate (apply * shape)
                                  (lambda (_)
                                    (make-rectangular
                                     (random:normal state)
                                     (if (memq dtype '(c32 c64))
                                         (random:normal state)
                                         0))))
                   shape dtype))

(define (conjugate-transpose a)
  (morph-conj (morph-swap-axes a -1 -2)))

(define (positive-definite dtype shape)
  "Return well-conditioned Hermitian matrices."
  (let ((a (random-matrices dtype shape))
        (n (last shape)))
    (realize (morph+ (morph-matmul a (conjugate-transpose a))
                     (morph* n (morph-eye n #:dtype dtype))))))

(define (assert-near expected actual)
  "Assert that two arrays have one shape and dtype, and differ by at most 500
units in the last place of the largest expected element."
  (define (largest x)
    (if (zero? (morph-size x)) 0 (morph->scalar (morph-max (morph-abs x)))))
  (assert-equal (list (shape-list expected) (morph-dtype expected))
                (list (shape-list actual) (morph-dtype actual)))
  (assert-close 0 (largest (morph- actual expected))
                #:atol (* 500 (largest expected)
                          (expt 2.0 (if (memq (morph-dtype actual) '(f32 c32))
                                        -23
                                        -52)))))

(define (assert-orthonormal-columns q)
  (let ((gram (morph-matmul (conjugate-transpose q) q)))
    (assert-near (morph-broadcast-to (morph-eye (last (shape-list q))
                                                #:dtype (morph-dtype q))
                                     (morph-shape gram))
                 gram)))
