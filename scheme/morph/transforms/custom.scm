;;; Results whose derivative is given by a procedure, not by how they were made.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms custom)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph results)
  #:use-module (morph primitives alias)
  #:use-module (morph primitives arithmetic)
  #:use-module ((morph primitives view) #:select (ensure-all-batched))
  #:use-module (morph transforms batch)
  #:use-module (morph transforms jvp)
  #:use-module (morph transforms transpose)
  #:use-module (srfi srfi-1)
  #:export (opaque-tangents
            with-backward))

(define (types-of morphisms)
  (map (lambda (x) (cons (dtype-of x) (shape-of x))) morphisms))

;; Operands: tangents.  Params: the results' types.  Argument: the procedure
;; from the results' cotangents to the operands'.
(define-primitive (opaque-tangent-primitive opaque-tangent)
  #:type (lambda (operands types) (values types #()))
  #:transpose (lambda (cotangents operands linear types pullback)
                (pullback cotangents)))

(define (opaque-tangents pullback tangents results)
  "Return tangents for RESULTS that can only be transposed, by PULLBACK."
  (define (those-with-tangents cotangents)
    (append-map (lambda (tangent cotangent) (if tangent (list cotangent) '()))
                tangents cotangents))
  (results-of (apply-primitive opaque-tangent-primitive
                               (filter identity tangents) (types-of results)
                               (compose those-with-tangents pullback))))

(define (transposed-tangents pullback tangents results)
  "Return the tangents of RESULTS.  PULLBACK is linear, so its own pullback, at
any point, is the map that takes TANGENTS to them."
  ((make-pullback (differentiable pullback (map zeros-like results))) tangents))

(define (custom-jvp operands tangents results count backward)
  (define (pullback cotangents)
    (backward (take operands count) results (map or-zeros cotangents results)))
  (let ((own (take tangents count)))
    (map (lambda (result by-arguments by-others)
           (and (inexact-array? result) (add-tangents by-arguments by-others)))
         results
         (cond ((not (any identity own)) (map not results))
               ((only-to-transpose?) (opaque-tangents pullback own results))
               (else (transposed-tangents pullback own results)))
         (drop tangents count))))

(define (reapply-custom operands count backward)
  "Like with-backward, for the operands and params of a node."
  (with-backward (take operands count) (drop operands count) backward))

(define (custom-batch operands batched size count backward)
  (define (backward-of-one all)
    (let* ((rest (drop all count))
           (half (quotient (length rest) 2)))
      (backward (take all count) (take rest half) (drop rest half))))
  (reapply-custom (ensure-all-batched operands batched size) count
                  (lambda (arguments results cotangents)
                    (batch-call backward-of-one
                                (append arguments results cotangents) size))))

;; Its nodes exist only in traces.
;; Operands: the arguments, then the results' values.  Params: the number of
;; arguments.  Argument: the backward procedure.
(define-primitive (custom-primitive custom)
  #:jvp custom-jvp
  #:batch custom-batch
  #:rebuild reapply-custom)

(define (with-backward arguments outputs backward)
  "Return the values of the list OUTPUTS, whose derivative is their own plus one
by the list ARGUMENTS: (BACKWARD arguments results cotangents) returns a
cotangent or #f for each of those."
  (let ((operands (append arguments outputs)))
    (if (and (pair? outputs) (any traced? operands))
        (let ((node (make-node custom-primitive (length arguments) '() #f
                               (types-of outputs) #() 0)))
          (record-node! node operands backward)
          ;; Rules must be given the results that can be computed.
          (set-results! node (map disguise outputs (results-of node)))
          (results-of node))
        outputs)))
