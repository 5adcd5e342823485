;;; Meshes, and the box of an array that each of their positions holds.
;;;
;;; A position is a number that counts through the mesh in row-major order.  A
;;; process computes the shards of its own positions: all of them, or on a mesh
;;; of MPI ranks, the one that is its rank.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding mesh)
  #:use-module (ice-9 threads)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph core records)
  #:use-module (morph graph node)
  #:use-module (morph sharding boxes)
  #:use-module (srfi srfi-1)
  #:export (->mesh device-mesh
            mesh-shape mesh-names mesh-rank mesh-size mesh-positions
            own-positions position-device
            mesh-range mesh-box mesh-group
            find-sharding ->sharding sharding-names
            split? own-boxes))

;; Its shardings carry OPERATIONS; see (morph core placement).  DEVICES is a
;; vector, by position.  RANK is this process's, or #f unless the positions are
;; MPI ranks.
(define-record-type <mesh>
  (new-mesh operations devices shape names rank shardings)
  mesh?
  (operations operations-of)
  (devices mesh-devices)
  (shape mesh-shape)
  (names mesh-names)
  (rank mesh-rank)
  (shardings mesh-shardings set-mesh-shardings!))

(define (mesh-text mesh)
  (define (kind device) (symbol->string (kind-of-device device)))
  (simple-format #f "~a mesh ~a"
                 (if (mesh-rank mesh)
                     "MPI"
                     (string-join (delete-duplicates
                                   (map kind
                                        (vector->list (mesh-devices mesh))))
                                  "+"))
                 (map list (mesh-names mesh) (mesh-shape mesh))))

(set-record-type-printer!
 <mesh> (lambda (mesh port) (simple-format port "#<~a>" (mesh-text mesh))))

(set-record-type-printer!
 <sharding>
 (lambda (sharding port)
   (let ((mesh (mesh-text (sharding-mesh sharding))))
     (if (null? (sharding-axes sharding))
         (simple-format port "#<~a, replicated>" mesh)
         (simple-format port "#<~a, sharded ~a>" mesh
                        (sharding-axes sharding))))))

;;; Making meshes and shardings.  Equal ones are eq?, as placements must be.

(define meshes '())
(define mutex (make-mutex))

(define (find-mesh operations devices shape names rank)
  (define (same? mesh)
    (and (list= eq? devices (vector->list (mesh-devices mesh)))
         (equal? (list shape names rank)
                 (list (mesh-shape mesh) (mesh-names mesh) (mesh-rank mesh)))))
  (with-mutex mutex
    (or (find same? meshes)
        (let ((mesh (new-mesh operations (list->vector devices) shape names
                              rank '())))
          (set! meshes (cons mesh meshes))
          mesh))))

(define (device-mesh mesh device)
  "Return the mesh that is like MESH, but whose only position is DEVICE."
  (find-mesh (operations-of mesh) (list device) '() '() #f))

(define (->list object valid? what)
  "Return a new list of a user's list or vector of WHAT, or single one."
  (let ((items (cond ((list? object) (list-copy object))
                     ((vector? object) (vector->list object))
                     (else (list object)))))
    (unless (every valid? items)
      (raise-morph-error 'value "expected a list of ~a, got ~a" what
                         (brief object)))
    items))

(define (check-distinct names)
  (pair-for-each (lambda (rest)
                   (when (memq (car rest) (cdr rest))
                     (raise-morph-error 'value "the mesh axis ~a is named twice"
                                        (car rest))))
                 names))

(define* (->mesh operations devices shape names #:optional rank)
  "Return the mesh of a user's DEVICES, SHAPE and NAMES."
  (let ((devices (->list devices device? "devices"))
        (shape (->list shape (lambda (n) (and (exact-integer? n) (positive? n)))
                       "positive integers"))
        (names (->list names symbol? "symbols")))
    (unless (= (apply * shape) (length devices))
      (raise-morph-error 'shape "a mesh of shape ~a needs ~a ~a, not ~a"
                         shape (apply * shape) (if rank "ranks" "devices")
                         (length devices)))
    (unless (= (length names) (length shape))
      (raise-morph-error 'value "a mesh of shape ~a needs ~a names, not ~a"
                         shape (length shape) names))
    (check-distinct names)
    (find-mesh operations devices shape names rank)))

(define (find-sharding mesh axes)
  "Return the placement on MESH with AXES, a list of its names and #f."
  (let ((axes (reverse (drop-while not (reverse axes)))))
    (define (known) (assoc-ref (mesh-shardings mesh) axes))
    (or (known)
        (with-mutex mutex
          (or (known)
              (let ((sharding (make-sharding mesh axes (operations-of mesh))))
                (set-mesh-shardings!
                 mesh (acons axes sharding (mesh-shardings mesh)))
                sharding))))))

(define (->sharding mesh axes)
  "Like find-sharding, for a user's arguments."
  (unless (mesh? mesh)
    (raise-morph-error 'value "expected a mesh, got ~a" (brief mesh)
                       #:hint "make one with make-mesh or mpi-mesh"))
  (let* ((axes (->list axes (lambda (name) (or (not name) (symbol? name)))
                       "symbols and #f"))
         (names (filter identity axes)))
    (for-each (lambda (name)
                (unless (memq name (mesh-names mesh))
                  (raise-morph-error 'value "the mesh has no axis ~a; it has ~a"
                                     name (mesh-names mesh))))
              names)
    (check-distinct names)
    (find-sharding mesh axes)))

(define (sharding-names sharding)
  "Return the mesh axes that SHARDING splits an array along."
  (filter identity (sharding-axes sharding)))

;;; Positions

(define (mesh-size mesh)
  (vector-length (mesh-devices mesh)))

(define (mesh-positions mesh)
  (iota (mesh-size mesh)))

(define (own-positions mesh)
  (if (mesh-rank mesh) (list (mesh-rank mesh)) (mesh-positions mesh)))

(define (position-device mesh position)
  (vector-ref (mesh-devices mesh) position))

(define (call-with-axis mesh name procedure)
  "Call PROCEDURE on the extent of the axis NAME, and its stride in positions."
  (let ((extents (drop (mesh-shape mesh)
                       (list-index (lambda (each) (eq? each name))
                                   (mesh-names mesh)))))
    (procedure (car extents) (apply * (cdr extents)))))

(define (mesh-range mesh name extent position)
  "Return what POSITION holds of an axis of EXTENT that is sharded along NAME,
or #f."
  (if name
      (call-with-axis mesh name
        (lambda (count stride)
          (block-range extent count (modulo (quotient position stride) count))))
      (cons 0 extent)))

(define (mesh-box mesh axes shape position)
  "Return the box that POSITION holds of SHAPE, which has an entry of AXES for
each of its own."
  (map (lambda (name extent) (mesh-range mesh name extent position))
       axes (vector->list shape)))

(define (mesh-group mesh names position)
  "Return, in order, the positions that differ from POSITION only along NAMES."
  (define (along name position)
    (call-with-axis mesh name
      (lambda (count stride)
        (iota count
              (- position (* stride (modulo (quotient position stride) count)))
              stride))))
  (sort (fold (lambda (name group)
                (append-map (lambda (position) (along name position)) group))
              (list position) names)
        <))

;;; The placements of morphisms

(define (split? x)
  "Return true if X is sharded along some axis."
  (and (sharding? (placement-of x)) (pair? (sharding-axes (placement-of x)))))

(define (own-boxes x)
  "Return the procedure from a position of X's mesh to its box of X."
  (let ((mesh (mesh-of x)) (axes (axes-of x)))
    (lambda (position) (mesh-box mesh axes (shape-of x) position))))
