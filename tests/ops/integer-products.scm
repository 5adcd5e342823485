;;; Products of 8- and 16-bit integers into 32 bits.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness)
             (support products)
             (support variants)
             (ice-9 match))

(define (any-values shape dtype)
  "Return an array of SHAPE from the whole range of DTYPE."
  (let ((key (morph-key (random-below 1000000))))
    (realize (morph-cast (morph-cast (morph* (morph-uniform shape #:key key)
                                             65536)
                                     's32)
                         dtype))))

(define (layouts-of rows columns dtype)
  (list (any-values (list rows columns) dtype)
        (morph-transpose (any-values (list columns rows) dtype))))

(define (product a b)
  (morph-contract a b #:contracting '((1) (0)) #:dtype 's32))

(define (check-product a b)
  (let ((operands (map (lambda (x)
                         (list (morph-dtype x) (morph-shape x)
                               (morph-strides x)))
                       (list a b))))
    (assert-equal (cons #t operands)
                  (cons (morph-equal? (summed-products a b 's32) (product a b))
                        operands))))

(define pairs '((u8 u8) (u8 s8) (s8 u8) (s8 s8) (s16 s16) (u8 s16)))

(test "each pair of dtypes is exact, in every layout and at the edges of blocks"
  (for-each
   (match-lambda
     ((a-dtype b-dtype)
      (for-each (match-lambda
                  ((m n k)
                   (let ((bs (layouts-of k n b-dtype)))
                     (for-each (lambda (a)
                                 (for-each (lambda (b) (check-product a b)) bs))
                               (layouts-of m k a-dtype)))))
                '((1 1 9) (1 70 131) (3 29 2100) (29 4 4200) (13 67 65)
                  (5 1100 10) (7 131 2051)))))
   pairs))

(test "stepped, reversed and broadcast factors are exact"
  (do ((i 0 (1+ i)))
      ((= i 40))
    (let ((k (+ 8 (random-below 70)))
          (dtypes (pick pairs)))
      (check-product (random-view (list (1+ (random-below 20)) k) (car dtypes))
                     (random-view (list k (1+ (random-below 70)))
                                  (cadr dtypes))))))

(test "extreme terms never saturate, and long sums wrap"
  (for-each
   (match-lambda
     ((x x-dtype y y-dtype)
      (for-each
       (lambda (k)
         (let ((a (morph (morph-full (list 6 k) x #:dtype x-dtype)))
               (b (morph (morph-full (list k 5) y #:dtype y-dtype)))
               (half (expt 2 31)))
           (assert-equal (make-list 6 (make-list 5 (- (modulo (+ (* k x y) half)
                                                              (* 2 half))
                                                      half)))
                         (morph->list (product a b)))))
       '(1001 140001))))
   '((255 u8 255 u8) (255 u8 -128 s8) (255 u8 127 s8) (-128 s8 -128 s8)
     (-128 s8 255 u8) (-32768 s16 -32768 s16))))

(test-on-other-variants "tests/ops/integer-products.scm" "avx2+vnni" "avx512")
