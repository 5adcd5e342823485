;;; Moving elements between the positions of a mesh.
;;;
;;; SHARDS is a list with a morphism for each of a mesh's own positions, and a
;;; BOX-OF is a procedure from any position to a box.  Nothing is computed here:
;;; within a process a move is a place node, and between ranks a collective.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding shards)
  #:use-module (morph core dtypes)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives place)
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding collectives)
  #:use-module (morph sharding mesh)
  #:use-module (srfi srfi-1)
  #:export (at-device
            at-position
            map-shards
            redistribute
            gather-shards
            sum-shards))

(define (at-device x device)
  "Like make-place.  That would copy a floating stand-in, and a replay would not
know the copy for its input."
  (if (and (not (placement-of x)) (eq? (kind-of x) 'stand-in))
      (apply-primitive place-primitive (list x) device)
      (make-place x device)))

(define (at-position mesh position x)
  (at-device x (position-device mesh position)))

(define (map-shards procedure mesh . shards)
  "Return the list of (PROCEDURE position shard ...) for MESH's own positions."
  (apply map-in-order procedure (own-positions mesh) shards))

(define (redistribute mesh names held-by shards target wanted-by)
  "Return the boxes that the positions of the mesh TARGET want of an array.  Its
SHARDS are the boxes that those of MESH hold, which differ along NAMES.  Either
both meshes are of ranks, or neither."
  (define dtype (dtype-of (car shards)))
  ;; A message is of whole bytes.
  (define sent-as (if (dtype-packed? dtype) (widened-dtype dtype) dtype))
  (define (nearest to)
    (modulo to (mesh-size mesh)))
  (define (group position)
    (mesh-group mesh names (nearest position)))
  (define (overlap from to)
    (box-overlap (held-by from) (wanted-by to)))
  (define (piece from to)
    (cut-box (if (mesh-rank mesh) (car shards) (list-ref shards from))
             (overlap from to) (held-by from)))
  (define (senders to)
    (filter (lambda (from) (overlap from to)) (group to)))
  (define (joined to piece-from)
    (join-boxes dtype (wanted-by to)
                (map (lambda (from) (cons (overlap from to) (piece-from from)))
                     (senders to))))
  (define (by-messages rank)
    (let ((received
           (exchange (map (lambda (to) (list (held-by to) (wanted-by to)))
                          (mesh-positions target))
                     sent-as
                     (filter-map (lambda (to)
                                   (and (overlap rank to)
                                        (cons to (cast (piece rank to)
                                                       sent-as))))
                                 (delete rank (group rank)))
                     (map (lambda (from)
                            (cons from (box-shape (overlap from rank))))
                          (delete rank (senders rank))))))
      (joined rank (lambda (from)
                     (cast (or (assv-ref received from) (piece rank rank))
                           dtype)))))
  (if (and (mesh-rank mesh)
           (not (every (lambda (to) (box-inside? (wanted-by to) (held-by to)))
                       (mesh-positions target))))
      (list (by-messages (mesh-rank mesh)))
      (map-shards (lambda (to)
                    (joined to (lambda (from)
                                 (at-position target to (piece from to)))))
                  target)))

(define (alone? mesh names)
  (null? (cdr (mesh-group mesh names 0))))

(define (gather-shards mesh names shards)
  "Return for each own position the alist of the positions that differ from it
only along NAMES, and their SHARDS, which have the shape of its own."
  (map-shards
   (lambda (to shard)
     (let ((group (mesh-group mesh names to)))
       (map cons group
            (cond ((alone? mesh names) (list shard))
                  ((mesh-rank mesh) (all-gather mesh names shard))
                  (else (map (lambda (from)
                               (at-position mesh to (list-ref shards from)))
                             group))))))
   mesh shards))

(define (sum-on-first mesh names shards)
  ;; One position adds, so that all get the same bits.
  (let ((sums (make-hash-table)))
    (define (sum group)
      (reduce-right add #f (map (lambda (from)
                                  (at-position mesh (car group)
                                               (list-ref shards from)))
                                group)))
    (map-shards (lambda (to)
                  (let ((group (mesh-group mesh names to)))
                    (at-position mesh to
                                 (or (hashv-ref sums (car group))
                                     (hashv-set! sums (car group)
                                                 (sum group))))))
                mesh)))

(define (sum-shards mesh names shards)
  "Return for each own position the sum of the SHARDS, which are not bool, of
the positions that differ from it only along NAMES."
  (let* ((dtype (dtype-of (car shards)))
         (wide (map (lambda (x)
                      (cast x (cond ((dtype-inexact? dtype)
                                     (compute-dtype dtype))
                                    ((< (dtype-size dtype) 4) 's32)
                                    (else dtype))))
                    shards)))
    (if (alone? mesh names)
        shards
        (map (lambda (x) (cast x dtype))
             (if (mesh-rank mesh)
                 (list (all-sum mesh names (car wide)))
                 (sum-on-first mesh names wide))))))
