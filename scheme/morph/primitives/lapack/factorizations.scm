;;; The tangents of factorizations and spectra.  Each procedure takes the
;;; matrices A, their tangent T, the list of the routine's results, and its
;;; options; and returns the list of the results' tangents.
;;;
;;; A matrix that must be Hermitian varies only among those that are.  A complex
;;; eigenvector or singular vector has no determined phase, so only what does
;;; not depend on that has a meaningful derivative.  Those of a repeated value
;;; are determined only as a space: see turns-transpose.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives lapack factorizations)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives gather)
  #:use-module (morph primitives lapack)
  #:use-module (morph primitives lapack matrices)
  #:use-module (morph primitives lines)
  #:use-module (morph primitives reduce)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (cholesky-tangents
            lu-tangents
            qr-tangents
            svd-tangents
            eigh-tangents
            eig-tangents))

;;; Triangular factors

(define (cholesky-tangents a t results options)
  (let* ((l (car results))
         (inner (solve-lower l (adjoint (solve-lower l (hermitian-part t))))))
    (list (product l (where (on-diagonal inner) (multiply inner 1/2)
                            (lower inner))))))

(define (beyond-square a axis)
  "Return the part of A that lies past its top left square along AXIS."
  (let ((size (min (height a) (width a))))
    (line-part a axis size (- (extent-of a axis) size))))

