;;; The primitives that only change which element an index names.
;;;
;;; A window into an array is a shape, walks and starts.  WALKS has an entry for
;;; each axis of the window: an alist of (axis . step), which says how a step
;;; along it moves the array's index.  STARTS is the array's index of the
;;; window's first element.  So, of a matrix:
;;;
;;;   transposed          walks (((1 . 1)) ((0 . 1)))   starts (0 0)
;;;   row 3, backwards    walks (((1 . -1)))            starts (3 last)
;;;   its diagonal        walks (((0 . 1) (1 . 1)))     starts (0 0)
;;;
;;; An empty walk broadcasts; two walks along one axis give sliding windows.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives view)
  #:use-module ((morph core placement) #:select (sharding?))
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (srfi srfi-1)
  #:export (view-primitive
            reshape-primitive
            identity-walks
            make-view
            reshape
            permute
            transposed
            to-front
            broadcast
            batch-shape
            batch-walks
            ensure-batched
            ensure-all-batched))

;; Params: (shape . walks).  Argument: the starts.
;; (morph primitives assemble) adds its transpose.
(define-primitive (view-primitive view)
  #:type (lambda (operands params)
           (values (dtype-of (car operands)) (car params)))
  #:jvp 'linear
  #:batch (lambda (operands batched size params starts)
            (make-view (car operands) (batch-shape size (car params))
                       (batch-walks (cdr params)) (cons 0 starts))))

;; Params: the shape.
(define-primitive (reshape-primitive reshape)
  #:type (lambda (operands shape)
           (values (dtype-of (car operands)) shape))
  #:jvp 'linear
  #:transpose (lambda (cotangent operands . _)
                (list (reshape cotangent (shape-of (car operands)))))
  #:batch (lambda (operands batched size shape _)
            (reshape (car operands) (batch-shape size shape))))

(define (identity-walks axes)
  "Return the walks that go along each of the list AXES, one step at a time."
  (map (lambda (axis) (list (cons axis 1))) axes))

(define (shareable? x window)
  "Return true if X's view by the sizes in WINDOW may be another layout of its
storage."
  (and (concrete? x) (not (traced? x)) (not (sharding? (placement-of x)))
       (null? (sizes-traces window))))

(define (concrete-view x shape walks starts)
  (let* ((buffer (buffer-of x))
         (strides (buffer-strides buffer))
         (new-strides (make-vector (vector-length shape))))
    (define (stride-of walk extent)
      (let loop ((walk walk) (stride 0))
        (if (null? walk)
            stride
            (loop (cdr walk)
                  (+ stride (* (if (eq? extent 1) 1 (cdar walk))
                               (vector-ref strides (caar walk))))))))
    (define (offset)
      (let loop ((starts starts) (axis 0) (offset (buffer-offset buffer)))
        (if (null? starts)
            offset
            (loop (cdr starts) (1+ axis)
                  (+ offset (* (car starts) (vector-ref strides axis)))))))
    (let loop ((walks walks) (axis 0))
      (cond ((null? walks) (make-concrete-view x shape (offset) new-strides))
            ((zero? (vector-ref shape axis))
             (make-concrete-view x shape 0 (contiguous-strides shape)))
            (else (vector-set! new-strides axis
                               (stride-of (car walks) (vector-ref shape axis)))
                  (loop (cdr walks) (1+ axis)))))))

(define (identity-window? x shape walks starts)
  (and (equal? shape (shape-of x))
       (let loop ((walks walks) (starts starts) (axis 0))
         (or (null? walks)
             (let ((walk (car walks)))
               (and (eq? (car starts) 0)
                    (pair? walk) (null? (cdr walk)) (eq? (caar walk) axis)
                    (or (eq? (cdar walk) 1)
                        (not (may-exceed-1? (vector-ref shape axis))))
                    (loop (cdr walks) (cdr starts) (1+ axis))))))))

(define (tame-walks shape walks)
  ;; Along an extent of 1 or 0 no step is taken, so a user's may be of any size.
  (map (lambda (extent walk)
         (if (may-exceed-1? extent)
             walk
             (map (lambda (move) (cons (car move) 1)) walk)))
       (vector->list shape) walks))

