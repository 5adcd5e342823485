;;; The morphism record: a node of an expression graph, or an array with
;;; storage.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core morphism)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core primitive)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core trace)
  #:use-module ((srfi srfi-1) #:select (any delete-duplicates filter-map))
  #:export (<morphism>
            morphism?
            dtype-of shape-of rank-of size-of extent-of bytes-of
            placement-of device-of on-host?
            primitive-of params-of operands-of argument-of origin-of
            buffer-of concrete? contiguous?
            seed-of hash-of depth-of weight-of mark-of
            readers-of tag-of bounds-of donated? check-usable refuse-donated
            set-weight! set-mark! set-tag! set-buffer! set-primitive!

            <buffer> buffer-storage buffer-offset buffer-strides
            peek-storage buffer-private? share-buffer!

            mix-hash
            datum-hash
            layout-hash
            make-concrete
            with-storage
            with-placement
            with-bounds
            make-offer
            adopt-storage!
            make-node
            apply-primitive
            first-operand-type
            depth-limit
            weight-limit
            set-growth-handler!
            set-tag-handler!))

;; STORAGE is a bytevector on the host, a pointer object on another device, and
;; the list of this process's shards on a mesh.  OFFSET and the vector STRIDES
;; count elements.  Storage is PRIVATE? while one morphism has all of it, in
;; order, and it has been given to nothing else.
(define-record-type <buffer>
  (make-buffer storage offset strides private?)
  buffer?
  ;; For those that keep nothing of it.
  (storage peek-storage)
  (offset buffer-offset)
  (strides buffer-strides)
  (private? buffer-private? set-buffer-private?!))

