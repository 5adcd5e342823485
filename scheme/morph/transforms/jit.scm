;;; Tracing a procedure once for each signature of its arguments, and replaying
;;; the function on later calls.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms jit)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core extents)
  #:use-module (morph core placement)
  #:use-module (morph core records)
  #:use-module (morph core size)
  #:use-module (morph core trace)
  #:use-module (morph graph borrow)
  #:use-module (morph graph build)
  #:use-module (morph graph donation)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph trees)
  #:use-module (morph graph weak)
  #:use-module (morph plan template)
  #:use-module (morph run realize)
  #:use-module (morph run replay)
  #:use-module (morph transforms arguments)
  #:use-module (morph transforms quantized-trees)
  #:use-module (morph transforms signature)
  #:use-module (srfi srfi-1)
  #:export (jit))

;; What a procedure does for one SIGNATURE.
(define-record-type <recording>
  (make-recording signature default function guards donations plain? flat?
                  objects replay finish)
  recording?
  (signature recording-signature)
  ;; The default placement, which its constructors went by.
  (default recording-default)
  (function recording-function)
  ;; #f, or the template that the values of the function's extents must match.
  (guards recording-guards)
  ;; #f, or for each array whether the procedure donates it.
  (donations recording-donations)
  ;; Whether a call has nothing to do but to run a plan on the arguments.
  (plain? recording-plain?)
  ;; Whether, besides, each argument is a morphism: the plans then check them.
  (flat? recording-flat?)
  ;; #f; or the keyed-objects of the traced call, if it returned any of them.
  (objects recording-objects)
  (replay recording-replay)
  ;; The procedure from the list of outputs to that of the procedure's values.
  (finish recording-finish))

;;; Tracing

