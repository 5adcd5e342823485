;;; The morphism record: a node of an expression graph, or an array with
;;; storage.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph node)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph core trace)
  #:use-module (morph graph primitive)
  #:use-module (morph graph revision)
  #:use-module ((srfi srfi-1) #:select (any every fold))
  #:export (<morphism>
            morphism?
            dtype-of shape-of rank-of size-of extent-of bytes-of present-bytes
            placement-of set-placement! device-of on-host? mesh-of axes-of
            primitive-of set-primitive! kind-of quantized?
            params-of operands-of argument-of origin-of
            buffer-of set-buffer! concrete? concrete-view? contiguous?
            storage-span
            seed-of hash-of depth-of weight-of never-young!
            readers-of add-readers!
            several? known-results set-results!
            <omission> make-omission computed-before? set-reuse!
            forgo! forgone?
            donated? set-donated?! check-usable refuse-donated
            traces-of set-traces! traced? without-value? being-differentiated?
            variable-array?

            <buffer> buffer-storage peek-storage frozen-storage raw-storage
            buffer-offset buffer-strides buffer-private? share-buffer!
            exposed? expose! sized-layout?

            make-concrete
            make-concrete-view
            with-storage
            with-placement
            make-model
            sharing-buffer
            adopt-storage!
            compute-from!
            fold-graph
            graph-nodes))

;; STORAGE is a bytevector or a revision on the host, a pointer object on
;; another device, and the list of this process's shards on a mesh.  OFFSET and
;; the vector STRIDES count elements, in integers.  A view's BASE is the
;; morphism that it is a view of, in whose buffer the last two fields are kept.
(define-record-type <buffer>
  (make-buffer storage offset strides base access live)
  buffer?
  ;; What pending expressions read.  It changes only if none can read it.
  (storage raw-storage)
  (offset buffer-offset)
  (strides buffer-strides)
  (base buffer-base)
  ;; private, while one morphism has all of the storage, in order; own, while
  ;; only that and its views have it; or else aliased.
  (access buffer-access set-buffer-access!)
  ;; #f; or the vector that users may write to, which has the present elements.
  (live buffer-live set-buffer-live!))

;; Another thread may realize a morphism at any time.  That sets the buffer and
;; then clears the operands and the argument, so read those two first, and trust
;; them only if there is still no buffer afterwards.
(define-record-type <morphism>
  (make-morphism dtype shape placement buffer primitive params operands argument
                 origin seed hash depth weight birth readers traces)
  morphism?
  (dtype dtype-of)
  (shape shape-of)
  ;; #f if it floats, as numbers and lists do and what is made only of them: it
  ;; goes where its consumer is, and any storage of its own is the host's.
  (placement placement-of set-placement!)
  ;; #f while abstract, as a node with several results always is.
  (buffer buffer-of set-buffer!)
  (primitive primitive-of set-primitive!)
  (params params-of)
  (operands operands-of set-operands!)
  ;; What may differ between runs of one plan, such as a constant's value.
  (argument argument-of set-argument!)
  ;; The public operation that made it.
  (origin origin-of)
  ;; Digests of the primitive and params, and of the whole expression's
  ;; structure: only hints for finding its plan.
  (seed seed-of)
  (hash hash-of set-hash!)
  ;; The longest chain of pending operations, and a bound on the bytes held.
  (depth depth-of set-depth!)
  (weight weight-of set-weight!)
  ;; How much storage had been made when its longest chain was begun, or last
  ;; surveyed; or -1.
  (birth birth-of set-birth!)
  ;; How many nodes may still read it or its views.
  (readers readers-of set-readers!)
  ;; The list of the nodes that pick its results, if it has several; or #f.
  (results known-results set-results!)
  ;; Whether to keep it when it is next computed on the way: #f if nothing is
  ;; known; an omission, once a plan has computed and dropped it; or forgone, if
  ;; a checkpoint will compute it again.
  (reuse reuse-of set-reuse!)
  (donated? donated? set-donated?!)
  ;; The open traces whose inputs it depends on.
  (traces traces-of set-traces!))

;; A plan's dropping of the value in SLOT.  REGRET is the number of its coming
;; runs that are to keep the value after all, since a later plan has needed it;
;; or #f, if it is too large for that.
(define-record-type <omission>
  (make-omission slot regret)
  omission?
  (slot omission-slot)
  (regret omission-regret))

(for-each %declare-record! (list <buffer> <morphism> <omission>))

