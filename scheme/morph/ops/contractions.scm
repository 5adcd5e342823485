;;; Public procedures: products of matrices and vectors, and general
;;; contractions.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops contractions)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module ((morph ops arguments axes) #:select (flatten shape-list))
  #:use-module (morph ops arguments factors)
  #:use-module (morph primitives blas steps)
  #:use-module (morph primitives contract)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:autoload (morph primitives scaled-contract) (make-scaled-contract scaled)
  #:export (morph-matmul
            morph-matvec
            morph-dot
            morph-outer
            morph-axpy
            morph-contract
            morph-ragged-matmul))

(define (promoted a b)
  (widened-dtype (promote-dtypes (dtype-of a) (dtype-of b))))

(define (contract a b contracting batch routine)
  "Return the contraction of A and B in the dtype that they promote to."
  (let ((dtype (promoted a b)))
    (cast (make-contract a b (accumulator-dtype dtype) contracting batch
                         ;; A backend would be given them expanded.
                         (and (not (dtype-narrow? (dtype-of a)))
                              (not (dtype-narrow? (dtype-of b)))
                              routine))
          dtype)))

(define (plain-matrices? a b)
  (and (eq? (rank-of a) 2)
       (eq? (rank-of b) 2)
       (eq? (extent-of a 1) (extent-of b 0))
       (eq? (dtype-of a) (dtype-of b))
       (or (eq? (dtype-of a) 'f32) (eq? (dtype-of a) 'f64))))

(define (batch-of x)
  (vector-copy (shape-of x) 0 (max 0 (- (rank-of x) 2))))

(define (common-batch a b)
  "Return the list of extents that the batch axes of A and B broadcast to."
  (unless (every (lambda (m n)
                   (or (eqv? m 1) (eqv? n 1) (= m n) (= m 1) (= n 1)))
                 (reverse (vector->list (batch-of a)))
                 (reverse (vector->list (batch-of b))))
    (raise-morph-error
     'shape "cannot multiply ~a by ~a: the batches ~a and ~a do not broadcast"
     (shape-list a) (shape-list b)
     (vector->list (batch-of a)) (vector->list (batch-of b))))
  (vector->list (broadcast-shapes (batch-of a) (batch-of b))))