(define (make-view x shape walks starts)
  "Return the window of X with SHAPE, WALKS and STARTS, which must lie inside X.
It is concrete if X is."
  (check-shape shape)
  (cond ((identity-window? x shape walks starts) x)
        ((shareable? x (cons* shape walks starts))
         (concrete-view x shape walks starts))
        ((and=> (primitive-of x) primitive-view)
         => (lambda (rule) (rule x shape (tame-walks shape walks) starts)))
        (else (apply-primitive view-primitive (list x)
                               (cons shape (tame-walks shape walks)) starts))))

(define (reshaped-strides from strides to)
  "Return strides for shape TO over the elements that STRIDES lay out in shape
FROM, or #f if there are none."
  ;; From the last axis, each new axis takes its extent out of a run of evenly
  ;; spaced elements, which grows by an old axis whenever it does not divide.
  (let ((result (make-vector (vector-length to))))
    (let loop ((new (1- (vector-length to))) (old (1- (vector-length from)))
               (run 1) (stride 1))
      (cond ((< new 0) result)
            ((zero? (remainder run (vector-ref to new)))
             (vector-set! result new stride)
             (loop (1- new) old (quotient run (vector-ref to new))
                   (* stride (vector-ref to new))))
            ((= (vector-ref from old) 1) (loop new (1- old) run stride))
            ((= run 1)
             (loop new (1- old) (vector-ref from old) (vector-ref strides old)))
            ((= (vector-ref strides old) (* run stride))
             (loop new (1- old) (* run (vector-ref from old)) stride))
            (else #f)))))

(define (reshape x shape)
  "Return X's elements, in row-major order, in SHAPE, which has as many.  It is
concrete if X is, unless no strides describe it."
  (let ((buffer (buffer-of x)))
    (cond ((equal? shape (shape-of x)) x)
          ((and buffer
                (shareable? x shape)
                (if (zero? (shape-size shape))
                    (contiguous-strides shape)
                    (reshaped-strides (fix-sizes (shape-of x))
                                      (buffer-strides buffer)
                                      (fix-sizes shape))))
           => (lambda (strides)
                (make-concrete-view x (check-shape shape)
                                    (buffer-offset buffer) strides)))
          ((and=> (and=> (primitive-of x) primitive-reshape)
                  (lambda (rule) (rule x shape))))
          (else (apply-primitive reshape-primitive (list x) shape)))))

(define (permute x axes)
  "Return X with its axes in the order of the list AXES."
  (make-view x (shape-select (shape-of x) axes) (identity-walks axes)
             (make-list (rank-of x) 0)))

(define (transposed x)
  "Return the view of X in which each matrix is transposed."
  (let ((rank (rank-of x)))
    (permute x `(,@(iota (- rank 2)) ,(- rank 1) ,(- rank 2)))))

(define (to-front x axis)
  "Return the view of X whose first axis is AXIS."
  (permute x (cons axis (other-axes (list axis) (rank-of x)))))

(define (broadcast x shape)
  "Return X repeated to SHAPE, to which it must be broadcastable."
  (if (equal? shape (shape-of x))
      x
      (let ((extra (- (vector-length shape) (rank-of x))))
        (make-view x shape
                   (map (lambda (axis)
                          (if (and (>= axis 0)
                                   (same-length?
                                    (extent-of x axis)
                                    (vector-ref shape (+ axis extra))))
                              (list (cons axis 1))
                              '()))
                        (iota (vector-length shape) (- extra)))
                   (make-list (rank-of x) 0)))))

;;; For batching rules

(define (batch-shape size shape)
  "Return SHAPE with a new first axis of SIZE."
  (list->vector (cons size (vector->list shape))))

(define (batch-walks walks)
  "Return WALKS, for a window and an array that each have a new first axis."
  (cons '((0 . 1))
        (map (lambda (walk)
               (map (lambda (move) (cons (1+ (car move)) (cdr move))) walk))
             walks)))

(define (ensure-batched x batched? size)
  "Return X if BATCHED?, and else X repeated along a new first axis of SIZE."
  (if batched? x (broadcast x (batch-shape size (shape-of x)))))

(define (ensure-all-batched operands batched size)
  "Return ensure-batched of each of OPERANDS, by its boolean in BATCHED."
  (map (lambda (x batched?) (ensure-batched x batched? size)) operands batched))
