;;; What morph-jit checks of a trace whose shapes hold witnesses: that it would
;;; have been the same for any value, but for the lengths.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms bounded)
  #:use-module (ice-9 match)
  #:use-module (morph core bounds)
  #:use-module (morph core errors)
  #:use-module (morph core extents)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:use-module (srfi srfi-1)
  #:export (doubtful-witnesses
            check-bounded-graph
            call-naming-extents))

;; Operations that make no length but from those of the operands that they read.
(define inheriting-operations
  '(morph-reduce morph-sum morph-prod morph-mean morph-max morph-min morph-any
    morph-all morph-argmax morph-argmin morph-logsumexp morph-count-nonzero
    morph-nansum morph-nanmean morph-var morph-std morph-moments
    morph-softmax morph-log-softmax morph-layer-norm morph-rms-norm
    morph-scan morph-cumsum morph-cumprod morph-check morph-place morph-map
    morph-matmul morph-matvec morph-dot morph-outer morph-contract morph-einsum
    attention-morphism morph-take morph-take-along))

;; The operations whose kernels may see a bounded axis.  None of them, nor of
;; their derivatives, takes its length for a number without length-operand.
(define parametric-operations
  (cons* 'morph-concat 'morph-stack 'morph-set 'morph-grad 'morph-value-and-grad
         'morph-jvp 'morph-vjp 'morph-vmap inheriting-operations))

;;; A plain length may be a multiple of a witness too

(define (steps-of node)
  "Return the steps that NODE takes through its storage, or in its windows."
  (define (steps walks outer)
    ;; The stride of a diagonal is a sum, and so has factors of its own.
    (define strides (contiguous-strides outer))
    (define (stride walk)
      (apply + (map (lambda (term)
                      (* (cdr term) (vector-ref strides (car term))))
                    walk)))
    (append (map cdr (concatenate walks))
            (map stride (filter (lambda (walk) (> (length walk) 1)) walks))))
  (if (concrete? node)
      (vector->list (buffer-strides (buffer-of node)))
      (match (cons (primitive-name (primitive-of node)) (params-of node))
        (('view _ . walks) (steps walks (shape-of (car (operands-of node)))))
        (('assemble shape _ . pieces)
         (append-map (lambda (walks) (steps walks shape)) pieces))
        (_ '()))))

(define (nodes-below roots)
  (define seen (make-hash-table))
  (define (visit node found)
    (if (hashq-ref seen node)
        found
        (begin (hashq-set! seen node #t)
               (fold visit (cons node found) (operands-of node)))))
  (fold visit '() roots))

(define (doubtful-witnesses roots extents)
  "Return #f if each multiple of a witness of the alist EXTENTS, in the graph of
ROOTS, surely comes from its extent.  Otherwise return the witnesses that divide
any of the graph's sizes.  Its plain lengths are among those sizes, so a trace
with other witnesses is beyond doubt."
  (define (power witness size)
    (if (and (not (zero? size)) (zero? (remainder size witness)))
        (1+ (power witness (quotient size witness)))
        0))
  (define (degree witness x)
    (apply + (map (lambda (size) (power witness size))
                  (vector->list (shape-of x)))))
  (define (takes-lengths-from-operands? node)
    (and (not (concrete? node))
         (or (memq (primitive-name (primitive-of node)) '(map stand-in))
             (eq? (origin-of node) 'morph-bound)
             (memq (origin-of node) inheriting-operations))))
  (define (doubtful? node)
    (any (lambda (witness)
           (or (any (lambda (step) (positive? (power witness step)))
                    (steps-of node))
               (and (> (degree witness node)
                       (fold (lambda (x most) (max most (degree witness x)))
                             0 (operands-of node)))
                    (not (takes-lengths-from-operands? node)))))
         (filter-map cdr extents)))
  (and (any cdr extents)
       (let ((nodes (nodes-below roots)))
         (and (any doubtful? nodes)
              (lset-union
               = (filter-map cdr extents)
               (witnesses-dividing
                (append-map (lambda (node)
                              (append (vector->list (shape-of node))
                                      (steps-of node)))
                            nodes)))))))

;;; What may see a bounded axis

(define (check-bounded-graph roots extents)
  "Raise an error unless the graph of ROOTS holds for all positive values of
EXTENTS, an alist with their witnesses."
  (define seen (make-hash-table))
  (define (extent-in size)
    (dividing-extent size extents))
  (define (extent-of-array x)
    (any extent-in (vector->list (shape-of x))))

  (define (whole-axes? shape window walks starts bounding?)
    "Return true if a WINDOW takes all of each bounded axis of SHAPE, and walks
along another with a bounded axis of its own only if BOUNDING?."
    (every (lambda (size axis start)
             (match (filter (lambda (pair) (assv axis (cdr pair)))
                            (map cons (vector->list window) walks))
               (((own (_ . 1)))
                (if (extent-in size)
                    (and (= own size) (zero? start))
                    (or (not (extent-in own)) (and bounding? (zero? start)))))
               (others (not (any extent-in (cons size (map car others)))))))
           (vector->list shape) (iota (vector-length shape)) starts))

  (define (parametric? node)
    (let ((operands (operands-of node))
          (rank (rank-of node))
          (known? (memq (origin-of node) parametric-operations)))
      (match (cons (primitive-name (primitive-of node)) (params-of node))
        (((or 'map 'reshape 'stand-in) . _) #t)
        (('view shape . walks)
         (and (or (not (extent-of-array (car operands)))
                  (every (lambda (walk) (<= (length walk) 1)) walks))
              (whole-axes? (shape-of (car operands)) shape walks
                           (argument-of node) #t)))
        (('assemble shape base? . walks)
         (and known?
              (every (lambda (piece walks index)
                       (whole-axes? shape (shape-of piece) walks
                                    (take (drop (argument-of node)
                                                (* index rank))
                                          rank)
                                    base?))
                     (if base? (cdr operands) operands) walks
                     (iota (length walks)))))
        (('fold . _) #f)
        (_ known?))))

  (define (check-leaf x)
    (when (any (lambda (size stride)
                 (and (not (zero? stride))
                      (or (extent-in size) (extent-in stride))))
               (vector->list (shape-of x))
               (vector->list (buffer-strides (buffer-of x))))
      (raise-morph-error
       'unsupported "a stored array has the length of a bounded axis"
       #:hint "apply morph-bound to it inside the jitted procedure")))

  (define (check node)
    (unless (hashq-ref seen node)
      (hashq-set! seen node #t)
      (if (concrete? node)
          (check-leaf node)
          (let ((extent (any extent-of-array (cons node (operands-of node)))))
            (for-each check (operands-of node))
            (when (and extent (not (parametric? node)))
              (with-origin (or (origin-of node) (current-origin))
                (raise-morph-error
                 'unsupported "under morph-jit, this cannot take an axis that \
the extent ~a bounds" (extent-name extent)
                 #:hint "do it before morph-bound, or outside morph-jit")))))))
  (when (any cdr extents)
    (for-each check roots)))

(define (call-naming-extents thunk)
  "Call THUNK.  In the messages of its errors, extents replace witnesses."
  (define (rename extent message)
    (let* ((digits (and=> (cdr extent) number->string))
           (start (and digits (string-contains message digits))))
      (if start
          (simple-format #f "~a~a~a" (substring message 0 start)
                         (extent-name (car extent))
                         (rename extent
                                 (substring message
                                            (+ start (string-length digits)))))
          message)))
  (with-throw-handler 'morph-error
    thunk
    (lambda (key origin template messages kinds)
      (let ((renamed (fold rename (car messages) (symbolic-extents))))
        (unless (string=? renamed (car messages))
          (with-origin origin
            (raise-morph-error (car kinds) "~a" renamed)))))))
