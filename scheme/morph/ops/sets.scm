;;; Public procedures: the distinct values of an array, and membership.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops sets)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops arguments fill)
  #:use-module ((morph ops assembly) #:select (morph-pad))
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops gather) #:select (morph-put morph-take))
  #:use-module ((morph ops indexing) #:select (morph-index slice))
  #:use-module ((morph ops indexing indices) #:select (true-positions))
  #:use-module ((morph ops realization) #:select (realize))
  #:use-module ((morph ops scans) #:select (morph-cumsum morph-diff))
  #:use-module (morph ops sorting)
  #:use-module ((morph ops views) #:select (morph-move-axis))
  #:use-module ((morph primitives alias) #:select (stop-gradient))
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:export (morph-unique
            morph-unique-all
            morph-unique-inverse
            morph-isin))

(define (run-starts sorted differ?)
  "Return the mask of the elements of the vector SORTED that begin a run: the
first, and those that DIFFER? from the one before."
  (if (zero? (size-of sorted))
      (filled-beside sorted #f 'bool #(0))
      (morph-pad (differ? (morph-index sorted (slice #f -1))
                          (morph-index sorted (slice 1 #f)))
                 '((1 0)) 'constant #t)))

(define (run-lengths starts total)
  (morph-diff starts #:append (cast total 's64)))

(define (row-codes x axis)
  "Return an integer for each part of X along AXIS, which sorts as the part does
by its elements.  Each round codes pairs of elements, and so halves a part."
  (define count (extent-of x axis))
  (define (ranks columns)
    (realize (morph-searchsorted (morph-sort columns) columns)))
  (if (zero? (size-of x))
      (filled-beside x 0 's64 (vector count))
      (let halve ((codes (ranks (reshape (morph-move-axis (stop-gradient x)
                                                          axis -1)
                                         (vector (quotient (size-of x) count)
                                                 count)))))
        (if (= (extent-of codes 0) 1)
            (flatten codes)
            (let ((even (morph-pad codes `((0 ,(modulo (extent-of codes 0) 2))
                                           (0 0)))))
              (halve (ranks (morph+ (morph* (morph-index even (slice 0 #f 2))
                                            count)
                                    (morph-index even (slice 1 #f 2))))))))))

(define (distinct-places x)
  "Return the first position of each distinct element of the vector X, in their
order; the number among them of each element; and their counts."
  (let* ((order (realize (morph-argsort x)))
         (starts? (realize (run-starts (morph-take x order) morph!=)))
         (starts (true-positions starts?)))
    (values (morph-take order starts)
            (morph-put order order (morph- (morph-cumsum starts?) 1))
            (run-lengths starts (size-of x)))))

(define-operation (morph-unique x #:key axis)
  "Return two values: the distinct elements of @var{x}, or its distinct parts
along @var{axis}, in ascending order; and how often each occurs.  All NaNs count
as one value.  This realizes @var{x}."
  (define (differ? earlier later)
    (morph-and (morph!= earlier later) (morph= earlier earlier)))
  (let ((x (->morphism x)))
    (if axis
        (let ((axis (->axis axis (rank-of x))))
          (define-values (firsts _ counts) (distinct-places (row-codes x axis)))
          (values (morph-take x firsts #:axis axis) counts))
        (let* ((sorted (realize (morph-sort (flatten x))))
               (starts (true-positions (run-starts sorted differ?))))
          (values (morph-take sorted starts)
                  (run-lengths starts (size-of sorted)))))))

(define-operation (morph-unique-all x)
  "Return four values: the distinct elements of @var{x}, in ascending order; the
row-major position where each first occurs; the index among them of each element
of @var{x}; and their counts.  No two NaNs are the same."
  (let* ((x (->morphism x))
         (elements (flatten x)))
    (define-values (firsts inverse counts) (distinct-places elements))
    (values (morph-take elements firsts) firsts (reshape inverse (shape-of x))
            counts)))

(define-operation (morph-unique-inverse x)
  "Return the first and the third value of @code{morph-unique-all}."
  (define-values (distinct firsts inverse counts) (morph-unique-all x))
  (values distinct inverse))

(define-operation (morph-isin x members #:key invert?)
  "Return the @code{bool} array of where @var{x} equals some element of
@var{members}; or with @var{invert?}, none."
  (let* ((x (if (boolean? x) x (->morphism x)))
         (members (if (boolean? members)
                      (cast members (result-dtype (list x)))
                      (->morphism members)))
         (sorted (morph-sort (flatten members)))
         (found (morph-and (morph< (morph-searchsorted sorted x)
                                   (morph-searchsorted sorted x #:side 'right))
                           (morph= x x))))
    (if invert? (morph-not found) found)))
