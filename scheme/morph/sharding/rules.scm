;;; Finding a node's sharding rule.  Most follow from what a primitive says of
;;; its axes.  Those that move data between shards themselves are listed here.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding rules)
  #:use-module (morph core shapes)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives labels)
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

(define (labelled-rule mesh node operands argument)
  (call-with-values
      (lambda ()
        ((or (primitive-labels (primitive-of node)) whole-labels)
         (map shape-of operands) (map cdr (result-types node))
         (params-of node)))
    (lambda (labels result-labels)
      (by-labels mesh node operands argument labels result-labels))))

(define (rule-of node)
  (case (kind-of node)
    ((view) view-rule)
    ((reshape) (lambda (mesh node operands argument)
                 ((if (shape=? (shape-of node) (shape-of (car operands)))
                      passing-rule
                      reshape-rule)
                  mesh node operands argument)))
    ((check) passing-rule)
    ((assemble) assemble-rule)
    ((fold) fold-rule)
    ((reduce) reduce-rule)
    ((scan) scan-rule)
    ((gather) gather-rule)
    ((scatter) scatter-rule)
    ((random) random-rule)
    (else (cond ((primitive-elementwise? (primitive-of node)) elementwise-rule)
                ((primitive-labels (primitive-of node)) labelled-rule)
                (else #f)))))

(define (by-composed-form? node operands)
  "Return true if NODE is sharded as its composed form, for lack of a rule."
  (and (not (rule-of node))
       (primitive-composed (primitive-of node))
       (any split? operands)))

(define (split-node mesh node operands argument)
  "Return the split of NODE on MESH.  Without a rule, it needs whole OPERANDS."
  ((or (rule-of node) labelled-rule) mesh node operands argument))
