;;; Public procedures: running totals, and differences.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops scans)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph graph weak)
  #:use-module (morph ops arguments axes)
  #:use-module ((morph ops assembly) #:select (morph-concat))
  #:use-module ((morph ops elementwise) #:select (morph-cast))
  #:use-module ((morph primitives lines) #:select (write-lines))
  #:use-module (morph primitives map)
  #:use-module (morph primitives scan)
  #:use-module (morph primitives view)
  #:export (morph-scan
            morph-cumsum
            morph-cumprod
            morph-diff))

(define (total-dtype op dtype)
  "Return the dtype of the running totals by OP of elements of DTYPE."
  (case op
    ((sum prod)
     (case (dtype-kind dtype) ((bool signed) 's64) ((unsigned) 'u64)
       (else (widened-dtype dtype))))
    ((logsumexp)
     (when (dtype-complex? dtype)
       (raise-morph-error 'dtype "logsumexp is not defined on ~a" dtype
                          #:hint "take morph-real or morph-abs first"))
     (inexact-dtype dtype))
    (else (widened-dtype dtype))))

(define (spread-carry carry x axis)
  "Return CARRY in the shape of X without AXIS, which it may have at extent 1."
  (let* ((shape (shape-select (shape-of x)
                              (other-axes (list axis) (rank-of x))))
         (target (if (= (rank-of carry) (rank-of x))
                     (with-entry (shape-of x) axis 1)
                     shape)))
    (unless (broadcastable? (shape-of carry) target)
      (raise-morph-error
       'shape "a carry of shape ~a does not fit a scan of ~a along axis ~a"
       (shape-list carry) (shape-list x) axis
       #:hint "give it the array's shape, without that axis"))
    (reshape (broadcast carry target) shape)))

(define-pure-operation (morph-scan op x
                                   #:key (axis -1) carry reverse? exclusive?)
  "Return the running totals of @var{x} along @var{axis}, by @var{op}:
@code{sum}, @code{prod}, @code{max}, @code{min} or @code{logsumexp}.  With
@var{reverse?} they run from the end, and with @var{exclusive?} each leaves out
its own element.  @var{carry}, which broadcasts to the shape of @var{x} without
@var{axis}, is the total of whatever came before."
  (unless (memq op scan-ops)
    (raise-morph-error 'value "cannot scan by ~a" (brief op)
                       #:hint "the operations are the symbols \
sum prod max min logsumexp"))
  (let* ((x (->morphism x))
         (axis (->axis axis (rank-of x)))
         (carry (and carry (->operand carry)))
         (own (total-dtype op (dtype-of x)))
         (dtype (total-dtype
                 op (cond ((not carry) own)
                          ((scalar? (promoted-as carry))
                           (promote-weak own (promoted-as carry)))
                          (else (promote-dtypes own (dtype-of carry))))))
         (working (compute-dtype dtype)))
    (cast (make-scan op (cast x working) axis
                     #:carry (and carry
                                  (spread-carry (cast carry working) x axis))
                     #:reverse? reverse?
                     #:exclusive? exclusive?)
          dtype)))

(define (cumulate op x axis carry reverse? exclusive? dtype include-initial?)
  (let* ((x (if dtype (morph-cast x dtype) (->morphism x)))
         (axis (->axis axis (rank-of x)))
         (totals (morph-scan
                  op
                  ;; An exclusive scan never reads this further element.
                  (if include-initial?
                      (write-lines axis (1+ (extent-of x axis))
                                   (cast 1 (dtype-of x))
                                   (list x (if reverse? 1 0) 1))
                      x)
                  #:axis axis #:carry carry #:reverse? reverse?
                  #:exclusive? (or exclusive? include-initial?))))
    (when (and exclusive? include-initial?)
      (raise-morph-error 'value
                         "give #:exclusive? or #:include-initial?, not both"))
    (if dtype (cast totals dtype) totals)))

(define-pure-operation (morph-cumsum x #:key (axis -1) carry reverse? exclusive?
                                     dtype include-initial?)
  "Return the running sums of @var{x} along @var{axis}, as @code{morph-scan}
does, in @var{dtype}.  With @var{include-initial?}, the sum of no elements comes
first."
  (cumulate 'sum x axis carry reverse? exclusive? dtype include-initial?))

(define-pure-operation (morph-cumprod x #:key (axis -1) carry reverse?
                                      exclusive? dtype include-initial?)
  "Like @code{morph-cumsum}, for running products."
  (cumulate 'prod x axis carry reverse? exclusive? dtype include-initial?))

(define (with-ends x axis before after)
  "Return X between a user's BEFORE and AFTER, each of which may be #f.  One of
rank 0 is repeated across the other axes."
  (let* ((parts (map ->operand (filter identity (list before x after))))
         (dtype (result-dtype parts)))
    (morph-concat (map (lambda (part)
                         (let ((part (cast part dtype)))
                           (if (zero? (rank-of part))
                               (broadcast part (with-entry (shape-of x) axis 1))
                               part)))
                       parts)
                  #:axis axis)))

(define-pure-operation (morph-diff x #:key (axis -1) (n 1) prepend append)
  "Return each element of @var{x} less the one before it along @var{axis}, and
repeat that @var{n} times in all.  Of booleans, return whether the two differ.
@var{prepend} and @var{append} are first joined to the ends of @var{x}."
  (let* ((x (widened (->morphism x)))
         (axis (->axis axis (rank-of x)))
         (n (check-integer n "#:n" 0))
         (x (if (or prepend append) (with-ends x axis prepend append) x))
         (op (scalar-op (if (eq? (dtype-of x) 'bool) 'xor 'subtract))))
    (if (known<= (extent-of x axis) n)
        (narrow x axis 0 0)
        (let loop ((x x) (n n))
          (if (zero? n)
              x
              (let ((count (max 0 (1- (extent-of x axis)))))
                (loop (make-map-2 op (narrow x axis 1 count)
                                  (narrow x axis 0 count))
                      (1- n))))))))
