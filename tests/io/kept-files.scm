;;; Files that release 0.1 wrote, in tests/kept, load to the values that they
;;; were given.  Never write them again: add a file for a new format or dtype.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (ice-9 match)
             (morph)
             (srfi srfi-1))

(define (kept name)
  (source-file (in-vicinity "tests/kept" name)))

;; The values of the member that is named after each dtype.
(define elements
  '((bool #t #f #f #t)
    (s8 -128 -1 0 127) (s16 -32768 -1 0 32767)
    (s32 -2147483648 -1 0 2147483647)
    (s64 -9223372036854775808 -1 0 9223372036854775807)
    (u8 0 1 128 255) (u16 0 1 256 65535) (u32 0 1 65536 4294967295)
    (u64 0 1 4294967296 18446744073709551615)
    (f16 -0.0 0.5 65504.0 +inf.0) (bf16 -0.0 1.5 -256.0 +inf.0)
    (f32 -0.0 0.25 16777215.0 -inf.0) (f64 -0.0 0.1 5e-324 +nan.0)
    (c32 1.0+2.0i -0.5+0.0i 0.0-1.0i 3.0+4.0i)
    (c64 0.1+0.2i -0.5+0.0i 0.0-1.0i 1e300+4.0i)
    (f8e4m3fn -448.0 0.001953125 1.125 0.0)
    (f8e5m2 -57344.0 0.25 1.25 +inf.0)
    (f8e8m0 0.125 1.0 2.0 1024.0)
    (f6e2m3 -7.5 0.125 1.0 3.25) (f6e3m2 -28.0 0.0625 1.0 3.5)
    (f4e2m1 -6.0 0.5 1.5 4.0)))

(define (assert-members dtypes members)
  (for-each (lambda (dtype)
              (let ((x (assoc-ref members (symbol->string dtype))))
                (assert-equal `(,dtype (,(assq-ref elements dtype)))
                              (list (morph-dtype x) (morph->list x)))))
            dtypes))

(define plain-dtypes '(bool s8 s16 s32 s64 u8 u16 u32 u64 f16 f32 f64 c32))

;; The one row of the member that is named after each scheme, which that scheme
;; holds exactly.
(define blocks
  (let ((ramp (lambda (first count)
                (map (lambda (i) (+ first (modulo i count))) (iota 32)))))
    `((q4_0 ,@(ramp -8.0 16)) (q4_1 ,@(ramp 3.0 16))
      (q5_0 ,@(ramp -16.0 32)) (q5_1 ,@(ramp 3.0 32))
      (q8_0 ,@(ramp 96.0 32))
      (mxfp4 ,@(concatenate
                (make-list 2 '(0. 0.5 1. 1.5 2. 3. 4. 6.
                               0. -0.5 -1. -1.5 -2. -3. -4. -6.)))))))

(test "a kept .npy file loads"
  (let ((x (morph-load (kept "matrix.npy"))))
    (assert-equal 'f32 (morph-dtype x))
    (assert-equal '((1.0 -2.5 3.0) (0.125 5.0 +inf.0)) (morph->list x))))

(test "a kept .npz file loads"
  (let ((members (morph-load (kept "dtypes.npz"))))
    (assert-members (cons 'c64 plain-dtypes) members)
    (assert-equal 7 (morph->list (assoc-ref members "scalar")))
    (assert-equal #(0 3) (morph-shape (assoc-ref members "empty")))))

(test "a kept CSV file loads"
  (define-values (x names levels) (morph-read-csv (kept "table.csv")))
  (assert-equal '("n" "mass, in \"kg\"" "=ratio") names)
  (assert-equal '((1.0 0.1 +nan.0) (-0.0 1e-7 -inf.0)) (morph->list x)))

(test "a kept safetensors file loads, with its narrow members"
  (let ((file (kept "dtypes.safetensors")))
    (assert-members (append plain-dtypes '(bf16 f8e4m3fn f8e5m2 f8e8m0 f6e2m3
                                           f6e3m2 f4e2m1))
                    (morph-load file))
    (assert-equal '(("release" . "0.1")) (morph-load-metadata file))))

(test "a kept GGUF file loads, with its quantized members"
  (let* ((file (kept "dtypes.gguf"))
         (members (morph-load file)))
    (assert-members '(s8 s16 s32 s64 f16 bf16 f32 f64) members)
    (for-each (match-lambda
                ((scheme . block)
                 (let ((x (assoc-ref members (symbol->string scheme))))
                   (assert-equal scheme (morph-quant-scheme x))
                   (assert-close (list block) (morph->list x) #:rtol 0))))
              blocks)
    (assert-equal '(("release" . "0.1") ("count" . 3) ("rate" . 0.5)
                    ("tied" . #t) ("words" . #("a" "b")) ("ids" . #u32(1 2)))
                  (morph-load-metadata file))))
