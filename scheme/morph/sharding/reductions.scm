;;; The sharding rules of reductions and scans: along a sharded axis, each
;;; position works on its own elements, and only totals are sent.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding reductions)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core placement)
  #:use-module (morph core shapes)
  #:use-module (morph graph node)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives lines)
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives scan)
  #:use-module (morph primitives view)
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding labels)
  #:use-module (morph sharding mesh)
  #:use-module (morph sharding shards)
  #:use-module (morph sharding totals)
  #:use-module (srfi srfi-1)
  #:export (total-dtype
            cast-all
            reduce-rule
            scan-rule))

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

(define (all-of-kinds? mesh kinds)
  (every (lambda (position)
           (memq (kind-of-device (position-device mesh position)) kinds))
         (mesh-positions mesh)))

(define (in-forms? mesh dtype)
  "Return true if totals of DTYPE are combined by (morph sharding totals).
Another author's kernel set may lack the operations for that."
  (and (dtype-inexact? dtype) (all-of-kinds? mesh '(cpu cuda opencl))))

(define (total-dtype mesh dtype)
  "Return the dtype that MESH's devices carry totals of DTYPE in.  Only the CPU
is sure to have f64."
  (if (and (dtype-inexact? dtype) (all-of-kinds? mesh '(cpu)))
      (promote-dtypes dtype 'f64)
      dtype))

(define (cast-all shards dtype)
  (map (lambda (x) (and x (cast x dtype))) shards))

(define (by-real-parts procedure shards)
  "Return the list that PROCEDURE, which is linear and takes real shards, makes
of SHARDS.  Some of its entries may be #f."
  (define (of-part name)
    (procedure (map (lambda (x) (elementwise name x)) shards)))
  (if (dtype-complex? (dtype-of (car shards)))
      (let* ((reals (of-part 'real))
             (imaginaries (of-part 'imag)))
        (map (lambda (a b) (and a (elementwise 'complex a b)))
             reals imaginaries))
      (procedure shards)))

;;; Reductions.  BOX-OF gives a position's ranges of the reduced AXES alone.

(define (reduce-across reducer mesh names box-of shards axes)
  (map (lambda (group) (make-reduce reducer (stack (map cdr group)) '(0)))
       (gather-totals mesh names box-of
                      (map (lambda (x)
                             (total-or-zeros
                              (lambda (x) (make-reduce reducer x axes))
                              x axes (dtype-of x)))
                           shards))))

(define (exact-sums gather shards axes)
  "Return sums of SHARDS over AXES.  (GATHER forms) gives each own position
the list of the forms to add; if it is empty, the sum is #f."
  (by-real-parts (lambda (shards)
                   (map (lambda (forms) (and (pair? forms) (join-sums forms)))
                        (gather (map (lambda (x) (split-sum x axes)) shards))))
                 shards))

(define (total-across reducer mesh names shards axes)
  "Return the sums or products of the inexact SHARDS."
  (define (gather forms)
    (map (lambda (group) (map cdr group)) (gather-shards mesh names forms)))
  (let* ((dtype (dtype-of (car shards)))
         (wide (total-dtype mesh dtype))
         (shards (cast-all shards wide)))
    (cast-all (cond ((eq? reducer 'prod)
                     (map (lambda (forms) (join-products forms #f))
                          (gather (map (lambda (x) (split-product x axes))
                                       shards))))
                    ((and (eq? wide dtype) (in-forms? mesh dtype))
                     (exact-sums gather shards axes))
                    (else (sum-shards mesh names
                                      (map (lambda (x) (sum-along x axes))
                                           shards))))
              dtype)))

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

(define (divide-across reducer mesh names box-of shards divisors axes count)
  "Return the results of REDUCER, which takes DIVISORS, over COUNT elements.  No
part that is sent is greater than the result."
  (define dtype (dtype-of (car shards)))
  (define (own reducer x divisor)
    (total-or-zeros (lambda (x) (make-reduce reducer x axes divisor))
                    x axes dtype))
  (define (means shards divisors)
    ;; Dividing by a power of two rounds nothing.
    (let ((unit (ash 1 (integer-length count))))
      (map (lambda (sum divisor)
             (divide sum (divide (cast divisor dtype) unit)))
           (sum-shards mesh names (map (lambda (x) (own 'mean x unit)) shards))
           divisors)))
  (define (root-across roots)
    (map (lambda (group) (make-reduce 'rms (stack (map cdr group)) '(0) 1))
         (gather-totals mesh names box-of roots)))
  (define (spreads join combine)
    ;; Far from zero, the shards' means would round too coarsely to be compared.
    ;; Halves of the distances from the mean cannot overflow.
    (let* ((counts (map (const count) shards))
           (halves (map (lambda (x mean)
                          (subtract (multiply x 1/2)
                                    (restore-axes (multiply mean 1/2) axes)))
                        shards (means shards counts))))
      (define (spread position x mean divisor)
        (let ((size (shape-size (box-shape (box-of position))))
              (divisor (where (same divisor 0) 1 divisor)))
          (join (own reducer x divisor) (subtract (own 'mean x size) mean)
                (divide size divisor))))
      ;; A divisor of 0 is applied last, when the total is known.
      (map (lambda (total divisor)
             (divide total (multiply (elementwise 'sign divisor)
                                     (if (eq? reducer 'std) 1/2 1/4))))
           (combine (map-shards spread mesh halves (means halves counts)
                                divisors))
           divisors)))
  (case reducer
    ((mean)
     ;; The sum keeps more digits where the shards cancel, if it fits.
     (let* ((sums (total-across 'sum mesh names shards axes))
            (quotients (map divide sums (cast-all divisors dtype))))
       (if (in-forms? mesh dtype)
           (map (lambda (sum quotient mean)
                  (where (elementwise 'isfinite sum) quotient mean))
                sums quotients (means shards divisors))
           quotients)))
    ((rms) (root-across (map (lambda (x divisor) (own 'rms x divisor))
                             shards divisors)))
    ((variance)
     (spreads (lambda (within apart share)
                (add within (multiply apart (multiply apart share))))
              (lambda (parts) (sum-shards mesh names parts))))
    ((std)
     (spreads (lambda (within apart share)
                (elementwise 'hypot within
                             (multiply apart (elementwise 'sqrt share))))
              root-across))))

(define (reduce-rule mesh node operands argument)
  (match-let* (((x . divisor) operands)
               ((reducer . axes) (params-of node))
               (kept (other-axes axes (rank-of x)))
               (extents (shape-select (shape-of x) axes))
               (forms? (in-forms? mesh (dtype-of x)))
               (names (filter identity (select (axes-of x) axes))))
    (define (box-of position)
      (mesh-box mesh (select (axes-of x) axes) extents position))
    (define (divisor-labels divisor)
      (if (zero? (rank-of divisor)) '() kept))
    (define (read-divisors read divisor)
      (read divisor (lambda (position)
                      (select (mesh-box mesh (axes-of x) (shape-of x) position)
                              (divisor-labels divisor)))))
    (define (across read shards)
      (case reducer
        ((argmax argmin)
         (locate-across reducer mesh names box-of shards axes extents))
        ((mean rms variance std)
         (divide-across reducer mesh names box-of shards
                        (read-divisors read (car divisor)) axes
                        (shape-size extents)))
        (else
         (if (and forms? (memq reducer '(sum prod)))
             (total-across reducer mesh names shards axes)
             (reduce-across reducer mesh names box-of shards axes)))))
    (if (or (null? names) (and (eq? reducer 'sum) (not forms?)))
        (by-labels mesh node operands argument
                   (cons (iota (rank-of x)) (map divisor-labels divisor))
                   (list kept))
        (make-split (list (select (axes-of x) kept)) #f
                    (lambda (read) (list (across read (read x (own-boxes x)))))
                    #f))))

;;; Scans

(define (scan-total op x axis)
  "Return what a scan by OP carries out of X's lines along AXIS."
  (if (eq? op 'logsumexp)
      (reshape (line-part (make-scan op x axis) axis (1- (extent-of x axis)) 1)
               (without (shape-of x) (list axis)))
      (make-reduce op x (list axis))))

(define (scan-carries mesh name extent params shards carries)
  "Return each shard's carry, or #f: the total of its entry in CARRIES and of
the SHARDS before it."
  (match-let (((op axis reverse? _) params)
              (forms? (in-forms? mesh (dtype-of (car shards)))))
    (define (box-of position)
      (list (mesh-range mesh name extent position)))
    (define (earlier totals)
      (map-shards (lambda (position group)
                    (map cdr (take-while
                              (lambda (entry) (not (= (car entry) position)))
                              (if reverse? (reverse group) group))))
                  mesh (gather-totals mesh (list name) box-of totals)))
    (define (joined totals)
      (and (pair? totals) (scan-total op (stack totals) 0)))
    (cond ((and forms? (eq? op 'sum))
           (map add-tangents carries (exact-sums earlier shards (list axis))))
          ((and forms? (eq? op 'prod))
           (map (lambda (forms carry)
                  (if (null? forms) carry (join-products forms carry)))
                (earlier (map (lambda (x) (split-product x (list axis)))
                              shards))
                carries))
          (else
           (map (lambda (totals carry)
                  (joined (if carry (cons carry totals) totals)))
                (earlier (map (lambda (x)
                                (total-or-zeros
                                 (lambda (x) (scan-total op x axis))
                                 x (list axis) (dtype-of x)))
                              shards))
                carries)))))

(define (scan-across mesh name extent params shards carries)
  "Return the scans of SHARDS, each with the totals of those before it as its
carry."
  (match-let* (((op axis reverse? exclusive?) params)
               (dtype (dtype-of (car shards)))
               (wide (if (memq op '(max min)) dtype (total-dtype mesh dtype)))
               (shards (cast-all shards wide)))
    (cast-all (map (lambda (x carry)
                     (if (zero? (size-of x))
                         x
                         (make-scan op x axis #:carry carry #:reverse? reverse?
                                    #:exclusive? exclusive?)))
                   shards
                   (scan-carries mesh name extent params shards
                                 (cast-all carries wide)))
              dtype)))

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
