;;; Placements: where a morphism's storage is, and whose kernels compute it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core placement)
  #:use-module (srfi srfi-9)
  #:export (device-kind
            device-index
            cpu-device))

;; KIND names the kernel set; INDEX is the device's number in that set.
(define-record-type <device>
  (make-device kind index)
  device?
  (kind device-kind)
  (index device-index))

(define cpu-device (make-device 'cpu 0))
