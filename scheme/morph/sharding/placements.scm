;;; Where the result of a primitive on a mesh lies.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding placements)
  #:use-module (ice-9 match)
  #:use-module (morph core build)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core placement)
  #:use-module (morph core primitive)
  #:use-module (morph primitives place)
  #:use-module (morph sharding labels)
  #:use-module (morph sharding mesh)
  #:use-module (morph sharding rules)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (composed-results
            node-placement
            row-sharding
            batch-sharding
            sharded-like))

(define (composed-results node operands)
  "Return the list of the results of NODE's composed form."
  (let ((form (planning ((primitive-composed (primitive-of node))
                         operands (params-of node)))))
    (if (list? form) form (list form))))

(define (refuse-misfit x axes)
  (raise-morph-error
   'device "an operand of shape ~a, which is sharded as ~a, would have to be \
redistributed" (vector->list (shape-of x)) (axes-of x)
   #:hint (simple-format #f "move it first with (morph-place x ~a)"
                         (if (any identity axes)
                             (simple-format #f "(sharded mesh '~a)" axes)
                             "(replicated mesh)"))))

(define (results-axes mesh node)
  "Return the mesh axes of each of NODE's results, and its misfit."
  (define operands (operands-of node))
  (if (by-composed-form? node operands)
      (values (map axes-of (composed-results node operands)) #f)
      (let ((split (split-node mesh node operands (argument-of node))))
        (values (split-axes split) (split-misfit split)))))

(define (result-axes mesh node)
  "Return the mesh axes of NODE, which picks one of its operand's results."
  (let ((several (car (operands-of node))))
    (if (eq? (primitive-name (primitive-of several)) 'opaque-tangent)
        '()
        (let-values (((axes misfit) (results-axes mesh several)))
          (list-ref axes (params-of node))))))

(define (node-placement node)
  "Return the placement of the new NODE, whose operands float or are on one
mesh; or else #f."
  (let* ((operands (operands-of node))
         (mesh (any mesh-of operands)))
    (and (every (lambda (x) (or (not (placement-of x)) (eq? (mesh-of x) mesh)))
                operands)
         (find-sharding
          mesh
          (cond ((eq? (primitive-name (primitive-of node)) 'result)
                 (result-axes mesh node))
                ((any split? operands)
                 (let-values (((axes misfit) (results-axes mesh node)))
                   (when (and misfit (not (redistributing?)))
                     (refuse-misfit (car misfit) (cdr misfit)))
                   (car axes)))
                (else '()))))))

;;; For transforms

(define (row-sharding sharding)
  "Return the placement of a row of an array on SHARDING."
  (find-sharding (sharding-mesh sharding)
                 (match (sharding-axes sharding)
                   (() '())
                   ((_ . axes) axes))))

(define (batch-sharding sharding x)
  "Return where to place the batch X so that its rows are on SHARDING."
  (let ((mesh (sharding-mesh sharding))
        (axes (sharding-axes sharding))
        (name (car (axes-of x))))
    (find-sharding mesh (cons (and (eq? (mesh-of x) mesh) (not (memq name axes))
                                   name)
                              axes))))

(define (sharded-like x model)
  "Return X, sharded also as MODEL is, as far as that moves nothing."
  (let* ((mesh (mesh-of model))
         (own (axes-of x)))
    (if (and (placement-of x) (not (eq? (mesh-of x) mesh)))
        x
        (make-place x (find-sharding
                       mesh
                       (map (lambda (name wanted)
                              (or name (and (not (memq wanted own)) wanted)))
                            own (axes-of model)))))))
