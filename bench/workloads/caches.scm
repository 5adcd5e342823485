;;; Our side of the workloads in caches.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads caches)
  #:use-module (morph)
  #:use-module (timing row))

(define used (make-extent 'used #:min 1 #:capacity 4096))

(define step
  (morph-jit
   (lambda (keys values row position)
     (define (updated cache)
       (morph-put (morph-donate cache) position row #:axis 1))
     (let ((keys (updated keys))
           (values (updated values)))
       (list (attention-morphism row (morph-bound keys 1 used)
                                 (morph-bound values 1 used))
             keys values)))))

;; From a row's keys to the caches that its last step left.
(define caches (make-weak-key-hash-table))

(define-rows ("kv-cache") (keys values row position)
  (let* ((last (or (hashq-ref caches keys) (list (morph keys) (morph values))))
         (results (with-extents ((used (1+ (morph-ref position 0))))
                    (step (car last) (cadr last) row position))))
    (hashq-set! caches keys (cdr results))
    (car results)))
