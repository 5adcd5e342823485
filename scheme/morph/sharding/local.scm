;;; Making a sharded array out of what each rank has.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding local)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph mpi job)
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding identity)
  #:use-module (morph sharding mesh)
  #:use-module (morph sharding run)
  #:use-module (morph sharding shards)
  #:use-module (srfi srfi-1)
  #:export (join-local))

(define (check-arguments shard placement)
  (unless (and (sharding? placement) (mesh-rank (sharding-mesh placement)))
    (raise-morph-error 'value "expected a placement on a mesh of ranks, got ~a"
                       (brief placement)
                       #:hint "make one as (sharded (mpi-mesh) '(x))"))
  (when (mesh-of shard)
    (raise-morph-error 'device "the shard is itself on a mesh"
                       #:hint "morph-local returns this rank's part of it"))
  (when (traced? shard)
    (raise-morph-error 'unsupported "the shard depends on a traced argument"
                       #:hint "make the array outside the traced procedure, \
and pass it in"))
  (padded-axes placement (shape-of shard)))

(define (check-alike shard placement)
  "Raise an error on all ranks, unless their arguments are of one kind."
  (let* ((own (simple-format #f "~a of rank ~a, on ~a" (dtype-of shard)
                             (rank-of shard) placement))
         (first (broadcast-text (and (zero? (job-rank (running-job))) own) 0)))
    (unless (string=? own first)
      (raise-morph-error 'value "the shard is ~a; but on rank 0 it is ~a"
                         own first))))

(define (of-each-rank own mesh)
  "Return the vector of each rank's list OWN, of natural numbers."
  (let* ((numbers (list->vector
                   (greatest-of-ranks
                    (append-map (lambda (rank)
                                  (if (= rank (mesh-rank mesh))
                                      own
                                      (map (const 0) own)))
                                (mesh-positions mesh)))))
         (count (length own)))
    (list->vector (map (lambda (rank)
                         (vector->list (vector-copy numbers (* rank count)
                                                    (* (1+ rank) count))))
                       (mesh-positions mesh)))))

(define (axis-ranges mesh name axis shapes)
  "Return each rank's range of AXIS, which is sharded along NAME or #f."
  (define (extent rank) (list-ref (vector-ref shapes rank) axis))
  (define (line rank) (mesh-group mesh (if name (list name) '()) rank))
  (map (lambda (rank)
         (let* ((index (list-index (lambda (each) (= each rank)) (line rank)))
                (model (list-ref (line 0) index)))
           (unless (= (extent rank) (extent model))
             (raise-morph-error 'shape "the shards ~a of rank ~a and ~a of \
rank ~a differ along axis ~a" (vector-ref shapes model) model
                                (vector-ref shapes rank) rank axis))
           (cons (apply + (map extent (take (line 0) index))) (extent rank))))
       (mesh-positions mesh)))

(define (check-repeats shard placement)
  "Raise an error on all ranks, unless the SHARDs that PLACEMENT repeats are
equal."
  (let* ((mesh (sharding-mesh placement))
         (twins (mesh-group mesh
                            (lset-difference eq? (mesh-names mesh)
                                             (sharding-names placement))
                            (mesh-rank mesh)))
         (own (list (if (null? (cdr twins)) 0 (elements-digest shard))))
         (digests (begin (agree 'from-local) (of-each-rank own mesh))))
    (unless (equal? own (vector-ref digests (car twins)))
      (raise-morph-error 'value "the shard differs from that of rank ~a, but \
~a repeats it" (car twins) placement))))

(define (join-local given placement)
  "Return the concrete array on PLACEMENT that the ranks' shards make up, of
which this one's is GIVEN."
  (define shard (snapshot (with-fixed-shape given)))
  (call-with-agreements 3
    (lambda ()
      (check-arguments shard placement)
      (agree 'from-local)
      (check-alike shard placement)
      (check-repeats shard placement)
      (agree 'from-local)))
  (let* ((mesh (sharding-mesh placement))
         (axes (padded-axes placement (shape-of shard)))
         (shapes (of-each-rank (vector->list (shape-of shard)) mesh))
         (ranges (map (lambda (name axis) (axis-ranges mesh name axis shapes))
                      axes (iota (length axes))))
         (shape (list->vector (map (compose range-end last) ranges))))
    (define (held-by rank)
      (map (lambda (ranges) (list-ref ranges rank)) ranges))
    (define (even-out)
      (map (lambda (x) (at-position mesh (mesh-rank mesh) x))
           (redistribute mesh (sharding-names placement) held-by
                         (list (at-position mesh (mesh-rank mesh) shard)) mesh
                         (lambda (rank) (mesh-box mesh axes shape rank)))))
    (let ((shards (realize-shards '() even-out)))
      (number-shards! shards 0)
      (make-sharded (dtype-of shard) shape placement shards))))
