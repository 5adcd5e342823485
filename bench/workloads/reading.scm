;;; Our side of the programs in reading.py, which read results as they go.  None
;;; uses morph-jit, morph-donate or realize.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads reading)
  #:use-module (morph)
  #:use-module (srfi srfi-11)
  #:use-module (timing row))

;;; An integrator

(define (van-der-pol y)
  (let ((x (morph-index y 0))
        (v (morph-index y 1)))
    (morph-stack (list v (morph- (morph* 2 (morph- 1 (morph* x x)) v) x)))))

(define (runge-kutta y)
  (define end 20.)
  (let loop ((t 0.) (h 0.01) (y y) (k1 (van-der-pol y)) (tries 0))
    (if (>= t end)
        (list y (morph tries))
        (let* ((h (min h (- end t)))
               (k2 (van-der-pol (morph+ y (morph* (* 1/2 h) k1))))
               (k3 (van-der-pol (morph+ y (morph* (* 3/4 h) k2))))
               (next (morph+ y (morph* (/ h 9) (morph+ (morph* 2 k1)
                                                       (morph* 3 k2)
                                                       (morph* 4 k3)))))
               (k4 (van-der-pol next))
               (gap (morph* (/ h 72) (morph+ (morph* -5 k1) (morph* 6 k2)
                                             (morph* 8 k3) (morph* -9 k4))))
               (excess (/ (morph->scalar (morph-max (morph-abs gap))) 1e-6))
               (next-h (* h (min 5. (max 0.2 (* 0.9 (expt excess -1/3)))))))
          (if (<= excess 1)
              (loop (+ t h) next-h next k4 (1+ tries))
              (loop t next-h y k1 (1+ tries)))))))

;;; A convergence test

(define (implicit-heat u)
  (let ((padded (morph-pad u '((1 1) (1 1))))
        (inside (slice 1 -1)))
    (morph- (morph* 41 u)
            (morph* 10 (morph+ (morph-index padded (slice #f -2) inside)
                               (morph-index padded (slice 2 #f) inside)
                               (morph-index padded inside (slice #f -2))
                               (morph-index padded inside (slice 2 #f)))))))

(define (conjugate-gradients b)
  (define (inner u v) (morph->scalar (morph-sum (morph* u v))))
  (let loop ((x (morph-zeros-like b)) (r b) (p b) (rr (inner b b)) (steps 0))
    (if (< (sqrt rr) 1e-9)
        (list x (morph steps))
        (let* ((ap (implicit-heat p))
               (alpha (/ rr (inner p ap)))
               (r (morph- r (morph* alpha ap)))
               (next-rr (inner r r)))
          (loop (morph+ x (morph* alpha p)) r
                (morph+ r (morph* (/ next-rr rr) p)) next-rr (1+ steps))))))

;;; Minibatches

(define (logistic-loss weights x y)
  (let ((z (morph-matmul x weights)))
    (morph-mean (morph- (morph-softplus z) (morph* y z)))))

(define (minibatches features labels order)
  (define size 128)
  (let loop ((start 0)
             (weights (morph-zeros (vector-ref (morph-shape features) 1)))
             (losses '()))
    (if (= start (morph-size order))
        (list weights (morph (reverse losses)))
        (let*-values (((rows) (morph-index order (slice start (+ start size))))
                      ((loss gradient)
                       ((morph-value-and-grad logistic-loss)
                        weights (morph-take features rows)
                        (morph-take labels rows))))
          (loop (+ start size) (morph- weights (morph* 0.1 gradient))
                (cons (morph->scalar loss) losses))))))

(define-programs
  ("runge-kutta" runge-kutta)
  ("conjugate-gradients" conjugate-gradients)
  ("minibatches" minibatches))
