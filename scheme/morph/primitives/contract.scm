;;; The contract primitive: sums of products along paired axes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives contract)
  #:use-module (ice-9 match)
  #:use-module (ice-9 receive)
  #:use-module (morph core dtypes)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives blas backend)
  #:use-module (morph primitives blas steps)
  #:use-module (morph primitives declined)
  #:use-module (morph primitives derivatives contract)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (contract-primitive
            contract-routine
            accumulator-dtype
            make-contract
            make-matrix-product
            make-ragged-contract
            only-products?
            matrix-like?
            as-matrices
            contraction-flops
            engine-number
            sum-over))

;; Operands: A and B, of any dtypes; and with segments, their s64 offsets.
;; Params: (dtype contracting batch routine segments), where
;;
;;   DTYPE        is the result's.  A and B are converted to it, multiplied and
;;                added in it.  It is one that accumulator-dtype returns.
;;   CONTRACTING  and BATCH are each (a-axes b-axes), of equal extents.  The
;;                result has the batch axes, A's free ones, then B's.
;;   ROUTINE      is gemm, gemv or dot if a user's backend may do it; or #f.
;;   SEGMENTS     is #f; or rows, if the offsets divide the rows of (N K) among
;;                the matrices of (E K M); or contracting, if they divide the
;;                terms of (K N) by (N M) into E products.
(define-primitive (contract-primitive contract)
  #:type (lambda (operands params) (contract-type operands params))
  #:lower (lambda (operands params) (lower operands params))
  #:composed (lambda (operands params) (composed operands params))
  #:labels (lambda (shapes result-shapes params) (labels shapes params))
  #:jvp (lambda (operands tangents result params argument)
          (product-jvp (lambda (operands) (contract operands params))
                       operands tangents))
  #:transpose (lambda (cotangent operands linear params argument)
                (contract-transpose contract cotangent operands linear params))
  #:batch (lambda (operands batched size params argument)
            (contract-batch contract operands batched size params)))

(define (contract operands params)
  (apply-primitive contract-primitive operands params))

(define contract-routine fourth)

