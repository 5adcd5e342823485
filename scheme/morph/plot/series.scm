;;; Users' data, read as series of points.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot series)
  #:use-module (morph)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph graph coerce)
  #:use-module (morph ops arguments axes)
  #:use-module (morph plot text)
  #:use-module (srfi srfi-1)
  #:export (->reals
            ->series
            ->labels
            ->ends
            several-series?
            pair-up))

(define most-series 256)

(define (->reals object what)
  "Return a user's real array, named WHAT, in f64."
  (let ((x (->fixed object)))
    (when (dtype-complex? (morph-dtype x))
      (raise-morph-error 'dtype "~a must be real to be drawn, not ~a"
                         what (morph-dtype x)
                         #:hint "take morph-abs or morph-real first"))
    (morph-cast (realize x) 'f64)))

(define (several-series? object)
  (and (list? object)
       (any (lambda (x) (and (array-morphism? x) (> (morph-rank x) 0)))
            object)))

(define (check-series-count count what)
  (when (> count most-series)
    (raise-morph-error 'shape "~a has ~a series, and the limit is ~a"
                       what count most-series
                       #:hint "each column is a series; for rows, use \
morph-transpose")))

(define (->vectors object what)
  "Return the vectors in a user's vector, matrix or list of morphisms."
  (define (columns object)
    (let ((x (->reals object what)))
      (case (morph-rank x)
        ((0 1) (list (morph-flatten x)))
        ((2) (check-series-count (second (shape-list x)) what)
         (morph-unstack x 1))
        (else (raise-morph-error
               'shape "~a must be a vector or a matrix, not of shape ~a"
               what (shape-list x))))))
  (if (several-series? object)
      (let ((vectors (append-map columns object)))
        (check-series-count (length vectors) what)
        vectors)
      (columns object)))

(define (pair-up x y)
  "Return the list of X and Y, with NaN in both where either is not finite."
  (unless (= (morph-size x) (morph-size y))
    (raise-morph-error 'shape "x has ~a values, but y has ~a"
                       (morph-size x) (morph-size y)
                       #:hint "a matrix has a series in each column"))
  (let ((finite (morph-and (morph-isfinite x) (morph-isfinite y))))
    (realize (list (morph-where finite x +nan.0)
                   (morph-where finite y +nan.0)))))

(define (->series x y)
  "Return a list (xs ys) for each series in a user's X, or #f for positions, and
Y.  A point that cannot be drawn is NaN in both."
  (let* ((ys (->vectors y "y"))
         (xs (if x
                 (->vectors x "x")
                 (map (lambda (y) (morph-iota (morph-size y) #:dtype 'f64))
                      ys))))
    (cond ((= (length xs) (length ys)) (map pair-up xs ys))
          ((= (length xs) 1) (map (lambda (y) (pair-up (car xs) y)) ys))
          (else (raise-morph-error 'shape "x has ~a series, but y has ~a"
                                   (length xs) (length ys))))))

(define (->labels labels count)
  "Return a user's LABELS, or none for #f, as a list of COUNT."
  (let ((labels (if labels (->entries labels) (make-list count #f))))
    (unless (= (length labels) count)
      (raise-morph-error 'shape "there are ~a labels for ~a series"
                         (length labels) count))
    (map ->line labels)))

(define (->ends object what open?)
  "Return a user's two finite numbers, named WHAT, as a list of floats.  If
OPEN?, either may be #f."
  (define (entries x)
    (if (array-morphism? x)
        (if (<= (morph-size x) 2) (morph->list x) (list x))
        x))
  (let ((ends (map entries (->entries (entries object)))))
    (unless (and (= (length ends) 2)
                 (every (lambda (end)
                          (if (real? end)
                              (finite? (exact->inexact end))
                              (and open? (not end))))
                        ends))
      (raise-morph-error 'value "~a must be two finite numbers~a, not ~a"
                         what (if open? " or #f" "") (brief object)))
    (map (lambda (end) (and end (exact->inexact end))) ends)))
