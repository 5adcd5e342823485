;;; Each way in which a GPU divides a fused program among its
;;; work-items, on extents that fill no whole number of groups.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support gpu)
             (morph)
             (srfi srfi-1))

(define (reversed x axis)
  (morph-reverse x (list axis)))

;;; Maps

(test "a map reads broadcast, reversed and stepped operands"
  (for-each (lambda (rows columns)
              (assert-agrees 0 (lambda (x row column)
                                 (morph+ (morph* (reversed x 1) row)
                                         (morph-index column
                                                      (slice 1 #f 2) #t)))
                             (noise 'f32 rows columns) (noise 'f32 columns)
                             (noise 'f32 (* 2 rows) 1)))
            '(3 700 23) '(5 9 1000)))

(test "a map transposes in tiles"
  (assert-agrees 0 (lambda (x y z)
                     (morph+ (morph-transpose x '(2 1 0)) y
                             (morph-transpose z '(2 1 0))))
                 (noise 'f64 67 3 45) (noise 'f64 45 3 67) (noise 's8 67 3 45)))

(test "pieces are written over a fill, and positions are counted"
  (assert-agrees 0 (lambda (x)
                     (morph-concat
                      (list (morph-pad x '((1 2) (0 0))) (morph-tril x))))
                 (noise 's32 33 70)))

(test "offsets may need more than 32 bits"
  (let* ((device (gpu-device))
         (far (morph-index (morph-iota (ash 1 42) #:placement device)
                           (slice 5 #f (ash 1 36))))
         (expected (iota 64 5 (ash 1 36))))
    (assert-equal (apply + expected) (morph->scalar (morph-sum far)))
    (assert-equal expected (morph->list far))))

(test "an array may have more than 2^32 elements"
  (when (pocl? (gpu-device))
    (skip "PoCL would take too long"))
  (let* ((size (+ (ash 1 32) 5))
         (x (realize (morph-cast (morph-iota size #:placement (gpu-device))
                                 'u8))))
    (assert-equal '(254 255 0 1 2 3 4)
                  (morph->list (morph-index x (slice -7 #f))))
    (assert-equal (+ (* (ash 1 24) (apply + (iota 256))) 10)
                  (morph->scalar (morph-sum x)))))

(test "a program has any number of operands and scalars"
  (apply assert-agrees 0
         (lambda xs
           (let sum ((terms (map (lambda (x i)
                                   (morph* (morph-cast (reversed x 0) 'f32) i))
                                 xs (iota 150))))
             (if (null? (cdr terms))
                 (car terms)
                 (let ((half (quotient (length terms) 2)))
                   (morph+ (sum (take terms half)) (sum (drop terms half)))))))
         (map (lambda (i) (morph-cast (morph (iota 5 i))
                                      (list-ref '(u8 f32 f6e3m2) (modulo i 3))))
              (iota 150))))

(test "overlapping windows are added in turn"
  (for-each (lambda (count width)
              (assert-agrees 1e-14
                             (lambda (windows)
                               (morph-overlap-add windows (+ count width -1)))
                             (noise 'f64 count width)))
            '(300 9000 5000) '(70 3 20)))

(test "a large map is done in batches, of which the last is ragged"
  ;; PoCL takes batches only if it acts like a GPU, and fewer points fill it.
  (assert-passes
   '(("MORPH_OPENCL" . "baseline"))
   `(define rows ,(if (pocl? (gpu-device)) 37 1201))
   '(for-each (lambda (columns)
                (assert-agrees 0 (lambda (x row)
                                   (list (morph* x 3) (morph> x row)))
                               (noise 'f32 rows columns) (noise 'f32 columns)))
              '(333 1001 2047))))

;;; Reductions

(define (reductions axis)
  (lambda (x)
    (map (lambda (reduce) (reduce x #:axis axis))
         (list morph-sum morph-var morph-max morph-min morph-argmax
               morph-argmin))))

(test "rows of any length are reduced, along memory and across it"
  (for-each (lambda (shape)
              (let ((x (morph-round (morph* 3 (apply noise 'f32 shape)))))
                (assert-agrees 1e-6 (reductions 0) x)
                (assert-agrees 1e-6 (reductions 1) x)))
            '((5 7) (301 77) (3 70001) (50021 2))))

(test "several axes that do not merge are reduced"
  (assert-agrees 1e-14
                 (lambda (x)
                   (let ((turned (morph-transpose x '(2 1 0))))
                     (list (morph-sum turned #:axis '(0 2))
                           (morph-argmax (morph-round turned)))))
                 (noise 'f64 31 5 43)))

(test "integers, booleans and complex numbers are reduced"
  (assert-agrees 1e-13
                 (lambda (n z)
                   (list (morph-sum n) (morph-prod (morph-or n 1)) (morph-min n)
                         (morph-any (morph> n 120))
                         (morph-sum z) (morph-max z) (morph-argmin z)
                         (morph-prod (morph+ 1 (morph/ z 100)))))
                 (noise 's8 500) (noise 'c64 500)))

(test "NaN and infinities pass through reductions"
  (assert-agrees 1e-6 (reductions 1)
                 (morph `((1 +nan.0 3 +nan.0) (1 +inf.0 2 3) (+inf.0 -inf.0 0 0)
                          ,(make-list 4 -inf.0))
                        #:dtype 'f32)))

(test "long sums and variances of f32 keep their digits"
  (let* ((tenths (on-device (morph-full '(3000000) 0.1 #:dtype 'f32)))
         (tenth (morph->scalar (morph 0.1 #:dtype 'f32)))
         (steps (morph+ 1e6 (morph-modulo (morph (iota 300000)) 2))))
    (assert-close (* 3000000 tenth) (morph->scalar (morph-sum tenths))
                  #:rtol 1e-7)
    (assert-close 0.25 (morph->scalar
                        (morph-var (on-device (morph-cast steps 'f32))))
                  #:rtol 1e-7)))

(test "no partial product overflows"
  (assert-close '(-1.0+0.0i)
                (morph->list
                 (morph-prod (on-device '((+1e200i +1e200i 1e-200 1e-200)))
                             #:axis 1)))
  (assert-close '(1.0 0.0 +inf.0)
                (morph->list
                 (morph-prod (on-device '((1e300 1e300 1e-300 1e-300)
                                          (1e300 1e300 1e300 0)
                                          (1e300 1e300 1e300 1e300)))
                             #:axis 1))))

(test "a row program makes several passes, also over segments"
  (for-each (lambda (shape axis)
              (assert-agrees 1e-6 (lambda (x) (morph-softmax x #:axis axis))
                             (apply noise 'f32 shape)))
            '((300 10) (37 1000) (2 70001) (9001 40)) '(1 1 1 0)))

(test "rows that stay in registers are normalized, whatever their length"
  (for-each (lambda (shape axis)
              (assert-agrees 2e-6
                             (lambda (x)
                               (list (morph-softmax x #:axis axis)
                                     (morph-layer-norm x #:axis axis)))
                             (apply noise 'f32 shape)))
            '((901 13) (301 50) (1201 1000) (900 4000) (100 333)) '(1 1 1 1 0)))

(test "a program may reduce at any of its instructions"
  ;; Their numbers must not make the names of types, such as s8 and s16.
  (assert-agrees 0 (lambda (x)
                     (fold (lambda (i x)
                             (morph- (morph+ x i)
                                     (morph-max x #:axis 1 #:keepdims? #t)))
                           x (iota 12)))
                 (noise 's16 3 5)))

(test "a fault in a row's own values is reported, and only a true one"
  (let ((quotient (lambda (x) (morph-floor-quotient 7000000 (morph-sum x)))))
    (assert-equal 100 (morph->scalar
                       (quotient (on-device (morph-ones '(70000)
                                                        #:dtype 's64)))))
    (assert-error 'value 'morph-floor-quotient
                  (realize (quotient (on-device (morph-zeros '(70000)
                                                             #:dtype 's64))))
                  "division by zero")))

(test "a convolution with few filters is a fused program, as are its gradients"
  (assert-agrees 1e-5
                 (morph-grad (lambda (x w)
                               (morph-sum (morph-square (morph-conv x w))))
                             #:argnums '(0 1))
                 (noise 'f32 2 3 9 9) (noise 'f32 4 3 3 3)))
