;;; What the table of derivatives cannot see of the gradients of contractions:
;;; their dtypes, their copies and their errors.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph blas)
             (srfi srfi-1)
             (support harness)
             (support layer-gradients)
             (support products))

(morph-seed! 1)

(test "backward products read their factors in place"
  (for-each (lambda (a b)
              (let* ((a (apply normal 'f32 a))
                     (b (apply normal 'f32 b))
                     (gradients (pull-back morph-matmul (list a b)
                                           (realize (morph-matmul a b)))))
                (assert-equal 2 (assq-ref (morph-plan-stats gradients)
                                          'kernels))
                (assert-equal 0 (scratch-bytes gradients))))
            '((50 30) (4 50 30) (4 50 30)) '((30 40) (30 40) (4 30 40))))

(test "each factor's gradient has its own dtype"
  (for-each (lambda (a-dtype b-dtype)
              (let* ((a (morph '((1 2)) #:dtype a-dtype))
                     (b (morph '((3) (4)) #:dtype b-dtype))
                     (gradients (pull-back morph-matmul (list a b)
                                           (morph-matmul a b))))
                (assert-equal (list a-dtype b-dtype)
                              (map morph-dtype gradients))
                (assert-equal '(((33. 44.)) ((11.) (22.)))
                              (map morph->list gradients))))
            '(bf16 f16 f32) '(bf16 f32 f64)))

(test "a user's backend computes the backward products of matrices"
  (let* ((calls 0)
         (gemm (lambda arguments
                 (set! calls (1+ calls))
                 (apply (blas-backend-gemm-f64 (make-fallback-backend))
                        arguments)))
         (x (normal 'f64 70 70))
         (gradients (lambda ()
                      (realize (pull-back morph-matmul (list x x) x))))
         (backend (apply make-blas-backend 'counting gemm (make-list 9 #f))))
    (assert-true (every near? (gradients) (with-backend backend gradients)))
    (assert-equal 2 calls)))

(define (mapped-ragged x offsets)
  (morph->list ((morph-vmap morph-ragged-matmul #:in-axes '(#f #f 0))
                (morph x) (morph '(((10.)))) (morph offsets))))

(test "with mapped offsets, a row in no segment gives zero whatever it holds"
  (assert-equal '(((10.) (0.) (0.)) ((0.) (0.) (30.)))
                (mapped-ragged '((1.) (+nan.0) (3.)) '((0 1) (2 3)))))

(test "mapped offsets that overrun their own rows are an error"
  (assert-error 'index 'morph-vmap
                (mapped-ragged '((1.) (2.)) '((0 3) (1 2))) "from 0 to 2"))
