;;; Random numbers of the exponential, gamma, beta, Poisson and binomial
;;; distributions.  A parameter is a checked number or f64 array.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops random variates)
  #:use-module (ice-9 match)
  #:use-module (morph ops elementwise)
  #:use-module (morph ops random keys)
  #:use-module ((morph primitives map) #:select (cast))
  #:use-module (morph primitives random)
  #:use-module (morph primitives variate)
  #:export (waiting-times
            gamma-variates
            beta-variates
            poisson-variates
            binomial-variates))

(define (waiting-times key shape)
  "Return exponential numbers with the mean 1."
  (morph- 0 (morph-log (morph- 1 (make-random 'uniform key 'f64 shape)))))

(define (variates distribution key shape . parameters)
  (apply make-variates distribution (make-random 'bits key 'u64 shape)
         (map (lambda (x) (cast x 'f64)) parameters)))

(define (gamma-parts key shape k)
  "Return G and T, such that G exp (-T/K) is a gamma number of the shape K.  T
is #f if it is known to be 0.  Below 1, G has the shape K + 1."
  (match (split-key key 3)
    ((seeds normals times)
     (define (draw k)
       (variates 'gamma seeds shape k (make-random 'normal normals 'f64 shape)))
     (if (and (number? k) (>= k 1))
         (values (draw k) #f)
         (let ((small? (morph< (cast k 'f64) 1)))
           (values (draw (morph+ (cast k 'f64) small?))
                   (morph-where small? (waiting-times times shape) 0)))))))

(define (gamma-variates key shape k)
  (define-values (g t) (gamma-parts key shape k))
  (if t (morph* g (morph-exp (morph- (morph/ t k)))) g))

(define (beta-variates key shape a b)
  (define keys (split-key key 2))
  (define-values (x s) (gamma-parts (car keys) shape a))
  (define-values (y t) (gamma-parts (cadr keys) shape b))
  (if (or s t)
      ;; Both gamma numbers may vanish, and even their logarithms overflow.
      (let ((least (morph-minimum (cast a 'f64) b)))
        (morph-sigmoid
         (morph+ (morph-log (morph/ x y))
                 (morph/ (morph- (morph* (or t 0) (morph/ least b))
                                 (morph* (or s 0) (morph/ least a)))
                         least))))
      (morph/ (morph+ 1 (morph/ y x)))))

(define (poisson-variates key shape rate)
  (cast (variates 'poisson key shape rate) 's64))

(define (binomial-variates key shape n p)
  (cast (variates 'binomial key shape n p) 's64))
