;;; The narrow dtypes: their values, rounding, packing, views and moves.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 match)
             (ice-9 rdelim)
             (morph)
             (rnrs bytevectors)
             (srfi srfi-1)
             ((support files) #:select (in-scratch-folder))
             (support harness)
             (support narrow)
             (support variants))

(define (cast-list numbers from to)
  (morph->list (morph-cast (morph numbers #:dtype from) to)))

(define (bytes-of x)
  (morph->list (morph-bitcast (morph-flatten x) 'u8)))

;;; Values

(define (published-rows)
  (call-with-input-file (shared-data "narrow-floats.tsv")
    (lambda (port)
      (read-line port)
      (unfold eof-object?
              (lambda (line)
                (match (string-split line #\tab)
                  ((format code _ value)
                   (list (string->symbol format) (string->number code)
                         (match value
                           ("nan" +nan.0)
                           ("inf" +inf.0)
                           ("-inf" -inf.0)
                           (_ (string->number value)))))))
              (lambda (_) (read-line port))
              (read-line port)))))

(test "every code of every narrow float has its published value, both ways"
  (let ((rows (published-rows)))
    (assert-equal 912 (length rows))
    (for-each
     (lambda (dtype)
       (let* ((own (filter (lambda (row) (eq? (car row) dtype)) rows))
              (expected (map third own))
              (x (from-codes (map second own) dtype))
              (numbers (remove (compose nan? third) own))
              (bytes (pack-codes (map second numbers) dtype)))
         (assert-equal expected (morph->list x))
         (for-each
          (lambda (wide)
            (assert-equal expected (morph->list (morph-cast x wide)))
            (assert-equal bytes (stored (morph-cast (morph (map third numbers)
                                                           #:dtype wide)
                                                    dtype))))
          '(f32 f64))
         (assert-equal bytes
                       (stored (morph (map third numbers) #:dtype dtype)))))
     narrow-floats)))

;;; Rounding

(define (neighbours dtype)
  "Return (code low high) for each two neighbouring magnitudes, as fractions."
  (let* ((count (/ (code-count dtype) (if (eq? dtype 'f8e8m0) 1 2)))
         (numbers (morph->list (from-codes (iota count) dtype)))
         (sizes (map inexact->exact (take-while finite? numbers))))
    (zip (iota (length sizes)) sizes (cdr sizes))))

(define (near-ties dtype nudge)
  "Return (number . rounded) at each tie, and NUDGE of it to either side."
  (append-map (match-lambda
                ((code low high)
                 (let ((tie (/ (+ low high) 2)))
                   `((,(* tie (- 1 nudge)) . ,low)
                     ;; The lone significand bit of an f8e8m0 is always odd.
                     (,tie . ,(if (or (odd? code) (eq? dtype 'f8e8m0))
                                  high
                                  low))
                     (,(* tie (+ 1 nudge)) . ,high)))))
              (neighbours dtype)))

(define (assert-rounds cases convert)
  (assert-equal (map (compose exact->inexact cdr) cases)
                (convert (map car cases))))

(define (negated cases)
  (map (lambda (case) (cons (- (car case)) (- (exact->inexact (cdr case)))))
       cases))

(test "casts round to nearest even, once, from floats and Scheme numbers"
  (for-each
   (lambda (dtype)
     (for-each
      (match-lambda
        ((from bits)
         (let ((cases (near-ties dtype (expt 2 (- bits)))))
           (assert-rounds (if (eq? dtype 'f8e8m0)
                              cases
                              (append cases (negated cases)))
                          (lambda (numbers)
                            (cast-list numbers (or from dtype) dtype))))))
      '((f32 20) (f64 50) (c64 50) (#f 90))))
   narrow-floats))

(test "integers that no f32 holds are rounded once"
  (for-each
   (match-lambda
     ((from power)
      (let ((tie (* 3 (expt 2 power))))
        (assert-rounds `((,(1- tie) . ,(* 2/3 tie)) (,tie . ,(* 4/3 tie)))
                       (lambda (numbers) (cast-list numbers from 'f8e8m0))))))
   '((s32 29) (u32 30) (s64 61) (u64 62))))

(test "overflow gives infinity, else NaN, else the largest value"
  (for-each
   (match-lambda
     ((dtype numbers expected)
      (for-each (lambda (from)
                  (assert-equal expected (cast-list numbers from dtype)))
                (list 'f32 'f64 dtype))))
   '((f8e5m2 (61439 61440 -1e30 +inf.0 +nan.0)
             (57344.0 +inf.0 -inf.0 +inf.0 +nan.0))
     (f8e4m3fn (464 465 -1e30 +inf.0 +nan.0 -1e-30)
               (448.0 +nan.0 +nan.0 +nan.0 +nan.0 -0.0))
     (f8e8m0 (3e38 +inf.0 0 -1 +nan.0 1e-44)
             (+nan.0 +nan.0 +nan.0 +nan.0 +nan.0 5.877471754111438e-39))
     (f6e2m3 (7.75 -1e30 +inf.0 +nan.0) (7.5 -7.5 7.5 0.0))
     (f6e3m2 (30 -1e30 +inf.0 +nan.0) (28.0 -28.0 28.0 0.0))
     (f4e2m1 (7 -1e30 -inf.0 +nan.0) (6.0 -6.0 -6.0 0.0)))))

(test "s4 and u4 round to even and saturate"
  (let ((floats '(2.7 -2.7 100 -100 +nan.0 2.5 3.5))
        (integers '(7 8 17 -1 -9)))
    (assert-equal '(3 -3 7 -8 0 2 4) (cast-list floats 'f64 's4))
    (assert-equal '(3 0 15 0 0 2 4) (cast-list floats 'f32 'u4))
    (assert-equal '(7 7 7 -1 -8) (cast-list integers 's64 's4))
    (assert-equal '(7 8 15 0 0) (cast-list integers 's8 'u4))
    (assert-equal '(0 7) (cast-list '(-1 7) 's4 'u4))
    (assert-equal '(7) (cast-list (list (1- (expt 2 64))) 'u64 's4))
    (assert-equal (list (1- (expt 2 64))) (cast-list '(-1) 's4 'u64))
    (assert-error 'dtype 'morph (morph '(8) #:dtype 's4) "does not fit")))

(test "every dtype casts to and from every narrow one"
  (for-each
   (lambda (narrow)
     (for-each (lambda (other)
                 (assert-close '(1 2 4) (cast-list '(1 2 4) narrow other))
                 (assert-close '(1 2 4) (cast-list '(1 2 4) other narrow)))
               `(s8 s16 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f64 c32 c64
                    ,@narrow-dtypes))
     (assert-equal '(#t) (cast-list '(2) narrow 'bool))
     (assert-close '(1) (cast-list '(#t) 'bool narrow)))
   narrow-dtypes))

;;; Packing

(test "elements are packed from the lowest bit, without gaps"
  (assert-equal '(#x21 #xf3) (bytes-of (morph '(1 2 3 -1) #:dtype 's4)))
  (assert-equal '(1 2 3 15) (morph->list (morph-bitcast #u8(#x21 #xf3) 'u4)))
  (assert-equal '(#x81 #x30 #x10)
                (bytes-of (morph '(1/8 2/8 3/8 4/8) #:dtype 'f6e2m3)))
  (assert-equal '(0.5 -6.0)
                (morph->list (morph-bitcast (morph '(1 -1) #:dtype 's4)
                                            'f4e2m1)))
  (assert-equal '(5 3 4 40)
                (map (lambda (dtype)
                       (morph-nbytes (morph-ones '(5) #:dtype dtype)))
                     '(f8e5m2 s4 f6e3m2 f64))))

(test "a bitcast may start inside a byte, but its rows must divide"
  (let ((x (morph '(1 2 3 4 5) #:dtype 'u4)))
    (assert-equal '(#x32 #x54) (bytes-of (morph-slice x '(1) '(5))))
    (assert-error 'shape 'morph-bitcast (morph-bitcast x 'u8) "20 bits")))

(test "a layout must lie inside its bytes"
  (assert-equal #(3) (morph-shape (make-morphism #vu8(0 0 0) '(3) 'f6e2m3
                                                 #:offset 1)))
  (assert-error 'shape 'make-morphism
                (make-morphism #vu8(0 0 0) '(4) 'f6e2m3 #:offset 1)))

(test "realize-into! writes packed bytes, padded with zeros, or wide values"
  (let ((x (morph-cast '(1 2 3) 'u4)))
    (assert-equal #vu8(#x21 3) (realize-into! x (make-bytevector 2 255)))
    (assert-equal #s32(1 2 3) (realize-into! x (make-s32vector 3)))
    (assert-equal #s32(1 2 3) (morph->srfi-4 x))
    (assert-error 'shape 'realize-into! (realize-into! x (make-bytevector 3)))))

;;; Moves and arithmetic, against the same on wide values

(define (for-each-sample shape proc)
  (for-each (lambda (dtype)
              (let ((x (sample shape dtype)))
                (proc x (wide-copy x))))
            narrow-dtypes))

(define moves
  (list morph-transpose morph-reverse morph-diagonal morph-sort morph-max
        (lambda (x) (morph-index x '(slice 1 #f) '(slice 3 #f)))
        (lambda (x) (morph-index x '(slice #f #f -2) '(slice 1 #f 3)))
        (lambda (x) (morph-broadcast-to (morph-index x 1 'new '(slice 1 2))
                                        '(5 9)))
        (lambda (x) (morph-concat (list x (morph-index x #t '(slice 2 5)) x) 1))
        (lambda (x) (morph-stack (list x (morph-reverse x)) -1))
        (lambda (x) (morph (list (morph-index x 1) (morph-index x 2))))
        (lambda (x) (morph-pad x '((1 2) (3 0 1)) 'constant 2))
        (lambda (x) (morph-take x '(3 0 3 10)))
        (lambda (x) (morph-take x '(76 1 2) #:axis 1))
        (lambda (x) (morph-set x 2 '(slice 1 4) '(slice 1 8 2)))
        (lambda (x) (morph-set x (morph-index x 0) (morph '(5 3))))
        (lambda (x) (morph-where (morph> x 1) x 4))))

(test "moves keep the dtype, at any offset and stride"
  (for-each-sample
   '(11 77)
   (lambda (x wide)
     (for-each (lambda (move)
                 (let ((y (morph (move x)))
                       (expected (morph->list (move wide))))
                   (assert-equal (morph-dtype x) (morph-dtype y))
                   (assert-equal expected (morph->list y))))
               moves))))

(test "threads that share a byte lose none of its elements"
  (define wide (realize (morph-modulo (morph-iota 1000001) 5)))
  (define (pair x) (realize (morph-stack (list x (morph-reverse x)) 1)))
  (for-each (lambda (dtype)
              (assert-true (morph-equal? (pair wide)
                                         (pair (morph-cast wide dtype)))))
            '(u4 f6e2m3)))

(define (square x) (morph-index x #t '(slice 0 4)))
(define (images x) (morph-reshape x '(1 1 4 6)))

(define (segment-sums x) (morph-segment-sum x '(0 0 1 1) 2))

(define totals (list morph-sum morph-nansum morph-cumsum segment-sums))

(define arithmetic
  (list morph-negate morph-abs morph-square morph-exp morph-floor morph-relu
        morph-sum morph-nansum morph-mean morph-var morph-argmax morph-cumsum
        morph-diff morph-softmax morph-layer-norm morph-median morph-argsort
        morph-norm morph-fft morph-cov morph-isnan
        (lambda (x) (morph+ x x x))
        (lambda (x) (morph* x 100))
        (lambda (x) (morph/ x 3))
        (lambda (x) (morph< x 5/4))
        (lambda (x) (morph-pow x 3))
        (lambda (x) (morph-clip x 1 100))
        (lambda (x) (morph-map 1+ x))
        (lambda (x) (morph-axpy 3 x x))
        (lambda (x) (morph-kron x x))
        (lambda (x) (morph-einsum "ij,kj->ik" x x))
        (lambda (x) (morph-matrix-power (square x) 2))
        (lambda (x) (morph-det (square x)))
        (lambda (x) (morph-scan 'max x #:exclusive? #t))
        (lambda (x) (morph-searchsorted (morph-sort x) x))
        segment-sums
        (lambda (x) (morph-overlap-add x 9))
        (lambda (x) (attention-morphism x x x))
        (lambda (x) (morph-conv (images x) (images x)))
        (lambda (x) (morph-pool 'max (images x) 2 #:padding 1))))

(test "arithmetic is done in f32, or s32"
  (for-each-sample
   '(4 6)
   (lambda (x wide)
     (for-each (lambda (operation number)
                 (let ((y (operation x)) (expected (operation wide)))
                   (assert-equal (list number
                                       (if (and (eq? (morph-dtype x) 'u4)
                                                (memq operation totals))
                                           'u64
                                           (morph-dtype expected))
                                       (morph->list expected))
                                 (list number (morph-dtype y)
                                       (morph->list y)))))
               arithmetic (iota (length arithmetic))))))

(test "beside another dtype, a narrow one counts as f32 or s32"
  (for-each (match-lambda
              ((a b sum)
               (assert-equal sum (morph-dtype (morph+ (morph 1 #:dtype a)
                                                      (morph 1 #:dtype b))))))
            '((f4e2m1 f8e5m2 f32) (f8e5m2 bf16 f32) (f8e5m2 f64 f64)
              (s4 u4 s32) (u4 s64 s64) (s4 f32 f32) (s4 f4e2m1 f32))))

(test "constructors make narrow arrays, and narrow integers index"
  (assert-equal '(0 1 2) (morph->list (morph-iota 3 #:dtype 'u4)))
  (assert-equal '(0.0 1.5 3.0)
                (morph->list (morph-linspace 0 3 3 #:dtype 'f4e2m1)))
  (assert-equal '((1 0) (0 1)) (morph->list (morph-eye 2 #:dtype 's4)))
  (assert-equal (make-list 7 -0.75)
                (morph->list (morph-full '(7) -0.75 #:dtype 'f6e3m2)))
  (assert-equal '(30 10)
                (morph->list (morph-take '(10 20 30)
                                         (morph '(-1 0) #:dtype 's4))))
  (assert-error 'dtype 'morph-iota (morph-iota 17 #:dtype 'u4))
  (assert-error 'dtype 'morph-normal (morph-normal '(2) #:dtype 'f8e5m2)))

(test "elements print with their own values"
  (assert-true (string-contains
                (object->string (morph '(28 0.0625) #:dtype 'f6e3m2) display)
                "28.0")))

(test "text is written from a narrow array, and .npy is refused"
  (let ((x (morph '((0.5 -6)) #:dtype 'f4e2m1)))
    (assert-equal '((0.5 -6.0))
                  (morph->list
                   (call-with-input-string
                       (call-with-output-string
                         (lambda (port) (morph-write-csv port x)))
                     morph-read-csv)))
    (assert-error 'dtype 'morph-read-csv
                  (morph-read-csv (open-input-string "1") #:dtype 's4))
    (in-scratch-folder
     (assert-error 'dtype 'morph-save (morph-save "x.npy" x)
                   "no dtype f4e2m1"))))

(test-on-other-variants "tests/ops/narrow.scm")
