;;; The way back through a loop: a second loop, from the last turn to the first.
;;; The first then also stacks what each turn of that one needs.
;;;
;;; The cotangent of a captured array is a sum over the turns.  Its terms are
;;; added in the second loop, unless they are DEFERRED: a product, whose factors
;;; are stacked and multiplied afterwards; or a row, which needs no adding.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms control reverse)
  #:use-module (ice-9 match)
  #:use-module (morph core positions)
  #:use-module (morph core records)
  #:use-module (morph core size-arithmetic)
  #:use-module ((morph core trace) #:select (entry-argument))
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph results)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives control)
  #:use-module ((morph primitives map) #:select (op-name))
  #:use-module (morph primitives stacks)
  #:use-module (morph primitives view)
  #:use-module (morph transforms control products)
  #:use-module (morph transforms control residuals)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (reverse-loop))

;; A cotangent that starts as SEED, or #f for zero.  A turn takes it from INPUT
;; to the sum of the list TERMS.
(define-record-type <carry>
  (make-carry seed input terms deferred)
  carry?
  (seed carry-seed)
  (input carry-input)
  (terms carry-terms)
  (deferred carry-deferred))

;; (FINISH stack-of) gives the sum of a term over the turns, from the stacks of
;; the list NODES.
(define-record-type <deferred>
  (make-deferred nodes finish)
  deferred?
  (nodes deferred-nodes)
  (finish deferred-finish))

(define (changes? carry)
  (not (list= eq? (carry-terms carry) (list (carry-input carry)))))

