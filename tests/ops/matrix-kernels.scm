;;; Matrix products of every size, layout and dtype, against sums of products.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph blas)
             (support harness)
             (support products)
             (support variants)
             (ice-9 match))

(define dtypes '(f32 f64 c32 c64 f16 bf16 s8 s16 s32 s64 u8 u16 u32 u64 bool))

(define (check-product a b)
  (let* ((dtype (morph-dtype (morph-matmul a b)))
         (expected (realize (summed-products a b dtype)))
         (operands (map (lambda (x)
                          (list (morph-dtype x) (morph-shape x)
                                (morph-strides x)))
                        (list a b))))
    (for-each-backend
     (lambda ()
       (assert-equal (cons #t operands)
                     (cons (morph-equal? expected (morph-matmul a b))
                           operands))))))

(define (layouts-of rows columns dtype)
  (list (random-array (list rows columns) dtype)
        (morph-transpose (random-array (list columns rows) dtype))))

(define (check-sizes dtype sizes)
  (for-each (match-lambda
              ((m n k)
               (let ((bs (layouts-of k n dtype)))
                 (for-each (lambda (a)
                             (for-each (lambda (b) (check-product a b)) bs))
                           (layouts-of m k dtype)))))
            sizes))

(test "every edge of a register tile is right"
  (for-each (lambda (dtype)
              (do ((n 1 (1+ n)))
                  ((> n 66))
                (check-product (random-array (list (1+ (modulo n 13)) 5) dtype)
                               (random-array (list 5 n) dtype))))
            '(f32 s64)))

(test "random sizes, layouts and pairs of dtypes are right"
  (do ((i 0 (1+ i)))
      ((= i 150))
    (let* ((extent (lambda () (pick '(0 1 1 2 3 4 5 8 13 16 17 31 40 70))))
           (m (extent))
           (n (extent))
           (k (extent))
           (batch (pick '(() () (3) (2 2))))
           (dtype (pick (cons* 'f32 'f32 'f64 dtypes))))
      (check-product
       (random-view (append (pick (list batch '())) (list m k)) dtype)
       (random-view (append (pick (list batch '())) (list k n))
                    (pick (list dtype dtype (pick dtypes))))))))

(test "products that are packed, tiled and split are right"
  (check-sizes 'f32 '((61 131 530) (530 70 40) (20 1100 130)))
  (for-each (lambda (dtype) (check-sizes dtype '((30 70 530))))
            '(f64 c32 c64 f16 s8 s64)))

(test "narrow and deep products are right"
  (for-each (lambda (dtype)
              (check-sizes dtype '((1 1 140000) (3 2 9000) (300 1 2100)
                                   (1 2100 600) (5 700 300))))
            '(f32 c32 bf16 s32))
  (check-sizes 'f64 '((1 1 140000) (2 4200 70))))

(test "a few rows or columns times 16-bit floats are right"
  (for-each (match-lambda
              ((m n k)
               (for-each (lambda (dtype)
                           (for-each (lambda (x)
                                       (for-each (lambda (weights)
                                                   (check-product x weights)
                                                   (check-product
                                                    (morph-transpose weights)
                                                    (morph-transpose x)))
                                                 (layouts-of k n dtype)))
                                     (layouts-of m k 'f32)))
                         '(f16 bf16))))
            '((1 77 301) (3 131 75) (7 9 1100) (31 33 2200))))

(test "tall products of every width up to a vector are right"
  (for-each (lambda (dtype)
              (do ((n 1 (1+ n)))
                  ((> n 9))
                (check-sizes dtype `((,(+ 64 n) ,n ,(* 13 n))
                                     (,(+ 2100 n) ,n ,(- 10 n))))))
            '(f32 f64))
  (for-each (lambda (dtype)
              (check-sizes dtype '((131 2 32) (67 3 4500) (700 4 3))))
            '(f32 f64 s32 s64)))

(test "a matrix's transpose times itself is right"
  (for-each (match-lambda
              ((dtype . shape)
               (let ((x (random-array shape dtype)))
                 (check-product (morph-transpose x) x)
                 (check-product (morph-transpose (morph-reverse x)) x))))
            '((f64 9000 13) (f32 2100 70) (s32 700 5))))

(test "complex products of several packed blocks are right"
  (check-sizes 'c32 '((14 270 130)))
  (check-sizes 'c64 '((14 135 260))))

(define (check-streamed a b)
  (let ((streamed (realize (morph-matmul a b)))
        (kept (morph-reverse (morph-matmul (morph-reverse a -2) b) -2)))
    (assert-true (morph-equal? streamed kept))))

(test "a result of few terms is the same streamed out as kept in scratch"
  (for-each
   (match-lambda
     ((a-shape b-shape dtype)
      (let ((a (random-array a-shape dtype))
            (b (random-array b-shape dtype)))
        (check-product a b)
        ;; OpenBLAS reads no reversed rows, and may round differently.
        (dynamic-wind disable-blas!
                      (lambda () (check-streamed (realize (morph/ a 3)) b))
                      enable-blas!))))
   '(((53 2) (2 2301) f32)
     ((301 11) (11 37) f64)
     ((7 61 3) (7 3 45) f32)
     ((1001 3 3) (1001 3 3) f64))))

(test "many small matrices are right"
  (check-product (random-array '(3001 8 8) 'f32)
                 (random-array '(3001 8 8) 'f32))
  (check-product (random-view '(41 1 3 5) 'f64) (random-view '(37 5 2) 'f64)))

(test-on-other-variants "tests/ops/matrix-kernels.scm")
