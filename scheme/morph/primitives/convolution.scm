;;; The convolution primitive.  The cotangent of its images is made of more
;;; convolutions, and that of its filters is a second primitive.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives convolution)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives contract)
  #:use-module (morph primitives derivatives contract)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives slides)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (convolution-shape
            make-convolution
            image-cotangent))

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
          #:attach 'epilogue
          #:infallible? #t))))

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

(define (convolution-labels shapes groups)
  "Return the labels of the images, the filters and the results."
  (let ((spatial (make-list (- (vector-length (car shapes)) 2) #f))
        (in (and (= groups 1) 1))
        (out (and (= groups 1) 2)))
    (list (cons* 0 in spatial) (cons* out in spatial) (cons* 0 out spatial))))

;;; Rearranging images and filters

(define (spatial-extents x)
  (cddr (vector->list (shape-of x))))

(define (with-leading x count . extents)
  "Return X with EXTENTS in place of its first COUNT axes."
  (reshape x (list->vector
              (append extents (drop (vector->list (shape-of x)) count)))))

(define (swap-next x axis)
  "Return the view of X with AXIS and the next exchanged."
  (permute x `(,@(iota axis) ,(1+ axis) ,axis
               ,@(iota (- (rank-of x) axis 2) (+ axis 2)))))

(define (in-groups x groups)
  "Return the images X with their channels as two axes, the first for GROUPS."
  (with-leading x 2 (extent-of x 0) groups (quotient (extent-of x 1) groups)))

(define (filters-in-groups w groups)
  (with-leading w 1 groups (quotient (extent-of w 0) groups)))

(define (spatial-walks steps)
  "Return the walks of whole images and channels, with spatial STEPS."
  (map (lambda (axis step) (list (cons axis step)))
       (iota (+ 2 (length steps))) (cons* 1 1 steps)))

(define (spatial-view x counts steps starts)
  (make-view x (list->vector (cons* (extent-of x 0) (extent-of x 1) counts))
             (spatial-walks steps) (cons* 0 0 starts)))

;;; The cotangent of the images

;; Along an axis, the taps that are a whole number of strides apart read the
;; same elements of an image, and no other tap reads those.  They are a phase:
;; TAPS of them, going back by PERIOD from number LAST-TAP.  Its elements, a
;; stride apart from START, get the correlation of these taps by SLIDE with
;; KEPT elements of the cotangent, from number SKIPPED.
(define-record-type <phase>
  (make-phase taps period last-tap start slide skipped kept)
  phase?
  (taps phase-taps)
  (period phase-period)
  (last-tap phase-last-tap)
  (start phase-start)
  (slide phase-slide)
  (skipped phase-skipped)
  (kept phase-kept))

(define (slide-period slide)
  (let ((stride (slide-stride slide)))
    (quotient stride (gcd stride (slide-dilation slide)))))

(define (axis-phases slide extent size)
  "Return the phases of a window of SIZE that read something of EXTENT."
  (let* ((stride (slide-stride slide))
         (period (slide-period slide))
         (shift (quotient (* period (slide-dilation slide)) stride))
         (count (slide-count slide extent size)))
    (define (phase first-tap)
      (let* ((taps (ceiling-quotient (- size first-tap) period))
             (reach (* (1- taps) shift))
             (origin (- (* first-tap (slide-dilation slide)) (slide-low slide)))
             (from (max 0 (ceiling-quotient (- origin) stride)))
             (to (min (+ count reach)
                      (ceiling-quotient (- extent origin) stride)))
             (skipped (max 0 (- from reach))))
        (and (< from to)
             (make-phase taps period (+ first-tap (* period (1- taps)))
                         (+ origin (* from stride))
                         (make-slide 1 (max 0 (- reach from))
                                     (max 0 (- to count)) shift)
                         skipped (- (min to count) skipped)))))
    (filter-map phase (iota (size->integer (min size period))))))

(define (phase-cotangent cotangent w groups phases)
  "Return the cotangent of the elements that PHASES, one for each axis, read."
  (let ((taps (filters-in-groups
               (spatial-view w (map phase-taps phases)
                             (map (compose - phase-period) phases)
                             (map phase-last-tap phases))
               groups)))
    (make-convolution (spatial-view cotangent (map phase-kept phases)
                                    (map (const 1) phases)
                                    (map phase-skipped phases))
                      (with-leading (swap-next taps 1)
                                    2 (* groups (extent-of w 1)))
                      groups (map phase-slide phases))))

(define (cotangent-by-phases cotangent w shape groups slides)
  (define (piece phases)
    (let ((part (phase-cotangent cotangent w groups phases)))
      (list part
            (spatial-walks (map (lambda (slide count)
                                  (if (known<= count 1) 1 (slide-stride slide)))
                                slides (spatial-extents part)))
            (cons* 0 0 (map phase-start phases)))))
  (let* ((pieces (map piece
                      (combinations (map axis-phases slides
                                         (last-extents shape slides)
                                         (spatial-extents w)))))
         (covered (apply + (map (compose size-of car) pieces))))
    (cond ((< covered (shape-size shape))
           (make-assemble shape (cast 0 (dtype-of w)) pieces))
          ((null? (cdr pieces)) (caar pieces))
          (else (make-assemble shape #f pieces)))))

(define (cotangent-by-windows cotangent w shape groups slides)
  (let* ((rank (length slides))
         (sizes (spatial-extents w))
         ;; Its axes: groups, images, the windows', channels, a window's.
         (product (make-contract (in-groups cotangent groups)
                                 (filters-in-groups w groups)
                                 (dtype-of w) '((2) (1)) '((1) (0))))
         (windows (permute product `(1 0 ,(+ 2 rank) ,@(iota rank 2)
                                       ,@(iota rank (+ 3 rank))))))
    (spatial-view (make-fold (with-leading windows 3 (vector-ref shape 0)
                                           (vector-ref shape 1))
                             (padded-shape shape slides)
                             (window-walks shape sizes slides)
                             (make-list (+ 2 rank) 0))
                  (last-extents shape slides) (map (const 1) slides)
                  (map slide-low slides))))

