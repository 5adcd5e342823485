;;; How far a fused result may drift from the unfused one.
;;;
;;; Fusion changes no bit of an elementwise result, but a sum of floats may be
;;; taken in another order.  What is computed from such a sum gets a bound on
;;; its absolute drift, to first order.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs drift)
  #:use-module (srfi srfi-1)
  #:use-module (support graphs arrays)
  #:use-module (support graphs numbers)
  #:export (reorders?
            passes-drift?
            drift-bound))

(define (reorders? operator result)
  "Return true if the last bits of OPERATOR's RESULT depend on the plan."
  (and (inexact-type? (plain-type result))
       (memq operator '(morph-sum morph-mean morph-var morph-overlap-add
                        morph-matmul morph-contract morph-conv morph-cumsum))
       #t))

(define (extreme-size pick seed x)
  (if (plain? x)
      (fold-indices (lambda (index size)
                      (pick size (size-of-element (plain-ref x index))))
                    seed (plain-shape x))
      (size-of-element x)))

(define (largest x) (extreme-size max 0.0 x))
(define (smallest x) (extreme-size min +inf.0 x))

(define (gain-rule operator)
  "Return the procedure from OPERATOR's result, its operands' drift and its
arguments to how much it magnifies that drift; or #f if it may jump."
  (case operator
    ((morph-reshape morph-flatten morph-squeeze morph-unsqueeze morph-transpose
      morph-swap-axes morph-move-axis morph-broadcast-to morph-reverse
      morph-index morph-slice morph-set morph-diagonal morph-split morph-unstack
      morph-concat morph-stack morph-pad morph-tile morph-roll morph-tril
      morph-triu morph-diag morph-windows morph-where morph-cast morph-negate
      morph-abs morph-maximum morph-minimum morph-relu morph-tanh morph-sin
      morph-max morph-min morph-mean morph-take morph-take-along morph-sort)
     (const 1))
    ((morph+ morph-) (const 2))
    ((morph* morph-square)
     (lambda (result drift . factors)
       (* 2 (+ drift (apply max (map largest factors))))))
    ((morph/)
     (lambda (result drift a b)
       (/ (1+ (largest result)) (max 0.0 (- (smallest b) drift)))))
    ((morph-exp) (lambda (result drift x) (* (largest result) (exp drift))))
    ((morph-sqrt)
     (lambda (result drift x) (/ (sqrt (max 0.0 (- (smallest x) drift))))))
    ((morph-sum)
     (lambda (result drift x . _)
       (/ (plain-size x) (max 1 (plain-size result)))))
    ((morph-cumsum) (lambda (result drift x . _) (plain-size x)))
    ((morph-matmul)
     (lambda (result drift a b)
       (* (last (plain-shape a)) (+ drift (largest a) (largest b)))))
    (else #f)))

(define (passes-drift? operator result)
  "Return true if a small change in OPERATOR's operands changes RESULT little."
  (and (gain-rule operator) (inexact-type? (plain-type result))))

(define (drift-bound operator result reference arguments inherited)
  "Return the bound for the RESULT of OPERATOR, or #f if no bit may differ.
REFERENCE is the reference's result, and INHERITED the operands' bound."
  (define (own)
    (fold-indices (lambda (index bound)
                    (max bound (* 2 ((plain-tolerance reference)
                                     index (plain-ref result index)))))
                  0.0 (plain-shape result)))
  (define (passed)
    (+ (* inherited (apply (gain-rule operator) result inherited arguments))
       (* 10 (epsilon (plain-type result)) (largest result))
       (underflow (plain-type result))))
  (cond ((and inherited (not (passes-drift? operator result))) +inf.0)
        ((reorders? operator result) (+ (own) (if inherited (passed) 0)))
        (inherited (passed))
        ;; Either zero may be the extreme of both.
        ((and (memq operator '(morph-max morph-min morph-scan))
              (inexact-type? (plain-type result))
              (zero? (smallest result)))
         0.0)
        (else #f)))
