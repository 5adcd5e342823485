;;; Scalar operations on users' operands: promotion, casts, and the forms that
;;; define public procedures from them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops elementwise promotion)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph graph trees)
  #:use-module (morph graph weak)
  #:use-module (morph primitives map)
  #:use-module (srfi srfi-1)
  #:export (numeric-dtype
            common-dtype
            unary
            binary
            comparison
            define-unary
            define-binary
            define-variadic))

;; A rule takes the dtype that operands promote to, and returns the dtype that
;; an operation works in: identity, inexact-dtype or numeric-dtype.

(define (numeric-dtype dtype)
  "Return the dtype of arithmetic that makes no sense on bool, as NumPy does."
  (if (eq? dtype 'bool) 's8 dtype))

(define (common-dtype a b)
  "Like result-dtype for two operands, without making a list."
  (let ((a (promoted-as a))
        (b (promoted-as b)))
    (cond ((morphism? a)
           (if (morphism? b)
               (promote-dtypes (dtype-of a) (dtype-of b))
               (promote-weak (dtype-of a) b)))
          ((morphism? b) (promote-weak (dtype-of b) a))
          (else (promote-weak (scalar-dtype a) b)))))

(define* (unary name #:optional (rule identity))
  "Return a procedure that applies the scalar operation NAME to a morphism."
  (let ((op (scalar-op name)))
    (lambda (x)
      (make-map-1 op (cast x (rule (dtype-of x)))))))

(define* (binary name #:optional (rule identity) #:key (bool name))
  "Return a procedure that applies the scalar operation NAME, or BOOL on bool,
to two operands of any kind.  If the two differ, NAME is arithmetic, and it
takes an array to show that a bool is meant."
  (let ((op (scalar-op name))
        (bool-op (scalar-op bool)))
    (lambda (a b)
      ;; Every rule leaves f32 and f64 as they are.
      (if (and (morphism? a) (morphism? b)
               (eq? (dtype-of a) (dtype-of b))
               (or (eq? (dtype-of a) 'f64) (eq? (dtype-of a) 'f32)))
          (make-map-2 op a b)
          (let* ((a (->operand a))
                 (b (->operand b))
                 (dtype (rule (widened-dtype (common-dtype a b)))))
            (when (and (boolean? a) (boolean? b) (not (eq? op bool-op)))
              (refuse-boolean a))
            (make-map-2 (if (eq? dtype 'bool) bool-op op)
                        (cast a dtype) (cast b dtype)))))))

(define less (binary 'less))
(define both (binary 'and))
(define either (binary 'or))

(define (comparison name holds?)
  "Like binary, for the comparison that HOLDS? makes of Scheme numbers.  It is
exact between any two arrays of integers, even where no dtype holds both."
  (define compare (binary name))
  (define (signed-beside-u64? a b)
    (and (morphism? a) (morphism? b)
         (eq? (dtype-of b) 'u64)
         (eq? (dtype-kind (dtype-of a)) 'signed)))
  (define (unless-negative signed answer otherwise)
    (if answer
        (either (less signed 0) otherwise)
        (both (less -1 signed) otherwise)))
  (lambda (a b)
    (let* ((a (->operand a))
           (b (->operand b)))
      (cond ((signed-beside-u64? a b)
             (unless-negative a (holds? -1 0) (compare (cast a 'u64) b)))
            ((signed-beside-u64? b a)
             (unless-negative b (holds? 0 -1) (compare a (cast b 'u64))))
            (else (compare a b))))))

(define (fold-operands combine rule operands)
  "Cast all of OPERANDS to one dtype by RULE, and COMBINE them from the left."
  (when (null? operands)
    (raise-morph-error 'value "expected at least one operand"))
  (let* ((operands (map ->operand operands))
         (dtype (rule (widened-dtype (result-dtype operands)))))
    (when (every boolean? operands)
      (combine (car operands) (car operands))) ;which arithmetic refuses
    (reduce (lambda (next so-far) (combine so-far next))
            #f
            (map (lambda (operand) (cast operand dtype)) operands))))

;; In these forms PROCEDURE is evaluated once, to look its operation up.

(define-syntax-rule (define-unary (name x) docstring procedure)
  (define name
    (let ((apply-to procedure))
      (define-pure-operation (name x)
        docstring
        (apply-to (widened (->morphism x))))
      name)))

(define-syntax-rule (define-binary (name a b) docstring procedure)
  (define name
    (let ((combine procedure))
      (define (name a b)
        docstring
        (by-recipe name #f (a b 'any-reals) (combine a b)))
      name)))

(define-syntax-rule (define-variadic name docstring procedure rule
                      (formals body) ...)
  "Define NAME to fold the binary PROCEDURE over its operands, except that BODY
gives the result for as many as its FORMALS."
  (define name
    (let ((combine procedure))
      (define name
        (case-lambda
          docstring
          ((a b) (by-recipe name #f (a b 'any-reals) (combine a b)))
          (formals (with-origin (or (current-origin) 'name) body))
          ...
          (operands (by-recipe name #f (operands #f 'any-reals)
                      (fold-operands combine rule operands)))))
      name)))
