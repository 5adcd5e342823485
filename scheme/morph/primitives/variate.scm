;;; The variate primitive: samplers that take a varying number of tries.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives variate)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives leaves)
  #:use-module ((morph primitives place) #:select (by-way-of-host))
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:autoload (morph primitives derivatives elementwise) (digamma)
  #:export (make-variates))

;; In the order of enum variate.
(define distributions '(gamma poisson binomial))

(define (gamma-slope k x)
  "Return how fast the quantile X of the gamma distribution moves with its shape
K, from 1 up.  That is X times the integral of |g + s| exp (K s - X (e^s - 1)),
where g is log X - digamma K, over the half line on which s has the sign of g."
  (define (beside-nodes x) (restore-axes x (list (rank-of x))))
  (let* ((x (beside-nodes x))
         (k (beside-nodes k))
         (g (subtract (elementwise 'log x) (digamma k)))
         (width (divide 1 (add (elementwise 'abs (subtract k x))
                               (elementwise 'sqrt x))))
         ;; The double exponential rule, of Takahasi and Mori.
         (step 1/12)
         (t (multiply (subtract (cast (make-iota 92) 'f64) 42) step))
         (decay (elementwise 'exp (negative t)))
         (nodes (elementwise 'exp (subtract t decay)))
         (weights (multiply (multiply nodes (add decay 1)) step))
         (side (where (less g 0) -1 (cast 1 'f64)))
         (s (multiply (multiply side width) nodes))
         (growth (multiply x (elementwise 'expm1 s)))
         (density (elementwise 'exp (subtract (multiply k s) growth))))
    (sum-along (multiply (multiply (multiply (multiply x width) side) (add g s))
                         (multiply density weights))
               (list (1- (rank-of x))))))

(define (variate-jvp operands tangents result distribution _)
  ;; As in JAX, a sample keeps its quantile while its distribution changes.
  (and (eq? distribution 'gamma) (second tangents)
       (times (gamma-slope (second operands) result) (second tangents))))

(define (variate-batch operands batched size distribution _)
  (let ((seeds (ensure-batched (car operands) (car batched) size)))
    (apply make-variates distribution seeds
           (map (lambda (x batched?)
                  (if batched?
                      (restore-axes x (iota (- (rank-of seeds) (rank-of x)) 1))
                      x))
                (cdr operands) (cdr batched)))))

;; Operands: the seeds, then the parameters.  Params: the distribution.
(define-primitive (variate-primitive variate)
  #:type (lambda (operands params) (values 'f64 (shape-of (car operands))))
  #:lower (lambda (operands distribution)
            (kernel-call 'variate
                         #:infallible? #t
                         #:integers (list (list-index (lambda (each)
                                                        (eq? each distribution))
                                                      distributions))
                         #:contiguous (iota (length operands))))
  #:composed (lambda (operands distribution)
               (by-way-of-host (lambda operands
                                 (apply make-variates distribution operands))
                               operands))
  #:elementwise? #t
  #:jvp variate-jvp
  #:batch variate-batch)

(define (make-variates distribution seeds . parameters)
  "Return an f64 for each of the random u64 SEEDS.  The f64 PARAMETERS broadcast
to their shape.  They are, for each DISTRIBUTION:

  gamma     the shape, from 1 up; and a random normal number for each seed
  poisson   the mean
  binomial  the number of trials, and the probability of each"
  (apply-primitive variate-primitive
                   (cons seeds
                         (map (lambda (x)
                                (if (zero? (rank-of x))
                                    x
                                    (broadcast x (shape-of seeds))))
                              parameters))
                   distribution))
