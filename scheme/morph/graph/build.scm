;;; Making nodes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph build)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core hashes)
  #:use-module (morph core placement)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core trace)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (srfi srfi-1)
  #:export (make-node
            apply-primitive
            node-like
            composed-form
            first-operand-type
            identity-primitive
            lazy-copy
            with-shape
            with-fixed-shape
            has-tangent?
            record-node!
            snapshot
            snapshot-current?
            operand-snapshot
            present-view
            planning planning? %planning?
            set-realizer!))

;; The engine lies above this module.  This realizes a list of morphisms.
(define realizer (make-variable #f))

(define (set-realizer! realize-all!)
  (variable-set! realizer realize-all!))

(define (computed node)
  ((variable-ref realizer) (list node))
  node)

(define %planning? (make-thread-local-fluid #f))

(define (planning?)
  (fluid-ref %planning?))

(define-syntax-rule (planning body ...)
  "Evaluate BODY, whose nodes no trace records, and which computes nothing."
  (with-fluids ((%planning? #t)) body ...))

;;; Placements

(define (refuse-placements operands)
  (raise-morph-error 'device "the operands are on different placements: ~a"
                     (string-join
                      (map placement-title
                           (delete-duplicates (filter-map placement-of operands)
                                              eq?))
                      " and ")
                     #:hint "move one with morph-place"))

(define (sharded? x)
  (sharding? (placement-of x)))

(define (reconcile-placements! node operands)
  (define (larger a b) (if (> (present-bytes a) (present-bytes b)) a b))
  (let ((x (find sharded? operands)))
    (set-placement! node
                    (or (and x (mesh-node-placement (placement-of x) node))
                        ;; A body may use several devices.
                        (and (not x)
                             (memq (kind-of node) '(control opaque-tangent))
                             (placement-of (reduce larger #f
                                                   (filter placement-of
                                                           operands))))
                        (refuse-placements operands)))))

;;; Traces

(define (has-tangent? node)
  (and (not (eq? (primitive-jvp (primitive-of node)) 'zero))
       (if (several? node)
           (any (lambda (type) (dtype-inexact? (car type))) (dtype-of node))
           (dtype-inexact? (dtype-of node)))))

(define (join-traces! node entry traces)
  (when (pair? traces)
    (let ((trace (car traces)))
      (when (and (not (memq trace (traces-of node)))
                 (trace-open? trace)
                 (or (not (eq? (trace-kind trace) 'derivative))
                     (has-tangent? node)))
        (set-traces! node (cons trace (traces-of node)))
        (add-entry! trace entry)
        ;; A trace keeps the operands after the node has been realized.
        (add-readers! (entry-operands entry) 1)))
    (join-traces! node entry (cdr traces))))

(define (branch-traces)
  (filter (lambda (trace) (eq? (trace-kind trace) 'branch)) (enclosing-traces)))

(define* (record-node! node operands argument #:optional (others '()))
  "Record NODE, with OPERANDS and ARGUMENT, in the traces of those operands and
in the list OTHERS."
  (let ((entry (make-entry node operands argument)))
    (join-traces! node entry others)
    (let next ((rest operands))
      (when (pair? rest)
        (join-traces! node entry (traces-of (car rest)))
        (next (cdr rest))))))

;;; Operands that a user may write to

(define (with-each-part proc x)
  (if (quantized? x)
      (node-like x (map proc (operands-of x)) #f)
      (proc x)))

(define (present-view x)
  "Return X; or if it is exposed, a morphism over the same memory that is not.
What is built on that must be computed before any user's code runs."
  (with-each-part (lambda (x)
                    (if (exposed? x)
                        (with-storage x (peek-storage (buffer-of x)))
                        x))
                  x))

(define (snapshot-size x)
  (call-with-values (lambda () (storage-span x))
    (lambda (low high) (min (present-value (size-of x)) (- high low)))))

(define (snapshot-bytes x)
  (cond ((not (exposed? x)) 0)
        ((quantized? x) (apply + (map snapshot-bytes (operands-of x))))
        (else (dtype-bytes (dtype-of x) (snapshot-size x)))))

(define (snapshot x)
  "Return X; or if it is exposed, a copy of its present elements."
  ;; An open branch must not record the copy, and make it again later.
  (define (copy x)
    (computed (planning (lazy-copy (present-view x)))))
  (define (copy-span x)
    (define buffer (buffer-of x))
    (define-values (low high) (storage-span x))
    (make-concrete-view
     (copy (make-concrete-view x (vector (- high low)) low #(1)))
     (shape-of x) (- (buffer-offset buffer) low) (buffer-strides buffer)))
  (with-each-part (lambda (x)
                    (cond ((not (exposed? x)) x)
                          ((< (snapshot-size x) (present-value (size-of x)))
                           (copy-span x))
                          (else (copy x))))
                  x))

(define (snapshot-current? copy x)
  (equal? (peek-storage (buffer-of copy))
          (peek-storage (buffer-of (snapshot x)))))

(define (operand-snapshot x)
  "Like snapshot, but tell morph-jit, which gives X itself to each replay."
  (let ((trace (and (exposed? x) (not (quantized? x)) (jit-trace))))
    (if trace
        (let ((earlier (assq-ref (trace-snapshots trace) x)))
          (unless (and earlier (snapshot-current? earlier x))
            (add-snapshot! trace x (snapshot x)))
          ;; A node, so that its views are nodes too.
          (lazy-copy (assq-ref (trace-snapshots trace) x)))
        (snapshot x))))

(define (smaller-than-snapshots? dtype shape operands)
  (and (symbol? dtype)
       (<= (dtype-bytes dtype (present-size shape))
           (apply + (map snapshot-bytes (delete-duplicates operands eq?))))))

;;; Nodes

;; The bits of what %survey-node finds, as in src/guile/graph/nodes.c.
(define donated 1)
(define exposed 2)
(define traced 4)
(define sized 8)
(define traced-size 16)

(define (make-node primitive params operands argument dtype shape seed)
  "Return a morphism that is abstract, unless waiting could change its value.
SEED is a hash of PRIMITIVE and PARAMS.  The node has its operands' placement,
unless its primitive is place."
  (define found (%survey-node operands shape params argument))
  (define (on-mesh?)
    (or (sharding? params) (any sharded? operands)))
  (define (new-node operands)
    (let ((node (%make-node primitive params operands argument dtype shape seed
                            (current-origin))))
      (cond ((eq? (primitive-kind primitive) 'place)
             (set-placement! node params))
            ((or (eq? (placement-of node) #t) (sharded? node))
             (reconcile-placements! node operands)))
      ;; The ranks of a mesh must cut a graph alike.
      (when (and (any-shardings?) (on-mesh?))
        (never-young! node))
      node))
  (define (pending-node operands)
    (let ((node (new-node operands)))
      (when (and (logtest found (logior traced traced-size))
                 (not (planning?)))
        (record-node! node operands argument
                      (if (logtest found traced-size)
                          (append (sizes-traces (list shape params argument))
                                  (if (null? operands) '() (branch-traces)))
                          '())))
      ;; A result cannot be computed before results-of has made its siblings.
      (cond ((eq? (primitive-kind primitive) 'result))
            ((not (primitive-effects? primitive)) (%consider-node! node))
            ((not (or (planning?) (without-value? node))) (computed node)))
      node))
  (cond ((logtest found donated) (refuse-donated))
        ;; A mesh cuts an array by its present lengths.
        ((and (logtest found sized) (on-mesh?))
         (make-node primitive (fix-sizes params) (map with-fixed-shape operands)
                    (fix-sizes argument) (fix-sizes dtype) (fix-sizes shape)
                    seed))
        ((or (not (logtest found exposed))
             (eq? (primitive-kind primitive) 'quantized))
         (pending-node operands))
        ;; A trace needs the operands later, and a mesh needs all its ranks.
        ((and (not (logtest found (logior traced traced-size))) (not (on-mesh?))
              (not (jit-trace)) (smaller-than-snapshots? dtype shape operands))
         (computed (new-node (map present-view operands))))
        (else (pending-node (map operand-snapshot operands)))))

(define* (apply-primitive primitive operands params #:optional argument)
  "Return the morphism for PRIMITIVE of OPERANDS, typed by its rule."
  (call-with-values (lambda () ((primitive-type primitive) operands params))
    (lambda (dtype shape)
      (make-node primitive params operands argument dtype (check-shape shape)
                 (datum-hash params
                             (datum-hash (primitive-name primitive) 0))))))

(define (node-like model operands argument)
  "Return a node with the primitive, params and type of MODEL."
  (make-node (primitive-of model) (params-of model) operands argument
             (dtype-of model) (shape-of model) (seed-of model)))

(define* (composed-form node operands #:optional rule)
  "Return NODE's value on OPERANDS, built from other primitives by RULE or by
its own composed rule.  No trace records it, and nothing is computed."
  (planning
    (with-origin (or (origin-of node) (current-origin))
      ((or rule (primitive-composed (primitive-of node)))
       operands (params-of node)))))

(define (first-operand-type operands params)
  "The type rule of a primitive whose result is like its first operand."
  (values (dtype-of (car operands)) (shape-of (car operands))))

(define (identity-primitive name)
  "Return a new primitive whose value, tangent and batch are its operand's."
  (make-primitive name
                  #:kind 'reshape
                  #:type first-operand-type
                  #:jvp (lambda (operands tangents . _) (car tangents))
                  #:transpose (lambda (cotangent . _) (list cotangent))
                  #:batch (lambda (operands . _) (car operands))))

(define copy-primitive (identity-primitive 'copy))

(define (lazy-copy x)
  "Return a new node with X's elements.  It costs nothing inside an expression;
realized, it has contiguous storage that no write to X changes."
  (apply-primitive copy-primitive (list x) #f))

(define (with-shape x shape)
  "Return X with SHAPE, whose sizes have the values of its own."
  (if (equal? shape (shape-of x))
      x
      (make-node copy-primitive #f (list x) #f (dtype-of x) shape 0)))

(define (with-fixed-shape x)
  "Return X with the present values of its run-time lengths, as integers."
  (let ((buffer (buffer-of x))
        (shape (fix-sizes (shape-of x))))
    (cond ((eq? shape (shape-of x)) x)
          ((and buffer (not (traced? x)))
           (make-concrete-view x shape (buffer-offset buffer)
                               (buffer-strides buffer)))
          (else (with-shape x shape)))))
