;;; The first step of planning: morphisms become values, sorted, with common
;;; terms merged and uses counted.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan values)
  #:use-module (morph core errors)
  #:use-module (morph core hashes)
  #:use-module (morph core placement)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module ((morph graph quantized) #:select (with-parts))
  #:use-module (morph graph stand-in)
  #:use-module (morph plan layouts)
  #:use-module (morph plan template)
  #:use-module (morph primitives map)
  #:use-module ((morph primitives reduce) #:select (empty-reduction))
  #:use-module ((morph primitives view) #:select (permute))
  #:use-module (srfi srfi-1)
  #:autoload (morph primitives quantized readers) (quantized-form)
  #:export (value-id value-kind value-device value-node value-params
            value-operands
            value-dtype value-shape value-size value-strides
            value-slot value-slots value-argument value-argument-slot
            value-call value-cost value-sources value-reduction
            value-uses value-computed?
            value-requests set-value-requests!
            value-buffer set-value-buffer!

            double?
            set-value-uses!
            import-graph node-use
            graph-values set-graph-values! graph-roots graph-frame graph-keys))

(define-record-type <value>
  (make-value id kind device node operands argument argument-slot slot slots
              strides call computed? cost sources reduction uses requests
              buffer)
  value?
  ;; Constants that are equal have the same id; no others do.
  (id value-id)
  ;; leaf, call, or the kind of a primitive that the planner implements.
  (kind value-kind)
  (device value-device)
  (node value-node)
  (operands value-operands)
  ;; For a leaf, its offset; its storage is in the slot before.
  (argument value-argument)
  (argument-slot value-argument-slot)
  ;; The slot of the node to blame for an error in it.
  (slot value-slot)
  ;; Where the frame has the nodes that it stands for.  A part of a composed
  ;; form has none, but the negated slot of the node that it comes from, less 1.
  (slots value-all-slots set-value-slots!)
  (strides value-strides)
  (call value-call)
  ;; Whether an earlier plan has computed it without keeping it.
  (computed? value-computed?)
  ;; The cost of one element, if every map below it is fused.
  (cost value-cost)
  ;; A bit for each stored value that it reads.  Two values may share a bit.
  (sources value-sources)
  ;; The (shape . axes) of a reduction that it is a map of, or #f.
  (reduction value-reduction)
  (uses value-uses set-value-uses!)
  ;; What fusion has been asked for, and the buffer that it is stored in.
  (requests value-requests set-value-requests!)
  (buffer value-buffer set-value-buffer!))

(define (value-params value) (params-of (value-node value)))
(define (value-dtype value) (dtype-of (value-node value)))
(define (value-shape value) (shape-of (value-node value)))
(define (value-size value) (size-of (value-node value)))

(define (value-slots value)
  "Return the frame's slots for the nodes that VALUE stands for."
  (remove negative? (value-all-slots value)))

(define (node-use node operands)
  "Return what a device may decline: NODE's primitive and params, and then the
shapes of the values OPERANDS."
  (cons* (primitive-of node) (params-of node) (map value-shape operands)))

(define-record-type <graph>
  (make-graph frame values roots keys count)
  graph?
  (frame graph-frame)
  ;; Each value comes before its operands.
  (values graph-values set-graph-values!)
  ;; For each root, a list of its slot, its value, and #f; or the order of the
  ;; root's axes, if the value is that permutation of it.
  (roots graph-roots set-graph-roots!)
  ;; The slots of what a run is given: the roots, or a function's arguments.
  (keys graph-keys set-graph-keys!)
  (count graph-count set-graph-count!))

