;;; Each primitive's sharding rule.  They stand here, by the primitives' names,
;;; so that a program without meshes loads none of them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding rules)
  #:use-module (ice-9 match)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding indices)
  #:use-module (morph sharding labels)
  #:use-module (morph sharding mesh)
  #:use-module (morph sharding random)
  #:use-module (morph sharding reductions)
  #:use-module (morph sharding shards)
  #:use-module (morph sharding windows)
  #:use-module (srfi srfi-1)
  #:export (split-node
            by-composed-form?))

(define (elementwise-rule mesh node operands argument)
  (by-elements mesh node operands
               (map (lambda (x) (lined-up x (shape-of node))) operands)
               (lambda (operands box)
                 (if (box-empty? box)
                     (zeros (dtype-of node) (box-shape box))
                     (car (rebuild node operands argument
                                   (list (box-shape box))))))))

(define (passing-rule mesh node operands argument)
  "The rule of a NODE that has its first operand's value, and waits for others."
  (define (window read box-of)
    (define (read-own x)
      (read x (lambda (position)
                (mesh-box mesh (axes-of x) (shape-of x) position))))
    (let ((shards (read (car operands) box-of)))
      (apply map-shards
             (lambda (position x . others)
               (car (rebuild node (cons x others) argument
                             (list (shape-of x)))))
             mesh shards (map-in-order read-own (cdr operands)))))
  (by-windows mesh node (axes-of (car operands)) #f window))

(define (labelled-rule labels-of)
  "Return the rule with the labels that (LABELS-OF node operands) returns as two
values: the operands', and the results'."
  (lambda (mesh node operands argument)
    (call-with-values (lambda () (labels-of node operands))
      (lambda (labels result-labels)
        (by-labels mesh node operands argument labels result-labels)))))

(define (label-shapes node operands labels-of)
  "Return the labels of OPERANDS and NODE's results, by (LABELS-OF shape)."
  (values (map (lambda (x) (labels-of (shape-of x))) operands)
          (map (lambda (type) (labels-of (cdr type))) (result-types node))))

(define (batch-labels node operands batch)
  "Label the first axes, whose extents are the list BATCH, where an operand or
result is not broadcast along them."
  (label-shapes node operands
                (lambda (shape)
                  (map (lambda (extent axis)
                         (and (< axis (length batch))
                              (= extent (list-ref batch axis))
                              axis))
                       (vector->list shape) (iota (vector-length shape))))))

(define (whole-labels node operands)
  (batch-labels node operands '()))

(define (leading-labels inner)
  "Return the labelling of a primitive that works on the last INNER axes."
  (lambda (node operands)
    (batch-labels node operands
                  (drop-right (vector->list (cdar (result-types node)))
                              inner))))

(define (matrix-labels node operands)
  (batch-labels node operands
                (drop-right (vector->list (shape-of (car operands))) 2)))

(define (fourier-labels node operands)
  (label-shapes node operands
                (lambda (shape)
                  (map (lambda (axis)
                         (and (not (= axis (second (params-of node)))) axis))
                       (iota (vector-length shape))))))

(define (contract-labels node operands)
  (match (cons (params-of node) operands)
    (((_ (a-terms b-terms) (a-batch b-batch) _ #f) a b)
     (let* ((paired (map cons (append b-terms b-batch)
                         (append a-terms a-batch)))
            (own (lambda (axis) (+ (rank-of a) axis))))
       (values (list (iota (rank-of a))
                     (map (lambda (axis) (or (assv-ref paired axis) (own axis)))
                          (iota (rank-of b))))
               (list (append a-batch
                             (other-axes (map cdr paired) (rank-of a))
                             (map own (other-axes (map car paired)
                                                  (rank-of b))))))))
    ;; Segments of rows, or of terms, keep that axis whole.
    (((_ _ _ _ 'rows) . _) (values '((#f 0) (#f 0 1) (#f)) '((#f 1))))
    (((_ _ _ _ 'contracting) . _) (values '((0 #f) (#f 1) (#f)) '((#f 0 1))))))

(define (convolution-labels rank groups)
  "Return the labels of the images, filters and results, each of RANK."
  (let ((spatial (make-list (- rank 2) #f))
        (in (and (= groups 1) 1))
        (out (and (= groups 1) 2)))
    (list (cons* 0 in spatial) (cons* out in spatial) (cons* 0 out spatial))))

(define (forward-convolution-labels node operands)
  (match (convolution-labels (rank-of node) (first (params-of node)))
    ((images filters results) (values (list images filters) (list results)))))

(define (filter-gradient-labels node operands)
  (match (convolution-labels (rank-of node) (second (params-of node)))
    ((images filters results) (values (list images results) (list filters)))))

(define rules
  `((map . ,elementwise-rule)
    (callback . ,elementwise-rule)
    (view . ,view-rule)
    (reshape . ,(lambda (mesh node operands argument)
                  ((if (shape=? (shape-of node) (shape-of (car operands)))
                       passing-rule
                       reshape-rule)
                   mesh node operands argument)))
    (assemble . ,assemble-rule)
    (fold . ,fold-rule)
    (reduce . ,reduce-rule)
    (scan . ,scan-rule)
    (gather . ,gather-rule)
    (scatter . ,scatter-rule)
    (random . ,random-rule)
    (check . ,passing-rule)
    (contract . ,(labelled-rule contract-labels))
    (convolution . ,(labelled-rule forward-convolution-labels))
    (filter-gradient . ,(labelled-rule filter-gradient-labels))
    (attention . ,(labelled-rule (leading-labels 2)))
    (attention-backward . ,(labelled-rule (leading-labels 2)))
    (sort . ,(labelled-rule (leading-labels 1)))
    (search . ,(labelled-rule (leading-labels 1)))
    (reinterpret . ,(labelled-rule (leading-labels 1)))
    (fourier . ,(labelled-rule fourier-labels))
    (lapack . ,(labelled-rule matrix-labels))))

(define (rule-of node)
  (assq-ref rules (kind-of node)))

(define (by-composed-form? node operands)
  "Return true if NODE is sharded as its composed form, for lack of a rule."
  (and (not (rule-of node))
       (primitive-composed (primitive-of node))
       (any split? operands)))

(define (split-node mesh node operands argument)
  "Return the split of NODE on MESH.  Without a rule, it needs whole OPERANDS."
  ((or (rule-of node) (labelled-rule whole-labels))
   mesh node operands argument))
