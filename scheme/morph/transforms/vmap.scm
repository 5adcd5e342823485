;;; Mapping a user's procedure over chosen axes of trees.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms vmap)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph primitives view)
  #:use-module (morph transforms arguments)
  #:use-module (morph transforms batch)
  #:use-module (morph transforms conformance)
  #:use-module (srfi srfi-1)
  #:export (->axis-tree
            map-over-axes))

(define (axis? object)
  (or (not object) (exact-integer? object)))

(define (->axis-tree axes keyword)
  "Return a copy of a user's AXES, checked."
  (unless (or (axis? axes) (pair? axes) (vector? axes))
    (raise-morph-error 'value "~a is an axis, #f or a list of those, not ~a"
                       keyword (brief axes)))
  (define-values (leaves structure) (flatten-tree axes (const #f)))
  structure)

(define (->batch leaf axis)
  (let ((x (->morphism leaf)))
    (when (zero? (rank-of x))
      (raise-morph-error
       'shape "cannot map over ~a, which has no axis" (brief leaf)
       #:hint "give #f for it in #:in-axes; a list is a tree of arguments, \
until `morph' makes it an array"))
    (to-front x (->axis axis (rank-of x)))))

(define (from-front x axis)
  (let ((axis (->axis axis (rank-of x))))
    (permute x (append (iota axis 1) '(0)
                       (iota (- (rank-of x) axis 1) (1+ axis))))))

(define (common-size batches)
  (let ((sizes (map (lambda (x) (extent-of x 0)) batches)))
    (when (null? sizes)
      (raise-morph-error 'value "no argument has an array to map over"
                         #:hint "a list is a tree of arguments, until `morph' \
makes it an array"))
    (unless (apply = sizes)
      (raise-morph-error 'shape "the mapped axes have different lengths: ~a"
                         sizes
                         #:hint "#f in #:in-axes leaves an argument unmapped"))
    (car sizes)))

(define (substitute leaves axes examples)
  "Return LEAVES, with the next of EXAMPLES for each that has one of AXES."
  (cond ((null? leaves) '())
        ((car axes) (cons (car examples)
                          (substitute (cdr leaves) (cdr axes) (cdr examples))))
        (else (cons (car leaves)
                    (substitute (cdr leaves) (cdr axes) examples)))))

(define (map-over-axes procedure arguments in-axes out-axes)
  "Return the values of PROCEDURE, mapped over IN-AXES of the list ARGUMENTS."
  (define-values (leaves structure) (flatten-tree arguments))
  (define axes (spread-over structure in-axes "#:in-axes" axis? axis?))
  (define batches
    (filter-map (lambda (leaf axis) (and axis (->batch leaf axis)))
                leaves axes))
  (define size (common-size batches))
  (define-values (function layout)
    (trace-example
     'vmap
     (lambda (examples)
       (flatten-value
        (call-with-rebuilt structure (substitute leaves axes examples)
                           (lambda (arguments)
                             (call-for-values procedure arguments)))))
     batches))
  (define (place batch x axis)
    (cond (axis (from-front (or batch (ensure-batched x #f size)) axis))
          (batch (raise-morph-error
                  'value "#:out-axes has #f for a result that varies with the \
mapped axis"))
          (else x)))
  (apply values
         (rebuild-tree
          layout
          (map place (batch-function function batches size)
               (function-outputs function)
               (spread-over (if (= (length layout) 1) (car layout) layout)
                            out-axes "#:out-axes" axis? axis?)))))
