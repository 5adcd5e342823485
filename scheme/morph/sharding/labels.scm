;;; What sharding rules return, and how one follows from labels, which
;;; (morph primitives labels) describes.  A label is split along the mesh axis
;;; that an operand is sharded along.  A result that lacks a split label is
;;; partial, and is summed over that mesh axis.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding labels)
  #:use-module (morph core records)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph results)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding mesh)
  #:use-module (morph sharding shards)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (make-split split-axes split-misfit split-shards split-window
            by-windows
            result-types
            rebuild
            assign-labels
            label-axes
            no-labels
            lined-up
            by-labels
            by-elements))

;; A rule is (RULE mesh node operands argument), and returns a split.
;;
;; AXES    has for each result the list of its axes' mesh axes.
;; MISFIT  is #f, or (operand . axes) if that operand would have to be
;;         redistributed to those axes.
;; SHARDS  (read) returns the list of each result's shards, even with a misfit.
;;         (READ operand box-of) gives each own position a box of an operand.
;; WINDOW  is #f, or (read box-of) returns any boxes of the only result.
(define-record-type <split>
  (make-split axes misfit shards window)
  a-split?
  (axes split-axes)
  (misfit split-misfit)
  (shards split-shards)
  (window split-window))

(define (by-windows mesh node axes misfit window)
  "Return the split in which each position computes its box of NODE by WINDOW."
  (make-split (list axes) misfit
              (lambda (read)
                (list (window read
                              (lambda (position)
                                (mesh-box mesh axes (shape-of node)
                                          position)))))
              window))

(define (result-types node)
  "Return the list of the (dtype . shape) of each of NODE's results."
  (if (pair? (dtype-of node))
      (dtype-of node)
      (list (cons (dtype-of node) (shape-of node)))))

(define (rebuild node operands argument shapes)
  "Return the list of the results, of SHAPES, of a node like NODE on OPERANDS."
  (define (make dtype shape)
    (make-node (primitive-of node) (params-of node) operands argument dtype
               shape (seed-of node)))
  (if (pair? (dtype-of node))
      (results-of (make (map cons (map car (dtype-of node)) shapes) #()))
      (list (make (dtype-of node) (car shapes)))))

;;; Labels

(define (no-labels x)
  (make-list (rank-of x) #f))

(define (lined-up x shape)
  "Return the labels of X: the axes of SHAPE that it is not broadcast along."
  (map (lambda (extent axis) (and (= extent (vector-ref shape axis)) axis))
       (vector->list (shape-of x))
       (iota (rank-of x) (- (vector-length shape) (rank-of x)))))

(define (label-axes names labels)
  "Return the mesh axis for each of LABELS, by the alist NAMES."
  (map (lambda (label) (assv-ref names label)) labels))

(define (assign-labels operands labels)
  "Return the alist from labels to the mesh axes that OPERANDS, with the lists
LABELS, split them along; and the misfit.  In a conflict, the first wins."
  (define (assign name label names)
    (if (and name label (not (assv label names))
             (not (memq name (map cdr names))))
        (acons label name names)
        names))
  (define names
    (fold (lambda (x labels names) (fold assign names (axes-of x) labels))
          '() operands labels))
  (define (misfit x labels)
    (let ((wanted (label-axes names labels)))
      (and (any (lambda (name wanted extent)
                  (and name (not (eq? name wanted)) (> extent 1)
                       (positive? (size-of x))))
                (axes-of x) wanted (vector->list (shape-of x)))
           (cons x wanted))))
  (values names (any misfit operands labels)))

(define (label-extents shapes labels)
  "Return the alist from each of the lists LABELS to its extent in SHAPES."
  (append-map (lambda (shape labels) (map cons labels (vector->list shape)))
              shapes labels))

(define* (by-labels mesh node operands argument labels result-labels
                    #:key
                    (local (lambda (operands shapes range)
                             (rebuild node operands argument shapes)))
                    (combine sum-shards))
  "Return the split of NODE, whose OPERANDS and results have the lists of lists
LABELS and RESULT-LABELS.

(LOCAL operands shapes range) returns a position's list of results; RANGE gives
its range of a label.  Where it has none of a label, they are zeros instead.
(COMBINE mesh names shards) finishes a result that is partial along the mesh
axes NAMES."
  (define-values (names misfit) (assign-labels operands labels))
  (define types (result-types node))
  (define extents
    (delay (label-extents (append (map cdr types) (map shape-of operands))
                          (append result-labels labels))))
  (define (range-of position)
    (lambda (label)
      (mesh-range mesh (assv-ref names label) (assv-ref (force extents) label)
                  position)))
  (define (box shape labels position)
    (map (lambda (extent label)
           (if (assv label names) ((range-of position) label) (cons 0 extent)))
         (vector->list shape) labels))
  (define (compute position . operands)
    (let ((shapes (map (lambda (type labels)
                         (box-shape (box (cdr type) labels position)))
                       types result-labels)))
      (if (box-empty? (map (range-of position) (map car names)))
          (map zeros (map car types) shapes)
          (local operands shapes (range-of position)))))
  (define (finish labels . shards)
    (let ((partial (remove (lambda (entry) (memv (car entry) labels)) names)))
      (if (null? partial)
          shards
          (combine mesh (map cdr partial) shards))))
  (make-split
   (map (lambda (labels) (label-axes names labels)) result-labels)
   misfit
   (lambda (read)
     (apply map-in-order finish result-labels
            (apply map-shards compute mesh
                   (map-in-order
                    (lambda (x labels)
                      (read x (lambda (position)
                                (box (shape-of x) labels position))))
                    operands labels))))
   #f))

(define (by-elements mesh node operands labels local)
  "Like by-labels, for a NODE whose labels are its axes, and whose every box
(LOCAL operands box) can compute from the same box of OPERANDS."
  (let-values (((names misfit) (assign-labels operands labels)))
    (define (window read box-of)
      (define (read-operand x labels)
        (read x (lambda (position)
                  (let ((box (box-of position)))
                    (map (lambda (label extent)
                           (if label (list-ref box label) (cons 0 extent)))
                         labels (vector->list (shape-of x)))))))
      (apply map-shards
             (lambda (position . operands) (local operands (box-of position)))
             mesh (map-in-order read-operand operands labels)))
    (by-windows mesh node (label-axes names (iota (rank-of node))) misfit
                window)))
