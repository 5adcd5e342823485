;;; The scan primitive: running totals along an axis.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives scan)
  #:use-module (ice-9 match)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module ((morph primitives alias) #:select (stop-gradient))
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives lines)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (scan-primitive
            scan-ops
            make-scan
            recur
            delay-lines))

;; In the order of enum scan_op.
(define scan-ops '(sum prod max min logsumexp))

(define (lower-scan operands params)
  (match params
    ((op axis reverse? exclusive?)
     (kernel-call 'scan
                  #:infallible? #t
                  #:integers (list (list-index (lambda (other) (eq? other op))
                                               scan-ops)
                                   axis
                                   (if reverse? 1 0)
                                   (if exclusive? 1 0))
                  #:flops (size-of (car operands))
                  #:contiguous (iota (length operands))
                  #:attach 'prologue))))

;;; Derivatives
;;;
;;; A sum is linear.  The tangent of any other scan obeys a linear recurrence:
;;; each is a multiple of the one before, plus a term from its own element.
;;; Nothing is divided by an element, so zeros in a product need no care.

(define (recur factors terms axis)
  "Return t, where t[i] = FACTORS[i] t[i - 1] + TERMS[i] along AXIS, and t[0] is
TERMS[0].  Each round halves the length, so the work is linear."
  (let* ((n (extent-of terms axis))
         (pairs (quotient n 2))
         (rest (- n pairs 1)))
    (define (part x start count)
      (line-part x axis start count 2))
    (define (advance before start count)
      (add (times (part factors start count) before)
           (part terms start count)))
    (cond ((known<= n 1) terms)
          ((dynamic? n) (recur-by-doubling factors terms axis))
          (else
           (let* ((odd (recur (times (part factors 1 pairs)
                                     (part factors 0 pairs))
                              (advance (part terms 0 pairs) 1 pairs)
                              axis))
                  (even (advance (line-part odd axis 0 rest) 2 rest)))
             (write-lines axis n #f (list (part terms 0 1) 0 1) (list odd 1 2)
                          (list even 2 2)))))))

(define (recur-by-doubling factors terms axis)
  "Like recur, with the same steps for every length, as Hillis and Steele scan."
  (let next ((gap 1) (factors factors) (terms terms))
    (if (known<= (extent-of terms axis) gap)
        terms
        (next (* 2 gap) (times factors (delay-lines factors axis 1 gap))
              (add terms (times factors (delay-lines terms axis 0 gap)))))))

(define* (delay-lines x axis first #:optional (gap 1))
  "Return X moved GAP steps along AXIS, after the number FIRST."
  (let* ((n (extent-of x axis))
         (gap (min gap n)))
    (write-lines axis n (make-constant first (dtype-of x))
                 (list (line-part x axis 0 (max 0 (- n gap))) gap 1))))

(define (running-extreme-tangent x tangent totals axis)
  ;; The elements that tie for the extreme share it equally.
  (let* ((dtype (dtype-of x))
         (tied (attains x totals))
         (lasts (cast (attains (delay-lines totals axis 0) totals) dtype)))
    (divide (recur lasts (where tied tangent 0) axis)
            (recur lasts (cast tied dtype) axis))))

(define (running-logsumexp-tangent x tangent axis)
  ;; The weights are measured from the running maximum, since large totals are
  ;; rounded too coarsely.  While that is the logarithm of zero, all are zero.
  (let* ((peaks (make-scan 'max (stop-gradient x) axis))
         (finite (where (same peaks -inf.0) 0 peaks)))
    (define (weight y)
      (elementwise 'exp (subtract y finite)))
    (let ((lasts (weight (delay-lines peaks axis -inf.0)))
          (weights (weight x)))
      (over (recur lasts (times weights tangent) axis)
            (recur lasts weights axis)))))

(define (inclusive-tangent op x tangent axis)
  "Return the tangent of the forward, inclusive scan of X, without a carry."
  (define (totals) (make-scan op x axis))
  (case op
    ((prod) (recur x (times (delay-lines (totals) axis 1) tangent) axis))
    ((max min) (running-extreme-tangent x tangent (totals) axis))
    ((logsumexp) (running-logsumexp-tangent x tangent axis))))

(define (forward-tangent op x tangent carry carry-tangent axis exclusive?)
  (define (after first rest)
    (join-lines (restore-axes first (list axis)) rest axis))
  (cond (carry (line-part (inclusive-tangent
                           op (after carry x)
                           (after (or-zeros carry-tangent carry) tangent) axis)
                          axis (if exclusive? 0 1) (extent-of x axis)))
        (exclusive? (delay-lines (inclusive-tangent op x tangent axis) axis 0))
        (else (inclusive-tangent op x tangent axis))))

(define (carry-of entries)
  (and (pair? (cdr entries)) (cadr entries)))

(define (scan-jvp operands tangents result params _)
  (match params
    ((op axis reverse? exclusive?)
     (let* ((x (car operands))
            (tangent (or-zeros (car tangents) x)))
       (define (turn x)
         (if reverse? (reverse-lines x axis) x))
       (cond ((known-zero? (size-of x)) #f)
             ((eq? op 'sum)
              (make-scan op tangent axis #:carry (carry-of tangents)
                         #:reverse? reverse? #:exclusive? exclusive?))
             (else (turn (forward-tangent op (turn x) (turn tangent)
                                          (carry-of operands)
                                          (carry-of tangents) axis
                                          exclusive?))))))))

(define (scan-transpose cotangent operands linear params _)
  (match params
    (('sum axis reverse? exclusive?)
     (cons (and (car linear)
                (make-scan 'sum cotangent axis #:reverse? (not reverse?)
                           #:exclusive? exclusive?))
           (map (lambda (linear?)
                  (and linear? (sum-along cotangent (list axis))))
                (cdr linear))))))

(define (scan-batch operands batched size params _)
  (match params
    ((op axis . flags)
     (apply-primitive scan-primitive (ensure-all-batched operands batched size)
                      (cons* op (1+ axis) flags)))))

;; Operands: the array, and perhaps the carry.
;; Params: (op axis reverse? exclusive?).
(define-primitive (scan-primitive scan)
  #:type first-operand-type
  #:lower lower-scan
  #:jvp scan-jvp
  #:transpose scan-transpose
  #:batch scan-batch)

(define* (make-scan op x axis #:key carry reverse? exclusive?)
  "Return the running totals of X along AXIS, from its end if REVERSE?.  Each
leaves out its own element if EXCLUSIVE?.  CARRY, of X's dtype and its shape
without AXIS, comes before the first element.  The OPs, and their dtypes, are:

  sum prod   s64 u64 f32 f64 c32 c64
  max min    all but f16 and bf16
  logsumexp  f32 f64"
  (apply-primitive scan-primitive (if carry (list x carry) (list x))
                   (list op axis (and reverse? #t) (and exclusive? #t))))
