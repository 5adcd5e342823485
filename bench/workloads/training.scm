;;; Our side of the workloads in training.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads training)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (timing row))

(define rate 0.01)

(define (loss weights x y)
  (match weights
    ((w1 b1 w2 b2)
     (let* ((h (morph-relu (morph+ (morph-matmul x w1) b1)))
            (z (morph+ (morph-matmul h w2) b2)))
       (morph/ (morph- (morph-sum (morph* (morph-log-softmax z) y)))
               (vector-ref (morph-shape x) 0))))))

(define step
  (morph-jit
   (lambda (weights x y)
     (morph-tree-map (lambda (w gradient) (morph- w (morph* rate gradient)))
                     weights ((morph-grad loss) weights x y)))))

(define-rows ("mlp" "mlp-tiny") (w1 b1 w2 b2 x y)
  (step (list w1 b1 w2 b2) x y))
