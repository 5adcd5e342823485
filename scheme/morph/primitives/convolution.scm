;;; The convolution primitive, and the windows that it slides over an image.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives convolution)
  #:use-module (morph core build)
  #:use-module (morph core dtypes)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (make-slide
            slide-stride
            slide-low
            slide-high
            slide-dilation
            slide-span
            slide-count
            last-extents
            padded-shape
            window-walks
            sliding-windows
            convolution-shape
            convolution-integers
            convolution-primitive
            make-convolution))

;;; Windows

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
      (list (cons axis (if (> count 1) step 1))))
    (append (identity-walks (iota leading))
            (map walk axes (map slide-stride slides)
                 (map slide-count slides (last-extents shape slides) sizes))
            (map walk axes (map slide-dilation slides) sizes))))

(define (pad x slides fill)
  (let ((shape (padded-shape (shape-of x) slides)))
    (if (shape=? shape (shape-of x))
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

;;; The primitive

(define (window-counts x w slides)
  (map slide-count slides (last-extents (shape-of x) slides)
       (last-extents (shape-of w) slides)))

(define (convolution-shape x w slides)
  (list->vector
   (cons* (extent-of x 0) (extent-of w 0) (window-counts x w slides))))

(define (convolution-type operands params)
  (values (dtype-of (first operands))
          (convolution-shape (first operands) (second operands) (cdr params))))

(define (convolution-integers x sizes groups slides)
  "Return the integers of a kernel, for the images X and filters of SIZES."
  (define (slide-integers slide extent size)
    (list (if (> (slide-count slide extent size) 1) (slide-stride slide) 1)
          (slide-low slide)
          (if (> size 1) (slide-dilation slide) 1)))
  (cons groups (append-map slide-integers slides
                           (last-extents (shape-of x) slides) sizes)))

(define (lower-convolution operands params)
  (let ((x (first operands))
        (w (second operands))
        (slides (cdr params)))
    (and (memq (dtype-of x) '(f32 f64))
         (kernel-call
          'convolution
          #:integers (convolution-integers x (last-extents (shape-of w) slides)
                                           (car params) slides)
          #:flops (* 2 (size-of w) (extent-of x 0)
                     (apply * (window-counts x w slides)))
          #:contiguous '(1)
          #:attach 'epilogue))))

(define (compose-convolution operands params)
  ;; A sum of products of views, which fuses: no window is ever stored.
  (let* ((x (first operands))
         (w (second operands))
         (groups (car params))
         (slides (cdr params))
         (dtype (dtype-of x))
         (wide (case (dtype-kind dtype)
                 ((signed bool) 's64)
                 ((unsigned) 'u64)
                 (else dtype)))
         (channels (extent-of w 1))
         (sizes (last-extents (shape-of w) slides))
         (ones (map (const 1) slides))
         (windows (sliding-windows
                   (reshape x (list->vector
                               (cons* (extent-of x 0) groups 1 channels
                                      (last-extents (shape-of x) slides))))
                   sizes slides 0))
         (filters (reshape w (list->vector
                              (cons* groups (quotient (extent-of w 0) groups)
                                     channels (append ones sizes)))))
         (products (make-map (scalar-op 'multiply)
                             (cast windows wide) (cast filters wide))))
    (reshape (cast (make-reduce 'sum products
                                (cons 3 (iota (length slides)
                                              (+ 4 (length slides)))))
                   dtype)
             (convolution-shape x w slides))))

;; Operands: the images and the filters.  Params: (groups slide ...).
(define-primitive (convolution-primitive convolution)
  #:type convolution-type
  #:lower lower-convolution
  #:composed compose-convolution
  #:jvp (deferred-rule (morph primitives convolution-rules) convolution-jvp)
  #:transpose (deferred-rule (morph primitives convolution-rules)
                             convolution-transpose)
  #:batch (deferred-rule (morph primitives convolution-rules)
                         convolution-batch))

(define (make-convolution x w groups slides)
  "Return the (N O S'...) correlation of the images X, (N C S...), with the
filters W, (O C/GROUPS K...), which are not empty.  There are one to three
SLIDES.  X and W have one dtype, which is neither f16 nor bf16."
  (apply-primitive convolution-primitive (list x w) (cons groups slides)))
