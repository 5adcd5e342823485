;;; Public procedures: random numbers.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops random)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph data)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops arguments float-dtype)
  #:use-module (morph ops arguments placed)
  #:use-module ((morph ops conversion) #:select (morph morph->scalar))
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops gather) #:select (morph-take))
  #:use-module (morph ops random keys)
  #:use-module ((morph ops realization) #:select (morph-check))
  #:use-module ((morph ops reductions) #:select (morph-argmax morph-max))
  #:use-module ((morph ops sorting) #:select (morph-argsort))
  #:use-module ((morph ops views) #:select (morph-unstack))
  #:use-module ((morph primitives map) #:select (bitcast cast))
  #:use-module (morph primitives random)
  #:use-module ((morph primitives view) #:select (broadcast))
  #:export (morph-key
            morph-key-split
            morph-seed!
            morph-uniform
            morph-normal
            morph-randint
            morph-bernoulli
            morph-permutation
            morph-categorical))

;;; Keys

(define two^63 (ash 1 63))
(define two^64 (ash 1 64))

(define-operation (morph-key seed #:key placement)
  "Return the key for @var{seed}, an integer of at most 64 bits.  The same key
always draws the same numbers.  Without a @var{placement}, it serves on any."
  (unless (and (exact-integer? seed) (<= (- two^63) seed (1- two^64)))
    (raise-morph-error
     'value "a seed is an exact integer of at most 64 bits, not ~a"
     (brief seed)))
  (placed #f placement (integer->key seed)))

(define-operation (morph-key-split key #:optional (n 2))
  "Return a list of @var{n} keys, whose numbers are independent of each other's
and of those of @var{key}."
  (check-list-room (vector (check-integer n "the number of keys" 0)) 400)
  (morph-unstack (make-random 'keys (check-key key) 'u32 (vector n 2))))

(define-operation (morph-seed! seed)
  "Restart the global stream, from which calls without a key draw, at the place
that the integer @var{seed} names."
  (restart-stream! (morph-key seed)))

;;; Parameters

(define (->parameter object shape what)
  "Return a user's real number, or array that broadcasts to SHAPE, named WHAT."
  (let ((x (if (number? object) object (->morphism object))))
    (unless (if (morphism? x) (not (dtype-complex? (dtype-of x))) (real? x))
      (raise-morph-error 'dtype "~a must be real, not ~a" what
                         (if (morphism? x) (dtype-of x) x)))
    (when (and (morphism? x) (not (broadcastable? (shape-of x) shape)))
      (raise-morph-error 'shape "~a, of shape ~a, does not broadcast to ~a"
                         what (shape-list x) (vector->list shape)))
    x))

(define (rounded x dtype)
  "Return the Scheme number that is nearest the real X in DTYPE."
  (if (eq? dtype 'f64)
      (exact->inexact x)
      (morph->scalar (morph x #:dtype dtype))))

;;; Floats

(define (check-interval x low high dtype)
  "Return X, checked for LOW and HIGH being in order and finite in DTYPE."
  (define wide (compute-dtype dtype))
  (define complaint "#:low must be below #:high, by a finite distance")
  (if (and (number? low) (number? high))
      (let ((distance (- (rounded high dtype) (rounded low dtype))))
        (unless (< 0 (rounded distance wide) +inf.0)
          (raise-morph-error 'value "~a in ~a; they are ~a and ~a"
                             complaint dtype low high))
        x)
      (let ((distance (morph- (cast (cast high dtype) wide)
                              (cast (cast low dtype) wide))))
        (morph-check x (morph-and (morph> distance 0) (morph-isfinite distance))
                     complaint))))

(define (stretch unit low high)
  "Return UNIT, of [0, 1), moved to [LOW, HIGH) in their dtype."
  (let* ((start (cast low (dtype-of unit)))
         (distance (morph- (cast high (dtype-of unit)) start))
         (x (cast (morph+ start (morph* unit distance)) (dtype-of low))))
    ;; Rounding gives LOW half of a share, and HIGH the other half.
    (morph-where (morph< x high) x low)))

(define-constructor (morph-uniform shape #:key key dtype (low 0) (high 1)
                                   placement)
  "Return random floats in @var{shape}, spread evenly from @var{low} up to, but
never at, @var{high}.  The bounds may be arrays that broadcast to @var{shape}."
  (let* ((shape (->shape shape))
         (dtype (->float-dtype dtype))
         (low (->parameter low shape "#:low"))
         (high (->parameter high shape "#:high"))
         (unit (make-random 'uniform (->key key) (compute-dtype dtype) shape)))
    (if (and (eqv? low 0) (eqv? high 1) (not (dtype-half? dtype)))
        unit
        (check-interval (stretch unit (cast low dtype) (cast high dtype))
                        low high dtype))))

(define-constructor (morph-normal shape #:key key dtype placement)
  "Return random floats in @var{shape}, normal with mean 0 and variance 1."
  (let ((shape (->shape shape))
        (dtype (->float-dtype dtype)))
    (cast (make-random 'normal (->key key) (compute-dtype dtype) shape) dtype)))

;;; Integers and choices

(define (->bound object shape what)
  (let ((x (->parameter object shape what)))
    (unless (if (morphism? x)
                (eq? (promote-dtypes (dtype-of x) 's64) 's64)
                (and (exact-integer? x) (<= (- two^63) x two^63)))
      (raise-morph-error 'dtype "~a must be an integer that s64 holds, not ~a"
                         what (if (morphism? x) (dtype-of x) (brief x))))
    x))

(define (wrapped x)
  "Return the integers X modulo 2^64, in u64."
  (if (number? x) (cast (modulo x two^64) 'u64) (bitcast (cast x 's64) 'u64)))

(define-constructor (morph-randint shape low high #:key key placement)
  "Return random s64 in @var{shape}, each integer from @var{low} up to, but not
including, @var{high} being equally likely.  The bounds may be arrays that
broadcast to @var{shape}."
  (let* ((shape (->shape shape))
         (low (->bound low shape "the low bound"))
         (high (->bound high shape "the high bound"))
         (complaint "the low bound must be below the high one"))
    (define (draw counts)
      (bitcast (morph+ (make-random 'below (->key key) 'u64 shape
                                    (if (zero? (rank-of counts))
                                        counts
                                        (broadcast counts shape)))
                       (wrapped low))
               's64))
    (cond ((or (morphism? low) (morphism? high))
           (morph-check (draw (morph- (wrapped high) (wrapped low)))
                        (or (eqv? high two^63)
                            (morph< (cast low 's64) (cast high 's64)))
                        complaint))
          ((< low high) (draw (wrapped (- high low))))
          (else (raise-morph-error 'value "~a; they are ~a and ~a"
                                   complaint low high)))))

(define-constructor (morph-bernoulli shape p #:key key placement)
  "Return random booleans in @var{shape}, each true with probability @var{p},
which may be an array that broadcasts to @var{shape}."
  (let* ((shape (->shape shape))
         (p (->parameter p shape "the probability"))
         (complaint "a probability must be from 0 to 1"))
    (when (and (number? p) (not (<= 0 p 1)))
      (raise-morph-error 'value "~a, not ~a" complaint p))
    (let ((x (morph< (make-random 'uniform (->key key) 'f64 shape) p)))
      (if (number? p)
          x
          (morph-check x (morph-and (morph>= p 0) (morph<= p 1)) complaint)))))

(define (random-order n key)
  (morph-argsort (make-random 'bits (->key key) 'u64 (vector n))))

(define-constructor (morph-permutation n #:key key placement)
  "Return the integers from 0 below @var{n} in a random order.  If @var{n} is an
array instead, return it shuffled along its first axis."
  (if (scalar? n)
      (random-order (check-integer n "the count" 0) key)
      (let ((x (->morphism n)))
        (morph-take x (random-order (extent-of x (->axis 0 (rank-of x)))
                                    key)))))

(define-constructor (morph-categorical logits #:key key (axis -1) placement)
  "Return a random position along @var{axis} for each row of @var{logits}, with
the probabilities that are the row's softmax."
  (let* ((x (->morphism logits))
         (shape (shape-of x))
         (axis (->axis axis (rank-of x)))
         (x (cast (->parameter x shape "the logits") 'f64)))
    (when (zero? (extent-of x axis))
      (raise-morph-error 'shape "there is nothing to choose along axis ~a of ~a"
                         axis (shape-list x)))
    ;; Each choice has an exponential waiting time, and the first wins.  Taking
    ;; the greatest logit away keeps large ones from rounding the times off.
    (let ((top (morph-max x #:axis axis #:keepdims? #t))
          (times (morph-negate
                  (morph-log (make-random 'uniform (->key key) 'f64 shape)))))
      (morph-check (morph-argmax (morph- x top (morph-log times)) #:axis axis)
                   (morph-isfinite top)
                   "the greatest logit of each row must be finite, and none \
may be NaN"))))
