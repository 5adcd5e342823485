;;; The morphism record: a node of an expression graph, or an array with
;;; storage.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core morphism)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:use-module (morph core trace)
  #:use-module ((srfi srfi-1) #:select (delete-duplicates filter-map))
  #:use-module (srfi srfi-9)
  #:export (<morphism>
            morphism?
            dtype-of shape-of rank-of size-of extent-of bytes-of
            placement-of device-of on-host?
            primitive-of params-of operands-of argument-of origin-of
            buffer-of concrete? contiguous?
            seed-of hash-of depth-of weight-of mark-of
            set-weight! set-mark!

            <buffer> buffer-storage buffer-offset buffer-strides

            mix-hash
            datum-hash
            layout-hash
            make-concrete
            with-storage
            with-placement
            make-node
            apply-primitive
            depth-limit
            weight-limit
            set-growth-handler!))

;; STORAGE is a bytevector on the host, and a pointer object on another device.
;; OFFSET and the vector STRIDES count elements.
(define-record-type <buffer>
  (make-buffer storage offset strides)
  buffer?
  (storage buffer-storage)
  (offset buffer-offset)
  (strides buffer-strides))

;; src/guile/graphs.c knows the order of the fields of both records.
;;
;; Another thread may realize a morphism at any time.  That sets the buffer and
;; then clears the operands and the argument, so read those two first, and trust
;; them only if there is still no buffer afterwards.
(define-record-type <morphism>
  (make-morphism dtype shape placement buffer primitive params operands argument
                 origin seed hash depth weight mark)
  morphism?
  (dtype dtype-of)
  (shape shape-of)
  ;; #f if it floats, as numbers and lists do and what is made only of them: it
  ;; goes where its consumer is, and any storage of its own is the host's.
  (placement placement-of set-placement!)
  ;; #f while abstract, as a node with several results always is.
  (buffer buffer-of)
  (primitive primitive-of)
  (params params-of)
  (operands operands-of)
  ;; What may differ between runs of one plan, such as a constant's value.
  (argument argument-of)
  ;; The public operation that made it.
  (origin origin-of)
  ;; Digests of the primitive and params, and of the whole expression's
  ;; structure: only hints for finding its plan.
  (seed seed-of)
  (hash hash-of)
  ;; The longest chain of pending operations, and a bound on the bytes held.
  (depth depth-of)
  (weight weight-of set-weight!)
  ;; #f; computed, once a plan has computed it without keeping it; or used.
  ;; A node with several results has the list of them here.
  (mark mark-of set-mark!))

(define-inlinable (rank-of x) (vector-length (shape-of x)))
(define-inlinable (size-of x) (shape-size (shape-of x)))
(define-inlinable (extent-of x axis) (vector-ref (shape-of x) axis))
(define-inlinable (concrete? x) (and (buffer-of x) #t))

(define-inlinable (device-of x) (or (placement-of x) cpu-device))
(define-inlinable (on-host? x) (eq? (device-of x) cpu-device))

(define (bytes-of x)
  (let ((dtype (dtype-of x)))
    (if (pair? dtype)
        (apply + (map (lambda (type)
                        (* (dtype-size (car type)) (shape-size (cdr type))))
                      dtype))
        (* (dtype-size dtype) (size-of x)))))

(define (contiguous? x)
  "Return true if X is concrete, with its elements in row-major order."
  (let ((buffer (buffer-of x)))
    (and buffer (contiguous-layout? (shape-of x) (buffer-strides buffer)))))

(define-inlinable (mix-hash hash number)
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
  (make-morphism dtype shape placement (make-buffer storage offset strides)
                 #f #f '() #f #f 0 (layout-hash dtype shape strides)
                 0 (* (dtype-size dtype) (shape-size shape)) #f))

(define (with-storage model storage)
  "Return a morphism that is like the concrete MODEL, but over STORAGE."
  (let ((buffer (buffer-of model)))
    (make-morphism (dtype-of model) (shape-of model) (placement-of model)
                   (make-buffer storage (buffer-offset buffer)
                                (buffer-strides buffer))
                   #f #f '() #f #f 0 (hash-of model) 0 (weight-of model) #f)))

(define (with-placement x placement)
  "Return a twin of X with PLACEMENT.  Nothing moves, and no trace hears of it."
  (let* ((operands (operands-of x))
         (argument (argument-of x))
         (buffer (buffer-of x)))
    (make-morphism (dtype-of x) (shape-of x) placement buffer (primitive-of x)
                   (params-of x) (if buffer '() operands) argument (origin-of x)
                   (seed-of x) (hash-of x) (depth-of x) (weight-of x) #f)))

;; A node that passes either limit is shown to the engine, which may realize it
;; or its operands, so that a loop that never calls realize stays small.
(define depth-limit 256)
(define weight-limit (* 128 1024 1024))
(define growth-handler (make-variable identity))

(define (set-growth-handler! procedure)
  (variable-set! growth-handler procedure))

(define (refuse-placements operands)
  (raise-morph-error 'device "the operands are on different placements: ~a"
                     (string-join (map placement-title
                                       (delete-duplicates
                                        (filter-map (lambda (x) (placement-of x))
                                                    operands)
                                        eq?))
                                  " and ")
                     #:hint "move one with morph-place"))

(define (make-node primitive params operands argument dtype shape seed)
  "Return an abstract morphism.  SEED is a hash of PRIMITIVE and PARAMS.  It is
where its operands are, unless its primitive is place."
  (let ((node (or (%make-node <morphism> primitive params operands argument
                              dtype shape seed (current-origin))
                  (refuse-placements operands))))
    (when (eq? (primitive-name primitive) 'place)
      (set-placement! node params))
    (when (recording?)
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
