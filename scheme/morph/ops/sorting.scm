;;; Public procedures: sorting, selecting and searching.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops sorting)
  #:use-module ((morph core dtypes) #:select (dtype-integer? dtype-inexact?))
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph ops arguments axes)
  #:use-module ((morph ops elementwise) #:select (morph>= morph-where))
  #:use-module ((morph ops gather) #:select (morph-take-along))
  #:use-module (morph ops views)
  #:use-module (morph primitives map)
  #:use-module (morph primitives sort)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (morph-sort
            morph-argsort
            morph-top-k
            morph-searchsorted))

(define (exchange-with-last x axis)
  (if (= axis (1- (rank-of x))) x (morph-swap-axes x axis -1)))

(define (sort-along x axis wanted descending?)
  (let* ((x (->morphism x))
         (axis (->axis axis (rank-of x))))
    (exchange-with-last (make-sort (exchange-with-last x axis) wanted
                                   #:descending? descending?)
                        axis)))

(define-pure-operation (morph-sort x #:key (axis -1) descending?)
  "Return the elements of @var{x} in order along @var{axis}.  NaN is above
everything, and equal elements keep their order in either direction."
  (sort-along x axis 'elements descending?))

(define-pure-operation (morph-argsort x #:key (axis -1) descending?)
  "Return the indices along @var{axis} of the elements of @var{x}, in the order
that @code{morph-sort} gives them."
  (sort-along x axis 'positions descending?))

(define-operation (morph-top-k x k #:key (axis -1) (largest? #t))
  "Return two values: the @var{k} largest elements of @var{x} along @var{axis},
or without @var{largest?} the smallest, best first; and their indices.  A tie
goes to the lower index.  If there are fewer than @var{k}, return them all."
  (let* ((x (->morphism x))
         (axis (->axis axis (rank-of x)))
         (results (make-sort (exchange-with-last x axis) 'both
                             #:descending? largest?
                             #:count (min (check-integer k "k" 0)
                                          (extent-of x axis)))))
    (values (exchange-with-last (first results) axis)
            (exchange-with-last (second results) axis))))

(define (rows-to-seek sorted sought)
  "Return SOUGHT with a row for each row of SORTED."
  (cond ((zero? (rank-of sorted))
         (raise-morph-error 'shape "the sorted array has no axis to search"))
        ((= (rank-of sorted) 1) (flatten sought))
        ((and (= (rank-of sorted) (rank-of sought))
              (same-sizes? (drop-right (shape-list sorted) 1)
                           (drop-right (shape-list sought) 1)))
         sought)
        (else
         (raise-morph-error
          'shape "cannot search rows of shape ~a for values of shape ~a"
          (shape-list sorted) (shape-list sought)
          #:hint "give one sorted vector, or a row of values for each row"))))

(define (search-mixed-signs sorted sought side)
  "Search where one array is u64 and the other signed, so no dtype holds both."
  (let ((signed? (not (eq? (dtype-of sorted) 'u64))))
    (morph-where (morph>= (cast sought 's64) 0)
                 (morph-searchsorted sorted (cast sought (if signed? 's64 'u64))
                                     #:side side)
                 (if signed? (cast (last (shape-list sorted)) 's64) 0))))

(define (in-order x sorter)
  (let ((x (->morphism x))
        (sorter (->morphism sorter)))
    (unless (shape=? (shape-of x) (shape-of sorter))
      (raise-morph-error 'shape "#:sorter has the shape ~a, not the array's, ~a"
                         (shape-list sorter) (shape-list x)))
    (morph-take-along x sorter)))

(define-pure-operation (morph-searchsorted sorted sought
                                           #:key (side 'left) sorter)
  "Return the index at which each element of @var{sought} would go into the
ascending vector @var{sorted}: before its equals if @var{side} is @code{left},
and after them if it is @code{right}.  If @var{sorted} has several rows, then
@var{sought} has a row for each.  @var{sorter} gives the indices that put an
unsorted array in order."
  (unless (memq side '(left right))
    (raise-morph-error 'value "the side is the symbol left or right, not ~a"
                       (brief side)))
  (let* ((sorted (if sorter (in-order sorted sorter) (->morphism sorted)))
         (operand (->operand sought))
         (dtype (result-dtype (list sorted operand))))
    (if (and (dtype-inexact? dtype) (morphism? operand)
             (every (compose dtype-integer? dtype-of) (list sorted operand)))
        (search-mixed-signs sorted operand side)
        (let ((sought (cast operand dtype)))
          (reshape (make-search (cast sorted dtype) (rows-to-seek sorted sought)
                                (eq? side 'right))
                   (shape-of sought))))))