(define (computed-before? x) (omission? (reuse-of x)))
(define (forgo! x) (set-reuse! x 'forgone))
(define (forgone? x) (eq? (reuse-of x) 'forgone))

(define (never-young! x)
  "Let what has been allocated play no part in when X's graph is cut."
  (set-birth! x -1))

(define (rank-of x) (vector-length (shape-of x)))
(define (size-of x) (shape-size (shape-of x)))
(define (extent-of x axis) (vector-ref (shape-of x) axis))
(define (concrete? x) (and (buffer-of x) #t))
(define (several? x) (pair? (dtype-of x)))

(define (device-of x) (or (placement-of x) cpu-device))
(define (on-host? x) (eq? (device-of x) cpu-device))

(define (mesh-of x)
  "Return the mesh that the morphism X is on, or #f."
  (and (sharding? (placement-of x)) (sharding-mesh (placement-of x))))

(define (axes-of x)
  "Return the name of the mesh axis, or #f, for each axis of the morphism X."
  (if (sharding? (placement-of x))
      (padded-axes (placement-of x) (shape-of x))
      (make-list (rank-of x) #f)))

(define (kind-of x)
  "Return the kind of the primitive that makes X; or #f if it has none."
  (let ((primitive (primitive-of x)))
    (and primitive (primitive-kind primitive))))

(define (quantized? x)
  (eq? (kind-of x) 'quantized))

(define (bytes-of x)
  (if (several? x)
      (apply + (map (lambda (type)
                      (dtype-bytes (car type) (shape-size (cdr type))))
                    (dtype-of x)))
      (dtype-bytes (dtype-of x) (size-of x))))

(define (present-bytes x)
  (present-value (bytes-of x)))

(define (contiguous? x)
  "Return true if X is concrete, with its elements in row-major order."
  (let ((buffer (buffer-of x)))
    (and buffer (contiguous-layout? (shape-of x) (buffer-strides buffer)))))

(define (storage-span x)
  "Return the least position of an element of the concrete X, and one past the
greatest; 0 and 0 if it has none."
  (define buffer (buffer-of x))
  (define (reach extreme)
    (fold (lambda (extent stride position)
            (+ position (extreme 0 (* (1- extent) stride))))
          (buffer-offset buffer)
          (map present-value (vector->list (shape-of x)))
          (vector->list (buffer-strides buffer))))
  (if (zero? (present-value (size-of x)))
      (values 0 0)
      (values (reach min) (1+ (reach max)))))

(define (refuse-donated)
  (raise-morph-error 'donated "the array has been donated"
                     #:hint "use the result of the operation that took it"))

(define (check-usable x)
  "Return the morphism X, unless it has been donated."
  (when (donated? x)
    (refuse-donated))
  x)

(define (traced? object)
  "Return true if OBJECT is a morphism of an open trace.  An operation must then
build a node on it even if it is concrete, instead of going to its storage."
  (and (morphism? object) (pair? (traces-of object))))

(define (without-value? x)
  "Return true if X depends on the stand-ins of an open trace."
  (and (traced? x) (not (every trace-values? (traces-of x)))))

(define (variable-array? object)
  "Like traced?, but true too of shared memory while morph-jit traces."
  (or (traced? object) (and (jit-trace) (morphism? object) (exposed? object))))

(define (being-differentiated? x)
  (and (traced? x)
       (any (lambda (trace) (eq? (trace-kind trace) 'derivative))
            (traces-of x))))

;;; Who else has the storage

(define (base-of x)
  (let ((buffer (buffer-of x)))
    (or (and buffer (buffer-base buffer)) x)))

(define (concrete-view? x)
  (not (eq? (base-of x) x)))

(define (base-buffer buffer)
  (let ((base (buffer-base buffer)))
    (if base (buffer-of base) buffer)))

(define (sized-layout? x)
  "Return true if the strides of the concrete X follow run-time lengths."
  (sized? (shape-of (base-of x))))

(define (add-readers! operands count)
  (when (pair? operands)
    (let ((base (base-of (car operands))))
      (set-readers! base (+ (readers-of base) count)))
    (add-readers! (cdr operands) count)))

(define (buffer-private? buffer)
  (eq? (buffer-access buffer) 'private))

(define (share-buffer! buffer)
  (set-buffer-access! (base-buffer buffer) 'aliased))

(define (frozen-storage buffer)
  (let ((storage (raw-storage buffer)))
    (if (revision? storage) (%settle-revision! storage) storage)))

(define (peek-storage buffer)
  "Return the storage, without marking it as shared: the caller must not keep
it."
  (or (buffer-live (base-buffer buffer)) (frozen-storage buffer)))

(define (buffer-storage buffer)
  "Return BUFFER's storage, which the library never overwrites from now on."
  (share-buffer! buffer)
  (peek-storage buffer))

(define (exposed? x)
  "Return true if a user may write to the memory of X."
  (let ((buffer (buffer-of x)))
    (if buffer
        (buffer-live (base-buffer buffer))
        (and (quantized? x) (any exposed? (operands-of x))))))

(define (expose! x copy)
  "Let users write to the storage of the concrete X and its views, and return X.
If anything else might see that, they move to (COPY storage) first."
  (let* ((base (base-of x))
         (buffer (buffer-of base)))
    (unless (buffer-live buffer)
      (set-buffer-live! buffer
                        (if (or (eq? (buffer-access buffer) 'aliased)
                                (positive? (readers-of base)))
                            (copy (frozen-storage buffer))
                            (frozen-storage buffer))))
    (share-buffer! buffer)
    x))

;;; Concrete morphisms

(define (fixed strides)
  (if (sized? strides) (fix-sizes strides) strides))

(define* (make-concrete dtype shape storage #:optional (offset 0)
                        (strides (contiguous-strides shape))
                        (placement cpu-device))
  "Return a concrete morphism over STORAGE.  The caller has checked the layout,
and calls share-buffer! if something else keeps these elements."
  (%make-concrete dtype shape placement
                  (make-buffer storage offset (fixed strides) #f 'own #f)))

(define (view-buffer x offset strides)
  (let ((buffer (buffer-of x)))
    (when (buffer-private? buffer)
      (set-buffer-access! buffer 'own))
    (make-buffer (raw-storage buffer) offset strides (base-of x) #f #f)))

(define (make-concrete-view x shape offset strides)
  "Return another layout of the storage of the concrete X."
  (%make-concrete (dtype-of x) shape (placement-of x)
                  (view-buffer x (size->integer offset) (fixed strides))))

(define (with-storage model storage)
  "Return a morphism that is like the concrete MODEL, but over STORAGE, which
something else keeps too."
  (let ((buffer (buffer-of model)))
    (make-morphism (dtype-of model) (shape-of model) (placement-of model)
                   (make-buffer storage (buffer-offset buffer)
                                (buffer-strides buffer) #f 'aliased #f)
                   #f #f '() #f #f 0 (hash-of model) 0 (weight-of model) 0 0
                   '())))

(define (sharing-buffer x primitive shape)
  "Return a node of PRIMITIVE and SHAPE, over the buffer of the concrete X."
  (make-morphism (dtype-of x) shape (placement-of x) (buffer-of x) primitive #f
                 '() #f #f 0 (hash-of x) 0 (weight-of x) 0 0 '()))

(define (make-model x shape)
  "Return a node with the dtype and placement of X, and SHAPE, that is only to
be copied and given storage."
  (make-morphism (dtype-of x) shape (placement-of x) #f #f #f '() #f #f 0 0 0 0
                 0 0 '()))

(define (adopt-storage! node buffer)
  "Make NODE concrete, with the storage of BUFFER, which nothing else keeps."
  (let ((strides (fix-sizes (contiguous-strides (shape-of node))))
        (operands (operands-of node)))
    (unless (concrete? node)
      (set-buffer! node (make-buffer (peek-storage buffer) 0 strides #f
                                     (buffer-access (base-buffer buffer)) #f))
      (set-operands! node '())
      (set-argument! node #f)
      (add-readers! operands -1)
      (set-hash! node (%layout-hash (dtype-of node) (shape-of node) strides))
      (set-depth! node 0)
      (set-weight! node (min (present-bytes node) (ash 1 58))))))

(define (compute-from! node operands)
  "Let the abstract NODE read OPERANDS, from which it has the same value."
  (add-readers! operands 1)
  (set-operands! node operands))

(define (with-placement x placement)
  "Return a view of all of X, or a node like it, that has PLACEMENT.  Nothing
moves, and no trace hears of it."
  (let* ((operands (operands-of x))
         (argument (argument-of x))
         (buffer (buffer-of x)))
    (unless buffer
      (add-readers! operands 1))
    (make-morphism (dtype-of x) (shape-of x) placement
                   (and buffer (view-buffer x (buffer-offset buffer)
                                            (buffer-strides buffer)))
                   (primitive-of x) (params-of x) (if buffer '() operands)
                   argument (origin-of x) (seed-of x) (hash-of x) (depth-of x)
                   (weight-of x) (birth-of x) 0 '())))

;;; The one walk over graphs

(define* (fold-graph combine roots #:optional (below operands-of))
  "Return the list of the values of ROOTS.  That of a node is (COMBINE node
values), with the values of the list (BELOW node), and is computed once."
  (define known (make-hash-table))
  (define (value node)
    (let ((entry (hashq-get-handle known node)))
      (if entry
          (cdr entry)
          (hashq-set! known node
                      (combine node (map-in-order value (below node)))))))
  (map-in-order value roots))

(define* (graph-nodes roots #:optional (below operands-of))
  "Return the list of ROOTS and the nodes below them, each after its readers."
  (let ((nodes '()))
    (fold-graph (lambda (node _) (set! nodes (cons node nodes))) roots below)
    nodes))
