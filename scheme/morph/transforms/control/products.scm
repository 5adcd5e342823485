;;; A loop's products that are done for all its turns at once, before it or
;;; after.  One large product reads the weights once, where each turn would.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms control products)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph core trace)
  #:use-module (morph graph build)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph primitives contract)
  #:use-module (morph primitives control)
  #:use-module (morph primitives map)
  #:use-module (morph primitives stacks)
  #:use-module (morph primitives view)
  #:use-module ((morph transforms batch) #:select (entry-batch))
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (count-between
            rows-read
            hoist-products
            summed-factors
            sum-over-turns))

;; Smaller weights stay in the cache.  A stack of products may take the second
;; number of bytes, or be so many times as large as that of their factors.
(define least-weights 4096)
(define modest-stack (* 64 1024 1024))
(define most-growth 4)

(define (count-between bounds)
  (size-max 0 (- (second bounds) (first bounds))))

(define (fixed-step? body x counter)
  "Return true if X is a step of BODY that does the same at each turn."
  (match (body-entry body x)
    (#f #f)
    (entry (not (memq counter
                      (datum-variables (list (shape-of x) (params-of x)
                                             (entry-argument entry))))))))

(define (dense-product? body x)
  (and (eq? (primitive-of x) contract-primitive)
       (match (body-operands body x)
         ((a b) (not (or (quantized? a) (quantized? b))))
         (_ #f))))

(define (outweighs? weights a b)
  (>= (present-bytes weights) (+ (present-bytes a) (present-bytes b))))

;;; Before the loop

(define (rows-read body x counter bounds)
  "Return the stack of X over the turns, if it is the row at COUNTER of an array
that BODY captures; and else #f."
  (match (cons bounds (body-operands body x))
    (((from to) array)
     (and (eq? (primitive-of x) view-primitive)
          (not (body-varies? body array))
          (row-window? array counter (params-of x)
                       (entry-argument (body-entry body x)))
          (known<= 0 from) (known<= from to) (known<= to (extent-of array 0))
          (rows-between array from to)))
    (_ #f)))

(define (early-stacks body counter bounds)
  "Return the table from BODY's steps that follow from rows alone, and are worth
doing before the loop, to the promises of their stacks."
  (define count (count-between bounds))
  (define table (make-hash-table))
  (define (early x) (hashq-ref table x))
  (define (worth? product factor weights)
    (and (not (early weights))
         (>= (present-bytes weights) least-weights)
         (outweighs? weights factor product)
         (or (<= (present-bytes product) (* most-growth (present-bytes factor)))
             (and (integer? count)
                  (<= (* count (present-bytes product)) modest-stack)))))
  (define (movable? x operands)
    (and (any early operands)
         (every (lambda (x) (or (early x) (not (body-varies? body x))))
                operands)
         (fixed-step? body x counter)
         (case (kind-of x)
           ((map) (not (op-fallible? (params-of x) (dtype-of x))))
           ((view reshape)
            (<= (present-bytes x) (present-bytes (car operands))))
           (else (and (dense-product? body x)
                      (apply worth? x (if (early (car operands))
                                          operands
                                          (reverse operands))))))))
  (for-each (lambda (entry)
              (let ((x (entry-node entry))
                    (operands (entry-operands entry)))
                (cond ((rows-read body x counter bounds)
                       => (lambda (rows) (hashq-set! table x (delay rows))))
                      ((movable? x operands)
                       (hashq-set! table x
                                   (delay (with-origin (origin-of x)
                                            (entry-batch
                                             entry
                                             (map (lambda (x)
                                                    (and=> (early x) force))
                                                  operands)
                                             count))))))))
            (function-steps (body-function body)))
  table)

(define (hoist-products body counter bounds)
  "Return the loop's BODY, with its products of rows and weights taken from ones
that are done before it."
  (define function (body-function body))
  (define nodes (map entry-node (function-steps function)))
  (define candidates (filter (lambda (x) (dense-product? body x)) nodes))
  ;; A checkpoint asks that nothing be kept.
  (define table
    (and (pair? candidates)
         (not (any (lambda (x) (eq? (kind-of x) 'custom)) nodes))
         (early-stacks body counter bounds)))
  (match (if table (filter (lambda (x) (hashq-ref table x)) candidates) '())
    (() body)
    (products
     (let ((stacks (map (lambda (x) (force (hashq-ref table x))) products)))
       (define (own-row stack) (row stack (- counter (first bounds))))
       (trace-body 'loop (list counter) (function-inputs function)
                   (lambda (states)
                     (apply-body body states products
                                 (map own-row stacks))))))))

;;; After it

(define (below-views body x counter)
  "Return the node of BODY that X rearranges or repeats, or X."
  (if (and (memq (primitive-of x) (list view-primitive reshape-primitive))
           (fixed-step? body x counter))
      (let ((operand (car (body-operands body x))))
        (if (and (>= (present-bytes x) (present-bytes operand))
                 (not (memq counter (datum-variables (shape-of operand)))))
            (below-views body operand counter)
            x))
      x))

(define (product-below body x counter)
  "Return the product that X rearranges or casts, or #f."
  (let ((x (below-views body x counter)))
    (and (fixed-step? body x counter)
         (cond ((dense-product? body x) x)
               ((and (eq? (kind-of x) 'map) (eq? (op-name (params-of x)) 'cast))
                (product-below body (car (body-operands body x)) counter))
               (else #f)))))

(define (summed-factors body term counter)
  "Return the two nodes from whose stacks the sum of TERM over the turns can be
had with less work; or #f."
  (let* ((product (product-below body term counter))
         (factors (if product (body-operands body product) '())))
    (and product (dtype-inexact? (dtype-of product))
         (every (lambda (x) (body-varies? body x)) factors)
         (not (memq counter (datum-variables (map shape-of factors))))
         (apply outweighs? product factors)
         (map (lambda (x) (below-views body x counter)) factors))))

(define (transposition? body x)
  (match (body-operands body x)
    ((matrix)
     (and (= (rank-of matrix) 2) (eq? (primitive-of x) view-primitive)
          (equal? (params-of x)
                  (cons (vector (extent-of matrix 1) (extent-of matrix 0))
                        (identity-walks '(1 0))))))
    (_ #f)))

(define (sum-over-turns body term counter stack-of)
  "Return the sum of TERM over the turns, given (STACK-OF x) for each of its
summed-factors."
  (define product (product-below body term counter))
  (define (stacked x)
    (if (eq? x (below-views body x counter))
        (stack-of x)
        (let ((below (stacked (car (body-operands body x)))))
          (entry-batch (body-entry body x) (list below) (extent-of below 0)))))
  ;; A stack of transposed matrices would be copied, to merge turns and terms.
  (define (factor x terms batch)
    (if (and (= (length terms) 1) (null? batch) (transposition? body x))
        (values (stacked (car (body-operands body x)))
                (list 0 (- 2 (car terms))))
        (values (stacked x) (cons 0 (map 1+ terms)))))
  (match (cons (params-of product) (body-operands body product))
    (((dtype (a-terms b-terms) batch routine _) a b)
     (let-values (((a a-terms) (factor a a-terms (first batch)))
                  ((b b-terms) (factor b b-terms (second batch))))
       ((rebuilder (function-steps (body-function body)) (list product)
                   (list (make-contract a b dtype (list a-terms b-terms)
                                        (map (lambda (axes) (map 1+ axes))
                                             batch)
                                        routine)))
        term)))))
