;;; The windows that convolution and pooling slide over an image.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives slides)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (make-slide slide-stride slide-low slide-high slide-dilation
            slide-span slide-count
            last-extents
            padded-shape
            window-walks
            sliding-windows))

;; A slide says how a window moves along one spatial axis.  It is a list, so
;; that it can be part of a plan's key.  The spatial axes are an array's last.
(define (make-slide stride low high dilation)
  "Return the slide whose windows begin STRIDE apart, and have elements DILATION
apart, on an axis that is padded with LOW elements before and HIGH after."
  (list stride low high dilation))

(define slide-stride first)
(define slide-low second)
(define slide-high third)
(define slide-dilation fourth)

(define (slide-span slide size)
  "Return the length of the stretch that a window of SIZE elements covers."
  (1+ (* (slide-dilation slide) (1- size))))

(define (slide-padded slide extent)
  (+ (slide-low slide) extent (slide-high slide)))

(define (slide-count slide extent size)
  "Return how many windows of SIZE there are along EXTENT; at least one fits."
  (1+ (quotient (- (slide-padded slide extent) (slide-span slide size))
                (slide-stride slide))))

(define (last-extents shape slides)
  "Return the list of the extents of SHAPE that SLIDES move along."
  (take-right (vector->list shape) (length slides)))

(define (first-extents shape slides)
  (drop-right (vector->list shape) (length slides)))

(define (padded-shape shape slides)
  (check-shape
   (list->vector
    (append (first-extents shape slides)
            (map slide-padded slides (last-extents shape slides))))))

(define (window-walks shape sizes slides)
  "Return the walks of the windows of SIZES in an array of SHAPE, once padded:
its leading axes, those that count the windows, and those within a window."
  (let* ((leading (- (vector-length shape) (length slides)))
         (axes (iota (length slides) leading)))
    (define (walk axis step count)
      ;; A step that is never taken may be too large for a kernel.
      (list (cons axis (if (known<= count 1) 1 step))))
    (append (identity-walks (iota leading))
            (map walk axes (map slide-stride slides)
                 (map slide-count slides (last-extents shape slides) sizes))
            (map walk axes (map slide-dilation slides) sizes))))

(define (pad x slides fill)
  (let ((shape (padded-shape (shape-of x) slides)))
    (if (every known= (vector->list shape) (vector->list (shape-of x)))
        x
        (make-assemble shape (cast fill (dtype-of x))
                       `((,x ,(identity-walks (iota (rank-of x)))
                             ,(append (map (const 0)
                                           (first-extents shape slides))
                                      (map slide-low slides))))))))

(define (sliding-windows x sizes slides fill)
  "Return the windows of SIZES in X, padded with the Scheme scalar FILL, with
the axes of window-walks."
  (let ((shape (shape-of x)))
    (make-view (pad x slides fill)
               (list->vector
                (append (first-extents shape slides)
                        (map slide-count slides (last-extents shape slides)
                             sizes)
                        sizes))
               (window-walks shape sizes slides)
               (make-list (rank-of x) 0))))
