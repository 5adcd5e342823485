;;; Scheme data, copied into concrete morphisms.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph data)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph borrow)
  #:use-module (morph graph node)
  #:use-module (morph graph packed)
  #:use-module (srfi srfi-1)
  #:export (data->morphism
            own-dtype
            fits-in-memory?
            check-list-room
            set-converter!
            set-joiner!))

;; Casts and strided copies are the engine's work, which lies above this module.
(define converter (make-variable #f))

(define (set-converter! procedure)
  "Make (PROCEDURE x dtype) the way to get X concrete, contiguous and in DTYPE.
It returns X itself or a morphism with new storage."
  (variable-set! converter procedure))

(define joiner (make-variable #f))

(define (set-joiner! procedure)
  "Make (PROCEDURE pieces dtype shape) the way to join pieces, morphisms and
scalars, by primitives, as those of a trace must be."
  (variable-set! joiner procedure))

(define (converted x dtype)
  (if (and (eq? (dtype-of x) dtype) (contiguous? x))
      x
      ((variable-ref converter) x dtype)))

(define memory-capacity (%memory-capacity))

(define (fits-in-memory? bytes)
  (<= bytes memory-capacity))

(define (check-list-room sizes element-bytes)
  "Raise an error if nested lists of SIZES cannot fit in memory, with elements
that take ELEMENT-BYTES each.  Guile itself would exit."
  (let* ((shape (map-sizes present-value sizes))
         (pairs (fold-right (lambda (extent inner) (* extent (1+ inner)))
                            0 (vector->list shape)))
         (bytes (+ (* 16 pairs) (* element-bytes (shape-size shape)))))
    ;; The collector needs room to work in, too.
    (unless (fits-in-memory? (* 3/2 bytes))
      (raise-morph-error 'memory "a list of shape ~a would take ~a GB"
                         (vector->list shape) (round (/ bytes #e1e9))
                         #:hint "take a part first, with morph-index"))))

(define (own-dtype scalar)
  "Like scalar-dtype, but u64 for an integer above the range of s64."
  (if (and (exact-integer? scalar) (>= scalar (ash 1 63)))
      'u64
      (scalar-dtype scalar)))

(define (refuse-datum object)
  (raise-morph-error
   'dtype "expected a number, a boolean or an array of them, got ~a"
   (brief object)))

;;; Pieces: the scalars and morphisms that a new array is made of, in order.

(define (piece-placement piece)
  (and (morphism? piece) (placement-of piece)))

(define (store-pieces pieces dtype shape)
  (let ((storage (%make-storage dtype (size->integer (shape-size shape)))))
    (define (store! piece position)
      (if (morphism? piece)
          (let ((buffer (buffer-of (converted piece dtype)))
                (size (size->integer (size-of piece))))
            (copy-elements! dtype (peek-storage buffer) (buffer-offset buffer)
                            storage position size)
            (+ position size))
          (begin
            (%element-set! storage dtype position (scalar->element piece dtype))
            (1+ position))))
    (fold store! 0 pieces)
    (make-concrete dtype shape storage 0 (contiguous-strides shape)
                   (any piece-placement pieces))))

(define (join pieces dtype shape)
  (cond ((any variable-array? pieces)
         ((variable-ref joiner) pieces dtype shape))
        ((any (lambda (piece) (and (morphism? piece) (not (on-host? piece))))
              pieces)
         (converted ((variable-ref joiner) pieces dtype shape) dtype))
        (else (store-pieces pieces dtype shape))))

(define (copy x dtype)
  (let* ((dtype (or dtype (dtype-of x)))
         (y (if (variable-array? x) x (converted x dtype))))
    (if (eq? x y) (join (list x) dtype (shape-of x)) y)))

(define (piece-dtype piece)
  (if (morphism? piece) (dtype-of piece) (own-dtype piece)))

;;; Nested lists and vectors

(define (general-array? object)
  (and (array? object) (eq? (array-type object) #t) (not (vector? object))))

(define (array-like? object)
  (or (morphism? object) (typed-numbers? object) (general-array? object)))

(define (array-like->piece object)
  (cond ((morphism? object) object)
        ((typed-numbers? object) (borrow-array object))
        (else (general-array->morphism object #f))))

(define (refuse-list object)
  (raise-morph-error 'shape "the list ~a is ~a" (brief object)
                     (if (circular-list? object) "circular" "improper")))

(define (nesting-shape data)
  "Return the shape that DATA has if every item is like the first, and the
first scalar, array or empty sequence in it."
  (let descend ((data data) (extents '()) (depth 0))
    (define (finish inner)
      (values (check-shape (list->vector (append-reverse extents inner)))
              data))
    (define (enter item extent)
      (descend item (cons extent extents) (1+ depth)))
    (cond ((> depth 32)
           (raise-morph-error
            'shape "the data is circular, or nested deeper than rank 32"))
          ((pair? data)
           (let ((length (%list-length data)))
             (if (< length 0) (refuse-list data) (enter (car data) length))))
          ((or (null? data) (equal? data #())) (finish '(0)))
          ((vector? data) (enter (vector-ref data 0) (vector-length data)))
          ((scalar? data) (finish '()))
          ((morphism? data) (finish (vector->list (shape-of data))))
          ((array-like? data) (finish (vector->list (array-extents data))))
          (else (refuse-datum data)))))

(define (refuse-item item indices extents)
  "Raise the error for ITEM at INDICES, which should have had EXTENTS."
  (cond ((and (pair? item) (not (list? item))) (refuse-list item))
        ((or (scalar? item) (list? item) (vector? item) (array-like? item))
         (raise-morph-error
          'shape "the nesting is ragged: the item at ~a is ~a, but the first \
at that depth ~a"
          indices (brief item)
          (if (null? extents)
              "is a single element"
              (simple-format #f "has shape ~a" extents))))
        (else (refuse-datum item))))

(define (nesting-pieces data shape)
  (reverse!
   (let walk ((data data) (extents (vector->list shape)) (path '()) (found '()))
     (let ((items (if (vector? data) (vector->list data) data))
           (piece (and (array-like? data) (array-like->piece data))))
       (cond ((and piece (same-sizes? (vector->list (shape-of piece)) extents))
              (cons piece found))
             ((and (scalar? data) (null? extents)) (cons data found))
             ((and (pair? extents) (list? items)
                   (= (length items) (car extents)))
              (fold (lambda (item i found)
                      (walk item (cdr extents) (cons i path) found))
                    found items (iota (length items))))
             (else (refuse-item data (reverse path) extents)))))))

(define (stack data dtype shape)
  "Return DATA, a nesting with arrays in it, as one array."
  (let ((pieces (nesting-pieces data shape)))
    (join pieces
          (or dtype (reduce promote-dtypes 'f64 (map piece-dtype pieces)))
          shape)))

(define (nesting->morphism data dtype)
  (define-values (shape leaf) (nesting-shape data))
  (define (store own may-widen?)
    (let* ((storage (%make-storage own (shape-size shape)))
           (answer (%store-nesting! data shape storage own may-widen?
                                    (lambda (leaf)
                                      (scalar->element leaf own)))))
      (cond ((eq? answer own)
             (make-concrete own shape storage 0 (contiguous-strides shape) #f))
            ((symbol? answer) (store answer #f))
            ((array-like? (cdr answer)) (stack data dtype shape))
            (else (refuse-item (cdr answer) (car answer)
                               (drop (vector->list shape)
                                     (length (car answer))))))))
  ;; A few shared sublists can stand for more items than could ever be visited.
  (unless (fits-in-memory? (apply * (take-while positive?
                                                (vector->list shape))))
    (raise-morph-error 'memory "there is no room for data of shape ~a"
                       (vector->list shape)))
  (cond ((array-like? leaf) (stack data dtype shape))
        (dtype (store dtype #f))
        ;; The first element's dtype is most often that of all.
        (else (store (if (scalar? leaf) (scalar-dtype leaf) 'f64) #t))))

(define (general-array->morphism array dtype)
  (let ((shape (array-extents array)))
    (if (zero? (shape-size shape))
        (join '() (or dtype 'f64) shape)
        (begin
          (check-list-room shape 0)
          (array-for-each (lambda (element)
                            (unless (scalar? element)
                              (raise-morph-error
                               'dtype "an array holds ~a, which is no number"
                               (brief element))))
                          array)
          (data->morphism (array->list array) dtype)))))

(define (data->morphism data dtype)
  "Return a concrete, contiguous copy of DATA, which is anything that `morph'
takes, in DTYPE unless that is #f.  If a trace has any of it, it is
abstract.  It floats, unless DATA has a morphism that does not."
  (cond ((scalar? data) (join (list data) (or dtype (own-dtype data)) #()))
        ((or (pair? data) (null? data) (vector? data))
         (nesting->morphism data dtype))
        ((morphism? data) (copy data dtype))
        ((typed-numbers? data) (copy (borrow-array data) dtype))
        ((general-array? data) (general-array->morphism data dtype))
        (else (refuse-datum data))))