(define (accumulator-dtype dtype)
  "Return the dtype in which a contraction that yields DTYPE is computed."
  (case dtype
    ((f16 bf16) 'f32)
    ((s8 s16) 's32)
    ((u8 u16) 'u32)
    ;; A count of true terms must not wrap to 0.
    ((bool) 's64)
    (else (widened-dtype dtype))))

(define (extents x axes)
  (map (lambda (axis) (extent-of x axis)) axes))

(define (size-along x axes)
  (apply * (extents x axes)))

(define (contract-type operands params)
  (match (cons params operands)
    (((dtype (a-terms b-terms) (a-batch b-batch) _ #f) a b)
     (values dtype
             (list->vector (append (extents a a-batch)
                                   (extents a (free-axes a a-terms a-batch))
                                   (extents b (free-axes b b-terms b-batch))))))
    (((dtype _ _ _ 'rows) a b offsets)
     (values dtype (vector (extent-of a 0) (extent-of b 2))))
    (((dtype _ _ _ 'contracting) a b offsets)
     (values dtype (vector (1- (size-of offsets))
                           (extent-of a 0) (extent-of b 1))))))

(define (labels shapes params)
  (match (cons params (map vector-length shapes))
    (((_ (a-terms b-terms) (a-batch b-batch) _ #f) a-rank b-rank)
     (let ((paired (map cons (append b-terms b-batch) (append a-terms a-batch)))
           (own (lambda (axis) (+ a-rank axis))))
       (values (list (iota a-rank)
                     (map (lambda (axis) (or (assv-ref paired axis) (own axis)))
                          (iota b-rank)))
               (list (append a-batch
                             (other-axes (map cdr paired) a-rank)
                             (map own (other-axes (map car paired) b-rank)))))))
    ;; Segments of rows, or of terms, keep that axis whole.
    (((_ _ _ _ 'rows) . _) (values '((#f 0) (#f 0 1) (#f)) '((#f 1))))
    (((_ _ _ _ 'contracting) . _) (values '((0 #f) (#f 1) (#f)) '((#f 0 1))))))

(define* (make-contract a b dtype contracting batch #:optional routine)
  "Return the contraction of A and B, whose axes the caller has checked."
  (contract (list a b) (list dtype contracting batch routine #f)))

(define (make-ragged-contract a b offsets dtype segments)
  (contract (list a b offsets) (ragged-params dtype segments)))

(define f32-product '(f32 ((1) (0)) (() ()) gemm #f))
(define f64-product '(f64 ((1) (0)) (() ()) gemm #f))

(define (make-matrix-product a b)
  "Like make-contract, and quicker, for two matrices of f32 or two of f64."
  (let ((dtype (dtype-of a)))
    (make-node contract-primitive
               (if (eq? dtype 'f32) f32-product f64-product)
               (list a b) #f dtype
               (check-shape (vector (extent-of a 0) (extent-of b 1))) 1)))

;;; Lowering

;; Below these extents, a loop over matrices costs more than it saves.
(define few-rows 32)
(define few-terms 64)

(define (only-products? a b params)
  "Return true if a fused program does better than the kernel, because there is
no sum, or only a batch of short inner products."
  (match params
    ((_ (a-terms b-terms) (a-batch b-batch) . _)
     (or (null? a-terms)
         (and (pair? a-batch)
              (< (size-along a a-terms) few-terms)
              (= 1 (size-along a (free-axes a a-terms a-batch))
                 (size-along b (free-axes b b-terms b-batch))))))))

(define (matrix-like? a b params)
  "Return true if the kernel can read A and B as batches of matrices.  It has
one axis of terms and one of columns, and loops over rows that do not merge."
  (match params
    ((_ (a-terms b-terms) (a-batch b-batch) . _)
     (let ((rows (free-axes a a-terms a-batch)))
       (and (= (length a-terms) 1)
            (<= (length (free-axes b b-terms b-batch)) 1)
            (or (null? rows)
                (equal? rows (iota (length rows) (car rows)))
                (>= (extent-of a (last rows)) few-rows)))))))

(define (engine-number)
  "Return the value of C's enum engine for the backend in use."
  (if (eq? (backend-engine (backend-in-use)) 'fastest) 1 0))

(define (contraction-flops operands params)
  (match (cons params operands)
    (((dtype (_ b-terms) (_ b-batch) _ segments) a b . _)
     (* (if (dtype-complex? dtype) 8 2)
        (size-of a)
        (if segments
            (extent-of b (1- (rank-of b)))
            (size-along b (free-axes b b-terms b-batch)))))))

;; A backend multiplies one matrix at a time.  Its rows are along the last free
;; axis of A and its columns along that of B, if the routine has any.
(define (matrix-axes a b params)
  "Return the lists of the axes of the rows and of the columns, and then of the
other free axes of A and of B."
  (match params
    ((_ (a-terms b-terms) (a-batch b-batch) routine _)
     (let* ((a-free (free-axes a a-terms a-batch))
            (b-free (free-axes b b-terms b-batch))
            (rows (if (or (null? a-free) (eq? routine 'dot)) 0 1))
            (columns (if (and (pair? b-free) (eq? routine 'gemm)) 1 0)))
       (values (take-right a-free rows) (take-right b-free columns)
               (drop-right a-free rows) (drop-right b-free columns))))))

(define (user-backend a b params)
  "Return the user's backend that is to contract A and B, or #f."
  (match params
    ((_ (a-terms _) _ routine _)
     (and routine
          (receive (rows columns . _) (matrix-axes a b params)
            (backend-for-product routine
                                 (promote-dtypes (dtype-of a) (dtype-of b))
                                 (size-along a rows) (size-along a a-terms)
                                 (size-along b columns)))))))

(define (lower operands params)
  (define (kernel name . integers)
    (kernel-call name #:integers (cons (engine-number) integers)
                 #:flops (contraction-flops operands params)
                 #:attach 'epilogue
                 ;; Offsets may be out of range.
                 #:infallible? (eq? name 'contract)))
  (match (cons params operands)
    (((_ _ _ _ (? symbol?)) . _) (kernel 'ragged-contract))
    (((dtype (a-terms b-terms) (a-batch b-batch) routine _) a b)
     (cond ((user-backend a b params)
            => (lambda (backend)
                 (and (eq? (dtype-of a) (dtype-of b))
                      (matrix-batches? a b params)
                      (product-step backend routine
                                    (contraction-flops operands params)
                                    (length a-batch)))))
           ((and (matrix-like? a b params) (not (only-products? a b params)))
            (apply kernel 'contract (car a-terms) (car b-terms)
                   (append-map list a-batch b-batch)))
           (else #f)))))

;;; Composed forms

(define (sum-over x axes)
  "Return X summed over AXES in its own dtype, which is an accumulator's."
  (let ((dtype (dtype-of x)))
    (cond ((null? axes) x)
          ((zero? (size-along x axes))
           (broadcast (make-constant 0 dtype)
                      (shape-select (shape-of x)
                                    (other-axes axes (rank-of x)))))
          (else
           (cast (make-reduce 'sum
                              (cast x (case dtype
                                        ((s32) 's64)
                                        ((u32) 'u64)
                                        (else dtype)))
                              axes)
                 dtype)))))

(define (arrange x axes)
  "Return X with its axes in the order of AXES, in which #f adds one of 1."
  (make-view x
             (list->vector (map (lambda (axis) (if axis (extent-of x axis) 1))
                                axes))
             (map (lambda (axis) (if axis `((,axis . 1)) '())) axes)
             (make-list (rank-of x) 0)))

(define (sum-of-products a b params)
  (match params
    ((dtype (a-terms b-terms) (a-batch b-batch) . _)
     (let* ((rows (free-axes a a-terms a-batch))
            (columns (free-axes b b-terms b-batch))
            (absent (lambda (axes) (map not axes)))
            (a (arrange a (append a-batch rows (absent columns) a-terms)))
            (b (arrange b (append b-batch (absent rows) columns b-terms))))
       (sum-over (make-map-2 (scalar-op 'multiply)
                             (cast a dtype) (cast b dtype))
                 (iota (length a-terms) (- (rank-of a) (length a-terms))))))))

(define (as-matrices x batch rows columns)
  "Return X with the axes BATCH, then one for all of ROWS and one for COLUMNS."
  (define (merged outer inner)
    (reshape (permute x (append batch outer inner))
             (list->vector (append (extents x batch)
                                   (list (size-along x outer)
                                         (size-along x inner))))))
  ;; Axes that merge in X's own order need no copy.
  (if (and (pair? rows) (pair? columns) (< (car columns) (car rows)))
      (transposed (merged columns rows))
      (merged rows columns)))

(define (product-of-matrices a b params shape)
  (match params
    ((dtype (a-terms b-terms) (a-batch b-batch) . _)
     (let* ((rank (length a-batch))
            (rows (free-axes a a-terms a-batch))
            (columns (free-axes b b-terms b-batch)))
       (reshape (make-contract (as-matrices a a-batch rows a-terms)
                               (as-matrices b b-batch b-terms columns)
                               dtype `((,(1+ rank)) (,rank))
                               (list (iota rank) (iota rank)))
                shape)))))

(define (product-for-backend a b params)
  "Return the contraction of A and B as one of two batches of matrices."
  (define-values (rows columns a-loops b-loops) (matrix-axes a b params))
  (match params
    ((dtype (a-terms b-terms) (a-batch b-batch) routine _)
     (let* ((outer (extents a (append a-batch a-loops)))
            (batch (append outer (extents b b-loops)))
            (rank (length batch)))
       (define (matrices x axes absent-from absent rows columns)
         ;; X is repeated along the ABSENT axes of the batch.
         (let* ((x (as-matrices (cast x dtype) axes rows columns))
                (own (iota (rank-of x))))
           (broadcast (arrange x (append (take own absent-from) (map not absent)
                                         (drop own absent-from)))
                      (list->vector
                       (append batch (extents x (take-right own 2)))))))
       (let ((product
              (make-contract
               (matrices a (append a-batch a-loops) (length outer) b-loops
                         rows a-terms)
               (matrices b (append b-batch b-loops) (length b-batch) a-loops
                         b-terms columns)
               dtype `((,(1+ rank)) (,rank)) (list (iota rank) (iota rank))
               routine)))
         (permute product `(,@(iota (length outer)) ,rank
                            ,@(iota (length b-loops) (length outer))
                            ,(1+ rank))))))))

(define (composed operands params)
  (match (cons params operands)
    (((_ _ _ _ (? symbol?)) . _)
     (raise-declined 'ragged-contract (map dtype-of operands)))
    ((_ a b)
     (receive (dtype shape) (contract-type operands params)
       (cond ((user-backend a b params)
              (reshape (product-for-backend a b params) shape))
             ((or (matrix-like? a b params) (only-products? a b params))
              (sum-of-products a b params))
             (else (product-of-matrices a b params shape)))))))
