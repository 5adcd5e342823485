;;; The scan primitive: running totals along an axis.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives scan)
  #:use-module (ice-9 match)
  #:use-module (morph core build)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core size-arithmetic)
  #:use-module (srfi srfi-1)
  #:export (scan-primitive
            scan-ops
            make-scan))

;; In the order of enum scan_op.
(define scan-ops '(sum prod max min logsumexp))

(define (lower-scan operands params)
  (match params
    ((op axis reverse? exclusive?)
     (kernel-call 'scan
                  #:integers (list (list-index (lambda (other) (eq? other op))
                                               scan-ops)
                                   axis
                                   (if reverse? 1 0)
                                   (if exclusive? 1 0))
                  #:flops (size-of (car operands))
                  #:contiguous (iota (length operands))
                  #:attach 'prologue))))

;; Operands: the array, and perhaps the carry.
;; Params: (op axis reverse? exclusive?).
(define-primitive (scan-primitive scan)
  #:type first-operand-type
  #:lower lower-scan
  #:jvp (deferred-rule (morph primitives scan-rules) scan-jvp)
  #:transpose (deferred-rule (morph primitives scan-rules) scan-transpose)
  #:batch (deferred-rule (morph primitives scan-rules) scan-batch))

(define* (make-scan op x axis #:key carry reverse? exclusive?)
  "Return the running totals of X along AXIS, from its end if REVERSE?.  Each
leaves out its own element if EXCLUSIVE?.  CARRY, of X's dtype and its shape
without AXIS, comes before the first element.  The OPs, and their dtypes, are:

  sum prod   s64 u64 f32 f64 c32 c64
  max min    all but f16 and bf16
  logsumexp  f32 f64"
  (apply-primitive scan-primitive (if carry (list x carry) (list x))
                   (list op axis (and reverse? #t) (and exclusive? #t))))
