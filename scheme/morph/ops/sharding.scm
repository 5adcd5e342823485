;;; Public procedures: meshes of devices, and arrays that are spread over them.
;;; The modules of sharding/ are loaded when the first mesh is made.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops sharding)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core placement)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph primitives alias)
  #:use-module (morph run realize)
  #:autoload (morph sharding mesh) (->mesh ->sharding)
  #:autoload (morph sharding run) (mesh-operations)
  #:export (make-mesh
            sharded
            replicated
            morph-local))

(define-operation (make-mesh devices shape names)
  "Return the mesh that arranges the list @var{devices}, in row-major order, in
@var{shape}.  @var{names} has a symbol for each of its axes."
  (make-plain! shape)
  (->mesh mesh-operations devices shape names))

(define-operation (sharded mesh axes)
  "Return the placement that cuts an array into blocks over @var{mesh}.  For
each of the array's first axes, @var{axes} has the name of the mesh axis to cut
it along, or @code{#f} to keep it whole."
  (->sharding mesh axes))

(define-operation (replicated mesh)
  "Return the placement that gives each device of @var{mesh} a whole array."
  (->sharding mesh '()))

(define-operation (morph-local x)
  "Realize @var{x}, and return the list of the shards that this process holds,
each on its device.  An array that is not on a mesh is its own only shard."
  (let ((x (->morphism x)))
    (cond ((not (sharding? (placement-of x))) (list (realized x)))
          ((traced? x)
           (raise-morph-error 'unsupported "the array depends on a traced \
argument, and its shards would not"
                              #:hint "take them outside the traced procedure"))
          (else (map alias (buffer-storage (buffer-of (realized x))))))))
