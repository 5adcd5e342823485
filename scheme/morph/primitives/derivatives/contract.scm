;;; How the contract primitive is differentiated and batched.  Each rule takes
;;; CONTRACT, which applies the primitive to a list of operands and its params.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives derivatives contract)
  #:use-module (ice-9 match)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives check)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (free-axes
            ragged-params
            matrix-batches?
            product-jvp
            stand-for-members
            contract-transpose
            contract-batch))

(define (free-axes x contracting batch)
  (other-axes (append contracting batch) (rank-of x)))

(define (ragged-params dtype segments)
  (list dtype (if (eq? segments 'rows) '((1) (1)) '((1) (0))) '(() ()) #f
        segments))

(define (matrix-batches? a b params)
  "Return true if the last two axes of A and B are matrices to be multiplied,
and all the others their batch."
  (match params
    ((_ contracting batch . _)
     (let ((rank (length (first batch))))
       (and (= (rank-of a) (rank-of b) (+ rank 2))
            (equal? contracting `((,(1+ rank)) (,rank)))
            (equal? batch (list (iota rank) (iota rank))))))))

(define (product-jvp product operands tangents)
  "Return the tangent of PRODUCT of the list OPERANDS, which is linear in each
of the first two."
  (match (cons operands tangents)
    (((a b . others) da db . _)
     (add-tangents (and da (product (cons* da b others)))
                   (and db (product (cons* a db others)))))))

;;; Transposition

(define (unpermute x axes)
  "Return the view whose axis number AXES[i] is axis i of X."
  (permute x (map (lambda (axis) (list-index (lambda (a) (= a axis)) axes))
                  (iota (length axes)))))

(define (factor-cotangent contract cotangent own other first? routine)
  "Return the cotangent of a factor, which is the FIRST? or the second.  OWN and
OTHER are the (operand terms batch) of it and of the other factor.  A user's
backend may compute it, if the product had a ROUTINE."
  (match (list own other)
    (((x x-terms x-batch) (y y-terms y-batch))
     (let* ((x-free (free-axes x x-terms x-batch))
            (y-free (free-axes y y-terms y-batch))
            (batch (iota (length x-batch)))
            (summed (iota (length y-free)
                          (+ (length batch) (if first? (length x-free) 0))))
            (terms (map (lambda (axis)
                          (assv-ref (map cons y-terms x-terms) axis))
                        (sort y-terms <))))
       (define (product a b contracting batch)
         (contract (list a b) (list (dtype-of cotangent) contracting batch
                                    (and routine (pair? summed) 'gemm) #f)))
       ;; Of the two orders, take the one that writes X's last axis last.
       (if (memv (1- (rank-of x)) x-free)
           (unpermute (product y cotangent (list y-free summed)
                               (list y-batch batch))
                      (append x-batch terms x-free))
           (unpermute (product cotangent y (list summed y-free)
                               (list batch y-batch))
                      (append x-batch x-free terms)))))))

(define (cotangent-of contract cotangent operands params first?)
  (define (ragged segments a b)
    (contract (list a b (third operands))
              (ragged-params (dtype-of cotangent) segments)))
  (match (cons params operands)
    (((_ _ _ _ 'rows) a b _)
     (if first?
         (ragged 'rows cotangent (transposed b))
         (ragged 'contracting (transposed a) cotangent)))
    (((_ _ _ _ 'contracting) a b _)
     (if first?
         (transposed (ragged 'rows b (transposed cotangent)))
         (ragged 'rows (transposed a) cotangent)))
    (((_ (a-terms b-terms) (a-batch b-batch) routine #f) a b)
     (let ((left (list a a-terms a-batch))
           (right (list b b-terms b-batch)))
       (cond ((and routine (matrix-batches? a b params))
              (contract (if first?
                            (list cotangent (transposed b))
                            (list (transposed a) cotangent))
                        params))
             (first?
              (factor-cotangent contract cotangent left right #t routine))
             (else
              (factor-cotangent contract cotangent right left #f routine)))))))

(define (contract-transpose contract cotangent operands linear params)
  (map (lambda (x linear? position)
         (and linear?
              (cast-cotangent (cotangent-of contract cotangent operands params
                                            (zero? position))
                              (dtype-of x))))
       operands linear (iota (length operands))))

;;; Batching

(define (dense-batch contract operands batched params)
  (match (list operands batched params)
    (((a b) (a? b?) (dtype terms batch routine _))
     (define (shifted axes)
       (map (lambda (axes batched?) (if batched? (map 1+ axes) axes))
            axes batched))
     (let* ((both? (and a? b?))
            (product (contract operands
                               (list dtype (shifted terms)
                                     (if both?
                                         (map cons '(0 0) (shifted batch))
                                         (shifted batch))
                                     routine #f))))
       (cond (both? product)
             (a? (to-front product (length (first batch))))
             (else (to-front product
                             (- (rank-of a) (length (first terms))))))))))

(define (merge-axes x axis)
  "Return X with AXIS and the next as one."
  (call-with-values (lambda () (split-at (vector->list (shape-of x)) axis))
    (match-lambda*
      ((before (outer inner . after))
       (reshape x (list->vector `(,@before ,(* outer inner) ,@after)))))))

(define (corner x)
  "Return the walks and starts of a window of X's rank, at the origin."
  (list (identity-walks (iota (rank-of x))) (make-list (rank-of x) 0)))

(define (joined-offsets offsets limit)
  "Return the offsets for the members of a batch laid end to end, where each
has LIMIT rows and a row of OFFSETS.  After a member's segments comes one more,
the gap before the next member's."
  (let* ((size (extent-of offsets 0))
         (inside (where (less offsets 0) #f (less offsets (1+ limit))))
         (starts (multiply (reshape (make-iota size) (vector size 1)) limit))
         (joined (merge-axes (add offsets starts) 0)))
    (make-check (make-assemble (vector (1+ (size-of joined)))
                               (cast (* size limit) 's64)
                               (list (cons joined (corner joined))))
                (make-reduce 'min inside '(0 1))
                'index
                (simple-format #f "a ragged product has an offset outside the \
range from 0 to ~a" limit))))

(define (in-segments offsets rows)
  "Return the (S ROWS 1) mask of the rows that each row of OFFSETS covers."
  (define (bound column)
    (make-view offsets (vector (extent-of offsets 0) 1 1) '(((0 . 1)) () ())
               (list 0 column)))
  (let ((row (reshape (make-iota rows) (vector rows 1))))
    (where (less row (bound 0))
           #f
           (less row (bound (1- (extent-of offsets 1)))))))

(define (ragged-batch contract a b offsets params)
  "Return the ragged products of A, B and OFFSETS, which are all batched."
  (match (cons (last params)
               (map (compose vector->list shape-of) (list a b offsets)))
    (('rows (size n k) (_ _ _ m) (_ bounds))
     (let ((padded (make-assemble (vector size bounds k m) (cast 0 (dtype-of b))
                                  (list (cons b (corner b))))))
       (where (in-segments offsets n)
              (reshape (contract (list (merge-axes a 0) (merge-axes padded 0)
                                       (joined-offsets offsets n))
                                 params)
                       (vector size n m))
              0)))
    (('contracting (size k n) (_ _ m) (_ bounds))
     (let ((all (reshape (contract (list (merge-axes (to-front a 1) 1)
                                         (merge-axes b 0)
                                         (joined-offsets offsets n))
                                   params)
                         (vector size bounds k m))))
       (apply make-view all (vector size (1- bounds) k m) (corner all))))))

(define (batch-of-rows contract a b offsets params)
  "Return the ragged products by rows where only A is batched.  Each row becomes
as many as there are members."
  (let ((size (extent-of a 0)))
    (to-front (reshape (contract (list (merge-axes (to-front a 1) 0) b
                                       (multiply offsets size))
                                 params)
                       (vector (extent-of a 1) size (extent-of b 2)))
              1)))

(define (stand-for-members operands batched)
  "Return zeros like one member of each of OPERANDS, for a batch that has none."
  (map (lambda (x batched?)
         (zeros (dtype-of x) (vector-copy (shape-of x) (if batched? 1 0))))
       operands batched))

(define (contract-batch contract operands batched size params)
  (match (cons* (last params) size batched operands)
    ((#f . _) (dense-batch contract operands batched params))
    ((_ 0 . _)
     (ensure-batched (contract (stand-for-members operands batched) params)
                     #f 0))
    (('rows _ (#t #f #f) a b offsets)
     (batch-of-rows contract a b offsets params))
    ((_ _ (a? b? offsets?) a b offsets)
     (ragged-batch contract (ensure-batched a a? size)
                   (ensure-batched b b? size)
                   (ensure-batched offsets offsets? size) params))))
