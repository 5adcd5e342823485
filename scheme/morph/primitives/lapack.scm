;;; The primitive for the routines of dense linear algebra.
;;;
;;; Its operands are A, (batch ... m n) and not empty, and for a solve B,
;;; (batch ... m k), with the same batch and dtype: f32, f64, c32 or c64.  Its
;;; params are (routine option ...), all symbols but an rcond.
;;;
;;;   routine           options               results
;;;   cholesky                                l, from A's lower triangle
;;;   lu                                      l and u in one matrix, row order
;;;   qr                full                  q, r
;;;   svd               vectors full          s; with vectors also u, vh
;;;   eigh              vectors               w; also v; from the lower triangle
;;;   eig               vectors               w; also v; both complex
;;;   determinant       log                   it; or with log its sign, log |it|
;;;   solve             lenient               x
;;;   solve-triangular  upper unit-diagonal   x
;;;   least-squares     an rcond              x, rank; only f64 and c64
;;;
;;; A lenient solve never fails: a matrix that would be refused gives NaN.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives lapack)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph results)
  #:use-module (morph primitives labels)
  #:use-module (srfi srfi-1)
  #:export (lapack-primitive
            lapack-result-types
            make-lapack))

(define (matrix-extents x)
  (take-right (vector->list (shape-of x)) 2))

(define (lapack-result-types operands params)
  "Return the list of each result's (dtype . shape)."
  (match-let* ((a (first operands))
               (dtype (dtype-of a))
               (batch (drop-right (vector->list (shape-of a)) 2))
               ((m n) (matrix-extents a))
               ((_ k) (matrix-extents (last operands)))
               (least (min m n))
               (full? (memq 'full params)))
    (define (result dtype . extents)
      (cons dtype (list->vector (append batch extents))))
    (define (spectrum values . vectors)
      (cons values (if (memq 'vectors params) vectors '())))
    (case (first params)
      ((cholesky) (list (result dtype n n)))
      ((lu) (list (result dtype m n) (result 's64 m)))
      ((qr) (let ((inner (if full? m least)))
              (list (result dtype m inner) (result dtype inner n))))
      ((svd) (spectrum (result (real-dtype dtype) least)
                       (result dtype m (if full? m least))
                       (result dtype (if full? n least) n)))
      ((eigh) (spectrum (result (real-dtype dtype) n) (result dtype n n)))
      ((eig) (spectrum (result (complex-dtype dtype) n)
                       (result (complex-dtype dtype) n n)))
      ((determinant) (if (memq 'log params)
                         (list (result dtype) (result (real-dtype dtype)))
                         (list (result dtype))))
      ((solve solve-triangular) (list (result dtype n k)))
      ((least-squares) (list (result dtype n k) (result 's64))))))

(define (lapack-type operands params)
  (match (lapack-result-types operands params)
    (((dtype . shape)) (values dtype shape))
    (types (values types #()))))

(define (lower-lapack operands params)
  (kernel-call (first params)
               #:integers (map (lambda (option) (if (memq option params) 1 0))
                               '(upper unit-diagonal full lenient))
               #:infallible? (and (memq 'lenient params) #t)
               #:reals (list (or (find real? params) -1.0))))

;; (morph primitives derivatives lapack) adds its rules for transforms.
(define-primitive (lapack-primitive lapack)
  #:type lapack-type
  #:lower lower-lapack
  #:labels (lambda (shapes result-shapes params)
             (batch-labels shapes result-shapes (car shapes) 2)))

(define (make-lapack operands params)
  "Return the list of the results of the routine that PARAMS describe."
  (let ((node (apply-primitive lapack-primitive operands params)))
    (if (pair? (dtype-of node)) (results-of node) (list node))))
