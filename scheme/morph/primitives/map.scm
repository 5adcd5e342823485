;;; The map primitive: a scalar operation on each element, with broadcasting.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives map)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core hashes)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (map-primitive
            scalar-op
            relu-op
            op-name op-code op-number op-cost op-halves? op-accepts?
            op-fallible?
            make-map
            make-map-1
            make-map-2
            cast
            widened
            bitcast))

;; CODE is apply for a row of ops.def, whose position is NUMBER; or cast or
;; bitcast.  RESULT is same, bool, real or complex, or else the dtype itself.
(define-record-type <op>
  (make-op name code number dtypes halves? result cost seed)
  op?
  (name op-name)
  (cost op-cost)
  (code op-code)
  (number op-number)
  (dtypes op-dtypes)
  ;; Whether it is applied to f16 and bf16 themselves, and not to f32.
  (halves? op-halves?)
  (result op-result)
  (seed op-seed))

(%declare-record! <op>)

;; Lists are searched in this order.
(define dtypes (delete-duplicates (cons* 'f32 'f64 's64 all-dtypes)))

(define (dtypes-of-kinds letters)
  (filter (lambda (dtype)
            (string-index letters (case (dtype-kind dtype)
                                    ((bool) #\B)
                                    ((float) #\F)
                                    ((complex) #\C)
                                    (else #\I))))
          dtypes))

(define ops
  (let ((rows (%scalar-ops)))
    (map (match-lambda*
           (((name _ kinds result cost _) number)
            (cons name (make-op name 'apply number (dtypes-of-kinds kinds)
                                (and (string-index kinds #\H) #t)
                                result cost (datum-hash name 0)))))
         rows (iota (length rows)))))

(define (scalar-op name)
  "Return the operation of ops.def called NAME, with hyphens for underscores."
  (or (assq-ref ops name) (error "no such scalar operation:" name)))

;; The maximum with zero, which has a slope of 0 at a tie.
(define relu-op
  (let ((op (scalar-op 'maximum)))
    (make-op 'relu 'apply (op-number op) (op-dtypes op) #f 'same (op-cost op)
             (datum-hash 'relu 0))))

(define (conversions code)
  (map (lambda (dtype)
         (cons dtype (make-op code code 0 dtypes #t dtype 1
                              (datum-hash (list code dtype) 0))))
       dtypes))

(define casts (conversions 'cast))
(define bitcasts (conversions 'bitcast))

(define (op-accepts? op dtype)
  (let loop ((dtypes (op-dtypes op)))
    (and (pair? dtypes)
         (or (eq? (car dtypes) dtype) (loop (cdr dtypes))))))

(define (op-fallible? op dtype)
  "Return true if some elements of DTYPE make OP fail."
  (and (dtype-integer? dtype)
       (memq (op-name op) '(floor-quotient modulo remainder pow))))

(define (refuse-dtype op dtype)
  (raise-morph-error 'dtype "~a is not defined on ~a" (op-name op) dtype
                     #:hint "convert the operand with morph-cast"))

(define (op-result-dtype op dtype)
  (unless (op-accepts? op dtype)
    (refuse-dtype op dtype))
  (case (op-result op)
    ((same) dtype)
    ((real) (real-dtype dtype))
    ((complex) (complex-dtype dtype))
    (else (op-result op))))

(define (map-type operands op)
  (values (op-result-dtype op (dtype-of (last operands)))
          (reduce (lambda (shape all) (broadcast-shapes all shape))
                  #() (map shape-of operands))))

(define (map-batch operands batched size op argument)
  ;; Broadcasting lines up the last axes, so the batch's must come before all.
  (let ((rank (apply max (map (lambda (x batched?)
                                (if batched? (rank-of x) (1+ (rank-of x))))
                              operands batched))))
    (define (lined-up x)
      (reshape x (list->vector (append (list size)
                                       (make-list (- rank (rank-of x)) 1)
                                       (cdr (vector->list (shape-of x)))))))
    (apply make-map op (map (lambda (x batched?) (if batched? (lined-up x) x))
                            operands batched))))

(define (plain-map op)
  (and=> (assq-ref '((strong-multiply . multiply) (strong-divide . divide))
                   (op-name op))
         (lambda (name)
           (lambda (operands _) (apply make-map (scalar-op name) operands)))))

;; Params: the operation.  derivatives/elementwise.scm adds its other rules.
(define-primitive (map-primitive map)
  #:type map-type
  #:plain plain-map
  #:elementwise? #t
  #:batch map-batch)

(define (make-map op . operands)
  "Return OP of OPERANDS: morphisms of one dtype, but for where's bool mask."
  (call-with-values (lambda () (map-type operands op))
    (lambda (dtype shape)
      (make-node map-primitive op operands #f dtype shape (op-seed op)))))

(define (make-map-1 op x)
  "Like make-map, and quicker."
  (make-node map-primitive op (list x) #f (op-result-dtype op (dtype-of x))
             (shape-of x) (op-seed op)))

(define (make-map-2 op a b)
  "Like make-map, and quicker."
  (make-node map-primitive op (list a b) #f (op-result-dtype op (dtype-of b))
             (broadcast-shapes (shape-of a) (shape-of b)) (op-seed op)))

(define (cast x dtype)
  "Return X, a morphism or a Scheme scalar that fits, as a morphism of DTYPE.
A boolean fits only bool."
  (cond ((size? x) (cast (make-constant x 's64) dtype))
        ((not (morphism? x))
         (when (and (boolean? x) (not (eq? dtype 'bool)))
           (refuse-boolean x))
         (make-constant x dtype))
        ((eq? (dtype-of x) dtype) x)
        (else (make-map-1 (assq-ref casts dtype) x))))

(define (widened x)
  "Return X in the dtype of its arithmetic, which is its own unless narrow."
  (cast x (widened-dtype (dtype-of x))))

(define (bitcast x dtype)
  "Return the bits of X's elements as DTYPE, which is as wide."
  (if (eq? (dtype-of x) dtype)
      x
      (make-map-1 (assq-ref bitcasts dtype) x)))
