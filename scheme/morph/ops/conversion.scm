;;; Public procedures: between morphisms and Scheme's own data.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops conversion)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core numbers)
  #:use-module (morph core placement)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph borrow)
  #:use-module (morph graph build)
  #:use-module (morph graph coerce)
  #:use-module (morph graph data)
  #:use-module (morph graph node)
  #:use-module ((morph graph recipes) #:select (note-values-read!))
  #:use-module (morph graph revision)
  #:use-module ((morph ops arguments axes) #:select (flatten refuse-copy))
  #:use-module (morph ops arguments fill)
  #:use-module (morph ops arguments placed)
  #:use-module ((morph primitives assemble) #:select (make-concatenation))
  #:use-module ((morph primitives map) #:select (cast))
  #:use-module ((morph primitives view) #:select (make-view reshape))
  #:use-module (morph run realize)
  #:use-module ((rnrs bytevectors) #:select (bytevector? bytevector-length))
  #:use-module (srfi srfi-1)
  #:export (morph
            morph-from-list
            make-morphism
            array->morph
            morph->array
            morph->srfi-4
            morph->list
            morph->scalar
            morph-ref))

(set-converter! (lambda (x dtype) (realized-contiguous (cast x dtype))))

(set-joiner!
 (lambda (pieces dtype shape)
   (let ((rows (map (lambda (piece) (flatten (cast-operand piece dtype)))
                    pieces)))
     (reshape (if (null? (cdr rows))
                  (lazy-copy (car rows))
                  (make-concatenation rows 0))
              shape))))

