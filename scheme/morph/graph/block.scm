;;; Blocks: the bodies of loops and branches, as far as their values go.
;;;
;;; A block is a graph written out as data, with no array and no run-time
;;; integer of the trace that it comes from.  Equal blocks are the same one, so
;;; a body that is traced again finds the plans that it had.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph block)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core hashes)
  #:use-module (morph core positions)
  #:use-module (morph core recent)
  #:use-module (morph core records)
  #:use-module (morph core size)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph stand-in)
  #:use-module (srfi srfi-1)
  #:export (block-hash block-variables block-checks
            block-plans set-block-plans!
            outline
            make-block
            block-graph))

;; TEXT is a list of the inputs' types, the steps and the outputs' numbers.  A
;; step is (primitive seed origin links params argument dtype shape), and is
;; numbered after the inputs.  PLANS is an alist by device, for the planner.
;; PLACES is #f, unless the steps need each input on a placement of its own.
(define-record-type <block>
  (new-block number hash text places variables checks plans)
  block?
  (number block-number)
  (hash block-hash)
  (text block-text)
  (places block-places)
  (variables block-variables)
  (checks block-checks)
  (plans block-plans set-block-plans!))

(define (outline outputs inputs inside?)
  "Return the nodes that OUTPUTS are made from, each after its operands, as two
lists: the steps, which satisfy INSIDE? or cost nothing; and what those capture
beside the INPUTS.  Inexact constants are captured, since they often change."
  (define input? (position-finder inputs))
  (define (free? x)
    (and (memq (kind-of x) '(constant iota blank view reshape quantized))
         (not (traced? x))
         (not (has-sizes? (list (shape-of x) (argument-of x))))
         (case (kind-of x)
           ((constant) (not (dtype-inexact? (dtype-of x))))
           ((view reshape) (every literal? (operands-of x)))
           (else #t))))
  (define (literal? x)
    (and (not (concrete? x)) (or (eq? (kind-of x) 'constant) (free? x))
         (not (quantized? x))))
  (define (step? x)
    (and (not (concrete? x)) (not (input? x)) (or (inside? x) (free? x))))
  (define (below x) (if (step? x) (operands-of x) '()))
  (partition step? (remove input? (reverse (graph-nodes outputs below)))))

;; Every block has these for its run-time integers, in order.
(define standard-variables '())

(define (first-variables count)
  (let ((known standard-variables))
    (if (>= (length known) count)
        (take known count)
        (begin (set! standard-variables
                     (append known (list (make-variable-size #f 2))))
               (first-variables count)))))

;; Losing one costs a plan.
(define blocks (make-recent 127))

(define (make-block inputs places steps outputs variables checks)
  "Return the block that takes the list INPUTS through STEPS to OUTPUTS, given
values for the list VARIABLES, of which it makes the list CHECKS."
  (define number (position-finder (append inputs steps)))
  (define own (first-variables (length variables)))
  (define (closed datum) (substitute-sizes datum (map cons variables own)))
  (define (step x)
    (list (primitive-of x) (seed-of x) (origin-of x)
          (map number (operands-of x)) (params-of x)
          ;; That of a loop is for transforms.
          (and (not (eq? (kind-of x) 'control)) (argument-of x))
          (dtype-of x) (shape-of x)))
  (let* ((text (closed (list (map (lambda (x) (cons (dtype-of x) (shape-of x)))
                                  inputs)
                             (map step steps) (map number outputs))))
         (checks (closed checks))
         (hash (datum-hash text (length own))))
    (find-recent! blocks hash
                  (lambda (block)
                    (and (= (block-hash block) hash)
                         (equal? (block-variables block) own)
                         (same-datum? (block-text block) text)
                         (equal? (block-places block) places)
                         (same-datum? (block-checks block) checks)))
                  (lambda ()
                    (new-block (%next-serial) hash text places own checks
                               '())))))

(define (block-graph block device layouts place)
  "Return the lists of the inputs and of the outputs of a new graph for BLOCK,
whose inputs are on DEVICE.  LAYOUTS has the strides of each, or #f if it is
contiguous.  (PLACE x placement) moves one."
  (match (block-text block)
    ((types steps outputs)
     (define nodes (make-vector (+ (length types) (length steps))))
     (define (node number) (vector-ref nodes number))
     (define (add! x number) (vector-set! nodes number x) (1+ number))
     (define inputs
       (map (lambda (type strides)
              (make-stand-in (car type) (cdr type) device strides))
            types layouts))
     (fold (match-lambda*
             (((primitive seed origin links params argument dtype shape) number)
              (add! (with-origin origin
                      (make-node primitive params (map node links) argument
                                 dtype shape seed))
                    number)))
           (fold add! 0 (if (block-places block)
                            (map place inputs (block-places block))
                            inputs))
           steps)
     (values inputs (map node outputs)))))
