;;; The derivatives of the scalar operations, and the transposes of the linear
;;; ones: the rules of the map primitive.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives derivatives elementwise)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module ((morph graph primitive) #:select (add-rules!))
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (digamma))

(define pi (acos -1))

(define (square x) (multiply x x))
(define (complex-array? x) (dtype-complex? (dtype-of x)))

(define (polynomial x coefficients)
  "Return the polynomial in X with COEFFICIENTS, from the constant term up."
  (reduce-right (lambda (coefficient rest) (add coefficient (multiply x rest)))
                0 coefficients))

(define (one-less-square x)
  (multiply (subtract 1 x) (add 1 x)))

(define (unless-zero x)
  "Return the divisor X, with 1 for 0, where the dividend is 0 too."
  (where (same x 0) 1 x))

(define (bell x scale)
  (elementwise 'exp (multiply (square x) (- scale))))

(define (digamma argument)
  "Return the slope of lgamma, from operations that have derivatives in turn."
  (let* ((x (cast argument 'f64))
         (reflect? (less x 0))
         (z (where reflect? (subtract 1 x) x))
         ;; The asymptotic series is exact to f64 from this far up.
         (shift 10)
         (far (add z shift))
         (series (subtract (subtract (elementwise 'log far) (divide 1/2 far))
                           (polynomial (divide 1 (square far))
                                       '(0 1/12 -1/120 1/252 -1/240 1/132
                                           -691/32760 1/12))))
         (fraction (where reflect? (subtract x (elementwise 'round x)) 1/4)))
    (cast (subtract (fold (lambda (i sum) (subtract sum (divide 1 (add z i))))
                          series (iota shift))
                    (where reflect?
                           (divide pi (elementwise 'tan (multiply fraction pi)))
                           0))
          (dtype-of argument))))

(define (sigmoid-slope x scale)
  "Return the sigmoid's slope at SCALE times X.  Its value has too few digits
near 1 to give that."
  (let ((e (elementwise 'exp (multiply (elementwise 'abs x) (- scale)))))
    (divide e (square (add e 1)))))

(define (gelu-slope x)
  (add (times (elementwise 'erfc (times x (- (sqrt 1/2)))) 1/2)
       (times (times x (bell x 1/2)) (/ (sqrt (* 2 pi))))))

(define (gelu-tanh-slope x)
  ;; The function is x times the sigmoid of a x + b x^3.
  (let* ((a (sqrt (/ 8 pi)))
         (b (* a 0.044715))
         (s (elementwise 'sigmoid
                         (times x (polynomial (square x) (list a b))))))
    (add s (times (times (times s (subtract 1 s)) x)
                  (polynomial (square x) (list a (* 3 b)))))))

(define (chosen t a b result)
  "Return the tangent T of A where RESULT, the extreme of A and B, is A.  A tie
gets half."
  (where (same a result)
         (times t (where (same a b) (cast 1/2 (dtype-of t)) 1))
         0))

(define (share a b)
  "Return exp A over the sum of exp A and exp B."
  (let ((tie? (elementwise 'and (same a b) (elementwise 'isinf a))))
    (elementwise 'sigmoid (where tie? 0 (subtract a b)))))

(define (over-squared-length t numerator a b)
  (let ((length (elementwise 'hypot a b)))
    (times t (over (over numerator length) length))))

(define-syntax-rule (terms-of formals term ...)
  (list (lambda formals term) ...))

(define-syntax-rule (derivative-table (t result)
                      ((name . operands) term ...) ...)
  (list (cons 'name (terms-of (t result . operands) term ...)) ...))

;; For each operand, what its tangent T adds to that of the result Y, or #f.
(define derivatives
  (derivative-table
   (t y)
   ((add a b) t t)
   ((subtract a b) t (negative t))
   ((multiply a b) (times t b) (times a t))
   ((divide a b) (over t b) (times (over t b) (negative y)))
   ((strong-multiply a b) (times t b) (times a t))
   ((strong-divide a b) (over t b) (times (over t b) (negative y)))
   ((maximum a b) (chosen t a b y) (chosen t b a y))
   ((minimum a b) (chosen t a b y) (chosen t b a y))
   ((relu x zero) (where (less zero y) t 0) #f)
   ((pow a b)
    (let ((base (where (elementwise 'and (same a 0) (same b 0)) 1 a)))
      (times t (times b (elementwise 'pow base (subtract b 1)))))
    (times t (times y (elementwise 'log (unless-zero a)))))
   ((atan2 a b)
    (over-squared-length t b a b)
    (over-squared-length t (negative a) a b))
   ((hypot a b)
    (times t (over a (unless-zero y)))
    (times t (over b (unless-zero y))))
   ((logaddexp a b) (times t (share a b)) (times t (share b a)))
   ((copysign a b)
    (times t (times (elementwise 'copysign 1 a)
                    (elementwise 'copysign 1 b)))
    #f)
   ((nextafter a b) t #f)
   ((floor-quotient a b) #f #f)
   ((modulo a b) t (times t (negative (elementwise 'floor-quotient a b))))
   ((remainder a b)
    t
    (times t (elementwise 'round (over (subtract y a) b))))
   ((complex a b) (elementwise 'complex t 0) (elementwise 'complex 0 t))
   ((negate x) (negative t))
   ((abs x)
    (if (complex-array? x)
        (real-of (times t (conjugate (elementwise 'sign x))))
        (times t (where (less x 0) (cast -1 (dtype-of x)) 1))))
   ((sign x)
    (and (complex-array? x)
         (let ((turn (over (elementwise 'imag (times t (conjugate y)))
                           (unless-zero (elementwise 'abs x)))))
           (times y (elementwise 'complex 0 turn)))))
   ((sqrt x) (times t (over 1/2 y)))
   ((rsqrt x) (times (over t x) (times y -1/2)))
   ((cbrt x) (times t (over 1/3 (square y))))
   ((exp x) (times t y))
   ((expm1 x) (times t (elementwise 'exp x)))
   ((log x) (over t x))
   ((log1p x) (over t (add x 1)))
   ((log2 x) (over t (times x (log 2))))
   ((log10 x) (over t (times x (log 10))))
   ((sin x) (times t (elementwise 'cos x)))
   ((cos x) (times t (negative (elementwise 'sin x))))
   ((tan x) (times t (add (square y) 1)))
   ((asin x) (times t (elementwise 'rsqrt (one-less-square x))))
   ((acos x) (times t (negative (elementwise 'rsqrt (one-less-square x)))))
   ((atan x) (over t (add (square x) 1)))
   ((sinh x) (times t (elementwise 'cosh x)))
   ((cosh x) (times t (elementwise 'sinh x)))
   ((tanh x)
    (times t (if (complex-array? x)
                 (one-less-square y)
                 (multiply (sigmoid-slope x 2) 4))))
   ((asinh x)
    (over t (if (complex-array? x)
                (elementwise 'cosh y)
                (elementwise 'hypot x 1))))
   ((acosh x)
    (times t (times (elementwise 'rsqrt (subtract x 1))
                    (elementwise 'rsqrt (add x 1)))))
   ((atanh x) (over t (one-less-square x)))
   ((erf x) (times t (times (bell x 1) (/ 2 (sqrt pi)))))
   ((erfc x) (times t (times (bell x 1) (/ -2 (sqrt pi)))))
   ((lgamma x) (times t (digamma x)))
   ((floor x) #f)
   ((ceiling x) #f)
   ((round x) #f)
   ((truncate x) #f)
   ((real x) (real-of t))
   ((imag x) (elementwise 'imag t))
   ((conj x) (conjugate t))
   ((sigmoid x) (times t (sigmoid-slope x 1)))
   ((softplus x) (times t (elementwise 'sigmoid x)))
   ((silu x)
    (let ((s (elementwise 'sigmoid x)))
      (times t (add s (times y (subtract 1 s))))))
   ((gelu x) (times t (gelu-slope x)))
   ((gelu-tanh x) (times t (gelu-tanh-slope x)))))

(define (sum-of-terms terms operands tangents result)
  "Return the sum of TERMS, a row of the table.  Halves are worked on in f32."
  (define (wide x)
    (cast x (compute-dtype (dtype-of x))))
  (let* ((arguments (map wide (cons result operands)))
         (sum (apply add-tangents
                     (map (lambda (term t)
                            (and t (apply term (wide t) arguments)))
                          terms tangents))))
    (and sum (cast sum (dtype-of result)))))

(define (before-narrowing x tangent)
  "Return the TANGENT of X, but as it was before, if X is a cast to a narrow
dtype.  A derivative is then not rounded on its way there and back."
  (define (cast? x)
    (and (eq? (primitive-of x) map-primitive)
         (eq? (op-name (params-of x)) 'cast)))
  (if (and (dtype-narrow? (dtype-of x)) (cast? x) (cast? tangent))
      (car (operands-of tangent))
      tangent))

(define (map-jvp operands tangents result op argument)
  (let ((tangent
         (cond ((assq-ref derivatives (op-name op))
                => (lambda (terms)
                     (sum-of-terms terms operands tangents result)))
               ((eq? (op-name op) 'where)
                (where (car operands) (or (second tangents) 0)
                       (or (third tangents) 0)))
               ((eq? (op-name op) 'cast)
                (cast (before-narrowing (car operands) (car tangents))
                      (dtype-of result)))
               (else (raise-morph-error
                      'unsupported "~a from ~a to ~a has no derivative"
                      (op-name op) (dtype-of (car operands)) (dtype-of result)
                      #:hint "give it one with morph-custom-vjp")))))
    (and tangent (broadcast tangent (shape-of result)))))

(define (operand-cotangent op c operands position)
  "Return the cotangent of the operand at POSITION, before it is summed over the
axes of broadcasting, given the result's, C."
  (let ((first? (zero? position)))
    (case (op-name op)
      ((add) c)
      ((subtract) (if first? c (negative c)))
      ((negate) (negative c))
      ((multiply strong-multiply)
       (times c ((if first? second first) operands)))
      ((divide strong-divide) (over c (second operands)))
      ((where) (if (= position 1)
                   (where (car operands) c 0)
                   (where (car operands) 0 c)))
      ((cast real) (cast-cotangent c (dtype-of (car operands))))
      ((imag) (elementwise 'complex 0 (negative c)))
      ((conj) (conjugate c))
      ((complex) (if first? (real-of c) (negative (elementwise 'imag c))))
      (else (error "a tangent went through an operation that is not linear:"
                   (op-name op))))))

(define (map-transpose cotangent operands linear op argument)
  (map (lambda (x linear? position)
         (and linear?
              (unbroadcast (operand-cotangent op cotangent operands position)
                           (shape-of x))))
       operands linear (iota (length operands))))

(add-rules! map-primitive #:jvp map-jvp #:transpose map-transpose)