;; With more phases than this, one product is quicker than a kernel for each.
(define few-phases 8)

(define (image-cotangent cotangent w shape groups slides)
  "Return the cotangent of images of SHAPE, given that of their convolution."
  (let ((sizes (spatial-extents w)))
    ;; Windows that do not overlap are no larger than the images.
    (if (and (every <= sizes (map slide-period slides))
             (> (apply * sizes) few-phases))
        (cotangent-by-windows cotangent w shape groups slides)
        (cotangent-by-phases cotangent w shape groups slides))))

;;; The cotangent of the filters

(define (filter-gradient-type operands params)
  (match (cons params operands)
    (((sizes groups . _) x cotangent)
     (values (dtype-of x)
             (list->vector (cons* (extent-of cotangent 1)
                                  (quotient (extent-of x 1) groups) sizes))))))

(define (lower-filter-gradient operands params)
  (match (cons params operands)
    (((sizes groups . slides) x cotangent)
     (and (memq (dtype-of x) '(f32 f64))
          (kernel-call 'filter-gradient
                       #:integers (convolution-integers x sizes groups slides)
                       #:flops (apply * 2 (size-of cotangent)
                                      (quotient (extent-of x 1) groups)
                                      sizes))))))

(define (compose-filter-gradient operands params)
  (match (cons params operands)
    (((sizes groups . slides) x cotangent)
     (let* ((rank (length slides))
            (windows (sliding-windows (restore-axes (in-groups x groups) '(2))
                                      sizes slides 0))
            (factors (restore-axes (in-groups cotangent groups)
                                   (cons 3 (iota rank (+ 4 rank))))))
       (with-leading (sum-along (multiply windows factors)
                                (cons 0 (iota rank 4)))
                     2 (extent-of cotangent 1))))))

(define (transpose-filter-gradient w operands linear params argument)
  (match (list params operands linear)
    (((_ groups . slides) (x cotangent) (x? cotangent?))
     (list (and x? (image-cotangent cotangent w (shape-of x) groups slides))
           (and cotangent? (make-convolution x w groups slides))))))

(define (side-by-side x batched? size)
  "Return the images of each member of a batch as more channels."
  (let ((x (ensure-batched x batched? size)))
    (with-leading (swap-next x 0) 3 (extent-of x 1) (* size (extent-of x 2)))))

(define (no-members primitive operands batched params)
  "Return a batch of size 0 of PRIMITIVE's results."
  (let ((member (apply-primitive primitive (stand-for-members operands batched)
                                 params)))
    (ensure-batched (zeros-like member) #f 0)))

(define (batch-filter-gradient operands batched size params argument)
  (match params
    ((sizes groups . slides)
     (if (zero? size)
         (no-members filter-gradient-primitive operands batched params)
         (filters-in-groups
          (filter-gradient (map (lambda (x batched?)
                                  (side-by-side x batched? size))
                                operands batched)
                           (cons* sizes (* size groups) slides))
          size)))))

;; Operands: the images, and the cotangent of their convolution.
;; Params: (sizes groups slide ...), with the spatial SIZES of the filters.
(define-primitive (filter-gradient-primitive filter-gradient)
  #:type filter-gradient-type
  #:lower lower-filter-gradient
  #:composed compose-filter-gradient
  #:labels (lambda (shapes result-shapes params)
             (match (convolution-labels shapes (second params))
               ((images filters results)
                (values (list images results) (list filters)))))
  #:jvp (lambda (operands tangents result params argument)
          (product-jvp (lambda (operands) (filter-gradient operands params))
                       operands tangents))
  #:transpose transpose-filter-gradient
  #:batch batch-filter-gradient)

(define (filter-gradient operands params)
  (apply-primitive filter-gradient-primitive operands params))

;;; The convolution's rules

(define (convolution-jvp operands tangents result params argument)
  (product-jvp (lambda (operands)
                 (apply-primitive convolution-primitive operands params))
               operands tangents))

(define (convolution-transpose cotangent operands linear params argument)
  (match (list params operands linear)
    (((groups . slides) (x w) (x? w?))
     (list (and x? (image-cotangent cotangent w (shape-of x) groups slides))
           (and w? (filter-gradient (list x cotangent)
                                    (cons (spatial-extents w) params)))))))

(define (convolution-batch operands batched size params argument)
  (match (list params operands batched)
    (((groups . slides) (x w) (x? w?))
     (define (merged x)
       (with-leading x 2 (* size (extent-of x 1))))
     (cond ((zero? size)
            (no-members convolution-primitive operands batched params))
           (w? (swap-next (in-groups (make-convolution (side-by-side x x? size)
                                                       (merged w)
                                                       (* size groups) slides)
                                     size)
                          0))
           (else (with-leading (make-convolution (merged x) w groups slides)
                               1 size (extent-of x 1)))))))

;; Operands: the images and the filters.  Params: (groups slide ...).
(define-primitive (convolution-primitive convolution)
  #:type convolution-type
  #:lower lower-convolution
  #:composed compose-convolution
  #:labels (lambda (shapes result-shapes params)
             (match (convolution-labels shapes (first params))
               ((images filters results)
                (values (list images filters) (list results)))))
  #:jvp convolution-jvp
  #:transpose convolution-transpose
  #:batch convolution-batch)

(define (make-convolution x w groups slides)
  "Return the (N O S'...) correlation of the images X, (N C S...), with the
filters W, (O C/GROUPS K...), which are not empty.  There are one to three
SLIDES.  X and W have one dtype, which is neither f16 nor bf16."
  (apply-primitive convolution-primitive (list x w) (cons groups slides)))
