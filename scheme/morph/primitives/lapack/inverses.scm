;;; The tangents of what comes from a matrix's inverse: solutions, determinants
;;; and pseudo-inverses.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives lapack inverses)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives alias)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives lapack)
  #:use-module (morph primitives lapack matrices)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives scan)
  #:use-module (morph primitives view)
  #:export (solution-tangent
            least-squares-tangent
            determinant-tangents
            as-pseudo-inverse))

;;; Square systems

(define (part-read a params)
  "Return what the solving routine of PARAMS reads of A."
  (cond ((eq? (car params) 'solve) a)
        ((memq 'unit-diagonal params)
         (if (memq 'upper params) (strictly-upper a) (strictly-lower a)))
        (else (if (memq 'upper params) (upper a) (lower a)))))

(define (imbalance da db x)
  "Return DB less DA times X.  One of the first two may be #f."
  (add-tangents db (and da (negative (product da x)))))

(define (solution-tangent a da db x params)
  (car (make-lapack (list a (imbalance (and da (part-read da params)) db x))
                    params)))

;;; Determinants

(define (inverse-unless singular a)
  "Return the inverses of A, but the identity for those that are SINGULAR."
  (let ((ones (identity-like a)))
    (solve (where singular ones a) ones)))

(define (adjugate-by-svd a)
  (define (determinant x)
    (car (make-lapack (list x) '(determinant))))
  (match-let* (((s u vh) (make-lapack (list a) '(svd vectors)))
               (axis (row-axis a))
               (others (multiply (make-scan 'prod s axis #:exclusive? #t)
                                 (make-scan 'prod s axis #:exclusive? #t
                                            #:reverse? #t))))
    (multiply (for-each-matrix (multiply (determinant u) (determinant vh)))
              (product (multiply (adjoint vh)
                                 (as-row (cast others (dtype-of a))))
                       (adjoint u)))))

(define (adjugate a determinant)
  (let* ((determinant (for-each-matrix determinant))
         (singular (same determinant 0))
         ;; The unused branch gets a matrix that is quick to decompose, and
         ;; whose distinct singular values keep higher derivatives finite.
         (steps (cast (add (make-iota (width a)) 1) (dtype-of a)))
         (harmless (multiply (identity-like a)
                             (elementwise 'exp (divide steps
                                                       (* -1 (width a)))))))
    (where singular
           (adjugate-by-svd (where singular a harmless))
           (multiply determinant (inverse-unless singular a)))))

(define (trace-of-product a b)
  (sum-along (multiply (transposed a) b) (list (row-axis a) (column-axis a))))

(define (determinant-tangents a t results options)
  (match results
    ((determinant) (list (trace-of-product (adjugate a determinant) t)))
    ((sign _)
     (let* ((singular (for-each-matrix (same sign 0)))
            (slope (trace-of-product
                    (where singular +nan.0 (inverse-unless singular a)) t)))
       (list (and (dtype-complex? (dtype-of a))
                  (multiply sign (imaginary-part slope)))
             (real-of slope))))))

;;; Pseudo-inverses, whose rank is taken to stay the same

(define (pseudo-inverse-jvp operands tangents p . _)
  (let ((a (cadr operands))
        (t (cadr tangents)))
    ;; No product has the greater extent on both sides.
    (define (of-tall a t p)
      (let ((back (product (product p (adjoint p)) (adjoint t)))
            (across (product (product (adjoint t) (adjoint p)) p)))
        (subtract (add back across)
                  (add (product (add (product p t) (product back a)) p)
                       (product (product p a) across)))))
    (and t
         (if (>= (height a) (width a))
             (of-tall a t p)
             (adjoint (of-tall (adjoint a) (adjoint t) (adjoint p)))))))

;; Operands: the value, then the matrices.
(define-primitive (pseudo-inverse-primitive pseudo-inverse)
  #:kind 'reshape
  #:type first-operand-type
  #:jvp pseudo-inverse-jvp
  #:batch (lambda (operands batched size . _)
            (apply as-pseudo-inverse
                   (ensure-all-batched operands batched size))))

(define (as-pseudo-inverse p a)
  "Return P, with the derivative of the pseudo-inverse of A, which it is.
Unlike that of the singular vectors, it is finite where singular values repeat."
  (if (and (traced? a) (positive? (size-of a)))
      (apply-primitive pseudo-inverse-primitive (list (stop-gradient p) a) #f)
      p))

(define (pseudo-inverse a rank)
  (match-let* (((s u vh) (make-lapack (list a) '(svd vectors)))
               (kept (less (make-iota (width u)) (as-column rank)))
               (scales (cast (where kept (divide 1 s) 0) (dtype-of a))))
    (as-pseudo-inverse (product (multiply (adjoint vh) (as-row scales))
                                (adjoint u))
                       a)))

(define (least-squares-tangent a b da db x rank)
  (let ((p (pseudo-inverse a rank)))
    (add-tangents
     (product p (imbalance da db x))
     (and da (product p (adjoint p) (adjoint da) (subtract b (product a x))))
     (and da (let ((across (product (adjoint da) (adjoint p) x)))
               (subtract across (product p a across)))))))
