;;; What is stored on the way to some roots.
;;;
;;; A plan for many small operations takes far longer to make than to run.  So
;;; such a graph is realized piece by piece, and the pieces, which repeat, share
;;; a few small plans.  It gets a plan of its own once it has come often enough
;;; to repay that.
;;;
;;; A graph that is realized unasked is usually part of a larger one, such as a
;;; gradient, whose other parts would compute the values that they share with it
;;; again.  So those are kept.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph run pieces)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core trace)
  #:use-module (morph graph node)
  #:use-module ((morph primitives assemble)
                #:select (small-part? small-update?))
  #:use-module (srfi srfi-1)
  #:export (modest-bytes
            values-to-realize))

;; Realizing a node this small is never the wrong thing to do.  A larger one may
;; be a broadcast that fusion never stores.
(define modest-bytes (* 16 1024 1024))

;; How many operations back a program may well still hold a value in a variable.
(define recent 16)

(define (passing? node)
  "Return true if NODE is inside a checkpoint, or a suspended procedure."
  (or (forgone? node)
      (any (lambda (trace)
             (or (eq? (trace-kind trace) 'checkpoint) (trace-abandon trace)))
           (traces-of node))))

(define (storable-test device largest)
  (lambda (node)
    (and (not (memq (kind-of node) '(view reshape check quantized)))
         (not (several? node)) (not (passing? node))
         (eq? (device-of node) device)
         (<= (present-bytes node) largest))))

(define (recent-depth roots)
  (- (depth-of (car roots)) recent))

;;; Pieces

;; Counts of operations: a graph of up to the first is always planned whole, and
;; a piece has up to about the second.
(define few 100)
(define longest 32)

;; A cut of more is a gradient's.  It stores most of its values anyway, so a
;; plan of its own would save little.
(define greatest-cut 8192)

;; Of an element, as in ops.def: less work than reading a stored value would be.
(define cheap 3)

;; In nanoseconds: to plan an operation; and what a whole plan saves, for each
;; operation and each byte of their results.
(define planning-time 24000)
(define step-time 200)
(define byte-time 0.18)

;; Each is #f, or a pair of a graph's hash and what its plan would have saved.
;; Threads may lose an update.
(define savings (make-vector 251 #f))

(define (worth-a-plan? hash operations bytes)
  (let* ((index (remainder hash (vector-length savings)))
         (known (vector-ref savings index))
         (saved (+ (if (and known (eq? (car known) hash)) (cdr known) 0)
                   (* operations step-time) (* bytes byte-time))))
    (vector-set! savings index (cons hash saved))
    ;; A graph is likely to come as often again.
    (>= (* 2 saved) (* operations planning-time))))

(define (pieces roots recent)
  (%values-to-store roots (storable-test cpu-device modest-bytes) (1+ cheap)
                    recent longest))

;;; Whole plans

;; A value is worth its memory if the longest chain of work from stored values
;; to it costs this much.
(define costly 16)
(define least-budget (* 64 1024 1024))

(define (traced-update? node)
  (and (traced? node) (small-update? node)))

(define (with-values-to-keep roots held largest)
  "Return ROOTS, and the nodes below them that are costly and have other
readers.  None is larger than both the modest size and the arrays that the graph
has anyway.  A reader may be garbage, so together they keep to a budget: fewer
are then kept, with more work between them."
  (define sizes (map present-bytes roots))
  (define plainly-storable?
    (storable-test (device-of (car roots))
                   (apply max modest-bytes largest sizes)))
  ;; A trace would hold every version of an array that is filled in, though a
  ;; gradient reads only parts of them.
  (define (storable? node)
    (cond ((traced-update? node) #f)
          ((and (eq? (kind-of node) 'view) (not (passing? node)))
           (any (lambda (x) (and (traced-update? x) (small-part? node x)))
                (operands-of node)))
          (else (plainly-storable? node))))
  (define depth (recent-depth roots))
  (let next ((least costly))
    (let ((kept (%values-to-store roots storable? least depth #f)))
      (if (<= (fold (lambda (node sum) (+ sum (present-bytes node))) 0 kept)
              (apply + (max least-budget held) sizes))
          kept
          (next (* 2 least))))))

(define (values-to-realize roots unasked?)
  "Return the list of the nodes to realize, with ROOTS among them; and true if
that is one by one, and not with one plan."
  (define-values (hash operations made held arrays largest plain?)
    (%survey-graph roots cpu-device))
  (cond ((and plain? (> operations few) (not (any without-value? roots))
              (or (and unasked? (> operations greatest-cut))
                  (not (worth-a-plan? hash operations made))))
         (values (pieces roots (if unasked?
                                   (recent-depth roots)
                                   most-positive-fixnum))
                 #t))
        (unasked? (values (with-values-to-keep roots held largest) #f))
        (else (values roots #f))))
