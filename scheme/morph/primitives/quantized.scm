;;; The quantized primitive, which decodes blocks, and the views that keep them
;;; whole.  See (morph graph quantized).
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives quantized)
  #:use-module (ice-9 match)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph quantized)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:autoload (morph primitives quantized decode) (decoded)
  #:export (from-parts
            kernel-block-size?))

(define (without items index)
  (append (take items index) (drop items (1+ index))))

(define (inserted items index item)
  (append (take items index) (cons item (drop items index))))

(define (extents x)
  (vector->list (shape-of x)))

(define (quantized-type parts params)
  (match params
    ((scheme block-size axis)
     (let ((bytes (extents (car parts))))
       (values 'f32
               (list->vector
                (inserted (drop-right bytes 1) axis
                          (* block-size
                             (/ (last bytes)
                                (scheme-block-bytes scheme block-size))))))))))

(define (kernel-block-size? block-size)
  "Return true if kernels, which decode 32 elements at a time, can read blocks
of BLOCK-SIZE."
  (zero? (remainder block-size 32)))

(define (last-axis x)
  (1- (rank-of x)))

(define (lower parts params)
  (match params
    ((scheme block-size axis)
     (and (= axis (last-axis (car parts)))
          (kernel-block-size? block-size)
          (kernel-call 'dequantize
                       #:infallible? #t
                       #:integers (list (scheme-number scheme) block-size)
                       #:contiguous (iota (length parts)))))))

(define (composed parts params)
  (match params
    ((scheme block-size axis)
     (let ((last (last-axis (car parts))))
       (if (= axis last)
           (decoded parts scheme block-size)
           (let ((rows (from-parts parts scheme block-size))
                 (axes (inserted (iota last) axis last)))
             (plain-view rows (shape-select (shape-of rows) axes)
                         (identity-walks axes) (map (const 0) axes))))))))

(define* (from-parts parts scheme block-size
                      #:optional (axis (last-axis (car parts))))
  "Return the values that the list PARTS encode, whose shapes the caller has
checked, with the blocks along AXIS."
  (apply-primitive quantized-primitive parts (list scheme block-size axis)))

;;; Views

(define (plain-view x shape walks starts)
  (apply-primitive view-primitive (list x) (cons shape walks) starts))

(define (rearranged x axis rearrange)
  "Return the quantized morphism with blocks along AXIS whose parts are
(REARRANGE part width) for those of X.  A block takes WIDTH of that part."
  (let ((scheme (quant-scheme x))
        (block-size (quant-block-size x)))
    (from-parts (map rearrange (operands-of x)
                      (list (scheme-block-bytes scheme block-size) 1))
                 scheme block-size axis)))

(define (block-view x lengths walks starts first-block blocks axis)
  "Return BLOCKS from FIRST-BLOCK of the quantized X, along AXIS of a window
whose other axes have LENGTHS and WALKS.  STARTS is for all of X's axes."
  (define (renumbered move)
    (if (> (car move) (quant-axis x)) (cons (1- (car move)) (cdr move)) move))
  (rearranged
   x axis
   (lambda (part width)
     (make-view part (with-last lengths (* blocks width))
                (append (map (lambda (walk) (map renumbered walk)) walks)
                        (identity-walks (list (last-axis x))))
                (append (without starts (quant-axis x))
                        (list (* first-block width)))))))

(define (quantized-view x shape walks starts)
  "Like make-view, for a quantized X.  A window of whole blocks is quantized
too, and most others decode only the blocks that they touch."
  (define axis (quant-axis x))
  (define block-size (quant-block-size x))
  (define start (list-ref starts axis))
  (define (walk-of k) (list-ref walks k))
  (define-values (along across)
    (partition (lambda (k) (assv axis (walk-of k))) (iota (length walks))))
  (define (reach extreme)
    (fold (lambda (k index)
            (+ index (extreme 0 (* (1- (vector-ref shape k))
                                   (assv-ref (walk-of k) axis)))))
          start along))
  (define (blocks-along new-axis)
    (let ((first-block (quotient (reach min) block-size)))
      (block-view x (vector->list (shape-select shape across))
                  (map walk-of across) starts first-block
                  (- (quotient (reach max) block-size) first-block -1)
                  new-axis)))

  (cond ((or (zero? (shape-size shape))
             (any (lambda (k) (pair? (cdr (walk-of k)))) along))
         (plain-view x shape walks starts))
        ((and (equal? (map walk-of along) (identity-walks (list axis)))
              (zero? (remainder start block-size))
              (zero? (remainder (vector-ref shape (car along)) block-size)))
         (blocks-along (car along)))
        (else
         (plain-view
          (blocks-along (length across)) shape
          (map (lambda (k)
                 (list (if (memv k along)
                           (cons (length across) (assv-ref (walk-of k) axis))
                           (cons (count (lambda (j) (< j k)) across) 1))))
               (iota (length walks)))
          (append (map (const 0) across)
                  (list (- start (* block-size
                                    (quotient (reach min) block-size)))))))))

(define (quantized-reshape x shape)
  "Return the quantized X in SHAPE; or #f if that splits a block."
  (define lengths (vector->list shape))
  (define (size-after extents axis) (apply * (drop extents (1+ axis))))
  (define inner (size-after (extents x) (quant-axis x)))
  (define (blocks axis) (/ (vector-ref shape axis) (quant-block-size x)))
  (define (keeps-blocks? axis)
    (and (= (size-after lengths axis) inner)
         (integer? (blocks axis))
         (or (= inner 1)
             (= (vector-ref shape axis) (extent-of x (quant-axis x))))))
  (let ((axis (and (positive? (size-of x))
                   (find keeps-blocks? (iota (length lengths))))))
    (and axis
         (rearranged x axis
                     (lambda (part width)
                       (reshape part (with-last (without lengths axis)
                                                (* (blocks axis) width))))))))

;; Operands: the parts.  Params: (scheme block-size axis).
(define-primitive (quantized-primitive quantized)
  #:type quantized-type
  #:lower lower
  #:composed composed
  #:view quantized-view
  #:reshape quantized-reshape
  #:batch (match-lambda*
            ((parts batched size (scheme block-size axis) _)
             (from-parts (ensure-all-batched parts batched size)
                          scheme block-size (1+ axis)))))
