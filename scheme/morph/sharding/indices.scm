;;; The sharding rules of gather and scatter.  Where the table is sharded along
;;; an indexed axis, each position serves the indices that fall in its range.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding indices)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph graph node)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives gather)
  #:use-module ((morph primitives map) #:select (bitcast))
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding labels)
  #:use-module ((morph sharding reductions) #:select (cast-all total-dtype))
  #:use-module (morph sharding shards)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:export (gather-rule
            scatter-rule))

;; The slices' labels are their axes, and those of indexed axes are negative.
(define (indexed-label axis)
  (- -1 axis))

(define (slices-labels table shape along axes)
  "Return the labels of slices of SHAPE.  Each position needs whole windows."
  (map (lambda (own axis)
         (and (or (not axis)
                  (and (not (memv axis axes))
                       (= (vector-ref shape own) (extent-of table axis))))
              own))
       (iota (length along)) along))

(define (table-labels table labels along axes)
  "Return TABLE's labels, given the slices' LABELS.  Its AXES may be split only
if none is a window."
  (map (lambda (axis)
         (cond ((list-index (lambda (each) (eqv? each axis)) along)
                => (lambda (own) (list-ref labels own)))
               (else (and (memv axis axes)
                          (not (any (lambda (each) (memv each axes)) along))
                          (indexed-label axis)))))
       (iota (rank-of table))))

(define (index-labels indices shape labels)
  (map (lambda (index)
         (map (lambda (own label) (and own label))
              (lined-up index shape) labels))
       indices))

(define (split-by-index? table labels)
  (any (lambda (name label) (and name label (negative? label)))
       (axes-of table) labels))

(define (resolved index extent mode)
  "Return the s64 position that MODE gives INDEX in EXTENT, or -1 if skipped."
  (let* ((one (make-concrete 'u8 (vector extent) (make-bytevector 1 1) 0 #(0)
                             #f))
         ;; This raises the errors that gathering from the whole table would.
         (inside (make-gather one (list index) (shape-of index)
                              (no-labels index) '(0) mode))
         (i (if (eq? (dtype-of index) 'u64) index (cast index 's64))))
    (where (cast inside 'bool)
           (cast (if (eq? mode 'clamp)
                     (where (less i 0) 0 (where (less i extent) i (1- extent)))
                     (elementwise 'modulo i extent))
                 's64)
           -1)))

(define (own-indices table indices axes mode range)
  "Return INDICES along TABLE's AXES, resolved by MODE, and counted from the
start of each axis's RANGE, for the mode skip."
  (map (lambda (index axis)
         (subtract (resolved index (extent-of table axis) mode)
                   (range-start (range (indexed-label axis)))))
       indices axes))

(define (merge-bits mesh names shards)
  "Return the elements that one of SHARDS has, where the others have zero bits."
  (let* ((dtype (dtype-of (car shards)))
         (bits (assv-ref '((1 . u8) (2 . u16) (4 . u32) (8 . u64))
                         (dtype-size dtype))))
    (define (merged procedure)
      (merge-bits mesh names (map procedure shards)))
    (cond ((or (eq? dtype 'bool) (dtype-packed? dtype))
           (map (lambda (x) (cast x dtype))
                (merged (lambda (x) (cast x 'f32)))))
          ((dtype-complex? dtype)
           (let* ((reals (merged (lambda (x) (elementwise 'real x))))
                  (imaginaries (merged (lambda (x) (elementwise 'imag x)))))
             (map (lambda (a b) (elementwise 'complex a b)) reals imaginaries)))
          (else (map (lambda (x) (bitcast x dtype))
                     (sum-shards mesh names
                                 (map (lambda (x) (bitcast x bits))
                                      shards)))))))

(define (gather-rule mesh node operands argument)
  (match-let* (((table . indices) operands)
               ((shape along axes mode) (params-of node))
               (labels (slices-labels table shape along axes))
               (own-labels (table-labels table labels along axes)))
    (by-labels
     mesh node operands argument
     (cons own-labels (index-labels indices shape labels)) (list labels)
     #:combine merge-bits
     #:local (match-lambda*
               (((part . indices) (shape) range)
                (list (if (split-by-index? table own-labels)
                          (make-gather part
                                       (own-indices table indices axes mode
                                                    range)
                                       shape along axes 'skip)
                          (make-gather part indices shape along axes
                                       mode))))))))

(define (scatter-rule mesh node operands argument)
  (match-let* (((table slices . indices) operands)
               ((combine along axes mode) (params-of node))
               ;; Only sums can be made in parts, and then combined.
               (adding? (and (memq combine '(add sum))
                             (not (eq? (dtype-of table) 'bool))))
               (labels (map (lambda (label axis) (and (or axis adding?) label))
                            (slices-labels table (shape-of slices) along axes)
                            along))
               (own-labels (table-labels table labels along axes))
               (dtype (dtype-of table))
               ;; An accurate sum is rounded only after its parts are added.
               (wide (if (and (eq? combine 'sum)
                              (any (lambda (name axis) (and name (not axis)))
                                   (axes-of slices) along))
                         (total-dtype mesh dtype)
                         dtype)))
    (define (first-part? range)
      (every (lambda (label axis)
               (or axis (not label) (zero? (range-start (range label)))))
             labels along))
    (by-labels
     mesh node operands argument
     (cons* own-labels labels (index-labels indices (shape-of slices) labels))
     (list own-labels)
     #:combine (lambda (mesh names shards)
                 (cast-all (sum-shards mesh names (cast-all shards wide))
                           dtype))
     #:local (match-lambda*
               (((part slices . indices) _ range)
                (let ((part (cast (if (first-part? range)
                                      part
                                      (zeros-like part))
                                  wide))
                      (slices (cast slices wide)))
                  (list (if (split-by-index? table own-labels)
                            (make-scatter combine part slices
                                          (own-indices table indices axes mode
                                                       range)
                                          along axes 'skip)
                            (make-scatter combine part slices indices along axes
                                          mode)))))))))