(set-number-reader!
 (lambda (object)
   (cond ((and (morphism? object) (zero? (rank-of object))
               (not (eq? (dtype-of object) 'bool)))
          (note-values-read!)
          (morph->scalar object))
         (else object))))

;;; Into morphisms

(define (without-copy data dtype placement)
  "Return a morphism that shares the memory of DATA, or raise an error."
  (let ((x (cond ((morphism? data) (->morphism data))
                 ((and (typed-numbers? data) (not (eq? (array-type data) 'b)))
                  (array->morph data))
                 (else #f))))
    (unless (and x (memq dtype (list #f (dtype-of x)))
                 (or (not placement) (not (placement-of x))
                     (eq? placement (placement-of x))))
      (refuse-copy "only an array that has that dtype and placement is shared"))
    x))

(define-constructor (morph data #:key dtype (copy? #t) placement)
  "Return a concrete copy of @var{data}: a number, a boolean, a nested list or
vector, a SRFI-4 vector, a Guile array or a morphism.  Unless @var{dtype} is
given, exact integers give s64, other reals f64 and complex numbers c64, and an
array keeps its own.  Without @var{copy?}, share the memory of @var{data}."
  (let ((dtype (and dtype (check-dtype dtype))))
    (if copy? (data->morphism data dtype) (without-copy data dtype placement))))

(define-constructor (morph-from-list elements shape dtype #:key placement)
  "Return the array of @var{shape} and @var{dtype} whose elements, in row-major
order, are those of the flat or nested list @var{elements}."
  (let ((shape (->shape shape))
        (x (data->morphism elements (check-dtype dtype))))
    (unless (= (size-of x) (shape-size shape))
      (raise-morph-error 'shape "the shape ~a holds ~a elements, not ~a"
                         (vector->list shape) (shape-size shape) (size-of x)))
    (reshape x shape)))

(define (->strides strides shape)
  (let ((steps (if (vector? strides) (vector->list strides) strides)))
    (unless (and (list? steps)
                 (= (length steps) (vector-length shape))
                 (every (lambda (step)
                          (and (exact-integer? step)
                               (<= (abs step) (ash 1 56))))
                        steps))
      (raise-morph-error
       'shape "the shape ~a needs a stride for each axis, an integer of at \
most 2^56 in size, not ~a"
       (vector->list shape) (brief strides)))
    (list->vector steps)))

(define-operation (make-morphism data shape dtype #:key strides (offset 0)
                                 frozen?)
  "Return an array of @var{shape} and @var{dtype} that shares the memory of
@var{data}, a SRFI-4 vector of that dtype or a plain bytevector.  Its first
element is at @var{offset}, and @var{strides}, by default row-major, gives the
signed step along each axis.  Both count elements.  @var{frozen?} promises that
nobody writes to @var{data} again."
  (make-plain! strides offset)
  (let ((shape (fix-sizes (->shape shape)))
        (type (dtype-vector-type (check-dtype dtype))))
    (unless (bytevector? data)
      (raise-morph-error 'dtype "expected a SRFI-4 vector or bytevector, got ~a"
                         (brief data)
                         #:hint "morph and morph-from-list take other data"))
    (unless (memq (array-type data) (list type 'vu8))
      (raise-morph-error
       'dtype "the dtype ~a needs a vector of ~a or a plain bytevector, \
not a vector of ~a"
       dtype type (array-type data)
       #:hint "morph with #:dtype makes a converted copy"))
    (unless (exact-integer? offset)
      (raise-morph-error 'shape "an offset is an integer, not ~a"
                         (brief offset)))
    (borrowed (borrow-vector data dtype shape
                             (if strides
                                 (->strides strides shape)
                                 (contiguous-strides shape))
                             offset)
              (or frozen? (not (%storage-writable? data))))))

(define-operation (array->morph array #:key frozen?)
  "Return a morphism that shares the memory of the Guile @var{array}, whatever
its strides and bounds.  An array of bits or of Scheme values is copied.
@var{frozen?} promises that nobody writes to @var{array} again."
  (cond ((typed-numbers? array)
         (moved (borrowed (borrow-array array)
                          (or frozen? (eq? (array-type array) 'b)
                              (not (%storage-writable?
                                    (shared-array-root array)))))
                cpu-device))
        ((array? array) (moved (data->morphism array #f) cpu-device))
        (else (raise-morph-error 'dtype "expected a Guile array, got ~a"
                                 (brief array)
                                 #:hint "morph takes other data"))))

;;; Out of morphisms

(define (typed-part storage type start count)
  (if (and (eq? (array-type storage) type)
           (= (* count (dtype-size type)) (bytevector-length storage)))
      storage
      (%storage-part storage type start count)))

(define (row-major-vector x frozen?)
  (let* ((dtype (compute-dtype (dtype-of x)))
         (x (on-host (cast (check-readable x) dtype)))
         (x (if (and (contiguous? x) (writable? x) (not (traced? x)))
                x
                (realized (planning (lazy-copy x)))))
         (vector (typed-part (handed-out x frozen?) (dtype-vector-type dtype)
                             (buffer-offset (buffer-of x)) (size-of x))))
    (if (eq? dtype 'bool) (%zeros-and-ones vector) vector)))

(define-operation (morph->srfi-4 x #:key frozen?)
  "Return the elements of @var{x}, in row-major order, as a SRFI-4 vector, which
shares the memory of a contiguous @var{x}.  bool gives a u8vector of 0 and 1;
f16 and bf16 give an f32vector.  @var{frozen?} promises that nobody writes to
it."
  (row-major-vector (->morphism x) frozen?))

(define (pack-bits bytes)
  (let ((bits (make-bitvector (bytevector-length bytes) #f)))
    (do ((i 0 (1+ i)))
        ((= i (bytevector-length bytes)) bits)
      (unless (zero? (u8vector-ref bytes i))
        (bitvector-set-bit! bits i)))))

(define (array-over root shape strides offset)
  (if (zero? (shape-size shape))
      (apply make-typed-array (array-type root) *unspecified*
             (vector->list shape))
      (apply make-shared-array root
             (lambda indices
               (list (apply + offset (map * indices (vector->list strides)))))
             (vector->list shape))))

(define (shareable-strides? x)
  "Return true if a Guile array can take over the layout of the concrete X."
  (and (eq? (dtype-of x) (dtype-vector-type (dtype-of x)))
       (writable? x) (not (traced? x))
       ;; Setting one element of a broadcast would set many.
       (every (lambda (extent stride) (or (<= extent 1) (not (zero? stride))))
              (vector->list (shape-of x))
              (vector->list (buffer-strides (buffer-of x))))))

(define-operation (morph->array x #:key frozen?)
  "Return @var{x} as a Guile typed array, which shares its memory if Guile has
the dtype.  bool gives an array of bits, and f16 and bf16 one of f32.
@var{frozen?} promises that nobody writes to it."
  (let* ((x (on-host (->morphism x)))
         (dtype (dtype-of x))
         (shape (shape-of x))
         (buffer (buffer-of x)))
    (if (and (not (contiguous? x)) (shareable-strides? x))
        (let ((storage (handed-out x frozen?)))
          (array-over (typed-part storage dtype 0
                                  (quotient (bytevector-length storage)
                                            (dtype-size dtype)))
                      shape (buffer-strides buffer) (buffer-offset buffer)))
        (array-over (if (eq? dtype 'bool)
                        (pack-bits (row-major-vector x #t))
                        (row-major-vector x frozen?))
                    shape (contiguous-strides shape) 0))))

(define-operation (morph->list x)
  "Return the elements of @var{x} as a nested list; at rank 0, the element."
  (let ((x (->truths x)))
    (check-list-room (shape-of x) (case (dtype-kind (dtype-of x))
                                    ((float) 16)
                                    ((complex) 32)
                                    (else 0)))
    (let* ((x (on-host x))
           ;; To see a revision's storage would end its updates in place.
           (buffer (buffer-of (if (revision-of x)
                                  (realized (planning (lazy-copy x)))
                                  x))))
      (%storage->list (peek-storage buffer) (dtype-of x)
                      (buffer-offset buffer) (shape-of x)
                      (buffer-strides buffer)))))

(define (revision-of x)
  (let ((storage (raw-storage (buffer-of x))))
    (and (revision? storage) (not (exposed? x)) storage)))

(define (element-at x offset)
  (let ((revision (revision-of x)))
    (if revision
        (%revision-ref revision offset)
        (%element-ref (peek-storage (buffer-of x)) (dtype-of x) offset))))

(define (first-element x)
  (let ((x (on-host x)))
    (element-at x (buffer-offset (buffer-of x)))))

(define-operation (morph->scalar x)
  "Return the only element of @var{x}, as a Scheme number or boolean."
  (let ((x (->truths x)))
    (unless (= (size-of x) 1)
      (raise-morph-error 'shape "expected one element, got the shape ~a"
                         (vector->list (shape-of x))
                         #:hint "morph-ref picks an element, and morph->list \
gives them all"))
    (first-element x)))

(define (check-indices indices shape)
  "Return INDICES, one for each axis of SHAPE, counted from the front."
  (unless (= (length indices) (vector-length shape))
    (raise-morph-error 'index "the shape ~a takes ~a indices, not ~a"
                       (vector->list shape) (vector-length shape)
                       (length indices)
                       #:hint (and (< (length indices) (vector-length shape))
                                   "morph-index takes a part of an array")))
  (let loop ((rest indices) (axis 0))
    (if (null? rest)
        '()
        (let ((index (plain (car rest) 0))
              (extent (vector-ref shape axis)))
          (unless (exact-integer? index)
            (raise-morph-error 'index "an index is an exact integer, not ~a"
                               (brief index)))
          (unless (and (< index extent) (>= (+ index extent) 0))
            (raise-morph-error
             'index "the index ~a is out of range for axis ~a of the shape ~a"
             (brief index) axis (vector->list shape)))
          (cons (if (< index 0) (+ index extent) index)
                (loop (cdr rest) (1+ axis)))))))

(define-operation (morph-ref x . indices)
  "Return the element of @var{x} at @var{indices}, one for each axis.  Negative
ones count from the end.  An abstract @var{x} is realized, unless it is larger
than memory: then only that element is computed."
  (let* ((x (check-readable (->truths x)))
         (indices (check-indices indices (fix-sizes (shape-of x)))))
    (unless (or (concrete? x) (quantized? x)
                (not (fits-in-memory? (bytes-of x))))
      (realized x))
    (if (and (concrete? x) (on-host? x))
        (let* ((buffer (buffer-of x))
               (strides (buffer-strides buffer)))
          (let loop ((rest indices) (axis 0) (offset (buffer-offset buffer)))
            (if (null? rest)
                (element-at x offset)
                (loop (cdr rest) (1+ axis)
                      (+ offset (* (car rest) (vector-ref strides axis)))))))
        (first-element (make-view x #() '() indices)))))
