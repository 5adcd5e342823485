;;; The sharding rule of random numbers: each position draws only its box, which
;;; has the numbers that it would have in the whole array.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding random)
  #:use-module (ice-9 match)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives random)
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding labels)
  #:use-module (srfi srfi-1)
  #:export (random-rule))

;; Operands: as for random.  Params: (distribution dtype shape whole starts),
;; where WHOLE and STARTS are lists that place one key's part in all it draws.
(define-primitive (random-box-primitive random-box)
  #:type (match-lambda* ((_ (_ dtype shape . _)) (values dtype shape)))
  #:lower (match-lambda*
            ((operands (distribution _ _ whole starts))
             (kernel-call 'random-box
                          #:integers (cons (distribution-number distribution)
                                           (append whole starts))
                          #:contiguous (iota (length operands))))))

(define (draw-box distribution dtype whole operands box)
  "Return the BOX of the numbers of the shape WHOLE."
  (let* ((key-axes (1- (rank-of (car operands))))
         (inner (drop box key-axes))
         (whole (drop (whole-box whole) key-axes)))
    (cond ((box-empty? box) (zeros dtype (box-shape box)))
          ((equal? inner whole)
           (apply make-random distribution (car operands) dtype (box-shape box)
                  (cdr operands)))
          (else
           (apply-primitive random-box-primitive operands
                            (list distribution dtype (box-shape box)
                                  (map range-count whole)
                                  (map range-start inner)))))))

(define (random-rule mesh node operands argument)
  (match (cons (params-of node) operands)
    (((distribution dtype shape) key . bounds)
     (by-elements mesh node operands
                  (cons `(,@(iota (1- (rank-of key))) #f)
                        (map (lambda (x) (iota (rank-of x))) bounds))
                  (lambda (operands box)
                    (draw-box distribution dtype shape operands box))))))
