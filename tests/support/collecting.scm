;;; Forced collections, which show memory that C uses but the collector cannot
;;; see, and caches that rely on an object's staying alive.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support collecting)
  #:export (force-collections!))

(define (force-collections! share)
  "Collect before each call from Scheme into the extension, for as long as that
has taken less than SHARE of the time since now.  With 1, no call is left out."
  (define start (get-internal-real-time))
  (define spent 0)
  (define (collect)
    (let ((now (get-internal-real-time)))
      (when (or (>= share 1) (<= spent (* share (- now start))))
        (gc)
        (set! spent (+ spent (- (get-internal-real-time) now))))))
  (module-for-each
   (lambda (name variable)
     (let ((primitive (variable-ref variable)))
       (when (procedure? primitive)
         (variable-set! variable
                        (lambda arguments
                          (collect)
                          (apply primitive arguments))))))
   (resolve-interface '(morph core extension))))
