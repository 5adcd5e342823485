;;; The sums and maxima of windows that lie along an array's last axes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives pooling)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:use-module (morph core trace)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (window-sums
            window-maxima))

;; Up to this many elements, a window is too short for a reduction's loops.
;; Combining a view for each element is up to eight times faster.
(define few-elements 32)

(define (element-views windows sizes)
  "Return a view for each place within the WINDOWS of SIZES."
  (let ((axes (iota (- (rank-of windows) (length sizes))))
        (strides (vector->list (contiguous-strides (list->vector sizes)))))
    (map (lambda (place)
           (make-view windows (shape-select (shape-of windows) axes)
                      (identity-walks axes)
                      (append (map (const 0) axes)
                              (map (lambda (size stride)
                                     (modulo (quotient place stride) size))
                                   sizes strides))))
         (iota (apply * sizes)))))

(define (inner-axes windows sizes)
  (take-right (iota (rank-of windows)) (length sizes)))

(define (few? op sizes dtype)
  (and (<= (apply * sizes) few-elements) (op-accepts? op dtype)))

(define (reduce-windows reducer op windows sizes dtype)
  (if (few? op sizes dtype)
      (reduce (lambda (view result) (make-map op result view)) #f
              (map (lambda (view) (cast view dtype))
                   (element-views windows sizes)))
      (make-reduce reducer (cast windows dtype) (inner-axes windows sizes))))

(define (window-sums windows sizes dtype)
  "Return the sum in DTYPE of each of the WINDOWS of SIZES."
  (reduce-windows 'sum (scalar-op 'add) windows sizes dtype))

(define (maxima windows sizes dtype)
  (reduce-windows 'max (scalar-op 'maximum) windows sizes dtype))

(define (winners windows sizes result)
  "Return the place of the first element of each window that is its RESULT."
  (let ((dtype (dtype-of result)))
    (define (wins? view)
      (let ((x (cast view dtype)))
        (elementwise 'or (same x result) (elementwise 'not-equal x x))))
    (if (few? (scalar-op 'maximum) sizes dtype)
        (fold-right (lambda (view place later)
                      (where (wins? view) place later))
                    (cast 0 's32) (element-views windows sizes)
                    (iota (apply * sizes)))
        (make-reduce 'argmax (cast windows dtype) (inner-axes windows sizes)))))

(define (maxima-jvp operands tangents result params argument)
  (let* ((sizes (cdr params))
         (axes (inner-axes (car operands) sizes))
         (winners (restore-axes (winners (car operands) sizes result) axes))
         (places (reshape (make-iota (apply * sizes)) (list->vector sizes))))
    (sum-along (where (same winners (cast places (dtype-of winners)))
                      (cast (car tangents) (dtype-of result))
                      0)
               axes)))

;; Operands: the windows.  Params: (dtype size ...).  Its gradient goes to the
;; first of equal elements, where that of its composed form would be shared.
(define-primitive (maxima-primitive window-maxima)
  #:type (lambda (operands params)
           (let ((x (car operands)))
             (values (car params)
                     (vector-copy (shape-of x) 0
                                  (- (rank-of x) (length (cdr params)))))))
  #:lower (const #f)
  #:composed (lambda (operands params)
               (maxima (car operands) (cdr params) (car params)))
  #:jvp maxima-jvp
  #:batch (lambda (operands batched size params argument)
            (apply-primitive maxima-primitive operands params)))

(define (window-maxima windows sizes dtype)
  "Return the greatest element, in DTYPE, of each of the WINDOWS of SIZES."
  (if (traced? windows)
      (apply-primitive maxima-primitive (list windows) (cons dtype sizes))
      (maxima windows sizes dtype)))
