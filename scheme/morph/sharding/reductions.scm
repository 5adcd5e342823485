;;; The sharding rules of reductions and scans: along a sharded axis, each
;;; position works on its own elements, and only totals are sent.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding reductions)
  #:use-module (ice-9 match)
  #:use-module (morph core morphism)
  #:use-module (morph core shapes)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives lines)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives scan)
  #:use-module (morph primitives view)
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding labels)
  #:use-module (morph sharding mesh)
  #:use-module (morph sharding shards)
  #:use-module (srfi srfi-1)
  #:export (reduce-rule
            scan-rule))

(define (stack arrays)
  "Return ARRAYS, of one shape, along a new first axis."
  (let* ((shape (shape-of (car arrays)))
         (inner (iota (vector-length shape) 1)))
    (make-assemble (batch-shape (length arrays) shape) #f
                   (map (lambda (x index)
                          (list x (identity-walks inner)
                                (cons index (map (const 0) inner))))
                        arrays (iota (length arrays))))))

(define (select items axes)
  (map (lambda (axis) (list-ref items axis)) axes))

(define (without shape axes)
  (shape-select shape (other-axes axes (vector-length shape))))

(define (total-or-zeros total x axes dtype)
  "Return (TOTAL x), which is over AXES, unless X is empty."
  (if (zero? (size-of x))
      (zeros dtype (without (shape-of x) axes))
      (total x)))

(define (gather-totals mesh names box-of totals)
  "Like gather-shards, leaving out the positions whose boxes are empty."
  (map (lambda (group)
         (remove (lambda (entry) (box-empty? (box-of (car entry)))) group))
       (gather-shards mesh names totals)))

;;; Reductions.  BOX-OF gives a position's ranges of the reduced AXES alone.

(define (reduce-across reducer mesh names box-of shards axes)
  (map (lambda (group) (make-reduce reducer (stack (map cdr group)) '(0)))
       (gather-totals mesh names box-of
                      (map (lambda (x)
                             (total-or-zeros
                              (lambda (x) (make-reduce reducer x axes))
                              x axes (dtype-of x)))
                           shards))))

(define (position-in-whole position box extents)
  "Return the row-major POSITION in BOX as one among EXTENTS."
  (apply add-tangents
         (map (lambda (range own-stride stride)
                (multiply (add (elementwise
                                'modulo
                                (elementwise 'floor-quotient position
                                             own-stride)
                                (range-count range))
                               (range-start range))
                          stride))
              box
              (vector->list (contiguous-strides (box-shape box)))
              (vector->list (contiguous-strides extents)))))

(define (locate-across reducer mesh names box-of shards axes extents)
  "Return the first position of what REDUCER, argmax or argmin, seeks."
  (define extreme (if (eq? reducer 'argmax) 'max 'min))
  (define (gathered total dtype)
    (map (lambda (group) (stack (map cdr group)))
         (gather-totals mesh names box-of
                        (map-shards (lambda (position x)
                                      (total-or-zeros
                                       (lambda (x) (total position x))
                                       x axes dtype))
                                    mesh shards))))
  (let* ((extremes (gathered (lambda (position x) (make-reduce extreme x axes))
                             (dtype-of (car shards))))
         (places (gathered (lambda (position x)
                             (position-in-whole (make-reduce reducer x axes)
                                                (box-of position) extents))
                           's64)))
    (map (lambda (extremes places)
           (make-reduce 'min
                        (where (attains extremes
                                        (make-reduce extreme extremes '(0)))
                               places (shape-size extents))
                        '(0)))
         extremes places)))

(define (deviation-across mesh names box-of shards axes count)
  "Return the deviations within the shards, plus those between their means."
  (define (means shards)
    (map (lambda (sum) (divide sum count))
         (sum-shards mesh names (map (lambda (x) (sum-along x axes)) shards))))
  ;; Far from zero, the shards' means would round too coarsely to be compared.
  (let ((centred (map (lambda (x mean) (subtract x (restore-axes mean axes)))
                      shards (means shards))))
    (define (deviation position x mean)
      (let ((own (shape-size (box-shape (box-of position)))))
        (total-or-zeros
         (lambda (x)
           (let ((apart (subtract (divide (sum-along x axes) own) mean)))
             (add (make-reduce 'deviation x axes)
                  (multiply (multiply apart apart) own))))
         x axes (dtype-of x))))
    (sum-shards mesh names
                (map-shards deviation mesh centred (means centred)))))

(define (reduce-rule mesh node operands argument)
  (match-let* (((x) operands)
               ((reducer . axes) (params-of node))
               (kept (other-axes axes (rank-of x)))
               (extents (shape-select (shape-of x) axes))
               (names (filter identity (select (axes-of x) axes))))
    (define (box-of position)
      (mesh-box mesh (select (axes-of x) axes) extents position))
    (define (across shards)
      (case reducer
        ((argmax argmin)
         (locate-across reducer mesh names box-of shards axes extents))
        ((deviation)
         (deviation-across mesh names box-of shards axes (shape-size extents)))
        (else (reduce-across reducer mesh names box-of shards axes))))
    (if (or (null? names) (eq? reducer 'sum))
        (by-labels mesh node operands argument (list (iota (rank-of x)))
                   (list kept))
        (make-split (list (select (axes-of x) kept)) #f
                    (lambda (read) (list (across (read x (own-boxes x)))))
                    #f))))

;;; Scans

(define (scan-total op x axis)
  "Return what a scan by OP carries out of X's lines along AXIS."
  (if (eq? op 'logsumexp)
      (reshape (line-part (make-scan op x axis) axis (1- (extent-of x axis)) 1)
               (without (shape-of x) (list axis)))
      (make-reduce op x (list axis))))

(define (scan-across mesh name extent params shards carries)
  "Return the scans of SHARDS, each with the totals of those before it as its
carry."
  (match-let (((op axis reverse? exclusive?) params))
    (define (total x)
      (total-or-zeros (lambda (x) (scan-total op x axis)) x (list axis)
                      (dtype-of x)))
    (define (scan position x carry totals)
      (let ((before (map cdr (take-while
                              (lambda (entry) (not (= (car entry) position)))
                              (if reverse? (reverse totals) totals)))))
        (if (zero? (size-of x))
            x
            (make-scan op x axis #:reverse? reverse? #:exclusive? exclusive?
                       #:carry (match (if carry (cons carry before) before)
                                 (() #f)
                                 ((only) only)
                                 (all (scan-total op (stack all) 0)))))))
    (map-shards scan mesh shards carries
                (gather-totals mesh (list name)
                               (lambda (position)
                                 (list (mesh-range mesh name extent position)))
                               (map total shards)))))

(define (scan-rule mesh node operands argument)
  (let* ((x (car operands))
         (axis (second (params-of node)))
         (all (iota (rank-of x)))
         (labels (take (list all (delete axis all)) (length operands)))
         (split (by-labels mesh node operands argument labels (list all)))
         (axes (car (split-axes split))))
    (define (shards read)
      (define (read-like operand labels)
        (read operand (lambda (position)
                        (select (mesh-box mesh axes (shape-of x) position)
                                labels))))
      (match (map-in-order read-like operands labels)
        ((shards . carries)
         (list (scan-across mesh (list-ref axes axis) (extent-of x axis)
                            (params-of node) shards
                            (if (null? carries)
                                (map not shards)
                                (car carries)))))))
    (if (list-ref axes axis)
        (make-split (list axes) (split-misfit split) shards #f)
        split)))
