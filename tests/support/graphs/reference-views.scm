;;; The reference for views and assembly: each says which element of its operand
;;; an index names.  Arguments have the forms that the generator writes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs reference-views)
  #:use-module (ice-9 match)
  #:use-module (srfi srfi-1)
  #:use-module (support graphs arrays)
  #:use-module (support graphs numbers))

(define (rearranged x shape source)
  (make-plain (plain-type x) shape
              (lambda (index) (plain-ref x (source index)))))

(define (zero-of x)
  ((converter (plain-type x)) 0))

(define-public (sample seed shape type)
  (let ((elements (delay (list->vector
                          (sample-elements seed (apply * shape) type)))))
    (make-plain type shape
                (lambda (index)
                  (vector-ref (force elements)
                              (index->position index shape))))))

(define-public (morph-iota n _dtype type)
  (converted (make-plain 's64 (list n) car) type))

(define-public (morph-full shape value _dtype type)
  (stretched (converted value type) shape))

(define-public (morph-reshape x shape)
  (rearranged x shape
              (lambda (index)
                (position->index (index->position index shape)
                                 (plain-shape x)))))

(define-public (morph-flatten x)
  (morph-reshape x (list (plain-size x))))

(define-public (morph-squeeze x)
  (morph-reshape x (delete 1 (plain-shape x))))

(define-public (morph-unsqueeze x axis)
  (morph-reshape x (insert-at (plain-shape x) axis 1)))

(define-public (morph-transpose x axes)
  (let ((inverse (map (lambda (axis) (list-index (lambda (a) (= a axis)) axes))
                      (iota (plain-rank x)))))
    (rearranged x (map (lambda (axis) (plain-extent x axis)) axes)
                (lambda (index)
                  (map (lambda (place) (list-ref index place)) inverse)))))

(define-public (morph-swap-axes x i j)
  (morph-transpose x (replace-at (replace-at (iota (plain-rank x)) i j) j i)))

(define-public (morph-move-axis x from to)
  (morph-transpose x (insert-at (delete from (iota (plain-rank x))) to from)))

(define-public (morph-broadcast-to x shape)
  (stretched x shape))

(define (along x axis extent source)
  "Return X with EXTENT positions along AXIS, the Ith being (SOURCE I)."
  (rearranged x (replace-at (plain-shape x) axis extent)
              (lambda (index)
                (replace-at index axis (source (list-ref index axis))))))

(define-public (morph-reverse x axes)
  (fold (lambda (axis x)
          (let ((n (plain-extent x axis)))
            (along x axis n (lambda (i) (- n 1 i)))))
        x axes))

(define (slice-positions start stop step n)
  "Return the vector of the positions below N that Python's slice takes."
  (define (bound value)
    (and value (if (negative? value) (+ value n) value)))
  (let ((start (bound start))
        (stop (bound stop))
        (before? (if (positive? step) < >)))
    (let loop ((i (if (positive? step)
                      (max 0 (or start 0))
                      (min (1- n) (or start n))))
               (positions '()))
      (if (and (< -1 i n) (or (not stop) (before? i stop)))
          (loop (+ i step) (cons i positions))
          (list->vector (reverse positions))))))

(define-public (morph-index x . specs)
  (let loop ((x x) (axis 0) (specs specs))
    (match specs
      (() x)
      ((#t . rest) (loop x (1+ axis) rest))
      (('new . rest) (loop (morph-unsqueeze x axis) (1+ axis) rest))
      ((('slice start stop step) . rest)
       (let ((taken (slice-positions start stop step (plain-extent x axis))))
         (loop (along x axis (vector-length taken)
                      (lambda (i) (vector-ref taken i)))
               (1+ axis) rest)))
      (((? integer? i) . rest)
       (let ((i (modulo i (plain-extent x axis))))
         (loop (rearranged x (remove-at (plain-shape x) axis)
                           (lambda (index) (insert-at index axis i)))
               axis rest)))
      ((_ellipsis . rest)
       (loop x (- (plain-rank x) (length (delete 'new rest))) rest)))))

(define-public (morph-slice x starts ends steps)
  (apply morph-index x (map (lambda bounds (cons 'slice bounds))
                            starts ends steps)))

(define-public (morph-set x value . specs)
  (let* ((shape (plain-shape x))
         (places (apply morph-index
                        (make-plain 's64 shape
                                    (lambda (i) (index->position i shape)))
                        specs))
         (value (stretched (converted value (plain-type x))
                           (plain-shape places)))
         (sources (delay (fold-indices
                          (lambda (index sources)
                            (vector-set! sources (plain-ref places index) index)
                            sources)
                          (make-vector (plain-size x) #f)
                          (plain-shape places)))))
    (make-plain (plain-type x) shape
                (lambda (index)
                  (match (vector-ref (force sources)
                                     (index->position index shape))
                    (#f (plain-ref x index))
                    (source (plain-ref value source)))))))

(define-public (morph-diagonal x _offset offset)
  (match (plain-shape x)
    ((rows columns . others)
     (let ((taken (list->vector
                   (filter (lambda (row) (< -1 (+ row offset) columns))
                           (iota rows)))))
       (rearranged x (append others (list (vector-length taken)))
                   (lambda (index)
                     (let ((row (vector-ref taken (last index))))
                       (cons* row (+ row offset) (drop-right index 1)))))))))

(define-public (morph-split x sizes axis)
  (map (lambda (size part)
         (let ((start (apply + (take sizes part))))
           (along x axis size (lambda (i) (+ start i)))))
       sizes (iota (length sizes))))

(define-public (morph-unstack x axis)
  (list-tabulate (plain-extent x axis)
                 (lambda (i) (morph-index (morph-move-axis x axis 0) i))))

(define-public (morph-concat arrays axis)
  (let* ((type (promoted arrays))
         (arrays (map (lambda (x) (converted x type)) arrays))
         (extents (map (lambda (x) (plain-extent x axis)) arrays)))
    (make-plain type
                (replace-at (plain-shape (car arrays)) axis (apply + extents))
                (lambda (index)
                  (let loop ((i (list-ref index axis))
                             (arrays arrays) (extents extents))
                    (if (< i (car extents))
                        (plain-ref (car arrays) (replace-at index axis i))
                        (loop (- i (car extents))
                              (cdr arrays) (cdr extents))))))))

(define-public (morph-stack arrays axis)
  (morph-concat (map (lambda (x) (morph-unsqueeze x axis)) arrays) axis))

(define (pad-axis x axis low high interior mode fill)
  (let* ((gap (1+ interior))
         (n (max 0 (- (* gap (plain-extent x axis)) interior)))
         (extent (+ low n high)))
    (define (source i)
      (case (if (and (eq? mode 'reflect) (= n 1)) 'edge mode)
        ((constant) i)
        ((edge) (max 0 (min (1- n) i)))
        ((wrap) (modulo i n))
        ((reflect) (- n 1 (abs (- n 1 (modulo i (* 2 (1- n)))))))))
    (when (or (negative? extent)
              (and (zero? n) (positive? extent) (not (eq? mode 'constant))))
      (decline))
    (make-plain (plain-type x) (replace-at (plain-shape x) axis extent)
                (lambda (index)
                  (let ((i (source (- (list-ref index axis) low))))
                    (if (and (< -1 i n) (zero? (remainder i gap)))
                        (plain-ref x (replace-at index axis (quotient i gap)))
                        fill))))))

(define-public (morph-pad x padding mode value)
  (let ((fill ((converter (plain-type x)) value)))
    (fold (match-lambda*
            (((low high interior) axis x)
             (pad-axis x axis low high interior mode fill)))
          x padding (iota (plain-rank x)))))

(define-public (morph-tile x counts)
  (rearranged x (map * counts (plain-shape x))
              (lambda (index) (map modulo index (plain-shape x)))))

(define-public (morph-roll x shift _axis axis)
  (if axis
      (let ((n (plain-extent x axis)))
        (along x axis n (lambda (i) (modulo (- i shift) n))))
      (morph-reshape (morph-roll (morph-flatten x) shift #:axis 0)
                     (plain-shape x))))

(define (triangle x keep? k)
  (let ((zero (zero-of x)))
    (make-plain (plain-type x) (plain-shape x)
                (lambda (index)
                  (if (keep? (- (apply - (take-right index 2))) k)
                      (plain-ref x index)
                      zero)))))

(define-public (morph-tril x k) (triangle x <= k))
(define-public (morph-triu x k) (triangle x >= k))

(define-public (morph-diag x k)
  (let ((n (+ (plain-size x) (abs k)))
        (zero (zero-of x)))
    (make-plain (plain-type x) (list n n)
                (match-lambda
                  ((row column)
                   (if (= (- column row) k)
                       (plain-ref x (list (min row column)))
                       zero))))))

(define-public (morph-windows x size _step step _axis axis)
  (when (> size (plain-extent x axis))
    (decline))
  (rearranged x
              (append (replace-at (plain-shape x) axis
                                  (1+ (quotient (- (plain-extent x axis) size)
                                                step)))
                      (list size))
              (lambda (index)
                (replace-at (drop-right index 1) axis
                            (+ (* step (list-ref index axis)) (last index))))))
