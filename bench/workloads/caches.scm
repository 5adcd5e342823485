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

(define-prepared-rows ("kv-cache") (keys values row position)
  (define caches (list (morph keys) (morph values)))
  (lambda ()
    (let ((results (with-extents ((used (1+ (morph-ref position 0))))
                     (step (car caches) (cadr caches) row position))))
      (set! caches (cdr results))
      (car results))))
