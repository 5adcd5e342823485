;;; How gather and scatter are differentiated and batched.  Index arrays carry
;;; no derivative, even where they are floats.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives derivatives gather)
  #:use-module (morph core dtypes)
  #:use-module (morph core placement)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module ((morph graph primitive) #:select (add-rules!))
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives gather)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives lines)
  #:use-module (morph primitives place)
  #:use-module (morph primitives scan)
  #:use-module (morph primitives sort)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1))

;; Which element of the table each element of slices of SHAPE is paired with.
(define-record-type <pairing>
  (make-pairing indices shape along axes mode)
  pairing?
  (indices pairing-indices)
  (shape pairing-shape)
  (along pairing-along)
  (axes pairing-axes)
  (mode pairing-mode))

(define (gather-pairing operands params)
  (apply make-pairing (cdr operands) params))

(define (scatter-pairing operands params)
  (apply make-pairing (cddr operands) (shape-of (cadr operands)) (cdr params)))

(define (gather pairing table)
  (make-gather table (pairing-indices pairing) (pairing-shape pairing)
               (pairing-along pairing) (pairing-axes pairing)
               (pairing-mode pairing)))

(define (scatter pairing combine table slices)
  (make-scatter combine table slices (pairing-indices pairing)
                (pairing-along pairing) (pairing-axes pairing)
                (pairing-mode pairing)))

(define (scatter-add pairing table slices)
  (make-scatter-add table slices (pairing-indices pairing)
                    (pairing-along pairing) (pairing-axes pairing)
                    (pairing-mode pairing)))

