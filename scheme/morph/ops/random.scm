;;; Public procedures: random numbers.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops random)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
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
  #:use-module (morph ops random parameters)
  #:use-module ((morph ops realization) #:select (morph-check))
  #:use-module ((morph ops reductions) #:select (morph-argmax morph-max))
  #:use-module ((morph ops sorting) #:select (morph-argsort))
  #:use-module ((morph primitives map) #:select (bitcast cast))
  #:use-module (morph primitives random)
  #:use-module ((morph primitives view) #:select (broadcast))
  #:autoload (morph ops random choices) (random-choices)
  #:autoload (morph ops random variates)
             (waiting-times gamma-variates beta-variates poisson-variates
              binomial-variates)
  #:export (morph-key
            morph-key-split
            morph-seed!
            morph-uniform
            morph-normal
            morph-exponential
            morph-gamma
            morph-beta
            morph-randint
            morph-bernoulli
            morph-poisson
            morph-binomial
            morph-choice
            morph-permutation
            morph-categorical))

;;; Keys

(define two^63 (ash 1 63))
(define two^64 (ash 1 64))

(define-operation (morph-key seed #:key placement)
  "Return the key for @var{seed}, an integer of at most 64 bits.  The same key
always draws the same numbers.  Without a @var{placement}, it serves on any."
  (make-plain! seed)
  (unless (and (exact-integer? seed) (<= (- two^63) seed (1- two^64)))
    (raise-morph-error
     'value "a seed is an exact integer of at most 64 bits, not ~a"
     (brief seed)))
  (placed #f placement (integer->key seed)))

(define-operation (morph-key-split key #:optional (n 2))
  "Return a list of @var{n} keys, whose numbers are independent of each other's
and of those of @var{key}."
  (let ((n (check-integer n "the number of keys" 0)))
    (check-list-room (vector n) 400)
    (split-key (check-key key) n)))

(define-operation (morph-seed! seed)
  "Restart the global stream, from which calls without a key draw, at the place
that the integer @var{seed} names."
  (restart-stream! (morph-key seed)))

;;; Floats

(define (rounded x dtype)
  "Return the Scheme number that is nearest the real X in DTYPE."
  (if (eq? dtype 'f64)
      (exact->inexact x)
      (morph->scalar (morph x #:dtype dtype))))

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

(define-constructor (morph-normal shape #:key key dtype (mean 0) (std 1)
                                  placement)
  "Return random floats in @var{shape}, normal with @var{mean} and the standard
deviation @var{std}, which may be arrays that broadcast to @var{shape}."
  (let* ((shape (->shape shape))
         (dtype (->float-dtype dtype))
         (wide (compute-dtype dtype))
         (mean (->parameter-within mean shape "#:mean" (- greatest-float)
                                   greatest-float "finite"))
         (std (->parameter-within std shape "#:std" 0 greatest-float
                                  "finite and not negative"))
         (unit (make-random 'normal (->key key) wide shape))
         (spread (if (eqv? std 1) unit (morph* unit (cast std wide)))))
    (cast (if (eqv? mean 0) spread (morph+ spread (cast mean wide))) dtype)))

(define-constructor (morph-exponential shape rate #:key key dtype placement)
  "Return random floats in @var{shape}, exponential with the mean 1/@var{rate}."
  (let* ((shape (->shape shape))
         (rate (->positive rate shape "the rate")))
    (cast (morph/ (waiting-times (->key key) shape) rate)
          (->float-dtype dtype))))

(define-constructor (morph-gamma shape k #:key key dtype placement)
  "Return random floats in @var{shape}, from the gamma distribution that has the
shape @var{k} and the scale 1."
  (let ((shape (->shape shape)))
    (cast (gamma-variates (->key key) shape (->positive k shape "k"))
          (->float-dtype dtype))))

(define-constructor (morph-beta shape a b #:key key dtype placement)
  "Return random floats in @var{shape}, from the beta distribution of @var{a}
and @var{b}."
  (let ((shape (->shape shape)))
    (cast (beta-variates (->key key) shape (->positive a shape "a")
                         (->positive b shape "b"))
          (->float-dtype dtype))))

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
         (p (->probability p shape)))
    (morph< (make-random 'uniform (->key key) 'f64 shape) p)))

(define (->count-parameter object shape what)
  (->parameter-within object shape what 0 (expt 2 52) "from 0 to 2^52"))

(define-constructor (morph-poisson shape rate #:key key placement)
  "Return random s64 in @var{shape}, from the Poisson distribution whose mean is
@var{rate}."
  (let ((shape (->shape shape)))
    (poisson-variates (->key key) shape
                      (->count-parameter rate shape "the rate"))))

(define-constructor (morph-binomial shape n p #:key key placement)
  "Return random s64 in @var{shape}: how many of @var{n} trials succeed, each
with probability @var{p}."
  (let* ((shape (->shape shape))
         (what "the number of trials"))
    (binomial-variates (->key key) shape
                       (->count-parameter (->bound n shape what) shape what)
                       (->probability p shape))))

(define-constructor (morph-choice shape x #:key weights (replace? #t) key
                                  placement)
  "Return random entries, in @var{shape}, of the first axis of @var{x}; or if
that is a number, integers below it.  They are as likely as their @var{weights}
say, by default equally.  Without @var{replace?}, none is chosen twice."
  (define (positions count)
    (random-choices (->key key) (->shape shape) count weights replace?))
  (let ((x (plain x 0)))
    (if (scalar? x)
        (positions (check-integer x "the count" 0))
        (let ((x (->morphism x)))
          (morph-take x (positions (extent-of x (->axis 0 (rank-of x)))))))))

(define (random-order n key)
  (morph-argsort (make-random 'bits (->key key) 'u64 (vector n))))

(define-constructor (morph-permutation n #:key key placement)
  "Return the integers from 0 below @var{n} in a random order.  If @var{n} is an
array instead, return it shuffled along its first axis."
  (if (scalar? (plain n 0))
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
