;;; The kernel sets that are loaded, and their devices.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph run kernel-sets)
  #:use-module ((ice-9 exceptions) #:select (exception-message guard))
  #:use-module ((ice-9 threads) #:select (make-recursive-mutex with-mutex))
  #:use-module ((morph config) #:select (extension-folder))
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (srfi srfi-1)
  #:export (load-kernel-set
            known-kinds
            devices-of-kind))

;; For each set, the latest first: (kind table device ...).
(define sets `((cpu #f ,cpu-device)))
(define mutex (make-recursive-mutex))

;; The sets that come with the library, unless it was configured without them.
(define bundled '(opencl cuda))

(define (bundled-file kind)
  (in-vicinity (extension-folder)
               (simple-format #f "guile-morph-~a.so" kind)))

(define (add-set! kind table)
  (let* ((found (%open-kernel-set table))
         (devices (map (lambda (pair index)
                         (make-device kind index (car pair) (cdr pair)))
                       found (iota (length found)))))
    (set! sets (cons (cons* kind table devices) sets))
    devices))

(define (load-kernel-set file)
  "Return the devices of the kernel set in FILE, which is opened only once."
  (with-mutex mutex
    (let* ((loaded (%load-kernel-set
                    ;; A bare name would be looked for among the system's.
                    (if (string-index file #\/) file (in-vicinity "." file))))
           (known (assq (car loaded) sets)))
      (cond ((not known) (add-set! (car loaded) (cdr loaded)))
            ((equal? (cadr known) (cdr loaded)) (cddr known))
            (else (raise-morph-error
                   'value "the kernel set in ~a is named ~a, as is another"
                   file (car loaded)))))))

(define (load-bundled-set kind)
  "Like load-kernel-set, but a set that lacks its driver has no devices."
  (guard (error ((and (morph-error? error) (eq? (morph-error-kind error) 'io))
                 (raise-morph-error 'device "there is no ~a device: ~a"
                                    kind (exception-message error)
                                    #:hint "install the GPU's driver")))
    (load-kernel-set (bundled-file kind))))

(define (known-kinds)
  "Return the kinds of the bundled sets, and then those of the others."
  (delete-duplicates (append '(cpu) bundled (reverse (map car sets))) eq?))

(define (devices-of-kind kind)
  "Return the devices of KIND, one of known-kinds, loading its set if need be."
  (cond ((assq kind sets) => cddr)
        ((file-exists? (bundled-file kind)) (load-bundled-set kind))
        (else (raise-morph-error
               'unsupported "this copy of guile-morph was built without ~a" kind
               #:hint "install its headers, and run configure again"))))
