;;; The place primitive: the same elements, on another placement.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives place)
  #:use-module (morph core placement)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module ((morph graph quantized) #:select (with-parts))
  #:use-module (morph graph results)
  #:use-module (morph graph weak)
  #:export (place-primitive
            make-place
            settle
            beside
            by-way-of-host))

(define (batch-sharding sharding x)
  "Return where to place the batch X so that its rows are on SHARDING."
  (let ((axes (sharding-axes sharding))
        (name (car (axes-of x))))
    (with-axes sharding (cons (and (eq? (mesh-of x) (sharding-mesh sharding))
                                   (not (memq name axes))
                                   name)
                              axes))))

;; Params: the placement.  A floating operand is computed there; the executor
;; copies any other.
(define-primitive (place-primitive place)
  #:type (lambda (operands placement)
           (when (sharding? placement)
             (padded-axes placement (shape-of (car operands))))
           (values (dtype-of (car operands)) (shape-of (car operands))))
  #:jvp (lambda (operands tangents result placement _)
          (make-place (car tangents) placement))
  #:transpose (lambda (cotangent operands . _)
                (list (make-place cotangent (device-of (car operands)))))
  #:batch (lambda (operands batched size placement _)
            (make-place (car operands)
                        (if (sharding? placement)
                            (batch-sharding placement (car operands))
                            placement))))

(define (make-place x placement)
  "Return X on PLACEMENT."
  (cond ((eq? (placement-of x) placement) x)
        ((quantized? x)
         (with-parts x (map (lambda (part) (make-place part placement))
                            (operands-of x))))
        ;; The planner need not hear of what floats and stays on the host.
        ((and (eq? placement cpu-device) (not (placement-of x))
              (not (traced? x)) (not (eq? (primitive-of x) result-primitive))
              (not (weak? x)))
         (with-placement x placement))
        (else (apply-primitive place-primitive (list x) placement))))

(define (settle x placement)
  "Return X; but on PLACEMENT, unless that is #f, if X floats."
  (if (or (placement-of x) (not placement)) x (make-place x placement)))

(define (beside model x)
  "Return X, which needs no element of the operand MODEL, on the same device."
  (settle x (and (device? (placement-of model)) (placement-of model))))

(define (by-way-of-host procedure operands)
  "Return the value of PROCEDURE on copies of OPERANDS on the host.  This is the
composed form of a kernel that is serial, or too irregular for another device."
  (make-place (apply procedure
                     (map (lambda (x) (make-place x cpu-device)) operands))
              (lowering-device)))
