;;; The first step of planning: morphisms become values, sorted, with common
;;; terms merged and uses counted.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine graph)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core placement)
  #:use-module (morph core primitive)
  #:use-module ((morph core quantized) #:select (quantized? with-parts))
  #:use-module (morph core records)
  #:use-module (morph engine template)
  #:use-module (morph primitives map)
  #:use-module (srfi srfi-1)
  #:autoload (morph primitives plain) (plain-form)
  #:export (value-id value-kind value-device value-node value-params
            value-operands
            value-dtype value-shape value-size value-strides
            value-slot value-slots value-argument value-argument-slot
            value-call value-cost value-sources value-reduction
            value-uses value-computed?
            value-requests set-value-requests!
            value-home set-value-home!

            double?
            import-graph
            graph-values graph-roots graph-frame
            graph-literal! graph-pin! graph-pinned? graph-template
            planning?))

(define-record-type <value>
  (make-value id kind device node operands argument argument-slot slots strides
              call computed? cost sources reduction uses requests home)
  value?
  ;; Constants that are equal have the same id; no others do.
  (id value-id)
  ;; leaf, call, or the name of a primitive that the planner knows.
  (kind value-kind)
  (device value-device)
  (node value-node)
  (operands value-operands)
  ;; For a leaf, its offset; its storage is in the slot before.
  (argument value-argument)
  (argument-slot value-argument-slot)
  ;; Where the frame has the nodes that it stands for.  A part of a composed
  ;; form has none, but the negated slot of the node that it comes from, less 1.
  (slots value-all-slots set-value-slots!)
  (strides value-strides)
  (call value-call)
  ;; Whether an earlier plan has computed it without keeping it.
  (computed? value-computed?)
  ;; Of one element, were every map below it fused.
  (cost value-cost)
  ;; A bit for each stored value that it reads; bits are shared by chance.
  (sources value-sources)
  ;; The (shape . axes) of a reduction that it is a map of, or #f.
  (reduction value-reduction)
  (uses value-uses set-value-uses!)
  ;; What fusion has been asked for, and the buffer that it is stored in.
  (requests value-requests set-value-requests!)
  (home value-home set-value-home!))

(define (value-params value) (params-of (value-node value)))
(define (value-dtype value) (dtype-of (value-node value)))
(define (value-shape value) (shape-of (value-node value)))
(define (value-size value) (size-of (value-node value)))

(define (value-slots value)
  "Return the frame's slots for the nodes that VALUE stands for."
  (remove negative? (value-all-slots value)))

(define (value-slot value)
  "Return the slot of the node to blame for an error in VALUE."
  (let ((slot (last (value-all-slots value))))
    (if (negative? slot) (- -1 slot) slot)))

(define-record-type <graph>
  (make-graph values roots root-slots entries contents literals size pins ties
              count)
  graph?
  ;; Each value comes before its operands.
  (values graph-values set-graph-values!)
  (roots graph-roots set-graph-roots!)
  (root-slots graph-root-slots set-graph-root-slots!)
  (entries graph-entries set-graph-entries!)
  ;; The frame for this graph, backwards, and the part of it that never changes.
  (contents graph-contents set-graph-contents!)
  (literals graph-literals set-graph-literals!)
  (size graph-size set-graph-size!)
  (pins graph-pins)
  (ties graph-ties set-graph-ties!)
  (count graph-count set-graph-count!))

(define (add-slot! graph content)
  (let ((slot (graph-size graph)))
    (set-graph-contents! graph (cons content (graph-contents graph)))
    (set-graph-size! graph (1+ slot))
    slot))

(define (graph-literal! graph content)
  "Return a new slot that holds CONTENT at the start of every run."
  (let ((slot (add-slot! graph content)))
    (when content
      (set-graph-literals! graph (acons slot content (graph-literals graph))))
    slot))

