;;; Primitives: the few operations that graphs are made of, each with its rules.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph primitive)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:export (define-primitive
            make-primitive
            add-rules!
            primitive-name
            primitive-kind
            primitive-cost
            primitive-effects?
            primitive-rebuild
            primitive-type
            primitive-lower
            primitive-composed
            primitive-jvp
            primitive-transpose
            primitive-batch
            primitive-elementwise?
            primitive-labels
            primitive-plain
            primitive-view
            primitive-reshape
            kernel-call
            kernel-call-name
            kernel-call-integers
            kernel-call-reals
            kernel-call-flops
            kernel-call-contiguous
            kernel-call-attach
            kernel-call-infallible?
            kernel-call-table
            kernel-call-procedure
            kernel-call-control
            host-call
            control-call
            plan-depends-on
            call-with-plan-dependencies))

;; A rule sees a node's operands and its PARAMS, a datum that is part of a
;; plan's key.  It must depend only on their dtypes and shapes.
;;
;; KIND      what the planner takes it for; by default, its name.
;; EFFECTS?  true if computing it twice, or late, might give another value.
;; TYPE      (operands params) -> dtype shape.  A primitive with several results
;;           returns a list of (dtype . shape) for the dtype, and #() for the
;;           shape.
;; LOWER     (operands params) -> a kernel-call, a host-call, or #f for the
;;           composed form.  The primitives that the planner fuses have none.
;; COMPOSED  (operands params) -> the same value, built from other primitives.
;;           It also serves where a kernel set declines the kernel.
;; PLAIN     (params) -> #f, or a rule like COMPOSED that does without the
;;           operations that guard against overflow and NaN, for a kernel set
;;           that lacks them.
;; VIEW      (x shape walks starts) and RESHAPE (x shape) rearrange a node whose
;;           operands are its storage.  RESHAPE returns #f if it cannot.
;;
;; On a mesh, a primitive with neither of these is sharded as its composed form,
;; or else needs whole operands.  See also (morph sharding rules).
;;
;; ELEMENTWISE?  true if an element depends only on its position, and on the
;;               operands' elements that broadcast to it.
;; LABELS        (shapes result-shapes params) -> the labels of each operand's
;;               axes, and those of each result's; see primitives/labels.scm.
;;
;; The rules for transforms also see the node's run-time ARGUMENT.  Where there
;; are several results, a result, its tangent and its cotangent are lists.  #f
;; stands for a tangent or cotangent of zero; any other has its value's dtype
;; and shape.  Without a rule, a transform goes through the composed form.
;;
;; JVP        (operands tangents result params argument) -> the result's
;;            tangent, linear in TANGENTS, which are not all #f.  Or the symbol
;;            linear, if the primitive is linear in its inexact operands
;;            together; or zero.
;; TRANSPOSE  (cotangent operands linear params argument) -> a list with a
;;            cotangent for each operand whose boolean in LINEAR is true, and #f
;;            for the others.  The former have a dtype and a shape, but no
;;            value.  Complex numbers are not conjugated.
;; BATCH      (operands batched size params argument) -> the result, with a new
;;            first axis of SIZE, which the operands have whose boolean in
;;            BATCHED is true.
;; REBUILD    (operands params argument) -> the result, for other operands of
;;            the same types.  By default, that is a node like this one.
(define-record-type <primitive>
  (%make-primitive name cost kind effects? type lower composed jvp transpose
                   batch rebuild plain view reshape elementwise? labels)
  primitive?
  (name primitive-name)
  ;; Of an element, as in ops.def; or #f for a map, whose operation has one.
  (cost primitive-cost)
  (kind primitive-kind)
  (effects? primitive-effects?)
  (type primitive-type)
  (lower primitive-lower)
  (composed primitive-composed)
  (jvp primitive-jvp set-jvp!)
  (transpose primitive-transpose set-transpose!)
  (batch primitive-batch set-batch!)
  (rebuild primitive-rebuild)
  (plain primitive-plain)
  (view primitive-view)
  (reshape primitive-reshape)
  (elementwise? primitive-elementwise?)
  (labels primitive-labels))

(%declare-record! <primitive>)

(define* (make-primitive name #:key (kind name) effects? type lower composed jvp
                         transpose batch rebuild plain view reshape elementwise?
                         labels)
  (%make-primitive name
                   (case kind
                     ((map) #f)
                     ((constant iota blank view reshape place result check) 0)
                     ((reduce fold assemble) 16)
                     (else 64))
                   kind effects? type lower composed jvp transpose batch rebuild
                   plain view reshape elementwise? labels))

(define-syntax-rule (define-primitive (variable name) rule ...)
  "Define VARIABLE as the primitive called NAME, with keywords for its rules."
  (define variable (make-primitive 'name rule ...)))

(define* (add-rules! primitive #:key jvp transpose batch)
  "Give PRIMITIVE the rules that its own module cannot, because they are written
with modules that import that one."
  (when jvp (set-jvp! primitive jvp))
  (when transpose (set-transpose! primitive transpose))
  (when batch (set-batch! primitive batch)))

(define-record-type <kernel-call>
  (make-kernel-call name integers reals flops contiguous attach infallible?
                    table procedure control)
  kernel-call?
  (name kernel-call-name)
  (integers kernel-call-integers)
  (reals kernel-call-reals)
  (flops kernel-call-flops)
  (contiguous kernel-call-contiguous)
  (attach kernel-call-attach)
  (infallible? kernel-call-infallible?)
  (table kernel-call-table)
  (procedure kernel-call-procedure)
  (control kernel-call-control))

(define* (kernel-call name #:key (integers '()) (reals '()) (flops 0)
                      (contiguous '()) attach infallible? table)
  "Describe a call of the kernel set's kernel NAME, with the node's operands as
its inputs and contiguous outputs.  Inputs have any strides, except those whose
positions CONTIGUOUS lists.  ATTACH is prologue or epilogue if the kernel can
run a fused program before or after its own work.  INFALLIBLE? says that no
values of the elements make it fail.

TABLE is read if the kernel reads only as much of its first input as it writes.
It is updated if the output is that input with as many elements changed as the
second has; the two may then be the same storage."
  (make-kernel-call name integers reals flops contiguous attach infallible?
                    table #f #f))

(define* (host-call name procedure #:key (flops 0) (contiguous '()))
  "Describe a step that Scheme computes, on the thread that realizes, as
(PROCEDURE argument inputs outputs).  ARGUMENT is the node's run-time argument.
The others are lists of concrete morphisms; PROCEDURE fills the storage of the
contiguous OUTPUTS.  Plans are cached, so it must not close over operands."
  (make-kernel-call name '() '() flops contiguous #f #f #f procedure #f))

(define (control-call name control integers contiguous)
  "Describe a step that runs the nested plans of CONTROL, which (morph plan
nested) reads."
  (make-kernel-call name integers '() 0 contiguous #f #f #f #f control))

(define %dependencies (make-fluid #f))

(define (plan-depends-on variable)
  "Return VARIABLE's value.  Called from a rule, this makes the plan valid only
while it has that very one."
  (let ((value (variable-ref variable))
        (known (fluid-ref %dependencies)))
    (when (and known (not (assq variable known)))
      (fluid-set! %dependencies (acons variable value known)))
    value))

(define (call-with-plan-dependencies thunk)
  "Return THUNK's value, and the alist of variables and values that it needs."
  (with-fluids ((%dependencies '()))
    (let ((value (thunk)))
      (values value (fluid-ref %dependencies)))))
