;;; Convolution, pooling, im2col and col2im.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph blas)
             (srfi srfi-1)
             (support harness)
             (support layers))

(define (counting . shape)
  (morph-reshape (morph-range 1 (1+ (apply * shape))) shape))

(define (ones . shape)
  (morph-ones shape #:dtype 'f32))

(define (conv . arguments)
  (morph->list (apply morph-conv arguments)))

;;; Columns

(test "im2col puts each window in a column, channel by channel"
  (assert-equal '((1 2) (2 3) (4 5) (5 6) (7 8) (8 9) (10 11) (11 12))
                (morph->list (im2col-morph (counting 2 2 3) 2)))
  (assert-equal '(((0 0 0 4) (0 0 3 0) (0 2 0 0) (1 0 0 0)))
                (morph->list (im2col-morph (counting 1 1 2 2) '(2 2) 2 1))))

(test "the filters times the columns are the convolution"
  (let ((x (random-array '(2 3 7 8) 'f64))
        (w (random-array '(4 3 2 3) 'f64)))
    (assert-true
     (agrees? (plain-convolution x w '(2 1) '((1 1) (0 2)) '(1 1) 1)
              (morph-matmul (morph-reshape w '(4 18))
                            (im2col-morph x '(2 3) '(2 1) '(1 (0 2))))))))

(test "col2im adds overlapping windows, and leaves gaps zero"
  (assert-equal '(((1. 2. 1.) (2. 4. 2.) (1. 2. 1.)))
                (morph->list (col2im-morph (ones 4 4) '(1 3 3) 2)))
  (assert-equal '(((1 0 2 0)))
                (morph->list (col2im-morph '((1 2)) '(1 1 4) 1 2))))

(test "col2im is the adjoint of im2col"
  (for-each
   (lambda (shape kernel stride padding)
     (let* ((x (random-array shape 's32))
            (columns (im2col-morph x kernel stride padding))
            (y (random-array (vector->list (morph-shape columns)) 's32)))
       (define (inner a b)
         (apply + (map * (elements a) (elements b))))
       (assert-equal (inner columns y)
                     (inner x (col2im-morph y shape kernel stride padding)))))
   '((2 3 6 7) (3 9 5) (1 1 4 4) (2 2 20 21))
   '((3 2) 3 4 (5 3)) '(1 (2 1) 3 2) '(0 1 (2 0) ((1 2) (0 3)))))

(test "col2im of an offset view gives what its copy gives"
  (let ((view (morph-index (realize (counting 6 7)) '(slice 1 5) '(slice 2 6))))
    (assert-equal (morph->list (col2im-morph (morph->list view) '(1 3 3) 2))
                  (morph->list (col2im-morph view '(1 3 3) 2)))))

(test "columns of no images, and of nothing but padding, keep their shapes"
  (assert-equal #(0 8 4)
                (morph-shape (realize (im2col-morph (ones 0 2 3 3) 2))))
  (assert-equal '() (morph->list (col2im-morph (ones 0 8 4) '(0 2 3 3) 2)))
  (assert-equal '((0.) (0.))
                (morph->list (im2col-morph (ones 1 0 1) '(2 1) 1 '(1 0)))))

(test "bad columns are errors"
  (assert-error 'shape 'im2col-morph (im2col-morph (ones 3 3) 2) "(N C H W)")
  (assert-error 'shape 'im2col-morph (im2col-morph (ones 1 3 3) 4) "not fit")
  (assert-error 'shape 'im2col-morph (im2col-morph (ones 1 3 3) '(1 1 1)))
  (assert-error 'value 'im2col-morph (im2col-morph (ones 1 3 3) 0) "kernel")
  (assert-error 'value 'im2col-morph (im2col-morph (ones 1 3 3) 2 0) "stride")
  (assert-error 'shape 'col2im-morph (col2im-morph (ones 4 5) '(1 3 3) 2)
                "(4 4)")
  (assert-error 'dtype 'col2im-morph (col2im-morph '((#t)) '(1 1 1) 1)))

;;; Convolution

(test "a convolution does not flip its filters"
  (assert-equal '((21 32 43)) (conv '((1 2 3 4)) '(((1 10)))))
  (assert-equal '((21. 32. 43.)) (conv '((1. 2. 3. 4.)) '(((1 10))))))

(test "the paddings same and valid keep the extent, and add nothing"
  (let ((x '((1. 2. 3. 4.))) (w '(((1 10)))))
    (assert-equal '((21. 32. 43. 4.)) (conv x w #:padding 'same))
    (assert-equal '((20. 31. 42. 3.)) (conv x w #:padding 'same #:dilation 2))
    (assert-equal '((21. 32. 43.)) (conv x w #:padding 'valid))))

(test "integers wrap, and bool is an or of ands"
  (assert-equal '((44)) (conv (morph '((100 200)) #:dtype 'u8)
                              (morph '(((1 1))) #:dtype 'u8)))
  (assert-equal '((#t #t #f)) (conv '((#t #t #f #f)) '(((#t #t))))))

(test "no channels give zeros, and no images or filters give nothing"
  (assert-equal '(((0. 0.))) (conv (ones 1 0 3) (ones 1 0 2)))
  (assert-equal '(((0.))) (conv (ones 1 1 0) (ones 1 1 2) #:padding 1))
  (assert-equal '() (conv (ones 0 1 3) (ones 1 1 2)))
  (assert-equal '(()) (conv (ones 1 1 3) (ones 0 1 2))))

(test "steps and paddings may be huge"
  (let ((huge (expt 10 15)))
    (assert-equal '((3.)) (conv '((1. 2. 3.)) '(((1 1))) #:stride (expt 10 30)))
    (assert-equal '((2. 4.)) (conv '((1. 2.)) '(((2))) #:dilation (expt 10 30)))
    (assert-equal '((0. 5. 0.)) (conv '((5.)) '(((1))) #:stride huge
                                      #:padding huge))
    (assert-equal '((10. 20.)) (conv '((1. 2.)) '(((1 10))) #:dilation huge
                                     #:padding `((,huge 0))))))

(test "random convolutions agree with the definition"
  (assert-equal '() (failing-convolutions 0 200)))

(test "random convolutions of integers and complex numbers agree"
  (assert-equal '() (failing-convolutions 500 30 '(s16 s32 s64 u16 c32 c64))))

(test "random convolutions agree under the fallback backend, and without BLAS"
  (let ((backend (active-blas-backend)))
    (register-blas-backend! (make-fallback-backend))
    (assert-equal '() (failing-convolutions 1000 15))
    (register-blas-backend! backend)
    (disable-blas!)
    (assert-equal '() (failing-convolutions 1100 15))
    (enable-blas!)))

(test "random convolutions agree on each CPU variant"
  (for-each
   (lambda (variant)
     (call-with-values
         (lambda ()
           (run-guile
            '(write ((@ (support layers) failing-convolutions) 2000 60))
            #:env `(("MORPH_CPU" . ,variant))))
       (lambda (status output)
         (assert-equal '(0 "()") (list status output)))))
   '("baseline" "avx2")))

;; Each is divided in another way: along a row, by rows, by planes, by images,
;; by filters, by channels, and by taps.
(define large-cases
  '(((1 2 9001) (2 2 3) 1)
    ((1 2 70 75) (2 1 3 3) 2)
    ((1 1 19 16 17) (2 1 2 2 2) 1)
    ((300 1 4 5) (2 1 2 2) 1)
    ((2 1 20 21) (101 1 2 1) 1)
    ((1 150 17 18) (3 150 3 3) 1)
    ((1 1 1100) (1 1 1000) 1)))

(define (for-each-large-case proc)
  "Call PROC with small whole numbers in f32, whose sums are exact, and groups."
  (for-each (lambda (shapes)
              (define (whole shape)
                (realize (morph-cast (random-array shape 's8) 'f32)))
              (proc (whole (first shapes)) (whole (second shapes))
                    (third shapes)))
            large-cases))

(test "large convolutions agree with the definition, with a bias and a relu too"
  (for-each-large-case
   (lambda (x w groups)
     (let* ((each (make-list (- (morph-rank x) 2) 1))
            (filters (vector-ref (morph-shape w) 0))
            (bias (morph-reshape (morph-iota filters #:dtype 'f32)
                                 (cons filters each)))
            (expected (plain-convolution x w each (map (const '(1 1)) each) each
                                         groups))
            (area (/ (length expected) filters (vector-ref (morph-shape x) 0))))
       (define (convolved)
         (morph-conv x w #:padding 1 #:groups groups))
       (assert-true (agrees? expected (convolved)))
       (assert-true
        (agrees? (map (lambda (value i)
                        (max 0 (+ value (modulo (quotient i area) filters))))
                      expected (iota (length expected)))
                 (morph-relu (morph+ (convolved) bias))))))))

(test "a bias and an activation run inside the convolution, with no scratch"
  (for-each
   (lambda (x)
     (let ((stats (morph-plan-stats
                   (morph-relu (morph+ (morph-conv (realize x)
                                                   (realize (ones 8 4 3 3))
                                                   #:padding 1)
                                       (realize (ones 8 1 1)))))))
       (assert-equal '(1 0) (list (assq-ref stats 'kernels)
                                  (assq-ref stats 'scratch-bytes)))))
   (list (ones 2 4 30 30) (ones 4 30 30))))

(test "a convolution of integers stores no columns"
  (let ((x (realize (counting 1 4 100 100)))
        (w (realize (counting 4 4 5 5))))
    (assert-true (< (assq-ref (morph-plan-stats (morph-conv x w #:padding 2))
                              'scratch-bytes)
                    (* 2 8 (morph-size x))))))

(test "no bit of a convolution depends on the number of threads"
  (let ((x (random-array '(3 16 40 40) 'f32))
        (w (random-array '(100 16 3 3) 'f32)))
    (define (bits threads)
      (parameterize ((morph-threads threads))
        (morph->srfi-4 (morph-conv x w))))
    (assert-true (equal? (list (bits 1) (bits 1)) (list (bits 2) (bits 5))))))

(define-syntax-rule (assert-refused kind text argument ...)
  (assert-error kind 'morph-conv (morph-conv argument ...) text))

(test "bad convolutions are errors"
  (let ((x (ones 1 4 5 5)) (w (ones 2 4 3 3)))
    (assert-refused 'shape "cannot convolve" (ones 5) (ones 2))
    (assert-refused 'shape "cannot convolve" x (ones 2 4 3))
    (assert-refused 'shape "4 channels" x (ones 2 3 3 3))
    (assert-refused 'shape "in 2 groups take 8" x w #:groups 2)
    (assert-refused 'shape "3 filters" x (ones 3 2 3 3) #:groups 2)
    (assert-refused 'shape "empty" x (ones 2 4 0 3))
    (assert-refused 'shape "not fit" x w #:dilation 3)
    (assert-refused 'shape "3 entries" x w #:stride '(1 1 1))
    (assert-refused 'shape "too large" x w #:padding (expt 10 20))
    (assert-refused 'value "groups" x w #:groups 0)
    (assert-refused 'value "stride" x w #:stride 1.5)
    (assert-refused 'value "dilation" x w #:dilation 0)
    (assert-refused 'value "padding" x w #:padding -1)
    (assert-refused 'value "padding" x w #:padding 'full)
    (assert-refused 'value "(low high)" x w #:padding '((1 2 3) 1))
    (assert-refused 'value "same" x w #:padding 'same #:stride 2)))

;;; Pooling

(define (pool . arguments)
  (morph->list (apply morph-pool arguments)))

(test "windows do not overlap by default, and a partial one is dropped"
  (assert-equal '((((7 9) (17 19)))) (pool 'max (counting 1 1 5 5) 2))
  (assert-equal '((1.5 3.5)) (pool 'mean (counting 1 5) 2)))

(test "a list of sizes says how many axes are spatial"
  (assert-equal '(((2) (4))) (pool 'max (counting 1 2 2) 2))
  (assert-equal '(((4))) (pool 'max (counting 1 2 2) '(2 2))))

(test "the padding never wins a maximum, and counts in a mean"
  (assert-equal '((-3 -2)) (pool 'max '((-3 -5 -2)) 2 #:padding 1))
  (assert-equal '((-inf.0 -2.)) (pool 'max '((-inf.0 -5 -2)) 2 #:padding 1))
  (assert-equal '((#f #t)) (pool 'max '((#f #t #f)) 2 #:padding 1))
  (assert-equal '((-1.5 -3.5)) (pool 'mean '((-3 -5 -2)) 2 #:padding 1)))

(test "NaN wins a maximum"
  (assert-close '((+nan.0 +nan.0 4)) (pool 'max '((+nan.0 1 2 +nan.0 3 4)) 2)))

(test "large windows are pooled like small ones"
  (let ((x (random-array '(2 3 15 20) 'f32)))
    (for-each (lambda (op)
                (assert-true
                 (agrees? (plain-pool op x '(7 6) '(3 6) '((3 3) (1 1)))
                          (morph-pool op x '(7 6) #:stride '(3 6)
                                      #:padding '(3 1)))))
              '(max mean))))

(test "pooling no images gives none"
  (assert-equal #(0 3 2 2)
                (morph-shape (realize (morph-pool 'max (ones 0 3 4 4) 2)))))

(test "random pools agree with the definition"
  (assert-equal '() (failing-pools 0 80)))

(test "bad pools are errors"
  (let ((x (ones 1 1 4 4)))
    (assert-error 'value 'morph-pool (morph-pool 'sum x 2) "max and mean")
    (assert-error 'value 'morph-pool (morph-pool 'max x 0) "size")
    (assert-error 'value 'morph-pool (morph-pool 'max x 2 #:padding 2) "half")
    (assert-error 'shape 'morph-pool (morph-pool 'max x 5) "not fit")
    (assert-error 'shape 'morph-pool (morph-pool 'max x '(2)) "cannot pool")
    (assert-error 'shape 'morph-pool (morph-pool 'max (ones 4) 2) "cannot pool")
    (assert-error 'shape 'morph-pool (morph-pool 'max (ones 1 0) 2 #:padding 1)
                  "empty")))
