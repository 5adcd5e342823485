;;; The error for a kernel that a device declines and nothing replaces.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives declined)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (srfi srfi-1)
  #:export (raise-declined))

(define* (raise-declined kernel dtypes #:optional (device (lowering-device)))
  "Say that DEVICE has no KERNEL for the list DTYPES."
  (raise-morph-error 'device "the device ~a has no kernel for ~a on ~a"
                     (device-title device) kernel (delete-duplicates dtypes eq?)
                     #:hint "move the operands with morph-place, or convert \
them with morph-cast"))
