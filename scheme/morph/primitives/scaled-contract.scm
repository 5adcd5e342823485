;;; The contraction of operands that have a scale for each block, which its
;;; kernel applies as it reads them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives scaled-contract)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives contract)
  #:use-module (morph primitives derivatives contract)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (make-scaled-contract
            scaled))

(define (make-scaled-contract a a-scale b b-scale dtype contracting batch)
  "Like make-contract, with each block of A and B first multiplied, in DTYPE, by
its entry of a scale that is not #f."
  (let ((operands (filter identity (list a b a-scale b-scale))))
    (cond ((or (null? (cddr operands)) (known-zero? (size-of a))
               (known-zero? (size-of b)))
           (make-contract a b dtype contracting batch))
          ;; Only the plain contraction reads quantized blocks, and blocks of a
          ;; run-time length would change with its value.
          ((or (quantized? a) (quantized? b)
               (has-sizes? (map shape-of operands)))
           (make-contract (scaled a a-scale dtype) (scaled b b-scale dtype)
                          dtype contracting batch))
          (else (apply-primitive scaled-contract-primitive operands
                                 (list (list (and a-scale #t) (and b-scale #t))
                                       dtype contracting batch #f #f))))))

(define (by-role items params)
  "Return ITEMS, one for each operand, as (a b a-scale b-scale), with #f for a
scale that is absent."
  (match (car params)
    ((#t #t) items)
    ((#t #f) (append items '(#f)))
    ((#f #t) (list (first items) (second items) #f (third items)))))

;;; Blocks

(define (extents-of x)
  (vector->list (shape-of x)))

(define (split-axes extents scale)
  "Return the axes that EXTENTS split into: for each, the blocks of SCALE and
the place in a block, as (extent . in-block?).  Dropping those of extent 1 keeps
the rank within its limit."
  (remove (lambda (axis) (= (car axis) 1))
          (append-map (lambda (extent blocks)
                        `((,blocks . #f) (,(quotient extent blocks) . #t)))
                      extents (extents-of scale))))

(define (split-shape axes)
  (list->vector (map car axes)))

(define (spread scale extents)
  "Return SCALE with each entry repeated over its block of EXTENTS."
  (let ((axes (split-axes extents scale)))
    (broadcast (reshape scale (list->vector
                               (map (lambda (axis) (if (cdr axis) 1 (car axis)))
                                    axes)))
               (split-shape axes))))

(define (scaled x scale dtype)
  "Return X in DTYPE with each block multiplied by its entry of SCALE; or X
itself if that is #f."
  (if scale
      (let ((factors (spread (cast scale dtype) (extents-of x))))
        (reshape (multiply (cast (reshape x (shape-of factors)) dtype) factors)
                 (shape-of x)))
      x))

(define (block-sums x scale)
  "Return the sum of each of X's blocks, in the shape of SCALE."
  (let ((axes (split-axes (extents-of x) scale)))
    (reshape (sum-along (reshape x (split-shape axes))
                        (filter-map (lambda (axis i) (and (cdr axis) i))
                                    axes (iota (length axes))))
             (shape-of scale))))

;;; Lowering

(define (suits-kernel? a b params)
  (not (or (dtype-complex? (car params)) (only-products? a b params))))

(define (lower operands params)
  (match (cons params operands)
    ((((a? b?) . (and params (_ terms (a-batch b-batch) . _))) a b . _)
     (and (suits-kernel? a b params)
          (matrix-like? a b params)
          (kernel-call 'scaled-contract
                       #:infallible? #t
                       #:integers `(,(engine-number) ,@(map car terms)
                                    ,@(append-map list a-batch b-batch)
                                    ,(if a? 2 0)
                                    ,(if b? (1- (length operands)) 0))
                       #:flops (contraction-flops (list a b) params)
                       #:attach 'epilogue)))))

(define (scale-as-matrices scale x batch rows columns)
  "Return the scale for as-matrices of X.  Among axes that merge, only the last
can have blocks, so SCALE is repeated along the others."
  (define (outer axes) (if (null? axes) '() (drop-right axes 1)))
  (let* ((repeated (append (outer rows) (outer columns)))
         (extents (map (lambda (axis)
                         (extent-of (if (memv axis repeated) x scale) axis))
                       (iota (rank-of x)))))
    (as-matrices (reshape (spread scale extents) (list->vector extents))
                 batch rows columns)))

(define (composed operands params)
  (match (cons (cdr params) (by-role operands params))
    (((and plain (dtype (a-terms b-terms) (a-batch b-batch) . _))
      a b a-scale b-scale)
     (if (or (matrix-like? a b plain) (not (suits-kernel? a b plain)))
         (make-contract (scaled a a-scale dtype) (scaled b b-scale dtype) dtype
                        (second plain) (third plain))
         (let ((rank (length a-batch))
               (rows (free-axes a a-terms a-batch))
               (columns (free-axes b b-terms b-batch)))
           (reshape
            (make-scaled-contract
             (as-matrices a a-batch rows a-terms)
             (and a-scale (scale-as-matrices a-scale a a-batch rows a-terms))
             (as-matrices b b-batch b-terms columns)
             (and b-scale (scale-as-matrices b-scale b b-batch b-terms columns))
             dtype `((,(1+ rank)) (,rank)) (list (iota rank) (iota rank)))
            (call-with-values
                (lambda ()
                  ((primitive-type scaled-contract-primitive) operands params))
              (lambda (dtype shape) shape))))))))

;;; Transforms

(define (jvp operands tangents result params _)
  "The product is linear in each operand."
  (apply add-tangents
         (map (lambda (tangent i)
                (and tangent
                     (apply-primitive scaled-contract-primitive
                                      (append (take operands i) (list tangent)
                                              (drop operands (1+ i)))
                                      params)))
              tangents (iota (length operands)))))

(define (scaled-cotangent cotangent x other other-scale first? params)
  "Return the cotangent of the factor X, as it is once it has been scaled."
  ;; It stands for OTHER, and cannot be the very node that the cotangent is.
  (define marker (zeros-like other))
  (define (contract operands params)
    (match (cons params operands)
      (((dtype contracting batch . _) (? (lambda (y) (eq? y marker))) b)
       (make-scaled-contract other other-scale b #f dtype contracting batch))
      (((dtype contracting batch . _) a _)
       (make-scaled-contract a #f other other-scale dtype contracting batch))))
  (let ((own (zeros (dtype-of cotangent) (shape-of x))))
    (any identity
         (contract-transpose contract cotangent
                             (if first? (list own marker) (list marker own))
                             (list first? (not first?)) params))))

(define (transpose cotangent operands linear params _)
  (match (by-role operands params)
    ((a b a-scale b-scale)
     (let* ((role (list-index identity (by-role linear params)))
            (first? (even? role))
            (x (if first? a b))
            (scale (if first? a-scale b-scale))
            (dtype (dtype-of cotangent))
            (whole (scaled-cotangent cotangent x (if first? b a)
                                     (if first? b-scale a-scale) first?
                                     (cdr params))))
       (map (lambda (operand linear?)
              (and linear?
                   (cast-cotangent
                    (if (< role 2)
                        (scaled whole scale dtype)
                        (block-sums (multiply whole (cast x dtype)) scale))
                    (dtype-of operand))))
            operands linear)))))

(define (batch-rule operands batched size params _)
  (define (shifted axes) (map 1+ axes))
  (match params
    ((scaled dtype contracting batch . rest)
     (apply-primitive scaled-contract-primitive
                      (ensure-all-batched operands batched size)
                      `(,scaled ,dtype ,(map shifted contracting)
                        ,(map (lambda (axes) (cons 0 (shifted axes))) batch)
                        ,@rest)))))

;; Operands: A and B, then the scale of either or each.  A scale has its
;; operand's rank, extents that divide its operand's, and a dtype no wider than
;; the result's.
;; Params: (scaled . params), whether A and B have scales, and the params of the
;; contract primitive.
(define-primitive (scaled-contract-primitive scaled-contract)
  #:type (lambda (operands params)
           ((primitive-type contract-primitive) (take operands 2) (cdr params)))
  #:lower lower
  #:composed composed
  #:jvp jvp
  #:transpose transpose
  #:batch batch-rule)
