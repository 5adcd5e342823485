;;; The random primitive: numbers that depend only on a key and their positions.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives random)
  #:use-module (ice-9 match)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (distribution-number
            make-random))

;; In the order of enum distribution.
(define distributions '(bits keys uniform normal below))

(define (distribution-number distribution)
  (list-index (lambda (each) (eq? each distribution)) distributions))

(define (lower-random operands params)
  (kernel-call 'random
               #:infallible? #t
               #:integers (list (distribution-number (car params)))
               #:contiguous (iota (length operands))
               #:attach 'epilogue))

(define (batch-random operands batched size params _)
  (match params
    ((distribution dtype shape)
     (define (spread bounds batched?)
       (cond ((positive? (- (rank-of bounds) (if batched? 1 0)))
              (ensure-batched bounds batched? size))
             (batched? (make-view bounds (batch-shape size shape)
                                  (batch-walks (make-list (vector-length shape)
                                                          '()))
                                  '(0)))
             (else bounds)))
     (apply make-random distribution
            (ensure-batched (car operands) (car batched) size)
            dtype (batch-shape size shape)
            (map spread (cdr operands) (cdr batched))))))

;; Operands: the key, and perhaps the bounds.
;; Params: (distribution dtype shape).
(define-primitive (random-primitive random)
  #:type (match-lambda* ((_ (_ dtype shape)) (values dtype shape)))
  #:lower lower-random
  #:elementwise? #t
  #:batch batch-random)

(define* (make-random distribution key dtype shape #:optional bounds)
  "Return numbers of DTYPE in SHAPE, drawn with KEY, a vector of two u32.  If
KEY has other axes before that, SHAPE starts with them, and each key draws its
own part.  The DISTRIBUTIONs, and their dtypes, are:

  bits     u32 u64  every value equally likely
  keys     u32      likewise, but independent of all other draws with KEY
  uniform  f32 f64  in [0, 1)
  normal   f32 f64  with mean 0 and variance 1
  below    u64      under BOUNDS, u64 of rank 0 or in SHAPE; 0 stands for 2^64"
  (apply-primitive random-primitive (if bounds (list key bounds) (list key))
                   (list distribution dtype shape)))
