;;; How loops and branches are differentiated and batched.  Each rule builds
;;; other loops and branches, so the transforms compose.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms control)
  #:use-module (ice-9 match)
  #:use-module (morph core flags)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph core trace)
  #:use-module (morph graph build)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph results)
  #:use-module ((morph plan nested) #:select ())
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives control)
  #:use-module (morph primitives map)
  #:use-module ((morph primitives place) #:select (make-place))
  #:use-module (morph primitives reduce)
  #:use-module (morph primitives stacks)
  #:use-module (morph primitives view)
  #:use-module (morph transforms batch)
  #:use-module (morph transforms control branches)
  #:use-module (morph transforms control reverse)
  #:use-module (morph transforms custom)
  #:use-module (morph transforms integers)
  #:use-module (morph transforms jvp)
  #:use-module (morph transforms transpose)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (harmless-step?))

;; A loop may as well stack a smaller state whole, for a branch that reads it.
(define least-state-bytes 256)

(define (loop? params)
  (memq (control-form params) '(for reverse while)))

(define (split-operands operands construct)
  "Return the lists of the first OPERANDS, and of those that are captured."
  (split-at operands (- (length operands)
                        (length (construct-captures construct)))))

(define (run-body construct body states captured)
  (apply-body body states (construct-captures construct) captured))

(define (with-bodies params construct firsts proc)
  "Return the results of a branch or a scope like CONSTRUCT, on the operands
FIRSTS, with (PROC body) for each body."
  (match (construct-bodies construct)
    ((body) (make-scope (construct-variables construct) firsts
                        (lambda () (proc body))))
    ((a b) (make-branch (car firsts)
                        (lambda () (proc a)) (lambda () (proc b))))))

(define (like-loop params construct seeds procedure)
  (make-loop (control-form params) (car (construct-variables construct))
             (control-bounds params) seeds procedure))

(define (derivative construct body states captured varying)
  "Return the function that BODY is of those of STATES and CAPTURED whose entry
in VARYING is true."
  (differentiable
   (lambda (inputs)
     (let-values (((states captured)
                   (split-at (replaced varying (append states captured) inputs)
                             (length states))))
       (run-body construct body states captured)))
   (chosen varying (append states captured))))

;;; Forward mode

(define (forward operands tangents results params construct)
  (define-values (firsts captured) (split-operands operands construct))
  (define-values (own given) (split-at tangents (length firsts)))
  (define moving (map inexact-array? results))
  (define (push body states state-tangents)
    (let* ((function (derivative construct body states captured
                                 (append (map inexact-array? states) given)))
           (outputs (function-outputs function)))
      (values outputs
              (chosen moving
                      (map or-zeros
                           (push-tangents function
                                          (append state-tangents
                                                  (filter identity given)))
                           outputs)))))
  (unchosen
   moving
   (if (loop? params)
       (let ((all (like-loop
                   params construct
                   (append firsts (chosen moving (map or-zeros own firsts)))
                   (lambda (states)
                     (call-with-values
                         (lambda ()
                           (push (car (construct-bodies construct))
                                 (take states (length firsts))
                                 (drop states (length firsts))))
                       append)))))
         (supersede! results all)
         (drop all (length firsts)))
       (with-bodies params construct firsts
                    (lambda (body)
                      (let-values (((outputs tangents) (push body '() '())))
                        tangents))))))

;;; Reverse mode

(define (pull function cotangents bases)
  "Return the cotangents of FUNCTION's inputs, added to BASES, given those of
its inexact outputs."
  (map or-zeros
       ((make-pullback function)
        (unchosen (map inexact-array? (function-outputs function)) cotangents)
        bases)
       (function-inputs function)))

(define (back-through-turns construct form bounds seeds captured given results
                            cotangents)
  "Return the cotangents of the inexact SEEDS, and of those CAPTURED that are
GIVEN, for a loop of FORM over BOUNDS."
  (define counter (car (construct-variables construct)))
  (define bases (map take-base! (chosen given captured)))
  (define (there-and-back inputs)
    (let*-values (((states others) (split-at inputs (length seeds)))
                  ((own sums) (split-at others (length cotangents)))
                  ((function)
                   (derivative construct (car (construct-bodies construct))
                               states captured
                               (append (map inexact-array? seeds) given))))
      (append (function-outputs function)
              (pull function own (append (map not own) sums)))))
  (define sums (map or-zeros bases (chosen given captured)))
  (reverse-loop (trace-body 'loop (list counter) (append seeds cotangents sums)
                            there-and-back)
                form counter bounds seeds results cotangents bases))

(define (large-state? x)
  (and (>= (present-bytes x) least-state-bytes)
       (any (lambda (trace) (eq? (trace-kind trace) 'loop)) (traces-of x))))

(define (back-through-bodies params construct firsts captured given cotangents)
  "Return the cotangents of those CAPTURED that are GIVEN, for a branch or a
scope."
  (define bases (map take-base! (chosen given captured)))
  (define large (map large-state? captured))
  (define states (chosen large captured))
  (define inputs (append states cotangents (filter identity bases)))
  (define variables (construct-variables construct))
  (define (back body inputs)
    (let*-values (((states others) (split-at inputs (length states)))
                  ((cotangents own) (split-at others (length cotangents))))
      (pull (derivative construct body '() (replaced large captured states)
                        given)
            cotangents (unchosen bases own))))
  (define (traced body)
    (cons body (trace-body (if (null? variables) 'branch 'scope) variables
                           inputs (lambda (inputs) (back body inputs)))))
  (if (null? states)
      (with-bodies params construct firsts (lambda (body) (back body inputs)))
      (let ((bodies (map-in-order traced (construct-bodies construct))))
        (in-two-parts (map cdr bodies) variables inputs (length states)
                      (lambda (proc)
                        (with-bodies params construct firsts
                                     (lambda (body)
                                       (proc (assq-ref bodies body)))))))))

(define (count-turns params construct seeds captured)
  (last (like-loop params construct (append seeds (list (cast 0 's64)))
                   (lambda (states)
                     (append (run-body construct
                                       (car (construct-bodies construct))
                                       (drop-right states 1) captured)
                             (list (add (last states) 1)))))))

(define (backward operands tangents results params construct cotangents)
  (define-values (firsts captured) (split-operands operands construct))
  (define given (drop tangents (length firsts)))
  (define moving (map inexact-array? results))
  (define known
    (chosen moving
            (map (lambda (cotangent result placement)
                   (let ((x (or-zeros cotangent result)))
                     (if placement (make-place x placement) x)))
                 cotangents results
                 (result-placements (construct-bodies construct)))))
  (define (back form bounds results)
    (back-through-turns construct form bounds firsts captured given results
                        known))
  (unchosen
   (append (if (loop? params) moving (map not firsts)) given)
   (case (control-form params)
     ((for reverse)
      (back (control-form params) (control-bounds params) results))
     ((while)
      (with-integers (list (count-turns params construct firsts captured))
                     ;; What only the test reads gets #f, which is no result.
                     (lambda (count)
                       (map or-zeros (back 'for (list 0 count) #f)
                            (append (chosen moving firsts)
                                    (chosen given captured))))))
     (else (back-through-bodies params construct firsts captured given
                                known)))))

(define (control-jvp operands tangents results params construct)
  (if (only-to-transpose?)
      (map (lambda (result tangent) (and (inexact-array? result) tangent))
           results
           (opaque-tangents (lambda (cotangents)
                              (backward operands tangents results params
                                        construct cotangents))
                            tangents results))
      (forward operands tangents results params construct)))

;;; Batching

(define (batched-body construct body states captured batched size)
  "Return BODY's outputs for STATES and CAPTURED, of which those have a first
axis of SIZE whose entry in BATCHED is true; and for each, whether it does."
  (define all (append states captured))
  (define function
    (trace-example 'rule
                   (lambda (examples)
                     (let-values (((states captured)
                                   (split-at (replaced batched all examples)
                                             (length states))))
                       (run-body construct body states captured)))
                   (chosen batched all)))
  (define batches (batch-function function (chosen batched all) size))
  (values (map (lambda (batch x) (or batch x)) batches
               (function-outputs function))
          (map ->bool batches)))

(define (batched-fully construct body states captured batched size)
  (let-values (((outputs own)
                (batched-body construct body states captured batched size)))
    (ensure-all-batched outputs own size)))

(define (batched-states construct own given)
  "Return which states vary with the example, if OWN seeds and GIVEN captures
do."
  (let* ((function (body-function (car (construct-bodies construct))))
         (next (map (lambda (seed output) (and (or seed output) #t))
                    own
                    (propagate (const #t) function (append own given)
                               #:captures (construct-captures construct)))))
    (if (equal? next own) own (batched-states construct next given))))

(define (harmless-step? entry)
  "Return true if the step ENTRY can neither fail nor go on for ever."
  (let ((node (entry-node entry)))
    (case (kind-of node)
      ((map) (not (op-fallible? (params-of node) (dtype-of node))))
      ((constant iota blank view reshape reduce assemble fold contract random
        scan sort custom result place)
       #t)
      ((lapack) (memq 'lenient (params-of node)))
      ((control)
       (and (eq? (control-form (params-of node)) 'if)
            (every harmless? (construct-bodies (entry-argument entry)))))
      (else #f))))

(define (harmless? body)
  (and (null? (body-checks body))
       (every harmless-step? (function-steps (body-function body)))))

(define (example-by-example operands batched size params construct)
  (define counter (make-dynamic-size 0 (1- (cdr (size-range size)))))
  (define (results-for operands)
    (control-like operands params construct))
  (make-loop 'for counter (list 0 size)
             (map (lambda (type)
                    (zeros (car type) (batch-shape size (cdr type))))
                  (control-types params))
             (lambda (stacks)
               (map (lambda (stack result) (with-row stack counter result))
                    stacks
                    (results-for (map (lambda (x batched?)
                                        (if batched? (row x counter) x))
                                      operands batched))))))

(define (where-rows mask a b)
  (where (restore-axes mask (iota (1- (rank-of a)) 1)) a b))

(define (control-batch operands batched size params construct)
  (define-values (firsts captured) (split-operands operands construct))
  (define-values (own given) (split-at batched (length firsts)))
  (define bodies (construct-bodies construct))
  (define varying (if (loop? params) (batched-states construct own given) own))
  (define (seeds flags)
    (map (lambda (x batched? wanted?)
           (if wanted? (ensure-batched x batched? size) x))
         firsts own flags))
  (define (whole body states)
    (batched-fully construct body states captured
                   (append (map ->bool states) given) size))
  (define (together)
    (like-loop params construct (seeds varying)
               (lambda (states)
                 (let-values (((outputs found)
                               (batched-body construct (car bodies) states
                                             captured (append varying given)
                                             size)))
                   (map (lambda (x batched? wanted?)
                          (if wanted? (ensure-batched x batched? size) x))
                        outputs found varying)))))
  (define (while-any)
    (define (with-test states)
      (cons (make-reduce 'max (car states) '(0)) states))
    (cdr (like-loop params construct (with-test (seeds (map ->bool firsts)))
                    (match-lambda
                      ((_ . states)
                       (with-test (map (lambda (new old)
                                         (where-rows (car states) new old))
                                       (whole (car bodies) states) states)))))))
  (cond ((or (memq (control-form params) '(for reverse))
             (and (loop? params) (not (car varying))))
         (ensure-all-batched (together) varying size))
        ((not (any identity varying))
         (with-bodies params construct firsts (lambda (body) (whole body '()))))
        ((or (eq? (control-form params) 'scope) (eqv? size 0)
             (not (every harmless? bodies)))
         (example-by-example operands batched size params construct))
        ((loop? params) (while-any))
        (else (map (lambda (a b) (where-rows (car firsts) a b))
                   (whole (first bodies) '()) (whole (second bodies) '())))))

(add-rules! control-primitive #:jvp control-jvp #:batch control-batch)
