;;; Public procedures: devices, and moving arrays between placements.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops placement)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core placement)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments placed)
  #:use-module (srfi srfi-1)
  #:autoload (morph run kernel-sets)
             (load-kernel-set known-kinds devices-of-kind)
  #:export (morph-devices
            morph-device
            device-kind
            device-name
            morph-load-kernel-set
            morph-place
            morph-placement
            morph-default-placement))

(define (devices-if-any kind)
  (with-exception-handler (const '())
    (lambda () (devices-of-kind kind))
    #:unwind? #t #:unwind-for-type 'morph-error))

(define-operation (morph-devices)
  "Return the list of all the devices that can be used, the CPU first."
  (append-map (lambda (kind) (list-copy (devices-if-any kind))) (known-kinds)))

(define-operation (morph-device kind #:optional (index 0))
  "Return the device numbered @var{index} among those of @var{kind}:
@code{cpu}, @code{cuda}, @code{opencl}, or the name of a loaded kernel set."
  (make-plain! index)
  (unless (memq kind (known-kinds))
    (raise-morph-error (if (symbol? kind) 'device 'value)
                       "there is no kind of device ~a; the kinds are ~a"
                       (brief kind) (known-kinds)))
  (unless (exact-integer? index)
    (raise-morph-error 'value "a device's index is an exact integer, not ~a"
                       (brief index)))
  (let ((devices (devices-of-kind kind)))
    (unless (< -1 index (length devices))
      (raise-morph-error 'device "there is no device ~a ~a: that kind has ~a"
                         kind (brief index) (length devices)
                         #:hint "morph-devices lists them"))
    (list-ref devices index)))

(define-operation (device-kind device)
  "Return the symbol that names the kernel set of @var{device}."
  (kind-of-device (check-device device)))

(define-operation (device-name device)
  "Return the string by which the kernel set of @var{device} describes it."
  (string-copy (name-of-device (check-device device))))

(define-operation (morph-load-kernel-set file)
  "Load the kernel set in the shared library @var{file}, unless that has been
done, and return the list of its devices."
  (unless (and (string? file) (not (string-index file #\nul)))
    (raise-morph-error 'value "expected a file name, got ~a" (brief file)))
  (list-copy (load-kernel-set file)))

(define-operation (morph-place x placement)
  "Return @var{x} on @var{placement}.  A concrete @var{x} is copied at once."
  (moved (->morphism x) (check-placement placement)))

(define-operation (morph-placement x)
  "Return the placement of @var{x}."
  (device-of (->morphism x)))

(define morph-default-placement default-placement)

(set-object-property! morph-default-placement 'documentation
                      "A parameter: where constructors put their results.")
