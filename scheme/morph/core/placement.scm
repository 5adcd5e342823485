;;; Placements: where a morphism's storage is, and whose kernels compute it.
;;; Two placements are the same only if they are eq?.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core placement)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:export (make-device
            device? kind-of-device name-of-device device-pointer
            device-title
            check-device
            cpu-device
            <sharding> make-sharding sharding? sharding-mesh sharding-axes
            with-axes padded-axes any-shardings?
            make-mesh-operations mesh-node-placement mesh-realize! mesh-replay
            redistributing? with-redistribution
            placement-title
            check-placement
            default-placement %default-placement
            lowering-device
            lowering-for))

;; KIND names the kernel set; INDEX is the device's number in that set.  POINTER
;; is to its struct device.
(define-record-type <device>
  (make-device kind index name pointer)
  device?
  (kind kind-of-device)
  (index device-index)
  (name name-of-device)
  (pointer device-pointer))

(define (device-title device)
  (simple-format #f "~a ~a" (kind-of-device device) (device-index device)))

(set-record-type-printer!
 <device>
 (lambda (device port)
   (simple-format port "#<device ~a ~s>" (device-title device)
                  (name-of-device device))))

(define (check-device object)
  "Return OBJECT if it is a device."
  (unless (device? object)
    (raise-morph-error 'value "expected a device, got ~a" (brief object)))
  object)

(define cpu-device
  (make-device 'cpu 0 (simple-format #f "host (~a)" (%cpu-variant))
               (%host-device)))

;; An array on a mesh; see (morph sharding mesh).  AXES has the name of a mesh
;; axis, or #f, for each of the array's axes up to the last that is sharded.
(define-record-type <sharding>
  (new-sharding mesh axes operations)
  sharding?
  (mesh sharding-mesh)
  (axes sharding-axes)
  (operations sharding-operations))

;; What the layers below (morph sharding run) ask of it, through a sharding.
(define-record-type <mesh-operations>
  (make-mesh-operations find-sharding node-placement realize! replay)
  mesh-operations?
  (find-sharding finder)
  (node-placement placer)
  (realize! realizer)
  (replay replayer))

(define (with-axes sharding axes)
  "Return the placement on SHARDING's mesh that has AXES."
  ((finder (sharding-operations sharding)) (sharding-mesh sharding) axes))

(define (mesh-node-placement sharding node)
  ((placer (sharding-operations sharding)) node))

(define (mesh-realize! sharding roots)
  ((realizer (sharding-operations sharding)) roots))

(define (mesh-replay sharding inputs variables roots)
  ((replayer (sharding-operations sharding)) inputs variables roots))

(define (padded-axes sharding shape)
  "Return SHARDING's entry for each axis of SHAPE."
  (let* ((axes (sharding-axes sharding))
         (missing (- (vector-length shape) (length axes))))
    (when (negative? missing)
      (raise-morph-error 'shape "an array of shape ~a cannot be sharded as ~a: \
it has no axis ~a" (vector->list shape) axes (1- (length axes))
                         #:hint (and (zero? (vector-length shape))
                                     "place it with (replicated mesh)")))
    (append axes (make-list missing #f))))

(define shardings-made (make-variable #f))

(define (make-sharding mesh axes operations)
  (variable-set! shardings-made #t)
  (new-sharding mesh axes operations))

(define (any-shardings?)
  "Return false if no graph can have a node on a mesh."
  (variable-ref shardings-made))

(define %redistributing? (make-fluid #f))

(define (redistributing?)
  (fluid-ref %redistributing?))

(define-syntax-rule (with-redistribution body ...)
  "Let BODY's operations redistribute operands instead of raising an error.  A
backward pass needs this, since a user cannot call morph-place inside it."
  (with-fluids ((%redistributing? #t)) body ...))

(define (placement? object)
  (or (device? object) (sharding? object)))

(define (placement-title placement)
  "Return a few words that name PLACEMENT in a message."
  (if (device? placement)
      (device-title placement)
      ;; Between the #< and the >.
      (string-drop-right (string-drop (object->string placement) 2) 1)))

(define (check-placement object)
  "Return OBJECT if it is a placement."
  (unless (placement? object)
    (raise-morph-error 'value "expected a placement, got ~a" (brief object)
                       #:hint "morph-device returns one, such as \
(morph-device 'cpu)"))
  object)

(define default-placement
  (make-parameter cpu-device
                  (lambda (object)
                    (with-origin 'morph-default-placement
                      (check-placement object)))))

(define %default-placement (parameter-fluid default-placement))

(define %lowering-device (make-fluid cpu-device))

(define (lowering-device)
  "Return the device that a lower rule or a composed form is being asked for."
  (fluid-ref %lowering-device))

(define-syntax-rule (lowering-for device body ...)
  (with-fluids ((%lowering-device device)) body ...))
