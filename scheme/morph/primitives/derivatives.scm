;;; The derivatives of the scalar operations, and the transposes of the linear
;;; ones: the rules of the map primitive.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives derivatives)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (map-jvp
            map-transpose))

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

(define (gelu-slope x)
  (add (multiply (elementwise 'erfc (multiply x (- (sqrt 1/2)))) 1/2)
       (multiply (multiply x (bell x 1/2)) (/ (sqrt (* 2 pi))))))

(define (gelu-tanh-slope x)
  ;; The function is x times the sigmoid of a x + b x^3.
  (let* ((a (sqrt (/ 8 pi)))
         (b (* a 0.044715))
         (s (elementwise 'sigmoid
                         (multiply x (polynomial (square x) (list a b))))))
    (add s (multiply (multiply (multiply s (subtract 1 s)) x)
                     (polynomial (square x) (list a (* 3 b)))))))

(define (chosen t a b result)
  "Return the tangent T of A where RESULT, the extreme of A and B, is A.  A tie
gets half."
  (where (same a result)
         (multiply t (where (same a b) (cast 1/2 (dtype-of t)) 1))
         0))

(define (share a b)
  "Return exp A over the sum of exp A and exp B."
  (let ((tie? (elementwise 'and (same a b) (elementwise 'isinf a))))
    (elementwise 'sigmoid (where tie? 0 (subtract a b)))))

(define (over-squared-length t numerator a b)
  (let ((length (elementwise 'hypot a b)))
    (multiply t (divide (divide numerator length) length))))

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
   ((multiply a b) (multiply t b) (multiply a t))
   ((divide a b) (divide t b) (multiply t (negative (divide y b))))
   ((maximum a b) (chosen t a b y) (chosen t b a y))
   ((minimum a b) (chosen t a b y) (chosen t b a y))
   ((relu x zero) (where (less zero y) t 0) #f)
   ((pow a b)
    (let ((base (where (elementwise 'and (same a 0) (same b 0)) 1 a)))
      (multiply t (multiply b (elementwise 'pow base (subtract b 1)))))
    (multiply t (multiply y (elementwise 'log (unless-zero a)))))
   ((atan2 a b)
    (over-squared-length t b a b)
    (over-squared-length t (negative a) a b))
   ((hypot a b)
    (multiply t (divide a (unless-zero y)))
    (multiply t (divide b (unless-zero y))))
   ((logaddexp a b) (multiply t (share a b)) (multiply t (share b a)))
   ((copysign a b)
    (multiply t (multiply (elementwise 'copysign 1 a)
                          (elementwise 'copysign 1 b)))
    #f)
   ((floor-quotient a b) #f #f)
   ((modulo a b) t (multiply t (negative (elementwise 'floor-quotient a b))))
   ((remainder a b)
    t
    (multiply t (elementwise 'round (divide (subtract y a) b))))
   ((complex a b) (elementwise 'complex t 0) (elementwise 'complex 0 t))
   ((negate x) (negative t))
   ((abs x)
    (if (complex-array? x)
        (real-of (multiply t (conjugate (elementwise 'sign x))))
        (multiply t (where (less x 0) (cast -1 (dtype-of x)) 1))))
   ((sign x)
    (and (complex-array? x)
         (let ((turn (divide (elementwise 'imag (multiply t (conjugate y)))
                             (unless-zero (elementwise 'abs x)))))
           (multiply y (elementwise 'complex 0 turn)))))
   ((sqrt x) (multiply t (divide 1/2 y)))
   ((rsqrt x) (multiply t (multiply (divide y x) -1/2)))
   ((cbrt x) (multiply t (divide 1/3 (square y))))
   ((exp x) (multiply t y))
   ((expm1 x) (multiply t (elementwise 'exp x)))
   ((log x) (divide t x))
   ((log1p x) (divide t (add x 1)))
   ((log2 x) (divide t (multiply x (log 2))))
   ((log10 x) (divide t (multiply x (log 10))))
   ((sin x) (multiply t (elementwise 'cos x)))
   ((cos x) (multiply t (negative (elementwise 'sin x))))
   ((tan x) (multiply t (add (square y) 1)))
   ((asin x) (multiply t (elementwise 'rsqrt (one-less-square x))))
   ((acos x) (multiply t (negative (elementwise 'rsqrt (one-less-square x)))))
   ((atan x) (divide t (add (square x) 1)))
   ((sinh x) (multiply t (elementwise 'cosh x)))
   ((cosh x) (multiply t (elementwise 'sinh x)))
   ((tanh x) (multiply t (one-less-square y)))
   ((asinh x)
    (divide t (if (complex-array? x)
                  (elementwise 'cosh y)
                  (elementwise 'hypot x 1))))
   ((acosh x)
    (multiply t (multiply (elementwise 'rsqrt (subtract x 1))
                          (elementwise 'rsqrt (add x 1)))))
   ((atanh x) (divide t (one-less-square x)))
   ((erf x) (multiply t (multiply (bell x 1) (/ 2 (sqrt pi)))))
   ((erfc x) (multiply t (multiply (bell x 1) (/ -2 (sqrt pi)))))
   ((lgamma x) (multiply t (digamma x)))
   ((floor x) #f)
   ((ceiling x) #f)
   ((round x) #f)
   ((truncate x) #f)
   ((real x) (real-of t))
   ((imag x) (elementwise 'imag t))
   ((conj x) (conjugate t))
   ((sigmoid x) (multiply t (multiply y (subtract 1 y))))
   ((softplus x) (multiply t (elementwise 'sigmoid x)))
   ((silu x)
    (let ((s (elementwise 'sigmoid x)))
      (multiply t (add s (multiply y (subtract 1 s))))))
   ((gelu x) (multiply t (gelu-slope x)))
   ((gelu-tanh x) (multiply t (gelu-tanh-slope x)))))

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

(define (map-jvp operands tangents result op argument)
  (let ((tangent
         (cond ((assq-ref derivatives (op-name op))
                => (lambda (terms)
                     (sum-of-terms terms operands tangents result)))
               ((eq? (op-name op) 'where)
                (where (car operands) (or (second tangents) 0)
                       (or (third tangents) 0)))
               ((eq? (op-name op) 'cast)
                (cast (car tangents) (dtype-of result)))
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
      ((multiply) (multiply c ((if first? second first) operands)))
      ((divide) (divide c (second operands)))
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
