;;; Softmax and the normalizations of a row.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (morph)
             (ice-9 match)
             (srfi srfi-1))

(define (mean row) (/ (apply + row) (length row)))

(define (softmax row)
  (let ((total (apply + (map exp row))))
    (map (lambda (x) (/ (exp x) total)) row)))

(define (rms-norm row)
  (let ((scale (sqrt (+ (mean (map * row row)) 1e-5))))
    (map (lambda (x) (/ x scale)) row)))

(define (layer-norm row)
  (let ((centre (mean row)))
    (rms-norm (map (lambda (x) (- x centre)) row))))

(define operations
  (list morph-softmax morph-log-softmax morph-layer-norm morph-rms-norm))

(define references
  (list softmax (lambda (row) (map log (softmax row))) layer-norm rms-norm))

(define state (seed->random-state 2))

(define (random-rows rows columns)
  (list-tabulate
   rows (lambda (_)
          (list-tabulate columns (lambda (_) (/ (- (random 64 state) 32) 8))))))

(define (transpose rows)
  (apply map list rows))

(test "each operation matches its definition along either axis"
  (for-each
   (lambda (rows)
     (for-each
      (lambda (operation reference)
        (let ((expected (map reference rows)))
          (for-each
           (match-lambda
             ((dtype tolerance)
              (assert-close expected
                            (morph->list (operation (morph rows #:dtype dtype)))
                            #:rtol tolerance #:atol tolerance)
              (assert-close (transpose expected)
                            (morph->list
                             (operation (morph (transpose rows) #:dtype dtype)
                                        #:axis 0))
                            #:rtol tolerance #:atol tolerance)))
           '((f32 1e-6) (f64 1e-13)))))
      operations references))
   (map random-rows '(1 40 5 1) '(1 3 101 4500))))

(test "several axes count as one row"
  (for-each (lambda (operation reference)
              (assert-close (reference '(1 2 4 8))
                            (concatenate
                             (morph->list (operation '((1 2) (4 8))
                                                     #:axis '(0 1))))))
            operations references))

(test "softmax takes large and masked elements"
  (assert-equal '(0.5 0.0 0.5)
                (morph->list (morph-softmax #f32(1e30 -inf.0 1e30))))
  (assert-equal '(0.0 -2000.0 -inf.0)
                (morph->list (morph-log-softmax '(1000 -1000 -inf.0))))
  (assert-close '(+nan.0 +nan.0)
                (morph->list (morph-softmax '(-inf.0 -inf.0)))))

(test "a large mean does not cancel a layer norm"
  (assert-close '(-1.3416354 -0.4472118 0.4472118 1.3416354)
                (morph->list (morph-layer-norm #f32(40000 40001 40002 40003)))
                #:rtol 3e-7))

(test "the weight and then the bias apply to the normalized row"
  (assert-close '((8 23) (12 17))
                (morph->list (morph-layer-norm '((1 5) (9 3)) #:eps 0
                                               #:weight '(2 3)
                                               #:bias '(10 20))))
  (assert-close '(1.2 1.6)
                (morph->list (morph-rms-norm '(3 4) #:weight 2 #:eps 12.5))))

(test "floats keep their dtype, and integers give f64"
  (for-each (lambda (operation)
              (assert-equal '(f16 bf16 f32 f64 f64)
                            (map (lambda (dtype)
                                   (morph-dtype
                                    (operation (morph '(1 0) #:dtype dtype))))
                                 '(f16 bf16 f32 u8 bool))))
            operations))

(test "a weight promotes with the operand, unless it is a Scheme number"
  (let ((x (morph '(1 2) #:dtype 'f16)))
    (assert-equal '(f16 f16 f32 f64)
                  (map (lambda (weight)
                         (morph-dtype (morph-rms-norm x #:weight weight)))
                       (list 2.0 x #f32(1 2) #f64(1 2))))))

(test "f16 is normalized in f32, where its squares fit"
  (assert-equal '(-1.0 1.0)
                (morph->list
                 (morph-rms-norm (morph '(-60000 60000) #:dtype 'f16)))))

(test "an empty row stays empty"
  (for-each (lambda (operation)
              (assert-equal '(() ())
                            (morph->list (operation (morph-zeros '(2 0))))))
            operations))

(test "each operation is one kernel"
  (let ((x (morph (random-rows 8 100) #:dtype 'f32)))
    (for-each (lambda (operation)
                (assert-equal 1 (assq-ref (morph-plan-stats (operation x))
                                          'kernels)))
              operations)))

(test "bad arguments are errors that name the call"
  (assert-error 'shape 'morph-softmax (morph-softmax '(1 2) #:axis 1) "no axis")
  (assert-error 'dtype 'morph-log-softmax (morph-log-softmax '(1+i)) "real")
  (assert-error 'shape 'morph-layer-norm
                (morph-layer-norm '(1 2) #:weight '(1 2 3)) "weight")
  (assert-error 'shape 'morph-layer-norm
                (morph-layer-norm '(1 2) #:bias '((1) (2))) "bias")
  (assert-error 'value 'morph-rms-norm (morph-rms-norm '(1 2) #:eps -1) "eps"))
