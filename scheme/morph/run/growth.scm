;;; Keeping pending graphs small, so that a loop that never calls realize runs
;;; in flat memory.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph run growth)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph run keep)
  #:use-module (srfi srfi-1)
  #:export (modest-bytes
            overgrown-nodes))

;; Realizing a node this small is never the wrong thing to do.  A larger one may
;; be a broadcast that fusion never stores.
(define modest-bytes (* 16 1024 1024))

;; A graph is not cut for the bytes that it holds unless they are in more arrays
;; than a single expression is likely to name.
(define most-arrays 8)

(define (holdings node)
  "Return the bytes of the storage that NODE holds, and the number of vectors."
  (let ((weights (make-hash-table)))
    (fold-graph (lambda (node _)
                  (when (concrete? node)
                    (hashq-set! weights (peek-storage (buffer-of node))
                                (weight-of node))))
                (list node))
    (values (hash-fold (lambda (_ weight sum) (+ weight sum)) 0 weights)
            (hash-count (const #t) weights))))

(define (too-heavy? node)
  ;; A weight counts shared terms many times over, so look now and then.
  (and (> (weight-of node) weight-limit)
       (zero? (modulo (depth-of node) 4))
       (call-with-values (lambda () (holdings node))
         (lambda (bytes count)
           (set-weight! node bytes)
           (and (> count most-arrays)
                (> bytes (max weight-limit (* 4 (present-bytes node)))))))))

(define (loop-state? operand)
  "Return true if OPERAND is deep and read for the second time, as a loop's
state would be.  Cutting there gives every stretch of the loop the same plan."
  (and (> (depth-of operand) depth-limit)
       (not (several? operand))
       (<= (present-bytes operand) (max modest-bytes (weight-of operand)))
       (or (reuse-of operand)
           (begin (set-reuse! operand 'read) #f))))

(define (cut-at roots)
  (define (budget)
    (call-with-values (lambda () (holdings (car roots)))
      (lambda (bytes _) (max weight-limit bytes))))
  (append roots (values-to-keep roots modest-bytes budget)))

(define (overgrown-nodes node)
  "Return the nodes to realize now that NODE has been built."
  (let ((states (filter loop-state? (operands-of node))))
    (cond ((pair? states) (cut-at states))
          ((and (not (several? node))
                (or (and (> (depth-of node) (* 2 depth-limit))
                         ;; Rather wait than store a huge broadcast.
                         (or (<= (present-bytes node)
                                 (max modest-bytes (weight-of node)))
                             (> (depth-of node) (* 4 depth-limit))))
                    (too-heavy? node)))
           (cut-at (list node)))
          (else '()))))
