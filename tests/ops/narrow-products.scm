;;; Contractions of narrow operands, and of operands with block scales.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 match)
             (morph)
             (srfi srfi-1)
             (support harness)
             (support narrow)
             (support variants))

(define (assert-same label expected actual)
  (assert-equal (list label (morph-dtype expected) (morph-shape expected) #t)
                (list label (morph-dtype actual) (morph-shape actual)
                      (morph-equal? expected actual))))

(define (flipped-sample shape dtype)
  "Return a sample whose first axis is the one that is contiguous."
  (morph-transpose (sample (reverse shape) dtype)))

(test "a product reads any narrow dtype, in any layout, on either side"
  (for-each
   (lambda (dtype)
     (for-each
      (match-lambda
        ((m k n)
         (for-each
          (lambda (make)
            (let* ((a (make (list m k) dtype)) (b (make (list k n) dtype))
                   (wide-a (wide-copy a)) (wide-b (wide-copy b))
                   (expected (realize (morph-matmul wide-a wide-b))))
              (for-each (lambda (a b)
                          (assert-same (list dtype m k n) expected
                                       (morph-matmul a b)))
                        (list a a wide-a) (list b wide-b b))))
          (list sample flipped-sample))))
      (if (memq dtype '(f4e2m1 f8e4m3fn))
          '((1 1 1) (3 5 7) (9 2304 1) (2 131 531) (277 259 13))
          '((3 67 13)))))
   narrow-dtypes))

(test "batches, segments, complex factors and empty sums"
  (let* ((w (sample '(3 5 7) 'f6e3m2))
         (x (wide-copy (sample '(6 5) 'f4e2m1))))
    (for-each
     (lambda (product) (assert-same #f (product (wide-copy w)) (product w)))
     (list (lambda (w) (morph-matmul x w))
           (lambda (w) (morph-matmul (morph-complex x 1) w))
           (lambda (w) (morph-matmul (morph-swap-axes w 1 2)
                                     (morph-transpose (morph-complex x 1))))
           (lambda (w) (morph-matmul (morph-cast x 'f64) (morph-reverse w)))
           (lambda (w) (morph-ragged-matmul x w '(1 2 2 5)))
           (lambda (w) (morph-matmul (morph-index x #t '(slice 0 0))
                                     (morph-index w 0 '(slice 0 0))))))))

(define (expanded x scale)
  (if scale
      (morph* (wide-copy x)
              (fold (lambda (axis scale)
                      (morph-repeat scale
                                    (/ (vector-ref (morph-shape x) axis)
                                       (vector-ref (morph-shape scale) axis))
                                    #:axis axis))
                    (morph-cast scale (morph-dtype (wide-copy x)))
                    (iota (morph-rank x))))
      x))

;; A's shape and its scale's, B's and its scale's, contracting, and batch.
(define scaled-cases
  '(((9 2304) (9 72) (2304) #f ((1) (0)) ())
    ((3 96) #f (40 96) (40 3) ((1) (1)) ())
    ((2 90) (1 6) (90 600) (9 4) ((1) (0)) ())
    ((270 264) (3 11) (264 20) (264 1) ((1) (0)) ())
    ((4 6 10) (2 3 2) (10 3) (1 1) ((2) (0)) ())
    ((4 6 10) (2 6 5) (4 10 6) (4 2 3) ((2) (1)) ((0) (0)))
    ((6 4 10) (3 2 5) (10 4 6 2) (2 2 3 1) ((1 2) (1 0)) ())
    ((6 8) (3 2) (6 8) (2 4) ((1) (1)) ((0) (0)))
    ((6) (2) (4) (4) (() ()) ())))

(test "a scale multiplies each block of its operand"
  (for-each
   (match-lambda
     ((and label (a-shape a-blocks b-shape b-blocks contracting batch))
      (for-each
       (lambda (make dtype scale-dtype)
         (let ((a (make a-shape dtype))
               (b (make b-shape dtype))
               (a-scale (and a-blocks (sample a-blocks scale-dtype)))
               (b-scale (and b-blocks (make b-blocks scale-dtype))))
           (assert-same label
                        (morph-contract (expanded a a-scale)
                                        (expanded b b-scale)
                                        #:contracting contracting #:batch batch)
                        (morph-contract a b #:a-scale a-scale #:b-scale b-scale
                                        #:contracting contracting
                                        #:batch batch))))
       (list sample flipped-sample sample)
       '(f4e2m1 f8e5m2 s4) '(f8e8m0 f4e2m1 u4))))
   scaled-cases))

(test "an operand that is broadcast over a batch still has each one's scale"
  (let ((a (sample '(3 4 8) 'f4e2m1))
        (b (morph-broadcast-to (sample '(8 5) 'f4e2m1) '(3 8 5)))
        (scale (morph '(((1)) ((2)) ((4))) #:dtype 'f32)))
    (assert-same #f (morph-matmul a (expanded b scale))
                 (morph-contract a b #:contracting '((2) (1)) #:batch '((0) (0))
                                 #:b-scale scale))))

(define (scaled-product x w scale)
  (morph-contract x w #:contracting '((1) (1)) #:b-scale scale))

(test "neither a product nor its gradient expands a narrow operand"
  (let ((w (realize (morph-ones '(256 512) #:dtype 'f4e2m1)))
        (scale (realize (morph-ones '(256 16) #:dtype 'f8e8m0)))
        (x (realize (morph-ones '(2 512) #:dtype 'f32))))
    (for-each
     (lambda (y)
       (assert-true (< (assq-ref (morph-plan-stats y) 'scratch-bytes) 8192)))
     (list (morph-matmul x (morph-transpose w))
           (scaled-product x w scale)
           (morph-take w '(1 2))
           ((morph-grad (lambda (x) (morph-sum (scaled-product x w scale))))
            x)))))

(test "gradients and vmap agree with those of the expanded operand"
  (let ((arguments (map (lambda (shape) (wide-copy (sample shape 'f4e2m1)))
                        '((3 8) (6 8) (3 2)))))
    (define (plain x w scale)
      (morph-matmul x (morph-transpose
                       (morph* w (morph-repeat (morph-repeat scale 2 #:axis 0)
                                               4 #:axis 1)))))
    (define (gradients f)
      ((morph-grad (lambda (all) (morph-sum (morph-square (apply f all)))))
       arguments))
    (define (mapped f)
      ((morph-vmap (lambda (scale) (f (car arguments) (cadr arguments) scale)))
       (morph-stack (list (third arguments) (morph+ (third arguments) 1)))))
    (assert-close (map morph->list (gradients plain))
                  (map morph->list (gradients scaled-product))
                  #:rtol 1e-6)
    (assert-same #f (mapped plain) (mapped scaled-product))))

(test "narrow and scaled operands may have a bounded axis"
  (let* ((n (make-extent "n" #:min 1 #:capacity 9))
         (w (morph (sample '(9 6) 'f4e2m1)))
         (x (wide-copy (sample '(9 6) 'f4e2m1)))
         (scale (morph (sample '(9 2) 'f8e8m0))))
    (for-each
     (lambda (product)
       (define (bounded x w scale)
         (product (lambda (y) (morph-bound y 0 n)) x w scale))
       (define jitted (morph-jit bounded))
       (for-each
        (lambda (count)
          (let ((expected
                 (morph->list
                  (product (lambda (y) (morph-index y (list 'slice 0 count)))
                           x w scale))))
            (with-extents ((n count))
              (assert-equal expected (morph->list (bounded x w scale)))
              (assert-equal expected (morph->list (jitted x w scale))))))
        '(4 1 9)))
     (list (lambda (part x w scale) (morph-matmul (part w) (morph-index x 0)))
           (lambda (part x w scale) (scaled-product (part x) w scale))
           (lambda (part x w scale)
             (scaled-product x (part w) (part scale)))))))

(test "a quantized operand stays packed beside a scaled one"
  (let* ((w (realize (morph-quantize (morph-ones '(256 64)) 'q8_0)))
         (y (morph-contract (morph-ones '(64) #:dtype 'f4e2m1) w
                            #:contracting '((0) (1)) #:a-scale #f32(1 2))))
    (assert-true (< (assq-ref (morph-plan-stats y) 'scratch-bytes) 8192))
    (assert-close (make-list 256 96) (morph->list y) #:rtol 1e-2)))

(test "a narrow dtype may be a product's result, but not its accumulator"
  (let ((x (morph '(1.5 2) #:dtype 'f4e2m1)))
    (assert-equal 6.0 (morph->list (morph-contract x x #:contracting '((0) (0))
                                                   #:dtype 'f4e2m1)))
    (assert-error 'dtype 'morph-contract
                  (morph-contract x x #:accumulate 'f8e5m2))))

(test-on-other-variants "tests/ops/narrow-products.scm")