(define* (accumulate pairing shape slices #:optional placement)
  "Return zeros of SHAPE, on PLACEMENT if given, with SLICES added into them."
  (let ((wide (compute-dtype (dtype-of slices))))
    (cast (scatter-add pairing (settle (zeros wide shape) placement)
                       (cast slices wide))
          (dtype-of slices))))

(define (may-repeat? pairing)
  "Return true if two elements of the slices might be paired with one."
  (any (lambda (axis extent) (and (not axis) (> extent 1)))
       (pairing-along pairing) (vector->list (pairing-shape pairing))))

(define (batch-pairing pairing batched size table-batched?)
  "Return PAIRING for slices with a new first axis of SIZE.  BATCHED says which
index arrays have it."
  (define (shift axis)
    (if (and axis table-batched?) (1+ axis) axis))
  (make-pairing (map (lambda (index batched?) (ensure-batched index batched? 1))
                     (pairing-indices pairing) batched)
                (batch-shape size (pairing-shape pairing))
                (cons (and table-batched? 0)
                      (map shift (pairing-along pairing)))
                (map shift (pairing-axes pairing))
                (pairing-mode pairing)))

;;; Gather

(define (gather-jvp operands tangents result params _)
  (and (car tangents)
       (gather (gather-pairing operands params) (car tangents))))

(define (gather-transpose cotangent operands linear params _)
  (let ((table (car operands)))
    (cons (accumulate (gather-pairing operands params) (shape-of table)
                      cotangent
                      (and (sharding? (placement-of table))
                           (placement-of table)))
          (map (const #f) (cdr operands)))))

(define (gather-batch operands batched size params _)
  (gather (batch-pairing (gather-pairing operands params) (cdr batched) size
                         (car batched))
          (car operands)))

;;; Scatter

(define (extreme-tangent pairing table slices table-tangent slices-tangent
                         result)
  ;; The elements that tie for the extreme share it equally.
  (let* ((dtype (dtype-of table))
         (wide (compute-dtype dtype))
         (kept (attains table result))
         (taken (attains slices (gather pairing result))))
    (define (total of-table of-slices)
      (scatter-add pairing (cast of-table wide) (cast of-slices wide)))
    (define (masked mask tangent x)
      (if tangent (where mask tangent 0) (zeros-like x)))
    (cast (divide (total (masked kept table-tangent table)
                         (masked taken slices-tangent slices))
                  (total kept taken))
          dtype)))

(define (product-of-updates pairing shape slices)
  (scatter pairing 'mul (broadcast (make-constant 1 (dtype-of slices)) shape)
           slices))

(define (product-of-others pairing shape slices)
  "Return, for each of SLICES, the product of the others with its place: of
those before it and those after it, once they are sorted by place.  Nothing is
divided, so derivatives of any order hold at zeros."
  (let* ((line (vector (size-of slices)))
         ;; A slice that is skipped gets the place 0.
         (places (gather pairing (reshape (add (make-iota (shape-size shape)) 1)
                                          shape)))
         (order (make-sort (reshape places line) 'positions)))
    (define (sorted x)
      (make-gather (reshape x line) (list order) line '(#f) '(0) 'clamp))
    (define (earlier-products turn)
      (let* ((places (turn (sorted places)))
             (continues? (same places (delay-lines places 0 -1))))
        (turn (recur (where continues?
                            (delay-lines (turn (sorted slices)) 0 0)
                            0)
                     (where continues? 0 (cast 1 (dtype-of slices)))
                     0))))
    (reshape (make-scatter 'set (zeros (dtype-of slices) line)
                           (times (earlier-products identity)
                                  (earlier-products
                                   (lambda (x) (reverse-lines x 0))))
                           (list order) '(#f) '(0) 'clamp)
             (shape-of slices))))

(define (product-tangent pairing table slices table-tangent slices-tangent)
  (let ((shape (shape-of table)))
    (define (slopes)
      (if (may-repeat? pairing)
          (times (gather pairing table)
                 (product-of-others pairing shape slices))
          (gather pairing table)))
    (add-tangents
     (and table-tangent
          (times table-tangent (product-of-updates pairing shape slices)))
     (and slices-tangent
          (accumulate pairing shape (times slices-tangent (slopes)))))))

(define (scatter-jvp operands tangents result params _)
  (let ((pairing (scatter-pairing operands params))
        (combine (car params))
        (table (first operands))
        (slices (second operands))
        (table-tangent (first tangents))
        (slices-tangent (second tangents)))
    (cond ((not (or table-tangent slices-tangent)) #f)
          ((and (memq combine '(add sum)) (not slices-tangent)) table-tangent)
          ((memq combine '(add sum set))
           (scatter pairing combine (or-zeros table-tangent table)
                    (or-zeros slices-tangent slices)))
          ((eq? combine 'mul)
           (product-tangent pairing table slices table-tangent slices-tangent))
          (else (extreme-tangent pairing table slices table-tangent
                                 slices-tangent result)))))

(define (survivors pairing shape slices)
  "Return the mask of those SLICES that no later one overwrites."
  (let ((numbers (reshape (make-iota (size-of slices)) (shape-of slices))))
    (same numbers
          (gather pairing (scatter pairing 'set (zeros 's64 shape) numbers)))))

(define (scatter-transpose cotangent operands linear params _)
  (let ((pairing (scatter-pairing operands params))
        (overwrites? (eq? (car params) 'set))
        (slices (second operands)))
    (cons* (and (first linear)
                (if overwrites?
                    (scatter pairing 'set cotangent (zeros-like slices))
                    cotangent))
           (and (second linear)
                (if (and overwrites? (may-repeat? pairing))
                    (where (survivors pairing (shape-of cotangent) slices)
                           (gather pairing cotangent) 0)
                    (gather pairing cotangent)))
           (map (const #f) (cddr operands)))))

(define (scatter-batch operands batched size params _)
  (let* ((table (ensure-batched (first operands) (first batched) size))
         (slices (ensure-batched (second operands) (second batched) size))
         (pairing (apply make-pairing (cddr operands)
                         (vector-copy (shape-of slices) 1) (cdr params))))
    (scatter (batch-pairing pairing (cddr batched) size #t) (car params)
             table slices)))

(add-rules! gather-primitive
            #:jvp gather-jvp #:transpose gather-transpose #:batch gather-batch)

(add-rules! scatter-primitive
            #:jvp scatter-jvp #:transpose scatter-transpose
            #:batch scatter-batch)
