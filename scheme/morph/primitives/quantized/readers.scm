;;; The forms that the planner gives to a contraction or a gather of a
;;; quantized morphism, so that it is never decoded whole.  Transforms do not
;;; see them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives quantized readers)
  #:use-module (ice-9 match)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph quantized)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives contract)
  #:use-module ((morph primitives derivatives contract) #:select (free-axes))
  #:use-module (morph primitives gather)
  #:use-module (morph primitives quantized)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (quantized-form))

(define (extents x axes)
  (map (lambda (axis) (extent-of x axis)) axes))

(define (position item items)
  (list-index (lambda (other) (equal? other item)) items))

;;; Products

(define (weight-of-product operands params)
  (from-parts (cdr operands) (first params) (second params)))

(define (disguised x)
  "Return X, but not as a quantized morphism."
  (if (quantized? x)
      (apply-primitive reshape-primitive (list x) (shape-of x))
      x))

(define (factor-of-product operands)
  (let ((x (car operands)))
    (if (eq? (dtype-of x) 'u8) (from-parts (list x) 'q8_0 32) x)))

(define (product-shape operands params)
  (let ((x (car operands))
        (bytes (cadr operands)))
    (match params
      ((scheme block-size along-blocks?)
       (vector (extent-of x 0) (extent-of x 1)
               (if along-blocks?
                   (extent-of bytes 1)
                   (* block-size (/ (extent-of bytes 2)
                                    (scheme-block-bytes scheme
                                                        block-size)))))))))

;; Operands: X, of f32 or f64 and shape (B M terms); then the parts of a weight
;; of shape (B rows columns).  Params: (scheme block-size along-blocks?).  If
;; ALONG-BLOCKS?, the terms are the weight's columns, and else its rows; X may
;; then be the bytes of q8_0 too.
(define-primitive (product-primitive quantized-product)
  #:type (lambda (operands params)
           (values (dtype-of (factor-of-product operands))
                   (product-shape operands params)))
  #:lower (lambda (operands params)
            (match params
              ((scheme block-size along-blocks?)
               (kernel-call 'quantized-product
                            #:infallible? #t
                            #:integers (list (scheme-number scheme) block-size
                                             (if along-blocks? 1 0))
                            #:flops (* 2 (size-of (factor-of-product operands))
                                       (vector-ref (product-shape operands
                                                                  params)
                                                   2))
                            #:contiguous '(0)))))
  #:composed (lambda (operands params)
               (let ((x (factor-of-product operands))
                     (weight (weight-of-product operands params)))
                 (make-contract (disguised x) (disguised weight)
                                (dtype-of x) `((2) (,(if (third params) 2 1)))
                                '((0) (0))))))

(define (grouped x . groups)
  "Return X with one axis for each list of axes in GROUPS."
  (reshape (permute x (concatenate groups))
           (list->vector (map (lambda (axes) (apply * (extents x axes)))
                              groups))))

(define (bytes? x axis)
  "Return true if X is in blocks of q8_0 along AXIS."
  (and (quantized? x) (eq? (quant-scheme x) 'q8_0) (= (quant-axis x) axis)))

(define (product dtype x-side weight-side weight-first?)
  "Return the contraction in DTYPE of two sides, each (operand terms batch)."
  (match (list x-side weight-side)
    (((x x-terms x-batch) (weight terms batch))
     (define axis (quant-axis weight))
     (define (blocks-last axes keys)
       (define-values (blocks others)
         (partition (lambda (pair) (= (cdr pair) axis)) (map cons axes keys)))
       (map car (append others blocks)))
     (let* ((along-blocks? (and (memv axis terms) #t))
            (x-free (free-axes x x-terms x-batch))
            (free (free-axes weight terms batch))
            (columns (blocks-last free free))
            (matrices (if along-blocks?
                          (grouped weight batch columns
                                   (blocks-last terms terms))
                          (grouped weight batch terms columns)))
            (rows (grouped (cast x dtype) x-batch x-free
                           (blocks-last x-terms terms)))
            (result (apply-primitive
                     product-primitive
                     (cons (if (and along-blocks? (bytes? rows 2))
                               (car (operands-of rows))
                               rows)
                           (operands-of matrices))
                     (list (quant-scheme weight) (quant-block-size weight)
                           along-blocks?)))
            (of-x (iota (length x-free) (length batch)))
            (of-weight (map (lambda (axis)
                              (+ (length batch) (length x-free)
                                 (position axis columns)))
                            free)))
       (permute (reshape result
                         (list->vector (append (extents x x-batch)
                                               (extents x x-free)
                                               (extents weight columns))))
                (append (iota (length batch))
                        (if weight-first?
                            (append of-weight of-x)
                            (append of-x of-weight))))))))

(define (product-form operands params)
  (match (cons params operands)
    ((((or 'f32 'f64) ((? pair? a-terms) b-terms) (a-batch b-batch) _ #f) a b)
     (define (weight? x batch)
       (and (quantized? x)
            (kernel-block-size? (quant-block-size x))
            (not (memv (quant-axis x) batch))))
     ;; It costs less to pack bytes than to decode.
     (define (cost x terms)
       (* (size-of x) (if (any (lambda (axis) (bytes? x axis)) terms) 1 8)))
     (let* ((b? (weight? b b-batch))
            (a? (and (weight? a a-batch)
                     (not (and b? (>= (cost b b-terms) (cost a a-terms)))))))
       (and (or a? b?) (positive? (size-of a)) (positive? (size-of b))
            (lambda (operands params)
              (match (map list operands (second params) (third params))
                ((left right)
                 (if a?
                     (product (first params) right left #t)
                     (product (first params) left right #f))))))))
    (_ #f)))

;;; Gathers

(define (gathered-rows operands params)
  (match (cons params operands)
    (((shape along axes mode) table . indices)
     (let* ((axis (quant-axis table))
            (row (position axis along))
            (others (delete row (iota (length along))))
            (order (append others (list row)))
            (lengths (vector->list (shape-select shape others))))
       (define (in-parts k)
         (cond ((or (not k) (< k axis)) k)
               ((= k axis) (1- (rank-of table)))
               (else (1- k))))
       (define (rows-of part)
         (make-gather part (map (lambda (x) (permute x order)) indices)
                      (with-last lengths (extent-of part (1- (rank-of part))))
                      (map (lambda (k) (in-parts (list-ref along k))) order)
                      (map in-parts axes) mode))
       (let ((rows (from-parts (map rows-of (operands-of table))
                                (quant-scheme table) (quant-block-size table)
                                row)))
         (if (eq? mode 'skip)
             ;; A block of zero bytes may decode to -0.
             (where (make-gather (broadcast (cast #t 'bool) (shape-of table))
                                 indices shape along axes mode)
                    rows 0)
             rows))))))

(define (gather-form operands params)
  (match (cons params operands)
    (((shape along axes _) (? quantized? table) . indices)
     (let* ((axis (quant-axis table))
            (row (position axis along)))
       (and row
            (not (memv axis axes))
            (positive? (shape-size shape))
            (= (vector-ref shape row) (extent-of table axis))
            (every (lambda (x) (= (extent-of x row) 1)) indices)
            gathered-rows)))
    (_ #f)))

(define (quantized-form node operands)
  "Return a rule like a primitive's composed one, by which NODE reads the blocks
of its OPERANDS as they are; or #f if it must have them decoded."
  (cond ((eq? (primitive-of node) contract-primitive)
         (product-form operands (params-of node)))
        ((eq? (primitive-of node) gather-primitive)
         (gather-form operands (params-of node)))
        (else #f)))
