;;; Caches of the latest few objects for each hash, which need no lock.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core recent)
  #:use-module (srfi srfi-1)
  #:export (make-recent
            find-recent!))

(define bucket-size 4)

(define (make-recent buckets)
  (make-vector buckets '()))

(define (find-recent! cache hash wanted? make)
  "Return the object of CACHE with HASH that is WANTED?; or else keep and return
the value of the thunk MAKE.  Threads may lose an update."
  (let* ((index (remainder hash (vector-length cache)))
         (known (vector-ref cache index)))
    (or (find wanted? known)
        (let ((object (make)))
          (vector-set! cache index
                       (cons object
                             (take known
                                   (min (length known) (1- bucket-size)))))
          object))))
