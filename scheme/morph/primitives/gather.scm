;;; The primitives that move elements by index arrays: gather and scatter.
;;;
;;; Both pair each element of an array, the slices, with one of another, the
;;; table.  ALONG has an entry for each axis of the slices: the table's axis
;;; that it runs along, or #f.  AXES has the table's axis for each index array.
;;; Neither repeats an axis.  An index array has the slices' rank, and
;;; broadcasts to their shape.  The element of the slices at position P is
;;; paired with the table's at the position that is 0 on each axis, plus
;;;
;;;   P[k]           on the axis ALONG[k], and
;;;   INDICES[j][P]  on the axis AXES[j].
;;;
;;; So, of a matrix:
;;;
;;;   some of its rows             along (#f 1)   axes (0)     indices (n 1)
;;;   n elements from each row     along (0 #f)   axes (1)     indices (rows n)
;;;   a block at a given corner    along (0 1)    axes (0 1)   indices (1 1)
;;;
;;; An axis that runs along one of AXES is a window, which starts at the index.
;;; No index array varies along a window.  The MODE says what becomes of an
;;; index whose window, or element, does not lie inside the table:
;;;
;;;   error   a negative one counts from the end; others are an index error
;;;   strict  all are an index error
;;;   clamp   it becomes the nearest that does
;;;   wrap    it is taken modulo the number of those that do
;;;   skip    the elements outside are gathered as 0, and are not scattered
;;;
;;; In each mode, gather is linear, and its adjoint is adding into zeros by a
;;; scatter with the same ALONG and AXES.  Their rules for transforms need sort,
;;; whose own need gather, so (morph primitives derivatives gather) adds them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives gather)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives declined)
  #:use-module ((morph primitives map) #:select (cast bitcast widened))
  #:use-module (srfi srfi-1)
  #:export (gather-primitive
            scatter-primitive
            combiners
            make-gather
            make-scatter
            make-scatter-add
            make-nonzero))

;; In the order of enum index_mode and enum combine.
(define modes '(error strict clamp wrap skip))
(define combiners '(set add mul max min))

(define (kernel-integers along axes mode combine)
  (define (number symbol symbols)
    (list-index (lambda (other) (eq? other symbol)) symbols))
  `(,(number mode modes) ,(number combine `(,@combiners sum)) ,@axes
    ,@(map (lambda (axis) (or axis -1)) along)))

(define (check-reachable table shape axes mode)
  "Refuse slices of SHAPE that need an element from an empty axis of TABLE."
  (when (and (not (eq? mode 'skip))
             (any (lambda (axis) (known-zero? (extent-of table axis))) axes)
             (positive? (shape-size shape)))
    (raise-morph-error
     'index "every index is out of range for an axis of extent 0, in ~a"
     (vector->list (shape-of table)))))

(define (gather-through-wider operands params)
  "Gather a packed dtype as its values."
  (let ((dtype (dtype-of (car operands))))
    (unless (dtype-packed? dtype)
      (raise-declined 'gather (list dtype)))
    (cast (apply-primitive gather-primitive
                           (cons (widened (car operands)) (cdr operands))
                           params)
          dtype)))

;; Operands: the table, then the index arrays.  Params: (shape along axes mode).
(define-primitive (gather-primitive gather)
  #:type (lambda (operands params)
           (values (dtype-of (car operands)) (car params)))
  #:lower (match-lambda*
            (((table . _) (shape along axes mode))
             ;; A loop's turn may have emptied it.
             (check-reachable table shape axes mode)
             (and (or (not (dtype-packed? (dtype-of table)))
                      (eq? (lowering-device) cpu-device))
                  (kernel-call
                   'gather #:integers (kernel-integers along axes mode 'set)
                   #:table 'read))))
  #:composed gather-through-wider)

(define (make-gather table indices shape along axes mode)
  "Return the slices, of SHAPE, that the list INDICES picks from TABLE.  These
are of integer or float dtypes.  No axis of SHAPE is longer than the one that it
runs along, and an empty axis of TABLE is among ALONG or AXES."
  (check-reachable table shape axes mode)
  (apply-primitive gather-primitive (cons table (map widened indices))
                   (list shape along axes mode)))

(define (scatter-through-wider operands params)
  "Scatter a narrow dtype as bytes where it can be, and else as its values.  A
device that cannot sum adds instead."
  (match operands
    ((table slices . indices)
     (let ((dtype (dtype-of table)))
       (define (scatter convert)
         (apply-primitive scatter-primitive
                          (cons* (convert table) (convert slices) indices)
                          params))
       (cond ((zero? (size-of slices)) table)
             ((eq? (car params) 'sum)
              (apply-primitive scatter-primitive operands
                               (cons 'add (cdr params))))
             ((not (dtype-narrow? dtype))
              (raise-declined 'scatter (list dtype)))
             ((and (eq? (car params) 'set) (not (dtype-packed? dtype)))
              (bitcast (scatter (lambda (x) (bitcast x 'u8))) dtype))
             (else (cast (scatter widened) dtype)))))))

;; Operands: the table, the slices, then the index arrays.
;; Params: (combine along axes mode).
(define-primitive (scatter-primitive scatter)
  #:type first-operand-type
  #:lower (match-lambda*
            (((table slices . _) (combine along axes mode))
             (check-reachable table (shape-of slices) axes mode)
             (and (not (dtype-narrow? (dtype-of slices)))
                  (positive? (size-of slices))
                  (kernel-call
                   'scatter
                   #:integers (kernel-integers along axes mode combine)
                   #:flops (if (eq? combine 'set) 0 (size-of slices))
                   #:attach 'prologue
                   #:table 'updated))))
  #:composed scatter-through-wider)

(define (make-scatter combine table slices indices along axes mode)
  "Return TABLE with SLICES, of its dtype, combined into it where make-gather
would read them.  COMBINE is one of combiners; or sum, which adds f32, f64 or
complex numbers and carries the rounding errors.  Updates of one element apply
in the row-major order of the axes whose entry in ALONG is #f."
  (check-reachable table (shape-of slices) axes mode)
  (if (known-zero? (size-of slices))
      table
      (apply-primitive scatter-primitive
                       (cons* table slices (map widened indices))
                       (list combine along axes mode))))

;; How many updates may meet in an element before it pays to do better than to
;; round each sum to a half, or to single precision.
(define most-half-updates 16)
(define most-single-updates (ash 1 20))

(define (make-scatter-add table slices indices along axes mode)
  "Like make-scatter with add, but lose no terms where many updates may meet."
  (let* ((dtype (dtype-of table))
         (wide (compute-dtype dtype))
         (meeting (fold (lambda (axis extent count)
                          (if axis count (* extent count)))
                        1 along (vector->list (shape-of slices)))))
    (define (scatter combine wide)
      (cast (make-scatter combine (cast table wide) (cast slices wide) indices
                          along axes mode)
            dtype))
    (cond ((and (memq wide '(f32 c32))
                (not (known<= meeting most-single-updates)))
           (scatter 'sum wide))
          ((and (dtype-half? dtype) (not (known<= meeting most-half-updates)))
           (scatter 'add wide))
          (else (scatter 'add dtype)))))

;; Params: the number of true elements.
(define-primitive (nonzero-primitive nonzero)
  #:type (lambda (operands count) (values 's64 (vector count)))
  #:lower (lambda (operands count) (kernel-call 'nonzero #:contiguous '(0))))

(define (make-nonzero mask count)
  "Return the positions of the true elements of the bool vector MASK, which has
COUNT of them."
  (apply-primitive nonzero-primitive (list mask) count))