(define (reorder-rows a order)
  (make-gather a (list (as-column order)) (shape-of a)
               `(,@(iota (row-axis a)) #f ,(column-axis a)) (list (row-axis a))
               'clamp))

(define (lu-tangents a t results options)
  (match-let* (((both order) results)
               (t (reorder-rows t order))
               (square (top-left both))
               (l (add (strictly-lower square) (identity-like square)))
               (u (upper square))
               (inner (divide-by-upper (solve-lower l (top-left t)) u))
               (dl (product l (strictly-lower inner)))
               (du (product (upper inner) u)))
    (define (extended axis rest)
      (join-lines (add dl du)
                  (rest (beyond-square t axis) (beyond-square both axis))
                  axis))
    (list (cond ((> (height a) (width a))
                 (extended (row-axis a)
                           (lambda (t below)
                             (divide-by-upper (subtract t (product below du))
                                              u))))
                ((< (height a) (width a))
                 (extended (column-axis a)
                           (lambda (t right)
                             (solve-lower l (subtract t (product dl right))))))
                (else (add dl du)))
          #f)))

(define (refuse-completion a keyword)
  (raise-morph-error
   'unsupported "the vectors that ~a adds for the shape ~a have no derivative"
   keyword (vector->list (shape-of a))
   #:hint "they are not unique: leave that keyword out"))

(define (tall-qr-tangents t q r)
  (let* ((scaled (divide-by-upper t r))
         (inner (product (adjoint q) scaled))
         ;; INNER is this triangle plus a rotation, which keeps Q orthonormal.
         (triangle (where (on-diagonal inner) (hermitian-part inner)
                          (upper (add inner (adjoint inner))))))
    (list (subtract scaled (product q triangle)) (product triangle r))))

(define (qr-tangents a t results options)
  (when (and (memq 'full options) (> (height a) (width a)))
    (refuse-completion a #:complete?))
  (match-let (((q r) results)
              (axis (column-axis a)))
    (if (>= (height a) (width a))
        (tall-qr-tangents t q r)
        (match (tall-qr-tangents (top-left t) q (top-left r))
          ((dq dr)
           (list dq (join-lines dr
                                (add (product (adjoint dq)
                                              (beyond-square a axis))
                                     (product (adjoint q)
                                              (beyond-square t axis)))
                                axis)))))))

;;; Spectra

(define (with-vectors routine a results options)
  (if (memq 'vectors options)
      results
      (make-lapack (list a) (list routine 'vectors))))

(define (over-gaps x gaps)
  "Return the square X divided by GAPS, but 0 on the diagonal, where they are."
  (let ((mask (on-diagonal x)))
    (where mask 0 (over x (cast (where mask 1 gaps) (dtype-of x))))))

(define (differences w)
  (subtract (as-row w) (as-column w)))

(define (column-products a b)
  "Return the inner product of each column of A with the same one of B."
  (sum-along (multiply (conjugate a) b) (list (row-axis a))))

(define (turns inner w)
  "Return the Hermitian INNER over the gaps between the values W, but for its
diagonal.  That is how the values move, and the rest how their vectors turn."
  (where (on-diagonal inner) inner (over-gaps inner (differences w))))

(define (negligible x whole)
  "Return the mask of where the square X is within the rounding of WHOLE."
  (let ((sizes (elementwise 'abs whole))
        (ulp (if (eq? (real-dtype (dtype-of x)) 'f32) 1.2e-7 2.3e-16)))
    (elementwise 'less-equal (elementwise 'abs x)
                 (multiply (for-each-matrix
                            (make-reduce 'max sizes
                                         (list (row-axis x) (column-axis x))))
                           (* 8 (width x) ulp)))))

(define (turns-transpose c operands . _)
  ;; What depends only on the space of a repeated value's vectors gives them a
  ;; Hermitian cotangent, whose quotients by the gaps would cancel.  If the
  ;; values are used too, what is left needs more than first derivatives to
  ;; tell, and is not finite.
  (let* ((w (cadr operands))
         (unused (same (diagonal c) 0))
         (cancels (fold (lambda (a b) (elementwise 'and a b))
                        (negligible (differences w) (as-row w))
                        (list (as-row unused) (as-column unused)
                              (negligible (subtract c (adjoint c)) c)))))
    (list (turns (where (elementwise 'and cancels
                                     (elementwise 'not (on-diagonal c)))
                        0 c)
                 w)
          #f)))

;; Operands: those of turns.
(define-primitive (turns-primitive turns)
  #:type first-operand-type
  #:composed (lambda (operands params) (apply turns operands))
  #:transpose turns-transpose)

(define (spectrum-tangents inner w)
  "Return the tangent of the values W, and the matrix that turns their vectors."
  (let ((both (apply-primitive turns-primitive (list inner w) #f)))
    (values (real-of (diagonal both)) (where (on-diagonal both) 0 both))))

(define (eigh-tangents a t results options)
  (match-let* (((w v) (with-vectors 'eigh a results options))
               (moved (product (hermitian-part t) v)))
    (if (memq 'vectors options)
        (let-values (((dw turn) (spectrum-tangents (product (adjoint v) moved)
                                                   w)))
          (list dw (product v turn)))
        (list (real-of (column-products v moved))))))

(define (eig-tangents a t results options)
  (match-let* (((w v) (with-vectors 'eig a results options))
               (inner (solve v (product (cast t (dtype-of v)) v))))
    (cons (diagonal inner)
          (if (memq 'vectors options)
              (let ((dv (product v (over-gaps inner (differences w)))))
                ;; Each column keeps its length.
                (list (subtract dv
                                (multiply v (as-row (column-products v dv))))))
              '()))))

(define (singular-tangents t s u v moved)
  "Return the tangents of S, U and the adjoint of V.  MOVED is T times V."
  (define inner (product (adjoint u) moved))
  ;; The two parts of INNER turn U and V alike, and oppositely.
  (define-values (ds together) (spectrum-tangents (hermitian-part inner) s))
  (let* ((s (cast s (dtype-of t)))
         (zero (same s 0))
         (inverse (as-row (where zero 0 (divide 1 (where zero 1 s)))))
         (skew (multiply (subtract inner (adjoint inner)) 1/2))
         (against (over-gaps skew (add (as-row s) (as-column s))))
         (phases (where (on-diagonal inner) (multiply skew inverse) 0)))
    (define (tangent basis turn moved inner)
      (let ((within (product basis turn)))
        (if (> (height basis) (width basis))
            (add within
                 (multiply (subtract (moved) (product basis inner)) inverse))
            within)))
    (list ds
          (tangent u (add (add together against) phases) (const moved) inner)
          (adjoint (tangent v (subtract together against)
                            (lambda () (product (adjoint t) u))
                            (adjoint inner))))))

(define (svd-tangents a t results options)
  (when (and (memq 'full options) (not (= (height a) (width a))))
    (refuse-completion a #:full?))
  (match-let* (((s u vh) (with-vectors 'svd a results options))
               (v (adjoint vh))
               (moved (product t v)))
    (if (memq 'vectors options)
        (singular-tangents t s u v moved)
        (list (real-of (column-products u moved))))))
