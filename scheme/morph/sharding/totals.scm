;;; Sums and products of shards, in forms that neither overflow nor lose digits
;;; before the shards' totals meet.  A form is a few arrays, stacked, so that
;;; one message carries it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding totals)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core shapes)
  #:use-module (morph graph node)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives scan)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-26)
  #:export (stack
            split-sum join-sums
            split-product join-products))

(define (stack arrays)
  "Return ARRAYS, of one shape, along a new first axis."
  (let* ((shape (shape-of (car arrays)))
         (inner (iota (vector-length shape) 1)))
    (make-assemble (batch-shape (length arrays) shape) #f
                   (map (lambda (x index)
                          (list x (identity-walks inner)
                                (cons index (map (const 0) inner))))
                        arrays (iota (length arrays))))))

(define (layer x index)
  "Return the array at INDEX of the stack X."
  (let ((inner (iota (1- (rank-of x)) 1)))
    (make-view x (shape-select (shape-of x) inner) (identity-walks inner)
               (cons index (map (const 0) inner)))))

(define (layers forms index)
  (stack (map (lambda (form) (layer form index)) forms)))

;;; Powers of two

(define (single? x) (eq? (real-dtype (dtype-of x)) 'f32))
(define (fraction-bits x) (if (single? x) 23 52))
(define (bias x) (if (single? x) 127 1023))

(define (clamp x low high)
  (elementwise 'minimum (elementwise 'maximum x low) high))

(define (power-of-two n)
  "Return 2 to the floats N, which are whole, or the nearest normal number."
  (let ((biased (add (clamp n (- 1 (bias n)) (bias n)) (bias n))))
    (bitcast (elementwise 'shift-left (cast biased (if (single? n) 's32 's64))
                          (fraction-bits n))
             (dtype-of n))))

(define (scale x n)
  "Return X times 2 to the N, in two steps, of which only the last can round."
  (if (dtype-complex? (dtype-of x))
      (elementwise 'complex (scale (elementwise 'real x) n)
                   (scale (elementwise 'imag x) n))
      (let ((half (elementwise 'truncate (multiply n 1/2))))
        (multiply (multiply x (power-of-two half))
                  (power-of-two (subtract n half))))))

;;; A real sum is a count of grains, which is exact; the grain, a power of two;
;;; and the sum of what the terms have beyond their grains.

(define (sum-in-grains x axes)
  "Return the list of those three for X's sum over AXES."
  (let* ((peak (make-reduce 'max (elementwise 'abs x) axes))
         (terms (/ (size-of x) (max 1 (size-of peak))))
         (exponent (elementwise 'minimum
                                (elementwise 'ceiling (elementwise 'log2 peak))
                                (1+ (bias x))))
         (digits (max 8 (- (fraction-bits x) (integer-length terms))))
         (grain (power-of-two (subtract exponent digits)))
         (spread (restore-axes grain axes))
         (counts (elementwise 'truncate (multiply x (divide 1 spread))))
         ;; As one complex sum, the two are sure to share a pass.
         (sums (sum-along (elementwise 'complex counts
                                       (subtract x (multiply counts spread)))
                          axes))
         (count (elementwise 'real sums)))
    (list count grain
          (where (elementwise 'isfinite count) (elementwise 'imag sums) 0))))

(define (split-sum x axes)
  (stack (if (zero? (size-of x))
             (make-list 3 (sum-along x axes))
             (sum-in-grains x axes))))

(define (join-sums forms)
  "Return the sum of the list FORMS."
  (match-let* (((counts grains rests) (map (cut layers forms <>) '(0 1 2)))
               ;; Near the top of the range, shrink the terms to stay in it.
               (factor (where (less (make-reduce 'max grains '(0))
                                    (expt 2 (- (bias grains) 64)))
                              1 (cast (expt 2 -64) (dtype-of grains))))
               ((count grain rest)
                (sum-in-grains (stack (list (multiply counts
                                                      (multiply grains factor))
                                            (multiply rests factor)))
                               '(0 1))))
    (divide (add (multiply count grain) rest) factor)))

;;; A product is a fraction and the exponent of a power of two.

(define (split-product x axes)
  (let* ((kept (other-axes axes (rank-of x)))
         (shape (shape-select (shape-of x) kept)))
    (if (zero? (size-of x))
        (stack (map (lambda (n)
                      (broadcast (make-constant n (dtype-of x)) shape))
                    '(1 0)))
        (split-rows (reshape (permute x (append kept axes))
                             (list->vector
                              `(,@(vector->list shape)
                                ,(/ (size-of x) (shape-size shape)))))
                    (length kept)))))

(define (split-rows x axis)
  ;; Each factor gives up the power of two that keeps the running product near
  ;; 1.  The logarithms only choose those powers, so they need not be exact.
  (define logarithms
    (let ((powers (elementwise 'log2 (elementwise 'abs x))))
      (where (elementwise 'isfinite powers) powers 0)))
  (define (running exclusive?)
    (elementwise 'round
                 (make-scan 'sum logarithms axis #:exclusive? exclusive?)))
  (let ((powers (subtract (running #f) (running #t))))
    (stack (list (make-reduce 'prod (scale x (negative powers)) (list axis))
                 (cast (sum-along powers (list axis)) (dtype-of x))))))

(define (join-products forms factor)
  "Return the product of the list FORMS, and of FACTOR unless that is #f."
  (let ((fraction (make-reduce 'prod (layers forms 0) '(0))))
    (scale (if factor (multiply fraction factor) fraction)
           (real-of (sum-along (layers forms 1) '(0))))))
