;;; Random positions, with or without weights and replacement.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops random choices)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module ((morph ops arguments fill) #:select (filled))
  #:use-module (morph ops elementwise)
  #:use-module (morph ops random parameters)
  #:use-module ((morph ops random variates) #:select (waiting-times))
  #:use-module ((morph ops realization) #:select (morph-check))
  #:use-module (morph ops reductions)
  #:use-module (morph ops scans)
  #:use-module (morph ops sorting)
  #:use-module ((morph primitives alias) #:select (stop-gradient))
  #:use-module ((morph primitives leaves) #:select (make-iota))
  #:use-module (morph primitives map)
  #:use-module (morph primitives random)
  #:use-module (morph primitives shuffle)
  #:use-module (morph primitives view)
  #:export (random-choices))

(define (any-below key count n)
  (bitcast (make-random 'below key 'u64 (vector count) (cast n 'u64)) 's64))

(define (distinct key count n)
  (let* ((n (cast n 'u64))
         (left (morph- n (bitcast (make-iota count) 'u64))))
    (make-shuffle (make-random 'below key 'u64 (vector count) left) n)))

(define (->weights object n least)
  "Return a user's N weights in f64, of which LEAST must be above 0."
  (let ((x (->morphism object)))
    (unless (shape=? (shape-of x) (vector n))
      (raise-morph-error 'shape "#:weights of shape ~a do not match ~a choices"
                         (shape-list x) n))
    (let ((x (->parameter-within (stop-gradient x) (shape-of x) "the weights" 0
                                 greatest-float "finite and not negative")))
      (morph-check x (morph>= (morph-count-nonzero x) (cast least 's64))
                   "too few weights are above 0"))))

(define (any-weighted key count weights)
  (let* ((sums (morph-cumsum (morph/ weights (morph-max weights))))
         ;; However the sums were rounded, a weight of 0 gets no room.
         (ends (morph-scan 'max (morph-where (morph> weights 0) sums 0))))
    (morph-searchsorted (morph/ ends (morph-max ends))
                        (make-random 'uniform key 'f64 (vector count))
                        #:side 'right)))

(define (distinct-weighted key count weights)
  ;; Each has an exponential waiting time at its own rate, and the first win.
  (define-values (scores positions)
    (morph-top-k (morph-where (morph> weights 0)
                              (morph- (morph-log weights)
                                      (morph-log
                                       (waiting-times key (shape-of weights))))
                              -inf.0)
                 count))
  positions)

(define (random-choices key shape n weights replace?)
  "Return positions below N, in SHAPE, for a user's WEIGHTS and REPLACE?."
  (define count (shape-size shape))
  (define needed (if replace? (min count 1) count))
  (when (> n (expt 2 63))
    (raise-morph-error 'value "the count ~a is above the limit of 2^63"
                       (brief n)))
  (when (> needed n)
    (raise-morph-error 'value "cannot choose ~a from ~a~a" count n
                       (if replace? "" " without replacement")))
  (let ((weights (and weights (->weights weights n needed))))
    (reshape (cond ((known-zero? count) (filled 0 's64 #(0)))
                   (weights ((if replace? any-weighted distinct-weighted)
                             key count weights))
                   (else ((if replace? any-below distinct) key count n)))
             shape)))