(define (general-matmul a b)
  (check-inner-extents a b)
  (if (or (<= (rank-of b) 2) (= (rank-of a) 1))
      (contract a b `((,(1- (rank-of a))) (,(max 0 (- (rank-of b) 2))))
                '(() ()) 'gemm)
      (let* ((batch (common-batch a b))
             (rank (length batch)))
        (define (widened x)
          (broadcast x (list->vector
                        (append batch (take-right (shape-list x) 2)))))
        (contract (widened a) (widened b) `((,(1+ rank)) (,rank))
                  (list (iota rank) (iota rank)) 'gemm))))

(define morph-matmul
  (case-lambda
    "Return the matrix product of the operands, taken from the left.  The last
two axes of each hold its matrices, and the others broadcast.  A vector serves
as a row on the left and as a column on the right, and that axis is dropped from
the result."
    ((a b)
     (by-recipe morph-matmul #f (a b)
       (let ((a (->morphism a))
             (b (->morphism b)))
         (if (plain-matrices? a b)
             (make-matrix-product a b)
             (general-matmul a b)))))
    ((a b . others) (apply morph-matmul (morph-matmul a b) others))))

(define-pure-operation (morph-matvec a v)
  "Return the product of the matrix @var{a} and the vector @var{v}."
  (let ((a (->morphism a))
        (v (->morphism v)))
    (check-product a 2 v 1)
    (contract a v '((1) (0)) '(() ()) 'gemv)))

(define-pure-operation (morph-dot u v)
  "Return the inner product of the vectors @var{u} and @var{v}, at rank 0.
Neither is conjugated."
  (let ((u (->morphism u))
        (v (->morphism v)))
    (check-product u 1 v 1)
    (contract u v '((0) (0)) '(() ()) 'dot)))

(define-pure-operation (morph-outer u v)
  "Return the matrix of each element of @var{u} times each of @var{v}.  Arrays
that are not vectors are flattened."
  (contract (flatten (->morphism u)) (flatten (->morphism v))
            '(() ()) '(() ()) #f))

(define-operation (morph-axpy alpha x y)
  "Return the number @var{alpha} times @var{x}, plus @var{y}, which has the
shape of @var{x}."
  (let* ((alpha (->operand alpha))
         (x (->morphism x))
         (y (->morphism y))
         (dtype (widened-dtype (result-dtype (list alpha x y)))))
    (when (and (morphism? alpha) (positive? (rank-of alpha)))
      (raise-morph-error 'shape "alpha must be one number, not of shape ~a"
                         (shape-list alpha)))
    (check-same-shape x y)
    (let ((wide (if (eq? dtype 'bool) 'u8 dtype)))
      (cast (make-axpy (cast alpha wide) (cast x wide) (cast y wide)) dtype))))

;;; General contractions

(define (paired-axes keyword given a b)
  "Return GIVEN, a user's value for KEYWORD, as checked (a-axes b-axes)."
  (match given
    (() '(() ()))
    ((a-given b-given)
     (let ((a-axes (->axes a-given (rank-of a)))
           (b-axes (->axes b-given (rank-of b))))
       (unless (same-sizes? (shape-select (shape-of a) a-axes)
                            (shape-select (shape-of b) b-axes))
         (raise-morph-error
          'shape "~s pairs the extents ~a of ~a with the extents ~a of ~a"
          keyword
          (vector->list (shape-select (shape-of a) a-axes)) (shape-list a)
          (vector->list (shape-select (shape-of b) b-axes)) (shape-list b)))
       (list a-axes b-axes)))
    (_ (raise-morph-error
        'shape "~s takes a list of axes for each operand, not ~a"
        keyword (brief given)
        #:hint "a product of matrices has #:contracting '((1) (0))"))))

(define (check-disjoint contracting batch)
  (when (any (lambda (terms batch) (pair? (lset-intersection = terms batch)))
             contracting batch)
    (raise-morph-error 'shape
                       "an axis is in both #:contracting ~a and #:batch ~a"
                       contracting batch)))

(define (kind-level dtype)
  (case (dtype-kind dtype) ((bool) 0) ((float) 2) ((complex) 3) (else 1)))

(define (choose-accumulator accumulate natural dtype)
  "Return the accumulator for operands that promote to NATURAL and a result of
DTYPE, given the user's ACCUMULATE or #f."
  (cond (accumulate
         (when (or (< (kind-level (check-dtype accumulate))
                      (kind-level natural))
                   (dtype-narrow? accumulate))
           (raise-morph-error 'dtype "cannot accumulate products of ~a in ~a"
                              natural accumulate
                              #:hint "#:dtype converts the result"))
         accumulate)
        ((< (kind-level dtype) (kind-level natural)) (compute-dtype natural))
        ((and (dtype-integer? dtype) (dtype-integer? natural))
         ;; Promotion would take s64 with u64 to f64, which loses digits.
         (if (> (dtype-size dtype) (dtype-size natural)) dtype natural))
        (else (compute-dtype (promote-dtypes natural dtype)))))

(define (block-scale scale x keyword dtype)
  "Return SCALE, the value of KEYWORD for X, as a morphism of X's rank, whose
dtype is no wider than DTYPE; or #f for #f."
  (cond
   ((not scale) #f)
   ((or (scalar? scale) (zero? (rank-of scale)))
    (reshape (cast scale dtype) (make-vector (rank-of x) 1)))
   ((and (= (rank-of scale) (rank-of x))
         (every (lambda (extent blocks)
                  (or (zero? extent)
                      (and (positive? blocks)
                           (zero? (remainder extent blocks)))))
                (shape-list x) (shape-list scale)))
    (if (> (dtype-size (dtype-of scale)) (dtype-size dtype))
        (cast scale dtype)
        scale))
   (else
    (raise-morph-error
     'shape "~s of shape ~a does not divide ~a into blocks"
     keyword (shape-list scale) (shape-list x)
     #:hint "a scale has its operand's rank, and extents that divide its \
operand's"))))

(define (add-initial init product)
  (let ((init (cast init (dtype-of product))))
    (unless (broadcastable? (shape-of init) (shape-of product))
      (raise-morph-error
       'shape "#:init of shape ~a does not broadcast to the result's, ~a"
       (shape-list init) (shape-list product)))
    (make-map-2 (scalar-op 'add) product init)))

(define (accumulated a b accumulate dtype init a-scale b-scale multiply)
  "Return the product of A and B with a user's keywords of morph-contract.
MULTIPLY makes it, given the two scales and the dtype to work in."
  (let* ((init (and init (->operand init)))
         (a-scale (and a-scale (->operand a-scale)))
         (b-scale (and b-scale (->operand b-scale)))
         (natural (widened-dtype
                   (result-dtype (filter identity
                                         (list a b init a-scale b-scale)))))
         (result (check-dtype (or dtype accumulate natural)))
         (accumulator (choose-accumulator accumulate natural result))
         (wide (accumulator-dtype accumulator))
         (product (multiply (block-scale a-scale a #:a-scale wide)
                            (block-scale b-scale b #:b-scale wide)
                            wide)))
    (cast (cast (if init (add-initial init product) product) accumulator)
          result)))

(define-pure-operation (morph-contract a b #:key (contracting '()) (batch '())
                                       accumulate dtype init a-scale b-scale)
  "Return the sums of products of @var{a} and @var{b} along the
@var{contracting} axes, for each position along the @var{batch} axes; each is a
list of @var{a}'s axes and @var{b}'s.  The result has the batch axes, then the
other axes of @var{a}, then those of @var{b}.  The sums start from @var{init},
are taken in the dtype @var{accumulate} and are returned in @var{dtype}.
@var{a-scale} and @var{b-scale} hold a factor for each block of their operand."
  (let* ((a (->morphism a))
         (b (->morphism b))
         (contracting (paired-axes #:contracting contracting a b))
         (batch (paired-axes #:batch batch a b)))
    (check-disjoint contracting batch)
    (accumulated a b accumulate dtype init a-scale b-scale
                 (lambda (a-scale b-scale wide)
                   (make-scaled-contract a a-scale b b-scale wide contracting
                                         batch)))))

(define (check-ragged x weights offsets along)
  (define (refuse expected)
    (raise-morph-error
     'shape "along ~a, the shapes must be ~a, not ~a, ~a and ~a"
     along expected (shape-list x) (shape-list weights) (shape-list offsets)))
  ;; A name that is repeated in a pattern must match equal values.
  (match (cons along (map shape-list (list x weights offsets)))
    (('rows (_ k) (segments k _) (bounds))
     (unless (= bounds (1+ segments))
       (raise-morph-error 'shape
                          "~a matrices of weights need ~a offsets, not ~a"
                          segments (1+ segments) bounds)))
    (('rows . _) (refuse "(N K), (E K M) and (E+1)"))
    (('contracting (_ n) (n _) ((? positive?))) #t)
    (('contracting . _) (refuse "(K N), (N M) and (E+1)"))
    (_ (raise-morph-error 'value "#:along is rows or contracting, not ~a"
                          (brief along))))
  (unless (dtype-integer? (dtype-of offsets))
    (raise-morph-error 'dtype "offsets must be integers, not ~a"
                       (dtype-of offsets))))

(define-operation (morph-ragged-matmul x weights offsets #:key (along 'rows)
                                       accumulate dtype init a-scale b-scale)
  "Multiply segments that the integer vector @var{offsets} bounds.  Along
@code{rows}, segment @var{e} of the rows of the matrix @var{x} is multiplied by
matrix @var{e} of @var{weights}, and rows in no segment give zeros.  Along
@code{contracting}, each segment of the columns of @var{x} and the rows of the
matrix @var{weights} gives one matrix of the result.  The other keywords are
those of @code{morph-contract}."
  (let ((x (->morphism x))
        (weights (->morphism weights))
        (offsets (->morphism offsets)))
    (define (with-scale factor scale wide)
      (if (and scale (not (known-zero? (size-of factor))))
          (scaled factor scale wide)
          factor))
    (check-ragged x weights offsets along)
    (accumulated x weights accumulate dtype init a-scale b-scale
                 (lambda (a-scale b-scale wide)
                   (make-ragged-contract (with-scale x a-scale wide)
                                         (with-scale weights b-scale wide)
                                         (cast offsets 's64) wide along)))))
