;;; The plan cache.  It needs no lock: a bucket is a list that is replaced
;;; whole, and an update that is lost only costs planning again.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph run cache)
  #:use-module (morph core extension)
  #:use-module (morph plan plan)
  #:use-module (srfi srfi-1)
  #:export (find-plan
            realize-by-cached-plan!
            plans-made))

(define bucket-count 251)
(define bucket-length 6)

;; The cache is emptied when the frames of the plans added have this many slots.
(define greatest-size 400000)

;; Each is an alist from hashes to plans.  C reads them too.
(define buckets (make-vector bucket-count '()))
(define size (make-variable 0))
(define made (make-variable 0))

(define (plans-made)
  "Return the number of plans made so far."
  (variable-ref made))

(define (bucket-index hash)
  (remainder hash bucket-count))

(define (look-up roots hash otherwise)
  (let next ((entries (vector-ref buckets (bucket-index hash))))
    (if (null? entries)
        (otherwise)
        (let* ((plan (cdar entries))
               (frame (and (eq? (caar entries) hash)
                           (plan-valid? plan)
                           (%match-template (plan-template plan) roots))))
          (if frame (values plan frame) (next (cdr entries)))))))

(define (remember! hash plan)
  (when (> (variable-ref size) greatest-size)
    (vector-fill! buckets '())
    (variable-set! size 0))
  (variable-set! size (+ (variable-ref size) (plan-size plan)))
  (let* ((index (bucket-index hash))
         (entries (vector-ref buckets index)))
    (vector-set! buckets index
                 (acons hash plan
                        (take entries
                              (min (length entries) (1- bucket-length)))))))

(define (find-plan roots)
  "Return a plan for the list of morphisms ROOTS, and their frame."
  (let ((hash (%fresh-hash roots)))
    (look-up roots hash
             (lambda ()
               (define-values (plan frame) (make-plan roots))
               (variable-set! made (1+ (plans-made)))
               (remember! hash plan)
               (values plan frame)))))

(define (realize-by-cached-plan! roots threads checked?)
  "Realize the list ROOTS in one call of C, or else return #f.  CHECKED? says
that the caller has seen to their traces, and that none is quantized."
  (let ((outcome (%realize-cached buckets roots threads checked?)))
    (if (vector? outcome)
        (apply raise-plan-failure (vector->list outcome))
        outcome)))