(define (planned-kind node)
  (let* ((primitive (primitive-of node))
         (kind (primitive-kind primitive)))
    (cond ((eq? kind 'check) kind)
          ((eq? kind 'stand-in) (refuse-value node))
          ;; Importing its operand for the device has already moved that.
          ((eq? kind 'place) 'reshape)
          ((or (primitive-lower primitive) (primitive-composed primitive))
           'call)
          (else kind))))

(define (has-starts? kind)
  (memq kind '(view assemble fold)))

(define greatest-cost 1000)

(define (distinct operands)
  (if (and (pair? operands) (pair? (cdr operands))
           (or (pair? (cddr operands)) (eq? (car operands) (cadr operands))))
      (delete-duplicates operands eq?)
      operands))

(define (add-value! graph kind device node operands argument argument-slot slot
                    strides call computed? id)
  (let* ((below (case kind
                  ((map) (distinct operands))
                  ((view reshape check reduce) (list (car operands)))
                  (else '())))
         (value
          (make-value
           (or id (graph-count graph)) kind device node operands argument
           argument-slot (if (negative? slot) (- -1 slot) slot) (list slot)
           strides call computed?
           (if (eq? kind 'reduce)
               0
               (min greatest-cost
                    (fold (lambda (x cost) (+ cost (value-cost x)))
                          (if (eq? kind 'map) (op-cost (params-of node)) 0)
                          below)))
           (cond ((pair? below)
                  (fold (lambda (x bits) (logior bits (value-sources x)))
                        0 below))
                 ((memq kind '(constant iota)) 0)
                 (else (ash 1 (modulo (graph-count graph) 59))))
           (if (eq? kind 'reduce)
               (cons (value-shape (car operands)) (cdr (params-of node)))
               (any value-reduction below))
           0 '() #f)))
    (for-each (lambda (operand)
                (set-value-uses! operand (1+ (value-uses operand))))
              operands)
    (set-graph-count! graph (1+ (graph-count graph)))
    (set-graph-values! graph (cons value (graph-values graph)))
    value))

(define (term-hash node operands argument)
  (fold (lambda (operand hash) (mix-hash hash (value-id operand)))
        (datum-hash (if (inexact-number? argument)
                        (hashv argument #xfffffff)
                        argument)
                    (seed-of node))
        operands))

(define (inexact-number? object)
  (and (number? object) (inexact? object)))

(define (same-term? value device node operands argument)
  (and (eq? (value-device value) device)
       (eq? (primitive-of (value-node value)) (primitive-of node))
       (equal? (value-params value) (params-of node))
       (equal? (value-argument value) argument)
       (list= (lambda (a b) (= (value-id a) (value-id b)))
              (value-operands value) operands)))

(define (merge-into! graph value operands argument argument-slot slot)
  "Let VALUE stand for the node in SLOT too.  The plan then serves only graphs
in which the two nodes' constants and starts are equal, as they are here."
  (define frame (graph-frame graph))
  (for-each (lambda (a b)
              (when (eq? (value-kind a) 'constant)
                (tie! frame (value-argument-slot a) (value-argument-slot b))))
            (value-operands value) operands)
  (when (and (pair? argument) (not (pinned? frame argument-slot)))
    (for-each (lambda (a b) (tie! frame a b))
              (iota (length argument) (value-argument-slot value))
              (iota (length argument) argument-slot)))
  (set-value-slots! value (cons slot (value-all-slots value)))
  value)

;; What a composed form is built on, in place of a value of the graph.
(define-primitive (operand-primitive operand))

(define (plain-form node)
  (and=> (primitive-plain (primitive-of node))
         (lambda (rule) (rule (params-of node)))))

(define (double? dtype)
  (memq dtype '(f64 c64)))

(define (leaves-double? node operands)
  (and (symbol? (dtype-of node))
       (not (double? (dtype-of node)))
       (any (lambda (x) (double? (dtype-of x))) operands)))

(define copy-call (kernel-call 'copy #:contiguous '(0)))

(define (leaf-strides x shape)
  "Return the strides to plan for, of the concrete X, which is taken for SHAPE."
  (let ((strides (buffer-strides (buffer-of x))))
    (cond ((not (sized-layout? x)) strides)
          ((contiguous-layout? (map-sizes present-value shape) strides)
           (contiguous-strides shape))
          (else (list->vector
                 (map (lambda (stride)
                        (if (<= -1 stride 1)
                            stride
                            (make-variable-size #f stride)))
                      (vector->list strides)))))))

(define (import-graph roots declined? single bindings variables)
  "Return the graph of the list of morphisms ROOTS.  A node gets its composed
form if (DECLINED? device node operands).  The devices in the list SINGLE
lack f64, so the host computes their floating nodes that narrow it.  For a
function, BINDINGS is an alist from its inputs to the concrete morphisms to read
in their place, or to themselves for a block's; and VARIABLES lists its run-time
integers; all else is then the same in every run."
  (define frame (make-frame-plan))
  (define graph (make-graph frame '() '() '() 0))
  ;; From each node to an alist from devices to its value there and its slot.
  (define seen (make-hash-table))
  (define terms (make-hash-table))
  (define bound (make-hash-table))

  (define (note! node device imported)
    (hashq-set! seen node (acons device imported (hashq-ref seen node '())))
    imported)

  ;; OWNER is #f for a user's node, and for a part of a composed form the slot
  ;; of the node that it stands for.  DEVICE is where the value is wanted.  A
  ;; floating node is computed there; any other is copied, if it is elsewhere.
  (define (import node owner device)
    (or (assq-ref (hashq-ref seen node '()) device)
        (let* ((operands (operands-of node))
               (argument (argument-of node))
               (buffer (buffer-of node))
               (own (or (placement-of node)
                        (if (or buffer (hashq-ref bound node)
                                (and (memq device single)
                                     (leaves-double? node operands)))
                            cpu-device
                            device))))
          (note! node device
                 (cond ((not (eq? own device))
                        (let ((there (import node owner own)))
                          (cons (moved (car there) device) (cdr there))))
                       (buffer
                        (import-leaf node node owner (or owner bindings)))
                       (else
                        (import-node node operands argument owner device)))))))

  (define (moved value device)
    (add-value! graph 'call device (value-node value) (list value) #f #f
                (- -1 (value-slot value)) #f copy-call #f #f))

  (define (add-slots! node contents owner fixed?)
    (let ((add! (if fixed? add-literal! add-slot!)))
      (let ((slot (add! frame (and (not owner) node))))
        (for-each (lambda (content) (add! frame content)) contents)
        slot)))

  ;; NODE has the type, and ARRAY the storage.
  (define (import-leaf node array owner fixed?)
    (let* ((buffer (buffer-of array))
           (slot (add-slots! array (list ((if fixed? frozen-storage raw-storage)
                                          buffer)
                                         (buffer-offset buffer))
                             owner fixed?))
           (strides (if fixed?
                        (buffer-strides buffer)
                        (leaf-strides array (shape-of node))))
           (typed (if (eq? node array)
                      node
                      (sharing-buffer array (primitive-of array)
                                      (shape-of node)))))
      (if fixed?
          (share-buffer! buffer)
          (add-leaf! frame slot typed strides))
      (cons (add-value! graph 'leaf (device-of array) typed '()
                        (buffer-offset buffer) (+ slot 2)
                        (if owner (- -1 owner) slot) strides #f #f #f)
            slot)))

  ;; The storage of an input of a block comes with each run, and starts at its
  ;; lowest address.
  (define (import-input node)
    (let ((slot (add-slots! node '(#f 0) #f #t))
          (shape (shape-of node))
          (strides (stand-in-strides node)))
      (pin! frame (+ slot 2))
      (cons (add-value! graph 'leaf (device-of node) node '()
                        (if strides (backward-reach shape strides) 0)
                        (+ slot 2) slot (or strides (contiguous-strides shape))
                        #f #f #f)
            slot)))

  (define (check-sizes node given)
    (define (foreign? datum)
      (and (has-sizes? datum)
           (any (lambda (variable)
                  (and (dynamic? variable) (not (memq variable variables))))
                (datum-variables datum))))
    (when (or (foreign? (shape-of node)) (foreign? (params-of node))
              (foreign? given))
      (refuse-run-time-value node)))

  (define (import-node node nodes given owner device)
    (check-sizes node given)
    (let* ((imported (map-in-order (lambda (x) (import x owner device)) nodes))
           (operands (map car imported))
           (kind (planned-kind node))
           (fixed? (or owner bindings))
           ;; A later graph brings the values of its own sizes.
           (argument (if fixed? given (map-sizes present-value given)))
           (arguments (if (has-starts? kind)
                          (length argument)
                          (and (or argument (eq? kind 'constant)) #t)))
           (slot (add-slots! node
                             (case arguments
                               ((#f) '())
                               ((#t) (list argument))
                               (else argument))
                             owner fixed?))
           (computed? (computed-before? node)))
      (when (and fixed? (has-starts? kind))
        (for-each (lambda (slot) (pin! frame slot)) (iota arguments (1+ slot))))
      (unless fixed?
        (add-node! frame slot node computed? (map cdr imported) arguments))
      (cons (intern kind device node nodes operands argument slot
                    ;; A floating node can keep only storage of the host's, and
                    ;; a quantized one none.
                    (or owner (and (or (not (eq? device (device-of node)))
                                       (quantized? node))
                                   slot))
                    computed?)
            slot)))

  (define (intern kind device node nodes operands argument slot owner computed?)
    (let* ((hash (term-hash node operands argument))
           (bucket (hashv-ref terms hash '()))
           (own-slot (if owner (- -1 owner) slot))
           (twin (and (or (not argument) (not (memq kind '(call check))))
                      (not (eq? kind 'blank))
                      (find (lambda (value)
                              (same-term? value device node operands argument))
                            bucket)))
           (form (cond ((eq? kind 'call)
                        (and (any quantized? nodes)
                             (quantized-form node nodes)))
                       ((and (eq? kind 'reduce) (size? (size-of (car nodes)))
                             (zero? (size-of (car nodes))))
                        empty-reduction)
                       (else (and (declined? device #f #f) (plain-form node)))))
           (call (and (not twin) (not form) (memq kind '(call check))
                      (lower node nodes operands device))))
      (define (add! device operands own-slot)
        (add-value! graph kind device node operands argument (1+ slot) own-slot
                    #f call (and computed? (>= own-slot 0))
                    (and twin (value-id twin))))
      (define (on-host values)
        (map (lambda (value) (moved value cpu-device)) values))
      (cond ((and twin (not (eq? kind 'constant)))
             (merge-into! graph twin operands argument (1+ slot) own-slot))
            ((or form (and (eq? kind 'call) (not call)))
             (compose form node nodes operands (or owner slot) own-slot device))
            ((or (eq? device cpu-device) (not (and=> call
                                                     kernel-call-procedure)))
             (let ((value (add! device operands own-slot)))
               (unless twin
                 (hashv-set! terms hash (cons value bucket)))
               value))
            ;; Scheme reads copies of what is on a device.
            ((eq? kind 'check)
             (add! device (cons (car operands) (on-host (cdr operands)))
                   own-slot))
            (else (moved (add! cpu-device (on-host operands)
                               (- -1 (or owner slot)))
                         device)))))

  (define (lower node nodes operands device)
    (let ((rule (primitive-lower (primitive-of node))))
      (and rule
           (not (declined? device node operands))
           (lowering-for device
             (with-origin (origin-of node) (rule nodes (params-of node)))))))

  (define (compose rule node nodes operands owner own-slot device)
    (define (stand-in value)
      (let ((x (with-placement
                (make-node operand-primitive #f '() #f (value-dtype value)
                           (value-shape value) 0)
                device)))
        (note! x device (cons value #f))
        x))
    (define (operand x value)
      (if (quantized? x)
          (with-parts x (map (lambda (part)
                               (stand-in (car (import part owner device))))
                             (operands-of x)))
          (stand-in value)))
    (let* ((form (lowering-for device
                   (composed-form node (planning (map operand nodes operands))
                                  rule)))
           (value (car (import form owner device))))
      (unless (memq (value-kind value) '(leaf constant))
        (set-value-slots! value (cons own-slot (value-all-slots value))))
      value))

  (define (as-stored root value slot)
    (let ((order (and (eq? (value-kind value) 'map) (zero? (value-uses value))
                      (not (value-computed? value))
                      (own-order root (lambda (x) (hashq-ref bound x))))))
      (list slot
            (if order
                (car (import (planning (permute root order)) slot cpu-device))
                value)
            order)))

  (define (bind! binding)
    (hashq-set! bound (car binding) (cdr binding))
    (cdr (note! (car binding) (device-of (cdr binding))
                (if (eq? (car binding) (cdr binding))
                    (import-input (car binding))
                    (import-leaf (car binding) (cdr binding) #f #f)))))

  (let* ((inputs (map-in-order bind! (or bindings '())))
         (imported (map-in-order (lambda (root)
                                   (import root #f (device-of root)))
                                 roots)))
    (set-graph-roots! graph (map-in-order as-stored roots (map car imported)
                                          (map cdr imported)))
    (set-graph-keys! graph
                     (if bindings
                         (append inputs
                                 (map (lambda (size) (size-slot frame size))
                                      variables))
                         (map cdr imported)))
    graph))
