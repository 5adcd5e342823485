;;; The primitive that picks one of a node's several results.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph results)
  #:use-module (morph core extension)
  #:use-module ((morph core trace) #:select (trace-values?))
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module ((srfi srfi-1) #:select (any every))
  #:export (result-primitive
            results-of
            results-or-node
            supersede!
            ->list
            list->results))

;; Params: the result's position.  Reverse mode gathers the cotangents itself.
(define-primitive (result-primitive result)
  #:type (lambda (operands position)
           (let ((type (list-ref (dtype-of (car operands)) position)))
             (values (car type) (cdr type))))
  #:jvp (lambda (operands tangents result position _)
          (list-ref (car tangents) position))
  #:batch (lambda (operands batched size position _)
            (list-ref (car operands) position))
  #:rebuild (lambda (operands position _) (list-ref (car operands) position)))

(define (results-of node)
  "Return the list of the results of NODE, whose primitive has several.  They
are computed together, once, whichever is realized first."
  (unless (known-results node)
    (set-results! node
                  (map (lambda (position)
                         (apply-primitive result-primitive (list node)
                                          position))
                       (iota (length (dtype-of node)))))
    (for-each (lambda (result)
                (unless (concrete? result)
                  (%consider-node! result)))
              (known-results node)))
  (known-results node))

(define (results-or-node x)
  "Return X as rules see it: for a node with several results, their list."
  (if (and (morphism? x) (several? x)) (results-of x) x))

(define (supersede! results others)
  "Let the list RESULTS, those of one node, be computed by the node of OTHERS,
whose first results are the same values."
  ;; OTHERS may depend on stand-ins that RESULTS do not, as a batch of tangents.
  (define (known? trace)
    (or (trace-values? trace) (memq trace (traces-of (car results)))))
  (let ((operands (operands-of (car others))))
    (when (and (pair? operands) (not (any concrete? results))
               (every known? (traces-of (car others)))
               (not (any (lambda (x) (eq? (kind-of x) 'place)) others))
               (eq? (placement-of (car results)) (placement-of (car others))))
      (for-each (lambda (result) (compute-from! result operands)) results)
      (set-results! (car operands)
                    (append results (list-tail others (length results)))))))

(define (->list results)
  (if (list? results) results (list results)))

(define (list->results node results)
  "Return RESULTS, one for each of NODE's, as a rule would."
  (if (several? node) results (car results)))
