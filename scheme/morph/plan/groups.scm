;;; What fusion produces: groups of terms, each of which becomes one step, and
;;; the buffers between them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan groups)
  #:use-module (morph core records)
  #:export (make-plan-buffer
            buffer-kind set-buffer-kind! buffer-device buffer-dtype buffer-count
            buffer-blame buffer-place set-buffer-place! buffer-alias
            set-buffer-alias!

            make-group
            group-number group-role group-nest group-value group-inputs
            set-group-inputs! group-outputs set-group-outputs!
            most-outputs

            make-term
            term-group term-value term-position term-inner? set-term-inner?!
            term-code term-detail term-arguments resolve-term!))

;; A buffer of the plan.  KIND is input, result or scratch; PLACE a slot of the
;; frame, or an offset into its DEVICE's scratch arena.  BLAME is the slot of
;; the node to name if there is no room.  ALIAS is another buffer whose memory
;; it shares.
(define-record-type <plan-buffer>
  (%make-plan-buffer kind device dtype count blame place alias)
  plan-buffer?
  (kind buffer-kind set-buffer-kind!)
  (device buffer-device)
  (dtype buffer-dtype)
  (count buffer-count)
  (blame buffer-blame)
  (place buffer-place set-buffer-place!)
  (alias buffer-alias set-buffer-alias!))

(define (make-plan-buffer kind device dtype count blame place)
  (%make-plan-buffer kind device dtype count blame place #f))

;; Groups are made from the results backwards, so a higher NUMBER runs earlier.
;; ROLE is fused; piece, for a later part of the same pass; or serial, for one
;; that adds in place.  Each has OUTPUTS, a list of (term buffer form).
;;
;; The role call is a primitive's own kernel.  Its OUTPUTS are buffers, and each
;; of its INPUTS is a term in a group of its own, with the same number and the
;; role strided or contiguous, in which nothing can be computed.
(define-record-type <group>
  (make-group number role nest value inputs outputs)
  group?
  (number group-number)
  (role group-role)
  (nest group-nest)
  (value group-value)
  (inputs group-inputs set-group-inputs!)
  (outputs group-outputs set-group-outputs!))

(define most-outputs 8)

;; GROUP's need for VALUE's element at POSITION.  It is INNER? if that feeds a
;; reduction of the group.  Once it is resolved, CODE says how it is met:
;;
;;   load      DETAIL is (buffer . form); buffer is #f for the form's own value
;;   constant  DETAIL is a slot
;;   apply     DETAIL is an operation, of the terms ARGUMENTS
;;   reduce    DETAIL is a reducer, of the one argument
;;   same      it is its one argument
(define-record-type <term>
  (%make-term group value position inner? code detail arguments)
  term?
  (group term-group)
  (value term-value)
  (position term-position)
  (inner? term-inner? set-term-inner?!)
  (code term-code set-term-code!)
  (detail term-detail set-term-detail!)
  (arguments term-arguments set-term-arguments!))

(define (make-term group value position inner?)
  (%make-term group value position inner? #f #f '()))

(define (resolve-term! term code detail arguments)
  "Say how TERM is met, and return it."
  (set-term-code! term code)
  (set-term-detail! term detail)
  (set-term-arguments! term arguments)
  term)
