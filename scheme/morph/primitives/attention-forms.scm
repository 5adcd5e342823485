;;; Attention and its derivatives, composed from other primitives.  These store
;;; the scores.  A hidden number that is not finite would spread through a
;;; product of matrices, so the derivatives multiply zero in its place, and give
;;; NaN afterwards to the queries that see it.
;;;
;;; INPUTS is the list of the queries, keys, values and scale, and perhaps a
;;; mask, as make-attention describes them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives attention-forms)
  #:use-module (ice-9 match)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives contract)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (rows-of
            columns-of
            over-batch
            sum-rows
            count-scores
            absorb-scale
            gradient-shapes
            join-masks
            window-mask
            cap-scores
            compose-attention
            compose-tangent
            compose-gradients))

(define (rows-of x) (extent-of x (- (rank-of x) 2)))
(define (columns-of x) (extent-of x (- (rank-of x) 1)))

(define (over-batch arrays rows columns)
  "Return the shape of matrices of ROWS and COLUMNS, in the batch that the list
of ARRAYS broadcasts to."
  (fold (lambda (x shape)
          (let ((batch (vector-copy (shape-of x))))
            (vector-fill! batch 1 (- (rank-of x) 2))
            (broadcast-shapes shape batch)))
        (vector rows columns) arrays))

(define (count-scores inputs causal?)
  "Return how many scores there are, but for those that CAUSAL? hides."
  (match inputs
    ((q k v . _)
     (let ((seeing (if (has-sizes? (list (rows-of q) (rows-of k)))
                       (rows-of k)
                       (min (rows-of q) (rows-of k)))))
       (* (shape-size (over-batch (list q k v) 1 1))
          (if (and causal? (not (size? (* (rows-of q) (rows-of k)))))
              (- (* seeing (rows-of k)) (quotient (* seeing (1- seeing)) 2))
              (* (rows-of q) (rows-of k))))))))

(define (absorb-scale inputs)
  "Return INPUTS in the dtype of the arithmetic, with the queries scaled and a
scale of 1.  The scale may be any array that broadcasts against the queries."
  (match inputs
    ((q k v scale . masks)
     (let ((real (dtype-of scale)))
       (cons* (multiply (cast q real) scale) (cast k real) (cast v real)
              (cast 1 real) masks)))))

(define (gradient-shapes inputs)
  "Return the shapes of the backward pass's sums for the queries, keys and
values, in which some of their broadcasting is not yet undone."
  (match inputs
    ((q k v . _)
     (list (over-batch (list q k v) (rows-of q) (columns-of q))
           (over-batch (list k v) (rows-of k) (columns-of k))
           (over-batch (list k v) (rows-of v) (columns-of v))))))

(define (product a b real)
  "Return the products in the dtype REAL of the matrices of A and B."
  (define (spread x)
    (broadcast x (over-batch (list a b) (rows-of x) (columns-of x))))
  (let ((rank (- (rank-of a) 2)))
    (make-contract (spread a) (spread b) real `((,(1+ rank)) (,rank))
                   (list (iota rank) (iota rank)))))

(define (reduce-rows reducer x)
  (let ((axes (list (1- (rank-of x)))))
    (restore-axes (make-reduce reducer x axes) axes)))

(define (sum-rows x)
  "Return the column of the sums of the rows of X, which are not empty."
  (reduce-rows 'sum x))

(define (where-finite x y)
  "Return Y where X is finite, and zero elsewhere."
  (where (elementwise 'isfinite x) y 0))

(define (finite x) (where-finite x x))

(define (flagged x good)
  "Return the number GOOD where X is finite, and NaN elsewhere."
  (where (elementwise 'isfinite x) (cast good (dtype-of x)) +nan.0))

;;; The weights

(define (apply-mask mask scores)
  (if (eq? (dtype-of mask) 'bool)
      (where mask scores -inf.0)
      (let ((mask (cast mask (dtype-of scores))))
        (where (same mask -inf.0) -inf.0 (add scores mask)))))

(define (causal-mask queries keys)
  (define (from-end length)
    (subtract (make-iota length) length))
  (elementwise 'less-equal (from-end keys)
               (reshape (from-end queries) (vector queries 1))))

(define (softmax-or-zeros scores)
  "Return the softmax of each row of SCORES, or zeros where all are hidden."
  (define (replace old new x)
    (where (same x old) new x))
  (let* ((shifts (replace -inf.0 0 (reduce-rows 'max scores)))
         (weights (elementwise 'exp (subtract scores shifts))))
    (divide weights (replace 0 1 (sum-rows weights)))))

(define (plain-scores q k)
  (product q (transposed k) (dtype-of q)))

(define (guarded-scores q k)
  "Return scores whose derivatives are finite, even where they are NaN."
  (if (zero? (columns-of q))
      (plain-scores q k)
      (add (add (plain-scores (finite q) (finite k)) (sum-rows (flagged q 0)))
           (transposed (sum-rows (flagged k 0))))))

(define (attention-weights scores inputs causal?)
  (match (absorb-scale inputs)
    ((q k _ _ . masks)
     (softmax-or-zeros
      (fold apply-mask
            (scores q k)
            (if causal?
                `(,@masks ,(causal-mask (rows-of q) (rows-of k)))
                masks))))))