(define (share-buffer! buffer)
  (set-buffer-private?! buffer #f))

(define (buffer-storage buffer)
  "Return BUFFER's storage, which no donation may overwrite from now on."
  (share-buffer! buffer)
  (peek-storage buffer))

;; src/guile/graphs.c knows the order of the fields of both records.
;;
;; Another thread may realize a morphism at any time.  That sets the buffer and
;; then clears the operands and the argument, so read those two first, and trust
;; them only if there is still no buffer afterwards.
(define-record-type <morphism>
  (make-morphism dtype shape placement buffer primitive params operands argument
                 origin seed hash depth weight mark readers tag)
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
  ;; #f; computed, once a plan has computed it without keeping it; or used.
  ;; A node with several results has the list of them here.
  (mark mark-of set-mark!)
  ;; How many nodes may still read it.
  (readers readers-of set-readers!)
  ;; #f; donated; a vector with the extent that bounds each axis, or #f; or #t
  ;; if it has no bounded axis, but is computed from one.
  (tag tag-of set-tag!))

(define (bounds-of x)
  (let ((tag (tag-of x)))
    (and (vector? tag) tag)))

(define (donated? x)
  (eq? (tag-of x) 'donated))

(define (refuse-donated)
  (raise-morph-error 'donated "the array has been donated"
                     #:hint "use the result of the operation that took it"))

(define (check-usable x)
  "Return the morphism X, unless it has been donated."
  (when (donated? x)
    (refuse-donated))
  x)

(define (add-readers! operands count)
  (for-each (lambda (x) (set-readers! x (+ (readers-of x) count))) operands))

(define (rank-of x) (vector-length (shape-of x)))
(define (size-of x) (shape-size (shape-of x)))
(define (extent-of x axis) (vector-ref (shape-of x) axis))
(define (concrete? x) (and (buffer-of x) #t))

(define (device-of x) (or (placement-of x) cpu-device))
(define (on-host? x) (eq? (device-of x) cpu-device))

(define (bytes-of x)
  (let ((dtype (dtype-of x)))
    (if (pair? dtype)
        (apply + (map (lambda (type)
                        (dtype-bytes (car type) (shape-size (cdr type))))
                      dtype))
        (dtype-bytes dtype (size-of x)))))

(define (contiguous? x)
  "Return true if X is concrete, with its elements in row-major order."
  (let ((buffer (buffer-of x)))
    (and buffer (contiguous-layout? (shape-of x) (buffer-strides buffer)))))

(define (mix-hash hash number)
  ;; The masks let the compiler keep all of this in machine integers.
  (let ((hash (logand hash #xfffffff)))
    (logand (+ (ash hash 5) hash (ash hash -19) (logand number #xfffffff))
            #xfffffff)))

(define (datum-hash datum hash)
  "Mix DATUM into HASH.  Guile's own hash ignores most of a long list."
  (cond ((exact-integer? datum) (mix-hash hash datum))
        ((pair? datum) (datum-hash (cdr datum) (datum-hash (car datum) hash)))
        ((vector? datum)
         (let loop ((i 0) (hash hash))
           (if (< i (vector-length datum))
               (loop (1+ i) (datum-hash (vector-ref datum i) hash))
               hash)))
        ((symbol? datum) (mix-hash hash (symbol-hash datum)))
        (else (mix-hash hash (if datum 1 2)))))

(define (layout-hash dtype shape strides)
  (datum-hash strides (datum-hash shape (datum-hash dtype 0))))

(define* (make-concrete dtype shape storage #:optional (offset 0)
                        (strides (contiguous-strides shape))
                        (placement cpu-device))
  "Return a concrete morphism over STORAGE.  The caller has checked the layout."
  (make-morphism dtype shape placement (make-buffer storage offset strides #f)
                 #f #f '() #f #f 0 (layout-hash dtype shape strides)
                 0 (dtype-bytes dtype (shape-size shape)) #f 0 #f))

(define* (with-storage model storage #:optional private?)
  "Return a morphism that is like the concrete MODEL, but over STORAGE."
  (let ((buffer (buffer-of model)))
    (make-morphism (dtype-of model) (shape-of model) (placement-of model)
                   (make-buffer storage (buffer-offset buffer)
                                (buffer-strides buffer) private?)
                   #f #f '() #f #f 0 (hash-of model) 0 (weight-of model) #f 0
                   (bounds-of model))))

(define (with-bounds x bounds)
  "Return a twin of the concrete X whose axes have the vector BOUNDS."
  (let ((twin (with-storage x (buffer-storage (buffer-of x)))))
    (set-tag! twin bounds)
    twin))

(define (make-offer x)
  "Return a twin of the concrete X with its very buffer, and the params offer.
Its hash is its own, so that it finds the plans that were made for offers."
  (make-morphism (dtype-of x) (shape-of x) (placement-of x) (buffer-of x) #f
                 'offer '() #f #f 0
                 (mix-hash (layout-hash (dtype-of x) (shape-of x)
                                        (buffer-strides (buffer-of x)))
                           1)
                 0 (weight-of x) #f 0 (bounds-of x)))

(define (adopt-storage! node buffer)
  "Make NODE concrete, with the storage of BUFFER, which nothing else keeps."
  (let ((strides (contiguous-strides (shape-of node)))
        (operands (operands-of node)))
    (unless (concrete? node)
      (set-buffer! node (make-buffer (peek-storage buffer) 0 strides
                                     (buffer-private? buffer)))
      (set-operands! node '())
      (set-argument! node #f)
      (add-readers! operands -1)
      (set-hash! node (layout-hash (dtype-of node) (shape-of node) strides))
      (set-depth! node 0)
      (set-weight! node (bytes-of node)))))

(define (with-placement x placement)
  "Return a twin of X with PLACEMENT.  Nothing moves, and no trace hears of it."
  (let* ((operands (operands-of x))
         (argument (argument-of x))
         (buffer (buffer-of x)))
    (if buffer (share-buffer! buffer) (add-readers! operands 1))
    (make-morphism (dtype-of x) (shape-of x) placement buffer (primitive-of x)
                   (params-of x) (if buffer '() operands) argument (origin-of x)
                   (seed-of x) (hash-of x) (depth-of x) (weight-of x) #f 0
                   (tag-of x))))

;; A node that passes either limit is shown to the engine, which may realize it
;; or its operands, so that a loop that never calls realize stays small.
(define depth-limit 256)
(define weight-limit (* 64 1024 1024))
(define growth-handler (make-variable identity))

(define (set-growth-handler! procedure)
  (variable-set! growth-handler procedure))

;; This is called with a new node, its operands and its argument if one of those
;; operands has a tag.
(define tag-handler (make-variable #f))

(define (set-tag-handler! procedure)
  (variable-set! tag-handler procedure))

(define (refuse-placements operands)
  (raise-morph-error 'device "the operands are on different placements: ~a"
                     (string-join
                      (map placement-title
                           (delete-duplicates (filter-map placement-of operands)
                                              eq?))
                      " and ")
                     #:hint "move one with morph-place"))

(define placement-on-mesh
  (deferred-rule (morph sharding placements) node-placement))

(define (reconcile-placements! node operands)
  (set-placement! node (or (and (any (lambda (x) (sharding? (placement-of x)))
                                     operands)
                                (placement-on-mesh node))
                           (refuse-placements operands))))

(define (make-node primitive params operands argument dtype shape seed)
  "Return an abstract morphism.  SEED is a hash of PRIMITIVE and PARAMS.  It is
where its operands are, unless its primitive is place."
  (let ((node (%make-node <morphism> primitive params operands argument
                          dtype shape seed (current-origin))))
    (cond ((eq? (primitive-name primitive) 'place) (set-placement! node params))
          ((or (eq? (placement-of node) #t) (sharding? (placement-of node)))
           (reconcile-placements! node operands)))
    (when (tag-of node)
      ((variable-ref tag-handler) node operands argument))
    (when (recording?)
      ;; A trace keeps the operands after the node has been realized.
      (add-readers! operands 1)
      (record-node! node operands argument))
    (when (or (> (depth-of node) depth-limit) (> (weight-of node) weight-limit))
      ((variable-ref growth-handler) node))
    node))

(define* (apply-primitive primitive operands params #:optional argument)
  "Return the abstract morphism for PRIMITIVE of OPERANDS, typed by its rule."
  (call-with-values (lambda () ((primitive-type primitive) operands params))
    (lambda (dtype shape)
      (make-node primitive params operands argument dtype (check-shape shape)
                 (datum-hash params
                             (datum-hash (primitive-name primitive) 0))))))

(define (first-operand-type operands params)
  "The type rule of a primitive whose result is like its first operand."
  (values (dtype-of (car operands)) (shape-of (car operands))))
