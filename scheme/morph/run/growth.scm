;;; Keeping pending graphs small, so that a loop that never calls realize runs
;;; in flat memory.  A test of constant cost, in src/guile/graph/growth.c, picks
;;; the new nodes that come here.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph run growth)
  #:use-module (morph core extension)
  #:use-module (morph graph node)
  #:use-module (morph run pieces)
  #:use-module (srfi srfi-1)
  #:export (depth-limit %depth-limit gradient-depth-limit
            cut-as-usual!
            modest?
            weight-limit
            overgrown-nodes))

(define depth-limit 256)

;; A gradient needs its whole way forward, so a cut saves little memory there.
;; And only one plan for both ways knows which values to keep, and can keep them
;; in scratch.
(define gradient-depth-limit (* 32 depth-limit))

(define %depth-limit (make-thread-local-fluid depth-limit))

(define (cut-as-usual!)
  "Give the rest of the gradient in progress, if any, the usual limit on depth."
  (fluid-set! %depth-limit depth-limit))

(define weight-limit (* 64 1024 1024))

;; A graph is not cut for the bytes that it holds unless they are in more arrays
;; than a single expression is likely to name.
(define most-arrays 8)

(define (modest? node)
  (<= (present-bytes node) (max modest-bytes (weight-of node))))

(define (overgrown-nodes node)
  "Return the nodes to realize now that NODE has been built."
  (define-values (hash operations made held arrays . _)
    (%survey-graph (list node) #f))
  ;; Cutting at a loop's state gives every stretch of the loop the same plan.
  (define (state? operand)
    (and (%read-again? operand node) (not (several? operand))
         (modest? operand)))
  (let ((states (filter state? (operands-of node))))
    (cond ((pair? states) (delete-duplicates states eq?))
          ((and (not (several? node))
                (or (and (> (depth-of node) (* 2 (fluid-ref %depth-limit)))
                         ;; Rather wait than store a huge broadcast.
                         (or (modest? node)
                             (> (depth-of node)
                                (* 4 (fluid-ref %depth-limit)))))
                    (and (> arrays most-arrays)
                         (> held
                            (max weight-limit (* 4 (present-bytes node)))))))
           (list node))
          (else '()))))