(define (graph-pin! graph slot)
  "Let the plan rely on the value that SLOT has in this graph."
  (hashv-set! (graph-pins graph) slot #t))

(define (graph-pinned? graph slot)
  (hashv-ref (graph-pins graph) slot))

(define (graph-frame graph)
  (list->vector (reverse (graph-contents graph))))

(define (graph-template graph frame)
  "Return the template of GRAPH, whose frame is FRAME."
  (make-template (graph-root-slots graph)
                 (graph-entries graph)
                 (graph-size graph)
                 (graph-literals graph)
                 (hash-map->list (lambda (slot _)
                                   (cons slot (vector-ref frame slot)))
                                 (graph-pins graph))
                 (graph-ties graph)))

(define (kind-of node)
  (let* ((primitive (primitive-of node))
         (name (primitive-name primitive)))
    (cond ((eq? name 'check) name)
          ;; Its operand has been moved by then.
          ((eq? name 'place) 'reshape)
          ((or (primitive-lower primitive) (primitive-composed primitive))
           'call)
          (else name))))

(define (has-starts? kind)
  (memq kind '(view assemble fold)))

(define greatest-cost 1000)

(define (add-value! graph kind device node operands argument argument-slot slot
                    strides call computed? id)
  (define (through? . kinds) (memq kind kinds))
  (let* ((below (case kind
                  ((map) (delete-duplicates operands eq?))
                  ((view reshape check reduce) (list (car operands)))
                  (else '())))
         (value
          (make-value
           (or id (graph-count graph)) kind device node operands argument
           argument-slot (list slot) strides call computed?
           (if (eq? kind 'reduce)
               0
               (min greatest-cost
                    (apply + (if (eq? kind 'map) (op-cost (params-of node)) 0)
                           (map value-cost below))))
           (cond ((pair? below) (apply logior (map value-sources below)))
                 ((through? 'constant 'iota) 0)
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
  "Let VALUE stand for another node too.  That holds only while the run-time
numbers that happen to be equal stay so."
  (define (tie! a b)
    (unless (= a b)
      (set-graph-ties! graph (acons a b (graph-ties graph)))))
  (for-each (lambda (a b)
              (when (eq? (value-kind a) 'constant)
                (tie! (value-argument-slot a) (value-argument-slot b))))
            (value-operands value) operands)
  (when (pair? argument)
    (for-each tie!
              (iota (length argument) (value-argument-slot value))
              (iota (length argument) argument-slot)))
  (set-value-slots! value (cons slot (value-all-slots value)))
  value)

;; True while a composed form is being built.
(define planning? (make-fluid #f))

;; What a composed form is built on, in place of a value of the graph.
(define-primitive (operand-primitive operand))

(define quantized-form
  (deferred-rule (morph primitives quantized readers) quantized-form))

(define (double? dtype)
  (memq dtype '(f64 c64)))

(define (leaves-double? node operands)
  (and (symbol? (dtype-of node))
       (not (double? (dtype-of node)))
       (any (lambda (x) (double? (dtype-of x))) operands)))

(define copy-call (kernel-call 'copy #:contiguous '(0)))

(define (import-graph roots declined? single bindings)
  "Return the graph of the list of morphisms ROOTS.  A node gets its composed
form if (DECLINED? device primitive params).  For the list of devices SINGLE,
the host rounds what floats in f64.  BINDINGS is an alist from nodes to the
concrete morphisms to read in their place; these take the frame's first slots,
in order."
  (define graph
    (make-graph '() '() '() '() '() '() 0 (make-hash-table) '() 0))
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
                       (buffer (import-leaf node buffer owner))
                       (else
                        (import-node node operands argument owner device)))))))

  (define (moved value device)
    (add-value! graph 'call device (value-node value) (list value) #f #f
                (- -1 (value-slot value)) #f copy-call #f #f))

  (define (add-slots! node contents owner)
    (let ((slot (add-slot! graph (and (not owner) node))))
      (for-each (lambda (content)
                  ((if owner graph-literal! add-slot!) graph content))
                contents)
      slot))

  (define (add-entry! entry)
    (set-graph-entries! graph (cons entry (graph-entries graph))))

  (define (import-leaf node buffer owner)
    (let ((slot (add-slots! node (list (peek-storage buffer)
                                       (buffer-offset buffer))
                            owner)))
      (unless owner
        (add-entry! (leaf-entry slot node buffer)))
      (cons (add-value! graph 'leaf (device-of node) node '()
                        (buffer-offset buffer) (+ slot 2)
                        (if owner (- -1 owner) slot) (buffer-strides buffer)
                        #f #f #f)
            slot)))

  (define (import-node node nodes argument owner device)
    (let* ((imported (map-in-order (lambda (x) (import x owner device)) nodes))
           (operands (map car imported))
           (kind (kind-of node))
           (arguments (if (has-starts? kind)
                          (length argument)
                          (and (or argument (eq? kind 'constant)) #t)))
           (slot (add-slots! node
                             (case arguments
                               ((#f) '())
                               ((#t) (list argument))
                               (else argument))
                             owner))
           (computed? (eq? (mark-of node) 'computed)))
      (unless owner
        (add-entry! (node-entry slot node computed? (map cdr imported)
                                arguments)))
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
                      (find (lambda (value)
                              (same-term? value device node operands argument))
                            bucket)))
           (form (if (eq? kind 'call)
                     (and (any (lambda (x) (quantized? x)) nodes)
                          (quantized-form node nodes))
                     (and (declined? device #f #f) (plain-form node))))
           (call (and (not twin) (not form) (memq kind '(call check))
                      (lower node nodes device))))
      (define (add! device operands own-slot)
        (add-value! graph kind device node operands argument (1+ slot) own-slot
                    #f call (and computed? (>= own-slot 0))
                    (and twin (value-id twin))))
      (define (on-host values)
        (map (lambda (value) (moved value cpu-device)) values))
      (cond ((and twin (not (eq? kind 'constant)))
             (merge-into! graph twin operands argument (1+ slot) own-slot))
            ((or form (and (eq? kind 'call) (not call)))
             (compose (or form (primitive-composed (primitive-of node)))
                      node nodes operands (or owner slot) own-slot device))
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

  (define (lower node nodes device)
    (let ((rule (primitive-lower (primitive-of node))))
      (and rule
           (not (declined? device (primitive-of node) (params-of node)))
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
    (let* ((form (with-fluids ((planning? #t))
                   (lowering-for device
                     (with-origin (origin-of node)
                       (rule (map operand nodes operands) (params-of node))))))
           (value (car (import form owner device))))
      (unless (memq (value-kind value) '(leaf constant))
        (set-value-slots! value (cons own-slot (value-all-slots value))))
      value))

  (for-each (lambda (binding)
              (hashq-set! bound (car binding) #t)
              (note! (car binding) (device-of (cdr binding))
                     (import-leaf (cdr binding) (buffer-of (cdr binding)) #f)))
            bindings)
  (let ((imported (map-in-order (lambda (root)
                                  (import root #f (device-of root)))
                                roots)))
    (set-graph-roots! graph (map (lambda (pair) (cons (cdr pair) (car pair)))
                                 imported))
    (set-graph-root-slots! graph (map cdr imported))
    graph))
