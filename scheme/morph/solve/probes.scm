;;; Derivatives of an adaptive method, whose steps must suit them too.
;;;
;;; Where a solution is at rest, steps grow that are far too long for its
;;; derivative.  So that is taken of a second run, which carries a probe: the
;;; tangent along an arbitrary direction in all that is being varied.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph solve probes)
  #:use-module (morph)
  #:use-module ((morph core errors) #:select (current-origin with-origin))
  #:use-module (morph core flags)
  #:use-module (morph graph build)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives alias)
  #:use-module ((morph primitives arithmetic) #:select (cast or-zeros))
  #:use-module ((morph primitives leaves) #:select (make-iota))
  #:use-module ((morph primitives view) #:select (reshape))
  #:use-module (morph solve closures)
  #:use-module ((morph transforms batch) #:select (batch-call))
  #:use-module (morph transforms jvp)
  #:use-module (srfi srfi-1)
  #:export (with-probed-derivative))

(define (surrogate-jvp operands tangents result params surrogate)
  (let* ((arguments (cdr operands))
         (varied (map ->bool (cdr tangents)))
         (function (differentiable
                    (lambda (inputs)
                      (list (surrogate (replaced varied arguments inputs)
                                       varied)))
                    (chosen varied arguments))))
    (car (push-tangents function (filter identity (cdr tangents))
                        #:to-transpose? (only-to-transpose?)))))

(define (surrogate-batch operands batched size params surrogate)
  (define (for-all arguments varied)
    (define (for-one rows)
      (list (surrogate (replaced (cdr batched) arguments rows) varied)))
    (car (batch-call for-one (chosen (cdr batched) arguments) size)))
  (with-surrogate operands #f for-all))

;; Its nodes exist only in traces.
;; Operands: the value, then the arguments.  Argument: the surrogate.
(define-primitive (surrogate-primitive surrogate)
  #:jvp surrogate-jvp
  #:batch surrogate-batch
  #:rebuild (lambda rule-arguments (apply with-surrogate rule-arguments)))

(define (with-surrogate operands params surrogate)
  "Return the first of OPERANDS, with the derivative of (SURROGATE others
varied).  VARIED has a boolean for each of the others."
  (let ((value (car operands)))
    (if (any traced? operands)
        (let ((node (make-node surrogate-primitive #f '() #f (dtype-of value)
                               (shape-of value) 0)))
          (record-node! node operands surrogate)
          (disguise value node))
        value)))

(define (direction x number)
  "Return a tangent for X that no symmetry cancels, and that is not small."
  (let ((places (cast (reshape (make-iota (size-of x)) (shape-of x)) 'f64)))
    (cast (morph* (morph-maximum (morph-abs (stop-gradient x)) 1)
                  (morph+ 1.5 (morph-sin (morph* (morph+ places (/ number 3.) 1)
                                                 (morph+ places 2)))))
          (dtype-of x))))

(define (with-probed-derivative solve start closure . others)
  "Return (SOLVE probe vary start other ...).  PROBE lists START's tangent.
(VARY procedure primals tangents) returns the list (PROCEDURE f primal ...), for
CLOSURE's procedure f, and its tangents.  In the run that only gives the value,
all lists of tangents are empty."
  (define origin (current-origin))
  (define count (length (closure-arrays closure)))
  (define arrays (cons start (append (closure-arrays closure) others)))
  (define (plain start . arrays)
    (define f ((closure-open closure) (take arrays count)))
    (apply solve '()
           (lambda (procedure primals probe)
             (values (apply procedure f primals) '()))
           start (drop arrays count)))
  (define (probed arrays varied)
    (define own (take (cdr arrays) count))
    (define flags (take (cdr varied) count))
    (define moving (chosen flags own))
    (define directions (map direction moving (iota (length moving) 1)))
    (define (vary procedure primals probe)
      (define (call inputs)
        (define-values (firsts rest) (split-at inputs (length primals)))
        (apply procedure ((closure-open closure) (replaced flags own rest))
               firsts))
      (let* ((function (differentiable call (append primals moving)))
             (outputs (function-outputs function)))
        (values outputs
                (map (compose stop-gradient or-zeros)
                     (push-tangents function (append probe directions))
                     outputs))))
    (with-origin origin
      (apply solve
             (list (or-zeros (and (car varied) (direction (car arrays) 0))
                             (car arrays)))
             vary (car arrays) (drop arrays (1+ count)))))
  (with-surrogate (cons (apply plain (map stop-gradient arrays)) arrays) #f
                  probed))