;;; Masks that stand for options

(define (join-masks seen mask)
  "Return MASK, which also hides what the bool SEEN does."
  (where seen mask (if (eq? (dtype-of mask) 'bool) #f -inf.0)))

(define (window-mask queries keys window)
  "Return which of KEYS lie less than WINDOW from each of QUERIES, whose last is
at the last key.  It is a view of a vector, with an element for each diagonal."
  (let ((distances (elementwise 'abs (subtract (make-iota (+ queries keys -1))
                                               (1- keys)))))
    (make-view (less distances window) (vector queries keys)
               '(((0 . -1)) ((0 . 1))) (list (1- queries)))))

(define (cap-scores inputs cap)
  "Return the inputs of an attention whose scores s become CAP tanh(s / CAP).
They are all in its mask, and its queries and keys have no width."
  (define (without-width x)
    (zeros (dtype-of x) (over-batch (list x) (rows-of x) 0)))
  (match (list inputs (absorb-scale inputs))
    (((q k v scale . masks) (scaled wide . _))
     (list (without-width q) (without-width k) v scale
           (fold apply-mask
                 (multiply (elementwise 'tanh
                                        (divide (guarded-scores scaled wide)
                                                cap))
                           cap)
                 masks)))))

;;; The forms

(define (compose-attention inputs causal?)
  (match inputs
    ((q _ v scale . _)
     (cast (product (attention-weights plain-scores inputs causal?) v
                    (dtype-of scale))
           (dtype-of q)))))

(define* (compose-tangent inputs causal? result dq dk dv #:optional dmask)
  "Return the RESULT's tangent, given those of the queries, keys, values and
mask, of which some may be #f."
  (match inputs
    ((q k v scale . _)
     (let* ((real (dtype-of scale))
            (weights (attention-weights guarded-scores inputs causal?))
            (scaled (lambda (x) (multiply (cast x real) scale)))
            (dscores (add-tangents
                      (and dq
                           (product (scaled dq) (transposed (finite k)) real))
                      (and dk
                           (product (scaled (finite q)) (transposed dk) real))
                      (and dmask (cast dmask real))))
            (weighted (and dscores (times weights dscores))))
       (cast (times (add-tangents
                     (and weighted
                          (product (subtract weighted
                                             (times weights
                                                    (sum-rows weighted)))
                                   (finite v) real))
                     (and dv (product weights (where-finite v dv) real)))
                    (flagged (cast result real) 1))
             (dtype-of q))))))

(define (compose-gradients inputs causal? cotangent baselines)
  "Return the sums of gradient-shapes.  BASELINES is the column of the inner
products of the result's rows with those of its COTANGENT."
  (match inputs
    ((q k v scale . _)
     (let* ((real (dtype-of scale))
            (weights (attention-weights guarded-scores inputs causal?))
            (slopes (multiply (multiply weights scale)
                              (subtract (product cotangent
                                                 (transposed (finite v)) real)
                                        baselines))))
       (map unbroadcast
            (list (product slopes (finite k) real)
                  (product (transposed slopes) (finite q) real)
                  (product (transposed weights) cotangent real))
            (gradient-shapes inputs))))))
