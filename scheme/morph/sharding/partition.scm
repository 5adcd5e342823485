;;; Rewriting a graph that has nodes on meshes into one that has only devices.
;;; Every rank goes through it in the same order, and builds the same
;;; collectives.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding partition)
  #:use-module ((morph core dtypes) #:select (dtype-narrow?))
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module ((morph core shapes) #:select (sized?))
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module ((morph graph results) #:select (->list))
  #:use-module ((morph primitives arithmetic) #:select (where))
  #:use-module ((morph primitives leaves) #:select (make-constant))
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding collectives)
  #:use-module (morph sharding labels)
  #:use-module (morph sharding mesh)
  #:use-module (morph sharding rules)
  #:use-module (morph sharding shards)
  #:use-module (srfi srfi-1)
  #:export (partition-graph))

(define (memoized table key thunk)
  (let ((known (hashq-get-handle table key)))
    (if known (cdr known) (hashq-set! table key (thunk)))))

;;; Reading a box of an array that is not sharded should compute only that box.
;;; Fusion does that, except for primitives whose whole result the planner
;;; stores: their boxes are built here, from boxes of their operands.

;; Beyond this depth, stencils of stencils would ask for too many boxes.
(define deepest-windowed 48)

(define (stored-whole? x known)
  "Return true if X is pending, and boxes of it are better made from boxes of
its operands.  KNOWN is a table of earlier answers."
  (define (through?)
    (any (lambda (operand) (stored-whole? operand known)) (operands-of x)))
  (and (not (concrete? x))
       (<= (depth-of x) deepest-windowed)
       (memoized
        known x
        (lambda ()
          (and (every (lambda (operand)
                        (or (not (mesh-of operand))
                            (and (eq? (mesh-of operand) (mesh-of x))
                                 (not (split? operand)))))
                      (operands-of x))
               (case (kind-of x)
                 ((assemble fold) #t)
                 ((map view check place) (through?))
                 ((reshape) (and (equal? (shape-of x)
                                         (shape-of (car (operands-of x))))
                                 (through?)))
                 (else (primitive-elementwise? (primitive-of x)))))))))

(define (partition-graph roots bindings)
  "Return the image of each of ROOTS: the list of its shards if it is on a mesh,
and else a morphism.  BINDINGS is an alist of nodes and the images to use."
  (define images (make-hash-table))
  (define answers (make-hash-table))
  (define windows (make-hash-table))

  (define (image x)
    (if (placement-of x)
        (memoized images x (lambda () (new-image x)))
        (hashq-ref images x x)))

  (define (new-image x)
    (let* ((operands (operands-of x))
           (argument (argument-of x))
           (buffer (buffer-of x)))
      (cond (buffer (if (mesh-of x) (buffer-storage buffer) x))
            ((mesh-of x)
             (working-on x (lambda () (on-mesh x operands argument))))
            ((any mesh-of operands)
             (working-on x
                         (lambda () (collect (car operands) (placement-of x)))))
            (else (on-device x operands argument)))))

  (define (working-on x thunk)
    (with-fluids ((purpose (list (seed-of x) (dtype-of x) (shape-of x))))
      (with-origin (or (origin-of x) (current-origin)) (thunk))))

  (define (on-device x operands argument)
    (let ((images (map-in-order image operands)))
      (cond ((list= eq? images operands) x)
            ((eq? (kind-of x) 'result) (list-ref (car images) (params-of x)))
            (else (let ((results (with-origin (origin-of x)
                                   (rebuild x images argument
                                            (map cdr (result-types x))))))
                    (if (pair? (dtype-of x)) results (car results)))))))

  ;; A node with several results has the list of their images.
  (define (on-mesh x operands argument)
    (define mesh (mesh-of x))
    (define (settled shards)
      (map-shards (lambda (position x) (at-position mesh position x))
                  mesh shards))
    (case (kind-of x)
      ((result) (list-ref (image (car operands)) (params-of x)))
      ((place) (settled (map (lambda (shard) (unshared shard (car operands)))
                             (read mesh (car operands) (own-boxes x)))))
      ((stand-in) (settled (map-shards (lambda (position)
                                         (car (rebuild x '() #f
                                                       (list (box-shape
                                                              ((own-boxes x)
                                                               position))))))
                                       mesh)))
      (else
       (let ((results
              (map settled
                   (if (by-composed-form? x operands)
                       (map-in-order (lambda (result)
                                       (read mesh result
                                             (boxes-on mesh result)))
                                     (->list (composed-form x operands)))
                       ((split-shards (split-node mesh x operands argument))
                        (reader mesh))))))
         (if (pair? (dtype-of x)) results (car results))))))

  (define (boxes-on mesh x)
    (if (mesh-of x) (own-boxes x) (const (whole-box (shape-of x)))))

  (define (unshared shard source)
    ;; A concrete view would keep all of SOURCE alive, so copy it.  A kernel
    ;; that reads a pending view would have all of SOURCE stored, so that goes
    ;; under a map, which is computed only over the view.
    (cond ((or (split? source) (= (size-of shard) (size-of source))) shard)
          ((concrete? shard) (lazy-copy shard))
          ((and (eq? (kind-of shard) 'view) (not (concrete? source))
                (memq (kind-of source) '(iota map))
                (not (dtype-narrow? (dtype-of shard))))
           (where (make-constant #t 'bool) shard shard))
          (else shard)))

  (define (collect x device)
    "Return X, which is on a mesh, whole on DEVICE."
    (at-device (car (read (if (mesh-rank (mesh-of x))
                              (mesh-of x)
                              (device-mesh (mesh-of x) device))
                          x (const (whole-box (shape-of x)))))
               device))

  (define (reader mesh)
    (lambda (x box-of) (read mesh x box-of)))

  (define (read mesh x box-of)
    "Return a box of X for each own position of MESH."
    (define source (mesh-of x))
    (define (cut whole)
      (map-shards (lambda (position) (cut-box whole (box-of position))) mesh))
    (cond ((and (not (split? x))
                (or (not source) (eq? source mesh))
                (stored-whole? x answers)
                ;; Only a plain axis can be cut into boxes.
                (not (any (compose sized? shape-of) (operands-of x)))
                (not (every (lambda (position)
                              (equal? (box-of position)
                                      (whole-box (shape-of x))))
                            (mesh-positions mesh))))
           (read-windows mesh x box-of))
          ((not source) (cut (image x)))
          ((eq? (not (mesh-rank source)) (not (mesh-rank mesh)))
           (redistribute source (sharding-names (placement-of x)) (own-boxes x)
                         (image x) mesh box-of))
          (else (cut (collect x cpu-device)))))

  (define (read-windows mesh x box-of)
    (define (placed shards)
      (map-shards (lambda (position shard)
                    (cond ((mesh-of x) (at-position mesh position shard))
                          ((placement-of x) (at-device shard (placement-of x)))
                          (else shard)))
                  mesh shards))
    (define (compute)
      (if (eq? (kind-of x) 'place)
          (read mesh (car (operands-of x)) box-of)
          ((split-window (split-node mesh x (operands-of x) (argument-of x)))
           (reader mesh) box-of)))
    (let ((boxes (map box-of (mesh-positions mesh))))
      (cond ((find (lambda (entry)
                     (and (eq? (first entry) mesh)
                          (equal? (second entry) boxes)))
                   (hashq-ref windows x '()))
             => third)
            (else (let ((shards (placed (working-on x compute))))
                    (hashq-set! windows x (cons (list mesh boxes shards)
                                                (hashq-ref windows x '())))
                    shards)))))

  (for-each (lambda (binding) (hashq-set! images (car binding) (cdr binding)))
            bindings)
  (map-in-order image roots))
