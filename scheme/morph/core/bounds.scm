;;; Bounds: which axes of a morphism follow an extent.
;;;
;;; Outside morph-jit, a bounded array's shape holds the extent's value, so that
;;; every operation is right without knowing of extents.  Bounds only name those
;;; axes, for morph-shape and for finding a plan that serves every value.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core bounds)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core extents)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:use-module (srfi srfi-1)
  #:export (from-bounded?
            inherit-bounds
            follows-bounds?
            dividing-extent
            shape-with-extents
            known-size))

(define (from-bounded? x)
  "Return true if X is bounded, or is yet to be computed from what is."
  (let ((tag (tag-of x)))
    (and tag (or (vector? tag) (and (eq? tag #t) (not (concrete? x)))))))

(define (bound-at x axis)
  (and=> (bounds-of x) (lambda (bounds) (vector-ref bounds axis))))

(define (axes-of x)
  (iota (rank-of x)))

;;; Links
;;;
;;; An operand has a link for each axis: the axis of the result that is as long;
;;; a negative number, which axes that are contracted together share; free, if
;;; its length is unrelated to others; or #f if the node depends on it.

(define (unit? x axis)
  (and (eqv? (extent-of x axis) 1) (not (bound-at x axis))))

(define (broadcast-links x rank)
  (map (lambda (axis) (if (unit? x axis) 'free (+ axis (- rank (rank-of x)))))
       (axes-of x)))

(define (view-links x shape walks starts)
  (map (lambda (axis start)
         (match (filter (lambda (own) (assv axis (list-ref walks own)))
                        (iota (length walks)))
           ((own) (and (bound-at x axis)
                       (zero? start)
                       (equal? (list-ref walks own) `((,axis . 1)))
                       own))
           (_ #f)))
       (axes-of x) starts))

(define (reshape-links x shape)
  (define (before shape axis)
    (shape-size (vector-copy shape 0 axis)))
  (map (lambda (axis)
         (find (lambda (own)
                 (and (< -1 own (vector-length shape))
                      (bound-at x axis)
                      (= (vector-ref shape own) (extent-of x axis))
                      (= (before shape own) (before (shape-of x) axis))))
               ;; At a value of 1 several may do: prefer the same place.
               (cons* (+ axis (- (vector-length shape) (rank-of x))) axis
                      (iota (vector-length shape)))))
       (axes-of x)))

(define (position item items)
  (list-index (lambda (each) (eqv? each item)) items))

(define (reduce-links x axes)
  (let ((kept (other-axes axes (rank-of x))))
    (map (lambda (axis) (or (position axis kept) 'free)) (axes-of x))))

(define (factor-links x terms batch first-free)
  (let ((free (other-axes (append terms batch) (rank-of x))))
    (map (lambda (axis)
           (cond ((position axis batch))
                 ((position axis terms) => (lambda (term) (- -1 term)))
                 (else (+ first-free (position axis free)))))
         (axes-of x))))

(define (attention-links operands rank)
  (define (matrices x rows columns)
    (append (drop-right (broadcast-links x rank) 2) (list rows columns)))
  (match operands
    ((q k v scale . masks)
     (cons* (matrices q (- rank 2) -1) (matrices k -2 -1)
            (matrices v -2 (- rank 1)) '()
            (map (lambda (mask)
                   (matrices mask
                             (if (unit? mask (- rank 2)) 'free (- rank 2))
                             (if (unit? mask (- rank 1)) 'free -2)))
                 masks)))))

(define (links name operands params argument shape)
  "Return the links of each of OPERANDS of a node of SHAPE, or #f."
  (let ((rank (vector-length shape)))
    (match (cons* name params operands)
      (('map . _) (map (lambda (x) (broadcast-links x rank)) operands))
      (('view (_ . walks) x) (list (view-links x shape walks argument)))
      (('reshape _ x) (list (reshape-links x shape)))
      (((or 'reduce 'inverse-rms) (_ . axes) x . divisor)
       (cons (reduce-links x axes) (map axes-of divisor)))
      (((or 'scan 'place 'normalize) _ x) (list (axes-of x)))
      (('contract (_ (a-terms b-terms) (a-batch b-batch) _ #f) a b)
       (list (factor-links a a-terms a-batch (length a-batch))
             (factor-links b b-terms b-batch (- (rank-of a) (length a-terms)))))
      (('scaled-contract (_ . plain) a b . scales)
       (append (links 'contract (list a b) plain argument shape)
               (map (lambda (scale) (map not (axes-of scale))) scales)))
      (('attention . _) (attention-links operands rank))
      (_ #f))))

(define (linked-axes operands links)
  "Return a list (link length bound) for each axis of OPERANDS."
  (append-map (lambda (x links)
                (map (lambda (link axis)
                       (list link (extent-of x axis) (bound-at x axis)))
                     links (axes-of x)))
              operands links))

(define (inherit-bounds result name operands params argument)
  "Give RESULT, which the primitive NAME has just made of OPERANDS, the bounds
that follow from theirs, and return it."
  (let* ((shape (shape-of result))
         (links (and (any bounds-of operands)
                     (links name operands params argument shape)))
         (bounds (make-vector (vector-length shape) #f)))
    (set-tag! result (and (not (concrete? result))
                          (any from-bounded? operands)))
    (for-each (match-lambda
                ((link length bound)
                 (when (and bound (integer? link) (>= link 0)
                            (= length (vector-ref shape link)))
                   (vector-set! bounds link bound)
                   (set-tag! result bounds))))
              (if links (linked-axes operands links) '()))
    result))

(set-tag-handler!
 (lambda (node operands argument)
   (for-each check-usable operands)
   (inherit-bounds node (primitive-name (primitive-of node)) operands
                   (params-of node) argument)))

(define (follows-bounds? node operands argument)
  "Return true if NODE would be the same but for its lengths, had the extents of
its OPERANDS other values."
  (define (agrees? axis axes)
    (match axis
      ((#f _ bound) (not bound))
      (('free . _) #t)
      (((? negative? link) . _) (equal? axis (assv link axes)))
      ((link length bound)
       (and (eq? bound (bound-at node link))
            (= length (extent-of node link))))))
  (or (not (any bounds-of operands))
      (and=> (links (primitive-name (primitive-of node)) operands
                    (params-of node) argument (shape-of node))
             (lambda (links)
               (let ((axes (linked-axes operands links)))
                 (every (lambda (axis) (agrees? axis axes)) axes))))))

(define (dividing-extent size extents)
  "Return the extent, of the alist EXTENTS, whose witness divides SIZE; or #f."
  (any (match-lambda
         ((extent . witness)
          (and witness (not (zero? size)) (zero? (remainder size witness))
               extent)))
       extents))

(define (shape-with-extents x)
  "Return a new vector with the shape of X, and extents for its bounded axes."
  (define (entry axis)
    (let* ((size (extent-of x axis))
           (extent (dividing-extent size (symbolic-extents))))
      (cond ((not extent) (or (bound-at x axis) size))
            ((= size (assq-ref (symbolic-extents) extent)) extent)
            (else (raise-morph-error
                   'unsupported "axis ~a merges the extent ~a with another \
length, and has no extent of its own" axis (extent-name extent))))))
  (if (or (tag-of x) (pair? (symbolic-extents)))
      (list->vector (map entry (axes-of x)))
      (vector-copy (shape-of x))))

(define (known-size x)
  "Return the size of X, unless that differs between the calls of a jitted
procedure."
  (let ((size (size-of x)))
    (and=> (dividing-extent size (symbolic-extents))
           (lambda (extent)
             (raise-morph-error
              'unsupported "the size depends on the extent ~a, whose value is \
not known until each call" (extent-name extent)
              #:hint "extent-value gives that as an array")))
    size))