(define (explain-misuse key . details)
  "Raise a better error, if Guile's is that a traced array is not a number."
  (when (and (memq key '(wrong-type-arg goops-error))
             (any (lambda (x) (and (traced? x) (zero? (rank-of x))))
                  (irritants details)))
    (with-origin 'morph-jit
      (raise-morph-error
       'value "a Scheme procedure was given a traced number, whose value is \
not known until each call"
       #:hint "compute with morph* and its kin, or with (morph operators); \
work it out before the call; or pass an exact number, which is part of the \
key"))))

(define (irritants details)
  ;; A missing method's are the generic, and the call as a list.
  (let ((given (and (= (length details) 4) (third details))))
    (if (list? given)
        (append-map (lambda (x) (if (list? x) x (list x))) given)
        '())))

(define (call-for-list procedure arguments)
  (with-origin #f
    (call-with-values (lambda () (apply procedure arguments)) list)))

(define (follow-shared-memory! trace)
  "Make an input of each array that TRACE's procedure has captured and a user
may refill; unless the procedure has refilled it itself."
  (for-each (lambda (pair)
              (when (snapshot-current? (cdr pair) (car pair))
                (add-draw! trace (cdr pair) (const (car pair)))))
            (trace-snapshots trace)))

(define (trace-procedure procedure arguments arrays)
  "Return the function that PROCEDURE is of the ARRAYS among ARGUMENTS, and the
structure of the list of its values."
  (define-values (leaves structure) (flatten-tree (take-apart arguments)))
  (define trace (make-trace 'jit))
  (define (call inputs)
    (call-with-rebuilt structure
                       (map (lambda (leaf x) (if (number? leaf) (weaken x) x))
                            leaves inputs)
                       (lambda (arguments)
                         (call-for-list procedure (put-together arguments)))))
  (trace-function
   trace (map (lambda (x) (stand-in-of x trace)) arrays)
   (lambda (inputs)
     (define-values (outputs structure)
       (flatten-tree (take-apart (with-throw-handler #t
                                   (lambda () (call inputs))
                                   explain-misuse))
                     true-array?))
     (follow-shared-memory! trace)
     (values (close-any-integers trace (map leaf->morphism outputs))
             structure))))

(define (only-element x)
  (%element-ref (peek-storage (buffer-of (on-host x))) (dtype-of x) 0))

(define (finisher structure numbers)
  "Return the procedure that puts a list of outputs in STRUCTURE.  NUMBERS says
which of them go back as Scheme numbers."
  (define quantized? (taken-apart? structure))
  (if (and (every hole? structure) (not (any identity numbers)))
      identity
      (lambda (outputs)
        ((if quantized? put-together identity)
         (rebuild-tree structure
                       (map (lambda (x number?) (if number? (only-element x) x))
                            outputs numbers))))))

(define (guard-template function)
  (let ((frame (make-frame-plan))
        (variables (map cdr (function-variables function)))
        (guards (function-guards function)))
    (and (pair? variables)
         (make-template frame
                        (map (lambda (size) (size-slot frame size)) variables)
                        guards #:constants? #t))))

(define (keyed-objects tree)
  "Return the strings and containers of TREE that are known by their contents."
  (containers tree (lambda (x)
                     (or (string? x)
                         (and (container? x) (not (holds? true-array? x)))))))

(define (object-finder keys objects)
  "Return the procedure from each of KEYS to its first match among OBJECTS, and
from anything else to #f."
  (let ((table (make-hash-table)))
    (for-each (lambda (key object) (hashq-create-handle! table key object))
              keys objects)
    (lambda (key) (hashq-ref table key))))

(define (with-own-objects results recording arguments)
  "Return RESULTS with this call's keyed objects for those of the traced one."
  (if (recording-objects recording)
      (let ((own (object-finder (recording-objects recording)
                                (keyed-objects arguments))))
        (map-tree own own results true-array?))
      results))

(define (record signature arguments function structure)
  (let* ((donations (map donated? (function-inputs function)))
         (variables (map cdr (function-variables function)))
         (outputs (function-outputs function))
         (objects (keyed-objects arguments))
         (plain? (not (or (any identity donations) (pair? variables)
                          (pair? (function-draws function))))))
    (make-recording signature (default-placement) function
                    (guard-template function)
                    (and (any identity donations) donations)
                    plain?
                    (and plain? (every morphism? arguments)
                         (not (any quantized? arguments)))
                    (and (holds? (object-finder objects objects) structure)
                         objects)
                    (make-replay (function-inputs function) variables outputs)
                    (finisher structure (map weak? outputs)))))

;;; Replaying

(define (sizes-in-force recording)
  "Return the list of the sizes that RECORDING's extents have now; or #f unless
it is right for them."
  (if (recording-guards recording)
      (let ((sizes (map (lambda (pair) (size-in-force (car pair)))
                        (function-variables (recording-function recording)))))
        (and (every identity sizes)
             (%match-template (recording-guards recording)
                              (map present-value sizes))
             sizes))
      '()))

(define (donate-some arrays donations)
  "Return ARRAYS with donations for those whose flag in DONATIONS is true."
  (define counts (make-hash-table))
  (for-each (lambda (x) (hashq-set! counts x (1+ (hashq-ref counts x 0))))
            arrays)
  (map-in-order (lambda (x donate?)
                  (if (and donate? (= (hashq-ref counts x) 1)) (donate! x) x))
                arrays donations))

(define (replay recording arrays sizes)
  "Return the list of RECORDING's outputs for ARRAYS, none of which is traced."
  (define (run arrays)
    (run-replay (recording-replay recording)
                (append arrays
                        (map-in-order
                         draw-key
                         (function-draws (recording-function recording))))
                sizes))
  (realize-all! arrays)
  (if (recording-donations recording)
      (call-with-brief-donations
       (lambda () (run (donate-some arrays (recording-donations recording)))))
      (run arrays)))

;; A procedure keeps the recordings that it used last, within both limits.
(define most-recordings 64)
(define most-steps 200000)

(define (within-limits recordings)
  (let next ((rest recordings) (count 0) (steps 0))
    (if (or (null? rest) (= count most-recordings) (> steps most-steps))
        (take recordings count)
        (next (cdr rest) (1+ count)
              (+ steps
                 (length (function-steps (recording-function (car rest)))))))))

(define (inline procedure arguments)
  "Return the list of PROCEDURE's values, as part of a trace that is open."
  (define-values (leaves structure) (flatten-tree arguments typed-numbers?))
  (call-with-rebuilt structure (map leaf->morphism leaves)
                     (lambda (arguments) (call-for-list procedure arguments))))

(define (jit procedure)
  "Return a procedure that does as PROCEDURE, by replaying its traces."
  ;; The list is replaced whole, so threads need no lock: an update that is lost
  ;; only costs tracing again.
  (define recordings '())

  (define (call recording arguments arrays sizes)
    (define (finish outputs)
      (with-own-objects ((recording-finish recording) outputs) recording
                        arguments))
    (cond ((and (recording-plain? recording)
                (replay-at-once (recording-replay recording) arrays))
           => finish)
          ((any traced? arrays) (inline procedure arguments))
          (else (finish (replay recording arrays sizes)))))

  (define (call-anew arguments)
    (define signature (signature-of arguments))
    (define arrays (match-signature signature arguments '()))
    (define-values (function structure)
      (trace-procedure procedure arguments arrays))
    (if (any traced? (function-captures function))
        ;; It closes over what another thread is tracing.
        ((finisher structure (map (const #f) (function-outputs function)))
         (apply-function function (map snapshot arrays)))
        (let ((recording (record signature arguments function structure)))
          (set! recordings (within-limits (cons recording recordings)))
          (call recording arguments arrays (sizes-in-force recording)))))

  (define (look-up arguments)
    (let next ((rest recordings))
      (if (null? rest)
          (if (within-trace? arguments)
              (inline procedure arguments)
              (call-anew arguments))
          (let* ((recording (car rest))
                 (arrays (and (eq? (recording-default recording)
                                   (fluid-ref %default-placement))
                              (match-signature (recording-signature recording)
                                               arguments '())))
                 (sizes (and arrays (sizes-in-force recording))))
            (cond ((not sizes) (next (cdr rest)))
                  (else (unless (eq? rest recordings)
                          (set! recordings
                                (cons recording (delq recording recordings))))
                        (call recording arguments arrays sizes)))))))

  (define (call-latest arguments)
    (let ((latest (and (pair? recordings) (car recordings))))
      (and latest (recording-flat? latest)
           (eq? (recording-default latest) (fluid-ref %default-placement))
           (and=> (replay-at-once (recording-replay latest) arguments)
                  (recording-finish latest)))))

  (lambda arguments
    (let ((results (cond ((current-trace)
                          (with-origin 'morph-jit (inline procedure arguments)))
                         ((call-latest arguments))
                         (else (with-origin 'morph-jit (look-up arguments))))))
      (if (and (pair? results) (null? (cdr results)))
          (car results)
          (apply values results)))))