(define (summands body x)
  (let ((operands (body-operands body x)))
    (if (and (pair? operands) (eq? (kind-of x) 'map)
             (eq? (op-name (params-of x)) 'add)
             (every (lambda (operand) (equal? (shape-of operand) (shape-of x)))
                    operands))
        (append-map (lambda (operand) (summands body operand)) operands)
        (list x))))

(define (below-reshapes body x)
  (if (and (eq? (primitive-of x) reshape-primitive) (body-entry body x))
      (below-reshapes body (car (body-operands body x)))
      x))

(define (deferred-row body term sum counter bounds)
  "Return TERM as deferred, if it adds to each row of SUM at that row's turn."
  (match (body-operands body term)
    ((base piece)
     (and (eq? base sum) (eq? (kind-of term) 'fold)
          (equal? bounds (list 0 (extent-of sum 0)))
          (row-piece? piece sum counter (third (params-of term))
                      (entry-argument (body-entry body term)))
          (let ((source (below-reshapes body piece)))
            (make-deferred (list source)
                           (lambda (stack-of)
                             (reshape (stack-of source) (shape-of sum)))))))
    (_ #f)))

(define (deferred-product body term counter back? most-bytes)
  "Return TERM as deferred, if it is the product of a value and a cotangent of
at most MOST-BYTES.  Under a checkpoint, both factors satisfy BACK?."
  (match (summed-factors body term counter)
    (#f #f)
    (factors
     (match (filter back? factors)
       ((cotangent)
        (and (<= (present-bytes cotangent) most-bytes)
             (make-deferred factors
                            (lambda (stack-of)
                              (sum-over-turns body term counter stack-of)))))
       (_ #f)))))

(define (sum-carry body base input output defer-row defer-product)
  (define terms (summands body output))
  (define rows (map (lambda (x) (and (not base) (defer-row x input))) terms))
  (define deferred (map (lambda (x row) (or row (defer-product x))) terms rows))
  (make-carry base input
              (if (any identity deferred)
                  (filter-map (lambda (term row deferred)
                                (cond (row input) (deferred #f) (else term)))
                              terms rows deferred)
                  (list output))
              (filter identity deferred)))

(define (stacking-loop form counter bounds seeds stacked turn)
  "Return the lists of the last states of a loop, and of the stacks of the nodes
STACKED.  (TURN states) returns the next states, and the procedure that
gives the image of a node."
  (define count (length seeds))
  (split-at
   (make-loop form counter bounds
              (append seeds
                      (map (lambda (x) (blank-stack x (count-between bounds)))
                           stacked))
              (lambda (states)
                (let-values (((next image) (turn (take states count))))
                  (append next
                          (map (lambda (stack x)
                                 (with-row stack (- counter (first bounds))
                                           (image x)))
                               (drop states count) stacked)))))
   count))

(define (reverse-loop body form counter bounds seeds results cotangents bases)
  "Return the cotangents of a loop's inexact SEEDS, given the COTANGENTS of its
RESULTS; and then those of some captures, added to BASES.  RESULTS and any base
may be #f.  BODY is one turn, there and back: it takes and returns the states,
their cotangents, and the captures'."
  (define (parts items)
    (let*-values (((states others) (split-at items (length seeds)))
                  ((own sums) (split-at others (length cotangents))))
      (values states own sums)))
  (define-values (states own sums)
    (parts (function-inputs (body-function body))))
  (define-values (outputs next-own next-sums)
    (parts (function-outputs (body-function body))))
  (define back? (dependence-test body (append own sums)))
  (define (rows-of x) (rows-read body x counter bounds))
  (define (residuals-for roots stacked)
    (residuals body (list counter) states outputs (frontier body roots back?)
               stacked))
  ;; Each row of a stack is written once, so its cotangent needs no clearing.
  (define state-carries
    (map (lambda (seed cotangent input output)
           (make-carry cotangent input (list (if (blank? seed) input output))
                       '()))
         (filter inexact-array? seeds) cotangents own next-own))
  (define plain-residuals
    (residuals-for (append (append-map carry-terms state-carries) next-sums)
                   '()))
  ;; Deferring a product at most doubles the memory that the stacks take.
  (define sum-carries
    (let ((most-bytes (apply + (map present-bytes plain-residuals))))
      (map (lambda (base input output)
             (sum-carry body base input output
                        (lambda (x sum)
                          (deferred-row body x sum counter bounds))
                        (lambda (x)
                          (deferred-product body x counter back? most-bytes))))
           bases sums next-sums)))
  (define carries (append state-carries sum-carries))
  (define-values (changing constant) (partition changes? carries))
  (define-values (late early)
    (partition back? (remove rows-of
                             (without-repeats
                              (append-map
                               deferred-nodes
                               (append-map carry-deferred carries))))))
  (define stored
    (if (null? (append late early))
        plain-residuals
        (residuals-for (append (append-map carry-terms changing) late) early)))
  (define (start carry) (or-zeros (carry-seed carry) (carry-input carry)))

  (define-values (there stacks)
    (stacking-loop form counter bounds seeds stored
                   (lambda (now)
                     (let ((image (body-images body states now)))
                       (values (map-in-order image outputs) image)))))
  (define (turn-back now)
    (let ((image (body-images
                  body
                  (append (map carry-input (append changing constant)) stored)
                  (append now (map start constant)
                          (map (lambda (stack)
                                 (row stack (- counter (first bounds))))
                               stacks)))))
      (values (map-in-order
               (lambda (carry)
                 (apply add-tangents (map-in-order image (carry-terms carry))))
               changing)
              image)))
  (when results
    (supersede! results (append there stacks)))
  (let*-values (((finals late-stacks)
                 (stacking-loop (if (eq? form 'for) 'reverse 'for) counter
                                bounds (map start changing) late turn-back))
                ((table) (map cons (append changing stored late)
                              (append finals stacks late-stacks))))
    (define (stack-of x) (or (assq-ref table x) (rows-of x)))
    (map (lambda (carry)
           (apply add-tangents (or (assq-ref table carry) (carry-seed carry))
                  (map (lambda (each) ((deferred-finish each) stack-of))
                       (carry-deferred carry))))
         carries)))
