;;; The order in which a result's axes lie in memory.  A map of transposed
;;; operands is stored in their order, as in NumPy, so that nothing is moved.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan layouts)
  #:use-module (morph core dtypes)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module ((morph core size-arithmetic)
                #:select ((- . size-) (* . size*)))
  #:use-module (morph graph node)
  #:use-module (srfi srfi-1)
  #:export (own-order
            inverse-order
            backward-reach))

;; Fewer elements are transposed within the cache.
(define least-size 4096)

(define (inverse-order order)
  (map (lambda (axis) (list-index (lambda (each) (= each axis)) order))
       (iota (length order))))

(define (backward-reach shape strides)
  "Return how far before its first element an array begins in memory."
  (fold (lambda (extent stride reach)
          (if (negative? stride)
              (size- reach (size* stride (size- extent 1)))
              reach))
        0 (vector->list shape) (vector->list strides)))

(define (strides-of x bound)
  "Return the list of the strides at which X will be read, or #f."
  (let ((array (or (bound x) x))
        (operands (operands-of x)))
    (cond ((concrete? array) (vector->list (buffer-strides (buffer-of array))))
          ((has-sizes? (list (shape-of x) (params-of x))) #f)
          ((not (eq? (kind-of x) 'view))
           (vector->list (contiguous-strides (shape-of x))))
          ((strides-of (car operands) bound)
           => (lambda (strides)
                (map (lambda (walk)
                       (apply + (map (lambda (move)
                                       (* (cdr move)
                                          (list-ref strides (car move))))
                                     walk)))
                     (cdr (params-of x)))))
          (else #f))))

(define (own-order root bound)
  "Return the list of the axes of the map ROOT, outermost first, if all its
whole operands agree on another order than row-major; and else #f.  (BOUND x) is
the array that stands for x, or #f."
  (define shape (shape-of root))
  (define axes (iota (vector-length shape)))
  (define (map? x) (and (eq? (kind-of x) 'map) (not (concrete? x))))
  (define (whole? x) (equal? (shape-of x) shape))
  (define (long? axis) (> (vector-ref shape axis) 1))
  ;; A broadcast has none.
  (define (order-of x)
    (let ((strides (strides-of x bound)))
      (define (step axis) (abs (list-ref strides axis)))
      (cond ((not strides) (filter long? axes))
            ((any (compose zero? step) (filter long? axes)) #f)
            (else (stable-sort (filter long? axes)
                               (lambda (a b) (> (step a) (step b))))))))
  (and (on-host? root) (> (length axes) 1) (not (has-sizes? shape))
       (>= (shape-size shape) least-size)
       (not (dtype-narrow? (dtype-of root)))
       (let* ((nodes (graph-nodes (list root)
                                  (lambda (x)
                                    (if (map? x)
                                        (filter whole? (operands-of x))
                                        '()))))
              (orders (filter-map order-of (remove map? nodes))))
         (and (pair? orders) (not (sorted? (car orders) <))
              (every (lambda (order) (equal? order (car orders))) orders)
              (append (remove long? axes) (car orders))))))
