;;; Elementwise operations, with broadcasting.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops elementwise)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module ((morph core extension) #:select (%scalar-ops))
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module ((morph ops arguments axes) #:select (check-integer))
  #:use-module ((morph ops arguments fill) #:select (filled-beside))
  #:use-module (morph ops elementwise promotion)
  #:use-module (morph primitives map)
  #:use-module ((morph primitives view) #:select (broadcast))
  #:use-module (srfi srfi-1)
  #:autoload (morph primitives callback) (make-callback)
  #:autoload (morph primitives reinterpret) (reinterpret)
  #:export (morph+ morph- morph* morph/ morph-maximum morph-minimum
            morph-negate morph-abs morph-sign morph-square
            morph-floor-quotient morph-modulo morph-remainder morph-pow
            morph-clip morph-floor morph-ceiling morph-truncate morph-round
            morph= morph!= morph< morph<= morph> morph>= morph-isnan
            morph-isinf morph-isfinite morph-and morph-or morph-xor morph-not
            morph-shift-left morph-shift-right morph-where morph-complex
            morph-real morph-imag morph-conj morph-angle morph-relu morph-gelu
            morph-cast morph-bitcast morph-map morph-pi morph-e))

(define (unless-kind kinds procedure)
  "Return PROCEDURE, except that an array of one of KINDS is its own result."
  (lambda (x)
    (if (memq (dtype-kind (dtype-of x)) kinds) x (procedure x))))

;;; Arithmetic

