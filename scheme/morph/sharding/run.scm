;;; Realizing and replaying graphs that have nodes on meshes.  The storage of a
;;; concrete morphism on a mesh is the list of this process's shards.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding run)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph core shapes)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph stand-in)
  #:use-module (morph mpi job)
  #:use-module ((morph plan results) #:select (small-enough))
  #:use-module (morph run realize)
  #:use-module (morph run replay)
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding collectives)
  #:use-module (morph sharding identity)
  #:use-module (morph sharding mesh)
  #:use-module (morph sharding partition)
  #:use-module (morph sharding placements)
  #:use-module (morph sharding shards)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:export (make-sharded
            shards-of
            realize-shards
            local-roots
            mesh-operations))

(define (make-sharded dtype shape sharding shards)
  "Return the concrete morphism whose own positions hold the concrete SHARDS."
  (make-concrete dtype shape shards 0 (contiguous-strides shape) sharding))

(define (shards-of x)
  "Return the list of the shards of the concrete X; on a device, X is the one."
  (if (mesh-of x) (buffer-storage (buffer-of x)) (list x)))

;;; From images to morphisms

(define (build-locally token thunk)
  "Like call-with-collectives.  What THUNK builds is not traced, nor realized
early, since another rank might not."
  (planning (call-with-collectives token thunk)))

(define (all-shards images)
  (append-map (lambda (image) (if (list? image) image (list image))) images))

(define (shard-joiner x)
  "Return the procedure that makes a concrete morphism like X from the start of
a list of shards, and returns it with the rest of them."
  (if (mesh-of x)
      (let ((model (make-sharded (dtype-of x) (shape-of x) (placement-of x) #f))
            (count (length (own-positions (mesh-of x)))))
        (lambda (shards)
          (values (with-storage model (list-head shards count))
                  (list-tail shards count))))
      car+cdr))

(define (join-shards joiners shards)
  (if (null? joiners)
      '()
      (call-with-values (lambda () ((car joiners) shards))
        (lambda (x rest) (cons x (join-shards (cdr joiners) rest))))))

(define first-token (make-concrete 'bool #() (make-bytevector 1 0)))

(define (together? roots)
  "Return true if the ranks must compute ROOTS together.  Otherwise each
computes the same values alone, and so all fail or none."
  (any split-over-ranks? (graph-nodes roots)))

(define (in-step graphs collectives thunk)
  "Return the value of THUNK, which runs a number of COLLECTIVES.  Unless GRAPHS
is #f, the ranks first agree on those digests, and all fail or none."
  (cond (graphs
         (apply agree-on-digests graphs)
         (call-with-agreements (1+ collectives)
                               (lambda ()
                                 (let ((value (thunk)))
                                   (agree 'realized)
                                   value))))
        (else (thunk))))

(define (number-results! results)
  (for-each (lambda (x index)
              (when (mesh-of x)
                (number-shards! (shards-of x) index)))
            results (iota (length results))))

;;; Realizing

(define (realize-shards graphs thunk)
  "Return the list of morphisms, on devices, that THUNK builds; realized.
GRAPHS is as for in-step."
  (define-values (shards token collectives) (build-locally first-token thunk))
  (in-step graphs collectives
           (lambda ()
             (let ((roots (pending (cons token shards))))
               (when (pair? roots)
                 (realize-on-devices! roots)))))
  shards)

(define (local-roots roots)
  "Return the morphisms on devices that this process would realize for ROOTS."
  (define-values (images token collectives)
    (build-locally first-token (lambda () (partition-graph roots '()))))
  (pending (cons token (all-shards images))))

(define (work? x)
  (and (not (concrete? x)) (mesh-of x) (symbol? (dtype-of x))
       (not (memq (kind-of x) '(view reshape)))))

(define (worth-keeping roots)
  "Return the nodes to realize beside ROOTS: the other results of a node that
has several, and the state of a loop, which was computed before and dropped."
  (define (count x) (present-size (shape-of x)))
  (define limit
    (fold max small-enough (map count (filter concrete? (graph-nodes roots)))))
  (define (state? x)
    (and (work? x) (computed-before? x) (<= (count x) limit)))
  (define (below x)
    (if (and (placement-of x) (not (state? x))) (operands-of x) '()))
  (define (kept x)
    (cond ((state? x) (list x))
          ((and (mesh-of x) (known-results x)) => pending)
          (else '())))
  (lset-difference eq? (append-map kept (graph-nodes roots below)) roots))

(define (as-result image)
  "Return IMAGE; or a copy, unless it is sure to be in row-major order from the
start of its storage."
  (if (and (morphism? image)
           (if (concrete? image)
               (not (and (contiguous? image)
                         (zero? (buffer-offset (buffer-of image)))))
               (eq? (kind-of image) 'map)))
      (lazy-copy image)
      image))

(define (realize-on-meshes! roots)
  (let* ((graphs (and (together? roots) (list (graph-digests roots '()))))
         (roots (append roots (worth-keeping roots)))
         (shards (with-origin (or (origin-of (car roots)) (current-origin))
                   (realize-shards
                    graphs
                    (lambda ()
                      (all-shards
                       (map as-result (partition-graph roots '())))))))
         (results (join-shards (map shard-joiner roots) shards)))
    (when graphs
      (number-results! results))
    (for-each (lambda (x) (set-reuse! x (make-omission #f #f)))
              (filter work? (graph-nodes roots)))
    (for-each (lambda (root result)
                (share-buffer! (buffer-of result))
                (adopt-storage! root (buffer-of result)))
              roots results)))

;;; Replaying

(define (local-stand-ins x)
  "Return the image of the stand-in X."
  (let ((mesh (mesh-of x)))
    (if mesh
        (map-shards (lambda (position)
                      (make-stand-in (dtype-of x)
                                     (box-shape ((own-boxes x) position))
                                     (position-device mesh position)))
                    mesh)
        x)))

(define (replay-on-meshes inputs variables roots)
  "Return the procedure from the lists of values for INPUTS and VARIABLES to
those of ROOTS."
  (define locals (map local-stand-ins inputs))
  ;; As an input, this keeps collectives from being run once for all calls.
  (define start (make-stand-in 'bool #() (placement-of first-token)))
  (define-values (images token collectives)
    (build-locally start
                   (lambda ()
                     (partition-graph roots (map cons inputs locals)))))
  (define replay
    (make-replay (cons start (all-shards locals)) variables
                 (cons token (planning (map as-result (all-shards images))))))
  (define body (and (together? roots) (graph-digests roots inputs)))
  (define joiners (map shard-joiner roots))
  (lambda (arrays sizes)
    (define (run)
      (run-replay replay (cons first-token (append-map shards-of arrays))
                  sizes))
    (let* ((graphs (and body (list body (graph-digests arrays '()))))
           (results (join-shards joiners
                                 (cdr (in-step graphs collectives run)))))
      (when graphs
        (number-results! results))
      results)))

(define mesh-operations
  (make-mesh-operations find-sharding node-placement realize-on-meshes!
                        replay-on-meshes))
