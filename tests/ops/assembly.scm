;;; Joining, padding, tiling and rolling; triangular and diagonal matrices.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support counting)
             (support harness)
             (support stablehlo)
             (srfi srfi-1))

(define huge (expt 10 30))

;;; Joining

(test "concat joins along an axis, and skips empty pieces"
  (define x (counting 2 2))
  (assert-elements ((0 1) (2 3) (7 8)) (morph-concat (list x '((7 8)))))
  (assert-elements ((0 1 0 2) (2 3 1 3))
                   (morph-concat (list x (counting 2 0) (morph-transpose x))
                                 -1))
  (assert-elements ((0 1) (2 3)) (morph-concat (vector x) #:axis 1))
  (assert-shape (0 5) (morph-concat (list (counting 0 2) (counting 0 3)) 1)))

(test "interleaved pieces keep their places, however each is computed"
  (for-each
   (lambda (rows)
     (let* ((x (realize (counting rows 3)))
            (column (morph-index x #t 1))
            (pieces (list column (morph-sum x #:axis 1) column
                          (morph-max (morph-transpose x) #:axis 0)
                          (morph-sum (counting 2 rows) #:axis 0)
                          (morph-reverse column) (morph* column column)
                          (morph-cumsum (morph-ones rows #:dtype 's64))
                          (morph-full (list rows) 7) (morph-iota rows))))
       (assert-equal (list-tabulate
                      rows
                      (lambda (i)
                        (let ((middle (1+ (* 3 i))))
                          (list middle (* 3 middle) middle (1+ middle)
                                (+ rows (* 2 i)) (- (* 3 (- rows i)) 2)
                                (* middle middle) (1+ i) 7 i))))
                     (morph->list (morph-stack pieces 1)))
       (assert-equal (map (lambda (row) (append row (map - row) (reverse row)))
                          (morph->list x))
                     (morph->list (morph-concat (list x (morph-negate x)
                                                      (morph-reverse x 1))
                                                1)))))
   '(1 5 6007)))

(test "large pieces interleave at every element size, with gaps and without"
  (define (check dtype rows width count)
    (define (entry piece row column)
      (modulo (+ (* 31 piece) (* 7 row) column) 101))
    (define (table columns entry)
      (morph-cast (list-tabulate rows
                                 (lambda (row)
                                   (list-tabulate columns
                                                  (lambda (j) (entry row j)))))
                  dtype))
    (let ((pieces (list-tabulate
                   count
                   (lambda (k)
                     (realize (table width (lambda (i j) (entry k i j))))))))
      (assert-true
       (equal? (morph->srfi-4
                (table (* count width)
                       (lambda (i j)
                         (entry (quotient j width) i (remainder j width)))))
               (morph->srfi-4 (morph-concat pieces 1))))
      (assert-true
       (equal? (morph->srfi-4
                (table (* count width)
                       (lambda (i j)
                         (entry (remainder j count) i (quotient j count)))))
               (morph->srfi-4 (morph-stack pieces 2))))))
  ;; Of nine pieces, eight are written together, and leave gaps.
  (for-each check '(u8 s16 f32 f64 c64 f32) '(5501 701 43 2111 7 1409)
            '(3 13 101 1 200 3) '(2 3 2 8 3 9)))

(test "stack joins along a new axis"
  (assert-elements ((1 2) (3 4)) (morph-stack '((1 2) (3 4))))
  (assert-elements ((1 3) (2 4)) (morph-stack '((1 2) (3 4)) -1))
  (assert-elements ((1) (2)) (morph-stack '((1 2)) #:axis 1))
  (assert-elements (1 2 3) (morph-stack '(1 2 3))))

(test "joining promotes dtypes, and Scheme numbers stay weak"
  (define (one dtype) (morph '(1) #:dtype dtype))
  (assert-equal 's16 (morph-dtype (morph-concat (map one '(u8 s8)))))
  (assert-equal 'f32 (morph-dtype (morph-stack (map one '(f16 bf16 bool)))))
  (assert-equal 'f32
                (morph-dtype (morph-stack (list (morph 1 #:dtype 'f32) 0.5))))
  (assert-elements (1.0 0.5) (morph-concat (list (one 's32) '(0.5)))))

(test "thousands of pieces are joined"
  (let ((rows (morph-unstack (counting 5000 2))))
    (assert-equal (iota 10000) (morph->list (morph-concat rows)))
    (assert-equal (list (iota 5000 0 2) (iota 5000 1 2))
                  (morph->list (morph-stack (map pending rows) 1)))))

(test "pieces that do not fit are named"
  (define x (counting 2 3))
  (assert-error 'shape 'morph-concat (morph-concat (list x x (counting 2 4)))
                "array 2 has (2 4)")
  (assert-error 'shape 'morph-concat (morph-concat (list x (counting 3))))
  (assert-error 'shape 'morph-concat (morph-concat '(1 2)) "morph-stack")
  (assert-error 'shape 'morph-concat (morph-concat (list x) 2))
  (assert-error 'shape 'morph-stack (morph-stack (list x (counting 3 3))))
  (assert-error 'value 'morph-concat (morph-concat '()) "at least one")
  (assert-error 'value 'morph-stack (morph-stack x) "list of arrays")
  (assert-error 'shape 'morph-concat
                (morph-concat
                 (make-list 2 (morph-broadcast-to 1 (list (expt 2 56)))))
                "too large"))

(test-stablehlo "concatenate"
  (lambda (inputs param)
    (morph-concat inputs (param 'dimension))))

;;; Padding

(test "constant padding goes around and between the elements"
  (assert-elements (0 1 2 0 0) (morph-pad '(1 2) '((1 2))))
  (assert-elements (9 1 9 9 2) (morph-pad '(1 2) '((1 0 2)) 'constant 9))
  (assert-elements ((0 0 0) (0 5 0) (0 0 0)) (morph-pad '((5)) 1))
  (assert-elements ((5 0) (0 0)) (morph-pad '((5)) '(0 1)))
  (assert-elements (7 7) (morph-pad (counting 0) '((1 1 3)) 'constant 7))
  (assert-elements (#f #t) (morph-pad '(#t) '((1 0)))))

(test "negative padding crops, after the interior is spread"
  (assert-elements (2 3) (morph-pad '(1 2 3 4) '((-1 -1))))
  (assert-elements (0 2 0) (morph-pad '(1 2 3) '((-1 -1 1))))
  (assert-elements (0 0) (morph-pad '(1 2 3) '((-5 4))))
  (assert-elements () (morph-pad '(1 2 3) '((-1 -2))))
  (assert-elements (3 1 2) (morph-pad '(1 2 3) '((-2 2)) 'wrap)))

(test "a function of a padded array applies to the padding too"
  (assert-elements (1.0 1.0 1.0) (morph-exp (morph-pad '(0.0) 1)))
  (assert-elements (0.0 1.0 0.0) (morph-pad (morph-exp '(0.0)) 1)))

(test "edge, reflect and wrap continue an array as NumPy does"
  (define (padded mode) (morph-pad '(1 2 3) '((5 7)) mode))
  (assert-elements (1 1 1 1 1 1 2 3 3 3 3 3 3 3 3) (padded 'edge))
  (assert-elements (2 1 2 3 2 1 2 3 2 1 2 3 2 1 2) (padded 'reflect))
  (assert-elements (2 3 1 2 3 1 2 3 1 2 3 1 2 3 1) (padded 'wrap))
  (assert-elements (4 4 4) (morph-pad '(4) 1 'reflect))
  (assert-elements ((3 2 3 2) (1 0 1 0) (3 2 3 2) (1 0 1 0))
                   (morph-pad (counting 2 2) 1 'reflect)))

(test "each mode is right at every small extent and pair of widths"
  (define (source mode n i)
    (cond ((< -1 i n) i)
          ((or (= n 1) (eq? mode 'edge)) (if (< i 0) 0 (1- n)))
          ((eq? mode 'wrap) (modulo i n))
          (else (source mode n (if (< i 0) (- i) (- (* 2 (1- n)) i))))))
  (define widths '(-5 -2 -1 0 1 2 3 4 9))
  (define-syntax-rule (for (name items) body ...)
    (for-each (lambda (name) body ...) items))
  (for (mode '(edge reflect wrap))
    (for (n '(1 2 3 4))
      (for (low widths)
        (for (high (filter (lambda (high) (>= (+ low n high) 0)) widths))
          (assert-equal (map (lambda (i) (source mode n i))
                             (iota (+ low n high) (- low)))
                        (morph->list
                         (morph-pad (counting n) `((,low ,high)) mode))))))))

(test "padding of any width, or along many axes, takes few passes"
  (define (passes x) (assq-ref (morph-plan-stats x) 'kernels))
  (for-each (lambda (mode)
              (assert-true
               (<= (passes (morph-pad (counting 3) 1000000 mode)) 4)))
            '(edge reflect wrap))
  (let ((padded (morph-pad (apply counting (make-list 8 2)) 1 'wrap)))
    (assert-true (< (passes padded) 100))
    (assert-equal 255 (apply morph-ref padded (make-list 8 0)))
    (assert-equal #b01010101 (morph-ref padded 1 2 3 0 1 2 3 0))))

(test "widths of any size are safe"
  (define x (counting 3))
  (assert-elements (0 0 0) (morph-pad x `((,huge ,(- huge)))))
  (assert-elements (2 0 1) (morph-pad x `((,huge ,(- huge))) 'wrap))
  (assert-elements (0 0) (morph-pad x `((0 ,(- -1 (* 2 huge)) ,huge))))
  (assert-elements (5) (morph-pad '(5) `((0 0 ,huge))))
  (assert-error 'shape 'morph-pad (morph-pad x huge) "too large"))

(test "bad padding is reported"
  (define x (counting 2 3))
  (assert-error 'shape 'morph-pad (morph-pad x '((1 1))) "2 entries")
  (assert-error 'shape 'morph-pad (morph-pad x '((1) (1))))
  (assert-error 'shape 'morph-pad (morph-pad x '((-2 -1) (0 0))) "removes")
  (assert-error 'value 'morph-pad (morph-pad x '((0 0 -1) (0 0))) "interior")
  (assert-error 'value 'morph-pad (morph-pad x 0.5))
  (assert-error 'value 'morph-pad (morph-pad x 1 'mirror) "reflect")
  (assert-error 'shape 'morph-pad (morph-pad x 1 'constant '(1 2)))
  (assert-error 'shape 'morph-pad (morph-pad (counting 0) 1 'edge) "empty")
  (assert-error 'dtype 'morph-pad (morph-pad x 1 'constant +nan.0)))

(test-stablehlo "pad"
  (lambda (inputs param)
    (morph-pad (first inputs)
               (zip (param 'edge-padding-low) (param 'edge-padding-high)
                    (param 'interior-padding))
               'constant (second inputs))))

;;; Repeating

(test "tile lines its counts up with the last axes"
  (assert-elements (0 1 0 1) (morph-tile (counting 2) 2))
  (assert-elements ((0 1 0 1) (2 3 2 3)) (morph-tile (counting 2 2) '(2)))
  (assert-elements ((0 1) (2 3) (0 1) (2 3)) (morph-tile (counting 2 2) '(2 1)))
  (assert-elements ((0 1) (0 1)) (morph-tile (counting 2) '(2 1)))
  (assert-elements (7 7) (morph-tile 7 2))
  (assert-shape (0) (morph-tile (counting 0) huge))
  (assert-error 'value 'morph-tile (morph-tile (counting 2) -1))
  (assert-error 'shape 'morph-tile (morph-tile (counting 2) huge) "too large"))

(test "roll moves elements round an axis, or round the whole array"
  (define x (counting 2 3))
  (assert-elements ((5 0 1) (2 3 4)) (morph-roll x 1))
  (assert-elements ((1 2 0) (4 5 3)) (morph-roll x -1 #:axis 1))
  (assert-elements ((2 0 1) (5 3 4)) (morph-roll x huge #:axis 1))
  (assert-elements ((4 5 3) (1 2 0)) (morph-roll x '(1 2) #:axis '(0 1)))
  (assert-elements ((5 3 4) (2 0 1)) (morph-roll x 1 #:axis '(0 1)))
  (assert-elements () (morph-roll (counting 0) 1))
  (assert-error 'shape 'morph-roll (morph-roll x '(1 2 3) #:axis '(0 1)))
  (assert-error 'value 'morph-roll (morph-roll x 1.5)))

;;; Triangles and diagonals

(test "tril and triu zero one side of a diagonal"
  (define x '((1 2 3) (4 5 6)))
  (assert-elements ((1 0 0) (4 5 0)) (morph-tril x))
  (assert-elements ((0 0 0) (4 0 0)) (morph-tril x -1))
  (assert-elements ((0 2 3) (0 0 6)) (morph-triu x 1))
  (assert-elements ((1 2 3) (4 5 6)) (morph-tril x huge))
  (assert-elements ((0 0 0) (0 0 0)) (morph-triu x huge))
  (assert-elements ((0 0 0) (0 0 0)) (morph-tril x (- huge)))
  (assert-elements (((0 1) (0 3)) ((4 5) (0 7))) (morph-triu (counting 2 2 2)))
  (assert-elements ((1.0 0.0)) (morph-tril '((1.0 +nan.0))))
  (assert-error 'shape 'morph-tril (morph-tril '(1 2))))

(test "diag makes a matrix of a vector, and a vector of a matrix"
  (assert-elements ((1 0) (0 2)) (morph-diag '(1 2)))
  (assert-elements ((0 0 0) (1 0 0) (0 2 0)) (morph-diag '(1 2) -1))
  (assert-elements ((0)) (morph-diag (counting 0) 1))
  (assert-elements (1 5) (morph-diag (counting 2 3) 1))
  (assert-error 'shape 'morph-diag (morph-diag (counting 2 2 2)))
  (assert-error 'shape 'morph-diag (morph-diag '(1) huge) "too large"))

(test "a flat list of three widths is no interior padding"
  (assert-error 'shape 'morph-pad
                (morph-pad (morph-zeros '(10 10 10)) '(1 1 1)) "each axis")
  (assert-error 'shape 'morph-pad (morph-pad '(1 2) #(1 1 1)) "each axis"))
