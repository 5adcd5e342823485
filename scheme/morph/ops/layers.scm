;;; Public procedures: the layers of networks that work element by element.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops layers)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph ops arguments axes)
  #:use-module ((morph ops assembly) #:select (morph-concat))
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops random keys) #:select (->key))
  #:use-module (morph ops random parameters)
  #:use-module (morph ops reductions common)
  #:use-module ((morph primitives leaves) #:select (make-iota))
  #:use-module ((morph primitives map) #:select (cast))
  #:use-module ((morph primitives random) #:select (make-random))
  #:use-module ((morph primitives view) #:select (reshape))
  #:use-module (srfi srfi-1)
  #:export (morph-dropout
            morph-leaky-relu
            morph-rope))

(define-pure-operation (morph-leaky-relu x #:optional (slope 0.01))
  "Return @var{x} where it is positive, and @var{slope} times it elsewhere.
@var{slope} may be an array that broadcasts to @var{x}."
  (call-in-floats
   (->real-morphism x)
   (lambda (x)
     (let ((slope (->parameter slope (shape-of x) "the slope")))
       (morph-where (morph> x 0) x (morph* x (cast slope (dtype-of x))))))))

(define-operation (morph-dropout x rate #:key key)
  "Return @var{x} with each element made zero with the probability @var{rate},
and the others divided by 1 - @var{rate}, which keeps the expected value."
  (call-in-floats
   (->real-morphism x)
   (lambda (x)
     (let* ((rate (->parameter-within rate (shape-of x) "the rate" 0 1
                                      "from 0 to 1"))
            (draws (make-random 'uniform (->key key) 'f32 (shape-of x))))
       (morph-where (morph>= draws (cast rate 'f32))
                    (morph* x (cast (morph/ 1 (morph- 1 (cast rate 'f64)))
                                    (dtype-of x)))
                    0)))))

;;; Rotary embeddings

(define (rope-angles positions pairs base)
  "Return the angle of each of PAIRS at each of POSITIONS, along a new last
axis.  They are in f64, since f32 would lose a thousandth at position 16,384."
  (morph* (restore-axes (cast positions 'f64) (list (rank-of positions)))
          (morph-pow (cast base 'f64)
                     (morph/ (cast (make-iota pairs) 'f64)
                             (cast (- pairs) 'f64)))))

(define (turn-pairs x angles interleaved?)
  (let* ((leading (drop-right (shape-list x) 1))
         (pairs (last (shape-list angles)))
         (axis (if interleaved? (rank-of x) (length leading)))
         (both (reshape x (list->vector
                           (append leading (if interleaved?
                                               (list pairs 2)
                                               (list 2 pairs))))))
         (a (narrow both axis 0 1))
         (b (narrow both axis 1 1)))
    (define (factor function)
      (restore-axes (cast (function angles) (dtype-of x))
                    (list (- (rank-of angles) (if interleaved? 0 1)))))
    (let ((cosine (factor morph-cos))
          (sine (factor morph-sin)))
      (reshape (morph-concat (list (morph- (morph* a cosine) (morph* b sine))
                                   (morph+ (morph* b cosine) (morph* a sine)))
                             axis)
               (shape-of x)))))

(define-pure-operation (morph-rope x positions #:key (base 1e4) interleaved?)
  "Return the rows of @var{x}, along its last axis of width D, with their
@var{i}th pair turned by the angle position / @var{base}^(2@var{i}/D).
@var{positions} broadcasts to the other axes.  A pair is the elements @var{i}
and @var{i} + D/2, or with @var{interleaved?} two neighbours."
  (let* ((x (->real-morphism x))
         (base (check-real base "#:base"))
         (width (extent-of x (->axis -1 (rank-of x))))
         (rows (list->vector (drop-right (shape-list x) 1)))
         (positions (->real-morphism positions)))
    (unless (positive? base)
      (raise-morph-error 'value "#:base must be above 0, not ~a" base))
    (when (odd? width)
      (raise-morph-error 'shape "cannot make pairs of the last axis of ~a, \
whose extent is odd" (shape-list x)))
    (unless (broadcastable? (shape-of positions) rows)
      (raise-morph-error
       'shape "positions of shape ~a do not broadcast to ~a, the rows of an \
array of shape ~a" (shape-list positions) (vector->list rows) (shape-list x)
       #:hint "for (... positions heads width), give them a last axis of 1"))
    (call-in-floats
     x (lambda (x)
         (turn-pairs x (rope-angles positions (quotient width 2) base)
                     interleaved?)))))
