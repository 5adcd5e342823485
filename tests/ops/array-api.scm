;;; The less common functions and keywords of the array API standard and of
;;; NumPy, against NumPy's.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 receive)
             (morph)
             (morph dlpack)
             (srfi srfi-1)
             (support harness)
             (support witness))

(define (text template . arguments)
  (apply simple-format #f template arguments))

(define keys (morph-key-split (morph-key 3) 4))
(define x (realize (morph-normal '(6 7) #:key (first keys))))
(define i (realize (morph-randint '(30 5) 0 2 #:key (second keys))))
;; Its first row is all NaN, and its second has one number.
(define g
  (morph-set (morph-set (morph-where (morph> x 0.4) +nan.0 x) +nan.0
                        (slice 0 2))
             5 1 1))
(define z (morph-complex x (morph-reverse x)))
(define t (morph-cumsum (morph-uniform '(7) #:key (third keys))))

(define (assert-numpy . cases)
  (assert-agreements "" `((x . ,x) (i . ,i) (g . ,g) (z . ,z) (t . ,t))
                     (append-map (lambda (case)
                                   (if (string? (car case)) (list case) case))
                                 cases)
                     #:atol 1e-14))

;;; Statistics

(test "the statistics that skip NaN are NumPy's"
  (assert-numpy
   (append-map
    (lambda (name procedure)
      (list (agrees (procedure g) (text "np.~a(g)" name))
            (agrees (procedure g #:axis 1) (text "np.~a(g, 1)" name))
            (agrees (procedure (morph-cast g 'f32) #:axis 0 #:keepdims? #t)
                    (text "np.~a(g.astype('f'), 0, keepdims=True)" name))
            (agrees (procedure i #:axis 0) (text "np.~a(i, 0)" name))))
    '(nanmax nanmin nanvar nanstd nanmedian)
    (list morph-nanmax morph-nanmin morph-nanvar morph-nanstd morph-nanmedian))
   (agrees (morph-nanvar g #:axis 1 #:ddof 1) "np.nanvar(g, 1, ddof=1)")
   (agrees (morph-nanstd (morph+ z g)) "np.nanstd(z + g)")
   (agrees (morph-nanmax '(+nan.0 -inf.0)) "np.nanmax([np.nan, -np.inf])")
   (agrees (morph-nanquantile g 0.3 #:axis 1) "np.nanquantile(g, .3, 1)")
   (agrees (morph-nanquantile g '(0 0.55 1) #:axis 0)
           "np.nanquantile(g, [0, .55, 1], 0)")
   (agrees (morph-nanquantile i 0.5) "np.nanquantile(i, .5)")))

(test "a deviation without NaN neither overflows nor loses digits to its mean"
  (assert-close 1e300 (morph->scalar (morph-nanstd '(1e300 +nan.0 -1e300))))
  (assert-close 2/3 (morph->scalar
                     (morph-nanvar (morph+ 1e12 '(0 1 +nan.0 2))))))

;;; Functions and keywords

(test "the further keywords are NumPy's"
  (define bytes (morph-cast (morph* i 100) 's8))
  (assert-numpy
   (agrees (morph-max x #:axis 1 #:initial 1) "x.max(1, initial=1)")
   (agrees (morph-min i #:initial (morph -2)) "i.min(initial=-2)")
   (agrees (morph-max (morph-zeros '(2 0)) #:axis 1 #:initial -inf.0)
           "np.zeros((2, 0)).max(1, initial=-np.inf)")
   (agrees (morph-sum bytes #:dtype 's8) "np.int8(i * 100).sum(dtype='b')")
   (agrees (morph-prod x #:axis 0 #:dtype 'f32) "x.prod(0, dtype='f')")
   (agrees (morph-trace i #:dtype 'f64) "np.linalg.trace(i, dtype=float)")
   (agrees (morph-cumsum bytes #:dtype 's8 #:axis 0)
           "np.int8(i * 100).cumsum(0, dtype='b')")
   (agrees (morph-cumsum x #:include-initial? #t)
           "np.cumulative_sum(x, axis=1, include_initial=True)")
   (agrees (morph-cumprod x #:axis 0 #:include-initial? #t #:reverse? #t)
           "np.cumulative_prod(x[::-1], axis=0, include_initial=True)[::-1]")
   (agrees (morph-cumsum '() #:include-initial? #t)
           "np.cumulative_sum([], include_initial=True)")
   (agrees (morph-diff i #:prepend 0.5 #:append i #:n 2)
           "np.diff(i, 2, prepend=.5, append=i)")
   (map (lambda (k) (agrees (morph-eye 3 4 #:k k) (text "np.eye(3, 4, ~a)" k)))
        '(-3 -1 2 9))
   (agrees (morph-searchsorted '(5 1 3) '(2 5) #:sorter '(1 2 0))
           "np.searchsorted([5, 1, 3], [2, 5], sorter=[1, 2, 0])")
   (agrees (morph-isin g '(5) #:invert? #t) "np.isin(g, [5], invert=True)")
   (map (lambda (digits)
          (agrees (values (morph-round (morph* z 500) #:digits digits)
                          (morph-round #s16(-250 -15 25 35 150 251)
                                       #:digits digits))
                  (text "((z * 500).round(~a), \
np.int16([-250, -15, 25, 35, 150, 251]).round(~a))" digits digits)))
        '(2 0 -1 -2))
   (agrees (morph-windows x 3 #:step 2 #:dilation 2)
           "np.lib.stride_tricks.sliding_window_view(x, 5, 1)[:, ::2, ::2]")
   (agrees (morph< -1 x 0.5 t) "(-1 < x) & (x < .5) & (.5 < t)")
   (agrees (morph>= 1 i i) "1 >= i")
   (agrees (morph-matmul x (morph-transpose x) x t) "x @ x.T @ x @ t")))

(test "the further functions are NumPy's"
  (assert-numpy
   (agrees (morph-unique i #:axis 0) "np.unique(i, return_counts=True, axis=0)")
   (agrees (morph-unique (morph-reshape i '(2 25 3)) #:axis -2)
           "np.unique(i.reshape(2, 25, 3), return_counts=True, axis=1)")
   (agrees (morph-unique '(2.5 1 2.5) #:axis 0)
           "np.unique([2.5, 1, 2.5], return_counts=True, axis=0)")
   (agrees (morph-unique-all (morph-round x)) "np.unique_all(x.round())")
   (agrees (morph-unique-all '(+nan.0 1 +nan.0))
           "np.unique_all([np.nan, 1, np.nan])")
   (agrees (morph-unique-inverse i) "np.unique_inverse(i)")
   (agrees (morph-unique-inverse '()) "np.unique_inverse(np.zeros(0))")
   (agrees (morph-unravel-index '((0 23) (7 12)) '(2 3 4))
           "np.unravel_index([[0, 23], [7, 12]], (2, 3, 4))")
   (agrees (morph-trapezoid i) "np.trapezoid(i)")
   (agrees (morph-trapezoid z t) "np.trapezoid(z, t)")
   (agrees (morph-trapezoid x (morph-exp x) #:axis 0)
           "np.trapezoid(x, np.exp(x), axis=0)")
   (agrees (morph-trapezoid x #:dx 0.5 #:axis 0)
           "np.trapezoid(x, dx=.5, axis=0)")
   (agrees (morph-trapezoid '(3)) "np.trapezoid([3])")
   (agrees (morph-polyval t z) "np.polyval(t, z)")
   (agrees (morph-polyval '(2 0 1) i) "np.polyval([2, 0, 1], i)")
   (agrees (morph-polyval '(4) x) "np.polyval([4], x)")
   (agrees (morph-polyval (morph-flatten i) 0.9) "np.polyval(i.ravel(), .9)")
   (agrees (morph-polyval '() t) "np.polyval([], t)")
   (agrees (morph-polyfit t (morph-transpose x) 2) "np.polyfit(t, x.T, 2)")
   (agrees (morph-polyfit (iota 7) (morph-index z 0) 1 #:weights t)
           "np.polyfit(range(7), z[0], 1, w=t)")))

(test "the transforms of Hermitian signals are NumPy's"
  (assert-numpy
   (map (lambda (norm)
          (agrees (values (morph-hfft z #:norm norm)
                          (morph-hfft z #:n 5 #:axis 0 #:norm norm)
                          (morph-ihfft x #:norm norm))
                  (text "(np.fft.hfft(z, norm='~a'), \
np.fft.hfft(z, 5, 0, '~a'), np.fft.ihfft(x, norm='~a'))" norm norm norm)))
        '(backward ortho forward))))

(test "rounding to digits is exact for large integers, and does not overflow"
  (assert-equal '(9007199254740990 -9223372036854775800)
                (morph->list (morph-round '(9007199254740993
                                            -9223372036854775803)
                                          #:digits -1)))
  (assert-equal '(1e300 0. +inf.0)
                (morph->list (morph-round '(1e300 0 +inf.0) #:digits 20)))
  (assert-equal '(0. +inf.0)
                (morph->list (morph-round '(1e300 +inf.0) #:digits -1000))))

(test "a polynomial is fitted to years, far from 0"
  (let* ((years (morph-range 1700 2009))
         (y (morph-polyval '(1 -2 3 4) (morph/ (morph- years 1850) 100))))
    (assert-true (morph-close? (morph-polyval (morph-polyfit years y 3) years) y
                               #:atol 1e-9 #:rtol 0))))

(test "windows with gaps are added back where they came from"
  (assert-equal '(1 10 2 20)
                (morph->list (morph-overlap-add '((1 2) (10 20)) 4
                                                #:dilation 2)))
  (assert-error 'shape 'morph-windows (morph-windows t 3 #:dilation 4) "of 9"))

(test "a scatter may clamp its windows, as a gather does"
  (define (scatter mode)
    (morph->list (morph-scatter '(0 0 0) '((-1) (2)) '((1 2) (10 20))
                                #:update-window-dims '(1) #:out-of-range mode
                                #:scatter-dims-to-operand-dims '(0))))
  (assert-equal '(2 0 10) (scatter 'drop))
  (assert-equal '(1 12 20) (scatter 'clamp))
  (assert-error 'value 'morph-scatter (scatter 'wrap) "clamp"))

(test "a ragged product takes the accumulator, initial value and scales"
  (define (product . options)
    (apply morph-ragged-matmul (morph '((100 100) (1 2) (7 7)) #:dtype 's8)
           (morph '(((2) (3)) ((4) (5))) #:dtype 's8) '(0 1 2) options))
  (assert-equal '((-12) (14) (0)) (morph->list (product)))
  (assert-equal '((501) (15) (1))
                (morph->list (product #:accumulate 's32 #:init 1)))
  (assert-equal '((400.) (90.) (0.))
                (morph->list (product #:a-scale '((0.5 1.)) #:dtype 'f32
                                      #:b-scale '(((1.)) ((7.5)))))))

(test "bad arguments of the further functions are errors that name the cause"
  (define-syntax-rule (refused kind (name argument ...) text)
    (assert-error kind 'name (receive all (name argument ...) (realize all))
                  text))
  (refused 'index (morph-unravel-index 6 '(2 3)) "out of range")
  (refused 'index (morph-unravel-index -1 '(2 3)) "out of range")
  (refused 'dtype (morph-unravel-index 1. '(2 3)) "integers")
  (refused 'shape (morph-trapezoid x '(1 2)) "do not match")
  (refused 'value (morph-trapezoid t t #:dx 1) "not both")
  (refused 'shape (morph-polyfit t '(1 2) 1) "((7) (2))")
  (refused 'value (morph-polyfit t t 7) "at least 8 points")
  (refused 'value (morph-polyfit '(1 1 2) '(1 2 3) 2) "do not determine")
  (refused 'value (morph-polyfit '(1 2 3) '(1 +nan.0 3) 1) "NaN")
  (refused 'shape (morph-searchsorted t 1 #:sorter '(0)) "#:sorter")
  (refused 'dtype (morph-max #u8(1) #:initial -1) "does not fit")
  (refused 'dtype (morph-finfo 's8) "morph-iinfo")
  (refused 'value (morph-isdtype 's8 'whole) "integral")
  (refused 'shape (morph-broadcast-shapes '(2) '(3)) "cannot broadcast"))

;;; Dtypes

(define numpy-dtypes
  '((bool . "?") (s8 . "i1") (s16 . "i2") (s32 . "i4") (s64 . "i8") (u8 . "u1")
    (u16 . "u2") (u32 . "u4") (u64 . "u8") (f16 . "f2") (f32 . "f4")
    (f64 . "f8")
    (c32 . "c8") (c64 . "c16")))

(define (fields alist . keys) (map (lambda (key) (assq-ref alist key)) keys))

(test "the questions about dtypes get NumPy's answers"
  (define (answers dtype)
    (morph (append (map (lambda (to) (morph-can-cast dtype (car to)))
                        numpy-dtypes)
                   (map (lambda (kind) (morph-isdtype dtype kind))
                        '(bool signed-integer unsigned-integer integral
                          real-floating complex-floating numeric (bool f32))))))
  (define (limits dtype)
    (morph (cond ((morph-isdtype dtype 'integral)
                  (fields (morph-iinfo dtype) 'bits 'min 'max))
                 ((eq? dtype 'bool) '())
                 (else (fields (morph-finfo dtype) 'bits 'min 'max 'eps
                               'smallest-normal)))
           #:dtype 'f64))
  (assert-agreements
   (text "def facts(d):
    kinds = ['bool', 'signed integer', 'unsigned integer', 'integral',
             'real floating', 'complex floating', 'numeric',
             ('bool', np.float32)]
    i = d != bool and (np.iinfo if d.kind in 'iu' else np.finfo)(d)
    return ([np.can_cast(d, to) for to in ~s.split()]
            + [np.isdtype(d, kind) for kind in kinds],
            [float(getattr(i, name)) for name in
             ['bits', 'min', 'max', 'eps', 'smallest_normal']
             if hasattr(i, name)])"
         (string-join (map cdr numpy-dtypes)))
   `((x . ,x))
   (map (lambda (entry)
          (agrees (values (answers (car entry)) (limits (car entry)))
                  (text "facts(np.dtype(~s))" (cdr entry))))
        numpy-dtypes)
   #:rtol 0))

(test "the limits of the floats that NumPy lacks are among their bit patterns"
  (for-each
   (lambda (dtype)
     (let* ((all (morph-cast
                  (morph-bitcast (if (eq? dtype 'bf16)
                                     (morph-iota 65536 #:dtype 'u16)
                                     (morph-repeat (morph-iota 256 #:dtype 'u8)
                                                   3))
                                 dtype)
                  'f64))
            (finite (morph-index all (morph-isfinite all))))
       (assert-equal (map morph->scalar
                          (list (morph-max finite) (morph-min finite)
                                (morph- (morph-min (morph-index finite
                                                                (morph> finite
                                                                        1)))
                                        1)))
                     (fields (morph-finfo dtype) 'max 'min 'eps))))
   '(bf16 f8e4m3fn f8e5m2 f8e8m0 f6e2m3 f6e3m2 f4e2m1)))

(test "dtypes, arrays and numbers promote, and shapes broadcast"
  (assert-equal '(s16 f32 c32 f64)
                (list (morph-result-type 'u8 #s8(1))
                      (morph-result-type 'f32 1.5)
                      (morph-result-type +i 'f32 's8) (morph-result-type 1.5)))
  (assert-equal '(#(4 2 3) #())
                (list (morph-broadcast-shapes '(2 1) #(3) '(4 1 1))
                      (morph-broadcast-shapes))))

(test "the library describes itself"
  (let ((info (morph-array-namespace-info)))
    (assert-equal (morph-dtype (morph 1.))
                  (assq-ref (assq-ref info 'default-dtypes) 'real-floating))
    (assert-equal (morph-placement (morph 1.))
                  (assq-ref info 'default-device))))

;;; Copies

(test "#:copy? says whether a result may follow writes to a vector"
  (define (follows? procedure)
    (let* ((vector (f64vector 1 2))
           (result (realize (procedure vector))))
      (f64vector-set! vector 0 9)
      (= 9 (morph->scalar (morph-max result)))))
  (define (ways copy?)
    (map follows?
         (list (lambda (v) (morph v #:copy? copy?))
               (lambda (v) (morph-cast (array->morph v) 'f64 #:copy? copy?))
               (lambda (v)
                 (morph-reshape (array->morph v) '(2 1) #:copy? copy?))
               (lambda (v) (dlpack->morph (morph->dlpack (array->morph v))
                                          #:copy? copy?)))))
  (assert-equal '(#t #t #t #t) (ways #f))
  (assert-equal '(#f #f #f #f) (ways #t))
  (assert-error 'value 'morph (morph '(1 2) #:copy? #f) "#:copy?")
  (assert-error 'value 'morph (morph #f64(1) #:dtype 'f32 #:copy? #f) "#:copy?")
  (assert-error 'value 'morph-reshape
                (morph-reshape (morph-transpose x) '(-1) #:copy? #f) "strides"))
