;;; Reverse mode: the transpose of forward mode.
;;;
;;; Pushing stand-ins through a function as its tangents gives a second
;;; function, all of whose steps are linear in them.  What that captures are the
;;; values that the derivative needs.  Cotangents go through it backwards.
;;; Those of an array's views are not padded to its shape, but kept as pieces
;;; and put together in one array.
;;;
;;; Where it makes no difference, all that is done for one step at a time, so
;;; that a step's way back can be a recipe.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms transpose)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph core records)
  #:use-module (morph core size)
  #:use-module (morph core trace)
  #:use-module ((morph graph build) #:select (has-tangent? node-like))
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph recipes)
  #:use-module (morph graph results)
  #:use-module (morph graph stand-in)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module ((morph primitives gather) #:select (scatter-primitive))
  #:use-module ((morph primitives place) #:select (make-place))
  #:use-module ((morph primitives view) #:select (view-primitive))
  #:use-module (morph transforms jvp)
  #:use-module (srfi srfi-1)
  #:export (make-pullback
            take-base!))

(define (at-linear linear items)
  "Return ITEMS, at the places where the list LINEAR is true, and #f elsewhere."
  (cond ((null? linear) '())
        ((car linear) (cons (car items) (at-linear (cdr linear) (cdr items))))
        (else (cons #f (at-linear (cdr linear) items)))))

(define (composed-cotangents node cotangent operands linear)
  (at-linear linear (transpose-function
                     (composed-function node operands linear stand-in-for)
                     (->list cotangent))))

(define (operand-cotangents entry cotangent linear)
  (let* ((node (entry-node entry))
         (primitive (primitive-of node)))
    (cond ((primitive-transpose primitive)
           => (lambda (rule)
                (rule cotangent (entry-operands entry) linear (params-of node)
                      (entry-argument entry))))
          ((primitive-composed primitive)
           (composed-cotangents node cotangent (entry-operands entry) linear))
          (else (raise-morph-error
                 'unsupported "~a has no derivative in reverse mode"
                 (operation-name node)
                 #:hint "give it one with morph-custom-vjp")))))

(define (step-cotangents entry cotangent linear)
  "Like operand-cotangents, for a step that need not be linear."
  (define node (entry-node entry))
  (define operands (entry-operands entry))
  (define (tangent inputs)
    (let ((found (push-through-step entry (at-linear linear inputs))))
      (if found (->list found) (map not (->list cotangent)))))
  (let ((step (list (primitive-of node) (params-of node) (entry-argument entry)
                    linear))
        (own (cons (results-or-node node) cotangent)))
    (by-recipe step-cotangents #t (step operands own)
      (at-linear linear
                 (transpose-function
                  (trace-function (make-trace 'rule)
                                  (filter-map (lambda (x linear?)
                                                (and linear? (stand-in-for x)))
                                              operands linear)
                                  tangent)
                  (->list cotangent))))))

(define (spread cotangent x)
  "Return COTANGENT, sharded also along the axes that X is, as far as that moves
no data.  Each device then computes only its part of it."
  (if (and (morphism? cotangent) (mesh-of x)
           (or (not (placement-of cotangent))
               (eq? (mesh-of cotangent) (mesh-of x))))
      (let ((own (axes-of cotangent)))
        (define (choose name wanted)
          (or name (and (not (memq wanted own)) wanted)))
        (make-place cotangent
                    (with-axes (placement-of x) (map choose own (axes-of x)))))
      cotangent))

;; A cotangent so far is the sum of WHOLE, of JOINED, which is made of earlier
;; pieces, and of PIECES, the latest first, which have COUNT elements.  For a
;; node with several results, WHOLE is a vector.
(define-record-type <sum>
  (make-sum whole joined pieces count)
  sum?
  (whole sum-whole set-sum-whole!)
  (joined sum-joined set-sum-joined!)
  (pieces waiting-pieces set-waiting-pieces!)
  (count sum-count set-sum-count!))

(define (zeros? x)
  (case (kind-of x)
    ((view) (any zeros? (operands-of x)))
    ((constant) (eqv? (argument-of x) 0.))
    (else #f)))

(define (scattered-operands cotangent)
  "Return the operands but the table, if COTANGENT adds slices to zeros."
  (let ((operands (if (morphism? cotangent) (operands-of cotangent) '())))
    (and (pair? operands) (eq? (primitive-of cotangent) scatter-primitive)
         (memq (car (params-of cotangent)) '(add sum))
         (not (mesh-of cotangent)) (zeros? (car operands))
         (cdr operands))))

(define (add-whole! sum x cotangent)
  (let ((whole (sum-whole sum))
        (slices (and (sum-joined sum) (scattered-operands cotangent))))
    (if slices
        ;; A loop then adds to its sum in place.
        (set-sum-joined! sum (node-like cotangent (cons (sum-joined sum) slices)
                                        #f))
        (let ((cotangent (spread cotangent x)))
          (set-sum-whole! sum (if whole (add whole cotangent) cotangent))))))

(define (add-result! sum x position cotangent)
  (unless (sum-whole sum)
    (set-sum-whole! sum (make-vector (length (dtype-of x)) #f)))
  (vector-set! (sum-whole sum) position
               (add-tangents (vector-ref (sum-whole sum) position) cotangent)))

(define (join-pieces! sum x)
  (when (pair? (waiting-pieces sum))
    (set-sum-joined! sum (spread (sum-pieces (shape-of x) (sum-joined sum)
                                             (reverse (waiting-pieces sum)))
                                 x))
    (set-waiting-pieces! sum '())
    (set-sum-count! sum 0)))

(define (add-piece! sum x piece)
  (cond ((fills? piece (shape-of x))
         (add-whole! sum x (sum-pieces (shape-of x) #f (list piece))))
        (else
         (set-waiting-pieces! sum (cons piece (waiting-pieces sum)))
         (set-sum-count! sum (+ (sum-count sum)
                                (present-value (size-of (car piece)))))
         ;; Pieces that overlap must not pile up.
         (when (> (sum-count sum) (* 2 (present-value (size-of x))))
           (join-pieces! sum x)))))

(define (sum-total! sum x)
  "Return the cotangent of X that SUM stands for, or #f for zero."
  ;; A few small pieces are added in place.
  (when (and (morphism? (sum-whole sum)) (not (sum-joined sum))
             (not (mesh-of x)) (pair? (waiting-pieces sum))
             (or (< (* 2 (sum-count sum)) (present-value (size-of x)))
                 (any (lambda (piece) (dynamic? (size-of (car piece))))
                      (waiting-pieces sum))))
    (set-sum-joined! sum (sum-whole sum))
    (set-sum-whole! sum #f))
  (join-pieces! sum x)
  (if (vector? (sum-whole sum))
      (vector->list (sum-whole sum))
      (add-tangents (sum-whole sum) (sum-joined sum))))

;; While a cotangent goes back through a step, the table of the sums so far.
(define %sums (make-fluid #f))

(define (take-base! x)
  "Return the part of X's cotangent so far that is built up in place, or #f.
The rule that calls this must add it to the cotangent that it gives X."
  (let* ((sum (and=> (fluid-ref %sums) (lambda (sums) (hashq-ref sums x))))
         (base (and sum (sum-joined sum))))
    (when base
      (set-sum-joined! sum #f))
    base))

(define (pieces-below! sum entry)
  "Return what the view of ENTRY, whose cotangent is SUM, adds to its array's."
  (let* ((node (entry-node entry))
         (walks (cdr (params-of node)))
         (starts (entry-argument entry))
         (pieces (waiting-pieces sum)))
    (cond ((and (pair? pieces) (null? (cdr pieces)) (not (mesh-of node))
                (not (sum-whole sum)) (not (sum-joined sum)))
           (list (piece-through-view (car pieces) walks starts)))
          ((sum-total! sum node)
           => (lambda (cotangent) (list (view-piece cotangent walks starts))))
          (else '()))))

(define* (transpose-function function cotangents
                             #:optional (through operand-cotangents)
                             (bases '()))
  "Return the cotangents of the inputs of the linear FUNCTION, given the
COTANGENTS of its outputs.  In both, #f stands for zero.  THROUGH takes a
cotangent back through a step.  The first inputs' are added to BASES, in place
if they are pieces."
  (define inputs (function-inputs function))
  (define steps (reverse (function-steps function)))
  ;; From each linear node to its sum.
  (define table (make-hash-table (+ (length inputs) (length steps))))
  (define (sum-of x) (hashq-ref table x))
  (define (linear? x) (and (sum-of x) #t))
  (define (accumulate! x cotangent)
    (when (and cotangent (linear? x))
      (add-whole! (sum-of x) x cotangent)))
  (define (pass-back! entry)
    (let* ((node (entry-node entry))
           (sum (sum-of node))
           (operands (entry-operands entry)))
      ;; A long backward pass is realized as it goes, and must not be held.
      (hashq-remove! table node)
      (cond ((and (eq? (primitive-of node) view-primitive)
                  (linear? (car operands)))
             (for-each (lambda (piece)
                         (add-piece! (sum-of (car operands)) (car operands)
                                     piece))
                       (pieces-below! sum entry)))
            ((eq? (primitive-of node) result-primitive)
             (let ((cotangent (sum-total! sum node))
                   (x (car operands)))
               (when (and cotangent (linear? x))
                 (add-result! (sum-of x) x (params-of node) cotangent))))
            ((sum-total! sum node)
             => (lambda (cotangent)
                  (for-each (lambda (x cotangent)
                              (accumulate! x (check-rule 'transpose node
                                                         cotangent (dtype-of x)
                                                         (shape-of x))))
                            operands
                            (through entry cotangent
                                     (map linear? operands))))))))
  (define (begin-sum! x)
    (hashq-set! table x (make-sum #f #f '() 0)))
  (for-each begin-sum! inputs)
  (for-each (lambda (entry) (begin-sum! (entry-node entry))) steps)
  (for-each (lambda (x base) (set-sum-joined! (sum-of x) base))
            (take inputs (length bases)) bases)
  (for-each accumulate! (function-outputs function) cotangents)
  (if (eq? through step-cotangents)
      (with-fluids ((%sums table)) (for-each pass-back! steps))
      (for-each pass-back! steps))
  (map (lambda (x) (sum-total! (sum-of x) x)) inputs))

(define (plain-array? x)
  (and (on-host? x) (or (several? x) (not (dtype-narrow? (dtype-of x))))))

(define (stepwise? function)
  "Return true unless a step of FUNCTION needs to see others' tangents: for
their placements, their precision, or whether they are zero."
  (and (every plain-array? (function-inputs function))
       (every (lambda (entry)
                (let* ((node (entry-node entry))
                       (primitive (primitive-of node)))
                  (and (plain-array? node) (has-tangent? node)
                       (or (primitive-jvp primitive)
                           (primitive-composed primitive)))))
              (function-steps function))))

(define (make-pullback function)
  "Return the procedure from a list of cotangents of FUNCTION's outputs to that
of its inputs, added to any bases.  In both, #f stands for zero."
  (define (pullback function through)
    (lambda* (cotangents #:optional (bases '()))
      (with-fluids ((%sums #f))
        (with-redistribution
         (transpose-function function cotangents through bases)))))
  (if (stepwise? function)
      (pullback function step-cotangents)
      (pullback (trace-function
                 (make-trace 'rule)
                 (map stand-in-for (function-inputs function))
                 (lambda (tangents)
                   (push-tangents function tangents #:to-transpose? #t)))
                operand-cotangents)))
