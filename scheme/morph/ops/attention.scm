;;; Public procedures: attention.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops attention)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph ops arguments axes)
  #:use-module ((morph ops arguments fill) #:select (filled-beside))
  #:use-module (morph primitives empty)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:autoload (morph primitives attention) (make-attention)
  #:autoload (morph primitives attention-forms)
             (cap-scores join-masks window-mask)
  #:export (attention-morphism))

(define (extent-from-end x place)
  "Return the extent of X's last axis for a PLACE of 1, and so on; 1 if absent."
  (if (> place (rank-of x)) 1 (extent-of x (- (rank-of x) place))))

(define (rows-of x) (extent-from-end x 2))
(define (width-of x) (extent-from-end x 1))
(define (heads-of x) (extent-from-end x 3))

(define (check-operands q k v)
  (define (refuse problem hint)
    (raise-morph-error 'shape "queries ~a, keys ~a and values ~a: ~a"
                       (shape-list q) (shape-list k) (shape-list v) problem
                       #:hint hint))
  (define layout "each is (... heads positions width)")
  (cond ((< (min (rank-of q) (rank-of k) (rank-of v)) 2)
         (refuse "each needs at least two axes"
                 "morph-unsqueeze makes a vector a single row"))
        ((not (= (width-of q) (width-of k)))
         (refuse "the widths of the queries and the keys differ" layout))
        ((not (= (rows-of k) (rows-of v)))
         (refuse "the numbers of keys and values differ" layout))))

(define (attention-dtype q k v)
  (let ((dtype (inexact-dtype (result-dtype (list q k v)))))
    (when (dtype-complex? dtype)
      (raise-morph-error 'dtype "attention is not defined on ~a" dtype))
    dtype))

(define (->scale scale width dtype)
  "Return a user's SCALE, or the default for WIDTH, at rank 0 in DTYPE."
  (cond ((and (not scale) (size? width))
         (make-map-1 (scalar-op 'rsqrt) (cast width dtype)))
        ((not scale) (cast (/ (sqrt (max width 1))) dtype))
        ((real? scale) (cast scale dtype))
        ((and (morphism? scale)
              (zero? (rank-of scale))
              (memq (dtype-kind (dtype-of scale)) '(float signed unsigned)))
         (cast scale dtype))
        (else (raise-morph-error
               'value "the scale must be a real number, or one at rank 0, \
not ~a" (brief scale)
               #:hint "a mask comes after the keyword #:mask"))))

(define (->mask mask scores)
  "Return a user's MASK for scores whose shape is SCORES."
  (let ((mask (->truths mask)))
    (unless (memq (dtype-kind (dtype-of mask)) '(bool float))
      (raise-morph-error 'dtype "a mask is bool or a float, not ~a"
                         (dtype-of mask)
                         #:hint "morph-cast it to bool to choose keys, or to a \
float to add it to the scores"))
    (unless (broadcastable? (shape-of mask) scores)
      (raise-morph-error 'shape "cannot broadcast a mask of shape ~a to the \
scores, ~a" (shape-list mask) (vector->list scores)))
    mask))

(define (group-size q k v)
  "Return how many heads of Q share each head of K and V, or #f if the heads
only need to be broadcast."
  (let ((heads (heads-of q))
        (shared (max (heads-of k) (heads-of v))))
    (cond ((or (<= heads 1) (<= shared 1) (= heads shared)) #f)
          ((not (every (lambda (x)
                         (or (= (heads-of x) 1) (= (heads-of x) shared)))
                       (list k v)))
           #f)
          ((zero? (remainder heads shared)) (quotient heads shared))
          (else (raise-morph-error
                 'shape "the ~a heads of the keys and values do not divide the \
~a heads of the queries ~a" shared heads (shape-list q)
                 #:hint "the heads are the third axis from the end")))))

(define (batch-shape q k v group)
  "Return the list of the result's extents before its last two."
  (define (leading x)
    (list->vector (drop-right (shape-list x)
                              (min (rank-of x) (if group 3 2)))))
  (append (vector->list (fold broadcast-shapes (leading q)
                              (list (leading k) (leading v))))
          (if group (list (heads-of q)) '())))

(define (line-up x rank heads group)
  "Return X at RANK.  With a GROUP, its heads then become two axes: those that
the keys have, and those within a group, where X has all HEADS."
  (let ((extents (append (make-list (- rank (rank-of x)) 1) (shape-list x))))
    (reshape x (list->vector
                (if group
                    (let ((within (if (= (heads-of x) heads) group 1)))
                      (append (drop-right extents 3)
                              (list (quotient (heads-of x) within) within)
                              (take-right extents 2)))
                    extents)))))

(define (->softcap object)
  (let ((cap (check-real object "#:softcap")))
    (unless (< 1e-30 cap 1e30)
      (raise-morph-error 'value "#:softcap must be above 0, between 1e-30 and \
1e30, not ~a" (brief cap)))
    cap))

(define (attend q k v scale mask causal? window softcap)
  "Like make-attention, with a WINDOW and a SOFTCAP that may be #f."
  (let* ((near (and window
                    (line-up (window-mask (rows-of q) (rows-of k) window)
                             (rank-of q) 1 #f)))
         (mask (if (and near mask) (join-masks near mask) (or near mask))))
    (if softcap
        (apply make-attention
               `(,@(cap-scores (cons* q k v scale (if mask (list mask) '()))
                               softcap)
                 ,causal?))
        (make-attention q k v scale mask causal?))))

(define-pure-operation (attention-morphism q k v #:optional scale
                                           #:key causal? mask window softcap)
  "Return the softmax of @var{scale} times the products of the queries @var{q}
with the keys @var{k}, applied to the values @var{v}, without storing the
scores.  Each is @code{(@dots{} heads positions width)}, from rank 2 up, and the
heads of @var{k} and @var{v} may divide those of @var{q}.  @var{scale} is by
default one over the root of the width.  With @var{causal?}, the last query sees
all keys, and each earlier query one fewer.  A @code{bool} @var{mask} is true
where a query sees a key; a float one is added to the scores.  A query that sees
no key gives zeros.  It sees only those less than @var{window} positions away.
With @var{softcap} c, a score s becomes c tanh(s/c) before the mask applies."
  (let ((q (->morphism q))
        (k (->morphism k))
        (v (->morphism v)))
    (check-operands q k v)
    (let* ((dtype (attention-dtype q k v))
           (scale (->scale scale (width-of q) (compute-dtype dtype)))
           (window (and window
                        (min (check-integer window "#:window" 1) (ash 1 62))))
           (softcap (and softcap (->softcap softcap)))
           (group (group-size q k v))
           (batch (batch-shape q k v group))
           (shape (list->vector `(,@batch ,(rows-of q) ,(width-of v))))
           (mask (and mask
                      (->mask mask (list->vector
                                    `(,@batch ,(rows-of q) ,(rows-of k)))))))
      (define (prepare x)
        (line-up x (vector-length shape) (heads-of q) group))
      (if-zero (* (rows-of k) (shape-size (check-shape shape)))
          (filled-beside q 0 dtype shape)
          (reshape (attend (cast (prepare q) dtype) (cast (prepare k) dtype)
                           (cast (prepare v) dtype) scale
                           (and mask (prepare mask)) (and causal? #t)
                           window softcap)
                   shape)))))
