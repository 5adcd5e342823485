;;; The means and maxima of windows that lie along an array's last axes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives pooling)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (window-means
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

(define (combine-views op windows sizes dtype term)
  (reduce (lambda (view result) (make-map op result view)) #f
          (map (lambda (view) (term (cast view dtype)))
               (element-views windows sizes))))

(define (window-means windows sizes dtype)
  "Return the mean in DTYPE of each of the WINDOWS of SIZES."
  (let* ((count (apply * sizes))
         ;; A power of two keeps the sum in range, and rounds nothing.
         (share (expt 1/2 (integer-length (1- count)))))
    (if (few? (scalar-op 'add) sizes dtype)
        (divide (combine-views (scalar-op 'add) windows sizes dtype
                               (lambda (x) (multiply x share)))
                (* count share))
        (make-reduce 'mean (cast windows dtype) (inner-axes windows sizes)
                     count))))

(define (maxima windows sizes dtype)
  (if (few? (scalar-op 'maximum) sizes dtype)
      (combine-views (scalar-op 'maximum) windows sizes dtype identity)
      (make-reduce 'max (cast windows dtype) (inner-axes windows sizes))))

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

(define (skip-padding winners inside sizes result)
  "Return WINNERS, but the first place INSIDE where padding ties for RESULT."
  (let ((firsts (make-reduce 'argmax inside (inner-axes inside sizes))))
    (where (same (real-of result) -inf.0) (cast firsts (dtype-of winners))
           winners)))

(define (maxima-jvp operands tangents result params argument)
  (let* ((sizes (cdr params))
         (axes (inner-axes (car operands) sizes))
         (winners (restore-axes
                   (fold (lambda (inside winners)
                           (skip-padding winners inside sizes result))
                         (winners (car operands) sizes result) (cdr operands))
                   axes))
         (places (reshape (make-iota (apply * sizes)) (list->vector sizes))))
    (sum-along (where (same winners (cast places (dtype-of winners)))
                      (cast (car tangents) (dtype-of result))
                      0)
               axes)))

;; Operands: the windows, and if they are padded their mask.  Params: (dtype
;; size ...).  Its gradient goes to the first of equal elements, where that of
;; its composed form would be shared.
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

(define (window-maxima windows sizes dtype inside)
  "Return the greatest element, in DTYPE, of each of the WINDOWS of SIZES.  If
they are padded, (INSIDE) gives one image's windows, with 0 for padding and 1
elsewhere; else INSIDE is #f."
  (if (traced? windows)
      (apply-primitive maxima-primitive
                       (if inside (list windows (inside)) (list windows))
                       (cons dtype sizes))
      (maxima windows sizes dtype)))