(define (not-bool dtype)
  (when (eq? dtype 'bool)
    (raise-morph-error 'dtype "bool has no sign and no subtraction"
                       #:hint "use morph-not or morph-xor, or morph-cast"))
  dtype)

(define-variadic morph+
  "Return the sum of the operands.  On @code{bool} it is their @dfn{or}."
  (binary 'add #:bool 'or) identity
  (() (cast 0 's64)))

(define-variadic morph-
  "Subtract the other operands from the first, or negate a single one."
  (binary 'subtract not-bool) not-bool
  ((x) (morph-negate x)))

(define-variadic morph*
  "Return the product of the operands.  On @code{bool} it is their @dfn{and}."
  (binary 'multiply #:bool 'and) identity
  (() (cast 1 's64)))

(define-variadic morph/
  "Divide the first operand by the others, or invert a single one.  Integers
become @code{f64}."
  (binary 'divide inexact-dtype) inexact-dtype
  ((x) (morph/ 1 x)))

(define-variadic morph-maximum
  "Return the greatest of the operands at each position, or NaN if one is."
  (binary 'maximum #:bool 'or) identity)

(define-variadic morph-minimum
  "Return the least of the operands at each position, or NaN if one is."
  (binary 'minimum #:bool 'and) identity)

(define-unary (morph-negate x)
  "Return @var{x} with its sign changed."
  (unary 'negate not-bool))

(define-unary (morph-abs x)
  "Return the magnitude of @var{x}, which is real."
  (unless-kind '(bool unsigned) (unary 'abs)))

(define-unary (morph-sign x)
  "Return @var{x} over its magnitude, or zero where it is zero."
  (unary 'sign not-bool))

(define-unary (morph-square x)
  "Return @var{x} times itself."
  (lambda (x)
    (let ((x (cast x (numeric-dtype (dtype-of x)))))
      (morph* x x))))

(define-binary (morph-floor-quotient a b)
  "Return @var{a} over @var{b}, rounded down."
  (binary 'floor-quotient numeric-dtype))

(define-binary (morph-modulo a b)
  "Return the remainder of @var{a} over @var{b} that has the sign of @var{b}."
  (binary 'modulo numeric-dtype))

(define-binary (morph-remainder a b)
  "Return the remainder of @var{a} over @var{b} that has the sign of @var{a}."
  (binary 'remainder numeric-dtype))

(define general-power (binary 'pow numeric-dtype))

(define (cheap-power exponent dtype)
  "Return a procedure that raises an array of DTYPE to the Scheme number
EXPONENT by a few products or a root, or #f if there is none."
  (define (in-floats power)
    (lambda (x) (cast (power (cast x (compute-dtype dtype))) dtype)))
  (define (half-power combine root)
    ;; A power of minus infinity is that of infinity.
    (in-floats (lambda (x)
                 (let ((x (morph-where (morph= x -inf.0) (morph- x) x)))
                   (combine (root x) x)))))
  (cond ((= exponent 1) identity)
        ((= exponent 2) morph-square)
        ((= exponent 3) (in-floats (lambda (x) (morph* x x x))))
        ((= exponent 4) (in-floats (compose morph-square morph-square)))
        ((not (eq? (dtype-kind dtype) 'float)) #f)
        ((= exponent 1/2) morph-sqrt)
        ((= exponent -1) morph/)
        ((= exponent 3/2) (half-power morph* morph-sqrt))
        ((= exponent -3/2) (half-power morph/ morph-rsqrt))
        (else #f)))

(define-pure-operation (morph-pow base exponent)
  "Return @var{base} to the power @var{exponent}.  An integer to a negative
integer power is an error."
  (let* ((base (->operand base))
         (dtype (and (number? exponent)
                     (widened-dtype (common-dtype base exponent))))
         (power (and dtype (cheap-power exponent dtype))))
    (if power
        (power (cast base dtype))
        (general-power base exponent))))

(define-pure-operation (morph-clip x low high)
  "Return @var{x}, raised to @var{low} and then lowered to @var{high}.  Either
bound may be @code{#f}, for none."
  (let* ((x (if (number? x) x (->morphism x)))
         (low (and low (->operand low)))
         (high (and high (->operand high)))
         (dtype (widened-dtype (result-dtype (list x low high))))
         (x (cast x dtype))
         (raised (if low (morph-maximum x low) x)))
    (if high (morph-minimum raised high) raised)))

;;; Rounding

(define (rounding name)
  (unless-kind '(bool signed unsigned) (unary name)))

(define-unary (morph-floor x)
  "Return @var{x} rounded down, in its own dtype."
  (rounding 'floor))

(define-unary (morph-ceiling x)
  "Return @var{x} rounded up, in its own dtype."
  (rounding 'ceiling))

(define-unary (morph-truncate x)
  "Return @var{x} rounded toward zero, in its own dtype."
  (rounding 'truncate))

(define nearest (rounding 'round))

(define (round-floats x digits)
  (let* ((wide (cast x (compute-dtype (dtype-of x))))
         (scale (exact->inexact (expt 10 (abs digits)))))
    (cast (if (negative? digits)
              (let ((count (nearest (morph/ wide scale))))
                (morph-where (morph= count 0) count
                             (morph-where (morph-isinf wide) wide
                                          (morph* count scale))))
              ;; What overflows has no digit that far down.
              (let ((scaled (morph* wide scale)))
                (morph-where (morph-isfinite scaled)
                             (morph/ (nearest scaled) scale) wide)))
          (dtype-of x))))

(define (round-integers x unit)
  "Return the multiples of the even UNIT that are nearest X."
  (let ((wide (cast x (if (eq? (dtype-of x) 'u64) 'u64 's64))))
    (if (>= unit (expt 2 (if (eq? (dtype-of x) 'u64) 64 63)))
        (filled-beside x 0 (dtype-of x) (shape-of x))
        (let* ((count (morph-floor-quotient wide unit))
               (up? (morph> (morph+ (morph-modulo wide unit)
                                    (morph-and count 1))
                            (/ unit 2))))
          (cast (morph* (morph+ count up?) unit) (dtype-of x))))))

(define-pure-operation (morph-round x #:key (digits 0))
  "Return @var{x} rounded to @var{digits} decimal places, which may be negative.
A tie goes to the even digit."
  ;; Beyond these bounds the result no longer changes.
  (let ((digits (max -400 (min 400 (check-integer digits "#:digits")))))
    (let round ((x (widened (->morphism x))))
      (cond ((dtype-complex? (dtype-of x))
             (morph-complex (round (morph-real x)) (round (morph-imag x))))
            ((zero? digits) (nearest x))
            ((dtype-inexact? (dtype-of x)) (round-floats x digits))
            ((positive? digits) x)
            (else (round-integers x (expt 10 (- digits))))))))

;;; Comparisons and logic

(define-syntax-rule (define-comparison name docstring procedure)
  (define name
    (let ((compare procedure))
      (define name
        (case-lambda
          docstring
          ((a b) (by-recipe name #f (a b 'any-reals) (compare a b)))
          ((a b . others)
           (with-origin (or (current-origin) 'name)
             (let ((operands (map ->operand (cons* a b others))))
               (apply morph-and (map name operands (cdr operands))))))))
      name)))

(define less (comparison 'less <))
(define less-equal (comparison 'less-equal <=))

(define-comparison morph=
  "Return the @code{bool} array of where each operand equals the next."
  (comparison 'equal =))

(define-comparison morph!=
  "Return the @code{bool} array of where each operand differs from the next."
  (comparison 'not-equal (negate =)))

(define-comparison morph<
  "Return the @code{bool} array of where each operand is less than the next."
  less)

(define-comparison morph<=
  "Return the @code{bool} array of where each operand is at most the next."
  less-equal)

(define-comparison morph>
  "Return the @code{bool} array of where each operand is greater than the next."
  (lambda (a b) (less b a)))

(define-comparison morph>=
  "Return the @code{bool} array of where each operand is at least the next."
  (lambda (a b) (less-equal b a)))

(define (float-test name on-integers)
  (let ((test (unary name)))
    (lambda (x)
      (if (dtype-inexact? (dtype-of x)) (test x) (on-integers x x)))))

(define-unary (morph-isnan x)
  "Return the @code{bool} array of where @var{x} is NaN."
  (float-test 'isnan morph!=))

(define-unary (morph-isinf x)
  "Return the @code{bool} array of where @var{x} is infinite."
  (float-test 'isinf morph!=))

(define-unary (morph-isfinite x)
  "Return the @code{bool} array of where @var{x} is neither infinite nor NaN."
  (float-test 'isfinite morph=))

(define-variadic morph-and
  "Return the @dfn{and} of the operands: of each bit, if they are integers."
  (binary 'and) identity
  (() (cast #t 'bool)))

(define-variadic morph-or
  "Return the @dfn{or} of the operands: of each bit, if they are integers."
  (binary 'or) identity
  (() (cast #f 'bool)))

(define-variadic morph-xor
  "Return the exclusive @dfn{or} of the operands: of each bit, if they are
integers."
  (binary 'xor) identity
  (() (cast #f 'bool)))

(define opposite (unary 'not))

(define-pure-operation (morph-not x)
  "Return the opposite of @var{x}: of each bit, if it is of integers."
  (opposite (widened (->truths x))))

(define-binary (morph-shift-left x count)
  "Return the integers @var{x}, shifted left by @var{count} bits."
  (binary 'shift-left numeric-dtype))

(define-binary (morph-shift-right x count)
  "Return the integers @var{x}, shifted right by @var{count} bits, signs kept."
  (binary 'shift-right numeric-dtype))

(define where (scalar-op 'where))

(define-pure-operation (morph-where mask a b)
  "Return @var{a} where @var{mask} is true or not zero, and @var{b} elsewhere."
  (let* ((a (->operand a))
         (b (->operand b))
         (dtype (common-dtype a b)))
    (make-map where (cast (->operand mask) 'bool)
              (cast a dtype) (cast b dtype))))

;;; Complex numbers

(define real-kinds '(bool signed unsigned float))

(define-binary (morph-complex real imaginary)
  "Return the complex numbers with parts @var{real} and @var{imaginary}."
  (binary 'complex (lambda (dtype) (compute-dtype (inexact-dtype dtype)))))

(define-unary (morph-real x)
  "Return the real part of @var{x}."
  (unless-kind real-kinds (unary 'real)))

(define-unary (morph-imag x)
  "Return the imaginary part of @var{x}, which is zero if it is real."
  (let ((imaginary-part (unary 'imag)))
    (lambda (x)
      (if (dtype-complex? (dtype-of x))
          (imaginary-part x)
          (filled-beside x 0 (dtype-of x) (shape-of x))))))

(define-unary (morph-conj x)
  "Return the complex conjugate of @var{x}."
  (unless-kind real-kinds (unary 'conj)))

(define-unary (morph-angle x)
  "Return the angle of @var{x} from the positive real axis, in radians."
  (lambda (x) (morph-atan2 (morph-imag x) (morph-real x))))

;;; Maths functions

(define morph-pi (acos -1))
(define morph-e (exp 1))

(define-syntax define-functions
  (lambda (form)
    "Define and export morph-NAME for each row of ops.def that has a docstring."
    (datum->syntax
     (syntax-case form () ((keyword) #'keyword))
     `(begin
        ,@(append-map
           (match-lambda
             ((_ _ _ _ _ "") '())
             ((name arity _ _ _ docstring)
              (let ((public (symbol-append 'morph- name)))
                `((export ,public)
                  ,(if (= arity 1)
                       `(define-unary (,public x) ,docstring
                          (unary ',name inexact-dtype))
                       `(define-binary (,public a b) ,docstring
                          (binary ',name inexact-dtype)))))))
           (%scalar-ops))))))

(define-functions)

(define-pure-operation (morph-relu x)
  "Return @var{x} where it is positive or NaN, and zero elsewhere."
  (let ((x (widened (->morphism x))))
    (when (dtype-complex? (dtype-of x))
      (raise-morph-error 'dtype "relu is not defined on ~a" (dtype-of x)
                         #:hint "take a part, with morph-real or morph-abs"))
    (if (dtype-inexact? (dtype-of x))
        (make-map-2 relu-op x (cast 0 (dtype-of x)))
        (morph-maximum x (cast 0 (dtype-of x))))))

(define exact-gelu (unary 'gelu inexact-dtype))
(define approximate-gelu (unary 'gelu-tanh inexact-dtype))

(define-pure-operation (morph-gelu x #:key approximate?)
  "Return @var{x} times the standard normal distribution function at @var{x},
or with @var{approximate?}, the usual approximation by @code{tanh}."
  ((if approximate? approximate-gelu exact-gelu) (->morphism x)))

;;; Conversions, and Scheme procedures

(define (converted x dtype)
  (let ((x (cond ((eq? dtype 'bool) (->truths x))
                 ;; By way of s64 or f64, it would be rounded twice.
                 ((and (real? x) (dtype-inexact? dtype)) (cast x dtype))
                 (else (->morphism x)))))
    (cast (cond ((or (not (memq dtype '(s4 u4))) (eq? (dtype-of x) dtype)) x)
                ((dtype-inexact? (dtype-of x)) (morph-round x))
                ;; From a float, the cast saturates.
                (else (cast x 'f32)))
          (check-dtype dtype))))

(define* (morph-cast x dtype #:key (copy? #t) #:allow-other-keys . keywords)
  "Return the values of @var{x} in @var{dtype}.  A float becomes an integer by
truncating and saturating, with NaN as 0.  But s4 and u4, like the narrow
floats, take the nearest value.  Without @var{copy?}, an array that has that
dtype is its own result."
  (if (and (not copy?) (morphism? x) (eq? (dtype-of x) dtype))
      (->morphism x)
      (by-recipe morph-cast #f (x dtype keywords)
        (check-keywords keywords '(#:copy?))
        (converted x dtype))))

(define-operation (morph-bitcast x dtype)
  "Return the bytes of @var{x}, read as @var{dtype}.  If that has another width,
the last extent changes."
  (let ((x (->morphism x)))
    (if (= (dtype-size (check-dtype dtype)) (dtype-size (dtype-of x)))
        (bitcast x dtype)
        (reinterpret x dtype))))

(define-operation (morph-map procedure . arguments)
  "Return the array of @var{procedure}'s values on the corresponding elements of
the arrays among @var{arguments}.  These may end with @code{#:dtype} and the
result's dtype, which is otherwise the one that the arrays promote to."
  (let* ((operands (map ->operand (take-while (negate keyword?) arguments)))
         (dtype (match (drop-while (negate keyword?) arguments)
                  ((or () (#:dtype #f)) #f)
                  ((#:dtype dtype) (check-dtype dtype))
                  (other (raise-morph-error
                          'value "expected #:dtype and a dtype, got ~a"
                          (brief other)))))
         (arrays (map ->truths operands))
         (shape (reduce broadcast-shapes #() (map shape-of arrays))))
    (check-procedure procedure)
    (check-arity procedure (length arrays))
    (make-callback procedure (map (lambda (x) (broadcast x shape)) arrays)
                   (or dtype (widened-dtype (result-dtype operands)))
                   (and dtype #t))))

(define (check-arity procedure count)
  (when (zero? count)
    (raise-morph-error 'value "expected at least one array"))
  ;; Guile reports only the least arity of a procedure that has several.
  (match (procedure-minimum-arity procedure)
    (((? (lambda (required) (> required count)) required) . _)
     (raise-morph-error 'value "the procedure takes ~a arguments, not ~a"
                        required count))
    (_ #t)))
