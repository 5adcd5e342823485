;;; Public procedures: the array API standard's questions about dtypes, shapes
;;; and the library itself.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops inquiries)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module ((morph ops arguments fill) #:select (filled))
  #:use-module ((morph ops placement)
                #:select (morph-default-placement morph-devices))
  #:use-module ((morph ops queries) #:select (morph-shape))
  #:use-module (srfi srfi-1)
  #:export (morph-finfo
            morph-iinfo
            morph-result-type
            morph-can-cast
            morph-isdtype
            morph-broadcast-shapes
            morph-array-namespace-info))

(define (->dtype object)
  "Return a user's dtype, or that of an array."
  (if (symbol? object) (check-dtype object) (dtype-of (->morphism object))))

;; For each real float: the bits of its fraction, the exponent of its least
;; normal number, and its greatest number.
(define float-formats
  `((f16 10 -14 65504) (bf16 7 -126 ,(- (expt 2 128) (expt 2 120)))
    (f32 23 -126 ,(- (expt 2 128) (expt 2 104)))
    (f64 52 -1022 1.7976931348623157e308)
    (f8e4m3fn 3 -6 448) (f8e5m2 2 -14 57344) (f8e8m0 0 -127 ,(expt 2 127))
    (f6e2m3 3 0 7.5) (f6e3m2 2 -2 28) (f4e2m1 1 0 6)))

(define-operation (morph-finfo type)
  "Return an alist of the @code{bits}, @code{eps}, @code{max}, @code{min},
@code{smallest-normal} and @code{dtype} of a float dtype or array, or of the
parts of a complex one."
  (match (assq (real-dtype (->dtype type)) float-formats)
    ((dtype fraction exponent greatest)
     (let ((greatest (exact->inexact greatest))
           (smallest (exact->inexact (expt 2 exponent))))
       `((bits . ,(dtype-bits dtype))
         (eps . ,(exact->inexact (expt 2 (- fraction))))
         (max . ,greatest)
         (min . ,(if (eq? dtype 'f8e8m0) smallest (- greatest)))
         (smallest-normal . ,smallest)
         (dtype . ,dtype))))
    (#f (raise-morph-error 'dtype "~a is not a dtype of floats" (->dtype type)
                           #:hint "morph-iinfo describes integers"))))

(define-operation (morph-iinfo type)
  "Return an alist of the @code{bits}, @code{max}, @code{min} and @code{dtype}
of an integer dtype or array."
  (let ((dtype (->dtype type)))
    (unless (dtype-integer? dtype)
      (raise-morph-error 'dtype "~a is not a dtype of integers" dtype
                         #:hint "morph-finfo describes floats"))
    (call-with-values (lambda () (integer-range dtype))
      (lambda (least greatest)
        `((bits . ,(dtype-bits dtype)) (max . ,greatest) (min . ,least)
          (dtype . ,dtype))))))

(define-operation (morph-result-type first . others)
  "Return the dtype that the arguments promote to: dtypes, arrays and numbers."
  (result-dtype (map (lambda (object)
                       (if (symbol? object)
                           (filled 1 (check-dtype object) #())
                           (->operand object)))
                     (cons first others))))

(define-operation (morph-can-cast from to)
  "Return @code{#t} if @var{from}, a dtype or an array, promotes to the dtype
@var{to}."
  (eq? (promote-dtypes (->dtype from) (check-dtype to)) to))

(define kinds
  '((signed-integer signed) (unsigned-integer unsigned)
    (integral signed unsigned) (real-floating float) (complex-floating complex)
    (numeric signed unsigned float complex)))

(define-operation (morph-isdtype dtype kind)
  "Return @code{#t} if @var{dtype} is of @var{kind}: a dtype,
@code{signed-integer}, @code{unsigned-integer}, @code{integral},
@code{real-floating}, @code{complex-floating} or @code{numeric}; or any of a
list of those."
  (define (of? kind)
    (cond ((dtype? kind) (eq? dtype kind))
          ((assq-ref kinds kind) => (lambda (own)
                                      (memq (dtype-kind dtype) own)))
          (else (raise-morph-error 'value
                                   "a kind is a dtype or one of ~a, not ~a"
                                   (map car kinds) (brief kind)))))
  (check-dtype dtype)
  (pair? (filter of? (if (list? kind) kind (list kind)))))

(define-operation (morph-broadcast-shapes . shapes)
  "Return the shape that @var{shapes} broadcast to, as a vector."
  (morph-shape (filled 0 'bool (reduce-right broadcast-shapes #()
                                             (map ->shape shapes)))))

(define-operation (morph-array-namespace-info)
  "Return an alist of the library's @code{capabilities}, @code{default-device},
@code{default-dtypes}, @code{devices} and @code{dtypes}."
  `((capabilities . ,(alist-copy `((boolean-indexing . #t)
                                   (data-dependent-shapes . #t)
                                   (max-dimensions . ,max-rank))))
    (default-device . ,(morph-default-placement))
    (default-dtypes . ,(alist-copy '((real-floating . f64)
                                     (complex-floating . c64)
                                     (integral . s64) (indexing . s64))))
    (devices . ,(morph-devices))
    (dtypes . ,(list-copy all-dtypes))))
