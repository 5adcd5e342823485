;;; The primitives that order the elements of rows, which lie along the last
;;; axis: sort, and search.  NaN is above everything, and complex numbers order
;;; by real part and then imaginary.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives sort)
  #:use-module (ice-9 match)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph results)
  #:use-module (morph primitives gather)
  #:use-module (morph primitives labels)
  #:use-module (morph primitives lines)
  #:use-module ((morph primitives map) #:select (cast widened))
  #:use-module (morph primitives view)
  #:export (make-sort
            make-search))

(define (sort-type operands params)
  (match params
    ((_ _ count wanted)
     (let* ((x (car operands))
            (shape (vector-copy (shape-of x))))
       (vector-set! shape (1- (rank-of x)) count)
       (case wanted
         ((elements) (values (dtype-of x) shape))
         ((positions) (values 's64 shape))
         ((both) (values (list (cons (dtype-of x) shape) (cons 's64 shape))
                         #())))))))

(define (lower-sort operands params)
  (match params
    ((descending? start _ wanted)
     (kernel-call 'sort
                  #:integers (list (if descending? 1 0)
                                   start
                                   (if (eq? wanted 'positions) 0 1)
                                   (if (eq? wanted 'elements) 0 1))
                  #:contiguous '(0)))))

(define (sort-jvp operands tangents result params argument)
  ;; Each tangent goes where its element went.
  (let ((last (1- (rank-of (car operands)))))
    (define (reordered positions)
      (make-gather (car tangents) (list positions) (shape-of positions)
                   `(,@(iota last) #f) (list last) 'clamp))
    (match params
      ((_ _ _ 'both) (list (reordered (cadr result)) #f))
      ((descending? start count 'elements)
       (reordered (make-sort (car operands) 'positions #:descending? descending?
                             #:start start #:count count))))))

;; Params: (descending? start count wanted).
(define-primitive (sort-primitive sort)
  #:type sort-type
  #:lower lower-sort
  #:labels (leading-labels 1)
  #:jvp sort-jvp
  #:batch (lambda (operands batched size params _)
            (apply-primitive sort-primitive operands params)))

(define* (make-sort x wanted #:key descending? (start 0)
                    (count (extent-of x (1- (rank-of x)))))
  "Return COUNT ranks, from START, of the stable sort of each row of X; the
others are not sorted.  WANTED is elements, positions (their s64 indices in the
row), or both, which gives a list of the two."
  (let ((node (apply-primitive sort-primitive (list (widened x))
                               (list (and descending? #t) start count wanted))))
    (case wanted
      ((elements) (cast node (dtype-of x)))
      ((positions) node)
      ((both) (match (results-of node)
                ((elements positions)
                 (list (cast elements (dtype-of x)) positions)))))))

(define (search-batch operands batched size right? _)
  (match operands
    ((sorted sought)
     (if (car batched)
         (make-search sorted (ensure-batched sought (cadr batched) size) right?)
         (call-with-batch-in-rows
          sought (lambda (sought) (make-search sorted sought right?)))))))

;; Operands: the sorted rows, and the rows of values.  Params: right?.
(define-primitive (search-primitive search)
  #:type (lambda (operands right?) (values 's64 (shape-of (cadr operands))))
  #:lower (lambda (operands right?)
            (kernel-call 'search
                         #:integers (list (if right? 1 0))
                         #:contiguous '(0 1)))
  #:labels (leading-labels 1)
  #:batch search-batch)

(define (make-search sorted sought right?)
  "Return how many elements of its row of SORTED are below each element of
SOUGHT, or with RIGHT?, not above it.  Their shapes differ only in the last
extent."
  (apply-primitive search-primitive (list (widened sorted) (widened sought))
                   (and right? #t)))
