;;; Public procedures that route tokens to the experts of a mixture.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops routing)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops arguments fill)
  #:use-module ((morph ops assembly) #:select (morph-pad))
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops gather) #:select (morph-take morph-put))
  #:use-module (morph ops indexing indices)
  #:use-module ((morph ops reductions) #:select (morph-count-nonzero))
  #:use-module ((morph ops scans) #:select (morph-cumsum))
  #:use-module ((morph ops sorting) #:select (morph-argsort))
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:export (morph-top-k-mask
            morph-expert-plan
            expert-plan?
            expert-plan-counts
            expert-plan-offsets
            expert-plan-tokens
            expert-plan-experts
            expert-plan-slots
            expert-plan-inverse
            morph-routing-bias-update))

(define (->choices object)
  (let ((indices (->indices object)))
    (unless (= (rank-of indices) 2)
      (raise-morph-error
       'shape "expected choices of shape (tokens k), got the shape ~a"
       (shape-list indices)
       #:hint "morph-reshape merges or adds axes"))
    indices))

(define (check-experts experts)
  (check-integer experts "the number of experts" 1))

(define-operation (morph-top-k-mask indices experts #:key (dtype 'f32))
  "Return the matrix with a row for each token and a column for each of
@var{experts}, which has 1 where the token's row of @var{indices} chooses that
expert, and 0 elsewhere."
  (mark-indices (->choices indices) (check-experts experts) (check-dtype dtype)
                'strict))

;;; A plan is a tagged vector rather than a record, so that it is a tree.

(define (expert-plan? object)
  "Return true if @var{object} is a result of @code{morph-expert-plan}."
  (match object
    (#('expert-plan _ _ _ _ _ _) #t)
    (_ #f)))

(define-operation (morph-expert-plan indices experts)
  "Return the plan that packs the routes in @var{indices}, a row of choices for
each token, by expert.  None is dropped, and each expert's keep their order."
  (make-plain! experts)
  (let* ((indices (->choices indices))
         (all (make-iota (check-experts experts)))
         ;; Looking each choice up checks it, and makes it an s64.
         (chosen (gather-selection
                  all (select-axes all (list (flatten indices)) '(0) 0)
                  'strict))
         (counts (count-indices chosen experts 'strict))
         (slots (morph-argsort chosen)))
    (vector 'expert-plan
            counts
            (morph-pad (morph-cumsum counts) '((1 0)))
            (morph-floor-quotient slots (max 1 (extent-of indices 1)))
            (morph-take chosen slots)
            slots
            (morph-put (filled 0 's64 (shape-of slots)) slots
                       (make-iota (size-of slots))))))

(define (plan-ref plan position)
  (unless (expert-plan? plan)
    (raise-morph-error 'value "expected an expert plan, got ~a" (brief plan)
                       #:hint "morph-expert-plan makes one"))
  (vector-ref plan position))

(define-operation (expert-plan-counts plan)
  "Return the number of routes that each expert has in @var{plan}."
  (plan-ref plan 1))

(define-operation (expert-plan-offsets plan)
  "Return where each expert's packed routes begin in @var{plan}, and then where
the last one's end."
  (plan-ref plan 2))

(define-operation (expert-plan-tokens plan)
  "Return the token of each packed route in @var{plan}."
  (plan-ref plan 3))

(define-operation (expert-plan-experts plan)
  "Return the expert of each packed route in @var{plan}."
  (plan-ref plan 4))

(define-operation (expert-plan-slots plan)
  "Return each packed route's row-major position in the indices that @var{plan}
was made from."
  (plan-ref plan 5))

(define-operation (expert-plan-inverse plan)
  "Return the packed place of each route, in the row-major order of the indices
that @var{plan} was made from."
  (plan-ref plan 6))

;;; Balancing

(define (check-bias-update bias mask k gamma)
  (unless (and (= (rank-of mask) 2)
               (or (same-sizes? (shape-of bias) (vector (extent-of mask 1)))
                   (same-sizes? (shape-of bias) (vector 1 (extent-of mask 1)))))
    (raise-morph-error
     'shape "expected a bias of shape (E) or (1 E) and a mask of shape (T E), \
got ~a and ~a"
     (shape-list bias) (shape-list mask)))
  (when (dtype-complex? (dtype-of bias))
    (raise-morph-error 'dtype "the bias must be real, not ~a" (dtype-of bias)))
  (unless (and (exact-integer? k) (<= 1 k (extent-of mask 1)))
    (raise-morph-error 'value "k must be an exact integer from 1 to ~a, not ~a"
                       (extent-of mask 1) (brief k)))
  (unless (and (real? gamma) (finite? (exact->inexact gamma)) (positive? gamma))
    (raise-morph-error 'value "gamma must be finite and positive, not ~a"
                       (brief gamma))))

(define-operation (morph-routing-bias-update bias mask k gamma)
  "Return @var{bias}, less @var{gamma} for each expert that has more than an
even share of the routes in @var{mask}, @var{k} for each token, and plus
@var{gamma} for each that has fewer."
  (make-plain! k gamma)
  (let ((bias (->morphism bias))
        (mask (->morphism mask)))
    (check-bias-update bias mask k gamma)
    (let ((bias (cast bias (inexact-dtype (dtype-of bias))))
          (loads (morph-count-nonzero mask #:axis 0))
          (total (* (extent-of mask 0) k))
          (experts (extent-of mask 1)))
      (morph-where (morph> loads (floor-quotient total experts))
                   (morph- bias gamma)
                   (morph-where (morph< loads (ceiling-quotient total experts))
                                (morph+ bias gamma) bias)))))
