;;; Dtypes, and how they promote.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:export (all-dtypes
            dtype?
            check-dtype
            dtype-size
            dtype-bits
            dtype-bytes
            dtype-capacity
            dtype-kind
            dtype-integer?
            dtype-inexact?
            dtype-half?
            dtype-narrow?
            dtype-packed?
            dtype-complex?
            dtype-vector-type
            real-dtype
            complex-dtype
            inexact-dtype
            widened-dtype
            compute-dtype
            integer-range
            promote-dtypes
            scalar?
            scalar-dtype
            promote-weak
            refuse-boolean
            scalar->element))

(define all-dtypes (map car (%dtypes)))

(define-syntax from-dtype-table
  (lambda (form)
    "Return (PROCEDURE kind bits narrow?) for DTYPE's row of dtypes.def, or #f.
PROCEDURE is called at expansion, to leave only a quick case."
    (syntax-case form ()
      ((keyword dtype procedure)
       (let ((value (primitive-eval (syntax->datum #'procedure))))
         #`(case dtype
             #,@(datum->syntax
                 #'keyword
                 (map (lambda (row) `((,(car row)) ',(apply value (cdr row))))
                      (%dtypes)))
             (else #f)))))))

(define (dtype-kind dtype)
  "Return bool, signed, unsigned, float or complex; #f if DTYPE is no dtype."
  (from-dtype-table dtype (lambda (kind bits narrow?) kind)))

(define (dtype-size dtype)
  "Return the bytes that an element of DTYPE takes: a fraction if it is packed."
  (from-dtype-table dtype (lambda (kind bits narrow?) (/ bits 8))))

(define (dtype-bits dtype)
  (* 8 (dtype-size dtype)))

(define (dtype-bytes dtype count)
  "Return the bytes of storage that COUNT elements of DTYPE take."
  (let ((size (dtype-size dtype)))
    (if (exact-integer? size)
        (* count size)
        (quotient (+ (* count (dtype-bits dtype)) 7) 8))))

(define (dtype-capacity dtype bytes)
  "Return how many whole elements of DTYPE fit in BYTES."
  (quotient (* 8 bytes) (dtype-bits dtype)))

(define (dtype? object)
  (and (dtype-kind object) #t))

(define (check-dtype object)
  "Return OBJECT if it is a dtype, and raise an error otherwise."
  (if (dtype? object)
      object
      (raise-morph-error 'dtype "~a is not a dtype" (brief object)
                         #:hint (simple-format #f "the dtypes are ~a"
                                               all-dtypes))))

(define (dtype-integer? dtype)
  (case (dtype-kind dtype) ((signed unsigned) #t) (else #f)))

(define (dtype-inexact? dtype)
  (case (dtype-kind dtype) ((float complex) #t) (else #f)))

(define (dtype-half? dtype)
  (or (eq? dtype 'f16) (eq? dtype 'bf16)))

(define (dtype-narrow? dtype)
  "Return true if DTYPE is only for storage, and has no arithmetic of its own."
  (from-dtype-table dtype (lambda (kind bits narrow?) narrow?)))

(define (dtype-packed? dtype)
  "Return true if an element of DTYPE takes less than a byte."
  (from-dtype-table dtype (lambda (kind bits narrow?) (< bits 8))))

(define (dtype-complex? dtype)
  (or (eq? dtype 'c32) (eq? dtype 'c64)))

(define (dtype-vector-type dtype)
  "Return the type of the SRFI-4 vectors that store DTYPE."
  (case dtype
    ((bool) 'u8)
    ((f16 bf16) 'u16)
    (else (if (dtype-narrow? dtype) 'u8 dtype))))

(define (real-dtype dtype)
  (case dtype ((c32) 'f32) ((c64) 'f64) (else dtype)))

(define (complex-dtype dtype)
  (promote-dtypes (inexact-dtype dtype) 'c32))

(define (widened-dtype dtype)
  "Return the dtype of arithmetic's results on DTYPE: itself, unless narrow."
  (cond ((not (dtype-narrow? dtype)) dtype)
        ((dtype-inexact? dtype) 'f32)
        (else 's32)))

(define (inexact-dtype dtype)
  "Return the dtype of a quotient, mean or transcendental function of DTYPE."
  (if (dtype-inexact? dtype) (widened-dtype dtype) 'f64))

(define (compute-dtype dtype)
  "Return the dtype in which arithmetic on DTYPE is done."
  (if (dtype-half? dtype) 'f32 (widened-dtype dtype)))

(define (integer-range dtype)
  "Return the least and the greatest value of the integer DTYPE."
  (let ((bits (dtype-bits dtype)))
    (if (eq? (dtype-kind dtype) 'signed)
        (values (- (ash 1 (1- bits))) (1- (ash 1 (1- bits))))
        (values 0 (1- (ash 1 bits))))))

(define (kind-rank dtype)
  (case (dtype-kind dtype)
    ((bool) 0)
    ((signed unsigned) 1)
    ((float) 2)
    ((complex) 3)))

(define (promote-dtypes a b)
  "Return the dtype of an operation on arrays of A and B, by NumPy 2's rules."
  (define (wider a b)
    (if (> (dtype-size a) (dtype-size b)) a b))
  (cond
   ((eq? a b) a)
   ((> (kind-rank a) (kind-rank b)) (promote-dtypes b a))
   ((eq? a 'bool) b)
   ;; Every s4 and u4 is an f32 too, though not every s32.
   ((dtype-narrow? a)
    (promote-dtypes (if (dtype-inexact? b) 'f32 (widened-dtype a)) b))
   ((dtype-narrow? b) (promote-dtypes a (widened-dtype b)))
   ((dtype-complex? b)
    (if (eq? (promote-dtypes (real-dtype a) (real-dtype b)) 'f64) 'c64 'c32))
   ((dtype-inexact? a)
    (if (and (dtype-half? a) (dtype-half? b)) 'f32 (wider a b)))
   ((dtype-inexact? b)
    (case (dtype-size a) ((1) b) ((2) (wider 'f32 b)) (else 'f64)))
   ((eq? (dtype-kind a) (dtype-kind b)) (wider a b))
   ((eq? (dtype-kind a) 'signed) (promote-dtypes b a))
   (else
    (case a ((u8) (wider 's16 b)) ((u16) (wider 's32 b)) ((u32) 's64)
      (else 'f64)))))

(define (scalar? object)
  (or (number? object) (boolean? object) (size? object)))

(define (scalar-dtype scalar)
  "Return the dtype of the Scheme number or boolean SCALAR, standing alone."
  (cond ((boolean? scalar) 'bool)
        ((exact-integer? scalar) 's64)
        ((real? scalar) 'f64)
        (else 'c64)))

(define (promote-weak dtype scalar)
  "Return the dtype of an operation on an array of DTYPE and a Scheme SCALAR,
which matters only if it is of a higher kind."
  (let ((own (scalar-dtype scalar)))
    (cond ((<= (kind-rank own) (kind-rank dtype)) dtype)
          ((dtype-complex? own) (complex-dtype dtype))
          (else own))))

(define (refuse-boolean boolean)
  "Raise the error for a bare BOOLEAN where no bool is meant."
  (raise-morph-error 'dtype "expected a number or an array, got ~a" boolean
                     #:hint (simple-format #f "did a look-up fail?  If not, \
(morph ~a) makes an array of it" boolean)))

(define (scalar->element scalar dtype)
  "Return SCALAR as an element of DTYPE: a boolean, an exact integer, or an
inexact number that rounds to DTYPE as SCALAR does.  A real is truncated toward
an integer; one that does not fit is an error."
  (define (inexact-element)
    (if (or (inexact? scalar) (eq? dtype 'f64) (eq? dtype 'c64))
        (exact->inexact scalar)
        (%round-to-odd scalar)))
  (define (refuse)
    (raise-morph-error 'dtype "~a does not fit in ~a" (brief scalar) dtype
                       #:hint "use a wider dtype, with morph-cast or #:dtype"))
  (cond
   ((boolean? scalar)
    (if (eq? dtype 'bool) scalar (scalar->element (if scalar 1 0) dtype)))
   ((size? scalar) (scalar->element (size->integer scalar) dtype))
   ((not (number? scalar))
    (raise-morph-error 'dtype "expected a number or a boolean, got ~a"
                       (brief scalar)))
   (else
    (case (dtype-kind dtype)
      ((float) (if (real? scalar) (inexact-element) (refuse)))
      ((complex) (inexact-element))
      ((bool) (not (zero? scalar)))
      (else
       (unless (and (real? scalar) (finite? scalar))
         (refuse))
       (let ((integer (inexact->exact (truncate scalar))))
         (call-with-values (lambda () (integer-range dtype))
           (lambda (least greatest)
             (if (<= least integer greatest) integer (refuse))))))))))
