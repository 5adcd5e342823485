;;; Public procedures: questions about morphisms, with Scheme values as answers.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops queries)
  #:use-module (morph core coerce)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module ((morph engine realize) #:select (realized))
  #:export (array-morphism?
            concrete-array?
            abstract-morphism?
            morph-shape
            morph-dtype
            morph-rank
            morph-size
            morph-strides
            get-morphism-shape
            get-morphism-dtype))

(define (array-morphism? object)
  "Return true if @var{object} is a morphism."
  (morphism? object))

(define (concrete-array? object)
  "Return true if @var{object} is a morphism that has storage."
  (and (morphism? object) (concrete? object)))

(define (abstract-morphism? object)
  "Return true if @var{object} is a morphism that is still to be computed."
  (and (morphism? object) (not (concrete? object))))

(define-operation (morph-shape x)
  "Return the extents of @var{x}, as a new vector."
  (vector-copy (shape-of (->morphism x))))

(define-operation (morph-dtype x)
  "Return the dtype of @var{x}, a symbol."
  (dtype-of (->morphism x)))

(define-operation (morph-rank x)
  "Return the number of axes of @var{x}."
  (rank-of (->morphism x)))

(define-operation (morph-size x)
  "Return the number of elements of @var{x}."
  (size-of (->morphism x)))

(define-operation (morph-strides x)
  "Return the step in storage along each axis of @var{x}, in elements, as a new
vector.  An abstract @var{x} is realized, since it has no storage before that."
  (vector-copy (buffer-strides (buffer-of (realized (->morphism x))))))

(define-operation (get-morphism-shape x)
  "Return the extents of @var{x}, as @code{morph-shape} does."
  (morph-shape x))

(define-operation (get-morphism-dtype x)
  "Return the dtype of @var{x}, as @code{morph-dtype} does."
  (morph-dtype x))
