;;; Where the result of a primitive on a mesh lies.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding placements)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module ((morph graph results) #:select (->list))
  #:use-module (morph sharding labels)
  #:use-module (morph sharding mesh)
  #:use-module (morph sharding rules)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (node-placement))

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
      (values (map axes-of (->list (composed-form node operands))) #f)
      (let ((split (split-node mesh node operands (argument-of node))))
        (values (split-axes split) (split-misfit split)))))

(define (node-placement node)
  "Return the placement of the new NODE, whose operands float or are on one
mesh; or else #f."
  (let* ((operands (operands-of node))
         (mesh (any mesh-of operands)))
    (and (every (lambda (x) (or (not (placement-of x)) (eq? (mesh-of x) mesh)))
                operands)
         (find-sharding
          mesh
          (cond ((eq? (kind-of node) 'result)
                 (let-values (((axes misfit)
                               (results-axes mesh (car operands))))
                   (list-ref axes (params-of node))))
                ((any split? operands)
                 (let-values (((axes misfit) (results-axes mesh node)))
                   (when (and misfit (not (redistributing?)))
                     (refuse-misfit (car misfit) (cdr misfit)))
                   (car axes)))
                (else '()))))))
