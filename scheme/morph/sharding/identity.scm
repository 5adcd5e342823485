;;; Checking that the ranks of a job mean the same arrays.
;;;
;;; Before they compute together, they compare digests of their graphs.  An
;;; array that they computed together has a serial number.  A value is COMMON if
;;; each rank can compute it alone; then one may have realized it while another
;;; has not, so if the ranks' expressions for it differ, its elements decide.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding identity)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph core size)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph mpi job)
  #:use-module (morph mpi library)
  #:use-module (morph primitives map)
  #:use-module (morph primitives place)
  #:use-module (morph run realize)
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding mesh)
  #:use-module (srfi srfi-1)
  #:export (split-over-ranks?
            elements-digest
            graph-digests
            agree-on-digests
            number-shards!))

(define (split-over-ranks? x)
  (and (split? x) (mesh-rank (mesh-of x))))

(define (digest datum)
  "Return an s64 that stands for DATUM in any process."
  (let mix ((datum datum) (sum 1))
    (define (add n)
      (hash (logxor sum n) most-positive-fixnum))
    (cond ((pair? datum) (mix (cdr datum) (mix (car datum) (add 0))))
          ((vector? datum) (mix (vector->list datum) sum))
          ((exact-integer? datum) (add datum))
          ((size? datum) (add (present-value datum)))
          ((symbol? datum) (add (symbol-hash datum)))
          ((string? datum) (add (string-hash datum)))
          ((number? datum) (mix (number->string datum) sum))
          ((sharding? datum)
           (mix (cons (sharding-axes datum) (mesh-shape (sharding-mesh datum)))
                sum))
          ((procedure? datum) (mix (procedure-name datum) sum))
          (else (add (if datum 1 2))))))

;;; Concrete arrays

;; From lists of shards to serial numbers, and from other arrays to digests.
(define known (make-weak-key-hash-table))

(define (number-shards! shards index)
  "Record that the list SHARDS is the result at INDEX of the work that the ranks
have just agreed on."
  (hashq-set! known shards (list (job-agreements (running-job)) index)))

(define (elements-digest x)
  "Return a checksum of the elements of X, which is common."
  (let* ((dtype (dtype-of x))
         ;; Any byte but 0 is true, and packed bytes have spare bits.
         (copy (planning
                (realized-contiguous
                 (cast (make-place (with-fixed-shape x) cpu-device)
                       (cond ((eq? dtype 'bool) 'u8)
                             ((dtype-packed? dtype) 'f16)
                             (else dtype)))))))
    (checksum (address-of copy 0) (bytes-of copy))))

(define (without-repeats x)
  "Return the concrete X, cut to one position along its broadcast axes."
  (if (mesh-of x)
      x
      (planning
       (cut-box (with-fixed-shape x)
                (map (lambda (extent stride)
                       (cons 0 (if (zero? stride) (min extent 1) extent)))
                     (fix-sizes (vector->list (shape-of x)))
                     (vector->list (buffer-strides (buffer-of x))))))))

(define (concrete-digest x)
  (let ((key (if (mesh-of x) (peek-storage (buffer-of x)) x)))
    (or (hashq-ref known key)
        (hashq-set! known key (elements-digest (without-repeats x))))))

;;; Graphs

(define (graph-digests roots inputs)
  "Return three promises of digests of ROOTS, which may depend on the stand-ins
INPUTS.  The first leaves out common values; the second has their expressions,
and the third their elements."
  (define common (make-hash-table))
  (define (note-common! x below)
    (hashq-set! common x (and (not (split-over-ranks? x)) (not (memq x inputs))
                              (every identity below))))
  (define (digest-with of-common)
    (define (whole? x)
      (and of-common (hashq-ref common x)))
    (define (of-node x below)
      (let ((argument (argument-of x)))
        (digest (list (dtype-of x) (shape-of x)
                      (and (mesh-of x) (placement-of x))
                      (cond ((whole? x) (of-common x))
                            ((list-index (lambda (each) (eq? each x)) inputs))
                            ((concrete? x) (concrete-digest x))
                            (else (list (seed-of x) (params-of x) argument
                                        below)))))))
    (digest (fold-graph of-node roots
                        (lambda (x) (if (whole? x) '() (operands-of x))))))
  (fold-graph note-common! roots)
  (map (lambda (of-common) (delay (digest-with of-common)))
       (list (const #f) #f elements-digest)))

(define (agree-on-digests . graphs)
  "Raise an error on all ranks, unless each of GRAPHS, which are values of
graph-digests, is the same on all of them."
  (define (same? level)
    (call-with-agreements 1
      (lambda ()
        (define (of level)
          (digest (map (lambda (graph) (force (level graph))) graphs)))
        (ranks-agree? (of first) (of level)))))
  (unless (or (same? second) (same? third))
    (raise-morph-error 'device "the ranks are out of step: they computed an \
array from different numbers or random keys"
                       #:hint "what is placed on a mesh, or combined with an \
array there, must be the same on every rank; morph-from-local takes each \
rank's own part")))
